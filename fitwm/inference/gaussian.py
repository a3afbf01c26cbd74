"""Normal distributions over some columns, and the moments of weighted draws."""

from typing import Any, NamedTuple

import numpy as np

from fitwm.models.contract import Floats


class Gaussian(NamedTuple):
    mean: Floats
    covariance: Floats

    @property
    def sd(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    def marginal(self, index: Any) -> Gaussian:
        return Gaussian(self.mean[index], self.covariance[np.ix_(index, index)])

    def log_density(self, x: Floats) -> Floats:
        factor = np.linalg.cholesky(self.covariance)
        z = (x - self.mean) @ np.linalg.inv(factor).T
        constant = np.log(np.diag(factor)).sum() + len(factor) * np.log(2 * np.pi) / 2
        return -0.5 * np.einsum("ij,ij->i", z, z) - constant

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        return (
            self.mean
            + rng.standard_normal((n, len(self.mean))) @ np.linalg.cholesky(self.covariance).T
        )


def normalised(log_weights: Floats) -> Floats:
    top = log_weights.max()
    weights = np.exp(log_weights - top) if np.isfinite(top) else np.ones(len(log_weights))
    return weights / weights.sum()


def effective_size(weights: Floats) -> float:
    """Of weights that sum to 1."""
    return float(1 / (weights @ weights))


def moments(x: Floats, weights: Floats) -> Gaussian:
    mean = weights @ x
    centred = x - mean
    return Gaussian(mean, (centred.T * weights) @ centred)


def resampled(weights: Floats, n: int, offset: float = 0.5) -> np.ndarray:
    """n indices, each as often as its weight says to within one."""
    return np.searchsorted(np.cumsum(weights), (np.arange(n) + offset) / n).clip(
        max=len(weights) - 1
    )


def log_mean(logs: Floats) -> Floats:
    """The log of a quantity, from logs of unbiased estimates of it that lie along the first axis.

    The log of their mean is too low by half the mean's relative variance, which is added back.
    """
    top = logs.max(axis=0)
    ratios = np.exp(np.maximum(logs - top, -700))
    mean = ratios.mean(axis=0)
    return top + np.log(mean) + ratios.var(axis=0) / (2 * max(len(logs) - 1, 1) * mean**2)
