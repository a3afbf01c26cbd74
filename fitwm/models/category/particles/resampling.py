"""Resampling of each learner's particles, and of the learners themselves.

Arrays are particle x learner, so that loops run across learners and vectorise even at L = 1.
Learner n draws its new particles from those of learner `parent[n]`.
"""

import numpy as np
from numpy.typing import NDArray

from fitwm.models.compiled import bare_step
from fitwm.models.kernel_math import STRIDE, f32, high_uniform, low_index, random_bits, u64

SCHEMES = ("multinomial", "systematic", "none")
MULTINOMIAL, SYSTEMATIC, NONE = range(3)

Numbers = NDArray[np.uint32]
Weights = NDArray[np.float32]


@bare_step
def systematic_draws(weights: Weights, u: float, chosen: Numbers) -> None:
    """Fill `chosen` with the indices that evenly spaced points, offset by u, fall on."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
        chosen[i] = 0
    # Mark where each index's run of copies ends, then add the marks up: no branch to mispredict.
    scale, reached = len(chosen) / total, 1.0 - u
    for i in range(len(weights) - 1):
        reached += weights[i] * scale
        end = u64(min(np.int64(reached), len(chosen) - 1))
        chosen[end] += reached < len(chosen)
    index = np.uint32(0)
    for i in range(len(chosen)):
        index = np.uint32(index + chosen[i])
        chosen[i] = index


@bare_step
def systematic(
    trees: Numbers, weights: Weights, parent: Numbers, key: np.uint64, new: Numbers
) -> None:
    for learner in range(len(parent)):
        source, chosen = parent[learner], new[:, learner]
        u = high_uniform(random_bits(key + u64(learner) * STRIDE))
        systematic_draws(weights[:, source], u, chosen)
        for particle in range(len(chosen)):
            chosen[particle] = trees[chosen[particle], source]


@bare_step
def multinomial(
    trees: Numbers,
    weights: Weights,
    parent: Numbers,
    key: np.uint64,
    new: Numbers,
    pending: Numbers,
) -> None:
    """By rejection, as each learner's largest weight is 1. Most draws succeed at once."""
    n_particles, n_learners = trees.shape
    n_pending = u64(0)
    for particle in range(n_particles):
        for learner in range(n_learners):
            bits = random_bits(key + u64(learner) * STRIDE)
            pick, source = low_index(bits, n_particles), parent[learner]
            new[particle, learner] = trees[pick, source]
            pending[n_pending, 0], pending[n_pending, 1] = particle, learner
            n_pending += u64(high_uniform(bits) > weights[pick, source])
        key += u64(n_learners) * STRIDE
    while n_pending:
        n_tried, n_pending = n_pending, u64(0)
        for k in range(n_tried):
            key += STRIDE
            bits = random_bits(key)
            again, whose = pending[u64(k), 0], pending[u64(k), 1]
            pick, source = low_index(bits, n_particles), parent[whose]
            new[again, whose] = trees[pick, source]
            pending[n_pending, 0], pending[n_pending, 1] = again, whose
            n_pending += u64(high_uniform(bits) > weights[pick, source])


@bare_step
def inherit(values: NDArray[np.generic], parent: Numbers, new: NDArray[np.generic]) -> None:
    for particle in range(len(values)):
        for learner in range(len(parent)):
            new[particle, learner] = values[particle, parent[learner]]


@bare_step
def rescale(weights: Weights, largest: Weights) -> None:
    """Make each learner's largest weight 1, and keep the rest clear of underflow."""
    largest[:] = 0
    for particle in range(len(weights)):
        for learner in range(len(largest)):
            largest[learner] = max(largest[learner], weights[particle, learner])
    for particle in range(len(weights)):
        for learner in range(len(largest)):
            share = weights[particle, learner] / largest[learner]
            weights[particle, learner] = max(share, f32(1e-28))
