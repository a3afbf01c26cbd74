"""Scoring estimates on fresh seeds: independent runs, pooled, with a standard error."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitwm.inference.emulator.evaluations import IMPOSSIBLE
from fitwm.inference.gaussian import log_mean
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.maximum.space import WEIGHTLESS, Top
from fitwm.models.contract import Floats, SimulatedModel

FIRST_RUNS = 4
AIMED_SE, PROFILE_SE = 0.3, 0.5  # of the maximum, and of the rungs near it


class Score(NamedTuple):
    log_p: Floats
    se: float

    @property
    def log_lik(self) -> float:
        return float(np.nan_to_num(self.log_p.sum(), nan=-np.inf, neginf=-np.inf))


def average(
    runs: Floats, starts: NDArray[np.intp], sequential: bool, kept: NDArray[np.bool_]
) -> Score:
    """Average the runs' likelihoods. `starts` cuts the trials into independent stretches.

    A sequential run estimates a stretch's whole product, so its running sums are averaged and
    then differenced; otherwise each trial is averaged alone. The error is the jackknife's.
    """
    log_p, variance = [], 0.0
    for stretch, keep in zip(np.split(runs, starts, axis=1), np.split(kept, starts), strict=True):
        terms = stretch.cumsum(axis=1) if sequential else stretch
        terms = np.fmax(terms, -1e300)
        pooled, ratios = log_mean(terms), np.exp(np.maximum(terms - terms.max(axis=0), -700))
        without = np.log((1 - np.eye(len(runs))) @ ratios)
        if sequential:
            pooled, without = np.diff(pooled, prepend=0), np.diff(without, prepend=without[0, 0])
        log_p.append(np.where(keep, pooled, 0.0))
        variance += (len(runs) - 1) * without[:, keep].sum(axis=1).var()
    return Score(np.concatenate(log_p), float(np.sqrt(variance)))


def score_at(
    likelihood: Likelihood, x: Floats, stream: Stream, noise: float, aim: float = AIMED_SE
) -> Score:
    """`noise` is about the variance of one run at an effort of 1, and `aim` the error wanted.

    With no aim at all, the score is a rough one, from any simulation that is at hand.
    """
    model, rng = likelihood.model, likelihood.rng(stream)
    if not isinstance(model, SimulatedModel):
        return Score(likelihood.log_p(x[None])[0], 0.0)
    stretches, is_rough = likelihood.coded.stretches, bool(np.isinf(aim))
    starts = np.flatnonzero(np.diff(stretches) * bool(likelihood.spec.task.sequence)) + 1
    wanted, n_runs = aim**2 / likelihood.spec.effort, 2 if is_rough else FIRST_RUNS
    most = model.max_effort / 2 * (AIMED_SE / aim) ** 2 * likelihood.spec.effort
    effort = max(min(noise / n_runs / wanted, most), min(noise / 2, 1) if is_rough else 0)
    while True:
        [runs] = likelihood.runs(x[None], rng, min(effort, model.max_effort), n_runs, is_rough)
        score = average(runs, starts, likelihood.kind == "sequential", likelihood.scored)
        # The jackknife sees only the best runs, and so misses how far the others fell.
        totals = np.fmax(runs[:, likelihood.scored], IMPOSSIBLE).sum(axis=1)
        scatter = max(score.se**2, totals.var() / 4 / n_runs)
        if n_runs != FIRST_RUNS or effort >= most or not scatter > 3 * wanted:
            # A few runs may agree by chance, so the error also leans on the noise that is usual.
            usual = noise / n_runs / np.clip(effort, model.min_effort, model.max_effort)
            return score._replace(se=float(np.sqrt(max(score.se**2, (score.se**2 + usual) / 2))))
        # Runs that collapsed onto a few simulations are thrown away for more and larger ones.
        effort = min(max(effort, model.min_effort) * scatter / wanted / 2, most)
        n_runs *= 2


def score_rungs(
    likelihood: Likelihood, tops: Sequence[Top], noise: float
) -> tuple[list[Score], int, Score]:
    """Each rung's score, the best rung, and a score of it that is free of the luck by which it won.

    A rung is scored as precisely as its weight in the profile calls for.
    """

    def scored(top: Top, drop: float) -> Score:
        aim = PROFILE_SE * (1 + drop / 2) if drop < WEIGHTLESS else np.inf
        return score_at(
            likelihood, top.x, Stream.PROFILE, noise, aim if len(tops) > 1 else AIMED_SE
        )

    highest = max(top.log_lik for top in tops)
    drops = [highest - top.log_lik if top.log_lik < highest else 0.0 for top in tops]
    scores = [scored(top, drop) for top, drop in zip(tops, drops, strict=True)]
    highest = max(score.log_lik for score in scores)
    for k, score in enumerate(scores):
        drop = max(highest - score.log_lik - 6 * score.se, 0)  # a noisy log is far too low
        if score.se and drops[k] >= WEIGHTLESS > drop:
            scores[k], drops[k] = scored(tops[k], drop), drop
    best = int(np.argmax([score.log_lik for score in scores]))
    if likelihood.is_exact or len(tops) == 1:
        return scores, best, scores[best]
    return scores, best, score_at(likelihood, tops[best].x, Stream.FINAL, noise)
