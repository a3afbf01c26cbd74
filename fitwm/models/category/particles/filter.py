"""The particle filter, run for many simulated learners at once.

On each trial a learner predicts (Eq. 10), responds, sees the label, reweights its particles
(Eq. 8), resamples them and moves them. A change of instruction reweights by Eq. 9.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from fitwm.compiled import BARE, bare_step, kernel
from fitwm.kernel_math import STRIDE, f32, high_uniform, random_bits, u64
from fitwm.models.category import resampling
from fitwm.models.category.learners import Learners, weigh
from fitwm.models.category.particles import forest, forest_moves, table
from fitwm.models.category.resampling import NONE, Numbers, Particles, Weights
from fitwm.models.category.sequence import ABSENT, Problem
from fitwm.models.contract import Floats

Trees = table.TreeTable | forest.Forest

# Single precision cannot hold a belief nearer to 1; all labels are held to the same floor.
LEAST_BELIEF = f32(1e-7)


class Settings(NamedTuple):
    n_particles: int
    scheme: int
    n_moves: float
    root: Floats  # instruction x feature


class Trail(NamedTuple):
    """On each trial, one tree of each of the `learners` named for it, drawn by its weight.

    A tree is written in preorder: a split as the level of `forest.Plan` that its high side starts
    at, and a leaf as -1 less its likeliest label.
    """

    learners: Numbers  # trial x line
    trees: NDArray[np.int32]  # trial x line x node

    @classmethod
    def of(cls, learners: Numbers) -> "Trail":
        return cls(learners, np.zeros((*learners.shape, forest.MAX_NODES), np.int32))


def _either(for_table: Callable[..., Any], for_forest: Callable[..., Any]) -> Callable[..., Any]:
    """A step whose version is chosen at compile time, by how the trees are stored."""

    def chosen(store: Trees, *arguments: Any) -> Any:
        raise NotImplementedError("only kernels can call this")

    @overload(chosen, strict=False, jit_options=BARE)
    def choose(store: Any, *arguments: Any) -> Callable[..., Any]:
        version = for_table if store.instance_class is table.TreeTable else for_forest
        return lambda store, *arguments: version(store, *arguments)

    return chosen


_draw = _either(table.draw, forest_moves.draw)
_predict = _either(table.predict, forest.predict)
_observe = _either(table.observe, forest.observe)
_move = _either(table.move, forest_moves.move)
_root_feature = _either(table.root_feature, forest.root_feature)
_write = _either(table.write, forest.write)


@bare_step
def _switch(store: Trees, trees: Numbers, weights: Weights, old: Floats, new: Floats) -> None:
    """Eq. 9. The two priors differ only in the root's feature."""
    for i in range(len(trees)):
        feature = _root_feature(store, trees[i])
        if feature != forest.LEAF:
            weights[i] *= new[feature] / old[feature]


@bare_step
def _pool_beliefs(weights: Weights, beliefs: Weights, support: Weights) -> None:
    """Eq. 10, unnormalised. Also fills in the particles' belief in the last label."""
    last, n_learners = beliefs[-1], weights.shape[1]
    for label in range(len(beliefs)):
        own, pooled = beliefs[label], support[label]
        if label == 0:
            for i in range(len(last)):
                last[i] = f32(1) - own[i]
        elif label < len(beliefs) - 1:
            for i in range(len(last)):
                last[i] -= own[i]
        pooled[:] = 0
        for particle in range(len(weights)):
            weight, belief = weights[particle], own[particle * n_learners :]
            for learner in range(n_learners):
                pooled[learner] += weight[learner] * max(belief[learner], LEAST_BELIEF)


@bare_step
def _record(store: Trees, particles: Particles, trail: Trail, trial: int, key: np.uint64) -> None:
    for line in range(trail.learners.shape[1]):
        learner, chosen, total = trail.learners[trial, line], 0, f32(0)
        for particle in range(len(particles.weights)):
            key, weight = key + STRIDE, particles.weights[particle, learner]
            total += weight
            chosen = particle if high_uniform(random_bits(~key)) * total <= weight else chosen
        _write(store, particles.trees[chosen, learner], trail.trees[trial, line])


@kernel
def run_filter(
    store: Trees,
    problem: Problem,
    settings: Settings,
    learners: Learners,
    trail: Trail,
    key: np.uint64,
) -> None:
    particles = resampling.new_particles(settings.n_particles, len(learners.weight))
    beliefs = np.empty((problem.n_labels, len(particles.every_tree)), f32)
    _learn(store, problem, settings, learners, trail, key, particles, beliefs)


@bare_step
def _learn(
    store: Trees,
    problem: Problem,
    settings: Settings,
    learners: Learners,
    trail: Trail,
    key: np.uint64,
    particles: Particles,
    beliefs: Weights,
) -> None:
    """The trials. They allocate nothing, which halves the cost of a small run."""
    trees, weights, instruction = (
        particles.every_tree,
        particles.every_weight,
        problem.instruction[0],
    )
    _draw(store, trees, instruction, random_bits(key))
    for trial, stimulus in enumerate(problem.stimulus):
        key, label = random_bits(key + STRIDE), problem.label[trial]
        if problem.instruction[trial] != instruction:
            old, instruction = settings.root[instruction], problem.instruction[trial]
            _switch(store, trees, weights, old, settings.root[instruction])
            resampling.rescale(particles.weights, learners.chance)

        _predict(store, trees, stimulus, beliefs[:-1])
        _pool_beliefs(particles.weights, beliefs, learners.support)
        _record(store, particles, trail, trial, key)
        resampled = weigh(learners, problem, trial, key)

        learns = label != ABSENT
        if learns:
            _observe(store, stimulus, label)
        reweighs = learns and settings.n_particles > 1
        if reweighs:  # Eq. 8
            belief = beliefs[label]
            for i in range(len(weights)):
                weights[i] *= max(belief[i], LEAST_BELIEF)
            resampling.rescale(particles.weights, learners.chance)
        if resampled:
            resampling.inherit(particles, learners.ancestors[trial % len(learners.ancestors)])
        if reweighs and settings.scheme != NONE:
            resampling.resample(particles, settings.scheme, random_bits(key - STRIDE))
        for sweep in range(int(np.ceil(settings.n_moves)) * learns):
            chance = min(settings.n_moves - sweep, 1.0)
            _move(store, trees, instruction, chance, random_bits(key + u64(sweep)))
