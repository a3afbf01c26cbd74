"""The baseline: a person who learns nothing and picks either category with equal probability."""

import numpy as np
import pandas as pd

from fitwm.models.contract import ExactModel, Floats, Values


class Guessing(ExactModel):
    name = "guessing"
    task = "category"
    summary = "Either response with probability 1/2"
    parameters = ()

    def log_p(self, data: pd.DataFrame, values: Values) -> Floats:
        return np.where(data["response"].notna(), np.log(0.5), 0.0)

    def simulate(self, data: pd.DataFrame, values: Values, rng: np.random.Generator) -> Floats:
        return rng.integers(2, size=len(data)).astype(float)

    def expect(self, data: pd.DataFrame, values: Values, rng: np.random.Generator) -> Floats:
        return np.full(len(data), 0.5)
