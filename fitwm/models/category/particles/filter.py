"""The particle filter, run for many simulated learners at once.

On each trial a learner predicts (Eq. 10), responds, sees the label, reweights its particles
(Eq. 8), resamples them and moves them. A change of instruction reweights by Eq. 9.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from fitwm.compiled import BARE, bare_step, kernel
from fitwm.errors import InputError
from fitwm.kernel_math import STRIDE, f32, high_uniform, random_bits, u64
from fitwm.models.category import resampling
from fitwm.models.category.learners import Learners, odds_against, weigh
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
    n_moves: Floats  # (right, wrong) x trial
    root: Floats  # instruction x feature


class Beliefs(NamedTuple):
    """With a `determinism` for each trial, the filter pauses to let `choice` be rewritten."""

    each: Weights  # label x particle
    choice: Weights  # label x learner
    determinism: Weights


class Trail(NamedTuple):
    """On each trial, one tree of each of the `learners` named for it, drawn by its weight.

    A tree is written in preorder: a split as the level of `forest.Plan` that its high side starts
    at, and a leaf as -1 less its likeliest label.
    """

    learners: Numbers  # trial x line
    trees: NDArray[np.int32]  # trial x line x node

    @classmethod
    def of(cls, learners: Numbers) -> Trail:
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
    beliefs: Beliefs,
    trail: Trail,
    key: np.uint64,
) -> Iterator[Weights]:
    """At each pause, it gives the particles' weights."""
    particles = resampling.new_particles(settings.n_particles, len(learners.weight))
    _draw(store, particles.every_tree, problem.instruction[0], random_bits(key))
    for trial in range(len(problem.label)):
        key = random_bits(key + STRIDE)
        _believe(store, problem, settings, learners, particles, beliefs.each, trial)
        _record(store, particles, trail, trial, key)
        if len(beliefs.determinism):
            _choose(learners.support, beliefs.determinism[trial], beliefs.choice)
            yield particles.weights
            if not _adopt(beliefs.choice, learners.support):
                raise InputError("The step readout must give chances, which are 0 or more.")
        _learn(store, problem, settings, learners, particles, beliefs.each, trial, key)


@bare_step
def _choose(support: Weights, determinism: np.float32, choice: Weights) -> None:
    for label in range(len(choice)):
        own = choice[label]
        odds_against(support, determinism, label, own)
        for learner in range(len(own)):
            own[learner] = f32(1) / (f32(1) + own[learner])


@bare_step
def _adopt(choice: Weights, support: Weights) -> bool:
    """Return whether every number can be a chance."""
    n_valid = 0
    for label in range(len(choice)):
        for learner in range(choice.shape[1]):
            chance = choice[label, learner]
            n_valid += (chance >= 0) & (chance < 1e18)
            support[label, learner] = max(chance, f32(1e-18))
    return n_valid == choice.size


@bare_step
def _believe(
    store: Trees,
    problem: Problem,
    settings: Settings,
    learners: Learners,
    particles: Particles,
    beliefs: Weights,
    trial: int,
) -> None:
    old, new = problem.instruction[max(trial - 1, 0)], problem.instruction[trial]
    trees, weights = particles.every_tree, particles.every_weight
    if new != old:
        _switch(store, trees, weights, settings.root[old], settings.root[new])
        resampling.rescale(particles.weights, learners.chance)
    _predict(store, trees, problem.stimulus[trial], beliefs[:-1])
    _pool_beliefs(particles.weights, beliefs, learners.support)


@bare_step
def _learn(
    store: Trees,
    problem: Problem,
    settings: Settings,
    learners: Learners,
    particles: Particles,
    beliefs: Weights,
    trial: int,
    key: np.uint64,
) -> None:
    resampled, label = weigh(learners, problem, trial, key), problem.label[trial]
    if label != ABSENT:
        _observe(store, problem.stimulus[trial], label)
    reweighs = label != ABSENT and settings.n_particles > 1
    if reweighs:  # Eq. 8
        weights, belief = particles.every_weight, beliefs[label]
        for i in range(len(weights)):
            weights[i] *= max(belief[i], LEAST_BELIEF)
        resampling.rescale(particles.weights, learners.chance)
    if resampled:
        resampling.inherit(particles, learners.ancestors[trial % len(learners.ancestors)])
    if reweighs and settings.scheme != NONE:
        resampling.resample(particles, settings.scheme, random_bits(key - STRIDE))
    response, instruction = learners.response[trial], problem.instruction[trial]
    n_moves = settings.n_moves[int(response != ABSENT and response != label), trial]
    for sweep in range(int(np.ceil(n_moves))):
        chance = min(n_moves - sweep, 1.0)
        _move(store, particles.every_tree, instruction, chance, random_bits(key + u64(sweep)))
