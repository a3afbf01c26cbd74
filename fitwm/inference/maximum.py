"""The best estimates at each rung of the capacity ladder."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from fitwm.design.space import Estimates, Space
from fitwm.inference.gaussian import Gaussian, moments, normalised
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.posterior import Pool
from fitwm.inference.proposal import tempered
from fitwm.inference.smooth_search import SmoothSearch
from fitwm.inference.surface import Surface, good_points
from fitwm.models.contract import ExactModel, Floats

WEIGHTLESS = 5.0  # nats below the best rung; the weight is then under 1% of the best's
MOST_CASES = 16
SURFACE_ROUNDS, POINTS_PER_SIDE = 4, 4


class Rung(NamedTuple):
    """`log_lik` is as the search saw it: if simulated, too noisy and too high to report."""

    estimates: dict[str, float]
    log_lik: float
    others: tuple[dict[str, float], ...] = ()  # lower peaks that were met on the way


def rungs_to_try(likelihood: Likelihood, pools: Sequence[Pool] = ()) -> list[dict[str, float]]:
    """The whole ladder. If the capacity varies by condition, the likeliest combinations."""
    names, ladder = likelihood.capacities, likelihood.spec.ladder
    if len(names) <= 1 or len(ladder) ** len(names) <= MOST_CASES:
        return [
            dict(zip(names, rungs, strict=True)) for rungs in product(ladder, repeat=len(names))
        ]
    cases: list[dict[str, float]] = [
        dict.fromkeys(names, rung) for rung in ([] if pools else ladder)
    ]
    for draw in best_draws(likelihood, pools, 100) if pools else ():
        if (case := _at_rungs(likelihood, draw)) not in cases:
            cases.append(case)
    return cases[: MOST_CASES // 2 if pools else None]


def _at_rungs(likelihood: Likelihood, draw: Estimates) -> dict[str, float]:
    ladder = likelihood.spec.ladder
    return {name: min(ladder, key=lambda n: abs(n - draw[name])) for name in likelihood.capacities}


def best_draws(likelihood: Likelihood, pools: Sequence[Pool], n: int) -> list[dict[str, float]]:
    """Each block's best draws, side by side."""
    x = np.empty((min(n, *(len(pool.x) for pool in pools)), len(likelihood.columns)))
    for pool in pools:
        columns = [likelihood.columns.index(column) for column in pool.columns]
        x[:, columns] = pool.x[np.argsort(-pool.log_lik)[: len(x)]]
    return likelihood.estimates_at(x)


def exact_maximum(
    likelihood: Likelihood, capacity: Estimates, start: Estimates | None = None
) -> Rung:
    """By L-BFGS-B from several starts or, if there is a `start` and one region, from that alone."""
    model, space = likelihood.model, likelihood.space
    assert isinstance(model, ExactModel)
    search = SmoothSearch(likelihood, capacity)
    boxes = space.boxes(model.regions(likelihood.table))
    start = start or likelihood.first_guess()
    if not start or len(boxes) > 1:
        n_starts = model.starts_for(likelihood.table)
        peaks = search.peaks(boxes, n_starts, likelihood.rng(Stream.STARTS))
    else:
        peaks = [search.climb(space.point(start), space.cube)]
    best, *others = ({**capacity, **space.estimates(peak.point)} for peak in peaks)
    near = [peak.log_lik > peaks[0].log_lik - WEIGHTLESS for peak in peaks[1:]]
    return Rung(
        best, peaks[0].log_lik, tuple(one for one, ok in zip(others, near, strict=True) if ok)
    )


def climbed_from_draws(
    likelihood: Likelihood, pools: Sequence[Pool], rungs: list[Rung]
) -> list[Rung]:
    """The sampler may have found a higher hill than the starts did."""
    model, space = likelihood.model, likelihood.space
    assert isinstance(model, ExactModel)
    found = {tuple(rung.estimates[c] for c in likelihood.capacities): rung for rung in rungs}
    for draw in best_draws(likelihood, pools, (model.starts_for(likelihood.table) + 3) // 4):
        capacity = _at_rungs(likelihood, draw)
        search = SmoothSearch(likelihood, capacity)
        known = found.get(key := tuple(capacity.values()), Rung({}, -np.inf))
        peak = search.climb(space.point(draw), space.cube)
        if peak.log_lik > known.log_lik + search.precision.tolerance:
            found[key] = Rung({**capacity, **space.estimates(peak.point)}, peak.log_lik)
    return list(found.values())


def between_rungs(likelihood: Likelihood, rung: Rung) -> Rung:
    """For a capacity that need not be whole: the top near this rung."""
    space = Space(likelihood.own)
    peak = SmoothSearch(likelihood, {}, space).climb(space.point(rung.estimates), space.cube)
    return Rung(space.estimates(peak.point), peak.log_lik)


def simulated_maxima(likelihood: Likelihood, pools: Sequence[Pool]) -> list[Rung]:
    """From the posterior's own draws. The best of them is mostly luck, so they are smoothed."""
    cases = rungs_to_try(likelihood, pools)
    if not pools:
        return [Rung({}, 0.0)]
    if len(pools) > 1:
        blocks = zip(likelihood.blocks, pools, strict=True)
        tops = [max(simulated_maxima(b, [pool]), key=_height) for (_, b), pool in blocks]
        estimates = {column: value for top in tops for column, value in top.estimates.items()}
        return [Rung(estimates, sum(map(_height, tops)))]
    [pool] = pools
    draws, rng = likelihood.estimates_at(pool.x), likelihood.rng(Stream.MAXIMUM)
    readouts = {
        c for c, is_readout in zip(pool.columns, likelihood.is_readout, strict=True) if is_readout
    }
    if set(likelihood.space.columns) - readouts:
        rungs = _smoothed_maxima(likelihood, pool, draws, cases, rng)
    else:
        rungs = [_best_draw(draws, pool.log_lik, case) for case in cases]
    if not readouts:
        return rungs
    space = Space(lv for lv in likelihood.space.levels if readouts & set(lv.columns))
    top, polished = max(map(_height, rungs)), []
    for rung in rungs:
        [effort] = pool.noise.efforts(likelihood, likelihood.place_of(rung.estimates)[None])
        is_poor = rung.log_lik < top - 2 * WEIGHTLESS
        search = SmoothSearch(likelihood, rung.estimates, space, rng, 1.0 if is_poor else effort)
        search.precision = search.precision._replace(tolerance=1.0 if is_poor else 0.02)
        peak = search.climb(space.point(rung.estimates), space.cube)
        polished.append(Rung(rung.estimates | space.estimates(peak.point), peak.log_lik))
    return polished


def _height(rung: Rung) -> float:
    return rung.log_lik


def _is_at(draws: list[dict[str, float]], case: Estimates) -> np.ndarray:
    return np.array([all(draw[name] == rung for name, rung in case.items()) for draw in draws])


def _best_draw(draws: list[dict[str, float]], log_lik: Floats, case: Estimates) -> Rung:
    """At this rung or, failing that, the best of all."""
    heights = np.where(_is_at(draws, case), log_lik, -np.inf)
    best = heights.argmax() if heights.max() > log_lik.max() - 4 * WEIGHTLESS else log_lik.argmax()
    return Rung({**draws[best], **case}, heights.max())


def _smoothed_maxima(
    likelihood: Likelihood,
    pool: Pool,
    draws: list[dict[str, float]],
    cases: list[dict[str, float]],
    rng: np.random.Generator,
) -> list[Rung]:
    """Climb a smooth surface through the draws, draw more round its tops, and climb again.

    A point is a place in the unit cube, followed by the log capacities.
    """
    space, names, size = likelihood.space, likelihood.capacities, len(likelihood.space)

    def estimates_of(point: Floats) -> dict[str, float]:
        rungs = np.rint(np.exp(point[size:])).astype(int).tolist()
        return dict(zip(names, rungs, strict=True)) | space.estimates(point[:size])

    at_rungs = [np.argsort(np.where(_is_at(draws, c), pool.log_lik, -np.inf))[-3:] for c in cases]
    chosen = np.unique(np.concatenate([good_points(pool.log_lik, rng), *at_rungs]))
    points = np.array(
        [[*space.point(draws[k]), *np.log([draws[k][n] for n in names])] for k in chosen]
    )
    y, variances = pool.log_lik[chosen], pool.noise.remaining(likelihood, pool.x[chosen])
    spread = moments(points[:, :size], tempered(y, len(y) / 3)).covariance
    jitter = Gaussian(np.zeros(size), spread / 6 + 1e-5 * np.eye(size))
    rungs = np.log([[case[name] for name in names] for case in cases])
    surface = Surface(points, y, variances)
    for _ in range(SURFACE_ROUNDS):
        tops = _tops(surface, points[:, :size], rungs)
        # Each rung gets a cheap point, and those near the best get the rest of a round.
        shares = normalised(surface(tops) / 2)
        counts = np.rint(POINTS_PER_SIDE * (size + 2) * likelihood.spec.effort * shares).astype(int)
        near = tops.repeat(counts, axis=0)
        near[:, :size] = np.clip(near[:, :size] + jitter.draw(rng, len(near)), 0, 1)
        new = np.r_[near, tops[counts == 0]]
        x = np.array([likelihood.place_of(estimates_of(point), in_tails=False) for point in new])
        efforts = pool.noise.efforts(likelihood, x)
        efforts[len(near) :] = np.minimum(efforts[len(near) :], 1)
        points, y = np.r_[points, new], np.r_[y, likelihood.log_lik(x, rng, efforts)]
        variances = np.r_[variances, (pool.noise.variance(likelihood, x) / efforts).sum(axis=1)]
        surface = Surface(points, y, variances, surface.metric)
    # The last tops have not been tried, so they must win by more than the surface's own doubt.
    places = np.r_[points, tops, _tops(surface, points[:, :size], rungs)][:, :size]
    tops = _best_at(surface, places, rungs, caution=1.0)
    return [
        Rung(estimates_of(top), height) for top, height in zip(tops, surface(tops), strict=True)
    ]


def _best_at(surface: Surface, places: Floats, rungs: Floats, caution: float = 0.0) -> Floats:
    moved = [np.column_stack([places, np.tile(rung, (len(places), 1))]) for rung in rungs]
    return np.array([own[surface(own, caution).argmax()] for own in moved])


def _tops(surface: Surface, places: Floats, rungs: Floats) -> Floats:
    return surface.climb(_best_at(surface, places, rungs), places.shape[1])
