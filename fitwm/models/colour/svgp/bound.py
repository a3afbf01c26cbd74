"""One item's best q(u) and its bound's gradient, in closed form (Titsias, 2009), on lanes.

Everything is whitened. With W the inverse Cholesky factor of K_zz, samples at x have features
V = W K_zx. For values y and precision b = weight / noise variance, the best q is Normal with

    covariance S = (I + b V V')^-1        mean m = b S V y

The bound's gradient in z_i is b sum_x T_ix [W' (m (y - V'm)' + (I - S) V)]_ix, where T is the
slope of K_zx in z less the part that the present inducing points can already express.
"""

from typing import NamedTuple

from fitwm.compiled import kernel, step
from fitwm.models.colour.svgp import matrices
from fitwm.models.colour.svgp.simulation import JITTER
from fitwm.models.lanes import LOG2_E, LaneArray, Lanes, cos_sin, empty_lanes, exp2


class Basis(NamedTuple):
    """What follows from the inducing points alone."""

    cos: LaneArray
    sin: LaneArray
    whiten: LaneArray  # W
    slope: LaneArray  # D, the slope of K_zz in its first argument
    expressed: LaneArray  # D W'

    @classmethod
    def empty(cls, size: int) -> "Basis":
        return cls(*empty_lanes(2, size), *empty_lanes(3, size, size))


class Projection(NamedTuple):
    """Sample locations as the inducing points see them."""

    covariance: LaneArray  # K_zx
    features: LaneArray  # V
    slope: LaneArray  # T
    gram: LaneArray  # V V'
    slope_gram: LaneArray  # T V'

    @classmethod
    def empty(cls, size: int, n_samples: int) -> "Projection":
        return cls(*empty_lanes(3, size, n_samples), *empty_lanes(2, size, size))


class Posterior(NamedTuple):
    factor: LaneArray  # its inner square is S
    covariance: LaneArray  # S
    evidence: LaneArray  # V y
    mean: LaneArray  # m

    @classmethod
    def empty(cls, size: int) -> "Posterior":
        return cls(*empty_lanes(2, size, size), *empty_lanes(2, size))


@step
def similarity(kappa: float, cos_a: Lanes, sin_a: Lanes, cos_b: Lanes, sin_b: Lanes) -> Lanes:
    """The kernel exp(kappa (cos(a - b) - 1))."""
    return exp2(kappa * LOG2_E * (cos_a * cos_b + (sin_a * sin_b - 1.0)))


@kernel
def place(inducing: LaneArray, kappa: float, out: Basis) -> None:
    cos, sin = out.cos, out.sin
    for i in range(len(inducing)):
        cos[i], sin[i] = cos_sin(inducing[i])
        out.whiten[i, i] = 1 + JITTER
        out.slope[i, i] = 0.0
        for j in range(i):
            out.whiten[i, j] = similarity(kappa, cos[i], sin[i], cos[j], sin[j])
            out.slope[i, j] = kappa * (cos[i] * sin[j] - sin[i] * cos[j]) * out.whiten[i, j]
            out.slope[j, i] = -out.slope[i, j]
    matrices.invert_factor(out.whiten, JITTER)
    matrices.times_transpose(out.slope, out.whiten, out.expressed)


@kernel
def project(basis: Basis, cos: LaneArray, sin: LaneArray, kappa: float, out: Projection) -> None:
    """For samples at the angles with these cosines and sines."""
    size, n_samples = out.features.shape
    for i in range(size):
        for j in range(n_samples):
            out.covariance[i, j] = similarity(kappa, basis.cos[i], basis.sin[i], cos[j], sin[j])
    matrices.lower_times(basis.whiten, out.covariance, out.features)
    for i in range(size):
        for j in range(n_samples):
            slope = kappa * (basis.cos[i] * sin[j] - basis.sin[i] * cos[j]) * out.covariance[i, j]
            for k in range(size):
                slope -= basis.expressed[i, k] * out.features[k, j]
            out.slope[i, j] = slope
    matrices.outer_square(out.features, out.gram)
    matrices.times_transpose(out.slope, out.features, out.slope_gram)


@kernel
def condition(gram: LaneArray, evidence: LaneArray, precision: Lanes, out: Posterior) -> None:
    """The q whose natural parameters are I + precision x gram, and precision x evidence."""
    for i in range(len(gram)):
        for j in range(i + 1):
            out.factor[i, j] = precision * gram[i, j]
        out.factor[i, i] += 1.0
    matrices.invert_factor(out.factor, 1.0)
    matrices.inner_square(out.factor, out.covariance)
    for i in range(len(gram)):
        out.mean[i] = precision * matrices.dot(out.covariance[i], evidence)


@kernel
def add_gradient(
    basis: Basis, seen: Projection, y: LaneArray, precision: Lanes, best: Posterior, out: LaneArray
) -> None:
    """Find the `best` q for these samples, and add the bound's gradient in Z to `out`."""
    size = len(out)
    matrices.apply(seen.features, y, best.evidence)
    condition(seen.gram, best.evidence, precision, best)
    for i in range(size):
        residual = matrices.dot(seen.slope[i], y) - matrices.dot(seen.slope_gram[i], best.mean)
        total = 0.0
        for j in range(i, size):
            explained = seen.slope_gram[i, j] - matrices.dot(seen.slope_gram[i], best.covariance[j])
            total += basis.whiten[j, i] * (best.mean[j] * residual + explained)
        out[i] += precision * total
