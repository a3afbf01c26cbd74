"""One person's posterior under a normal prior, by adaptive multiple importance sampling.

Every draw is kept, and is weighted against the mixture of all the proposals so far (Cornuet,
Marin, Mira & Robert, 2012). A simulated likelihood need only be unbiased (Tran, Scharth, Pitt &
Kohn, 2013).
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fitwm.design.coded import Coded
from fitwm.inference.gaussian import Gaussian, effective_size, normalised
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.proposal import Proposal, fit_proposal
from fitwm.models.contract import Floats

N_KEPT = 200  # draws of each person, for predictions and strategies
EXACT_DRAWS, SIMULATED_DRAWS = 600, 105  # the effective draws to aim for
PATIENCE = 20  # the most draws to make for each of those
FROM_PRIOR = 0.05  # of each round, so that no region is out of reach
NEWTON_STEPS = 6


class PersonPosterior(NamedTuple):
    """What is known of one unit: `draws` x `columns`, and its share of the evidence.

    `prior` is what the other people say of those columns, if there is a population.
    """

    columns: list[str]
    draws: Floats
    log_evidence: float
    variance: float  # of the log evidence, from Monte Carlo error
    prior: Gaussian | None = None

    def of(self, coded: Coded, n: int = N_KEPT) -> Floats:
        """n draws in this unit's columns. One that is not known stands at its prior's mean."""
        known = dict(zip(self.columns, self.draws.T, strict=True))
        x = np.empty((len(self.draws), len(coded.columns)))
        for k, (column, axis) in enumerate(zip(coded.columns, coded.axes, strict=True)):
            x[:, k] = known.get(column.name, axis.mean)
        return x[np.linspace(0, len(x) - 1, n).astype(int)]

    def prior_of(self, coded: Coded) -> Gaussian | None:
        return self.prior and self.prior.marginal(
            [self.columns.index(c.name) for c in coded.columns]
        )


def aim_for(likelihood: Likelihood) -> float:
    return (EXACT_DRAWS if likelihood.is_exact else SIMULATED_DRAWS) * likelihood.spec.effort


class Importance:
    """`log_lik` gives a number for each draw, or else a row of terms, of which some are `kept`."""

    def __init__(
        self,
        log_lik: Callable[[Floats], Floats],
        prior: Gaussian,
        first: Proposal,
        aim: float,
        rng: np.random.Generator,
    ) -> None:
        self._function, self.prior, self.aim, self.rng = log_lik, prior, aim, rng
        self._size = max(len(prior.mean), 4) / 4
        self._round = int(self._size * aim / 2) + 8
        self.proposals = self._with_prior(first, self._round)
        self.x = self.proposals.draw(rng, self._round)
        self.log_lik, self.density = log_lik(self.x), self.proposals.density(self.x)

    def _with_prior(self, proposal: Proposal, n: int) -> Proposal:
        return proposal.times(n * (1 - FROM_PRIOR)).joined(
            Proposal.of([self.prior]).times(n * FROM_PRIOR)
        )

    def log_weights(self, kept: Any = None) -> Floats:
        """The weights sum to the evidence."""
        log_lik = (
            self.log_lik if kept is None else self.log_lik.sum(axis=1, where=kept, dtype=float)
        )
        return log_lik + self.prior.log_density(self.x) - np.log(self.density)

    def fill(self, kept: Any = None) -> Importance:
        """Add rounds until enough draws are effective, or patience runs out."""
        most = len(self.x) + PATIENCE * self.aim * self._size**0.5
        while len(self.x) < most:
            log_weights = self.log_weights(kept)
            if not np.isfinite(log_weights).any():
                raise ArithmeticError("the model gives some responses no probability at all")
            if (ess := effective_size(normalised(log_weights))) >= self.aim:
                break
            # Rounds grow with what is known, but stop short of overshooting the aim.
            lacking = (self.aim / ess - 1) * len(self.x)
            n = int(max(min(self._round + 2 * ess, lacking / 2), len(self.x) / 12, self._round / 2))
            proposal = self._with_prior(fit_proposal(self.x, log_weights), n)
            x, self.proposals = proposal.draw(self.rng, n), self.proposals.joined(proposal)
            self.density = np.r_[self.density + proposal.density(self.x), self.proposals.density(x)]
            self.x, self.log_lik = np.r_[self.x, x], np.r_[self.log_lik, self._function(x)]
        return self


def round_peaks(likelihood: Likelihood, peaks: Sequence[Floats]) -> Proposal:
    """For an exact likelihood: from each of its peaks to the posterior's, by Newton's method."""
    return Proposal.of([_laplace(likelihood, peak) for peak in peaks])


def _laplace(likelihood: Likelihood, x: Floats) -> Gaussian:
    """The trials' squared slopes stand in for the curvature, which then cannot be negative."""
    prior = likelihood.prior
    x = np.where(
        np.isfinite(x), x, np.clip(x, prior.mean - 2 * prior.sd, prior.mean + 2 * prior.sd)
    )
    # A step across most of a rung gives a capacity a slope too.
    steps = np.where([bool(c.parameter.rungs) for c in likelihood.columns], 0.5, 0.01 * prior.sd)
    lengths, precision = np.array([0, 0.1, 0.4, 1])[:, None], np.diag(prior.sd**-2.0)
    for _ in range(NEWTON_STEPS):
        log_p = likelihood.log_p(np.r_[x[None], x + np.diag(steps)])
        with np.errstate(invalid="ignore"):
            slopes = np.nan_to_num((log_p[1:] - log_p[0]) / steps[:, None], posinf=0, neginf=0)
        curvature = slopes @ slopes.T + precision
        pull = slopes.sum(axis=1) - precision @ (x - prior.mean)
        tried = x + lengths * np.linalg.solve(curvature, pull)
        heights = likelihood.log_lik(tried) + prior.log_density(tried)
        x = tried[heights.argmax()]
        if not heights.max() > heights[0] + 0.2:
            break
    return Gaussian(x, 1.5 * np.linalg.inv(curvature))
