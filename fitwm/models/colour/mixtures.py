"""Mixture models: a response is the target with noise, a non-target with noise, or a guess.

    p(x) = p_t VM(x; kappa) + p_n mean_k VM(x - offset_k; kappa) + p_u / 2 pi

with p_n = swap_rate and p_u = (1 - swap_rate) guess_rate, so that any two rates are valid.
A valid cue multiplies the odds of the target by `cue_weight`. An invalid one divides them by it,
and multiplies the odds of the cued non-target.
"""

import math
from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import i0e

from fitwm.compiled import kernel
from fitwm.models.batches import Laid, finite_log, load, score, store, von_mises_peak, width
from fitwm.models.colour.derived import KAPPA_SD, shares
from fitwm.models.colour.recalls import (
    UNIFORM,
    Cells,
    Items,
    Recalls,
    has_non_targets,
    missing_non_targets,
)
from fitwm.models.colour.references import ZHANG_LUCK
from fitwm.models.colour.rival import BIAS, CUE_WEIGHT, KAPPA, ColourRival, closeness, draw_errors
from fitwm.models.contract import Floats
from fitwm.models.lanes import cos_sin
from fitwm.models.parameters import Parameter, Values

_KAPPAS, _EM_STEPS = np.geomspace(0.3, 400, 20), 8

_KAPPA = replace(KAPPA, vary_by="set_size")
_GUESS_RATE = Parameter(
    "guess_rate", "Share of uniform guesses among the responses that are not swaps", 0.15,
    (0.0, 1.0),
    log=True, offset=0.05, usual=(0.02, 0.35), per_trial=True, vary_by="set_size", prior=(0.1, 2.0),
    off=0.0,
)  # fmt: skip
_SWAP_RATE = replace(
    _GUESS_RATE,
    name="swap_rate",
    description="Share of all responses that report a non-target",
    default=0.1,
    affects=has_non_targets,
)


class Rates(NamedTuple):
    guess_rate: Any
    swap_rate: Any
    cue_weight: Any


class Mixture(ColourRival):
    has_swaps: ClassVar[bool] = False

    @abstractmethod
    def rates(self, data: Recalls, values: Values) -> Rates: ...

    def log_p(self, data: Recalls, values: Values) -> Floats:
        shift = self.shift(data, values)
        given = data.items, self.has_swaps, bool(np.ndim(shift) or shift)
        rates = self.rates(data, values)
        return score(_log_density, len(data.error), given, values["kappa"], shift, *rates)

    def simulate(self, data: Recalls, values: Values, rng: np.random.Generator) -> Floats:
        guess_rate, swap_rate, cue_weight = self.rates(data, values)
        has_others, centre = data.set_size > 1, self.shift(data, values)
        swap = swap_rate * has_others
        guess = (1 - swap) * guess_rate
        target = (1 - swap - guess) * cue_weight ** (1.0 * data.cue * has_others)
        others = (swap / np.maximum(data.set_size - 1, 1))[data.trial]
        odds = np.where(
            data.is_target, target[data.trial], others * data.for_items(cue_weight) ** data.is_cued
        )
        guessed = rng.random(len(guess)) * (data.sum_items(odds) + guess) < guess
        if self.has_swaps:
            centre = centre + data.offset[data.choose_items(odds, rng)]
        return draw_errors(centre, values["kappa"], guessed, rng)


class Mixture2(Mixture):
    name = "mixture2"
    title = "Two-part mixture"
    summary = "The target with von Mises noise, or a guess; fitted for each set size"
    citation = ZHANG_LUCK
    departures = "Any effect of a cue is ours."
    parameters = (_KAPPA, _GUESS_RATE, CUE_WEIGHT, BIAS)
    derived = (KAPPA_SD, *shares(("guess_rate",), lambda _, values: values["guess_rate"]))

    def rates(self, data: Recalls, values: Values) -> Rates:
        return Rates(values["guess_rate"], 0.0, values["cue_weight"])

    def first_guess(self, data: Recalls) -> Values:
        return _scan(data, swaps=False)


def _swaps(cells: Cells, values: Values) -> Floats:
    return values["swap_rate"] * (cells.set_size > 1)


def _guesses(cells: Cells, values: Values) -> Floats:
    return (1 - _swaps(cells, values)) * values["guess_rate"]


class Mixture3(Mixture):
    name = "mixture3"
    title = "Three-part mixture"
    summary = "The target or a non-target with von Mises noise, or a guess; for each set size"
    citation = (
        "Bays, P. M., Catalao, R. F. G., & Husain, M. (2009). The precision of visual working "
        "memory is set by allocation of a shared resource. Journal of Vision, 9(10), 7."
    )
    departures = (
        "The guess rate was a share of the responses that were not swaps. Any effect of a cue is "
        "ours."
    )
    parameters = (_KAPPA, _GUESS_RATE, _SWAP_RATE, CUE_WEIGHT, BIAS)
    derived = (KAPPA_SD, *shares(("guess_rate", "swap_rate", "set_size"), _guesses, _swaps))
    has_swaps = True

    def refusal(self, table: pd.DataFrame) -> str | None:
        return missing_non_targets(table)

    def rates(self, data: Recalls, values: Values) -> Rates:
        return Rates(values["guess_rate"], values["swap_rate"], values["cue_weight"])

    def first_guess(self, data: Recalls) -> Values:
        return _scan(data, swaps=True)


@kernel
def _log_density(given: tuple[Items, bool, bool], values: tuple[Laid, ...], out: Laid) -> None:
    (items, has_swaps, is_shifted), (kappas, shifts, guesses, swaps, cue_weights) = given, values
    for trial in range(len(out)):
        first, n_others = items.first[trial], items.n_items[trial] - 1 if has_swaps else 0
        cue = items.cue[trial] if items.set_size[trial] > 1 else 0
        for draw in range(0, out.shape[1], width(out)):
            kappa, cue_weight = load(kappas, trial, draw), load(cue_weights, trial, draw)
            cos, sin = 1.0, 0.0
            if is_shifted:
                cos, sin = cos_sin(load(shifts, trial, draw))
            swap = load(swaps, trial, draw) if n_others else 0.0
            guess = (1.0 - swap) * load(guesses, trial, draw)
            target = max(1.0 - swap - guess, 0.0)
            if cue:
                target = target * cue_weight if cue > 0 else target / cue_weight
            recalled = target * math.exp(kappa * closeness(items, first, cos, sin))
            total, each = target + guess, swap * (1 / max(n_others, 1))
            for item in range(first + 1, first + 1 + n_others):
                odds = each * cue_weight if items.is_cued[item] else each
                recalled += odds * math.exp(kappa * closeness(items, item, cos, sin))
                total += odds
            density = von_mises_peak(kappa) * recalled + guess * UNIFORM
            log_p = finite_log(density / total if cue else density)
            store(out, trial, draw, log_p if items.answered[trial] else 0.0)


def _scan(data: Recalls, swaps: bool) -> dict[str, Floats]:
    """For each set size, the best of a grid of kappas, with rates from a few steps of EM.

    Given kappa the likelihood is concave in the rates, so this finds the highest of its peaks.
    """
    guess = {name: np.zeros(len(data.error)) for name in ("kappa", "guess_rate", "swap_rate")}
    set_sizes, peaks = data.set_size, UNIFORM / i0e(_KAPPAS)
    for set_size in np.unique(set_sizes[data.answered]):
        trials = (set_sizes == set_size) & data.answered
        shown = trials[data.trial] & (swaps | data.is_target)
        gaps = data.items.closeness[shown].reshape(trials.sum(), -1).T
        near = peaks[:, None, None] * np.exp(_KAPPAS[:, None, None] * gaps)
        others = near[:, 1:].sum(axis=1) / max(len(gaps) - 1, 1)
        parts = np.stack([near[:, 0], others, np.full_like(others, UNIFORM)], axis=1)
        rates = np.tile([0.7, 0.1, 0.2], (len(_KAPPAS), 1, 1))
        for _ in range(_EM_STEPS):
            rates *= (1 / (rates @ parts)) @ parts.mT / parts.shape[2]
        best = np.log(rates @ parts).sum(axis=2).argmax()
        target, swap, uniform = rates[best, 0]
        for name, value in zip(
            guess, (_KAPPAS[best], uniform / (uniform + target), swap), strict=True
        ):
            guess[name][set_sizes == set_size] = value
    return guess
