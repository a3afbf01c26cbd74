"""Variable precision: every item is stored, with a precision that varies from trial to trial.

    J ~ Gamma(mean = precision x N^-power, scale = precision_scale)

J is the Fisher information of von Mises noise, kappa I1(kappa) / I0(kappa). The integral over J
is a sum over a fixed grid.
"""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import i0e, i1e

from fitwm.models.colour.recalls import Cells, missing_non_targets
from fitwm.models.colour.rival import BIAS, CUE_WEIGHT, log_von_mises, power_law, power_of
from fitwm.models.colour.tabulated import ANGLES, MOTOR_SD, SWAPS, Tabulated, to_density
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values

_SPACING = 0.2
_LOG_NODES = np.arange(-10, 8, _SPACING)  # to an SD of a degree
_NODES = np.exp(_LOG_NODES)
# The narrowest gamma that the grid resolves. Its density is that of a fixed precision, near enough.
_MAX_SHAPE = 50.0


class VariablePrecision(Tabulated):
    name = "variable_precision"
    summary = "Gamma-distributed precision that falls as a power of set size, with swaps"
    citation = "van den Berg, Shin, Chou, George & Ma (2012), PNAS 109, 8780-8785"
    departures = "We added swaps, which grew as a power of the number of non-targets."
    parameters = (
        Parameter(
            "precision", "Mean precision at set size 1", 20.0, (0.1, 2000.0),
            log=True, usual=(15.0, 45.0), per_trial=True, prior=(30.0, 1.0),
        ),
        Parameter(
            "precision_scale", "Scale of its gamma law", 5.0, (0.05, 1000.0),
            log=True, usual=(4.0, 18.0), per_trial=True, prior=(12.0, 1.2),
        ),
        power_of("precision", 1.0, (0.4, 1.2)),
        MOTOR_SD,
        *SWAPS,
        CUE_WEIGHT,
        BIAS,
    )  # fmt: skip
    version = 2

    def refusal(self, table: pd.DataFrame) -> str | None:
        return missing_non_targets(table)

    def log_noise(self, cells: Cells, values: Values) -> Floats:
        weights = _node_weights(*_gamma(cells, values))
        densities = weights.reshape(-1, len(_NODES)) @ _node_densities()
        return np.log(densities).reshape(*weights.shape[:-1], -1)

    def draw_noise(self, trials: Cells, values: Values, rng: np.random.Generator) -> Floats:
        mean, shape = _gamma(trials, values)
        precision = rng.gamma(shape, mean / shape)
        return rng.vonmises(0, _concentration(precision))


@cache
def _node_densities() -> Floats:
    # The floor keeps denormal numbers, which are slow, out of the sums.
    return np.exp(to_density(np.maximum(log_von_mises(_concentration(_NODES), ANGLES), -200)))


def _gamma(cells: Cells, values: Values) -> tuple[Floats, Floats]:
    """The mean and shape of precision in each cell."""
    mean = values["precision"] * power_law(cells, values)
    return mean, np.minimum(mean / values["precision_scale"], _MAX_SHAPE)


def _node_weights(mean: Floats, shape: Floats) -> Floats:
    """The trapezoid rule in log J. The lowest node also takes the geometric tail below it."""
    mean = np.minimum(mean, _NODES[-1])
    log_weights = shape[..., None] * (_LOG_NODES - _NODES / mean[..., None])
    weights = np.exp(np.maximum(log_weights - log_weights.max(axis=-1, keepdims=True), -200))
    weights[..., 0] /= -np.expm1(-shape * _SPACING)
    return weights / weights.sum(axis=-1, keepdims=True)


def _concentration(precision: Floats) -> Floats:
    kappa = np.geomspace(1e-4, 1e6, 1000)
    return np.interp(precision, kappa * i1e(kappa) / i0e(kappa), kappa)
