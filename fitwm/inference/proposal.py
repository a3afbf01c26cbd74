"""Where draws come from: a mixture of Student t distributions, fitted to weighted draws."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, ndtri

from fitwm.compiled import kernel
from fitwm.inference.gaussian import Gaussian, effective_size, moments, normalised, resampled
from fitwm.models.contract import Floats

FREEDOM = 8  # tails heavier than any normal posterior's
MOST_COMPONENTS = 6
EM_STEPS = 8
EM_POINTS = 512


class Proposal(NamedTuple):
    """Each component has a share (or a count of draws), a mean and a Cholesky factor."""

    shares: Floats
    means: Floats
    factors: Floats

    @classmethod
    def of(cls, gaussians: list[Gaussian]) -> Proposal:
        factors = np.linalg.cholesky(np.array([one.covariance for one in gaussians]))
        shares = np.full(len(gaussians), 1 / len(gaussians))
        return cls(shares, np.array([one.mean for one in gaussians]), factors)

    def times(self, factor: float) -> Proposal:
        return self._replace(shares=self.shares * factor)

    def joined(self, other: Proposal) -> Proposal:
        return Proposal(*map(np.concatenate, zip(self, other, strict=True)))

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        which = resampled(self.shares / self.shares.sum(), n, rng.random())
        size = self.means.shape[1]
        u = _evenly(size + FREEDOM // 2, n, rng)
        z = ndtri(u[:, :size]) / np.sqrt(
            -2 * np.log(u[:, size:].prod(axis=1, keepdims=True)) / FREEDOM
        )
        edges = np.searchsorted(which, np.arange(len(self.shares) + 1))
        for k, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
            z[edges[k] : edges[k + 1]] = mean + z[edges[k] : edges[k + 1]] @ factor.T
        return z

    def density(self, x: Floats) -> Floats:
        size = x.shape[1]
        constant = gammaln((FREEDOM + size) / 2) - gammaln(FREEDOM / 2)
        constant -= size / 2 * np.log(FREEDOM * np.pi)
        terms = _terms(np.ascontiguousarray(x.T), self.shares, self.means, self.factors)
        return np.exp(constant) * terms.sum(axis=0)


def _evenly(size: int, n: int, rng: np.random.Generator) -> Floats:
    """Each point is uniform in the cube, and together they fill it more evenly than random ones."""
    return ((_sobol(size, n.bit_length())[:n] ^ rng.integers(2**30, size=size)) + 0.5) / 2**30


@lru_cache(maxsize=64)
def _sobol(size: int, doublings: int) -> np.ndarray:
    from scipy.stats.qmc import Sobol

    return (Sobol(size, rng=0).random_base2(doublings) * 2**30).astype(np.int64)


@kernel
def _terms(x: Floats, shares: Floats, means: Floats, factors: Floats) -> Floats:
    """Component x draw: each share times its density, up to a constant. x is columns x draws."""
    size, n = x.shape
    terms, z, power = np.empty((len(shares), n)), np.empty((size, n)), np.empty(n)
    for k in range(len(shares)):
        height, term = shares[k], terms[k]
        term[:] = FREEDOM
        for i in range(size):
            height /= factors[k, i, i]
            for draw in range(n):
                z[i, draw] = x[i, draw] - means[k, i]
            for j in range(i):
                for draw in range(n):
                    z[i, draw] -= factors[k, i, j] * z[j, draw]
            for draw in range(n):
                z[i, draw] /= factors[k, i, i]
                term[draw] += z[i, draw] ** 2
        for draw in range(n):
            power[draw], term[draw] = np.sqrt(FREEDOM / term[draw]), height
        for _ in range(FREEDOM + size):
            for draw in range(n):
                term[draw] *= power[draw]
    return terms


def tempered(log_weights: Floats, least: float) -> Floats:
    """The weights to the highest power, up to 1, that leaves this many draws effective."""
    low, high, power = 0.0, 1.0, 1.0
    for _ in range(12):
        weights = normalised(np.maximum(log_weights, -1e300) * power)
        if effective_size(weights) < least:
            high = power
        elif (low := power) == 1:
            break
        power = np.sqrt(max(low, 1e-6) * high)
    return weights


def fit_proposal(x: Floats, log_weights: Floats) -> Proposal:
    """As many components as the effective draws can pay for, by expectation maximisation."""
    size = x.shape[1]
    weights = tempered(log_weights, min(4 * size + 4, len(x) / 3))
    n_effective, whole = effective_size(weights), moments(x, weights)
    # Each covariance leans on that of all the draws, as if on this many more of its own.
    pull, spread = size + 2, whole.covariance + np.diag(whole.sd**2 + 1e-8) * size / n_effective
    n_components = int(np.clip(n_effective / (4 + size * (size + 3)), 1, MOST_COMPONENTS))
    if n_components == 1:
        return Proposal.of([Gaussian(whole.mean, spread)])
    points = x[resampled(weights, EM_POINTS)]
    longest = np.linalg.eigh(whole.covariance / np.outer(whole.sd, whole.sd))[1][:, -1]
    rank = np.argsort(np.argsort(points / whole.sd @ longest))
    member = (rank * n_components // EM_POINTS == np.arange(n_components)[:, None]).astype(float)
    columns = np.ascontiguousarray(points.T)
    for _ in range(EM_STEPS):
        totals = member.sum(axis=1) + 1e-9
        means = member @ points / totals[:, None]
        centred = points - means[:, None]
        own = (centred.mT * member[:, None]) @ centred / totals[:, None, None]
        counts = (totals * min(n_effective / EM_POINTS, 1))[:, None, None]
        factors = np.linalg.cholesky((counts * own + pull * spread) / (counts + pull))
        member = _terms(columns, totals, means, factors) + 1e-300
        member /= member.sum(axis=0)
    return Proposal(totals / totals.sum(), means, factors)
