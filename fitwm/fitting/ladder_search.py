"""The best estimates at each rung of the capacity ladder."""

from typing import NamedTuple

import numpy as np

from fitwm.fitting.likelihood import Likelihood
from fitwm.fitting.noisy_search import Cloud, explore
from fitwm.fitting.smooth_search import DOUBLE, SINGLE, SmoothSearch
from fitwm.fitting.space import Estimates
from fitwm.models.contract import ExactModel, Floats

SEARCH = 0  # one random stream serves the whole search, so that neighbouring points share noise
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
    regions = model.regions(likelihood.table)
    if start is None or len(regions) > 1:
        peak = search.best(regions, model.n_starts)
    else:
        peak = search.climb(space.point(start))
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
        peak = search.best([{}], 1) if self.smooth is None else search.climb(self.smooth)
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
    """Walk outward from a middle rung, each from its neighbour's peak; then polish the best."""
    rng, thorough = likelihood.rng(SEARCH, 1), start is None
    middle = (len(capacities) - 1) // 3
    first = _SimulatedRung(
        likelihood,
        capacities[middle],
        Cloud(likelihood.noisy.point(start or {})),
        None if start is None else likelihood.smooth.point(start),
    )
    if thorough and len(likelihood.noisy):
        first.cloud.centre = explore(first.log_lik, first.cloud.centre, rng)
    rungs, best = {middle: first}, -np.inf

    def roughly(height: float, gain: float) -> bool:
        return gain < 1 + 0.15 * max(best - height, 0) if np.isfinite(best) else gain < 0.5

    for index in [*range(middle, -1, -1), *range(middle + 1, len(capacities))]:
        if index != middle:
            rungs[index] = rungs[index - np.sign(index - middle)].neighbour(capacities[index])
        rungs[index].cloud.climb(rungs[index].log_lik, rng, roughly, max_rounds=10)
        best = max(best, rungs[index].cloud.height)
    for rung in rungs.values() if thorough else ():
        if rung.cloud.height > best - CONTENDING:
            _polish(rung, rng)
    return [rungs[index].result() for index in range(len(capacities))]


def _polish(rung: _SimulatedRung, rng: np.random.Generator) -> None:
    gains: list[float] = []

    def settled(height: float, gain: float) -> bool:
        gains.append(gain)
        return len(gains) > 1 and sum(gains[-2:]) < 0.3

    rung.cloud.climb(lambda point: rung.log_lik(point, effort=2), rng, settled, max_rounds=6)
