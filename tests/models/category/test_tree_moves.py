"""The moves leave the exact posterior unchanged, and planted faults make these checks fail."""

import inspect

import numpy as np
import pytest
from scipy.stats import chisquare

from fitwm.kernel_math import draw_key
from fitwm.models.category import sequence
from fitwm.models.category.particles import forest, forest_moves, table
from fitwm.models.category.particles.model import ParticleFilter
from fitwm.models.category.sequence import ABSENT, CONTINUOUS, Problem
from fitwm.models.parameters import defaults
from tests.models.category import oracles

PAPER = defaults(ParticleFilter.parameters)
SPLIT = oracles.p_split(np.arange(forest.MAX_NODES + 1))


def table_p_value(edit=lambda store: store):
    """Start 100,000 particles at the exact posterior, move them, and test that they stayed."""
    labels = oracles.RULES["xor"]
    [problem] = sequence.prepare(oracles.trial_table(oracles.CORNERS, labels)).problems
    store, rng = (
        edit(table.build(problem, table.plan(problem), PAPER, SPLIT)),
        np.random.default_rng(1),
    )
    *_, (_, exact) = oracles.tree_history(oracles.CORNERS, labels)
    by_tree = dict(zip(oracles.binary_trees(), exact, strict=True))
    posterior = np.array([by_tree[tree] for tree in table.all_trees((0, 1, 2))])
    trees = rng.choice(len(posterior), 100_000, p=posterior).astype(np.uint32)
    for stimulus, label in zip(problem.stimulus, problem.label, strict=True):
        table.predict(store, trees, stimulus, np.empty((1, len(trees)), np.float32))
        table.observe(store, stimulus, label)
    start = trees.copy()
    for _ in range(30):
        table.move(store, trees, ABSENT, 1.0, draw_key(rng))
    assert (trees != start).mean() > 0.5
    return chisquare(np.bincount(trees, minlength=244), posterior * len(trees)).pvalue


def test_table_moves_keep_the_exact_posterior():
    assert table_p_value() > 0.001


@pytest.mark.parametrize("term", ["prior", "proposal"])
def test_the_table_check_fails_without_a_term_of_the_ratio(term):
    def without_term(store):
        log_prior = np.log(np.diff(store.cumulative_prior, prepend=0))
        proposal = store.plan.proposal
        prior_term = log_prior[proposal] - np.repeat(log_prior, len(proposal) // 244)
        kept = store.log_ratio - prior_term if term == "prior" else prior_term
        return store._replace(log_ratio=kept.astype(np.float32))

    assert table_p_value(without_term) < 1e-6


POSITIONS = (np.array([2, 7, 12, 19, 25, 33, 37]) + 0.5) / oracles.GRID
STIMULI = np.array([(x, context) for context in (0, 1) for x in POSITIONS])
LABELS = np.array([0, 0, 1, 1, 1, 0, 0, 1, 1, 1, 1, 0, 0, 0])


def forest_errors(moves):
    """How far, in standard errors, long chains of moves end from the exact posterior."""
    n_chains, rng = 20_000, np.random.default_rng(2)
    order = np.arange(len(LABELS))
    # Two stimuli that are never shown span the range.
    stimuli = np.vstack([STIMULI, [(0, 0), (1, 1)]])
    problem = Problem(
        stimuli, np.array([CONTINUOUS, 2]), 2, order, LABELS, LABELS, LABELS, 0 * LABELS
    )
    store = forest.build(
        problem, forest.plan(problem), PAPER | {"instruction_bias": 0.7}, SPLIT, n_chains
    )
    trees, beliefs = np.empty(n_chains, np.uint32), np.empty((1, n_chains), np.float32)
    forest_moves.draw(store, trees, 0, draw_key(rng))
    for stimulus, label in enumerate(LABELS):
        forest.predict(store, trees, stimulus, beliefs)
        forest.observe(store, stimulus, label)
        # Resampling makes each trial's start exact, which the moves must then preserve.
        weights = np.float64(1 - beliefs[0] if label else beliefs[0])
        trees = rng.choice(trees, n_chains, p=weights / weights.sum())
        for _ in range(25):
            moves(store, trees, 0, 1.0, draw_key(rng))
    forest.predict(store, trees, 3, beliefs)
    roots = store.nodes[trees, 0]
    measured = np.array([roots["feature"] == 1, (roots["span"] + 1) / 2, 1 - beliefs[0]])

    def evidence(stimuli=STIMULI, labels=LABELS, **options):
        return oracles.continuous_evidence(stimuli, labels, root=(0.7, 0.3), **options)

    total = evidence().sum()
    exact = [
        evidence()[2] / total,
        (evidence(leaf_factor=1 + 1e-6).sum() / total - 1) / 1e-6,
        evidence(np.vstack([STIMULI, STIMULI[3]]), np.r_[LABELS, 1]).sum() / total,
    ]
    # Resampling leaves the chains related: allow for a quarter as many independent ones.
    return np.abs(measured.mean(axis=1) - exact) / (measured.std(axis=1) / np.sqrt(n_chains / 4))


@pytest.mark.slow
def test_general_moves_match_the_exact_continuous_posterior():
    assert forest_errors(forest_moves.move).max() < 3


FAULTS = {
    "deep prunes": {
        "kind == PRUNE and old[0].span > 3": "False",
        "kind != PRUNE": "True",
        "new[0].counts[label] = old[1]": "_count(forest, depth, new[0])  # ",
        "True and not _refill": "kind != PRUNE and not _refill",
    },
    "no width term": {"available * breadth": "available", "depth) * breadth)": "depth))"},
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_the_continuous_check_fails_with_a_planted_fault(fault):
    source, namespace = inspect.getsource(forest_moves), {"__name__": __name__}
    for right, wrong in FAULTS[fault].items():
        assert right in source
        source = source.replace(right, wrong)
    exec(source, namespace)
    assert forest_errors(namespace["move"]).max() > 6
