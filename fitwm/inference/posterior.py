"""One person's posterior, as a pool of weighted draws (adaptive multiple importance sampling).

Every draw is kept, and is weighted against the mixture of all the proposals so far (Cornuet,
Marin, Mira & Robert, 2012). A simulated likelihood need only be unbiased (Tran, Scharth, Pitt &
Kohn, 2013). The prior enters through the weights alone, so one pool serves any prior near it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from fitwm.inference.gaussian import Gaussian, effective_size, normalised
from fitwm.inference.guide import guided
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.noise import Noise
from fitwm.inference.proposal import Proposal, fit_proposal
from fitwm.models.contract import Floats

GUIDED = 0.7  # of a costly round; the rest follows the weights, in case the surface is wrong
FROM_PRIOR = 0.05  # of each round, so that no region is out of reach


class Budget(NamedTuple):
    """Effective draws to aim for, the size of a first round, and the most draws to add."""

    effective: float
    round: int
    most: int


def budget_for(likelihood: Likelihood, stream: Stream = Stream.POSTERIOR) -> Budget:
    """Where draws are cheap, the population gets more, since it adds up everyone's errors."""
    effective, most = (600, 12_000) if likelihood.is_exact else (105, 2_400)
    effective *= 3 if likelihood.is_exact and stream == Stream.POPULATION else 1
    effort, size = likelihood.spec.effort, max(len(likelihood.columns), 4) / 4
    return Budget(effective * effort, int(size * effective / 2), int(most * effort * size**0.5))


class Pool(NamedTuple):
    """`density` sums each proposal's times its draws. `log_lik` may have a column per trial."""

    columns: list[str]
    x: Floats
    log_lik: Floats
    density: Floats
    proposals: Proposal
    noise: Noise
    rounds: list[int]  # their sizes

    @classmethod
    def empty(cls, columns: Sequence[str], *trials: int) -> "Pool":
        size, none = len(columns), np.empty(0)
        proposals = Proposal(none, np.empty((0, size)), np.empty((0, size, size)))
        log_lik = np.empty((0, *trials), np.float32 if trials else float)
        return cls(
            list(columns), np.empty((0, size)), log_lik, none, proposals, Noise.unknown(size), []
        )

    def totals(self, kept: np.ndarray | None = None) -> Floats:
        """`kept` chooses among the trials, if they are apart."""
        return self.log_lik if kept is None else self.log_lik.sum(axis=1, where=kept, dtype=float)

    def log_weights(self, prior: Gaussian, kept: np.ndarray | None = None) -> Floats:
        """The weights sum to the evidence."""
        return self.totals(kept) + prior.log_density(self.x) - np.log(self.density)

    def ess(self, prior: Gaussian, kept: np.ndarray | None = None) -> float:
        return effective_size(normalised(self.log_weights(prior, kept)))

    def log_evidence(self, prior: Gaussian) -> float:
        return float(logsumexp(self.log_weights(prior)))


def extend(
    pool: Pool, likelihood: Likelihood, proposal: Proposal, prior: Gaussian, n: int, stream: Stream
) -> Pool:
    rng = likelihood.rng(stream, len(pool.x))
    proposal = proposal.times(n * (1 - FROM_PRIOR)).joined(
        Proposal.of([prior]).times(n * FROM_PRIOR)
    )
    x, proposals = proposal.draw(rng, n), pool.proposals.joined(proposal)
    noise = (
        pool.noise
        if likelihood.is_exact
        else pool.noise.measured(likelihood, x[: int(n * (1 - FROM_PRIOR))], rng)
    )
    log_lik = likelihood.log_lik(
        x, rng, noise.efforts(likelihood, x), by_trial=pool.log_lik.ndim == 2
    )
    density = np.r_[pool.density + proposal.density(pool.x), proposals.density(x)]
    x, log_lik = np.r_[pool.x, x], np.r_[pool.log_lik, log_lik]
    return Pool(pool.columns, x, log_lik, density, proposals, noise, [*pool.rounds, n])


def start_pool(likelihood: Likelihood, first: Proposal) -> Pool:
    """The posterior under the declared prior, starting from a proposal round its modes."""
    pool, prior, n = Pool.empty(likelihood.columns), likelihood.prior, budget_for(likelihood).round
    pool = extend(pool, likelihood, first, prior, n, Stream.POSTERIOR)
    return fill(pool, likelihood, prior)


def pool_round(
    likelihood: Likelihood, start: Floats, prior: Gaussian, stream: Stream, *trials: int
) -> Pool:
    """A new pool's first round, aimed at where the points in `start` lie."""
    pool, proposal = Pool.empty(likelihood.columns, *trials), fit_proposal(start, 0 * start[:, 0])
    return extend(pool, likelihood, proposal, prior, 2 * budget_for(likelihood).round, stream)


def fill(
    pool: Pool,
    likelihood: Likelihood,
    prior: Gaussian,
    kept: np.ndarray | None = None,
    stream: Stream = Stream.POSTERIOR,
) -> Pool:
    """Add rounds aimed at the posterior under this prior, until enough draws are effective."""
    budget, start = budget_for(likelihood, stream), len(pool.x)
    while len(pool.x) < start + budget.most:
        log_weights = pool.log_weights(prior, kept)
        ess = effective_size(normalised(log_weights))
        if ess >= budget.effective or not np.isfinite(log_weights).any():
            break
        # Rounds grow with what is known, but stop short of overshooting the aim.
        lacking = (budget.effective / ess - 1) * len(pool.x)
        n = int(
            max(min(budget.round + 2 * ess, lacking / 2), len(pool.x) / 12, budget.round / 2, 20)
        )
        proposal = fit_proposal(pool.x, log_weights)
        if not likelihood.is_exact:
            known = pool.x, pool.totals(kept), pool.noise.remaining(likelihood, pool.x)
            better = guided(
                likelihood, *known, prior, proposal, likelihood.rng(stream, len(pool.x), 1)
            )
            proposal = better.times(GUIDED).joined(proposal.times(1 - GUIDED))
        pool = extend(pool, likelihood, proposal, prior, n, stream)
    return pool


def interval(pool: Pool, likelihood: Likelihood) -> dict[str, list[float]]:
    """Each column's estimate, 95% interval and effective draws, under the declared prior."""
    weights, found = normalised(pool.log_weights(likelihood.prior)), {}
    for column, axis, x in zip(pool.columns, likelihood.axes, pool.x.T, strict=True):
        ends = np.quantile(x, [0.025, 0.975], weights=weights, method="inverted_cdf")
        summary = axis.summary(weights @ axis.clipped(x), *ends)
        found[column] = [*map(float, summary), effective_size(weights)]
    return found


def shared_variance(pool: Pool, likelihood: Likelihood, prior: Gaussian) -> float:
    """The error in the log evidence that comes from simulations which many draws had in common."""
    if not likelihood.is_readout.any():
        return 0.0
    weights = normalised(pool.log_weights(prior))
    costly = [
        likelihood.axes[k].value(pool.x[:, k]) for k in np.flatnonzero(~likelihood.is_readout)
    ]
    rounds = np.repeat(np.arange(len(pool.rounds)), pool.rounds)
    simulation = np.unique(np.column_stack([rounds, *costly]), axis=0, return_inverse=True)[
        1
    ].ravel()
    variances = pool.noise.remaining(likelihood, pool.x)
    return float((weights @ variances) * (np.bincount(simulation, weights) ** 2).sum())
