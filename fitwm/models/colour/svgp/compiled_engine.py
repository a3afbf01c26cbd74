"""Encoding and maintenance in closed form, 16 simulations at a time.

`torch_engine` is the same algorithm by automatic differentiation, and the easier one to read.
"""

from typing import NamedTuple

import numpy as np

from fitwm.compiled import kernel, step
from fitwm.models.colour.svgp import bound, matrices
from fitwm.models.colour.svgp.bound import Basis, Kappas, Posterior, Projection, Sums
from fitwm.models.colour.svgp.simulation import (
    ADAM_DECAYS,
    ADAM_EPSILON,
    JITTER,
    Displays,
    Draws,
    Memory,
    Settings,
)
from fitwm.models.lanes import (
    LOG2_E,
    LaneArray,
    as_lanes,
    cos_sin,
    empty_lanes,
    equal,
    exp2,
    in_lanes,
)


class _Samples(NamedTuple):
    """For each item, the angles (as cosine and sine, on each side) and values of its samples."""

    cos: LaneArray
    sin: LaneArray
    y: LaneArray


class _Ascent(NamedTuple):
    gradient: LaneArray
    momentum: LaneArray
    scale: LaneArray


class _Workspace(NamedTuple):
    basis: Basis
    best: Posterior
    ascent: _Ascent
    samples: _Samples
    seen: Projection
    sums: Sums

    @classmethod
    def empty(
        cls, n_sides: int, size: int, n_items: int, n_sets: int, n_samples: int
    ) -> _Workspace:
        cos, sin = empty_lanes(2, n_items, n_sides, n_samples)
        return cls(
            Basis.empty(n_sides, size),
            Posterior.empty(size),
            _Ascent(*empty_lanes(3, n_sides, size)),
            _Samples(cos, sin, empty_lanes(n_items, n_samples)),
            Projection.empty(n_sets, n_sides, size, n_samples),
            Sums.empty(n_sides, size),
        )


class _Traces(NamedTuple):
    """Each block's Z, and each function's q(u) as what data added to its natural parameters."""

    inducing: LaneArray
    gram: LaneArray
    evidence: LaneArray


class _Rehearsal(NamedTuple):
    weights: LaneArray
    before: Basis
    carry: LaneArray
    spare: LaneArray


def remember(displays: Displays, draws: Draws, settings: Settings) -> Memory:
    (n_blocks, n_items, n_sides, _), size = displays.points.shape, settings.n_inducing
    n_functions = 1 if n_sides > 1 else n_items
    shape = n_sides, size, n_items, n_items // n_functions
    memory = Memory(
        empty_lanes(n_blocks, size),
        empty_lanes(n_blocks, n_items, size),
        *empty_lanes(2, n_blocks, n_items),
    )
    memory.weight[:] = 1 / n_items
    encoding = _Workspace.empty(*shape, settings.n_samples)
    maintenance = _Workspace.empty(*shape, settings.n_rehearsed)
    rehearsal = _Rehearsal(
        empty_lanes(n_items), Basis.empty(n_sides, size), *empty_lanes(2, size, size)
    )
    # A few blocks at a time, so that the R x R matrices of all of them are never held at once.
    chunk = max(1, 2**12 // (n_functions * size**2))
    traces = _Traces(
        empty_lanes(chunk, n_sides, size),
        empty_lanes(chunk, n_functions, size, size),
        empty_lanes(chunk, n_functions, size),
    )
    for first in range(0, n_blocks, chunk):
        blocks = (first, min(first + chunk, n_blocks))
        _encode(blocks, displays.points, draws, settings, encoding, traces)
        if settings.maintenance_steps:
            _maintain(blocks, displays, draws, settings, maintenance, rehearsal, traces, memory)
        _store(blocks, displays.points, settings.kappas, encoding, traces, memory)
    return memory


@kernel
def _encode(
    blocks: tuple[int, int],
    all_points: np.ndarray,
    all_draws: Draws,
    settings: Settings,
    workspace: _Workspace,
    all_traces: _Traces,
) -> None:
    points, draws, traces = as_lanes(all_points), as_lanes(all_draws), as_lanes(all_traces)
    basis, best, ascent, samples, seen, sums = as_lanes(workspace)
    n_items, per_function, kappas = len(samples.y), len(seen.gram), settings.kappas
    precision = in_lanes(1 / (n_items * settings.noise_variance))
    reached = 1 - (1 - settings.encoding_natural_rate) ** (settings.encoding_epochs + 1)
    for slot, block in enumerate(range(blocks[0], blocks[1])):
        inducing = traces.inducing[slot]
        _perceive(points[block], draws, block, settings, samples, inducing)
        for epoch in range(settings.encoding_epochs + 1):
            bound.place(inducing, kappas, basis)
            _clear(ascent.gradient)
            for item in range(n_items):
                function, rank = divmod(item, per_function)
                bound.project(basis, samples.cos[item], samples.sin[item], kappas, seen, 0)
                bound.gather(seen, 0, samples.y[item], precision, rank == 0, sums)
                if rank == per_function - 1 and epoch < settings.encoding_epochs:
                    bound.add_gradient(basis, sums, best, ascent.gradient)
                elif rank == per_function - 1:
                    _learn(sums, reached, True, traces, slot, function)
            if epoch < settings.encoding_epochs:
                _adam(inducing, ascent, settings.encoding_rate, epoch)


@step
def _perceive(
    points: LaneArray,
    draws: Draws,
    block: int,
    settings: Settings,
    out: _Samples,
    inducing: LaneArray,
) -> None:
    """Draw the items' samples, and put the inducing points where they start."""
    (n_items, n_samples), n_sides = out.y.shape, len(settings.kappas)
    start = draws.start[block % len(draws.start)]
    for side in range(n_sides):
        for i in range(len(start)):
            inducing[side, i] = start[i] * (n_sides == 1)
    for item in range(n_items):
        noise = draws.sensory[(block * n_items + item) % len(draws.sensory)]
        for j in range(n_samples):
            out.y[item, j] = settings.bump_height * exp2(-0.5 * LOG2_E * noise[0, j] * noise[0, j])
            for side in range(n_sides):
                angle = points[item, side] + settings.sensory_sds[side] * noise[side, j]
                out.cos[item, side, j], out.sin[item, side, j] = cos_sin(angle)
                for i in range(len(start) * (n_sides > 1)):
                    inducing[side, i] += angle * equal(start[i], item * n_samples + j)


@kernel
def _maintain(
    blocks: tuple[int, int],
    displays: Displays,
    all_draws: Draws,
    settings: Settings,
    all_work: _Workspace,
    all_rehearsal: _Rehearsal,
    all_traces: _Traces,
    memory: Memory,
) -> None:
    draws, traces, rehearsal = as_lanes(all_draws), as_lanes(all_traces), as_lanes(all_rehearsal)
    work, points, weight = as_lanes(all_work), as_lanes(displays.points), as_lanes(memory.weight)
    basis, best, ascent, samples, seen, sums = work
    (n_items, n_samples), per_function, kappas = samples.y.shape, len(seen.gram), settings.kappas
    cos, sin = samples.cos[0], samples.sin[0]
    for slot, block in enumerate(range(blocks[0], blocks[1])):
        inducing = traces.inducing[slot]
        bound.place(inducing, kappas, basis)
        for count in range(settings.maintenance_steps):
            row = block * settings.maintenance_steps + count
            for j in range(n_samples):
                turns = (draws.phase[row % len(draws.phase)] + j) / n_samples
                cos[0, j], sin[0, j] = cos_sin(2 * np.pi * turns)
            for item in range(n_items):
                function, rank = divmod(item, per_function)
                for side in range(1, len(kappas)):  # an item is rehearsed at its own location
                    cos[side, :], sin[side, :] = cos_sin(points[block, item, side])
                if function == 0:
                    bound.project(basis, cos, sin, kappas, seen, rank)
                if rank == 0:
                    bound.condition(
                        traces.gram[slot, function], traces.evidence[slot, function], best
                    )
                noise = draws.rehearsal[(row * n_items + item) % len(draws.rehearsal)]
                _synthesise(seen.features[rank], best, noise, samples.y[item])
                rehearsal.weights[item] = 1 / n_items
            if displays.cued >= 0:
                _adapt_weights(work, displays.cued, settings, rehearsal.weights)
            _clear(ascent.gradient)
            for item in range(n_items):
                (function, rank), own = divmod(item, per_function), rehearsal.weights[item]
                bound.gather(
                    seen, rank, samples.y[item], own / settings.noise_variance, rank == 0, sums
                )
                weight[block, item] += settings.natural_rate * (own - weight[block, item])
                if rank == per_function - 1:
                    bound.add_gradient(basis, sums, best, ascent.gradient)
                    _learn(sums, settings.natural_rate, False, traces, slot, function)
            _adam(inducing, ascent, settings.maintenance_rate, count)
            _carry_over(
                inducing, kappas, basis, rehearsal, traces.gram[slot], traces.evidence[slot]
            )


@kernel
def _store(
    blocks: tuple[int, int],
    all_points: np.ndarray,
    kappas: Kappas,
    all_work: _Workspace,
    all_traces: _Traces,
    all_memory: Memory,
) -> None:
    """Each item's function of colour: on two sides, the slice at its location."""
    points, work, traces = as_lanes(all_points), as_lanes(all_work), as_lanes(all_traces)
    colours, coefficients, strength, _ = as_lanes(all_memory)
    basis, best, whole, by_colour = work.basis, work.best, work.sums.evidence, work.sums.gram
    cos, sin = basis.cos, basis.sin
    for slot, block in enumerate(range(blocks[0], blocks[1])):
        bound.place(traces.inducing[slot], kappas, basis)
        for i in range(len(whole)):
            colours[block, i] = traces.inducing[slot, 0, i]
            for j in range(len(whole)):
                by_colour[i, j] = bound.similarity(kappas[:1], basis, i, cos, sin, j) + JITTER * (
                    i == j
                )
        for item, own in enumerate(coefficients[block]):
            function, rank = divmod(item, len(work.seen.gram))
            if rank == 0:
                bound.condition(traces.gram[slot, function], traces.evidence[slot, function], best)
                matrices.apply(basis.whiten.T, best.mean, whole)
            for i in range(len(own)):
                own[i] = whole[i]
            for side in range(1, len(kappas)):
                there = cos_sin(points[block, item, side])
                for i in range(len(own)):
                    near = bound.closeness(cos[side, i], sin[side, i], *there)
                    own[i] *= exp2(max(kappas[side] * LOG2_E * near, bound.FAINTEST))
            matrices.apply(by_colour, own, best.mean)
            strength[block, item] = np.sqrt(max(matrices.dot(own, best.mean), 0.0))


@step
def _synthesise(features: LaneArray, held: Posterior, noise: LaneArray, y: LaneArray) -> None:
    """Draw a value at each rehearsed colour from the item's predictive distribution."""
    for j in range(len(y)):
        mean, variance = 0.0, 1 + JITTER
        for i in range(len(features)):
            spread = 0.0
            for k in range(i + 1):
                spread += held.factor[i, k] * features[k, j]
            mean += held.mean[i] * features[i, j]
            variance += spread * spread - features[i, j] * features[i, j]
        y[j] = mean + np.sqrt(max(variance, JITTER)) * noise[j]


@step
def _adapt_weights(work: _Workspace, cued: int, settings: Settings, weights: LaneArray) -> None:
    """The softmax of delta-pi x delta-m. Every uncued item has the same delta-pi."""
    basis, best, ascent, samples, seen, sums = work
    (n_items, n_samples), precision = samples.y.shape, in_lanes(1 / settings.noise_variance)
    _clear(ascent.gradient)
    relevance = 0.0
    for turn in range(n_items):
        item, squares = (cued + turn) % n_items, 0.0
        bound.gather(seen, item % len(seen.gram), samples.y[item], precision, True, sums)
        bound.add_gradient(basis, sums, best, ascent.gradient)
        for side in range(len(ascent.gradient)):
            squares += matrices.dot(ascent.gradient[side], ascent.gradient[side])
        change = np.sqrt(squares) / n_samples
        if turn == 0:
            relevance = change
    lead = (relevance - settings.baseline_relevance) * change / settings.temperature
    # The odds of an uncued item against the cued one, held where products stay normal numbers.
    odds = exp2(-min(max(lead * LOG2_E, -30.0), 30.0))
    for item in range(n_items):
        weights[item] = (1.0 if item == cued else odds) / (1.0 + (n_items - 1) * odds)


@step
def _learn(
    sums: Sums, rate: float, is_new: bool, traces: _Traces, slot: int, function: int
) -> None:
    """A natural-gradient step of q(u) toward its optimum, from the prior if it is new."""
    gram, evidence = traces.gram[slot, function], traces.evidence[slot, function]
    for i in range(len(gram)):
        evidence[i] = rate * sums.evidence[i] + (
            in_lanes(0.0) if is_new else (1 - rate) * evidence[i]
        )
        for j in range(len(gram)):
            gram[i, j] = rate * sums.gram[i, j] + (
                in_lanes(0.0) if is_new else (1 - rate) * gram[i, j]
            )


@step
def _carry_over(
    inducing: LaneArray,
    kappas: Kappas,
    basis: Basis,
    rehearsal: _Rehearsal,
    grams: LaneArray,
    evidences: LaneArray,
) -> None:
    """Move `basis` to the new inducing points, and project each q(u) onto them."""
    carry, spare, before, size = (
        rehearsal.carry,
        rehearsal.spare,
        rehearsal.before,
        len(basis.whiten),
    )
    for i in range(size):
        for side in range(len(kappas)):
            before.cos[side, i], before.sin[side, i] = basis.cos[side, i], basis.sin[side, i]
        for j in range(size):
            before.whiten[i, j] = basis.whiten[i, j]
    bound.place(inducing, kappas, basis)
    for i in range(size):
        for j in range(size):
            carry[i, j] = bound.similarity(kappas, basis, i, before.cos, before.sin, j)
        carry[i, i] += JITTER
    matrices.times_transpose(carry, before.whiten, spare)
    matrices.lower_times(basis.whiten, spare, carry)
    for item in range(len(grams)):
        matrices.times_transpose(carry, grams[item], spare)
        matrices.times_transpose(spare, carry, grams[item])
        matrices.apply(carry, evidences[item], spare[0])
        for i in range(size):
            evidences[item, i] = spare[0, i]


@kernel
def _adam(inducing: LaneArray, ascent: _Ascent, rate: float, count: int) -> None:
    """Running means that are weighted like this need no correction for their start at 0."""
    first, second = ADAM_DECAYS
    first_rate = (1 - first) / (1 - first ** (count + 1))
    second_rate = (1 - second) / (1 - second ** (count + 1))
    gradient, momentum, scale = ascent
    for i in np.ndindex(inducing.shape):
        if count == 0:
            momentum[i] = scale[i] = 0.0
        momentum[i] += first_rate * (gradient[i] - momentum[i])
        scale[i] += second_rate * (gradient[i] * gradient[i] - scale[i])
        inducing[i] += rate * momentum[i] / (np.sqrt(scale[i]) + ADAM_EPSILON)


@step
def _clear(gradient: LaneArray) -> None:
    for i in np.ndindex(gradient.shape):
        gradient[i] = 0.0
