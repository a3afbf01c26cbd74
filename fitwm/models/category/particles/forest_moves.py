"""Drawing general trees from the prior, and the grow, prune and change moves.

Each move replaces one subtree with a candidate. Grow picks among a tree's n leaves, and its
reverse among the grown tree's n internal nodes, so those choices cancel; a new rule is drawn
from the prior, so that cancels too. What is left of the Metropolis-Hastings ratio is
the candidate's likelihood and prior over those of the subtree it replaces.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros
from numpy.typing import NDArray

from fitwm.compiled import bare_step
from fitwm.kernel_math import (
    STRIDE,
    count_bits,
    exp32,
    f32,
    first_above,
    high_uniform,
    i64,
    low_index,
    random_bits,
    u64,
)
from fitwm.models.category.particles.forest import CHUNK, LEAF, MAX_LEAVES, MAX_NODES, Forest, visit
from fitwm.models.category.particles.leaves import log_marginal
from fitwm.models.category.sequence import CONTINUOUS

GROW, PRUNE, CHANGE = range(3)
REJECTED = -1
_leading_zeros: Any = leading_zeros


@bare_step
def _below_deepest(depths: np.uint64, depth: int) -> int:
    """The depth just below the last of these that is above `depth`, or 0 if none is."""
    return 64 - i64(_leading_zeros(depths & ((u64(1) << u64(depth)) - u64(1))))


@bare_step
def _values_left(forest: Forest, depth: int, feature: int) -> int:
    """As bits, the values of a nominal feature that no node above has split off."""
    left, first = (
        (1 << forest.plan.n_values[u64(feature)]) - 1,
        forest.plan.first_unit[u64(feature)],
    )
    for above in range(depth):
        step = forest.path[u64(above)]
        left &= ~(i64(step.feature == feature) << (step.unit - first & 63))
    return left


@bare_step
def _descend(forest: Forest, depth: int, node: Any, high: bool) -> None:
    """Note that the path leaves `node`, at `depth`, on this side."""
    here, n_values = forest.path[u64(depth)], forest.plan.n_values[u64(node.feature)]
    bit, below = u64(1) << u64(depth), u64(depth + 1)
    forest.depths[u64(here.feature)] &= ~bit
    forest.depths[u64(node.feature)] |= bit
    here.mask, here.feature, here.unit = node.mask, node.feature, node.unit
    forest.ends[below, 0] = forest.ends[below, 1] = node.cut
    forest.path[below].highs = here.highs | u64(high) << u64(depth)
    is_spent = n_values == 2
    if n_values > 2:
        is_spent = high or count_bits(u64(_values_left(forest, depth, node.feature))) == 2
    forest.path[below].spent = here.spent | i64(is_spent) << node.feature


@bare_step
def _advance(forest: Forest, depth: int, top: int) -> int:
    """From a leaf at `depth`, the depth of the next node in preorder; `top` when there is none."""
    depth = _below_deepest(~forest.path[u64(depth)].highs, depth)
    if depth <= top:
        return top
    here, feature = forest.path[u64(depth)], forest.path[u64(depth - 1)].feature
    here.highs |= u64(1) << u64(depth - 1)
    here.spent |= i64(forest.plan.n_values[u64(feature)] > 2) << feature
    return depth


@bare_step
def _n_available(forest: Forest, depth: int) -> int:
    return len(forest.plan.n_values) - count_bits(u64(forest.path[u64(depth)].spent))


@bare_step
def _range(forest: Forest, depth: int, feature: int) -> tuple[np.float32, np.float32]:
    """Set by the nearest cuts above. Bits find them without a branch to mispredict."""
    depths, highs = forest.depths[u64(feature)], forest.path[u64(depth)].highs
    low, high = _below_deepest(depths & highs, depth), _below_deepest(depths & ~highs, depth)
    return forest.ends[u64(low), 0], forest.ends[u64(high), 1]


@bare_step
def _draw_rule(forest: Forest, node: Any, depth: int, instruction: int, bits: np.uint64) -> None:
    """Eqs. 3-5: give `node` a feature and a cut."""
    feature = 0
    if depth == 0:
        left_over = (bits & u64(0xFFFFFFFF)) * 2.0**-32
        for other in range(len(forest.plan.n_values) - 1):
            left_over -= forest.root[instruction, other]
            feature += left_over >= 0
    else:
        skip = i64(low_index(bits, _n_available(forest, depth)))
        for other in range(len(forest.plan.n_values) - 1):
            skip -= ~forest.path[u64(depth)].spent >> other & 1
            feature += skip >= 0
    plan, u = forest.plan, high_uniform(bits)
    unit = plan.first_unit[u64(feature)]
    low, high = _range(forest, depth, feature)
    breadth = high - low
    if plan.n_values[u64(feature)] > 2:  # one of the values left goes high, and the others low
        left, low, high = _values_left(forest, depth, feature), f32(0), f32(1)
        breadth = f32(count_bits(u64(left)))
        for _ in range(int(u * breadth)):
            left &= left - 1
        unit += count_bits(u64((left & -left) - 1))
    cut = f32(low + (high - low) * u)
    # The top level, 1, is always above the cut.
    mask = first_above(
        plan.levels, plan.first_level[u64(unit)], plan.first_level[u64(unit + 1)], cut
    )
    node.feature, node.unit, node.cut, node.mask = feature, unit, cut, mask
    node.prior = forest.split[u64(depth)] / (_n_available(forest, depth) * breadth)


@bare_step
def _make_leaf(forest: Forest, node: Any, depth: int) -> None:
    node.feature, node.span = LEAF, 1
    node.prior = 1 - forest.split[u64(depth)] * (_n_available(forest, depth) > 0)


@bare_step
def _narrow(forest: Forest, depth: int) -> None:
    """The exemplars of the node at `depth`: those of its parent that fall on the path's side."""
    step = forest.path[u64(depth - 1)]
    here, parent = u64(depth), u64(depth - 1)
    flip = (forest.path[here].highs >> parent) - u64(1)
    word = u64(0)
    while word < u64(forest.region.shape[1]):
        forest.region[here, word] = forest.region[parent, word] & (
            forest.plan.above[step.mask, word] ^ flip
        )
        word += u64(1)


@bare_step
def _count(forest: Forest, depth: int, leaf: Any) -> None:
    for label in range(len(leaf.counts)):
        total, at = f32(0), u64(forest.plan.first_byte[label])
        while at < u64(forest.seen_bytes[label]):
            total += forest.sums[at, forest.region_bytes[u64(depth), at]]
            at += u64(1)
        leaf.counts[label] = total


@bare_step
def _breadth(forest: Forest, depth: int, node: Any) -> float:
    """1 over the prior density of this cut given its feature, or 0 if it cannot stand here."""
    if forest.path[u64(depth)].spent >> node.feature & 1:
        return 0.0
    if forest.plan.n_values[u64(node.feature)] > 2:
        left = _values_left(forest, depth, node.feature)
        return count_bits(u64(left)) * (
            left >> (node.unit - forest.plan.first_unit[u64(node.feature)]) & 1
        )
    low, high = _range(forest, depth, node.feature)
    return (high - low) * (low < node.cut < high)


@bare_step
def _refill(forest: Forest, nodes: NDArray[Any], top: int) -> bool:
    """Work out the counts and priors below a new rule. Return whether the old cuts can stand."""
    _descend(forest, top, nodes[0], False)
    depth = top + 1
    for at in range(1, nodes[0].span):
        node = nodes[u64(at)]
        _narrow(forest, depth)
        if node.feature == LEAF:
            _make_leaf(forest, node, depth)
            _count(forest, depth, node)
            depth = _advance(forest, depth, top)
            continue
        available, breadth = _n_available(forest, depth), _breadth(forest, depth, node)
        if breadth == 0:
            return False
        node.prior = forest.split[u64(depth)] / (available * breadth)
        _descend(forest, depth, node, False)
        depth += 1
    return True


@bare_step
def _score(forest: Forest, nodes: NDArray[Any], top: int) -> tuple[np.float32, float]:
    """Log-likelihood (Eq. 7) and prior of a subtree at depth `top`, without its first rule."""
    prior = float(nodes[0].prior) if nodes[0].feature == LEAF else forest.split[u64(top)]
    # Listing the leaves first spares a branch that the processor could not predict.
    leaves, n_leaves = forest.leaves, u64(nodes[0].feature == LEAF)
    leaves[0] = 0
    for at in range(1, nodes[0].span):
        prior *= nodes[u64(at)].prior
        leaves[n_leaves] = at
        n_leaves += u64(nodes[u64(at)].feature == LEAF)
    log_lik, unit = f32(0), f32(1) / forest.clock[0].worth
    for k in range(n_leaves):
        log_lik += log_marginal(forest.leaf, nodes[leaves[k]].counts, unit)
    return log_lik, prior


@bare_step
def _find(forest: Forest, nodes: NDArray[Any], rank: int, kind: int) -> tuple[int, int]:
    """Walk to the site of this rank for this kind of move; return its index and depth."""
    at = depth = 0
    inner = i64(kind != GROW)
    while nodes[u64(at)].feature != LEAF and rank >= inner:
        rank -= inner
        low_span = i64(nodes[u64(at + 1)].span)
        in_low = ((low_span + 1) >> 1) - inner
        high = rank >= in_low
        _descend(forest, depth, nodes[u64(at)], high)
        forest.path[u64(depth)].at = at
        if kind != PRUNE:
            _narrow(forest, depth + 1)
        rank -= high * in_low
        at += 1 + high * low_span
        depth += 1
    forest.path[u64(depth)].at = at
    return at, depth


@bare_step
def _copy(target: NDArray[Any], to: int, source: NDArray[Any], start: int, count: int) -> None:
    """In whole chunks, so it may overwrite what follows. A loop's exact length would mispredict."""
    while True:
        for k in range(CHUNK):
            target[u64(to + k)] = source[u64(start + k)]
        to, start, count = to + CHUNK, start + CHUNK, count - CHUNK
        if count <= 0:
            break


@bare_step
def _propose(
    forest: Forest, old: NDArray[Any], depth: int, move: int, instruction: int, bits: np.uint64
) -> None:
    """Write into `candidate` the subtree that is to replace `old`."""
    new = forest.candidate
    if move == PRUNE:
        _make_leaf(forest, new[0], depth)
        for label in range(len(new[0].counts)):
            new[0].counts[label] = old[1].counts[label] + old[2].counts[label]
        return
    _draw_rule(forest, new[0], depth, instruction, bits)
    if move == GROW:
        new[0].span = 3
        new[1].feature = new[2].feature = LEAF
        return
    new[0].span = old[0].span
    low_span = i64(old[1].span)
    high_span = old[0].span - 1 - low_span
    # Which side is "low" is an accident of coding, unless a continuous cut merely shifts.
    arbitrary = (new[0].feature != old[0].feature) | (
        forest.plan.n_values[u64(new[0].feature)] != CONTINUOUS
    )
    swap = arbitrary & (bits >> u64(32) & u64(1) == u64(1))
    first_span = low_span + swap * (high_span - low_span)
    _copy(new, 1, old, 1 + swap * low_span, first_span)
    _copy(new, 1 + first_span, old, 1 + (not swap) * low_span, low_span + high_span - first_span)


@bare_step
def _graft(forest: Forest, target: NDArray[Any], source: NDArray[Any], depth: int) -> None:
    """Write `source` into `target`, with the candidate in place of the path's node at `depth`."""
    at = i64(forest.path[u64(depth)].at)
    old_span, new_span = i64(source[u64(at)].span), i64(forest.candidate[0].span)
    _copy(target, 0, source, 0, at)
    _copy(target, at, forest.candidate, 0, new_span)
    _copy(target, at + new_span, source, at + old_span, source[0].span - at - old_span)
    for above in range(depth * (new_span != old_span)):
        target[forest.path[u64(above)].at].span += new_span - old_span


@bare_step
def _try_move(
    forest: Forest, nodes: NDArray[Any], kind: int, instruction: int, key: np.uint64
) -> int:
    """The depth on the path where the accepted candidate is to be grafted, or `REJECTED`."""
    bits = random_bits(key)
    n_sites = (i64(nodes[0].span) >> 1) + (kind == GROW)
    if n_sites == 0:
        return REJECTED
    at, depth = _find(forest, nodes, i64(low_index(bits, n_sites)), kind)
    old = nodes[u64(at) :]
    if kind == PRUNE and old[0].span > 3:  # a deep prune has no one-step reverse
        return REJECTED
    if kind == GROW and (_n_available(forest, depth) == 0 or nodes[0].span == MAX_NODES):
        return REJECTED
    _propose(forest, old, depth, kind, instruction, random_bits(key + STRIDE))
    if kind != PRUNE and not _refill(forest, forest.candidate, depth):
        return REJECTED
    new_log_lik, new_prior = _score(forest, forest.candidate, depth)
    old_log_lik, old_prior = _score(forest, old, depth)
    ratio = new_prior * exp32(new_log_lik - old_log_lik)
    return depth if high_uniform(bits) * old_prior < ratio else REJECTED


@bare_step
def move(
    forest: Forest, trees: NDArray[np.uint32], instruction: int, chance: float, key: np.uint64
) -> None:
    """One Metropolis-Hastings move for each particle, with this chance."""
    # Making one kind of move at a time keeps the processor's branch predictions right.
    for kind in range(3):
        forest.queues[kind, 0] = 0
    for i in range(len(trees)):
        key += STRIDE
        bits = random_bits(key)
        queue = forest.queues[low_index(bits, 3)]
        queue[queue[0] + 1] = i
        queue[0] += high_uniform(bits) < chance
    visit(forest, trees)
    vacant = 0
    for kind in range(3):
        for place in range(forest.queues[kind, 0]):
            key += STRIDE + STRIDE
            i = forest.queues[kind, place + 1]
            nodes = forest.nodes[trees[i]]
            depth = _try_move(forest, nodes, kind, instruction, key)
            if depth != REJECTED:
                while forest.stamp[u64(vacant)] == forest.clock[0].stamp:
                    vacant += 1
                _graft(forest, forest.nodes[u64(vacant)], nodes, depth)
                trees[i] = vacant
                vacant += 1


@bare_step
def _try_to_draw(forest: Forest, nodes: NDArray[Any], instruction: int, key: np.uint64) -> bool:
    depth = 0
    for at in range(MAX_NODES):
        node = nodes[at]
        _make_leaf(forest, node, depth)
        for label in range(len(node.counts)):
            node.counts[label] = 0
        u = high_uniform(random_bits(key + u64(2 * at) * STRIDE))
        if u < forest.split[depth] and _n_available(forest, depth) > 0:
            if depth == MAX_LEAVES - 1:
                return False
            bits = random_bits(key + u64(2 * at + 1) * STRIDE)
            _draw_rule(forest, node, depth, instruction, bits)
            _descend(forest, depth, node, False)
            depth += 1
            continue
        depth = _advance(forest, depth, 0)
        if depth == 0:
            for k in range(at, -1, -1):
                if nodes[k].feature != LEAF:
                    low_span = nodes[k + 1].span
                    nodes[k].span = 1 + low_span + nodes[k + 1 + low_span].span
            return True
    return False


@bare_step
def draw(forest: Forest, trees: NDArray[np.uint32], instruction: int, key: np.uint64) -> None:
    """Give each particle its own tree from the prior."""
    for i in range(len(trees)):
        trees[i] = i
        key += STRIDE
        while not _try_to_draw(forest, forest.nodes[i], instruction, random_bits(key)):
            key += STRIDE
