"""Drawing general trees from the prior, and the grow, prune and change moves.

Each move replaces one subtree with a candidate. Grow picks among a tree's n leaves, and its
reverse among the grown tree's n internal nodes, so those choices cancel; a new rule is drawn
from the prior, so that cancels too. What is left of the Metropolis-Hastings ratio is
`_score` of the candidate over that of the subtree it replaces.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitwm.compiled import bare_step
from fitwm.kernel_math import (
    STRIDE,
    count_bits,
    f32,
    first_above,
    high_uniform,
    i64,
    low_index,
    random_bits,
    u64,
)
from fitwm.models.category.particles.forest import LEAF, MAX_NODES, Forest, visit
from fitwm.models.category.particles.leaves import log_marginal
from fitwm.models.category.sequence import CONTINUOUS

GROW, PRUNE, CHANGE = range(3)
REJECTED = -1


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
    here.cut, here.mask, here.feature, here.unit, here.high = (
        node.cut,
        node.mask,
        node.feature,
        node.unit,
        high,
    )
    is_spent = n_values == 2
    if n_values > 2:
        is_spent = high or count_bits(u64(_values_left(forest, depth, node.feature))) == 2
    forest.path[u64(depth + 1)].spent = here.spent | i64(is_spent) << node.feature


@bare_step
def _advance(forest: Forest, depth: int, top: int) -> int:
    """From a leaf at `depth`, the depth of the next node in preorder; `top` when there is none."""
    while depth > top and forest.path[u64(depth - 1)].high:
        depth -= 1
    if depth > top:
        step = forest.path[u64(depth - 1)]
        step.high = True
        forest.path[u64(depth)].spent |= (
            i64(forest.plan.n_values[u64(step.feature)] > 2) << step.feature
        )
    return depth


@bare_step
def _n_available(forest: Forest, depth: int) -> int:
    return len(forest.plan.n_values) - count_bits(u64(forest.path[u64(depth)].spent))


@bare_step
def _range(forest: Forest, depth: int, feature: int) -> tuple[np.float32, np.float32]:
    low, high = f32(0), f32(1)
    for above in range(depth):
        step = forest.path[u64(above)]
        same = step.feature == feature
        low = step.cut if same & (step.high != 0) else low
        high = step.cut if same & (step.high == 0) else high
    return low, high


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
    if plan.n_values[u64(feature)] > 2:  # one of the values left goes high, and the others low
        left, low, high = _values_left(forest, depth, feature), f32(0), f32(1)
        for _ in range(int(u * count_bits(u64(left)))):
            left &= left - 1
        unit += count_bits(u64((left & -left) - 1))
    cut = f32(low + (high - low) * u)
    # The top level, 1, is always above the cut.
    mask = first_above(
        plan.levels, plan.first_level[u64(unit)], plan.first_level[u64(unit + 1)], cut
    )
    node.feature, node.unit, node.cut, node.mask = feature, unit, cut, mask


@bare_step
def _make_leaf(node: Any) -> None:
    node.feature, node.span = LEAF, 1
    for label in range(len(node.counts)):
        node.counts[label] = 0


@bare_step
def _narrow(forest: Forest, depth: int) -> None:
    """The exemplars of the node at `depth`: those of its parent that fall on the path's side."""
    step = forest.path[u64(depth - 1)]
    flip, here, parent = u64(i64(step.high) - 1), u64(depth), u64(depth - 1)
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
def _score(forest: Forest, nodes: NDArray[Any], top: int, recount: bool) -> tuple[float, float]:
    """Log-likelihood (Eq. 7) and prior of a subtree at depth `top`, without its first rule."""
    log_lik, prior, depth, unit = 0.0, 1.0, top, f32(1) / forest.clock[0].worth
    for at in range(nodes[0].span):
        node = nodes[u64(at)]
        if recount and at > 0:
            _narrow(forest, depth)
        available = _n_available(forest, depth)
        if node.feature == LEAF:
            if recount:
                _count(forest, depth, node)
            log_lik += float(log_marginal(forest.leaf, node.counts, unit))
            prior *= 1 - forest.split[u64(depth)] * (available > 0)
            depth = _advance(forest, depth, top)
            continue
        prior *= forest.split[u64(depth)]
        if at > 0:
            breadth = _breadth(forest, depth, node)
            if breadth == 0:
                return 0.0, 0.0
            prior /= available * breadth
        _descend(forest, depth, node, False)
        depth += 1
    return log_lik, prior


@bare_step
def _find(forest: Forest, nodes: NDArray[Any], rank: int, leaf: bool) -> tuple[int, int]:
    """Walk to the leaf, or internal node, of this rank; return its index and depth."""
    at = depth = 0
    inner = i64(not leaf)
    while nodes[u64(at)].feature != LEAF and rank >= inner:
        rank -= inner
        low_span = i64(nodes[u64(at + 1)].span)
        in_low = ((low_span + 1) >> 1) - inner
        high = rank >= in_low
        _descend(forest, depth, nodes[u64(at)], high)
        rank -= high * in_low
        at += 1 + high * low_span
        depth += 1
    return at, depth


@bare_step
def _copy(target: NDArray[Any], to: int, source: NDArray[Any], start: int, count: int) -> None:
    for k in range(count):
        target[u64(to + k)] = source[u64(start + k)]


@bare_step
def _propose(
    forest: Forest, old: NDArray[Any], depth: int, move: int, instruction: int, bits: np.uint64
) -> None:
    """Write into `candidate` the subtree that is to replace `old`."""
    new = forest.candidate
    if move == PRUNE:
        _make_leaf(new[0])
        for label in range(len(new[0].counts)):
            new[0].counts[label] = old[1].counts[label] + old[2].counts[label]
        return
    _draw_rule(forest, new[0], depth, instruction, bits)
    if move == GROW:
        new[0].span = 3
        _make_leaf(new[1])
        _make_leaf(new[2])
        return
    new[0].span = old[0].span
    low_span = i64(old[1].span)
    high_span = old[0].span - 1 - low_span
    # Which side is "low" is an accident of coding, unless a continuous cut merely shifts.
    arbitrary = (new[0].feature != old[0].feature) | (
        forest.plan.n_values[u64(new[0].feature)] != CONTINUOUS
    )
    swap = arbitrary & (bits >> u64(32) & u64(1) == u64(1))
    _copy(new, 1 + swap * high_span, old, 1, low_span)
    _copy(new, 1 + (not swap) * low_span, old, 1 + low_span, high_span)


@bare_step
def _graft(forest: Forest, target: NDArray[Any], source: NDArray[Any], at: int) -> None:
    """Write `source` into `target`, with the candidate in place of the subtree at `at`."""
    old_span, new_span = i64(source[u64(at)].span), i64(forest.candidate[0].span)
    for k in range(at):
        target[u64(k)] = source[u64(k)]
        target[u64(k)].span += (new_span - old_span) * (k + source[u64(k)].span > at)
    _copy(target, at, forest.candidate, 0, new_span)
    _copy(target, at + new_span, source, at + old_span, source[0].span - at - old_span)


@bare_step
def _try_move(
    forest: Forest, nodes: NDArray[Any], kind: int, instruction: int, key: np.uint64
) -> int:
    """Where the accepted candidate is to be grafted, or `REJECTED`."""
    bits = random_bits(key)
    n_sites = (i64(nodes[0].span) >> 1) + (kind == GROW)
    if n_sites == 0:
        return REJECTED
    at, depth = _find(forest, nodes, i64(low_index(bits, n_sites)), kind == GROW)
    old = nodes[at:]
    if kind == PRUNE and old[0].span > 3:  # a deep prune has no one-step reverse
        return REJECTED
    if kind == GROW and (_n_available(forest, depth) == 0 or nodes[0].span == MAX_NODES):
        return REJECTED
    _propose(forest, old, depth, kind, instruction, random_bits(key + STRIDE))
    if kind != PRUNE:
        for level in range(depth):
            _narrow(forest, level + 1)
    new_log_lik, new_prior = _score(forest, forest.candidate, depth, kind != PRUNE)
    if new_prior == 0:
        return REJECTED
    old_log_lik, old_prior = _score(forest, old, depth, False)
    hurdle = np.log(high_uniform(bits) * old_prior / new_prior)
    return at if hurdle < new_log_lik - old_log_lik else REJECTED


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
            at = _try_move(forest, nodes, kind, instruction, key)
            if at != REJECTED:
                while forest.stamp[u64(vacant)] == forest.clock[0].stamp:
                    vacant += 1
                _graft(forest, forest.nodes[u64(vacant)], nodes, at)
                trees[i] = vacant
                vacant += 1


@bare_step
def _try_to_draw(forest: Forest, nodes: NDArray[Any], instruction: int, key: np.uint64) -> bool:
    depth = 0
    for at in range(MAX_NODES):
        node = nodes[at]
        _make_leaf(node)
        u = high_uniform(random_bits(key + u64(2 * at) * STRIDE))
        if u < forest.split[depth] and _n_available(forest, depth) > 0:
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
