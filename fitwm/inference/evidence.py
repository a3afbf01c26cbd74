"""A cohort's evidence: the probability of everyone's responses, with all parameters integrated out.

People are integrated out in closed form, given the population. The population is integrated out
by bridge sampling between its posterior and a normal fitted to that (Meng & Wong, 1996).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln, multigammaln

from fitwm.compiled import kernel
from fitwm.inference.gaussian import Gaussian, log_mean, moments
from fitwm.inference.gibbs import (
    FREEDOM,
    SHARED,
    SHARED_SD,
    Regression,
    Sites,
    choose_kernel,
    factorise,
    new_work,
    solve_lower,
    solve_upper,
)
from fitwm.inference.population import Cohort, Draws, merged, predictive
from fitwm.models.contract import Floats

N_POINTS = 400  # on each side of the bridge
N_REPEATS = 6  # where blocks correlate, and each is conditioned on a draw from those before


class Evidence(NamedTuple):
    """`people` sums to the cohort's: each bears an equal part of the cost of the population.

    `without` has, for each person, the population as the others alone predict it.
    """

    people: Floats
    variance: float
    without: list[Gaussian]


def cohort_evidence(
    cohort: Cohort, model: Regression, draws: Draws, seed: Sequence[int]
) -> Evidence:
    rng, chart = np.random.default_rng(seed), _Chart(model)
    means, covariances = merged(draws.coefficients)[:, 0], merged(draws.covariance)
    points = chart.flatten(means, covariances)
    # The first half of each chain shapes the normal, and the second meets it.
    halves = points.reshape(len(draws.coefficients), 2, -1, points.shape[1])
    shaping = merged(halves[:, 0])
    normal = moments(shaping, np.full(len(shaping), 1 / len(shaping)))
    meeting = merged(halves[:, 1])
    points = np.r_[
        meeting[np.linspace(0, len(meeting) - 1, N_POINTS).astype(int)], normal.draw(rng, N_POINTS)
    ]
    means, covariances, log_prior = chart.unfold(points)

    is_coupled = chart.off_diagonal.any() and len(cohort.sites.size) > len(cohort.start)
    runs = [
        _marginals(cohort.sites, means, covariances, rng)
        for _ in range(N_REPEATS if is_coupled else 1)
    ]
    people = log_mean(np.array(runs))
    ratios = np.nan_to_num(people.sum(axis=1) + log_prior - normal.log_density(points), nan=-np.inf)
    total, variance = _bridge(ratios[:N_POINTS], ratios[N_POINTS:])

    people = people[:N_POINTS]
    weights = np.exp(people.min(axis=0) - people)
    weights = np.minimum(weights, np.sqrt(N_POINTS) * weights.mean(axis=0))  # Ionides (2008)
    without = [predictive(means[:N_POINTS], covariances[:N_POINTS], w / w.sum()) for w in weights.T]
    fit = people.mean(axis=0)
    return Evidence(fit + (total - fit.sum()) / len(fit), variance, without)


def _bridge(posterior: Floats, normal: Floats) -> tuple[float, float]:
    """The log constant and its variance, from the densities' log ratios at each one's draws."""
    total = float(np.median(posterior))
    for _ in range(100):
        up, down = expit(normal - total) + 1e-300, expit(total - posterior) + 1e-300
        total += np.log(up.mean() / down.mean())
    return total, sum(side.var() / side.mean() ** 2 / len(side) for side in (up, down))


class _Chart:
    """The population as unbounded numbers: means, log SDs, and each row's lean on earlier rows.

    Sigma = L L', where row k of L is the SD times the unit vector along (leans of k, 1).
    """

    def __init__(self, model: Regression) -> None:
        self.model, group = model, model.group
        self.own = group != SHARED
        self.off_diagonal = np.tril(group[:, None] == group, -1) & self.own

    def flatten(self, means: Floats, covariances: Floats) -> Floats:
        factors = np.linalg.cholesky(covariances)
        leans = factors / np.diagonal(factors, axis1=1, axis2=2)[..., None]
        log_sds = np.log(np.linalg.norm(factors, axis=2))
        return np.hstack([means, log_sds[:, self.own], leans[:, self.off_diagonal]])

    def unfold(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """The means and covariances, and the log prior density of the points."""
        model, size = self.model, len(self.own)
        means, log_sds, leans = np.split(points, [size, size + self.own.sum()], axis=1)
        sds = np.tile(SHARED_SD * model.scale, (len(points), 1))
        sds[:, self.own] = np.exp(log_sds)
        rows = np.tile(np.eye(size), (len(points), 1, 1))
        rows[:, self.off_diagonal] = leans
        lengths = np.linalg.norm(rows, axis=2)
        factors = rows * (sds / lengths)[..., None]
        diagonal, precisions = sds / lengths, (np.linalg.inv(factors) ** 2).sum(axis=1)

        log_prior = Gaussian(model.prior_mean[0], np.diag(model.prior_sd[0] ** 2)).log_density(
            means
        )
        for group in set(model.group[self.own]):
            k = np.flatnonzero(model.group == group)
            n, scales, rank = len(k), model.scale[k], np.arange(len(k))
            freedom, power = FREEDOM + n - 1, (FREEDOM + n) / 2
            # Huang and Wand's density, with their auxiliary variables integrated out.
            log_prior += freedom * n / 2 * np.log(FREEDOM) - multigammaln(freedom / 2, n)
            log_prior += n * (gammaln(power) - gammaln(0.5)) - np.log(scales).sum()
            log_prior -= (FREEDOM + 2 * n) * np.log(diagonal[:, k]).sum(axis=1)
            log_prior -= power * np.log(FREEDOM * precisions[:, k] + scales**-2).sum(axis=1)
            # From Sigma to L, and from each row of L to its log length and its leans.
            log_prior += n * np.log(2) + np.log(diagonal[:, k]) @ ((n - rank) + (rank + 1.0))
        return np.ascontiguousarray(means), factors @ factors.mT, log_prior


@kernel
def _marginals(
    sites: Sites, means: Floats, covariances: Floats, rng: np.random.Generator
) -> Floats:
    """Population x person: the log probability of the person's responses."""
    n_people, size = len(sites.first) - 1, means.shape[1]
    found, work = np.zeros((len(means), n_people)), new_work(sites, size)
    mean, covariance, prior = np.empty(size), np.empty((size, size)), np.empty((size, size))
    gain, shrink, gap = np.empty((size, size)), np.empty((size, size)), np.empty(size)
    for draw in range(len(means)):
        for person in range(n_people):
            for i in range(size):
                mean[i] = means[draw, i]
                for k in range(size):
                    covariance[i, k] = covariances[draw, i, k]
            for block in range(sites.first[person], sites.first[person + 1]):
                n, columns = sites.size[block], sites.columns[block]
                for i in range(n):
                    gap[i] = mean[columns[i]] - sites.centre[block, i]
                    for k in range(n):
                        prior[i, k] = covariance[columns[i], columns[k]]
                total = -factorise(prior, n)
                for i in range(n):
                    work.factor[i, :n], work.factor[i, i], work.pull[i] = 0, 1, 0
                    _solve(prior, work.factor[i], n)
                    for k in range(n):
                        work.pull[i] += work.factor[i, k] * gap[k]
                    total -= work.pull[i] * gap[i] / 2
                found[draw, person] += total + choose_kernel(sites, block, work, rng.random())[1]
                if block + 1 < sites.first[person + 1]:
                    solve_upper(work.factor, work.pull, n)
                    for i in range(n):
                        gap[i] = work.pull[i] - gap[i]
                    _condition(columns, n, prior, work.factor, gap, gain, shrink, mean, covariance)
    return found


@kernel
def _solve(factor: Floats, vector: Floats, size: int) -> None:
    solve_lower(factor, vector, size)
    solve_upper(factor, vector, size)


@kernel
def _condition(
    columns: np.ndarray,
    n: int,
    prior: Floats,
    posterior: Floats,
    shift: Floats,
    gain: Floats,
    shrink: Floats,
    mean: Floats,
    covariance: Floats,
) -> None:
    """Carry what one block has learned to the columns that correlate with it: a Kalman update."""
    size, n_linked = len(mean), 0
    for j in range(size):
        is_linked = False
        for i in range(n):
            gain[j, i] = covariance[j, columns[i]]
            is_linked |= gain[j, i] != 0
        n_linked += is_linked
    if n_linked <= n:
        return
    for j in range(size):
        _solve(prior, gain[j], n)
        for i in range(n):
            shrink[j, i] = gain[j, i]
            mean[j] += gain[j, i] * shift[i]
        _solve(posterior, shrink[j], n)
        for i in range(n):
            shrink[j, i] -= covariance[j, columns[i]]
    for j in range(size):
        for k in range(size):
            for i in range(n):
                covariance[j, k] += shrink[j, i] * gain[k, i]
