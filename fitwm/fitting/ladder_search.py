"""The best estimates at each rung of the capacity ladder."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fitwm.fitting.likelihood import SEARCH, Likelihood
from fitwm.fitting.noisy_search import Cloud, explore
from fitwm.fitting.smooth_search import DOUBLE, SINGLE, SmoothSearch
from fitwm.fitting.space import Estimates
from fitwm.models.contract import ExactModel, Floats

CONTENDING = 8.0  # nats below the best rung; a rung further down carries no weight


class Rung(NamedTuple):
    estimates: dict[str, float]
    log_lik: float  # as the search saw it: too noisy and too high to report


def search_ladder(likelihood: Likelihood, start: Estimates | None = None) -> list[Rung]:
    """One rung if no capacity is free. With `start`, a quick search from those estimates."""
    spec = likelihood.spec
    capacities: list[dict[str, float]] = [{}]
    if spec.capacity and spec.capacity.name not in spec.pinned:
        capacities = [{spec.capacity.name: rung} for rung in spec.ladder]
    if isinstance(likelihood.model, ExactModel):
        return [_exact(likelihood, likelihood.model, capacity, start) for capacity in capacities]
    return _simulated(likelihood, capacities, start)


def _exact(
    likelihood: Likelihood, model: ExactModel, capacity: Estimates, start: Estimates | None
) -> Rung:
    space = likelihood.smooth
    search = SmoothSearch(likelihood.curve(capacity, ()), space, DOUBLE)
    boxes = space.boxes(model.regions(likelihood.table))
    if start is None:
        start = likelihood.first_guess(model) or None
    if start is None or len(boxes) > 1:
        peak = search.best(boxes, model.n_starts)
    else:
        peak = search.climb(space.point(start), space.cube)
    return Rung({**capacity, **space.estimates(peak.point)}, peak.log_lik)


class _SimulatedRung:
    """The noisy parameters are searched outside, and the smooth ones on each simulation."""

    def __init__(
        self, likelihood: Likelihood, capacity: Estimates, cloud: Cloud, smooth: Floats | None
    ) -> None:
        self.likelihood, self.capacity, self.cloud, self.smooth = (
            likelihood,
            capacity,
            cloud,
            smooth,
        )

    def log_lik(self, point: Floats, effort: float = 1.0) -> float:
        likelihood = self.likelihood
        estimates = {**self.capacity, **likelihood.noisy.estimates(point)}
        curve = likelihood.curve(estimates, (SEARCH,), effort)
        search = SmoothSearch(curve, likelihood.smooth, SINGLE)
        cube = likelihood.smooth.cube
        peak = search.best([cube], 1) if self.smooth is None else search.climb(self.smooth, cube)
        self.smooth = peak.point
        return peak.log_lik

    def neighbour(self, capacity: Estimates) -> "_SimulatedRung":
        cloud = Cloud(self.cloud.centre, self.cloud.shape)
        return _SimulatedRung(self.likelihood, capacity, cloud, self.smooth)

    def result(self) -> Rung:
        noisy, smooth = self.likelihood.noisy, self.likelihood.smooth
        if len(noisy) and len(smooth):
            self.log_lik(self.cloud.centre)
        assert self.smooth is not None
        estimates = {**noisy.estimates(self.cloud.centre), **smooth.estimates(self.smooth)}
        return Rung({**self.capacity, **estimates}, self.cloud.height)


def _simulated(
    likelihood: Likelihood, capacities: list[dict[str, float]], start: Estimates | None
) -> list[Rung]:
    """Walk outward from a middle rung, each from its neighbour's peaks; then polish the best."""
    rng, middle = likelihood.rng(SEARCH, 1), (len(capacities) - 1) // 3
    peaks: dict[int, list[_SimulatedRung]] = {}
    best = -np.inf

    def roughly(height: float, gain: float) -> bool:
        return gain < 0.7 + 0.05 * max(best - height, 0) if len(peaks) else gain < 0.4

    for index in [*range(middle, -1, -1), *range(middle + 1, len(capacities))]:
        if index == middle:
            found = _first_peaks(likelihood, capacities[index], start, rng)
        else:
            previous = peaks[index + 1 if index < middle else index - 1]
            found = [peak.neighbour(capacities[index]) for peak in previous]
        for peak in found:
            peak.cloud.climb(peak.log_lik, rng, roughly, max_rounds=8)
        top, *rest = sorted(found, key=_height, reverse=True)
        peaks[index] = [top, *(peak for peak in rest if not top.cloud.covers(peak.cloud.centre))]
        best = max(best, _height(top))
    if start is None and len(likelihood.noisy):
        _borrow(peaks, rng)
        for found in peaks.values():
            floor = max(best - CONTENDING, max(map(_height, found)) - CONTENDING / 3)
            for peak in found:
                if _height(peak) >= floor:
                    _polish(peak, rng)
        _borrow(peaks, rng)
    return [max(peaks[index], key=_height).result() for index in range(len(capacities))]


def _borrow(peaks: dict[int, list[_SimulatedRung]], rng: np.random.Generator) -> None:
    """Try each rung at its neighbours' peaks, in case its own search stalled on a lower one."""
    order = sorted(peaks)
    for source, target in [*pairwise(order[::-1]), *pairwise(order)]:
        theirs, own = (max(peaks[index], key=_height) for index in (source, target))
        borrowed = theirs.neighbour(own.capacity)
        if borrowed.log_lik(borrowed.cloud.centre) > _height(own) + 1:
            borrowed.cloud.climb(borrowed.log_lik, rng, lambda _, gain: gain < 0.3, max_rounds=4)
            peaks[target].append(borrowed)


def _height(peak: _SimulatedRung) -> float:
    return peak.cloud.height


def _first_peaks(
    likelihood: Likelihood, capacity: Estimates, start: Estimates | None, rng: np.random.Generator
) -> list[_SimulatedRung]:
    noisy = likelihood.noisy
    smooth = None if start is None else likelihood.smooth.point(start)
    boxes = noisy.boxes(likelihood.model.regions(likelihood.table))
    if not len(noisy) or (start is not None and len(boxes) == 1):
        return [_SimulatedRung(likelihood, capacity, Cloud(noisy.point(start or {})), smooth)]
    peaks = [_SimulatedRung(likelihood, capacity, Cloud(noisy.point({})), smooth) for _ in boxes]
    for peak, box in zip(peaks, boxes, strict=True):
        peak.cloud.centre = explore(peak.log_lik, noisy.point(start or {}), box, rng)
    return peaks


def _polish(rung: _SimulatedRung, rng: np.random.Generator) -> None:
    gains: list[float] = []

    def settled(height: float, gain: float) -> bool:
        gains.append(gain)
        return len(gains) > 1 and sum(gains[-2:]) < 0.3

    rung.cloud.climb(lambda point: rung.log_lik(point, effort=2), rng, settled, max_rounds=6)
