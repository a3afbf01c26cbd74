"""Trees with cuts on any mix of continuous and binary features, and how they predict.

Particles are numbers into a forest of trees, so resampling copies no tree. A tree's nodes lie
in preorder: a node's low child follows it, and its high child follows the low child's subtree.
Sets of feedback trials are bit masks, so a region's counts take one step for every 256 trials.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from fitwm.models.category.particles.prior import root_probabilities, split_probabilities
from fitwm.models.category.sequence import ABSENT, Problem
from fitwm.models.compiled import bare_step
from fitwm.models.contract import Floats, Values
from fitwm.models.kernel_math import f32, u64

MAX_LEAVES = 64  # the prior is cut off here; the paper's expects about four
MAX_NODES = 2 * MAX_LEAVES - 1
LEAF = -1
BLOCK = 4  # masks are handled this many 64-bit words at a time, which the compiler unrolls
BLOCK_TRIALS = 64 * BLOCK

NODE = np.dtype(
    [
        ("cut", "f4"),  # stimuli above it go high
        ("mask", "u4"),  # the row of `high_trials` for this cut
        ("feature", "i2"),
        ("span", "u2"),  # nodes in this subtree
        ("ones", "u2"),  # a leaf's labels so far
        ("total", "u2"),
    ]
)
# What is known of the node at each depth of the path being walked.
STEP = np.dtype([("cut", "f4"), ("mask", "u4"), ("feature", "i4"), ("high", "i4"), ("spent", "i8")])
CLOCK = np.dtype([("seen", "i8"), ("stamp", "i8"), ("n_visited", "i8")])


class Forest(NamedTuple):
    nodes: NDArray[Any]  # tree x node
    stimuli: NDArray[np.float32]
    binary: NDArray[np.bool_]
    split: Floats  # by depth
    root: Floats  # instruction x feature
    leaf_prior: float
    log_rising: Floats  # 2 x count: log Gamma(count + a) / Gamma(a), for a = a0 and 2 a0
    levels: NDArray[np.float32]  # every feature's sorted values, end to end
    first_level: NDArray[np.int64]
    high_trials: NDArray[np.uint64]  # level x word: the trials at or above that level
    one_trials: NDArray[np.uint64]  # the trials labelled 1
    region: NDArray[np.uint64]  # depth x word; row 0 is the trials seen so far
    path: NDArray[Any]
    candidate: NDArray[Any]
    stamp: NDArray[np.int64]  # when each tree was last visited
    belief: NDArray[np.float32]
    leaf: NDArray[np.uint32]
    visited: NDArray[np.uint32]
    clock: NDArray[Any]
    queues: NDArray[np.uint32]  # for each kind of move: a count, then the particles to make it


def build(problem: Problem, values: Values, n_particles: int) -> Forest:
    stimuli = problem.stimuli.astype(f32)
    taught = problem.label != ABSENT
    seen = stimuli[problem.stimulus[taught]]
    levels = [np.unique(column) for column in stimuli.T]
    one_trials = _pack(problem.label[taught] == 1)
    masks = [_pack(seen[:, j] >= level[:, None]) for j, level in enumerate(levels)]
    shapes = values["leaf_prior"] * np.array([[1.0], [2.0]])
    capacity = 2 * n_particles  # each particle's tree, and one that it may move to
    return Forest(
        np.empty((capacity, MAX_NODES), NODE),
        stimuli,
        problem.binary,
        split_probabilities(values, MAX_NODES + 1),
        root_probabilities(values, len(levels)),
        float(values["leaf_prior"]),
        gammaln(shapes + np.arange(len(seen) + 1)) - gammaln(shapes),
        np.concatenate([np.empty(0, f32), *levels]),
        np.cumsum([0, *map(len, levels)]),
        np.concatenate([np.empty((0, len(one_trials)), u64), *masks]),
        one_trials,
        np.zeros((MAX_LEAVES + 1, len(one_trials)), u64),
        np.zeros(MAX_NODES + 1, STEP),
        np.empty(MAX_NODES, NODE),
        np.zeros(capacity, np.int64),
        np.empty(capacity, f32),
        np.empty(capacity, np.uint32),
        np.empty(capacity, np.uint32),
        np.zeros(1, CLOCK),
        np.empty((3, 1 + n_particles), np.uint32),
    )


def _pack(trials: NDArray[np.bool_]) -> NDArray[np.uint64]:
    padding = [(0, 0)] * (trials.ndim - 1) + [(0, BLOCK_TRIALS - trials.shape[-1] % BLOCK_TRIALS)]
    return np.packbits(np.pad(trials, padding), axis=-1, bitorder="little").view("<u8")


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
    forest: Forest, trees: NDArray[np.uint32], stimulus: int, belief: NDArray[np.float32]
) -> None:
    """Eq. 11: each particle's probability that the label is 1."""
    features = forest.stimuli[stimulus]
    for k in range(visit(forest, trees)):
        tree = forest.visited[k]
        nodes, at = forest.nodes[tree], u64(0)
        while nodes[at].feature != LEAF:
            high = features[u64(nodes[at].feature)] > nodes[at].cut
            at += u64(1) + u64(high) * u64(nodes[at + u64(1)].span)
        forest.leaf[tree] = at
        leaf = nodes[at]
        forest.belief[tree] = (leaf.ones + forest.leaf_prior) / (leaf.total + 2 * forest.leaf_prior)
    for i in range(len(trees)):
        belief[i] = forest.belief[trees[i]]


@bare_step
def observe(forest: Forest, stimulus: int, label: int) -> None:
    """Count the label in the leaves that `predict` has just found."""
    clock = forest.clock[0]
    for k in range(clock.n_visited):
        tree = forest.visited[k]
        leaf = forest.nodes[tree, forest.leaf[tree]]
        leaf.ones += label
        leaf.total += 1
    forest.region[0, clock.seen // 64] |= u64(1) << u64(clock.seen % 64)
    clock.seen += 1


@bare_step
def root_feature(forest: Forest, tree: int) -> int:
    return forest.nodes[tree, 0].feature
