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
AIMED_VARIANCE = 0.9
# A simulation that many draws share must be more precise, since its error does not average out.
AIMED_SHARED_VARIANCE = 0.25
FEWEST_MEASURES, FIRST_MEASURES, MOST_MEASURES = 2, 10, 60


class Noise(NamedTuple):
    """`variances` has single estimates for each piece, at an effort of 1, at x (in prior SDs)."""

    x: Floats
    variances: Floats

    @classmethod
    def unknown(cls, size: int) -> "Noise":
        return cls(np.empty((0, size)), np.empty((0, 0)))

    def measured(self, likelihood: Likelihood, x: Floats, rng: np.random.Generator) -> "Noise":
        """With a few more measures, at some of these points."""
        is_first = not (len(self.x) or likelihood.is_readout.any())
        x = x[rng.permutation(len(x))[: FIRST_MEASURES if is_first else FEWEST_MEASURES]]
        efforts = self.efforts(likelihood, x)
        first, second = (likelihood.log_lik(x, rng, efforts, by_trial=True) for _ in range(2))
        with np.errstate(invalid="ignore"):
            variances = efforts * likelihood.by_piece(first - second) ** 2 / 2
        known = np.isfinite(variances).all(axis=1)
        places = np.r_[self.x, standardised(likelihood, x[known])]
        variances = np.r_[self.variances.reshape(len(self.x), variances.shape[1]), variances[known]]
        return Noise(places[-MOST_MEASURES:], variances[-MOST_MEASURES:])

    def variance(self, likelihood: Likelihood, x: Floats) -> Floats:
        """Point x piece, at an effort of 1: a gamma regression, with slopes shrunk toward 0."""
        totals, lengths = self.variances.sum(axis=1), _lengths(likelihood)
        if not totals.any():
            return np.outer(np.full(len(x), 0.0 if len(totals) else AIMED_VARIANCE), lengths)
        centre = self.x.mean(axis=0)
        design = np.column_stack([np.ones(len(self.x)), self.x - centre])
        ridge = np.diag(np.r_[0, np.full(x.shape[1], 2.0)])
        slopes = np.r_[np.log(np.median(totals) / 0.45 + 1e-12), np.zeros(x.shape[1])]
        for _ in range(6):
            ratio = np.minimum(totals / np.exp(design @ slopes), 8)  # one collapse is no trend
            slopes += np.linalg.solve(
                design.T @ design + ridge, design.T @ (ratio - 1) - ridge @ slopes
            )
        shares = (ratio / (totals + 1e-300)) @ self.variances + lengths
        whole = np.exp(slopes[0] + (standardised(likelihood, x) - centre) @ slopes[1:])
        return np.outer(whole, shares / shares.sum())

    def efforts(self, likelihood: Likelihood, x: Floats, aim: float | None = None) -> Floats:
        """Point x piece: the least work that gives the variance aimed at (Neyman's allocation)."""
        if not isinstance(model := likelihood.model, SimulatedModel):
            return np.ones((len(x), 1))
        usual = AIMED_SHARED_VARIANCE if likelihood.is_readout.any() else AIMED_VARIANCE
        variances, lengths = self.variance(likelihood, x), _lengths(likelihood)
        efforts = np.sqrt(variances / lengths) * np.sqrt(variances * lengths).sum(axis=1)[:, None]
        efforts /= aim or usual
        # Draws for the posterior are many, so on average they get only a part of the most.
        most = model.max_effort / (1 if aim else 4)
        efforts /= np.maximum(efforts @ lengths / most, 1)[:, None]
        return np.clip(efforts, model.min_effort, model.max_effort)

    def remaining(self, likelihood: Likelihood, x: Floats) -> Floats:
        """The variance of a draw's log-likelihood, at the effort that it is given."""
        return (self.variance(likelihood, x) / self.efforts(likelihood, x)).sum(axis=1)


def _lengths(likelihood: Likelihood) -> Floats:
    return likelihood.by_piece(np.full(len(likelihood.scored), 1 / len(likelihood.scored)))


def standardised(likelihood: Likelihood, x: Floats) -> Floats:
    """The values that the model is given, in SDs of their priors."""
    columns = [
        (axis.place(axis.value(x[:, k])) - axis.mean) / axis.sd
        for k, axis in enumerate(likelihood.axes)
    ]
    return np.clip(np.column_stack([np.empty((len(x), 0)), *columns]), -4, 4)
