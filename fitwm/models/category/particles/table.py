"""Trees over a few binary features, as numbers, with every move looked up in a table.

Three features give 244 trees. A tree here is None (a leaf) or (feature, low, high).
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitwm.compiled import bare_step
from fitwm.kernel_math import (
    STRIDE,
    f32,
    first_above,
    high_uniform,
    log32,
    low_index,
    random_bits,
    u64,
)
from fitwm.models.category.particles.leaves import Leaves, leaves_for, likeliest, log_marginal
from fitwm.models.category.sequence import ABSENT, Problem
from fitwm.models.contract import Floats
from fitwm.models.lanes import as_lanes, in_lanes, to_lanes
from fitwm.models.parameters import Values

MAX_FEATURES = 3  # four would give 238,145 trees
GROW, PRUNE, CHANGE = range(3)
NODES = 2**MAX_FEATURES
OPTIONS = 12  # equally likely; divides evenly among 1-3 features, swapped or not
BATCH = 1024

Tree = Any
Path = tuple[tuple[int, int], ...]  # (feature, side) from the root down


class Plan(NamedTuple):
    cell: NDArray[np.uint8]  # stimulus x tree: the cell of the leaf that holds the stimulus
    holds: NDArray[np.bool_]  # stimulus x cell
    leaves: NDArray[np.float32]  # lanes of trees x cell: 1 for the tree's leaves
    preorder: NDArray[np.int32]  # tree x node: a split's cut, or -1 less a leaf's cell
    n_choices: NDArray[np.uint8]  # tree x move: how many (node, option) pairs there are
    proposal: NDArray[np.uint8]  # tree x move x node x option


class TreeTable(NamedTuple):
    plan: Plan
    leaf: Leaves
    cumulative_prior: Floats
    log_ratio: NDArray[np.float32]  # like `proposal`: the prior and proposal terms of the ratio
    counts: NDArray[np.float32]  # cell x label
    log_lik: NDArray[np.float32]  # each tree's
    log_lik_lanes: NDArray[np.float32]  # the same numbers
    by_cell: NDArray[np.float32]
    belief: NDArray[np.float32]  # each tree's, about the current stimulus
    kinds: NDArray[np.uint32]  # the random draws for one batch of moves
    fractions: NDArray[np.uint32]
    hurdles: NDArray[np.float32]


def suits(problem: Problem) -> bool:
    few_binary = 0 < len(problem.n_values) <= MAX_FEATURES and (problem.n_values == 2).all()
    return bool(few_binary and (problem.instruction == ABSENT).all())


def plan(problem: Problem) -> Plan:
    n_features = len(problem.n_values)
    (n_nodes, proposal), (cell, holds, leaves, preorder) = (
        _proposals(n_features),
        _cells(n_features),
    )
    corners = (problem.stimuli @ 2 ** np.arange(n_features)).astype(int)
    n_choices = n_nodes.ravel() * np.uint8(OPTIONS)
    return Plan(cell[corners], holds[corners], leaves, preorder, n_choices, proposal.ravel())


def build(problem: Problem, plan: Plan, values: Values, split: Floats) -> TreeTable:
    cumulative_prior, log_ratio = _prior_and_ratios(tuple(split[: len(problem.n_values)]))
    n_cells, n_trees, log_lik = plan.holds.shape[1], plan.cell.shape[1], 0 * plan.leaves[:, 0]
    return TreeTable(
        plan,
        leaves_for(problem, values),
        cumulative_prior,
        log_ratio,
        np.zeros((n_cells, problem.n_labels), f32),
        log_lik.ravel(),
        log_lik,
        np.empty(n_cells, f32),
        np.empty(n_trees, f32),
        np.empty(BATCH, np.uint32),
        np.empty(BATCH, np.uint32),
        np.empty(BATCH, f32),
    )


@cache
def all_trees(features: tuple[int, ...]) -> list[Tree]:
    trees: list[Tree] = [None]
    for feature in features:
        below = all_trees(tuple(other for other in features if other != feature))
        trees += [(feature, low, high) for low, high in product(below, below)]
    return trees


def _nodes(tree: Tree, path: Path = ()) -> Iterator[tuple[Path, Tree]]:
    yield path, tree
    if tree is not None:
        for side in (0, 1):
            yield from _nodes(tree[1 + side], (*path, (tree[0], side)))


def _graft(tree: Tree, path: Path, subtree: Tree) -> Tree:
    if not path:
        return subtree
    (feature, side), children = path[0], list(tree[1:])
    children[side] = _graft(children[side], path[1:], subtree)
    return (feature, *children)


def _replacements(move: int, node: Tree, unused: list[int]) -> list[Tree]:
    if move == GROW:
        return [(feature, None, None) for feature in unused] or [None]
    if move == PRUNE:
        return [None]
    return [(feature, *pair) for feature in unused for pair in (node[1:], node[:0:-1])]


@cache
def _proposals(n_features: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    trees = all_trees(tuple(range(n_features)))
    number = {tree: index for index, tree in enumerate(trees)}
    n_nodes = np.ones((len(trees), 3), np.uint8)
    proposal = np.empty((len(trees), 3, NODES, OPTIONS), np.uint8)
    for index, tree in enumerate(trees):
        proposal[index] = index
        for move in (GROW, PRUNE, CHANGE):
            sites = [site for site in _nodes(tree) if (site[1] is None) == (move == GROW)]
            n_nodes[index, move] = max(len(sites), 1)
            for slot, (path, node) in enumerate(sites):
                unused = [feature for feature in range(n_features) if feature not in dict(path)]
                # A tree that splits one feature twice has no number: the particle stays.
                options = [
                    number.get(_graft(tree, path, subtree), index)
                    for subtree in _replacements(move, node, unused)
                ]
                proposal[index, move, slot] = np.resize(options, OPTIONS)
    return n_nodes, proposal


def _prior(tree: Tree, split: tuple[float, ...]) -> float:
    if not split:
        return 1.0
    if tree is None:
        return 1 - split[0]
    return split[0] / len(split) * _prior(tree[1], split[1:]) * _prior(tree[2], split[1:])


@lru_cache(maxsize=4)
def _prior_and_ratios(split: tuple[float, ...]) -> tuple[Floats, NDArray[np.float32]]:
    """The cumulative prior, and the moves' ratios less the likelihood. A deep prune's is -inf."""
    prior = np.array([_prior(tree, split) for tree in all_trees(tuple(range(len(split))))])
    n_nodes, proposal = _proposals(len(split))
    source = np.broadcast_to(np.arange(len(prior))[:, None, None, None], proposal.shape)
    chance = (np.arange(NODES) < n_nodes[..., None]) / n_nodes[..., None]
    flow = np.zeros((len(prior), len(prior)))
    np.add.at(flow, (source, proposal), prior[source] * chance[..., None])
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.log(flow[proposal, source] / flow[source, proposal])
    return prior.cumsum(), ratios.astype(f32).ravel()


@cache
def _cells(n_features: int) -> tuple[NDArray[Any], ...]:
    """The first four fields of a `Plan`. A cell's base-3 digits say: either value, 0, or 1."""
    trees = all_trees(tuple(range(n_features)))
    cell = np.zeros((2**n_features, len(trees)), np.uint8)
    holds, leaves = (
        np.zeros((2**n_features, 3**n_features), bool),
        np.zeros((3**n_features, len(trees)), f32),
    )
    preorder = np.zeros((len(trees), 2 * NODES - 1), np.int32)
    for index, tree in enumerate(trees):
        for at, (path, node) in enumerate(_nodes(tree)):
            own = sum((1 + side) * 3**feature for feature, side in path)
            preorder[index, at] = -1 - own if node is None else 2 * node[0] + 1
            if node is None:
                inside = [
                    all(corner >> j & 1 == side for j, side in path) for corner in range(len(cell))
                ]
                cell[inside, index], holds[inside, own], leaves[own, index] = own, True, 1
    return cell, holds, to_lanes(leaves.T), preorder


@bare_step
def draw(table: TreeTable, trees: NDArray[np.uint32], instruction: int, key: np.uint64) -> None:
    for i in range(len(trees)):
        u = high_uniform(random_bits(key + u64(i) * STRIDE))
        trees[i] = first_above(table.cumulative_prior, 0, len(table.cumulative_prior), u)


@bare_step
def predict(
    table: TreeTable, trees: NDArray[np.uint32], stimulus: int, beliefs: NDArray[np.float32]
) -> None:
    """Eq. 11: each particle's probability of each label but the last."""
    counts, prior, cells = table.counts, table.leaf.prior, table.plan.cell[stimulus]
    for label in range(len(beliefs)):
        for cell in range(len(counts)):
            total = f32(0)
            for k in range(counts.shape[1]):
                total += counts[cell, k] + prior
            table.by_cell[cell] = (counts[cell, label] + prior) / total
        for tree in range(len(table.belief)):
            table.belief[tree] = table.by_cell[cells[tree]]
        belief = beliefs[label]
        for i in range(len(trees)):
            belief[i] = table.belief[trees[i]]


@bare_step
def observe(table: TreeTable, stimulus: int, label: int) -> None:
    """Fade the counts, add the label, and work out Eq. 7 for every tree."""
    counts, own = table.counts, table.by_cell
    for cell in range(len(counts)):
        for k in range(counts.shape[1]):
            counts[cell, k] = max(counts[cell, k] * table.leaf.retention, f32(1e-20))
        counts[cell, label] += table.plan.holds[stimulus, cell]
        own[cell] = log_marginal(table.leaf, counts[cell], f32(1))
    leaves, log_lik = as_lanes(table.plan.leaves), as_lanes(table.log_lik_lanes)
    for group in range(len(log_lik)):
        total = in_lanes(0.0)
        for cell in range(len(counts)):
            total += own[cell] * leaves[group, cell]
        log_lik[group] = total


@bare_step
def move(
    table: TreeTable, trees: NDArray[np.uint32], instruction: int, chance: float, key: np.uint64
) -> None:
    """One Metropolis-Hastings move for each particle, with this chance."""
    n_choices, proposal = table.plan.n_choices, table.plan.proposal
    log_ratio, log_lik = table.log_ratio, table.log_lik
    kinds, fractions, hurdles = table.kinds, table.fractions, table.hurdles
    for start in range(0, len(trees), BATCH):
        batch = trees[start : start + BATCH]
        # The draws vectorise and the look-ups do not, so each has its own loop.
        for i in range(len(batch)):
            bits = random_bits(key + u64(start + i) * STRIDE)
            kinds[i], fractions[i] = low_index(bits, 3), bits * u64(3)
            u = high_uniform(bits) * f32(1 / chance)
            hurdles[i] = log32(u) if u < 1 else f32(1e30)
        for i in range(len(batch)):
            tree = batch[i]
            row = u64(tree) * u64(3) + u64(kinds[i])
            entry = row * u64(NODES * OPTIONS) + low_index(u64(fractions[i]), n_choices[row])
            candidate = proposal[entry]
            gain = log_ratio[entry] + log_lik[candidate] - log_lik[tree]
            batch[i] = np.uint32(candidate) if hurdles[i] < gain else tree


@bare_step
def root_feature(table: TreeTable, tree: int) -> int:
    """Never asked: problems with instructions use the general trees."""
    return ABSENT


@bare_step
def write(table: TreeTable, tree: int, out: NDArray[np.int32]) -> None:
    """See `filter.Trail`."""
    for at, node in enumerate(table.plan.preorder[tree]):
        out[at] = (
            node if node >= 0 else -1 - likeliest(table.counts[-1 - node], table.counts.shape[1])
        )
