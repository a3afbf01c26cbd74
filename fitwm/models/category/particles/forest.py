"""Trees with cuts on any mix of continuous, binary and nominal features, and how they predict.

Particles are numbers into a forest of trees, so resampling copies no tree. A tree's nodes lie
in preorder: a node's low child follows it, and its high child follows the low child's subtree.
Sets of exemplars are bit masks, so a region's counts take one look-up for every eight of them.
Rather than fade every count on every trial, each new label is worth more than the one before.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitwm.compiled import bare_step
from fitwm.kernel_math import f32, u64
from fitwm.models.category.particles.leaves import Leaves, leaves_for, likeliest
from fitwm.models.category.particles.prior import root_probabilities
from fitwm.models.category.sequence import ABSENT, Indices, Problem, exemplars_of, units_of
from fitwm.models.contract import Floats
from fitwm.models.parameters import Values

MAX_LEAVES = 64  # the prior is cut off here; the paper's expects about four
MAX_NODES = 2 * MAX_LEAVES - 1
LEAF = -1
GREATEST_WORTH = 1e15

CHUNK = 8  # nodes are copied this many at a time, so a tree's row has room for that many more

# What is known of the node at each depth of the path being walked. `highs` has a bit for each depth
# above it where the path took the high side, and `spent` for each feature with no split left.
STEP = np.dtype(
    [
        ("at", "u4"),
        ("mask", "u4"),
        ("feature", "i4"),
        ("unit", "i4"),
        ("highs", "u8"),
        ("spent", "i8"),
    ]
)
CLOCK = np.dtype(
    [("trial", "i8"), ("stamp", "i8"), ("n_visited", "i8"), ("worth", "f4")], align=True
)


@cache
def _node_type(n_labels: int) -> np.dtype:
    """A split has a `cut` on a `unit`, and the row of `above` for it. A leaf has `counts` instead.

    `prior` is the node's own factor in the tree's prior. Each width is compiled apart, so
    there are only three.
    """
    width = next(width for width in (2, 4, 12) if width >= n_labels)
    return np.dtype(
        {
            "names": ["feature", "unit", "span", "prior", "cut", "mask", "counts"],
            "formats": ["i1", "i2", "i1", "f4", "f4", "u4", ("f4", width)],
            "offsets": [0, 2, 1, 4, 8, 12, 8],
            "itemsize": 8 + 4 * width,
        }
    )


class Plan(NamedTuple):
    units: NDArray[np.float32]  # stimulus x unit
    n_values: Indices
    first_unit: Indices
    levels: NDArray[np.float32]  # every unit's sorted values, end to end
    first_level: Indices
    above: NDArray[np.uint64]  # level x word: the exemplars at or above that level
    first_byte: Indices  # where each label's exemplars begin
    bit: Indices  # the exemplar of each trial with feedback


class Forest(NamedTuple):
    plan: Plan
    leaf: Leaves
    n_labels: int
    nodes: NDArray[Any]  # tree x node
    split: Floats  # by depth
    root: Floats  # instruction x feature
    sums: NDArray[np.float32]  # byte x its value: the summed counts of those eight exemplars
    seen_bytes: Indices  # where each label's exemplars so far end
    region: NDArray[np.uint64]  # depth x word; row 0 holds every exemplar
    region_bytes: NDArray[np.uint8]
    path: NDArray[Any]
    depths: NDArray[np.uint64]  # for each feature, a bit for each depth where the path splits it
    ends: NDArray[np.float32]  # the range from 0 to 1, and then the cut at each depth, twice
    candidate: NDArray[Any]
    leaves: NDArray[np.uint8]  # spare
    stamp: NDArray[np.int64]  # when each tree was last visited
    belief: NDArray[np.float32]  # label x tree
    reached: NDArray[np.uint32]  # the leaf that holds the stimulus
    visited: NDArray[np.uint32]
    clock: NDArray[Any]
    queues: NDArray[np.uint32]  # for each kind of move: a count, then the particles to make it


def plan(problem: Problem) -> Plan:
    units, exemplars = units_of(problem), exemplars_of(problem)
    values, counts = units.values.astype(f32), np.diff(exemplars.first)
    first_byte = np.r_[0, np.pad(-(-counts // 8), (0, 12 - len(counts))).cumsum()]
    bits = np.arange(counts.sum()) + np.repeat(
        8 * first_byte[: len(counts)] - exemplars.first[:-1], counts
    )
    seen = np.zeros((values.shape[1], 64 * (1 + (max(first_byte[-1], 1) - 1) // 8)), f32)
    seen[:, bits] = values[exemplars.stimulus].T
    levels = [np.unique(np.r_[column, f32(1)]) for column in values.T]
    masks = [
        np.packbits(own >= level[:, None], axis=1, bitorder="little")
        for own, level in zip(seen, levels, strict=True)
    ]
    return Plan(
        values,
        problem.n_values,
        units.first,
        np.concatenate([np.empty(0, f32), *levels]),
        np.cumsum([0, *map(len, levels)]),
        np.concatenate([np.empty((0, seen.shape[1] // 8), np.uint8), *masks]).view("<u8"),
        first_byte,
        bits[exemplars.of_trial[exemplars.of_trial != ABSENT]],
    )


def build(problem: Problem, plan: Plan, values: Values, split: Floats, n_particles: int) -> Forest:
    capacity = 2 * n_particles  # each particle's tree, and one that it may move to
    node, clock = _node_type(problem.n_labels), np.zeros(1, CLOCK)
    region = np.full((MAX_LEAVES + 1, plan.above.shape[1]), ~u64(0))
    clock["worth"] = 1
    return Forest(
        plan,
        leaves_for(problem, values),
        problem.n_labels,
        np.empty((capacity, MAX_NODES + CHUNK), node),
        split,
        root_probabilities(values, len(problem.n_values)),
        np.zeros((plan.first_byte[-1], 256), f32),
        plan.first_byte.copy(),
        region,
        region.view(np.uint8),
        np.zeros(MAX_NODES + 1, STEP),
        np.zeros(len(problem.n_values), np.uint64),
        np.tile(np.array([0, 1], f32), (MAX_LEAVES + 1, 1)),
        np.empty(MAX_NODES + CHUNK, node),
        np.empty(MAX_NODES, np.uint8),
        np.zeros(capacity, np.int64),
        np.empty((problem.n_labels - 1, capacity), f32),
        np.empty(capacity, np.uint32),
        np.empty(capacity, np.uint32),
        clock,
        np.empty((3, 2 + n_particles), np.uint32),
    )


@bare_step
def visit(forest: Forest, trees: NDArray[np.uint32]) -> int:
    """Stamp the trees that some particle holds, list each once in `visited`, and count them."""
    clock = forest.clock[0]
    clock.stamp += 1
    now, count = clock.stamp, 0
    for i in range(len(trees)):
        tree = trees[i]
        forest.visited[count] = tree
        count += forest.stamp[tree] != now
        forest.stamp[tree] = now
    clock.n_visited = count
    return count


@bare_step
def predict(
    forest: Forest, trees: NDArray[np.uint32], stimulus: int, beliefs: NDArray[np.float32]
) -> None:
    """Eq. 11: each particle's probability of each label but the last."""
    units, prior = forest.plan.units[stimulus], forest.leaf.prior * forest.clock[0].worth
    for k in range(visit(forest, trees)):
        tree = forest.visited[k]
        nodes, at = forest.nodes[tree], u64(0)
        while nodes[at].feature != LEAF:
            high = units[u64(nodes[at].unit)] > nodes[at].cut
            at += u64(1) + u64(high) * u64(nodes[at + u64(1)].span)
        forest.reached[tree], counts, total = at, nodes[at].counts, prior * f32(forest.n_labels)
        for label in range(len(counts)):
            total += counts[label]
        for label in range(min(len(beliefs), len(counts) - 1)):
            forest.belief[label, tree] = (counts[label] + prior) / total
    for label in range(len(beliefs)):
        for i in range(len(trees)):
            beliefs[label, i] = forest.belief[label, trees[i]]


@bare_step
def observe(forest: Forest, stimulus: int, label: int) -> None:
    """Count the label in the leaves that `predict` has just found."""
    clock = forest.clock[0]
    clock.worth /= forest.leaf.retention
    if clock.worth > GREATEST_WORTH:
        _deflate(forest)
    for k in range(clock.n_visited):
        tree = forest.visited[k]
        forest.nodes[tree, forest.reached[tree]].counts[label] += clock.worth
    byte, bit = divmod(forest.plan.bit[clock.trial], 8)
    sums, worth = forest.sums[byte], clock.worth
    for value in range(256):
        sums[value] += worth * f32(value >> bit & 1)
    forest.seen_bytes[label] = max(forest.seen_bytes[label], byte + 1)
    clock.trial += 1


@bare_step
def _deflate(forest: Forest) -> None:
    clock = forest.clock[0]
    unit, clock.worth = f32(1) / clock.worth, 1
    for byte in range(len(forest.sums)):
        for value in range(256):
            forest.sums[byte, value] = max(forest.sums[byte, value] * unit, f32(1e-20))
    for k in range(clock.n_visited):
        nodes = forest.nodes[forest.visited[k]]
        for at in range(nodes[0].span):
            for label in range(len(nodes[at].counts) * (nodes[at].feature == LEAF)):
                nodes[at].counts[label] = max(nodes[at].counts[label] * unit, f32(1e-20))


@bare_step
def root_feature(forest: Forest, tree: int) -> int:
    return forest.nodes[tree, 0].feature


@bare_step
def write(forest: Forest, tree: int, out: NDArray[np.int32]) -> None:
    """See `filter.Trail`."""
    for at in range(forest.nodes[tree, 0].span):
        node = forest.nodes[tree, at]
        out[at] = (
            -1 - likeliest(node.counts, forest.n_labels) if node.feature == LEAF else node.mask
        )
