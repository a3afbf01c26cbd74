"""What the models of change detection share: each gives the probability of saying "change"."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.models.contract import ExactModel, Floats
from fitwm.models.parameters import Values


class Probes(NamedTuple):
    set_size: Floats
    changed: NDArray[np.bool_]
    whole: NDArray[np.bool_]
    response: Floats


class Detector(ExactModel):
    task = "change"
    batched = True

    @abstractmethod
    def says_change(self, data: Probes, values: Values) -> Floats: ...

    def prepare(self, table: pd.DataFrame) -> Probes:
        return Probes(
            table["set_size"].to_numpy(float),
            table["change"].to_numpy() == 1,
            (table["probe"] == "whole").to_numpy(),
            table["response"].to_numpy(float),
        )

    def log_p(self, data: Probes, values: Values) -> Floats:
        yes = self.says_change(data, values)
        given = np.where(data.response == 1, yes, 1 - yes)
        return np.log(np.maximum(given, 1e-300)) * ~np.isnan(data.response)

    def simulate(self, data: Probes, values: Values, rng: np.random.Generator) -> Floats:
        return (rng.random(len(data.changed)) < self.says_change(data, values)).astype(float)

    def expect(self, data: Probes, values: Values, rng: np.random.Generator) -> Floats:
        return self.says_change(data, values)
