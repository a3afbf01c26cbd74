"""From a stored function to a response. The paper gives no rule; this one is ours.

An item with mean function m and strength s is reported as colour x with density proportional to

    exp(gain x (s / reference)^certainty_power x m(x) / s)

m / s is the trace's shape, with a peak of at most 1. A power of 1 reads the mean as it is, and
a power of 0 ignores how sure the memory is.
"""

from typing import NamedTuple

import numpy as np

from fitwm.models.colour.svgp.bound import similarity
from fitwm.models.colour.svgp.lanes import (
    LOG2_E,
    N_LANES,
    LaneArray,
    as_lanes,
    cos_sin,
    empty_lanes,
    exp2,
    sum_lanes,
)
from fitwm.models.colour.svgp.simulation import Memory
from fitwm.models.compiled import kernel, step
from fitwm.models.contract import Floats

_WEAKEST = 1e-6
_FINEST = 2048
_GRID = np.linspace(0, 2 * np.pi, _FINEST, endpoint=False)
_GRID_COS, _GRID_SIN = np.cos(_GRID).astype(np.float32), np.sin(_GRID).astype(np.float32)
# The trapezoid rule converges so fast on a circle that when halving the grid changes a sum by
# this share, the finer sum is right to about 1e-5.
_SETTLED = 0.01
_DRAWING_CELLS = 720


class Rule(NamedTuple):
    gain: float
    certainty_power: float
    reference: float
    kernel_kappa: float


class _Workspace(NamedTuple):
    cos: LaneArray
    sin: LaneArray
    weights: LaneArray  # items x inducing points, giving log2 of the density
    covariance: LaneArray
    activation: LaneArray  # grid x items
    peak: LaneArray
    total: LaneArray


def item_densities(
    memory: Memory, rule: Rule, first_block: np.ndarray, first_trial: np.ndarray, responses: Floats
) -> Floats:
    """Trials x items: the density of the response if that item is reported, over simulations.

    Display d has the blocks from first_block[d] up to first_block[d + 1], and so for trials.
    """
    _, n_items, size, _ = memory.coefficients.shape
    workspace = _Workspace(
        *empty_lanes(2, size),
        empty_lanes(n_items, size),
        empty_lanes(size),
        empty_lanes(_FINEST // 2, n_items),
        *empty_lanes(2, n_items),
    )
    densities = np.zeros((len(responses), n_items))
    at = np.cos(responses).astype(np.float32), np.sin(responses).astype(np.float32)
    _average(memory, rule, first_block, first_trial, *at, workspace, densities)
    return densities


def draw_responses(
    inducing: Floats, coefficients: Floats, strength: Floats, rule: Rule, rng: np.random.Generator
) -> Floats:
    """One response from each row's function, which is given as in `Memory`."""
    cell = 2 * np.pi / _DRAWING_CELLS
    grid = cell * np.arange(_DRAWING_CELLS)
    strength = np.maximum(strength, _WEAKEST)
    scale = rule.gain * (strength / rule.reference) ** rule.certainty_power / strength
    responses = rng.uniform(-cell / 2, cell / 2, len(scale))
    for row, (points, weights) in enumerate(zip(inducing, coefficients, strict=True)):
        mean = weights @ np.exp(rule.kernel_kappa * (np.cos(points[:, None] - grid) - 1))
        responses[row] += grid[np.argmax(scale[row] * mean + rng.gumbel(size=len(grid)))]
    return responses


@kernel
def _average(
    all_memory: Memory,
    rule: Rule,
    first_block: np.ndarray,
    first_trial: np.ndarray,
    cos: np.ndarray,
    sin: np.ndarray,
    workspace: _Workspace,
    densities: Floats,
) -> None:
    memory, work = as_lanes(all_memory), as_lanes(workspace)
    n_items, size = work.weights.shape
    for display in range(len(first_block) - 1):
        share = 1 / (N_LANES * (first_block[display + 1] - first_block[display]))
        for block in range(first_block[display], first_block[display + 1]):
            for i in range(size):
                work.cos[i], work.sin[i] = cos_sin(memory.inducing[block, i])
            for item in range(n_items):
                strength = max(memory.strength[block, item], _WEAKEST)
                certainty = exp2(rule.certainty_power * LOG2_E * np.log(strength / rule.reference))
                scale = rule.gain * LOG2_E * certainty / strength
                for i in range(size):
                    work.weights[item, i] = scale * memory.coefficients[block, item, i]
            cell = _integrate(rule.kernel_kappa, work)
            for trial in range(first_trial[display], first_trial[display + 1]):
                _activate(cos[trial], sin[trial], rule.kernel_kappa, work, 0)
                for item in range(n_items):
                    height = exp2(work.activation[0, item] - work.peak[item]) / work.total[item]
                    densities[trial, item] += sum_lanes(height) * share / cell


@step
def _activate(cos: float, sin: float, kappa: float, work: _Workspace, row: int) -> None:
    n_items, size = work.weights.shape
    for i in range(size):
        work.covariance[i] = similarity(kappa, work.cos[i], work.sin[i], cos, sin)
    for item in range(n_items):
        total = 0.0
        for i in range(size):
            total += work.weights[item, i] * work.covariance[i]
        work.activation[row, item] = total


@step
def _integrate(kappa: float, work: _Workspace) -> float:
    """Sum 2^(activation - peak) on a grid that is halved until it is fine enough; its spacing."""
    for item in range(len(work.peak)):
        work.peak[item], work.total[item] = -1e30, 0.0
    stride, first = _FINEST // 16, 0
    while True:
        n_points = _FINEST // stride
        for point in range(n_points):
            at = first + point * stride
            _activate(_GRID_COS[at], _GRID_SIN[at], kappa, work, point)
        unsettled = 0.0
        for item in range(len(work.peak)):
            peak, added = work.peak[item], 0.0
            for point in range(n_points):
                peak = max(peak, work.activation[point, item])
            for point in range(n_points):
                added += exp2(work.activation[point, item] - peak)
            before = work.total[item] * exp2(work.peak[item] - peak)
            unsettled += max(np.fabs(added - before) - _SETTLED * (added + before), 0.0)
            work.peak[item], work.total[item] = peak, before + added
        stride = first or stride
        if stride == 1 or sum_lanes(unsettled) == 0:
            return 2 * np.pi * stride / _FINEST
        first = stride // 2
