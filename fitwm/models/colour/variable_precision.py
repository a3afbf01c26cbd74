"""Variable precision: every item is stored, with a precision that varies from trial to trial.

    J ~ Gamma(mean = precision x N^-power, scale = precision_scale)

J is the Fisher information of von Mises noise, kappa I1(kappa) / I0(kappa). The integral over J
is a sum over a fixed grid, so each item's density at every node is worked out once.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import i0e, i1e

from fitwm.models.colour.recalls import Recalls, missing_non_targets
from fitwm.models.colour.rival import (
    CUE_WEIGHT,
    POWER,
    SWAP_POWER,
    SWAP_RATE,
    ColourRival,
    power_law,
    report_chances,
    von_mises_peak,
)
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values
from fitwm.tasks.colour.columns import wrap

_SPACING = 0.2
_LOG_NODES = np.arange(-10, 10, _SPACING)
_NODES = np.exp(_LOG_NODES)
# The narrowest gamma that the grid resolves. Its density is that of a fixed precision, near enough.
_MAX_SHAPE = 50.0


class _Data(NamedTuple):
    recalls: Recalls
    node_densities: list[Floats]  # for each condition, items by nodes


class VariablePrecision(ColourRival):
    name = "variable_precision"
    summary = "Gamma-distributed precision that falls as a power of set size, with swaps"
    citation = "van den Berg, Shin, Chou, George & Ma (2012), PNAS 109, 8780-8785"
    parameters = (
        Parameter(
            "precision",
            "Mean precision at set size 1",
            20.0,
            (0.1, 2000.0),
            log=True,
            usual=(15.0, 45.0),
        ),
        Parameter(
            "precision_scale",
            "Scale of its gamma law",
            5.0,
            (0.05, 1000.0),
            log=True,
            usual=(4.0, 18.0),
        ),
        POWER,
        SWAP_RATE,
        SWAP_POWER,
        CUE_WEIGHT,
    )

    def refusal(self, table: pd.DataFrame) -> str | None:
        return missing_non_targets(table)

    def prepare(self, table: pd.DataFrame) -> _Data:
        recalls = Recalls.from_table(table)
        kappa = _concentration(_NODES)
        # The floor keeps denormal numbers, which are slow, out of the sums.
        exponents = np.maximum(np.outer(recalls.closeness, kappa), -200)
        densities = von_mises_peak(kappa) * np.exp(exponents)
        edges = np.searchsorted(recalls.item_condition, np.arange(len(recalls.cue) + 1))
        return _Data(recalls, [densities[start:end] for start, end in pairwise(edges)])

    def log_p(self, data: _Data, values: Values) -> Floats:
        recalls = data.recalls
        weights = _node_weights(*_gamma(recalls, values))
        density = np.concatenate(list(map(np.dot, data.node_densities, weights)))
        return recalls.log_density(recalls.sum_items(report_chances(recalls, values) * density))

    def simulate(self, data: _Data, values: Values, rng: np.random.Generator) -> Floats:
        recalls = data.recalls
        mean, shape = _gamma(recalls, values)
        precision = rng.gamma(shape[recalls.condition], (mean / shape)[recalls.condition])
        reported = recalls.choose_items(report_chances(recalls, values), rng)
        return wrap(recalls.offset[reported] + rng.vonmises(0, _concentration(precision)))


def _gamma(data: Recalls, values: Values) -> tuple[Floats, Floats]:
    """The mean and shape of precision in each condition."""
    mean = values["precision"] * power_law(data, values)
    return mean, np.minimum(mean / values["precision_scale"], _MAX_SHAPE)


def _node_weights(mean: Floats, shape: Floats) -> Floats:
    """The trapezoid rule in log J. The lowest node also takes the geometric tail below it."""
    log_weights = shape[:, None] * (_LOG_NODES - _NODES / mean[:, None])
    weights = np.exp(np.maximum(log_weights - log_weights.max(axis=1, keepdims=True), -200))
    weights[:, 0] /= -np.expm1(-shape * _SPACING)
    return weights / weights.sum(axis=1, keepdims=True)


def _concentration(precision: Floats) -> Floats:
    kappa = np.geomspace(1e-4, 1e6, 1000)
    return np.interp(precision, kappa * i1e(kappa) / i0e(kappa), kappa)
