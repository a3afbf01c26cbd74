"""How noisy a simulated log-likelihood is from place to place, and so how much to simulate there.

Some draws are simulated twice just to measure this, and those runs are then thrown away. So the
size of a run never depends on the estimate that is kept, which would bias it.
"""

from typing import NamedTuple

import numpy as np

from fitwm.inference.likelihood import Likelihood
from fitwm.models.contract import Floats, SimulatedModel

# Where time grows with effort, a variance of 1 gives the most effective draws a second (Tran,
# Scharth, Pitt & Kohn, 2013). Fixed costs and heavy tails favour less.
AIMED_VARIANCE = 0.5
# A simulation that many draws share must be more precise, since its error does not average out.
AIMED_SHARED_VARIANCE = 0.25
MEASURED_SHARE = 0.05
FEWEST_MEASURES = 2
MOST_MEASURES = 60


class Noise(NamedTuple):
    """`variances` are single estimates, for an effort of 1, at the points x (in prior SDs)."""

    x: Floats
    variances: Floats

    @classmethod
    def unknown(cls, size: int) -> "Noise":
        return cls(np.empty((0, size)), np.empty(0))

    def measured(self, likelihood: Likelihood, x: Floats, rng: np.random.Generator) -> "Noise":
        """With a few more measures, at some of these points."""
        n = (
            FEWEST_MEASURES
            if likelihood.is_readout.any()
            else int(MEASURED_SHARE * len(x)) + FEWEST_MEASURES
        )
        x = x[rng.permutation(len(x))[:n]]
        efforts = self.efforts(likelihood, x)
        first, second = (likelihood.log_lik(x, rng, efforts) for _ in range(2))
        known = np.isfinite(first + second)
        variances = (efforts * (first - np.where(known, second, 0)) ** 2 / 2)[known]
        places = _standard(likelihood, x[known])
        return Noise(
            np.r_[self.x, places][-MOST_MEASURES:],
            np.r_[self.variances, variances][-MOST_MEASURES:],
        )

    def variance(self, likelihood: Likelihood, x: Floats) -> Floats:
        """At an effort of 1: a gamma regression, with slopes shrunk toward 0."""
        if not self.variances.any():
            return np.full(len(x), 0.0 if len(self.variances) else AIMED_VARIANCE)
        centre = self.x.mean(axis=0)
        design = np.column_stack([np.ones(len(self.x)), self.x - centre])
        ridge = np.diag(np.r_[0, np.full(x.shape[1], 2.0)])
        slopes = np.r_[np.log(np.median(self.variances) / 0.45 + 1e-12), np.zeros(x.shape[1])]
        for _ in range(6):
            ratio = np.minimum(
                self.variances / np.exp(design @ slopes), 8
            )  # one collapse is no trend
            slopes += np.linalg.solve(
                design.T @ design + ridge, design.T @ (ratio - 1) - ridge @ slopes
            )
        return np.exp(slopes[0] + (_standard(likelihood, x) - centre) @ slopes[1:])

    def efforts(self, likelihood: Likelihood, x: Floats) -> Floats:
        if not isinstance(model := likelihood.model, SimulatedModel):
            return np.ones(len(x))
        aim = AIMED_SHARED_VARIANCE if likelihood.is_readout.any() else AIMED_VARIANCE
        return np.clip(
            self.variance(likelihood, x) / aim,
            model.min_effort,
            max(model.max_effort / 4, model.min_effort),
        )


def _standard(likelihood: Likelihood, x: Floats) -> Floats:
    columns = [
        (axis.clipped(x[:, k]) - axis.mean) / axis.sd for k, axis in enumerate(likelihood.axes)
    ]
    return np.clip(np.column_stack(columns), -3, 3)
