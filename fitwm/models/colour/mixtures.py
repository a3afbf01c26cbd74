"""Mixture models: a response is the target with noise, a non-target with noise, or a guess.

    p(x) = p_t VM(x; kappa) + p_n mean_k VM(x - offset_k; kappa) + p_u / 2 pi

with p_n = swap_rate and p_u = (1 - swap_rate) guess_rate, so that any two rates are valid.
A valid cue multiplies the odds of the target by `cue_weight`. An invalid one divides them by it,
and multiplies the odds of the cued non-target.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fitwm.models.colour.recalls import UNIFORM, Recalls, has_non_targets, missing_non_targets
from fitwm.models.colour.rival import CUE_WEIGHT, KAPPA, ColourRival, draw_errors, von_mises_peak
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values

_KAPPAS, _EM_STEPS = np.geomspace(0.3, 400, 20), 8

_KAPPA = replace(KAPPA, per_trial=True, vary_by="set_size")
_GUESS_RATE = Parameter(
    "guess_rate",
    "Share of uniform guesses among the responses that are not swaps",
    0.15,
    (0.0, 1.0),
    log=True,
    offset=0.05,
    usual=(0.02, 0.35),
    per_trial=True,
    vary_by="set_size",
)
_SWAP_RATE = replace(
    _GUESS_RATE,
    name="swap_rate",
    description="Share of all responses that report a non-target",
    default=0.1,
    affects=has_non_targets,
)


class Mixture2(ColourRival):
    name = "mixture2"
    summary = "The target with von Mises noise, or a guess; fitted for each set size"
    citation = "Zhang & Luck (2008), Nature 453, 233-235"
    parameters = (_KAPPA, _GUESS_RATE, CUE_WEIGHT)

    def log_p(self, data: Recalls, values: Values) -> Floats:
        kappa, guess = values["kappa"], self._guess_chance(data, values)
        recalled = _peaks(data, kappa) * np.exp(kappa * data.target_closeness)
        return data.log_density((1 - guess) * recalled + guess * UNIFORM)

    def simulate(self, data: Recalls, values: Values, rng: np.random.Generator) -> Floats:
        guessed = rng.random(len(data.error)) < self._guess_chance(data, values)
        return draw_errors(0.0, values["kappa"], guessed, rng)

    def first_guess(self, data: Recalls) -> Values:
        return _scan(data, swaps=False)

    def _guess_chance(self, data: Recalls, values: Values) -> Any:
        guess = values["guess_rate"]
        if not data.has_cues:
            return guess
        return guess / (guess + (1 - guess) * _target_boost(data, values))


class Mixture3(ColourRival):
    name = "mixture3"
    summary = "The target or a non-target with von Mises noise, or a guess; for each set size"
    citation = "Bays, Catalao & Husain (2009), Journal of Vision 9(10):7"
    parameters = (_KAPPA, _GUESS_RATE, _SWAP_RATE, CUE_WEIGHT)

    def refusal(self, table: pd.DataFrame) -> str | None:
        return missing_non_targets(table)

    def log_p(self, data: Recalls, values: Values) -> Floats:
        kappa = np.broadcast_to(values["kappa"], data.error.shape)
        chances, guess = self._chances(data, values)
        recalled = data.sum_items(chances * np.exp(kappa[data.trial] * data.closeness))
        return data.log_density(_peaks(data, values["kappa"]) * recalled + guess * UNIFORM)

    def simulate(self, data: Recalls, values: Values, rng: np.random.Generator) -> Floats:
        chances, guess = self._chances(data, values)
        centre = data.offset[data.choose_items(chances, rng)]
        return draw_errors(centre, values["kappa"], rng.random(len(guess)) < guess, rng)

    def first_guess(self, data: Recalls) -> Values:
        return _scan(data, swaps=True)

    def _chances(self, data: Recalls, values: Values) -> tuple[Floats, Floats]:
        """The chance of reporting each item, and on each trial that of guessing."""
        n_others = data.set_size[data.condition] - 1
        swap = values["swap_rate"] * (n_others > 0)
        guess = (1 - swap) * values["guess_rate"]
        target = (1 - swap) - guess
        if data.has_cues:
            target = target * _target_boost(data, values)
        each_other = swap / np.maximum(n_others, 1)
        chances = np.where(data.is_target, target[data.trial], each_other[data.trial])
        if not data.has_cues:
            return chances, guess
        chances[data.is_cued & ~data.is_target] *= values["cue_weight"]
        total = data.sum_items(chances) + guess
        return chances / total[data.trial], guess / total


def _peaks(data: Recalls, kappa: Any) -> Floats:
    """The Bessel function is slow, and kappa seldom differs within a condition."""
    if np.ndim(kappa):
        of_condition = np.empty(len(data.set_size))
        of_condition[data.condition] = kappa
        if (of_condition[data.condition] == kappa).all():
            return von_mises_peak(of_condition)[data.condition]
    return von_mises_peak(kappa)


def _scan(data: Recalls, swaps: bool) -> dict[str, Floats]:
    """For each set size, the best of a grid of kappas, with rates from a few steps of EM.

    Given kappa the likelihood is concave in the rates, so this finds the highest of its peaks.
    """
    guess = {name: np.zeros(len(data.error)) for name in ("kappa", "guess_rate", "swap_rate")}
    set_sizes, peaks = data.set_size[data.condition], von_mises_peak(_KAPPAS)
    for set_size in np.unique(set_sizes[data.answered]):
        trials = (set_sizes == set_size) & data.answered
        shown = trials[data.trial] & (swaps | data.is_target)
        closeness = data.closeness[shown].reshape(trials.sum(), -1).T
        near = peaks[:, None, None] * np.exp(_KAPPAS[:, None, None] * closeness)
        others = near[:, 1:].sum(axis=1) / max(len(closeness) - 1, 1)
        parts = np.stack([near[:, 0], others, np.full_like(others, UNIFORM)], axis=1)
        shares = np.tile([0.7, 0.1, 0.2], (len(_KAPPAS), 1, 1))
        for _ in range(_EM_STEPS):
            shares *= (1 / (shares @ parts)) @ parts.mT / parts.shape[2]
        best = np.log(shares @ parts).sum(axis=2).argmax()
        target, swap, uniform = shares[best, 0]
        for name, value in zip(
            guess, (_KAPPAS[best], uniform / (uniform + target), swap), strict=True
        ):
            guess[name][set_sizes == set_size] = value
    return guess


def _target_boost(data: Recalls, values: Values) -> Any:
    return (float(values["cue_weight"]) ** (data.cue * (data.set_size > 1)))[data.condition]
