"""A function's best q(u) and its bound's gradient, in closed form (Titsias, 2009), on lanes.

A point has one angle for each side of the input: colour, and perhaps location. Everything is
whitened. With W the inverse Cholesky factor of K_zz, samples at x have features V = W K_zx. For
values y and precisions B = weight / noise variance, the best q is Normal with

    covariance S = (I + V B V')^-1        mean m = S V B y

The bound's gradient in z_i is sum_x B_x T_ix [W' (m (y - V'm)' + (I - S) V)]_ix, where T is the
slope of K_zx in z less the part that the present inducing points can already express.
"""

from typing import NamedTuple

from fitwm.compiled import bare_step
from fitwm.models.colour.svgp import matrices
from fitwm.models.colour.svgp.simulation import JITTER
from fitwm.models.lanes import LOG2_E, LaneArray, Lanes, cos_sin, empty_lanes, exp2

FAINTEST = -40.0  # log2 of the kernel, below which products would be slow denormal numbers
Kappas = tuple[float, ...]  # the kernel's concentration on each side


class Basis(NamedTuple):
    """What follows from the inducing points alone."""

    cos: LaneArray  # side x point
    sin: LaneArray
    whiten: LaneArray  # W
    slope: LaneArray  # side x D, the slope of K_zz in its first argument
    expressed: LaneArray  # side x D W'

    @classmethod
    def empty(cls, n_sides: int, size: int) -> Basis:
        points, square = (n_sides, size), (size, size)
        return cls(*(empty_lanes(*s) for s in (points, points, square, *[(n_sides, *square)] * 2)))


class Projection(NamedTuple):
    """Sets of sample locations as the inducing points see them. The first axis is the set."""

    features: LaneArray  # V
    slope: LaneArray  # side x T
    gram: LaneArray  # V V'
    slope_gram: LaneArray  # side x T V'
    covariance: LaneArray  # K_zx of the last set

    @classmethod
    def empty(cls, n_sets: int, n_sides: int, size: int, n_samples: int) -> Projection:
        return cls(
            empty_lanes(n_sets, size, n_samples),
            empty_lanes(n_sets, n_sides, size, n_samples),
            empty_lanes(n_sets, size, size),
            empty_lanes(n_sets, n_sides, size, size),
            empty_lanes(size, n_samples),
        )


class Sums(NamedTuple):
    """Over all of one function's samples."""

    gram: LaneArray  # V B V'
    evidence: LaneArray  # V B y
    slope_gram: LaneArray  # side x T B V'
    slope_evidence: LaneArray  # side x T B y

    @classmethod
    def empty(cls, n_sides: int, size: int) -> Sums:
        shapes = (size, size), (size,), (n_sides, size, size), (n_sides, size)
        return cls(*(empty_lanes(*shape) for shape in shapes))


class Posterior(NamedTuple):
    factor: LaneArray  # its inner square is S
    covariance: LaneArray  # S
    mean: LaneArray  # m

    @classmethod
    def empty(cls, size: int) -> Posterior:
        return cls(empty_lanes(size, size), empty_lanes(size, size), empty_lanes(size))


@bare_step
def closeness(cos_a: Lanes, sin_a: Lanes, cos_b: Lanes, sin_b: Lanes) -> Lanes:
    """cos(a - b) - 1"""
    return cos_a * cos_b + (sin_a * sin_b - 1.0)


@bare_step
def similarity(
    kappas: Kappas, basis: Basis, i: int, cos: LaneArray, sin: LaneArray, j: int
) -> Lanes:
    """The kernel, a product of exp(kappa (cos(z_i - x_j) - 1)) over the sides."""
    exponent = 0.0
    for side in range(len(kappas)):
        near = closeness(basis.cos[side, i], basis.sin[side, i], cos[side, j], sin[side, j])
        exponent += kappas[side] * LOG2_E * near
    return exp2(max(exponent, FAINTEST))


@bare_step
def _turn(basis: Basis, side: int, i: int, cos: LaneArray, sin: LaneArray, j: int) -> Lanes:
    """sin(x_j - z_i)"""
    return basis.cos[side, i] * sin[side, j] - basis.sin[side, i] * cos[side, j]


@bare_step
def place(inducing: LaneArray, kappas: Kappas, out: Basis) -> None:
    for i in range(inducing.shape[1]):
        out.whiten[i, i] = 1 + JITTER
        for side in range(len(kappas)):
            out.cos[side, i], out.sin[side, i] = cos_sin(inducing[side, i])
            out.slope[side, i, i] = 0.0
        for j in range(i):
            out.whiten[i, j] = near = similarity(kappas, out, i, out.cos, out.sin, j)
            for side in range(len(kappas)):
                slope = kappas[side] * _turn(out, side, i, out.cos, out.sin, j) * near
                out.slope[side, i, j], out.slope[side, j, i] = slope, -slope
    matrices.invert_factor(out.whiten, JITTER)
    for side in range(len(kappas)):
        matrices.times_transpose(out.slope[side], out.whiten, out.expressed[side])


@bare_step
def project(
    basis: Basis, cos: LaneArray, sin: LaneArray, kappas: Kappas, out: Projection, k: int
) -> None:
    """Into set k, for samples at the angles with these cosines and sines."""
    features, (size, n_samples) = out.features[k], out.covariance.shape
    for i in range(size):
        for j in range(n_samples):
            out.covariance[i, j] = similarity(kappas, basis, i, cos, sin, j)
    matrices.lower_times(basis.whiten, out.covariance, features)
    matrices.outer_square(features, out.gram[k])
    for side in range(len(kappas)):
        slopes, expressed = out.slope[k, side], basis.expressed[side]
        matrices.times_transpose(expressed, features.T, slopes)
        for i in range(size):
            for j in range(n_samples):
                slope = kappas[side] * _turn(basis, side, i, cos, sin, j) * out.covariance[i, j]
                slopes[i, j] = slope - slopes[i, j]
        matrices.times_transpose(slopes, features, out.slope_gram[k, side])


@bare_step
def gather(
    seen: Projection, k: int, y: LaneArray, precision: Lanes, is_first: bool, out: Sums
) -> None:
    """Start the sums with set k and its values, or add it to them."""
    _add(seen.gram[k], precision, is_first, out.gram)
    for i in range(len(out.evidence)):
        added = precision * matrices.dot(seen.features[k, i], y)
        out.evidence[i] = added if is_first else out.evidence[i] + added
    for side in range(len(out.slope_gram)):
        _add(seen.slope_gram[k, side], precision, is_first, out.slope_gram[side])
        for i in range(len(out.evidence)):
            added = precision * matrices.dot(seen.slope[k, side, i], y)
            out.slope_evidence[side, i] = added if is_first else out.slope_evidence[side, i] + added


@bare_step
def _add(matrix: LaneArray, weight: Lanes, is_first: bool, out: LaneArray) -> None:
    for i in range(len(out)):
        for j in range(len(out)):
            out[i, j] = weight * matrix[i, j] if is_first else out[i, j] + weight * matrix[i, j]


@bare_step
def condition(gram: LaneArray, evidence: LaneArray, out: Posterior) -> None:
    """The q whose natural parameters are I + gram, and evidence."""
    for i in range(len(gram)):
        for j in range(i + 1):
            out.factor[i, j] = gram[i, j]
        out.factor[i, i] += 1.0
    matrices.invert_factor(out.factor, 1.0)
    matrices.inner_square(out.factor, out.covariance)
    matrices.apply(out.covariance, evidence, out.mean)


@bare_step
def add_gradient(basis: Basis, sums: Sums, best: Posterior, out: LaneArray) -> None:
    """Find the `best` q for these samples, and add the bound's gradient in Z to `out`."""
    condition(sums.gram, sums.evidence, best)
    for side in range(len(out)):
        for i in range(out.shape[1]):
            row, total = sums.slope_gram[side, i], 0.0
            residual = sums.slope_evidence[side, i] - matrices.dot(row, best.mean)
            for j in range(i, len(row)):
                explained = row[j] - matrices.dot(row, best.covariance[j])
                total += basis.whiten[j, i] * (best.mean[j] * residual + explained)
            out[side, i] += total
