"""Small-matrix algebra on lanes. Results go into `out`, which must not be an input."""

import numpy as np

from fitwm.compiled import bare_step
from fitwm.models.lanes import LaneArray, Lanes, in_lanes

Pair = tuple[np.uint64, np.uint64]


@bare_step
def dot(a: LaneArray, b: LaneArray) -> Lanes:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@bare_step
def apply(matrix: LaneArray, vector: LaneArray, out: LaneArray) -> None:
    for i in range(len(out)):
        total = 0.0
        for k in range(len(vector)):
            total += matrix[i, k] * vector[k]
        out[i] = total


@bare_step
def times_transpose(a: LaneArray, b: LaneArray, out: LaneArray) -> None:
    """a b'"""
    for i in range(0, len(a), 2):
        for j in range(0, len(b), 2):
            rows, columns = _pair(i, len(a)), _pair(j, len(b))
            _put(out, rows, columns, _tile(a, rows, b, columns, a.shape[1]))


@bare_step
def lower_times(lower: LaneArray, b: LaneArray, out: LaneArray) -> None:
    """`lower` must hold its zeros."""
    for i in range(0, len(lower), 2):
        for j in range(0, b.shape[1], 2):
            rows, columns = _pair(i, len(lower)), _pair(j, b.shape[1])
            _put(out, rows, columns, _tile(lower, rows, b.T, columns, min(i + 2, len(lower))))


@bare_step
def outer_square(a: LaneArray, out: LaneArray) -> None:
    """a a'"""
    for i in range(0, len(a), 2):
        for j in range(0, i + 1, 2):
            rows, columns = _pair(i, len(a)), _pair(j, len(a))
            sums = _tile(a, rows, a, columns, a.shape[1])
            _put(out, rows, columns, sums)
            _put(out, columns, rows, (sums[0], sums[2], sums[1], sums[3]))


@bare_step
def _pair(first: int, size: int) -> Pair:
    """Where the size is odd, the last row is worked out twice."""
    return np.uint64(first), np.uint64(min(first + 1, size - 1))


@bare_step
def _tile(a: LaneArray, rows: Pair, b: LaneArray, columns: Pair, length: int) -> tuple[Lanes, ...]:
    """Two by two entries of a b', which halves the reads from memory."""
    (i, i2), (j, j2) = rows, columns
    w = x = y = z = in_lanes(0.0)
    for k in range(length):
        w += a[i, k] * b[j, k]
        x += a[i, k] * b[j2, k]
        y += a[i2, k] * b[j, k]
        z += a[i2, k] * b[j2, k]
    return w, x, y, z


@bare_step
def _put(out: LaneArray, rows: Pair, columns: Pair, tile: tuple[Lanes, ...]) -> None:
    (i, i2), (j, j2) = rows, columns
    out[i, j], out[i, j2], out[i2, j], out[i2, j2] = tile


@bare_step
def inner_square(lower: LaneArray, out: LaneArray) -> None:
    """lower' lower"""
    for i in range(len(lower)):
        for j in range(i + 1):
            total = 0.0
            for k in range(i, len(lower)):
                total += lower[k, i] * lower[k, j]
            out[i, j] = out[j, i] = total


@bare_step
def invert_factor(matrix: LaneArray, least_eigenvalue: float) -> None:
    """Replace a symmetric matrix, given as its lower half, by the inverse of its Cholesky factor.

    No pivot can truly be below the least eigenvalue, so rounding is not allowed to put it there.
    """
    size = len(matrix)
    for j in range(size):
        for i in range(j, size):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            if i == j:
                matrix[j, j] = 1.0 / np.sqrt(max(rest, least_eigenvalue))
            else:
                matrix[i, j] = rest * matrix[j, j]
    for i in range(size):
        for j in range(i):
            total = 0.0
            for k in range(j, i):
                total -= matrix[i, k] * matrix[k, j]
            matrix[i, j] = total * matrix[i, i]
            matrix[j, i] = 0.0
