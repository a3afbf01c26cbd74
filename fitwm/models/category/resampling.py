"""Resampling of each learner's particles, and of the learners themselves.

Arrays are particle x learner, so that loops run across learners and vectorise even at L = 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitwm.compiled import bare_step, step
from fitwm.kernel_math import STRIDE, f32, high_uniform, i64, low_index, random_bits, u64

SCHEMES = ("multinomial", "systematic", "none")
MULTINOMIAL, SYSTEMATIC, NONE = range(3)
FEW_PARTICLES = 8  # up to here, scanning every weight in vectors beats looking one up

Numbers = NDArray[np.uint32]
Weights = NDArray[np.float32]


class Particles(NamedTuple):
    """Each `every_` array is the one before it, flat: reshaping on every trial would be slow."""

    trees: Numbers
    every_tree: Numbers
    weights: Weights
    every_weight: Weights
    spare: Weights
    every_spare: Weights
    former: Numbers  # the trees as they were before resampling
    every_former: Numbers
    queues: Numbers  # three spare rows


@step
def new_particles(n_particles: int, n_learners: int) -> Particles:
    shape = (n_particles, n_learners)
    trees, former = np.empty(shape, np.uint32), np.empty(shape, np.uint32)
    weights, spare = np.ones(shape, f32), np.empty(shape, f32)
    return Particles(
        trees,
        trees.ravel(),
        weights,
        weights.ravel(),
        spare,
        spare.ravel(),
        former,
        former.ravel(),
        np.empty((3, trees.size), np.uint32),
    )


@bare_step
def _copy(source: NDArray[np.generic], target: NDArray[np.generic]) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@bare_step
def systematic_draws(weights: NDArray[np.floating], u: np.floating, chosen: Numbers) -> None:
    """Fill `chosen` with the indices that evenly spaced points, offset by u, fall on."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    chosen[:] = 0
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
def resample(particles: Particles, scheme: int, key: np.uint64) -> None:
    """Each learner draws its trees afresh by their weights, the largest of which must be 1."""
    _copy(particles.every_tree, particles.every_former)
    if scheme == SYSTEMATIC:
        _systematic(particles, key)
    elif len(particles.trees) <= FEW_PARTICLES:
        _multinomial_by_scanning(particles, key)
    else:
        _multinomial_by_rejection(particles, key)
    particles.every_weight[:] = 1


@bare_step
def _systematic(particles: Particles, key: np.uint64) -> None:
    for learner in range(particles.trees.shape[1]):
        chosen = particles.trees[:, learner]
        u = high_uniform(random_bits(key + u64(learner) * STRIDE))
        systematic_draws(particles.weights[:, learner], u, chosen)
        for particle in range(len(chosen)):
            chosen[particle] = particles.former[chosen[particle], learner]


@bare_step
def _multinomial_by_scanning(particles: Particles, key: np.uint64) -> None:
    trees, former = particles.trees, particles.former
    totals, points = particles.weights, particles.spare
    n_particles, n_learners = trees.shape
    for slot in range(trees.size):
        particles.every_spare[slot] = high_uniform(random_bits(key + u64(slot) * STRIDE))
    for particle in range(1, n_particles):
        for learner in range(n_learners):
            totals[particle, learner] += totals[particle - 1, learner]
    for place in range(n_particles):
        for learner in range(n_learners):
            points[place, learner] *= totals[n_particles - 1, learner]
            trees[place, learner] = former[0, learner]
        for particle in range(1, n_particles):
            for learner in range(n_learners):
                held, offered = trees[place, learner], former[particle, learner]
                passed = points[place, learner] > totals[particle - 1, learner]
                trees[place, learner] = offered if passed else held


@bare_step
def _multinomial_by_rejection(particles: Particles, key: np.uint64) -> None:
    """Most draws succeed at once."""
    n_particles, n_learners = particles.trees.shape
    trees, former = particles.every_tree, particles.every_former
    weights, hurdles = particles.every_weight, particles.every_spare
    pending, owners, picks = particles.queues[0], particles.queues[1], particles.queues[2]
    for particle in range(n_particles):
        for learner in range(n_learners):
            slot = u64(particle * n_learners + learner)
            pending[slot], owners[slot] = slot, learner
    n_pending = len(trees)
    while n_pending:
        # The draws vectorise and the look-ups do not, so each has its own loop.
        for k in range(n_pending):
            bits = random_bits(key + u64(k) * STRIDE)
            picks[k] = low_index(bits, n_particles) * u64(n_learners) + owners[k]
            hurdles[k] = high_uniform(bits)
        key += u64(n_pending) * STRIDE
        failed = u64(0)
        for k in range(n_pending):
            pick, place = picks[k], pending[k]
            trees[place] = former[pick]
            pending[failed], owners[failed] = place, owners[k]
            failed += u64(hurdles[k] > weights[pick])
        n_pending = i64(failed)


@bare_step
def inherit(particles: Particles, ancestors: Numbers) -> None:
    """Learner n becomes a copy of learner `ancestors[n]`."""
    _copy(particles.every_tree, particles.every_former)
    _copy(particles.every_weight, particles.every_spare)
    for particle in range(len(particles.trees)):
        for learner, source in enumerate(ancestors):
            particles.trees[particle, learner] = particles.former[particle, source]
            particles.weights[particle, learner] = particles.spare[particle, source]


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
