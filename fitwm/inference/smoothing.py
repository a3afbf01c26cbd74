"""A pool of draws as a smooth stand-in for its likelihood.

Separate draws cannot meet a population that is narrower than the gaps between them. So an even
selection of them is blurred by a small normal kernel, and pulled in to keep the pool's mean and
covariance (Liu & West, 2001). Dividing that mixture by the prior it was weighted under gives a
likelihood whose integral against any normal population has a closed form.
"""

import zlib
from typing import NamedTuple

import numpy as np

from fitwm.inference.gaussian import Gaussian, effective_size, moments, normalised, resampled
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.posterior import Pool, shared_variance
from fitwm.models.contract import Floats

N_KERNELS, PER_CELL = 256, 16
BLUR = 0.25  # of the variance in Silverman's rule; the population smooths too


class Smoothed(NamedTuple):
    """The likelihood is exp(log_evidence) x mean of Normal(x; centre, kernel) / reference(x)."""

    columns: list[str]
    centres: Floats
    kernel: Floats
    reference: Gaussian
    log_evidence: float
    variance: float  # of that log, from Monte Carlo error
    ess: float

    @property
    def information(self) -> Floats:
        """The precision that the responses add, in each column with the others held."""
        posterior = np.cov(self.centres.T) + self.kernel
        added = np.linalg.inv(posterior) - np.linalg.inv(self.reference.covariance)
        return np.maximum(np.diag(added), 0)

    def ess_under(self, prior: Gaussian) -> float:
        return self.ess * effective_size(self.under(prior)[0]) / N_KERNELS

    def under(self, prior: Gaussian) -> tuple[Floats, Floats, Floats]:
        """The posterior under another prior: its components' weights, means and covariance."""
        kernel, reference, new = map(
            np.linalg.inv, (self.kernel, self.reference.covariance, prior.covariance)
        )
        centres = self.centres - prior.mean
        pulls = centres @ kernel - reference @ (self.reference.mean - prior.mean)
        covariance = np.linalg.inv(kernel - reference + new)
        means = pulls @ covariance
        log_weights = ((means * pulls).sum(axis=1) - (centres @ kernel * centres).sum(axis=1)) / 2
        return normalised(log_weights), prior.mean + means, covariance

    def draw(self, prior: Gaussian, rng: np.random.Generator, n: int) -> Floats:
        weights, means, covariance = self.under(prior)
        blur = Gaussian(0 * prior.mean, covariance).draw(rng, n)
        return means[rng.permutation(resampled(weights, n, rng.random()))] + blur


def smooth(pool: Pool, likelihood: Likelihood, reference: Gaussian) -> Smoothed:
    weights, size = normalised(pool.log_weights(reference)), len(pool.columns)
    ess, whiten = effective_size(weights), np.linalg.cholesky(reference.covariance)
    z = np.linalg.solve(whiten, (pool.x - reference.mean).T).T
    exact = moments(z, weights)
    variances, axes = np.linalg.eigh(exact.covariance / (1 - 1 / max(ess, 2)))
    # A few draws cannot show that a posterior is very narrow.
    variances = np.maximum(variances, 1e-8 if ess > 2 * size else 1e-2 * max(variances.max(), 1e-2))
    z = (z - exact.mean) @ axes / np.sqrt(variances)

    points = _one_from_each_cell(z[resampled(weights, N_KERNELS * PER_CELL)])
    points -= points.mean(axis=0)
    # The selection is given the moments of the whole pool.
    stretch, turn = np.linalg.eigh(points.T @ points / N_KERNELS)
    points = points @ (turn / np.sqrt(np.maximum(stretch, 0.1))) @ turn.T
    share = BLUR * (4 / (size + 2) / min(ess, N_KERNELS)) ** (2 / (size + 4))
    blur = np.minimum(share * variances, 0.5)  # narrower than the reference, to divide by it
    back = whiten @ axes
    centres = reference.mean + whiten @ exact.mean + points * np.sqrt(variances - blur) @ back.T
    variance = max(1 / ess - 1 / len(weights), 0) + shared_variance(pool, likelihood, reference)
    evidence = pool.log_evidence(reference)
    centres = centres.astype(np.float32).astype(float)  # as they are stored
    return Smoothed(pool.columns, centres, back * blur @ back.T, reference, evidence, variance, ess)


def _one_from_each_cell(points: Floats) -> Floats:
    """Halve the points again and again, each time across their widest spread.

    The cells' means would be less noisy, but in many dimensions they lie on a lattice that is the
    same for everyone. The population would gather on one of its points.
    """
    cells = points[None]
    while len(cells) < N_KERNELS:
        widest = cells[:, :: max(cells.shape[1] // 64, 1)].var(axis=1).argmax(axis=1)
        order = np.argpartition(cells[range(len(cells)), :, widest], cells.shape[1] // 2, axis=1)
        order += cells.shape[1] * np.arange(len(cells))[:, None]
        cells = (
            cells.reshape(points.shape)
            .take(order.ravel(), axis=0)
            .reshape(2 * len(cells), -1, points.shape[1])
        )
    rng = np.random.default_rng(zlib.crc32(points.tobytes()))
    return cells[range(N_KERNELS), rng.integers(PER_CELL, size=N_KERNELS)]
