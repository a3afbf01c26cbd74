"""Variable precision: items are stored with a precision that varies from trial to trial.

    J ~ Gamma(mean = precision x M^-power, scale = precision_scale)

J is the Fisher information of von Mises noise, kappa I1(kappa) / I0(kappa). The integral over J
is a sum over a fixed grid. M = min(K, N) of the N items are stored, and the others are guessed.
The limit K is infinite, fixed, or drawn from a Poisson distribution on each trial.
"""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln, i0e, i1e, xlogy

from fitwm.models.colour.recalls import UNIFORM, Cells, missing_non_targets
from fitwm.models.colour.references import FACTORIAL
from fitwm.models.colour.rival import BIAS, CUE_WEIGHT, log_von_mises, power_of, target_load
from fitwm.models.colour.tabulated import (
    ANGLES,
    MOTOR_SD,
    SWAPS,
    Tabulated,
    tabulated_sd,
    tabulated_shares,
    to_density,
)
from fitwm.models.contract import Floats
from fitwm.models.parameters import Bounds, Parameter, Values

_SPACING = 0.2
_LOG_NODES = np.arange(-10, 8, _SPACING)  # to an SD of a degree
_NODES = np.exp(_LOG_NODES)
# The narrowest gamma that the grid resolves. Its density is that of a fixed precision, near enough.
_MAX_SHAPE = 50.0
_MOST_ITEMS = 16
_GAMMA = ("precision", "precision_scale", "power")
_LIMIT = ("items", "max_items", "mean_items")


def _limit(name: str, about: str, kind: str, default: float) -> Parameter:
    return Parameter(
        name, f"{about}, with items={kind}", default, (0.5, _MOST_ITEMS),
        limits=(0.0, 100.0), usual=(0.7 * default, 1.4 * default), log=True, per_trial=True,
        prior=(default, 0.7), only_if=lambda held: held["items"] == kind,
        affects=lambda table: table["set_size"] > (kind == "fixed"),
    )  # fmt: skip


def _limits(load: Floats, values: Values) -> tuple[Floats, Floats]:
    """Whole limits, and on a new last axis the chance of each. The rest is that of no limit."""
    if values["items"] == "all":
        return np.zeros(0), np.zeros(0)
    is_fixed = values["items"] == "fixed"
    mean = np.asarray(values["max_items" if is_fixed else "mean_items"], float)[..., None]
    limits = np.arange(min(load.max(), mean.max() + 8 * mean.max() ** 0.5 + 8))
    if is_fixed:
        return limits, np.maximum(1 - np.abs(limits - mean), 0) * (limits < load[..., None])
    chances = np.exp(xlogy(limits, mean) - mean - gammaln(limits + 1))
    return limits, chances * (limits < load[..., None])


def _guess_chance(cells: Cells, values: Values) -> Floats:
    load = target_load(cells, values["cue_weight"])
    limits, chances = _limits(load, values)
    return (chances * (1 - limits / load[..., None])).sum(axis=-1)


class VariablePrecision(Tabulated):
    name = "variable_precision"
    summary = "Gamma-distributed precision that falls with set size, with an item limit and swaps"
    citation = (
        "van den Berg, R., Shin, H., Chou, W.-C., George, R., & Ma, W. J. (2012). Variability in "
        "encoding precision accounts for visual short-term memory limitations. Proceedings of "
        "the National Academy of Sciences, 109, 8780-8785.\n"
    ) + FACTORIAL
    departures = (
        "Swaps and any limit on the number of items followed van den Berg, Awh and Ma (2014), "
        "but swaps grew as a power of the number of non-targets, and a fixed limit could be "
        "fractional. The motor noise was normal. Any effect of a cue is ours."
    )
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
        Parameter("items", "How many are stored", "poisson", choices=("all", "fixed", "poisson")),
        _limit("max_items", "K, the most items stored", "fixed", 4.0),
        _limit("mean_items", "The mean of K", "poisson", 5.0),
    )  # fmt: skip
    version = 3

    def refusal(self, table: pd.DataFrame) -> str | None:
        return missing_non_targets(table)

    def regions(self, table: pd.DataFrame) -> list[dict[str, Bounds]]:
        """The likelihood has a kink at each whole fixed limit, and is flat past the largest."""
        edges = [0, *range(2, min(table["set_size"].max(), _MOST_ITEMS)), table["set_size"].max()]
        return [{"max_items": between} for between in pairwise(edges)]

    @staticmethod
    def log_noise(cells: Cells, values: Values) -> Floats:
        load = target_load(cells, values["cue_weight"])
        limits, chances = _limits(load, values)
        weights = _node_weights(*_gamma(load, values)) * (1 - chances.sum(axis=-1))[..., None]
        if len(limits) > 1:
            columns = {name: np.expand_dims(values[name], -1) for name in _GAMMA}
            stored = (chances * limits / load[..., None])[..., None, 1:]
            weights += (stored @ _node_weights(*_gamma(limits[1:], columns)))[..., 0, :]
        densities = np.maximum(weights, 0).reshape(-1, len(_NODES)) @ _node_densities()
        guesses = UNIFORM * _guess_chance(cells, values)[..., None]
        return np.log(densities.reshape(*weights.shape[:-1], -1) + guesses)

    derived = (
        tabulated_sd((*_GAMMA, "motor_sd", *_LIMIT), log_noise, _guess_chance),
        *tabulated_shares(_LIMIT, _guess_chance),
    )

    def draw_noise(self, trials: Cells, values: Values, rng: np.random.Generator) -> Floats:
        load = target_load(trials, values["cue_weight"])
        limit: Any = np.inf
        if values["items"] == "fixed":
            limit = np.floor(values["max_items"] + rng.random(len(load)))
        elif values["items"] == "poisson":
            limit = rng.poisson(values["mean_items"], len(load))
        mean, shape = _gamma(np.minimum(np.maximum(limit, 1), load), values)
        kappa = _concentration(rng.gamma(shape, mean / shape))
        return rng.vonmises(0, np.where(rng.random(len(load)) * load < limit, kappa, 0))


@cache
def _node_densities() -> Floats:
    # The floor keeps denormal numbers, which are slow, out of the sums.
    return np.exp(to_density(np.maximum(log_von_mises(_concentration(_NODES), ANGLES), -200)))


def _gamma(load: Floats, values: Values) -> tuple[Floats, Floats]:
    """The mean and shape of precision."""
    mean = values["precision"] * load ** -np.asarray(values["power"], float)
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
