"""From stored functions to a response. The paper gives no rule; this one is ours.

The probe selects one item, in proportion to its match to the probe times its weight in memory.
If that item has mean function m and strength s, the response x has density proportional to

    exp(gain (s / reference)^certainty_power m(x) / s)

m / s is the trace's shape, which peaks at 1 or less. A power of 1 reads the mean as it is, and a
power of 0 ignores how sure the memory is.

With v(x) the mean rescaled to run from -1 to 0, that is exp(b v(x)) for a single sharpness b. So
each simulated item's integral over the wheel is tabulated once, as a Chebyshev series in b, and a
likelihood at other values needs only that series and v at the response.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander
from numpy.typing import NDArray

from fitwm.compiled import bare_step, kernel, step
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
    from_shorts,
    log2,
    sum_lanes,
    to_lanes,
)

WEAKEST = 1e-6
N_TERMS = 16  # of the series, which is then right to about 1e-4
_MIDDLE, _SHARPEST = 7.0, 400.0  # of b. Beyond the sharpest, a peak is as good as normal.
_UNIT = 2.0**-12  # of the terms, which are stored in 16 bits
_STRETCH = 2 * (1 + _MIDDLE / _SHARPEST)
_PLACES = chebpts2(N_TERMS)
_NODES = _MIDDLE * (_PLACES + 1) / (_STRETCH - _PLACES - 1)
_TO_TERMS = np.linalg.inv(chebvander(_PLACES, N_TERMS - 1)) / _UNIT
# A blunt density is summed on fewer colours.
_STRIDES = 2 ** np.log2(np.sqrt((_SHARPEST + 4) / (_NODES + 3))).astype(int)
_FIRST_HALF = (np.arange(N_LANES) < N_LANES // 2).astype(np.float32)[None]


class Shapes(NamedTuple):
    """An item's v(x) is sum_r coefficients[r] kernel(x, inducing[r]) - peak."""

    inducing: Singles
    coefficients: Singles
    peak: Singles


class Tables(NamedTuple):
    """A row for each block and item. Logs are to base 2.

    b is gain x 2^(certainty_power x log_certainty + log_height), and `terms` is the series for the
    log of sqrt(1 + b) times the integral of exp(b v).
    """

    log_certainty: Singles
    log_height: Singles
    weight: Singles
    terms: NDArray[np.int16]


class Visits(NamedTuple):
    """Each visit scores one trial on each half of a block of simulations.

    row      the row in the tables of the block's first item
    trials   visits x 2
    shares   visits x 2: how much that half counts for in that trial's mean
    """

    row: Indices
    n_items: Indices
    trials: Indices
    shares: Floats


class _Workspace(NamedTuple):
    cos: LaneArray
    sin: LaneArray
    covariance: LaneArray
    means: LaneArray  # items x colours
    integrals: LaneArray

    @classmethod
    def empty(cls, coefficients: Singles, n_colours: int) -> _Workspace:
        _, n_items, size, _ = coefficients.shape
        cos, sin, covariance = empty_lanes(3, size)
        return cls(cos, sin, covariance, empty_lanes(n_items, n_colours), empty_lanes(N_TERMS))


def wheel(kappa: float) -> Floats:
    """Enough colours for the trapezoid rule on the sharpest density."""
    n_colours = _STRIDES.max() * math.ceil(192 * math.sqrt(max(kappa / 3, 1)) / _STRIDES.max())
    return np.arange(n_colours) * (2 * np.pi / n_colours)


def tabulate(memory: Memory, kappa: float, reference: float) -> tuple[Shapes, Tables]:
    colours, (peak, span) = wheel(kappa), empty_lanes(2, *memory.strength.shape[:2])
    terms = empty_lanes(*memory.strength.shape[:2], N_TERMS)
    work = _Workspace.empty(memory.coefficients, len(colours))
    _tabulate(memory, kappa, np.cos(colours), np.sin(colours), work, peak, span, terms)
    strength = np.maximum(memory.strength, WEAKEST)
    tables = Tables(
        np.log2(strength / reference).reshape(-1, N_LANES),
        np.log2(span / strength).reshape(-1, N_LANES),
        memory.weight.reshape(-1, N_LANES),
        np.rint(terms).astype(np.int16).reshape(-1, N_TERMS, N_LANES),
    )
    return Shapes(memory.inducing, memory.coefficients / span[:, :, None], peak / span), tables


def at_responses(shapes: Shapes, kappa: float, visits: Visits, responses: Floats) -> Singles:
    """v at each trial's response, with a row for each visit and item."""
    out = empty_lanes(len(visits.row), shapes.peak.shape[1])
    work, blocks = _Workspace.empty(shapes.coefficients, 1), visits.row // visits.n_items
    _at_responses(shapes, kappa, blocks, responses[visits.trials], _FIRST_HALF, work, out)
    return out.reshape(-1, N_LANES)


def response_density(
    tables: Tables,
    visits: Visits,
    heights: Singles,
    chance: Singles,
    rule: Floats,
    match: Floats,
    first_item: Indices,
) -> Floats:
    """Each trial's density, averaged over its display's simulations.

    `heights` is from `at_responses`, and `chance` has each lane's probability by set size. `rule`
    has the gain and the power of each trial, and `match` has its items from `first_item` on.
    """
    out = np.zeros(len(first_item))
    _mix(*tables, *visits, heights, chance, _FIRST_HALF, rule, match, first_item, out)
    return out


def select(memory: Memory, match: Floats, rng: np.random.Generator) -> Memory:
    """The one item that each simulation reports. `match` has a row for each of the first ones."""
    odds = to_lanes(match) * memory.weight
    item = (odds / rng.exponential(size=odds.shape)).argmax(axis=1)[:, None]
    return memory._replace(
        coefficients=np.take_along_axis(memory.coefficients, item[:, None], 1),
        strength=np.take_along_axis(memory.strength, item, 1),
    )


def draw_responses(
    chosen: Memory, kappa: float, reference: float, rule: Floats, rng: np.random.Generator
) -> Floats:
    """One response from each of the first simulations, as many as `rule` has rows."""
    (gain, power), strength = to_lanes(rule).swapaxes(0, 1), chosen.strength[:, 0].clip(WEAKEST)
    scale = gain * np.float32(LOG2_E) * (strength / reference) ** power / strength
    colours, cells = wheel(8 * kappa), to_lanes(rng.random(len(rule)))
    work = _Workspace.empty(chosen.coefficients, len(colours))
    _invert(chosen, kappa, np.cos(colours), np.sin(colours), scale, work, cells)
    return (cells.ravel()[: len(rule)] + rng.uniform(-0.5, 0.5, len(rule))) * colours[1]


@kernel
def _invert(
    all_memory: Memory,
    kappa: float,
    cos: Floats,
    sin: Floats,
    all_scales: Singles,
    workspace: _Workspace,
    all_cells: Singles,
) -> None:
    """Turn each uniform number into the cell at that quantile of its simulation's one item."""
    memory, work, cells = as_lanes(all_memory), as_lanes(workspace), as_lanes(all_cells)
    means = work.means[0]
    for block, scale in enumerate(as_lanes(all_scales)):
        _locate(memory.inducing[block], work)
        peak, total, cell = -1e30, 0.0, 0.0
        for at in range(len(means)):
            _evaluate(memory.coefficients[block], cos[at], sin[at], kappa, work, at)
            peak = max(peak, scale * means[at])
        for at in range(len(means)):
            means[at] = total = total + exp2(scale * means[at] - peak)
        for at in range(len(means) - 1):
            cell += cells[block] * total > means[at]
        cells[block] = cell


@kernel
def _tabulate(
    all_memory: Memory,
    kappa: float,
    cos: Floats,
    sin: Floats,
    workspace: _Workspace,
    peaks: Singles,
    spans: Singles,
    all_terms: Singles,
) -> None:
    memory, work, terms = as_lanes(all_memory), as_lanes(workspace), as_lanes(all_terms)
    for block in range(len(terms)):
        _locate(memory.inducing[block], work)
        for at in range(len(cos)):
            _evaluate(memory.coefficients[block], cos[at], sin[at], kappa, work, at)
        for item, means in enumerate(work.means):
            peak, span = _peak_and_span(means)
            as_lanes(peaks)[block, item], as_lanes(spans)[block, item] = peak, span
            _integrate(means, peak, span, work.integrals)
            for order in range(N_TERMS):
                term = 0.0
                for node in range(N_TERMS):
                    term += _TO_TERMS[order, node] * work.integrals[node]
                terms[block, item, order] = term


@bare_step
def _peak_and_span(means: LaneArray) -> tuple[Lanes, Lanes]:
    """The peak is that of a parabola through the highest point and its neighbours."""
    top, bottom, slope, bend = means[0] - 1e30, means[0], 0.0, 0.0
    for at in range(len(means)):
        before, here, after = means[at - 2], means[at - 1], means[at]
        is_higher = here > top
        slope += is_higher * (after - before - slope)
        bend += is_higher * (2.0 * here - before - after - bend)
        top, bottom = max(top, here), min(bottom, here)
    peak = top + slope * slope / (8.0 * max(bend, np.fabs(slope) + 1e-20))
    return peak, max(peak - bottom, WEAKEST * WEAKEST)


@bare_step
def _integrate(means: LaneArray, peak: Lanes, span: Lanes, out: LaneArray) -> None:
    for node in range(N_TERMS):
        scale, stride, total = _NODES[node] * LOG2_E / span, _STRIDES[node], 0.0
        for at in range(len(means) // stride):
            total += exp2(scale * (means[np.uint64(at * stride)] - peak))
        out[node] = log2(total * (2 * np.pi * stride / len(means) * np.sqrt(1 + _NODES[node])))


@kernel
def _at_responses(
    all_shapes: Shapes,
    kappa: float,
    blocks: Indices,
    responses: Floats,
    first_half: Singles,
    workspace: _Workspace,
    all_out: Singles,
) -> None:
    shapes, work, out = as_lanes(all_shapes), as_lanes(workspace), as_lanes(all_out)
    for visit, block in enumerate(blocks):
        _locate(shapes.inducing[block], work)
        cos, sin = cos_sin(_halves(responses[visit, 0], responses[visit, 1], as_lanes(first_half)))
        _evaluate(shapes.coefficients[block], cos, sin, kappa, work, 0)
        for item in range(out.shape[1]):
            out[visit, item] = min(work.means[item, 0] - shapes.peak[block, item], 0.0)


@kernel
def _mix(
    log_certainty: Singles,
    log_height: Singles,
    weight: Singles,
    terms: NDArray[np.int16],
    rows: Indices,
    n_items: Indices,
    trials: Indices,
    shares: Floats,
    heights: Singles,
    chance: Singles,
    first_half: Singles,
    rule: Floats,
    match: Floats,
    first_item: Indices,
    out: Floats,
) -> None:
    """Its arrays come one by one, since numba is slow to unpack tuples of them."""
    half, at = as_lanes(first_half), 0
    for visit in range(len(rows)):
        one, other = trials[visit, 0], trials[visit, 1]
        gain = _halves(rule[one, 0], rule[other, 0], half)
        power = _halves(rule[one, 1], rule[other, 1], half)
        density, total_odds = 0.0, 0.0
        for item in range(n_items[visit]):
            row = rows[visit] + item
            b = gain * exp2(power * as_lanes(log_certainty)[row] + as_lanes(log_height)[row])
            place = min(_STRETCH * b / (b + _MIDDLE) - 1.0, 1.0)
            exponent = LOG2_E * b * as_lanes(heights)[at + item] - _series(terms, row, place)
            odds = _halves(match[first_item[one] + item], match[first_item[other] + item], half)
            odds *= as_lanes(weight)[row]
            density += odds * np.sqrt(1.0 + b) * exp2(exponent)
            total_odds += odds
        density *= as_lanes(chance)[n_items[visit]] / total_odds
        out[one] += shares[visit, 0] * sum_lanes(half[0] * density)
        out[other] += shares[visit, 1] * sum_lanes((1.0 - half[0]) * density)
        at += n_items[visit]


@bare_step
def _series(terms: Any, row: int, place: Lanes) -> Lanes:
    """The even and the odd orders run side by side, which keeps the processor busier."""
    twice, first = 4.0 * place * place - 2.0, row * N_TERMS
    even = even_before = odd = odd_before = 0.0 * place
    for order in range(N_TERMS - 2, -1, -2):
        even, even_before = twice * even + (from_shorts(terms, first + order) - even_before), even
        odd, odd_before = twice * odd + (from_shorts(terms, first + order + 1) - odd_before), odd
    return _UNIT * (even - 0.5 * twice * even_before + place * (odd - odd_before))


@bare_step
def _halves(first: float, second: float, first_half: LaneArray) -> Lanes:
    return first * first_half[0] + second * (1.0 - first_half[0])


@step
def _locate(inducing: LaneArray, work: _Workspace) -> None:
    for i in range(len(inducing)):
        work.cos[i], work.sin[i] = cos_sin(inducing[i])


@step
def _evaluate(
    coefficients: LaneArray, cos: Lanes, sin: Lanes, kappa: float, work: _Workspace, at: int
) -> None:
    """Every item's mean at one colour."""
    for i in range(len(work.cos)):
        work.covariance[i] = exp2(kappa * LOG2_E * closeness(work.cos[i], work.sin[i], cos, sin))
    for item in range(len(coefficients)):
        mean = 0.0
        for i in range(len(work.cos)):
            mean += coefficients[item, i] * work.covariance[i]
        work.means[item, at] = mean
