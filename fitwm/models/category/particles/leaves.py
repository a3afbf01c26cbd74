"""A leaf's labels have a Dirichlet prior. With forgetting, its counts are no longer whole."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from fitwm.compiled import bare_step
from fitwm.kernel_math import f32, u64
from fitwm.models.category.sequence import Problem
from fitwm.models.parameters import Values

# The gamma function is interpolated between counts of which there are 128 to each doubling of
# count + SHIFT, so that a float's own bits are the index.
SHIFT, SPARE_BITS = f32(2**-5), 16
FIRST = int(SHIFT.view(np.int32)) >> SPARE_BITS


class Leaves(NamedTuple):
    prior: np.float32
    retention: np.float32
    log_rising: NDArray[np.float32]  # log Gamma(a + count) / Gamma(a), for a label and for all


def leaves_for(problem: Problem, values: Values) -> Leaves:
    prior, longest = float(values["leaf_prior"]), max(len(problem.label), 255).bit_length()
    return Leaves(
        f32(prior), f32(1 - values["forgetting"]), _log_rising(prior, problem.n_labels, longest)
    )


@lru_cache(maxsize=4)
def _log_rising(prior: float, n_labels: int, doublings: int) -> NDArray[np.float32]:
    last = int(f32(2**doublings).view(np.int32)) >> SPARE_BITS
    counts = (np.arange(FIRST, last + 2, dtype=np.int32) << SPARE_BITS).view(f32) - float(SHIFT)
    shapes = prior * np.array([[1.0], [n_labels]])
    return (gammaln(shapes + counts) - gammaln(shapes)).astype(f32)


@bare_step
def _look_up(table: NDArray[np.float32], count: np.float32) -> np.float32:
    bits = f32(count + SHIFT).view(np.int32)
    at, fraction = (
        u64((bits >> SPARE_BITS) - FIRST),
        f32(bits & (2**SPARE_BITS - 1)) * f32(2.0**-SPARE_BITS),
    )
    return table[at] + fraction * (table[at + u64(1)] - table[at])


@bare_step
def log_marginal(leaves: Leaves, counts: NDArray[np.float32], unit: np.float32) -> np.float32:
    """A leaf's term of Eq. 7. Its counts are `unit` times those given."""
    log_lik = total = f32(0)
    for label in range(len(counts)):
        total += counts[label] * unit
        log_lik += _look_up(leaves.log_rising[0], counts[label] * unit)
    return log_lik - _look_up(leaves.log_rising[1], total)


@bare_step
def likeliest(counts: NDArray[np.float32], n_labels: int) -> int:
    """The leaf's commonest label, or the number of labels if there is a tie."""
    best, most = n_labels, f32(1e-12)
    for label in range(n_labels):
        if counts[label] >= most:
            best, most = label if counts[label] > most else n_labels, counts[label]
    return best
