"""Encoding and maintenance in closed form, 16 simulations at a time.

`torch_engine` is the same algorithm by automatic differentiation, and the easier one to read.
"""

from typing import NamedTuple

import numpy as np

from fitwm.compiled import kernel, step
from fitwm.models.colour.svgp import bound, matrices
from fitwm.models.colour.svgp.bound import Basis, Posterior, Projection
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
    Lanes,
    as_lanes,
    cos_sin,
    empty_lanes,
    exp2,
)


class _Samples(NamedTuple):
    """For each item, the colours (as cosine and sine) and values of its samples."""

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

    @classmethod
    def empty(cls, size: int, n_items: int, n_samples: int) -> "_Workspace":
        return cls(
            Basis.empty(size),
            Posterior.empty(size),
            _Ascent(*empty_lanes(3, size)),
            _Samples(*empty_lanes(3, n_items, n_samples)),
            Projection.empty(size, n_samples),
        )


class _Traces(NamedTuple):
    """Each item's q(u), as what its data have added to the prior's natural parameters."""

    gram: LaneArray
    evidence: LaneArray


class _Rehearsal(NamedTuple):
    weights: LaneArray
    before: Basis
    carry: LaneArray
    spare: LaneArray


def remember(displays: Displays, draws: Draws, settings: Settings) -> Memory:
    n_blocks, n_items, _ = displays.colours.shape
    size = settings.n_inducing
    memory = Memory(
        empty_lanes(n_blocks, size),
        empty_lanes(n_blocks, n_items, size),
        *empty_lanes(2, n_blocks, n_items),
    )
    memory.weight[:] = 1 / n_items
    encoding = _Workspace.empty(size, n_items, settings.n_samples)
    maintenance = _Workspace.empty(size, n_items, settings.n_rehearsed)
    rehearsal = _Rehearsal(empty_lanes(n_items), Basis.empty(size), *empty_lanes(2, size, size))
    # A few blocks at a time, so that the R x R matrices of all of them are never held at once.
    chunk = max(1, 2**14 // (n_items * size**2))
    traces = _Traces(empty_lanes(chunk, n_items, size, size), empty_lanes(chunk, n_items, size))
    for first in range(0, n_blocks, chunk):
        blocks = (first, min(first + chunk, n_blocks))
        _encode(blocks, displays.colours, draws, settings, encoding, traces, memory)
        if settings.maintenance_steps:
            _maintain(
                blocks, displays.cued, draws, settings, maintenance, rehearsal, traces, memory
            )
        _store(blocks, settings.kernel_kappa, encoding.basis, encoding.best, traces, memory)
    return memory


@kernel
def _encode(
    blocks: tuple[int, int],
    all_colours: np.ndarray,
    all_draws: Draws,
    settings: Settings,
    workspace: _Workspace,
    all_traces: _Traces,
    memory: Memory,
) -> None:
    colours, draws, traces = as_lanes(all_colours), as_lanes(all_draws), as_lanes(all_traces)
    basis, best, ascent, samples, seen = as_lanes(workspace)
    n_items, size, kappa = colours.shape[1], settings.n_inducing, settings.kernel_kappa
    precision = 1 / (n_items * settings.noise_variance)
    for block in range(blocks[0], blocks[1]):
        inducing = as_lanes(memory.inducing)[block]
        for i in range(size):
            inducing[i] = (draws.rotation[block % len(draws.rotation)] + i) * (2 * np.pi / size)
        for item in range(n_items):
            noise = draws.sensory[(block * n_items + item) % len(draws.sensory)]
            for j in range(len(noise)):
                colour = colours[block, item] + settings.sensory_sd * noise[j]
                samples.cos[item, j], samples.sin[item, j] = cos_sin(colour)
                bump = exp2(-0.5 * LOG2_E * noise[j] * noise[j])
                samples.y[item, j] = settings.bump_height * bump
        for epoch in range(settings.encoding_epochs + 1):
            bound.place(inducing, kappa, basis)
            _clear(ascent.gradient)
            for item in range(n_items):
                y = samples.y[item]
                bound.project(basis, samples.cos[item], samples.sin[item], kappa, seen)
                if epoch < settings.encoding_epochs:
                    bound.add_gradient(basis, seen, y, precision, best, ascent.gradient)
                else:
                    _learn(seen, y, precision, 1.0, traces, block - blocks[0], item)
            if epoch < settings.encoding_epochs:
                _adam(inducing, ascent, settings.encoding_rate, epoch)


@kernel
def _maintain(
    blocks: tuple[int, int],
    cued: int,
    all_draws: Draws,
    settings: Settings,
    workspace: _Workspace,
    all_rehearsal: _Rehearsal,
    all_traces: _Traces,
    memory: Memory,
) -> None:
    draws, traces, rehearsal = as_lanes(all_draws), as_lanes(all_traces), as_lanes(all_rehearsal)
    basis, best, ascent, samples, seen = as_lanes(workspace)
    (n_items, n_samples), kappa = samples.y.shape, settings.kernel_kappa
    cos, sin, weight = samples.cos[0], samples.sin[0], as_lanes(memory.weight)
    for block in range(blocks[0], blocks[1]):
        inducing, slot = as_lanes(memory.inducing)[block], block - blocks[0]
        bound.place(inducing, kappa, basis)
        for count in range(settings.maintenance_steps):
            row = block * settings.maintenance_steps + count
            for j in range(n_samples):
                turns = (draws.phase[row % len(draws.phase)] + j) / n_samples
                cos[j], sin[j] = cos_sin(2 * np.pi * turns)
            bound.project(basis, cos, sin, kappa, seen)
            for item in range(n_items):
                bound.condition(traces.gram[slot, item], traces.evidence[slot, item], 1.0, best)
                noise = draws.rehearsal[(row * n_items + item) % len(draws.rehearsal)]
                _synthesise(seen.features, best, noise, samples.y[item])
                rehearsal.weights[item] = 1 / n_items
            if cued >= 0:
                _adapt_weights(basis, seen, samples.y, cued, settings, best, ascent, rehearsal)
            _clear(ascent.gradient)
            for item in range(n_items):
                y, precision = samples.y[item], rehearsal.weights[item] / settings.noise_variance
                bound.add_gradient(basis, seen, y, precision, best, ascent.gradient)
                _learn(seen, y, precision, settings.natural_rate, traces, slot, item)
                gap = rehearsal.weights[item] - weight[block, item]
                weight[block, item] += settings.natural_rate * gap
            _adam(inducing, ascent, settings.maintenance_rate, count)
            _carry_over(inducing, kappa, basis, rehearsal, traces.gram[slot], traces.evidence[slot])


@kernel
def _store(
    blocks: tuple[int, int],
    kappa: float,
    all_basis: Basis,
    all_best: Posterior,
    all_traces: _Traces,
    all_memory: Memory,
) -> None:
    basis, best, traces = as_lanes(all_basis), as_lanes(all_best), as_lanes(all_traces)
    inducing, coefficients, strength, _ = as_lanes(all_memory)
    for slot, block in enumerate(range(blocks[0], blocks[1])):
        bound.place(inducing[block], kappa, basis)
        for item in range(coefficients.shape[1]):
            bound.condition(traces.gram[slot, item], traces.evidence[slot, item], 1.0, best)
            matrices.apply(basis.whiten.T, best.mean, coefficients[block, item])
            strength[block, item] = np.sqrt(matrices.dot(best.mean, best.mean))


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
def _adapt_weights(
    basis: Basis,
    seen: Projection,
    y: LaneArray,
    cued: int,
    settings: Settings,
    best: Posterior,
    ascent: _Ascent,
    rehearsal: _Rehearsal,
) -> None:
    """The softmax of delta-pi x delta-m. Every uncued item has the same delta-pi."""
    n_items, n_samples = y.shape
    _clear(ascent.gradient)
    relevance = 0.0
    for turn in range(n_items):
        item = (cued + turn) % n_items
        bound.add_gradient(basis, seen, y[item], 1 / settings.noise_variance, best, ascent.gradient)
        change = np.sqrt(matrices.dot(ascent.gradient, ascent.gradient)) / n_samples
        if turn == 0:
            relevance = change
    lead = (relevance - settings.baseline_relevance) * change / settings.temperature
    # The odds of an uncued item against the cued one, held below float32's overflow.
    odds = exp2(-max(lead * LOG2_E, -60.0))
    for item in range(n_items):
        rehearsal.weights[item] = (1.0 if item == cued else odds) / (1.0 + (n_items - 1) * odds)


@step
def _learn(
    seen: Projection,
    y: LaneArray,
    precision: Lanes,
    rate: float,
    traces: _Traces,
    slot: int,
    item: int,
) -> None:
    """A natural-gradient step of q(u) toward its optimum. A rate of 1 replaces it."""
    gram, evidence = traces.gram[slot, item], traces.evidence[slot, item]
    for i in range(len(gram)):
        target = precision * matrices.dot(seen.features[i], y)
        evidence[i] = target if rate == 1 else evidence[i] + rate * (target - evidence[i])
        for j in range(len(gram)):
            target = precision * seen.gram[i, j]
            gram[i, j] = target if rate == 1 else gram[i, j] + rate * (target - gram[i, j])


@step
def _carry_over(
    inducing: LaneArray,
    kappa: float,
    basis: Basis,
    rehearsal: _Rehearsal,
    grams: LaneArray,
    evidences: LaneArray,
) -> None:
    """Move `basis` to the new inducing points, and project each item's q(u) onto them."""
    carry, spare, before, size = rehearsal.carry, rehearsal.spare, rehearsal.before, len(inducing)
    for i in range(size):
        before.cos[i], before.sin[i] = basis.cos[i], basis.sin[i]
        for j in range(size):
            before.whiten[i, j] = basis.whiten[i, j]
    bound.place(inducing, kappa, basis)
    for i in range(size):
        for j in range(size):
            carry[i, j] = bound.similarity(
                kappa, basis.cos[i], basis.sin[i], before.cos[j], before.sin[j]
            )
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
    for i in range(len(inducing)):
        if count == 0:
            momentum[i] = scale[i] = 0.0
        momentum[i] += first_rate * (gradient[i] - momentum[i])
        scale[i] += second_rate * (gradient[i] * gradient[i] - scale[i])
        inducing[i] += rate * momentum[i] / (np.sqrt(scale[i]) + ADAM_EPSILON)


@step
def _clear(vector: LaneArray) -> None:
    for i in range(len(vector)):
        vector[i] = 0.0
