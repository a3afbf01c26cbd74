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
from fitwm.models.contract import Floats, Parameter, Values

_KAPPA = replace(KAPPA, per_trial=True, vary_by="set_size")
_GUESS_RATE = Parameter(
    "guess_rate",
    "Share of uniform guesses among the responses that are not swaps",
    0.15,
    (0.0, 1.0),
    log=True,
    offset=0.05,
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
        recalled = von_mises_peak(kappa) * np.exp(kappa * data.target_closeness)
        return data.log_density((1 - guess) * recalled + guess * UNIFORM)

    def simulate(self, data: Recalls, values: Values, rng: np.random.Generator) -> Floats:
        guessed = rng.random(len(data.error)) < self._guess_chance(data, values)
        return draw_errors(0.0, values["kappa"], guessed, rng)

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
        return data.log_density(von_mises_peak(values["kappa"]) * recalled + guess * UNIFORM)

    def simulate(self, data: Recalls, values: Values, rng: np.random.Generator) -> Floats:
        chances, guess = self._chances(data, values)
        centre = data.offset[data.choose_items(chances, rng)]
        return draw_errors(centre, values["kappa"], rng.random(len(guess)) < guess, rng)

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


def _target_boost(data: Recalls, values: Values) -> Any:
    return (float(values["cue_weight"]) ** (data.cue * (data.set_size > 1)))[data.condition]
