"""Scoring estimates on fresh seeds: independent runs, pooled, with a standard error."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitwm.design.space import Estimates
from fitwm.inference.gaussian import log_mean
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.maximum import WEIGHTLESS, Rung
from fitwm.inference.noise import Noise
from fitwm.inference.posterior import Pool
from fitwm.models.contract import Floats, SimulatedModel

N_RUNS, N_ROUGH_RUNS = 8, 3
TARGET_SE = 0.3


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
    likelihood: Likelihood, estimates: Estimates, stream: Stream, noise: Noise, slack: float = 1.0
) -> Score:
    """`slack` multiplies the error aimed at."""
    model, scored = likelihood.model, likelihood.scored
    if not isinstance(model, SimulatedModel):
        with np.errstate(all="ignore"):
            return Score(np.where(scored, likelihood.curve(estimates)({}), 0.0), 0.0)
    aim = (TARGET_SE * slack) ** 2 / likelihood.spec.effort
    n_runs = N_ROUGH_RUNS if np.isinf(slack) else N_RUNS
    starts = np.flatnonzero(np.diff(likelihood.stretches) * bool(likelihood.spec.task.sequence)) + 1
    [effort] = noise.efforts(likelihood, likelihood.place_of(estimates)[None], aim * N_RUNS)
    least = likelihood.spec.effort / 2 / min(slack, 2)
    for attempt in range(2):
        most = max(model.max_effort / slack, least, model.min_effort)
        effort = np.clip(effort, least, most)
        rngs = [likelihood.rng(stream, attempt, run) for run in range(n_runs)]
        runs = np.array([likelihood.simulated_log_p(estimates, rng, effort) for rng in rngs])
        score = average(runs, starts, likelihood.kind == "sequential", scored)
        variances = likelihood.by_piece(np.maximum(runs, -1e4)).var(axis=0)
        if not max(score.se**2, variances.sum() / 4 / n_runs) > 3 * aim or effort.min() >= most:
            break
        # Runs that collapsed onto a few simulations are thrown away for much larger ones.
        effort = effort * np.maximum(variances * len(effort) / N_RUNS / aim, 1)
    return score


def score_rungs(
    likelihood: Likelihood, rungs: list[Rung], pools: Sequence[Pool]
) -> tuple[list[Score], int, Score]:
    """Each rung's score, the best rung, and a score of it that is free of the luck by which it won.

    A rung is scored as precisely as its weight in the profile calls for.
    """

    def scored(rung: Rung, stream: Stream, drop: float) -> Score:
        slack = 1 + drop / 2 if drop < WEIGHTLESS else np.inf
        return score_at(likelihood, rung.estimates, stream, noise, slack)

    noise = pools[0].noise if len(pools) == 1 else Noise.unknown(len(likelihood.columns))
    top = max(rung.log_lik for rung in rungs)
    drops = [top - rung.log_lik if rung.log_lik < top else 0.0 for rung in rungs]
    scores = [scored(rung, Stream.PROFILE, drop) for rung, drop in zip(rungs, drops, strict=True)]
    top = max(score.log_lik for score in scores)
    for k, (rung, score) in enumerate(zip(rungs, scores, strict=True)):
        if (
            drops[k] >= WEIGHTLESS > (drop := max(top - score.log_lik - 2 * score.se, 0))
            and score.se
        ):
            scores[k], drops[k] = scored(rung, Stream.PROFILE, drop), drop
    best = int(np.argmax([score.log_lik for score in scores]))
    winner, others = scores[best], scores[:best] + scores[best + 1 :]
    is_clear = all(winner.log_lik - s.log_lik > 2 * np.hypot(winner.se, s.se) for s in others)
    if likelihood.is_exact or (is_clear and not drops[best]):
        return scores, best, winner
    return scores, best, scored(rungs[best], Stream.FINAL, 0.0)
