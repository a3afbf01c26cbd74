"""Target confusability competition: the most familiar of 360 colours is reported.

A colour x degrees from the item has familiarity d f(x) plus standard normal noise, where the
similarity f falls from 1 to 0 and d = `strength` x N^-power. The noises of two colours x degrees
apart have the correlation exp(-x / `noise_width`).

The authors measured both f and the correlation. Without one from the user, f is a smoothed
exponential. Our correlation makes the noise a Markov chain round the wheel, so the chance that a
colour wins needs no simulation.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.fft import irfft, rfft
from scipy.ndimage import gaussian_filter1d

from fitwm.errors import InputError
from fitwm.models.colour.recalls import Cells
from fitwm.models.colour.rival import BIAS, CUE_WEIGHT, power_law, power_of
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
from fitwm.models.parameters import Parameter, Values

_DEGREES = np.arange(len(ANGLES))
_STRONGEST = 12.0
_SHAPE = ("similarity", "similarity_scale", "similarity_smoothing")
_TABLE = ("noise_width", *_SHAPE)
_AROUND = np.r_[_DEGREES, _DEGREES[-2:0:-1]]  # each colour's distance from the item
_SPACING = 0.125
_NOISES = np.arange(-6, 8, _SPACING)


class TargetConfusability(Tabulated):
    name = "tcc"
    title = "TCC"
    summary = "The most familiar colour wins, with familiarity that spreads by similarity"
    citation = (
        "Schurgin, M. W., Wixted, J. T., & Brady, T. F. (2020). Psychophysical scaling reveals a "
        "unified theory of visual memory strength. Nature Human Behaviour, 4, 1156-1172."
    )
    departures = (
        "Unless one was given, a smoothed exponential stood in for the measured similarity "
        "function. An exponential stood in for the measured correlation of the noise. Strength "
        "was a power of the set size, and we added swaps. Any effect of a cue is ours."
    )
    parameters = (
        Parameter(
            "strength", "d' at set size 1", 3.5, (0.05, _STRONGEST),
            log=True, usual=(2.8, 5.5), per_trial=True, prior=(4.0, 0.6),
        ),
        power_of("strength", 0.5, (0.3, 0.7)),
        *SWAPS,
        CUE_WEIGHT,
        BIAS,
        replace(MOTOR_SD, default=float(np.radians(2)), free=False),
        Parameter(
            "noise_width", "Degrees over which the noise is correlated; 0 for independent noise",
            10.0, limits=(0.0, 20.0),
        ),
        Parameter("similarity_scale", "Of the exponential, in degrees", 30.0, limits=(0.1, 1e4)),
        Parameter("similarity_smoothing", "SD of its blur, in degrees", 18.0, limits=(0.0, 90.0)),
        Parameter("similarity", "Your own instead: values at even steps from 0 to 180 degrees", ""),
    )  # fmt: skip
    version = 2

    def check(self, values: Values) -> None:
        _similarity(*(values[name] for name in _SHAPE))

    @staticmethod
    def log_noise(cells: Cells, values: Values) -> Floats:
        return _by_strength(*(values[name] for name in _TABLE))(_strength(cells, values))

    derived = (
        tabulated_sd(("strength", "power", "motor_sd", *_TABLE), log_noise),
        *tabulated_shares(),
    )

    def draw_noise(self, trials: Cells, values: Values, rng: np.random.Generator) -> Floats:
        similarity = _similarity(*(values[name] for name in _SHAPE))[_AROUND]
        spectrum = rfft(_correlation(values["noise_width"]) ** _AROUND).real.astype(np.float32)
        white = rng.standard_normal((len(trials.cue), len(_AROUND)), np.float32)
        familiarity = irfft(rfft(white) * np.sqrt(spectrum))
        familiarity += np.outer(_strength(trials, values), similarity)
        return np.radians(familiarity.argmax(axis=1))


def _correlation(noise_width: float) -> float:
    """Between neighbouring colours."""
    return float(np.exp(-1 / noise_width)) if noise_width else 0.0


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
def _by_strength(noise_width: float, given: str, scale: float, smoothing: float) -> Any:
    """A spline from d to the log density at each angle."""
    from scipy.interpolate import CubicSpline

    strengths = _STRONGEST * np.linspace(0, 1, 17) ** 1.5
    similarity, chain = _similarity(given, scale, smoothing), _chain(_correlation(noise_width))
    chances = [_chances(strength * similarity, chain) for strength in strengths]
    return CubicSpline(strengths, to_density(np.log(chances)))


def _chain(correlation: float) -> Floats:
    """From one colour's noise to the next one's, scaled so that it is symmetric."""
    squares = _NOISES[:, None] ** 2 + _NOISES**2
    variance = 1 - correlation**2
    exponent = squares / 4 - (squares / 2 - correlation * np.outer(_NOISES, _NOISES)) / variance
    return np.exp(np.maximum(exponent, -200)) * _SPACING / np.sqrt(2 * np.pi * variance)


def _chances(signal: Floats, chain: Floats) -> Floats:
    """In proportion to each colour's chance of having some familiarity while all others have less.

    The chain is run once round the wheel from the far side, for each such familiarity. It starts
    as it would be after many colours like those there, which closes the circle.
    """
    levels = np.arange(signal.max() / 2 - 1, signal.max() + 5, 2.2 * _SPACING)
    room = ((levels[:, None] - signal[:, None, None] - _NOISES) / _SPACING).clip(-1, 1)
    at_level = 1 - np.abs(room)
    below = 0.5 + room * (1 + at_level) / 2
    state = np.exp(-(_NOISES**2) / 4)
    for _ in range(40):
        state = (state * below[-1]) @ chain
        state /= np.sqrt((state**2 * below[-1]).sum(axis=1, keepdims=True))
    for degrees in _DEGREES[:0:-1]:
        at_level[degrees] *= state
        state = (state * below[degrees]) @ chain
    at_level[0] *= state
    for degrees in _DEGREES:
        at_level[degrees] *= state
        state = (state * below[degrees]) @ chain
    return np.maximum(at_level.sum(axis=(1, 2)), 1e-100)
