"""Resampling of each learner's particles, and of the learners themselves.

Arrays are particle x learner, so that loops run across learners and vectorise even at L = 1.
Learner n draws its new particles from those of learner `parent[n]`.
"""

import numpy as np
from numpy.typing import NDArray

from fitwm.models.compiled import bare_step, step
from fitwm.models.kernel_math import STRIDE, f32, high_uniform, i64, low_index, random_bits, u64

SCHEMES = ("multinomial", "systematic", "none")
MULTINOMIAL, SYSTEMATIC, NONE = range(3)

Numbers = NDArray[np.uint32]
Weights = NDArray[np.float32]


@bare_step
def systematic_draws(weights: NDArray[np.floating], u: np.floating, chosen: Numbers) -> None:
    """Fill `chosen` with the indices that evenly spaced points, offset by u, fall on."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
        chosen[i] = 0
    # Mark where each index's run of copies ends, then add the marks up: no branch to mispredict.
    scale, reached = len(chosen) / total, 1.0 - u
    for i in range(len(weights) - 1):
        reached += weights[i] * scale
        end = u64(min(i64(reached), len(chosen) - 1))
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


@step
def multinomial(
    trees: Numbers, weights: Weights, parent: Numbers, key: np.uint64, new: Numbers
) -> None:
    """By rejection, as each learner's largest weight is 1. Most draws succeed at once."""
    n_particles, n_learners = trees.shape
    old, weight, drawn = trees.ravel(), weights.ravel(), new.ravel()
    pending, sources = np.empty(len(old), np.uint32), np.empty(len(old), np.uint32)
    picks, hurdles = np.empty(len(old), np.uint32), np.empty(len(old), f32)
    for particle in range(n_particles):
        for learner in range(n_learners):
            slot = u64(particle * n_learners + learner)
            pending[slot], sources[slot] = slot, parent[learner]
    n_pending = len(old)
    while n_pending:
        # The draws vectorise and the look-ups do not, so each has its own loop.
        for k in range(n_pending):
            bits = random_bits(key + u64(k) * STRIDE)
            picks[k] = low_index(bits, n_particles) * u64(n_learners) + sources[k]
            hurdles[k] = high_uniform(bits)
        key += u64(n_pending) * STRIDE
        failed = u64(0)
        for k in range(n_pending):
            pick, place = picks[k], pending[k]
            drawn[place] = old[pick]
            pending[failed], sources[failed] = place, sources[k]
            failed += u64(hurdles[k] > weight[pick])
        n_pending = i64(failed)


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
