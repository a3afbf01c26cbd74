"""Scoring estimates on fresh seeds: independent runs, pooled, with a standard error."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.inference.likelihood import Likelihood
from fitwm.inference.space import Estimates
from fitwm.models.contract import Floats, SimulatedModel

N_PILOT_RUNS, N_RUNS = 3, 8
TARGET_SE = 0.3
PILOT_EFFORT = 0.6
# Up to this effort a run is sized for the target. Past it, the error and the effort both grow.
AMPLE_EFFORT = 3.0
WORTH_REPEATING = 2.5  # times the effort


class Score(NamedTuple):
    log_p: Floats
    se: float
    effort: float = 0.0  # of all its runs together; 0 if it is exact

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


class Scorer:
    """Scores one set of estimates on the `kept` trials. `slack` multiplies the error aimed at.

    Each score's size is settled before it is drawn, from an earlier one that is then discarded.
    """

    def __init__(
        self, likelihood: Likelihood, estimates: Estimates, kept: NDArray[np.bool_] | None = None
    ) -> None:
        self.likelihood, self.estimates, self.model = likelihood, estimates, likelihood.model
        self.kept = likelihood.scored if kept is None else kept & likelihood.scored

    def pilot(self, stream: int, cheapest: bool = False) -> Score:
        """A rough score, or the exact one."""
        if not isinstance(self.model, SimulatedModel):
            log_p = self.likelihood.curve(self.estimates, ())({})
            return Score(np.where(self.kept, log_p, 0.0), 0.0)
        effort = max(self.model.min_effort, 0 if cheapest else PILOT_EFFORT)
        return self._pooled((stream, 0), N_PILOT_RUNS, effort)

    def precise(self, stream: int, pilot: Score, slack: float) -> Score:
        """Three runs can overstate the error wildly, so they buy no more than the ample effort."""
        return self._pooled((stream, 0), N_RUNS, min(self._effort(pilot, slack), AMPLE_EFFORT))

    def checked(self, stream: int, score: Score, slack: float) -> Score:
        """This score, or a much larger one if its runs collapsed onto a few learners."""
        effort = self._effort(score, slack)
        if N_RUNS * effort > WORTH_REPEATING * score.effort:
            return self._pooled((stream, 1), N_RUNS, effort)
        return score

    def final(self, stream: int, earlier: Score) -> Score:
        if not earlier.effort:
            return earlier
        return self.checked(stream, self._pooled((stream, 0), N_RUNS, self._effort(earlier, 1)), 1)

    def _effort(self, earlier: Score, slack: float) -> float:
        assert isinstance(self.model, SimulatedModel)
        target = TARGET_SE**2 / self.likelihood.spec.effort
        needed = earlier.effort * earlier.se**2 / target / N_RUNS / slack**2
        effort = min(needed, np.sqrt(AMPLE_EFFORT * needed), self.model.max_effort / slack**2)
        return float(max(self.model.min_effort, PILOT_EFFORT / slack**2, effort))

    def _pooled(self, stream: tuple[int, int], n_runs: int, effort: float) -> Score:
        likelihood = self.likelihood
        runs = [
            likelihood.simulated_log_p(self.estimates, (*stream, n), effort) for n in range(n_runs)
        ]
        starts = np.empty(0, np.intp)
        if sequence := likelihood.spec.task.sequence:
            starts = np.flatnonzero(np.diff(pd.factorize(likelihood.table[sequence])[0])) + 1
        score = pool(np.array(runs), starts, likelihood.kind == "sequential", self.kept)
        return score._replace(effort=n_runs * effort)
