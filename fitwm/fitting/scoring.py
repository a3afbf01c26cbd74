"""Scoring estimates on fresh seeds: independent runs, pooled, with a standard error."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.fitting.likelihood import Likelihood
from fitwm.fitting.space import Estimates
from fitwm.models.contract import Floats, SimulatedModel

N_PILOT_RUNS, N_RUNS = 3, 8
TARGET_SE = 0.3


class Score(NamedTuple):
    log_p: Floats
    se: float

    @property
    def log_lik(self) -> float:
        return float(self.log_p.sum())


def pool(
    runs: Floats, starts: NDArray[np.intp], sequential: bool, kept: NDArray[np.bool_]
) -> Score:
    """Average the runs' likelihoods. `starts` cuts the trials into independent stretches.

    A sequential run estimates a stretch's whole product, so its running sums are averaged and
    then differenced; otherwise each trial is averaged alone. The error is the jackknife's.
    """
    log_p, variance = [], 0.0
    for stretch, keep in zip(np.split(runs, starts, axis=1), np.split(kept, starts), strict=True):
        terms = stretch.cumsum(axis=1) if sequential else stretch
        top = terms.max(axis=0)
        ratios = np.exp(np.maximum(terms - top, -700))
        mean = ratios.mean(axis=0)
        # The log of a mean is too low by half the mean's relative variance.
        pooled = top + np.log(mean) + ratios.var(axis=0, ddof=1) / (2 * len(runs) * mean**2)
        without = np.log((1 - np.eye(len(runs))) @ ratios)
        if sequential:
            pooled, without = np.diff(pooled, prepend=0), np.diff(without, prepend=without[0, 0])
        log_p.append(np.where(keep, pooled, 0.0))
        variance += (len(runs) - 1) * without[:, keep].sum(axis=1).var()
    return Score(np.concatenate(log_p), float(np.sqrt(variance)))


def score(
    likelihood: Likelihood,
    estimates: Estimates,
    stream: int,
    pilot: Score | None = None,
    kept: NDArray[np.bool_] | None = None,
) -> Score:
    """Without a `pilot`, a rough score. With one, as many simulations as its error calls for."""
    model, table = likelihood.model, likelihood.table
    kept = likelihood.scored if kept is None else kept & likelihood.scored
    if not isinstance(model, SimulatedModel):
        return Score(np.where(kept, likelihood.curve(estimates, ())({}), 0.0), 0.0)
    starts = np.empty(0, np.intp)
    if model.task == "category":
        starts = np.flatnonzero(np.diff(pd.factorize(table["problem"])[0])) + 1

    def pooled(n_runs: int, effort: float, attempt: int) -> Score:
        runs = [
            likelihood.curve(estimates, (stream, attempt, n), effort)({}) for n in range(n_runs)
        ]
        return pool(np.array(runs), starts, likelihood.kind == "sequential", kept)

    if pilot is None:
        return pooled(N_PILOT_RUNS, 1.0, 0)
    target = TARGET_SE**2 / likelihood.spec.effort
    effort = float(np.clip(N_PILOT_RUNS / N_RUNS * pilot.se**2 / target, 1, model.max_effort))
    result = pooled(N_RUNS, effort, 0)
    # A collapse onto a few learners is rare, so the pilot can miss it.
    if result.se**2 > 3 * target and 2 * effort <= model.max_effort:
        result = pooled(N_RUNS, min(effort * result.se**2 / target, model.max_effort), 1)
    return result
