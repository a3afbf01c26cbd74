"""Small-matrix algebra on lanes. Results go into `out`, which must not be an input."""

import numpy as np

from fitwm.compiled import step
from fitwm.models.lanes import LaneArray, Lanes


@step
def dot(a: LaneArray, b: LaneArray) -> Lanes:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@step
def apply(matrix: LaneArray, vector: LaneArray, out: LaneArray) -> None:
    for i in range(len(out)):
        total = 0.0
        for k in range(len(vector)):
            total += matrix[i, k] * vector[k]
        out[i] = total


@step
def times_transpose(a: LaneArray, b: LaneArray, out: LaneArray) -> None:
    """a b'"""
    for i in range(len(a)):
        for j in range(len(b)):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[j, k]
            out[i, j] = total


@step
def lower_times(lower: LaneArray, b: LaneArray, out: LaneArray) -> None:
    for i in range(len(lower)):
        for j in range(b.shape[1]):
            total = 0.0
            for k in range(i + 1):
                total += lower[i, k] * b[k, j]
            out[i, j] = total


@step
def outer_square(a: LaneArray, out: LaneArray) -> None:
    """a a'"""
    for i in range(len(a)):
        for j in range(i + 1):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * a[j, k]
            out[i, j] = out[j, i] = total


@step
def inner_square(lower: LaneArray, out: LaneArray) -> None:
    """lower' lower"""
    for i in range(len(lower)):
        for j in range(i + 1):
            total = 0.0
            for k in range(i, len(lower)):
                total += lower[k, i] * lower[k, j]
            out[i, j] = out[j, i] = total


@step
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
