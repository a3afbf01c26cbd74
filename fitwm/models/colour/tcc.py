"""Target confusability competition: the most familiar of 360 colours is reported.

A colour x degrees from the item has familiarity d f(x) plus standard normal noise, where the
similarity f falls from 1 to 0 and d = `strength` x N^-power. So

    P(x) = integral over m of phi(m - d f(x)) x product over the other colours y of Phi(m - d f(y))

The authors measured f. Without one from the user, it is a smoothed exponential.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import log_ndtr, logsumexp

from fitwm.errors import InputError
from fitwm.models.colour.recalls import Cells
from fitwm.models.colour.rival import BIAS, CUE_WEIGHT, power_law, power_of
from fitwm.models.colour.tabulated import (
    ANGLES,
    CELLS,
    MOTOR_SD,
    SWAPS,
    Tabulated,
    tabulated_sd,
    tabulated_shares,
    to_density,
)
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values

_DEGREES = np.arange(len(ANGLES))
_STRONGEST = 12.0
_SHAPE = ("similarity", "similarity_scale", "similarity_smoothing")


class TargetConfusability(Tabulated):
    name = "tcc"
    title = "TCC"
    summary = "The most familiar colour wins, with familiarity that spreads by similarity"
    citation = "Schurgin, Wixted & Brady (2020), Nature Human Behaviour 4, 1156-1172"
    departures = (
        "Unless one was given, a smoothed exponential stood in for the measured similarity "
        "function. Strength was a power of the set size, and we added swaps."
    )
    parameters = (
        Parameter(
            "strength", "d' at set size 1", 2.5, (0.05, _STRONGEST),
            log=True, usual=(2.0, 4.0), per_trial=True, prior=(3.0, 0.6),
        ),
        power_of("strength", 0.5, (0.3, 0.7)),
        *SWAPS,
        CUE_WEIGHT,
        BIAS,
        replace(MOTOR_SD, default=float(np.radians(2)), free=False),
        Parameter("similarity_scale", "Of the exponential, in degrees", 30.0, limits=(0.1, 1e4)),
        Parameter("similarity_smoothing", "SD of its blur, in degrees", 14.0, limits=(0.0, 90.0)),
        Parameter("similarity", "Your own instead: values at even steps from 0 to 180 degrees", ""),
    )  # fmt: skip

    def check(self, values: Values) -> None:
        _similarity(*(values[name] for name in _SHAPE))

    @staticmethod
    def log_noise(cells: Cells, values: Values) -> Floats:
        return _by_strength(*(values[name] for name in _SHAPE))(_strength(cells, values))

    derived = (
        tabulated_sd(("strength", "power", "motor_sd", *_SHAPE), log_noise),
        *tabulated_shares(),
    )

    def draw_noise(self, trials: Cells, values: Values, rng: np.random.Generator) -> Floats:
        colours = np.arange(-179, 181)
        similarity = _similarity(*(values[name] for name in _SHAPE))[np.abs(colours)]
        familiarity = rng.standard_normal((len(trials.cue), len(colours)), np.float32)
        familiarity += np.outer(_strength(trials, values), similarity)
        return np.radians(colours[familiarity.argmax(axis=1)])


def _strength(cells: Cells, values: Values) -> Floats:
    return np.minimum(values["strength"] * power_law(cells, values), _STRONGEST)


@lru_cache(maxsize=4)
def _similarity(given: str, scale: float, smoothing: float) -> Floats:
    if given:
        try:
            points = np.array(given.split(","), float)
        except ValueError:
            points = np.zeros(1)
        if not (np.isfinite(points).all() and points[0] > points[-1]):
            raise InputError(
                "similarity takes numbers that fall, at even steps from 0 to 180 degrees, as in "
                f"1,0.4,0.15,0.05,0. It was given {given!r}."
            )
        values = np.interp(_DEGREES, np.linspace(0, 180, len(points)), points)
    else:
        values = gaussian_filter1d(np.exp(-_DEGREES / scale), max(smoothing, 1e-3), mode="mirror")
    return (values - values[-1]) / (values[0] - values[-1])


@lru_cache(maxsize=4)
def _by_strength(given: str, scale: float, smoothing: float) -> Any:
    """A spline from d to the log density at each angle."""
    from scipy.interpolate import CubicSpline

    strengths = np.linspace(0, _STRONGEST, 61)
    signal = np.outer(strengths, _similarity(given, scale, smoothing))[:, None]
    gaps = (signal.max(axis=2, keepdims=True) + np.arange(-7, 7, 0.2)[:, None]) - signal
    below = log_ndtr(gaps)
    log_p = logsumexp((below @ CELLS / ANGLES[1])[..., None] - below - gaps**2 / 2, axis=1)
    return CubicSpline(strengths, to_density(log_p))
