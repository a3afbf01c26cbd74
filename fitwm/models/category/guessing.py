"""The baseline: a person who learns nothing and picks each category with equal probability."""

import numpy as np
import pandas as pd

from fitwm.models.category import sequence
from fitwm.models.category.response import respond
from fitwm.models.category.sequence import Sequence
from fitwm.models.contract import ExactModel, Floats
from fitwm.models.parameters import Values


class Guessing(ExactModel):
    name = "guessing"
    task = "category"
    summary = "Every response equally likely"
    parameters = ()
    independent_trials = True

    def prepare(self, table: pd.DataFrame) -> Sequence:
        return sequence.prepare(table)

    def log_p(self, data: Sequence, values: Values) -> Floats:
        return np.log(np.concatenate([chances[:, 0] for chances in _even(data)])) * data.answered

    def simulate(self, data: Sequence, values: Values, rng: np.random.Generator) -> Floats:
        return respond(data, _even(data), {"repetition": 0}, rng)[0]

    def expect(self, data: Sequence, values: Values, rng: np.random.Generator) -> Floats:
        return respond(data, _even(data), {"repetition": 0}, rng)[1]


def _even(data: Sequence) -> list[Floats]:
    return [np.full((len(p.label), p.n_labels), 1 / p.n_labels) for p in data.problems]
