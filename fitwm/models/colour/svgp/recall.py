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
from fitwm.models.colour.svgp.bound import similarity
from fitwm.models.colour.svgp.simulation import Memory, Singles
from fitwm.models.contract import Floats
from fitwm.models.lanes import (
    LOG2_E,
    N_LANES,
    LaneArray,
    as_lanes,
    cos_sin,
    empty_lanes,
    exp2,
    log2,
    sum_lanes,
)

_WEAKEST = 1e-6
_FINEST = 1024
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
    log_scale = normalise(memory, rule).scale / LOG2_E
    responses = rng.uniform(-_GRID[1] / 2, _GRID[1] / 2, len(match))
    for trial, matches in enumerate(match):
        block, lane = divmod(trial, N_LANES)
        item = np.argmax(
            matches * memory.weight[block, :, lane] / rng.exponential(size=len(matches))
        )
        points = memory.inducing[block, :, lane, None]
        closeness = np.cos(points) * _GRID_COS + np.sin(points) * _GRID_SIN - 1
        mean = memory.coefficients[block, item, :, lane] @ np.exp(rule.kernel_kappa * closeness)
        cumulative = np.exp(log_scale[block, item, lane] * (mean - mean.max())).cumsum(dtype=float)
        responses[trial] += _GRID[cumulative.searchsorted(rng.random() * cumulative[-1])]
    return responses


@kernel
def _normalise(all_memory: Memory, rule: Rule, workspace: _Workspace, out: Densities) -> None:
    memory, work, (scale, offset) = as_lanes(all_memory), as_lanes(workspace), as_lanes(out)
    for block in range(len(scale)):
        _locate(memory.inducing[block], work)
        for item in range(scale.shape[1]):
            strength = max(memory.strength[block, item], _WEAKEST)
            certainty = exp2(rule.certainty_power * log2(strength / rule.reference))
            scale[block, item] = rule.gain * LOG2_E * certainty / strength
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
    first_block, first_trial, cos, sin = responses
    for display in range(len(first_block) - 1):
        share = 1 / (N_LANES * (first_block[display + 1] - first_block[display]))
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
                out[trial] += share * sum_lanes(density / total_odds)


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
        work.covariance[i] = similarity(kappa, work.cos[i], work.sin[i], cos, sin)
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
