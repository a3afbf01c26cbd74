"""The particle filter, run for many simulated learners at once.

On each trial a learner predicts (Eq. 10), responds, sees the label, reweights its particles
(Eq. 8), resamples them and moves them. A change of instruction reweights by Eq. 9.

A person is one such learner. For the sequential likelihood an outer sequential Monte Carlo
weights the learners by the person's responses so far, and resamples them when the weights
grow uneven. The marginal likelihood and the simulator leave the learners unweighted.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from fitwm.models.category.particles import forest, forest_moves, resampling, table
from fitwm.models.category.particles.resampling import MULTINOMIAL, NONE, Numbers, Weights
from fitwm.models.category.response import response_probability
from fitwm.models.category.sequence import ABSENT, Problem
from fitwm.models.compiled import bare_step, kernel
from fitwm.models.contract import Floats
from fitwm.models.kernel_math import STRIDE, exp32, f32, high_uniform, log32, random_bits, u64

Trees = table.TreeTable | forest.Forest

# Single precision cannot hold a belief nearer to 1; both labels are held to the same floor.
LEAST_BELIEF = f32(1e-7)


class Learner(NamedTuple):
    n_particles: int
    scheme: int
    n_moves: int
    root: Floats  # instruction x feature
    determinism: Weights  # one value a trial
    lapse: Weights


def _either(for_table: Callable[..., Any], for_forest: Callable[..., Any]) -> Callable[..., Any]:
    """A step whose version is chosen at compile time, by how the trees are stored."""

    def chosen(store: Trees, *arguments: Any) -> Any:
        raise NotImplementedError("only kernels can call this")

    @overload(chosen, strict=False)
    def choose(store: Any, *arguments: Any) -> Callable[..., Any]:
        version = for_table if store.instance_class is table.TreeTable else for_forest
        return lambda store, *arguments: version(store, *arguments)

    return chosen


_draw = _either(table.draw, forest_moves.draw)
_predict = _either(table.predict, forest.predict)
_observe = _either(table.observe, forest.observe)
_move = _either(table.move, forest_moves.move)
_root_feature = _either(table.root_feature, forest.root_feature)


@bare_step
def _switch(store: Trees, trees: Numbers, weights: Weights, old: Floats, new: Floats) -> None:
    """Eq. 9. The two priors differ only in the root's feature."""
    for i in range(len(trees)):
        feature = _root_feature(store, trees[i])
        if feature != forest.LEAF:
            weights[i] *= new[feature] / old[feature]


@bare_step
def _pool_beliefs(weights: Weights, beliefs: Weights, mass: Weights) -> None:
    """Eq. 10, unnormalised: the mass that each learner puts on label 0 and on label 1."""
    mass[:] = 0
    for particle in range(len(weights)):
        for learner in range(weights.shape[1]):
            weight, belief = weights[particle, learner], beliefs[particle, learner]
            mass[0, learner] += weight * max(f32(1) - belief, LEAST_BELIEF)
            mass[1, learner] += weight * max(belief, LEAST_BELIEF)


@bare_step
def _respond(
    mass: Weights, response: int, determinism: np.float32, lapse: np.float32, chance: Weights
) -> None:
    """Each learner's probability of giving this response."""
    against, towards = mass[1 - response], mass[response]
    for learner in range(len(chance)):
        odds = exp32(determinism * log32(against[learner] / towards[learner]))
        chance[learner] = response_probability(odds, lapse)


@bare_step
def _weighted_mean(credit: Floats, chance: Weights) -> float:
    total = 0.0
    for learner in range(len(credit)):
        total += credit[learner] * chance[learner]
    return total / len(credit)


@bare_step
def _credit_learners(credit: Floats, chance: Weights, mean: float) -> float:
    """Weight the learners by the response, to a mean of 1; return the share still effective."""
    squares = 0.0
    for learner in range(len(credit)):
        credit[learner] = max(credit[learner] * chance[learner] / mean, 1e-100)
        squares += credit[learner] ** 2
    return len(credit) / squares


@bare_step
def _reweigh(weights: Weights, beliefs: Weights, label: int) -> None:
    """Eq. 8."""
    for i in range(len(weights)):
        weights[i] *= max(beliefs[i] if label == 1 else f32(1) - beliefs[i], LEAST_BELIEF)


@kernel
def run_filter(
    store: Trees,
    problem: Problem,
    learner: Learner,
    n_learners: int,
    sequential: bool,
    key: np.uint64,
) -> Floats:
    """Each trial's probability of the person's response, or of response 1 where there is none."""
    shape = (learner.n_particles, n_learners)
    size = learner.n_particles * n_learners
    trees, new_trees = np.empty(shape, np.uint32), np.empty(shape, np.uint32)
    weights, beliefs = np.ones(shape, f32), np.empty(shape, f32)
    mass, chance = np.empty((2, n_learners), f32), np.empty(n_learners, f32)
    credit = np.ones(n_learners)
    itself, survivors = np.empty(n_learners, np.uint32), np.empty(n_learners, np.uint32)
    for n in range(n_learners):
        itself[n] = n
    probability = np.empty(len(problem.stimulus))

    instruction = problem.instruction[0]
    _draw(store, trees.reshape(size), instruction, random_bits(key))
    for trial, stimulus in enumerate(problem.stimulus):
        key = random_bits(key + STRIDE)
        label, response = problem.label[trial], problem.response[trial]
        if problem.instruction[trial] != instruction:
            old, instruction = learner.root[instruction], problem.instruction[trial]
            _switch(
                store, trees.reshape(size), weights.reshape(size), old, learner.root[instruction]
            )
            resampling.rescale(weights, chance)

        _predict(store, trees.reshape(size), stimulus, beliefs.reshape(size))
        _pool_beliefs(weights, beliefs, mass)
        _respond(mass, abs(response), learner.determinism[trial], learner.lapse[trial], chance)
        probability[trial] = _weighted_mean(credit, chance)

        parent, uneven = itself, False
        if sequential and response != ABSENT:
            uneven = _credit_learners(credit, chance, probability[trial]) < 0.5
        if uneven:
            resampling.systematic_draws(credit, high_uniform(key), survivors)
            parent = survivors
            credit[:] = 1

        learns = label != ABSENT
        if learns:
            _observe(store, stimulus, label)
        reweighs = learns and learner.n_particles > 1
        if reweighs:
            _reweigh(weights.reshape(size), beliefs.reshape(size), label)
            resampling.rescale(weights, chance)
        if reweighs and learner.scheme != NONE:
            draws = random_bits(key - STRIDE)
            if learner.scheme == MULTINOMIAL:
                resampling.multinomial(trees, weights, parent, draws, new_trees)
            else:
                resampling.systematic(trees, weights, parent, draws, new_trees)
            trees, new_trees = new_trees, trees
            weights.reshape(size)[:] = 1
        elif uneven:
            resampling.inherit(trees, parent, new_trees)
            resampling.inherit(weights, parent, beliefs)
            trees, new_trees, weights, beliefs = new_trees, trees, beliefs, weights
        for sweep in range(learner.n_moves * learns):
            _move(store, trees.reshape(size), instruction, random_bits(key + u64(sweep)))
    return probability
