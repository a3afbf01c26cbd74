"""Stacks of small normal distributions, each given by its precision, and their proposals."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from fitwm.compiled import kernel
from fitwm.models.contract import Floats


@kernel
def _invert_roots(precisions: Floats, out: Floats) -> None:
    """The inverse of each Cholesky factor. LAPACK takes longer to call than to do this."""
    size = precisions.shape[1]
    factor = np.empty((size, size))
    for n in range(len(out)):
        precision, inverse = precisions[n], out[n]
        for i in range(size):
            for j in range(i + 1):
                rest = precision[i, j]
                for k in range(j):
                    rest -= factor[i, k] * factor[j, k]
                factor[i, j] = 1 / np.sqrt(rest) if i == j else rest * factor[j, j]
            inverse[i, i] = factor[i, i]
            for j in range(i):
                weight = factor[i, j] * factor[i, i]
                for k in range(j + 1):
                    inverse[i, k] -= weight * inverse[j, k]


def times(matrices: Floats, vectors: Floats) -> Floats:
    if matrices.ndim > 2 and matrices.shape[-3] == 1:  # one for everyone is one large product
        return vectors @ matrices[..., 0, :, :].mT
    return np.einsum("...ij,...j->...i", matrices, vectors)


def dot(a: Floats, b: Floats) -> Floats:
    return np.vecdot(a, b)


def diagonal_of(matrices: Floats) -> Floats:
    return matrices.diagonal(0, -2, -1)


class Normal(NamedTuple):
    """The covariance is root' root."""

    root: Floats

    @classmethod
    def of(cls, precision: Floats) -> Normal:
        root = np.zeros(precision.shape)
        shape = (math.prod(root.shape[:-2]), *root.shape[-2:])
        _invert_roots(np.ascontiguousarray(precision).reshape(shape), root.reshape(shape))
        return cls(root)

    @property
    def log_volume(self) -> Floats:
        return np.log(diagonal_of(self.root)) @ np.ones(self.root.shape[-1])

    def spread(self, z: Floats) -> Floats:
        return times(self.root.mT, z)

    def solve(self, pull: Floats) -> Floats:
        return self.spread(times(self.root, pull))

    def draw(self, rng: np.random.Generator, pull: Floats) -> Floats:
        """`pull` is the precision times the mean."""
        return self.spread(times(self.root, pull) + rng.standard_normal(pull.shape))

    def langevin(self, rng: np.random.Generator, slope: Floats, size: Any) -> tuple[Floats, Floats]:
        """A step up the slope, with noise; and its log density, up to a constant.

        If the target is this very normal, every step is accepted, and one of size 1 is independent.
        """
        noise = rng.standard_normal(slope.shape)
        step = size * times(self.root, slope) + np.sqrt(size * (2 - size)) * noise
        return self.spread(step), -dot(noise, noise) / 2 - self.log_volume

    def way_back(self, precision: Floats, step: Floats, slope: Floats, size: Any) -> Floats:
        """The log density with which `langevin` would undo `step`, from where it led."""
        noise = times(self.root, times(precision, step) + size * slope) / np.sqrt(size * (2 - size))
        return -dot(noise, noise) / 2 - self.log_volume


def draw_t(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Standard t vectors on the last axis. Many dimensions need lighter tails than few."""
    freedom = _freedom(shape[-1])
    return rng.standard_normal(shape) * np.sqrt(freedom / rng.chisquare(freedom, (*shape[:-1], 1)))


def log_t(z: Floats) -> Floats:
    size, freedom = z.shape[-1], _freedom(z.shape[-1])
    constant = gammaln((freedom + size) / 2) - gammaln(freedom / 2)
    falloff = (freedom + size) / 2 * np.log1p(dot(z, z) / freedom)
    return constant - size / 2 * np.log(freedom * np.pi) - falloff


def _freedom(size: int) -> int:
    return 4 + size
