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
from fitwm.models.colour.rival import (
    BIAS,
    CUE_WEIGHT,
    KAPPA,
    ColourRival,
    draw_errors,
    von_mises_peak,
)
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values

_KAPPAS, _EM_STEPS = np.geomspace(0.3, 400, 20), 8

_KAPPA = replace(KAPPA, per_trial=True, vary_by="set_size")
_GUESS_RATE = Parameter(
    "guess_rate", "Share of uniform guesses among the responses that are not swaps", 0.15,
    (0.0, 1.0),
    log=True, offset=0.05, usual=(0.02, 0.35), per_trial=True, vary_by="set_size", prior=(0.1, 2.0),
)  # fmt: skip
_SWAP_RATE = replace(
    _GUESS_RATE,
    name="swap_rate",
    description="Share of all responses that report a non-target",
    default=0.1,
    affects=has_non_targets,
)


class Mixture2(ColourRival):
    name = "mixture2"
    title = "Two-part mixture"
    summary = "The target with von Mises noise, or a guess; fitted for each set size"
    citation = "Zhang & Luck (2008), Nature 453, 233-235"
    parameters = (_KAPPA, _GUESS_RATE, CUE_WEIGHT, BIAS)

    def log_p(self, data: Recalls, values: Values) -> Floats:
        kappa, guess = values["kappa"], self._guess_chance(data, values)
        recalled = _peaks(data, kappa) * np.exp(
            kappa * data.closeness(values["bias"], data.targets)
        )
        return data.log_density((1 - guess) * recalled + guess * UNIFORM)

    def simulate(self, data: Recalls, values: Values, rng: np.random.Generator) -> Floats:
        guessed = rng.random(len(data.error)) < self._guess_chance(data, values)
        return draw_errors(values["bias"], values["kappa"], guessed, rng)

    def first_guess(self, data: Recalls) -> Values:
        return _scan(data, swaps=False)

    def _guess_chance(self, data: Recalls, values: Values) -> Any:
        guess = values["guess_rate"]
        if not data.has_cues:
            return guess
        return guess / (guess + (1 - guess) * _target_boost(data, values))


class Mixture3(ColourRival):
    name = "mixture3"
    title = "Three-part mixture"
    summary = "The target or a non-target with von Mises noise, or a guess; for each set size"
    citation = "Bays, Catalao & Husain (2009), Journal of Vision 9(10):7"
    parameters = (_KAPPA, _GUESS_RATE, _SWAP_RATE, CUE_WEIGHT, BIAS)

    def refusal(self, table: pd.DataFrame) -> str | None:
        return missing_non_targets(table)

    def log_p(self, data: Recalls, values: Values) -> Floats:
        kappa, (target, other, guess) = values["kappa"], self._odds(data, values)
        near = np.exp(data.for_items(kappa) * data.closeness(values["bias"]))
        on_target, total = near[..., data.targets], 1.0
        if data.has_cues:
            emphasis = values["cue_weight"] ** (data.is_cued & ~data.is_target)
            near, total = near * emphasis, target + guess + other * (data.sum_items(emphasis) - 1)
        recalled = (target - other) * on_target + other * data.sum_items(near)
        return data.log_density((_peaks(data, kappa) * recalled + guess * UNIFORM) / total)

    def simulate(self, data: Recalls, values: Values, rng: np.random.Generator) -> Floats:
        target, other, guess = np.broadcast_arrays(*self._odds(data, values), data.error)[:3]
        others = other[data.trial] * values["cue_weight"] ** data.is_cued
        odds = np.where(data.is_target, target[data.trial], others)
        guessed = rng.random(len(guess)) * (data.sum_items(odds) + guess) < guess
        centre = data.offset[data.choose_items(odds, rng)] + values["bias"]
        return draw_errors(centre, values["kappa"], guessed, rng)

    def first_guess(self, data: Recalls) -> Values:
        return _scan(data, swaps=True)

    def _odds(self, data: Recalls, values: Values) -> tuple[Any, Any, Any]:
        """On each trial: of reporting the target, of each uncued non-target, and of guessing."""
        n_others = data.set_size[data.condition if len(data.cue) > 1 else 0] - 1
        swap = values["swap_rate"] * (n_others > 0)
        guess = (1 - swap) * values["guess_rate"]
        target = (1 - swap - guess) * (_target_boost(data, values) if data.has_cues else 1)
        return target, swap / np.maximum(n_others, 1), guess


def _peaks(data: Recalls, kappa: Any) -> Floats:
    """The Bessel function is slow, and kappa seldom differs within a condition."""
    if np.shape(kappa)[-1:] > (1,):
        of_condition = kappa[..., np.unique(data.condition, return_index=True)[1]]
        if (of_condition[..., data.condition] == kappa).all():
            return von_mises_peak(of_condition)[..., data.condition]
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
        closeness = data.closeness()[shown].reshape(trials.sum(), -1).T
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
    return (values["cue_weight"] ** (1.0 * data.cue * (data.set_size > 1)))[..., data.condition]
