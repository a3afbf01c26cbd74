"""The best estimates at each rung of the capacity ladder."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from fitwm.inference.gaussian import moments
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.posterior import Pool
from fitwm.inference.proposal import tempered
from fitwm.inference.smooth_search import SmoothSearch
from fitwm.inference.space import Estimates, Space
from fitwm.inference.surface import Surface
from fitwm.models.contract import ExactModel, Floats

WEIGHTLESS = 5.0  # nats below the best rung; the weight is then under 1% of the best's
MOST_CASES = 16
SURFACE_POINTS = 220
SURFACE_ROUNDS = 3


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
    cases = [dict.fromkeys(names, rung) for rung in ([] if pools else ladder)]
    for draw in best_draws(likelihood, pools, 100) if pools else ():
        if (case := {name: draw[name] for name in names}) not in cases:
            cases.append(case)
    return cases[: MOST_CASES // 2 if pools else None]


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
        peaks = search.peaks(boxes, model.n_starts, likelihood.rng(Stream.STARTS))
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
    for draw in best_draws(likelihood, pools, (model.n_starts + 3) // 4):
        capacity = {column: draw[column] for column in likelihood.capacities}
        search = SmoothSearch(likelihood, capacity)
        known = found.get(key := tuple(capacity.values()), Rung({}, -np.inf))
        peak = search.climb(space.point(draw), space.cube)
        if peak.log_lik > known.log_lik + search.precision.tolerance:
            found[key] = Rung({**capacity, **space.estimates(peak.point)}, peak.log_lik)
    return list(found.values())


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
        effort = float(pool.noise.efforts(likelihood, likelihood.place_of(rung.estimates)[None])[0])
        is_poor = rung.log_lik < top - 2 * WEIGHTLESS
        search = SmoothSearch(likelihood, rung.estimates, space, rng, 1.0 if is_poor else effort)
        search.precision = search.precision._replace(tolerance=1.0 if is_poor else 0.02)
        peak = search.climb(space.point(rung.estimates), space.cube)
        polished.append(Rung(rung.estimates | space.estimates(peak.point), peak.log_lik))
    return polished


def _height(rung: Rung) -> float:
    return rung.log_lik


def _best_draw(draws: list[dict[str, float]], log_lik: Floats, case: Estimates) -> Rung:
    """At this rung or, failing that, the best of all."""
    here = np.array([all(draw[name] == rung for name, rung in case.items()) for draw in draws])
    heights = np.where(here, log_lik, -np.inf)
    best = heights.argmax() if heights.max() > log_lik.max() - 4 * WEIGHTLESS else log_lik.argmax()
    return Rung({**draws[best], **case}, heights.max())


def _smoothed_maxima(
    likelihood: Likelihood,
    pool: Pool,
    draws: list[dict[str, float]],
    cases: list[dict[str, float]],
    rng: np.random.Generator,
) -> list[Rung]:
    """Climb a smooth surface through the draws, draw more round its tops, and climb again."""
    space, names = likelihood.space, likelihood.capacities

    def located(estimates: Estimates) -> Floats:
        return np.r_[space.point(estimates), np.log([estimates[name] for name in names])]

    def estimates_of(point: Floats) -> dict[str, float]:
        rungs = np.rint(np.exp(point[len(space) :])).astype(int).tolist()
        return dict(zip(names, rungs, strict=True)) | space.estimates(point[: len(space)])

    top = np.sort(pool.log_lik)[-min(10, len(draws))]
    # A random few of the good draws, and the best at each rung. The best of all are lucky.
    order = np.argsort(np.minimum(pool.log_lik, top - WEIGHTLESS) + rng.random(len(draws)))
    best_of_each = [pool.log_lik[:0].astype(int)] + [
        np.argsort(
            np.where(
                [all(d[n] == r for n, r in case.items()) for d in draws], pool.log_lik, -np.inf
            )
        )[-3:]
        for case in cases
    ]
    chosen = np.unique(np.concatenate([order[-SURFACE_POINTS:], *best_of_each]))
    points, x, y = (
        np.array([located(draws[k]) for k in chosen]),
        pool.x[chosen],
        pool.log_lik[chosen],
    )
    spread = moments(points[:, : len(space)], tempered(y, len(y) / 3))
    fixed = np.array([located({**draws[0], **case})[len(space) :] for case in cases])
    lengths = None
    for remaining in range(SURFACE_ROUNDS, -1, -1):
        variances = pool.noise.variance(likelihood, x) / pool.noise.efforts(likelihood, x)
        variances = np.minimum(variances, 4)
        # Far below the top, only the rough height matters. A noisy log is low by half its variance.
        drop = np.minimum(top - y - variances / 2, 1e6)
        far = np.maximum(drop / WEIGHTLESS, 1)
        heights = -np.minimum(drop, WEIGHTLESS) - WEIGHTLESS * np.log(far)
        surface = Surface(
            points, heights, variances + 0.02 + np.maximum(drop, 0) ** 2 / far**2 / 25, lengths
        )
        lengths = surface.lengths
        starts = []
        for rungs in fixed:
            moved = np.column_stack([points[:, : len(space)], np.tile(rungs, (len(points), 1))])
            starts.append(moved[surface(moved).argmax()])
        tops = surface.climb(np.array(starts), len(space))
        found = surface(tops)
        if not remaining:
            break
        # Each rung gets a point, and those near the best get most of a round.
        shares = np.exp((found - found.max()) / 2)
        counts = 1 + np.rint(
            6 * (len(space) + 2) * likelihood.spec.effort * shares / shares.sum()
        ).astype(int)
        new = tops.repeat(counts, axis=0)
        jitter = spread._replace(
            mean=0 * spread.mean, covariance=spread.covariance / 6 + 1e-5 * np.eye(len(space))
        )
        new[:, : len(space)] = np.clip(
            new[:, : len(space)]
            + jitter.draw(rng, len(new)) * (counts.repeat(counts) > 1)[:, None],
            0,
            1,
        )
        more = np.array(
            [
                [
                    axis.place(estimates_of(p)[c])
                    for c, axis in zip(pool.columns, likelihood.axes, strict=True)
                ]
                for p in new
            ]
        )
        points, x = np.r_[points, new], np.r_[x, more]
        y = np.r_[y, likelihood.log_lik(more, rng, pool.noise.efforts(likelihood, more))]
    return [
        Rung(estimates_of(point), top + height) for point, height in zip(tops, found, strict=True)
    ]
