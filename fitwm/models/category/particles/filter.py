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

from fitwm.models.category.particles import forest, forest_moves, learners, resampling, table
from fitwm.models.category.particles.learners import History, Rule
from fitwm.models.category.particles.resampling import NONE, Numbers, Particles, Weights
from fitwm.models.category.sequence import ABSENT, Problem
from fitwm.models.compiled import BARE, bare_step, kernel
from fitwm.models.contract import Floats
from fitwm.models.kernel_math import STRIDE, f32, high_uniform, random_bits, u64

Trees = table.TreeTable | forest.Forest

# Single precision cannot hold a belief nearer to 1; both labels are held to the same floor.
LEAST_BELIEF = f32(1e-7)


class Learner(NamedTuple):
    n_particles: int
    scheme: int
    n_moves: int
    root: Floats  # instruction x feature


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
def _reweigh(weights: Weights, beliefs: Weights, label: int) -> None:
    """Eq. 8."""
    for i in range(len(weights)):
        weights[i] *= max(beliefs[i] if label == 1 else f32(1) - beliefs[i], LEAST_BELIEF)


@kernel
def run_filter(
    store: Trees,
    problem: Problem,
    learner: Learner,
    rule: Rule,
    history: History,
    sequential: bool,
    key: np.uint64,
) -> Floats:
    """Each trial's probability of the person's response, or of response 1 where there is none."""
    n_learners, probability = len(history.credit), np.empty(len(problem.stimulus))
    particles = resampling.new_particles(learner.n_particles, n_learners)
    scratch = np.empty((3, n_learners), f32)
    _learn(store, problem, learner, rule, history, sequential, key, particles, scratch, probability)
    return probability


@bare_step
def _learn(
    store: Trees,
    problem: Problem,
    learner: Learner,
    rule: Rule,
    history: History,
    sequential: bool,
    key: np.uint64,
    particles: Particles,
    scratch: Weights,
    probability: Floats,
) -> None:
    """The trials. They allocate nothing, which halves the cost of a small run."""
    trees, credit, mass, chance = particles.every_tree, history.credit, scratch[:2], scratch[2]
    instruction = problem.instruction[0]
    _draw(store, trees, instruction, random_bits(key))
    for trial, stimulus in enumerate(problem.stimulus):
        key, row = random_bits(key + STRIDE), trial % len(history.doubt)
        label, response = problem.label[trial], problem.response[trial]
        if problem.instruction[trial] != instruction:
            old, instruction = learner.root[instruction], problem.instruction[trial]
            _switch(store, trees, particles.every_weight, old, learner.root[instruction])
            resampling.rescale(particles.weights, chance)

        _predict(store, trees, stimulus, particles.every_belief)
        _pool_beliefs(particles.weights, particles.beliefs, mass)
        learners.log_odds(mass[1 - abs(response)], mass[abs(response)], history.doubt[row])
        learners.respond(history.doubt[row], rule, trial, chance)
        probability[trial] = learners.weighted_mean(credit, chance)

        history.resampled[row] = False
        if sequential and response != ABSENT:
            history.resampled[row] = learners.give_credit(credit, chance, probability[trial]) < 0.5

        learns = label != ABSENT
        if learns:
            _observe(store, stimulus, label)
        reweighs = learns and learner.n_particles > 1
        if reweighs:
            _reweigh(particles.every_weight, particles.every_belief, label)
            resampling.rescale(particles.weights, chance)
        if history.resampled[row]:
            resampling.systematic_draws(credit, high_uniform(key), history.parent[row])
            resampling.inherit(particles, history.parent[row])
            credit[:] = 1
        if reweighs and learner.scheme != NONE:
            resampling.resample(particles, learner.scheme, random_bits(key - STRIDE))
        for sweep in range(learner.n_moves * learns):
            _move(store, trees, instruction, random_bits(key + u64(sweep)))
