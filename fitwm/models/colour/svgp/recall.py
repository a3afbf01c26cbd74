"""From stored functions to a response. The paper gives no rule; this one is ours.

The probe selects one item, in proportion to its match to the probe times its weight in memory.
If that item has mean function m and strength s, the response x has density proportional to

    exp(gain (s / reference)^certainty_power m(x) / s)

m / s is the trace's shape, which peaks at 1 or less. A power of 1 reads the mean as it is, and a
power of 0 ignores how sure the memory is.
"""

from typing import NamedTuple

import numpy as np

from fitwm.compiled import kernel, step
from fitwm.models.colour.recalls import Indices
from fitwm.models.colour.svgp.bound import closeness
from fitwm.models.colour.svgp.simulation import Memory, Singles
from fitwm.models.contract import Floats
from fitwm.models.lanes import (
    LOG2_E,
    N_LANES,
    LaneArray,
    Lanes,
    as_lanes,
    cos_sin,
    empty_lanes,
    exp2,
    log2,
    sum_lanes,
    to_lanes,
)

_WEAKEST = 1e-6
_FINEST = 1024
_DRAWN_STRIDE = 2
_GRID = np.linspace(0, 2 * np.pi, _FINEST, endpoint=False)
_GRID_COS, _GRID_SIN = np.cos(_GRID).astype(np.float32), np.sin(_GRID).astype(np.float32)
# The trapezoid rule converges so fast on a circle that when halving the grid changes a sum by
# this share, the finer sum is right to about 1e-5.
_SETTLED = 0.01


class Rule(NamedTuple):
    gain: float
    certainty_power: float
    reference: float
    kernel_kappa: float


class Densities(NamedTuple):
    """In each block, log2 of an item's density is scale x m(x) - offset."""

    scale: Singles
    offset: Singles


class Responses(NamedTuple):
    """Display d has the blocks from first_block[d] up to first_block[d + 1], and so for trials."""

    first_block: Indices
    first_trial: Indices
    cos: Floats
    sin: Floats
    chance: Singles  # of each lane


class _Workspace(NamedTuple):
    cos: LaneArray
    sin: LaneArray
    covariance: LaneArray
    means: LaneArray  # colours x items
    peak: LaneArray
    total: LaneArray

    @classmethod
    def empty(cls, memory: Memory, n_colours: int) -> "_Workspace":
        _, n_items, size, _ = memory.coefficients.shape
        cos, sin, covariance = empty_lanes(3, size)
        return cls(cos, sin, covariance, empty_lanes(n_colours, n_items), *empty_lanes(2, n_items))


def normalise(memory: Memory, rule: Rule) -> Densities:
    densities = Densities(*empty_lanes(2, *memory.strength.shape[:2]))
    _normalise(memory, rule, _Workspace.empty(memory, _FINEST // 2), densities)
    return densities


def response_density(
    memory: Memory, rule: Rule, densities: Densities, responses: Responses, match: Floats
) -> Floats:
    """Each trial's density, averaged over its display's simulations. `match` is trials x items."""
    out = np.zeros(len(match))
    _mix(memory, rule.kernel_kappa, densities, responses, match, _Workspace.empty(memory, 1), out)
    return out


def draw_responses(memory: Memory, rule: Rule, match: Floats, rng: np.random.Generator) -> Floats:
    """One response from each of the first simulations, as many as `match` has rows."""
    n_blocks, n_items, _ = memory.weight.shape
    odds = np.resize(match, (n_blocks, N_LANES, n_items)).mT * memory.weight
    item = (odds / rng.exponential(size=odds.shape)).argmax(axis=1)[:, None]
    chosen = memory._replace(
        coefficients=np.take_along_axis(memory.coefficients, item[:, None], 1),
        strength=np.take_along_axis(memory.strength, item, 1),
    )
    cells = to_lanes(rng.random(n_blocks * N_LANES))
    _invert(chosen, rule, _Workspace.empty(chosen, _FINEST // _DRAWN_STRIDE), cells)
    places = cells.ravel()[: len(match)] + rng.uniform(-0.5, 0.5, len(match))
    return places * _GRID[_DRAWN_STRIDE]


@kernel
def _invert(all_memory: Memory, rule: Rule, workspace: _Workspace, all_cells: np.ndarray) -> None:
    """Turn each uniform number into the cell at that quantile of its simulation's one item."""
    memory, work, cells = as_lanes(all_memory), as_lanes(workspace), as_lanes(all_cells)
    for block in range(len(cells)):
        _locate(memory.inducing[block], work)
        scale, peak, total, cell = _scale(memory.strength[block, 0], rule), -1e30, 0.0, 0.0
        for row in range(len(work.means)):
            cos, sin = _GRID_COS[row * _DRAWN_STRIDE], _GRID_SIN[row * _DRAWN_STRIDE]
            _evaluate(memory.coefficients[block], cos, sin, rule.kernel_kappa, work, row)
            peak = max(peak, scale * work.means[row, 0])
        for row in range(len(work.means)):
            work.means[row, 0] = total = total + exp2(scale * work.means[row, 0] - peak)
        for row in range(len(work.means) - 1):
            cell += cells[block] * total > work.means[row, 0]
        cells[block] = cell


@step
def _scale(strength: Lanes, rule: Rule) -> Lanes:
    strength = max(strength, _WEAKEST)
    certainty = exp2(rule.certainty_power * log2(strength / rule.reference))
    return rule.gain * LOG2_E * certainty / strength


@kernel
def _normalise(all_memory: Memory, rule: Rule, workspace: _Workspace, out: Densities) -> None:
    memory, work, (scale, offset) = as_lanes(all_memory), as_lanes(workspace), as_lanes(out)
    for block in range(len(scale)):
        _locate(memory.inducing[block], work)
        for item in range(scale.shape[1]):
            scale[block, item] = _scale(memory.strength[block, item], rule)
        spacing = _integrate(memory.coefficients[block], scale[block], rule.kernel_kappa, work)
        for item in range(scale.shape[1]):
            offset[block, item] = work.peak[item] + log2(work.total[item] * spacing)


@kernel
def _mix(
    all_memory: Memory,
    kappa: float,
    densities: Densities,
    responses: Responses,
    match: Floats,
    workspace: _Workspace,
    out: Floats,
) -> None:
    memory, work, (scale, offset) = as_lanes(all_memory), as_lanes(workspace), as_lanes(densities)
    first_block, first_trial, cos, sin, _ = responses
    chance = as_lanes(responses.chance)[0]
    for display in range(len(first_block) - 1):
        share = 1 / (first_block[display + 1] - first_block[display])
        for block in range(first_block[display], first_block[display + 1]):
            _locate(memory.inducing[block], work)
            for trial in range(first_trial[display], first_trial[display + 1]):
                _evaluate(memory.coefficients[block], cos[trial], sin[trial], kappa, work, 0)
                density, total_odds = 0.0, 0.0
                for item in range(match.shape[1]):
                    odds = match[trial, item] * memory.weight[block, item]
                    density += odds * exp2(
                        scale[block, item] * work.means[0, item] - offset[block, item]
                    )
                    total_odds += odds
                out[trial] += share * sum_lanes(chance * density / total_odds)


@step
def _locate(inducing: LaneArray, work: _Workspace) -> None:
    for i in range(len(inducing)):
        work.cos[i], work.sin[i] = cos_sin(inducing[i])


@step
def _evaluate(
    coefficients: LaneArray, cos: float, sin: float, kappa: float, work: _Workspace, row: int
) -> None:
    """Every item's mean at one colour."""
    for i in range(len(work.cos)):
        work.covariance[i] = exp2(kappa * LOG2_E * closeness(work.cos[i], work.sin[i], cos, sin))
    for item in range(len(coefficients)):
        mean = 0.0
        for i in range(len(work.cos)):
            mean += coefficients[item, i] * work.covariance[i]
        work.means[row, item] = mean


@step
def _integrate(coefficients: LaneArray, scale: LaneArray, kappa: float, work: _Workspace) -> float:
    """Sum 2^(scale x mean - peak) on a grid that is halved until fine enough; give its spacing."""
    for item in range(len(scale)):
        work.peak[item], work.total[item] = -1e30, 0.0
    stride, first = _FINEST // 16, 0
    while True:
        n_points = _FINEST // stride
        for point in range(n_points):
            at = first + point * stride
            _evaluate(coefficients, _GRID_COS[at], _GRID_SIN[at], kappa, work, point)
        unsettled = 0.0
        for item in range(len(scale)):
            peak, added = work.peak[item], 0.0
            for point in range(n_points):
                peak = max(peak, scale[item] * work.means[point, item])
            for point in range(n_points):
                added += exp2(scale[item] * work.means[point, item] - peak)
            before = work.total[item] * exp2(work.peak[item] - peak)
            unsettled += max(np.fabs(added - before) - _SETTLED * (added + before), 0.0)
            work.peak[item], work.total[item] = peak, before + added
        stride = first or stride
        if stride == 1 or sum_lanes(unsettled) == 0:
            return 2 * np.pi * stride / _FINEST
        first = stride // 2
