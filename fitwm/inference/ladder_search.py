"""The best estimates at each rung of the capacity ladder."""

from itertools import chain, pairwise, product
from typing import NamedTuple

import numpy as np

from fitwm.inference.hill import Hill
from fitwm.inference.likelihood import SEARCH, Likelihood
from fitwm.inference.noisy_search import Cloud
from fitwm.inference.smooth_search import DOUBLE, SmoothSearch
from fitwm.inference.space import Estimates
from fitwm.models.contract import ExactModel, SimulatedModel

# Drops in nats. A hill's height at one rung is its promise at the next.
CONTENDING = 8.0  # below the best rung; further down, a rung keeps one hill and is scored cheaply
PROMISING = 5.0  # below the best rung; a hill further down gets the least effort
SECOND_HILL = 6.0  # below its rung's highest hill; a hill further down is left behind
RESTARTED = 2.0  # below the best rung
POLISHED = 1.2  # below the best rung, for each noisy axis
WALKING_EFFORT, POLISHING_EFFORT = 1.0, 1.5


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
    assert isinstance(likelihood.model, SimulatedModel)
    return _simulated(likelihood, likelihood.model, capacities, start)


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


def _simulated(
    likelihood: Likelihood,
    model: SimulatedModel,
    capacities: list[dict[str, float]],
    start: Estimates | None,
) -> list[Rung]:
    rng = likelihood.rng(SEARCH, 1)
    hills = _walk(likelihood, model, capacities, start, rng)
    if start is None:
        steered = model.steered and len(likelihood.smooth)
        if steered:
            _restart(hills, rng)
        if len(likelihood.noisy):
            _borrow(hills, rng)
        if steered or len(likelihood.noisy):
            _polish(list(chain(*hills.values())), rng)
    tops = [max(hills[index], key=_height) for index in range(len(capacities))]
    return [Rung(top.estimates(), top.height) for top in tops]


def _walk(
    likelihood: Likelihood,
    model: SimulatedModel,
    capacities: list[dict[str, float]],
    start: Estimates | None,
    rng: np.random.Generator,
) -> dict[int, list[Hill]]:
    """Each rung's hills, highest first. Outward from a middle rung, each from its neighbour's."""
    middle = (len(capacities) - 1) // 3
    # With more axes, a hill's top may lie further above what has been seen of it.
    doubt = max(len(likelihood.noisy), 1)
    hills: dict[int, list[Hill]] = {}
    best = -np.inf

    def roughly(height: float, gain: float) -> bool:
        return gain < 0.5 + 0.2 * max(best - height, 0)

    for index in [*range(middle, -1, -1), *range(middle + 1, len(capacities))]:
        if index == middle:
            found = _first_hills(likelihood, model, capacities[index], start, rng)
        else:
            previous = hills[index + 1 if index < middle else index - 1]
            found = [hill.at(capacities[index]) for hill in previous]
        lead = max(map(_height, found))
        best = max(best, lead)
        floor = min(lead, max(lead - doubt * SECOND_HILL, best - doubt * CONTENDING))
        found = [hill for hill in found if hill.height >= floor]
        for hill in found:
            promising = hill.height >= max(best - PROMISING, lead - doubt * SECOND_HILL / 2)
            effort = max(model.min_effort, WALKING_EFFORT * promising)
            hill.climb(effort, rng, roughly, max_rounds=8)
        top, *rest = sorted(found, key=_height, reverse=True)
        hills[index] = [top, *(hill for hill in rest if not top.cloud.covers(hill.cloud.centre))]
        best = max(found[0].height for found in hills.values())
    return hills


def _polish(hills: list[Hill], rng: np.random.Generator) -> None:
    """With more axes the walk stops further from each top, so more hills get more rounds."""
    best = max(map(_height, hills))
    for hill in hills:
        n_axes = max(len(hill.cloud.centre), 1)
        if hill.height >= best - POLISHED * n_axes:
            effort = max(hill.model.min_effort, POLISHING_EFFORT)
            hill.climb(effort, rng, lambda _, gain: gain < 0.2, max_rounds=2 * n_axes - 1)


def _restart(hills: dict[int, list[Hill]], rng: np.random.Generator) -> None:
    """A steered climb stays on its own hill, so the best rungs also try a low and a high start."""
    best = max(found[0].height for found in hills.values())
    for found, place in product(hills.values(), (0.35, 0.7)):
        if found[0].height > best - RESTARTED and (other := found[0].restarted(place)):
            other.climb(1.0, rng, lambda _, gain: gain < 0.5, max_rounds=3)
            found.append(other)


def _borrow(hills: dict[int, list[Hill]], rng: np.random.Generator) -> None:
    """Try each rung at a higher neighbour's top, in case its own search is on a lower hill."""
    order = sorted(hills)
    for source, target in [*pairwise(order[::-1]), *pairwise(order)]:
        theirs, own = (max(hills[index], key=_height) for index in (source, target))
        centre = theirs.cloud.centre
        if theirs.height < own.height or any(hill.cloud.covers(centre) for hill in hills[target]):
            continue
        borrowed = theirs.at(own.capacity)
        if borrowed.log_lik(centre, 1.0) > own.height - 1.5:
            borrowed.climb(1.0, rng, lambda _, gain: gain < 0.7, max_rounds=2 * len(centre))
            hills[target].append(borrowed)


def _height(hill: Hill) -> float:
    return hill.height


def _first_hills(
    likelihood: Likelihood,
    model: SimulatedModel,
    capacity: Estimates,
    start: Estimates | None,
    rng: np.random.Generator,
) -> list[Hill]:
    noisy, known = likelihood.noisy, start or {}
    first_guess, boxes = noisy.point(known), noisy.boxes(model.regions(likelihood.table))
    smooth = likelihood.smooth.given(known).point(known)
    if model.steered and start is None:  # the defaults may lie at an end of the range
        smooth = np.full_like(smooth, 0.5)
    if not len(noisy) or (start is not None and len(boxes) == 1):
        return [Hill(likelihood, capacity, Cloud(first_guess), smooth)]
    hills = [Hill(likelihood, capacity, Cloud(first_guess), smooth) for _ in boxes]
    for hill, box in zip(hills, boxes, strict=True):
        hill.explore(first_guess, box, rng)
    return hills
