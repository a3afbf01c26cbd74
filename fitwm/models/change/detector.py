"""What the models of change detection share: their likelihood is also their simulator."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.models.contract import ExactModel, Floats
from fitwm.models.parameters import Values

ROUDER = (
    "Rouder, J. N., Morey, R. D., Cowan, N., Zwilling, C. E., Morey, C. C., & Pratte, M. S. "
    "(2008). An assessment of fixed-capacity models of visual working memory. Proceedings of the "
    "National Academy of Sciences, 105, 5975-5979."
)


class Probes(NamedTuple):
    set_size: Floats
    log_set_size: Floats
    changed: NDArray[np.bool_]
    whole: NDArray[np.bool_]
    central: NDArray[np.bool_]
    said_change: NDArray[np.bool_]
    answered: NDArray[np.bool_]


class Detector(ExactModel):
    task = "change"
    batched = independent_trials = True

    def prepare(self, table: pd.DataFrame) -> Probes:
        set_size, response = (table[c].to_numpy(float, copy=True) for c in ("set_size", "response"))
        return Probes(
            set_size,
            np.log(set_size),
            table["change"].to_numpy() == 1,
            (table["probe"] == "whole").to_numpy(copy=True),
            (table["probe"] == "central").to_numpy(copy=True),
            response == 1,
            ~np.isnan(response),
        )

    def simulate(self, data: Probes, values: Values, rng: np.random.Generator) -> Floats:
        return (rng.random(len(data.changed)) < self.expect(data, values, rng)).astype(float)

    def expect(self, data: Probes, values: Values, rng: np.random.Generator) -> Floats:
        always = np.ones_like(data.changed)
        return np.exp(self.log_p(data._replace(said_change=always, answered=always), values))
