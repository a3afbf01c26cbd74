"""Maximising a smooth likelihood with SciPy, from several starts."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, minimize

from fitwm.design.coded import Indices
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.maximum.space import Box, Space, Top
from fitwm.models.contract import ExactModel, Floats, Model

MAX_STARTS = 10
BATCH = 128
# For a model that asks for many starts and takes batches:
RUGGED_POINTS, GENERATIONS, SHAKES, TRIES = 60, 12, 10, 16
SAME_PEAK = 0.01
IMPOSSIBLE = -1e4  # stands in for a trial's log(0), which would stop the optimiser


class Peak(NamedTuple):
    log_lik: float
    point: Floats


class Precision(NamedTuple):
    step: float  # of the finite differences
    tolerance: float  # stop when an iteration gains fewer nats


DOUBLE = Precision(1e-7, 1e-6)
SINGLE = Precision(2e-4, 2e-3)


def precision_of(model: Model) -> Precision:
    return DOUBLE if isinstance(model, ExactModel) and not model.is_single_precision else SINGLE


def _nudges(likelihood: Likelihood, columns: Indices) -> Iterator[tuple[np.ndarray, Indices]]:
    """Sides to nudge in one call, since no trial uses two; and each trial's side, or -1."""
    coded, left = likelihood.coded, np.ones(len(columns), bool)
    side_of = np.full(len(coded.columns) + 1, -1)
    side_of[columns] = np.arange(len(columns))
    for coding in coded.codings:
        cells = coding.cells if coding.is_piecewise else None
        if cells is not None and (axes := np.isin(columns, cells)).any():
            left &= ~axes
            yield axes, side_of[cells[coding.of_trial]]
    for side in np.flatnonzero(left):
        yield np.arange(len(columns)) == side, np.full(len(coded.scored), side)


def ascend(
    value_and_gradient: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    box: Box,
    scale: Floats,
    tolerance: float,
) -> Peak:
    """L-BFGS-B in units of `1 / scale`, which should be near each axis's standard error."""
    baseline: list[float] = []

    def loss(scaled: Floats) -> tuple[float, Floats]:
        value, gradient = value_and_gradient(np.clip(scaled / scale, *box))
        if not baseline:
            baseline.append(value)
        # SciPy's tolerance is relative; a large constant makes it absolute.
        return 1e3 + baseline[0] - value, -gradient / scale

    found = minimize(
        loss,
        start * scale,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(box.low * scale, box.high * scale),
        options={
            "ftol": tolerance / 1e3,
            "gtol": tolerance**0.5 / 10,
            "maxiter": 300,
            "maxcor": 20,
        },
    )
    return Peak(1e3 + baseline[0] - found.fun, np.clip(found.x / scale, *box))


class SmoothSearch:
    """Over the space's columns, with the others as in `rest`. `log_p` is draws x trials."""

    def __init__(
        self,
        likelihood: Likelihood,
        space: Space,
        rest: Floats,
        log_p: Callable[[Floats], Floats] | None = None,
    ) -> None:
        model, self.space, self.rest = likelihood.model, space, rest
        self._function = log_p or likelihood.log_p
        self.is_batched = likelihood.is_batched
        self.precision = precision_of(model)
        self._nudges = list(_nudges(likelihood, likelihood.free[space.moving]))
        self._directions = np.array([np.zeros(len(space)), *(axes for axes, _ in self._nudges)])

    def _log_p(self, points: Floats) -> Floats:
        return np.fmax(self._function(self.space.x(points, self.rest)), IMPOSSIBLE)

    def top(self, peak: Peak) -> Top:
        return Top(self.space.x(peak.point, self.rest), peak.log_lik)

    def _heights(self, points: Floats) -> Floats:
        batches = np.split(points, range(BATCH, len(points), BATCH))
        return np.concatenate([self._log_p(batch).sum(axis=1) for batch in batches])

    def _slopes(self, point: Floats, high: Floats) -> tuple[float, Floats, Floats]:
        """The log-likelihood, each trial's change under each nudge, and the nudges' sizes."""
        step = np.where(point + self.precision.step > high, -1, 1) * self.precision.step
        log_p = self._log_p(point + step * self._directions)
        return log_p[0].sum(), log_p[1:] - log_p[0], step

    def _by_axis(self, changes: Floats) -> Floats:
        sums = np.empty(len(self.space))
        for (axes, side), change in zip(self._nudges, changes, strict=True):
            sums[axes] = np.bincount(side + 1, change, 1 + len(sums))[1:][axes]
        return sums

    def climb(self, start: Floats, box: Box) -> Peak:
        if not len(self.space):
            return Peak(self._log_p(start[None]).sum(), start)
        first = _, changes, step = self._slopes(start, box.high)
        # The squared slopes of the trials add up to the Fisher information.
        scale = np.sqrt(self._by_axis(changes**2)) / np.abs(step)
        known = [first]

        def value_and_gradient(point: Floats) -> tuple[float, Floats]:
            value, changes, step = known.pop() if known else self._slopes(point, box.high)
            return value, self._by_axis(changes) / step

        return ascend(value_and_gradient, start, box, scale.clip(5, 200), self.precision.tolerance)

    def peaks(self, boxes: Sequence[Box], n_starts: int, rng: np.random.Generator) -> list[Peak]:
        """The distinct peaks that were found in all the boxes, the highest first."""
        default = self.space.default
        if not len(default):
            return [self.climb(default, self.space.cube)]
        found = [peak for box in boxes for peak in self._peaks_in(box, default, n_starts, rng)]
        found.sort(key=lambda peak: -peak.log_lik)
        return [found[0], *(b for a, b in pairwise(found) if a.log_lik - b.log_lik > SAME_PEAK)]

    def _peaks_in(
        self, box: Box, default: Floats, n_starts: int, rng: np.random.Generator
    ) -> list[Peak]:
        from scipy.stats.qmc import LatinHypercube

        # The cells of one parameter start alike.
        names = [
            p.name if p.name.isidentifier() else k for k, p in enumerate(self.space.parameters)
        ]
        owner = pd.factorize(np.array(names, object))[0]
        (low, high), n_parameters = box, owner.max() + 1
        is_rugged = self.is_batched and n_starts > 2
        n_points = n_parameters * (
            RUGGED_POINTS * n_starts if is_rugged else 8 * max(n_starts // 2, 1)
        )
        scattered = low + LatinHypercube(n_parameters, rng=rng).random(n_points)[:, owner] * (
            high - low
        )
        ranked = scattered[np.argsort(-self._heights(scattered), kind="stable")]
        if is_rugged:
            ranked, n_starts = self._evolved(ranked[: 4 * n_starts], box, rng), 3
        peaks: list[Peak] = []
        for start in [np.clip(default, low, high), *ranked][: max(MAX_STARTS, n_starts)]:
            peaks = sorted([*peaks, self.climb(start, box)], key=lambda peak: -peak.log_lik)
            confirmed = n_starts == 1 or (
                len(peaks) > 1 and peaks[0].log_lik - peaks[1].log_lik < SAME_PEAK
            )
            if len(peaks) >= n_starts and confirmed:
                break
        return peaks

    def _evolved(self, points: Floats, box: Box, rng: np.random.Generator) -> Floats:
        """Copies of the best replace the worst, until the best agree and stop gaining."""
        best = -np.inf
        for _ in range(GENERATIONS):
            points, heights = self._shaken(points, box, rng)
            is_smooth = heights[0] - heights[len(heights) // 8] < 2 * SAME_PEAK
            if is_smooth and heights[0] < best + 2 * SAME_PEAK:
                break
            best, quarter = heights[0], len(points) // 4
            points[-quarter:] = np.resize(points[: quarter // 4 + 1], points[-quarter:].shape)
        return points

    def _shaken(self, points: Floats, box: Box, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Each point after a random climb in shrinking steps, which crosses ripples; best first."""
        heights = self._heights(points)
        for size in np.geomspace(0.1, 0.002, SHAKES):
            steps = size * rng.standard_normal((len(points), TRIES, points.shape[1]))
            tried = np.clip(points[:, None] + steps, *box)
            found = self._heights(tried.reshape(-1, points.shape[1])).reshape(len(points), TRIES)
            is_higher, best = (
                found.max(axis=1) > heights,
                tried[range(len(points)), found.argmax(axis=1)],
            )
            points, heights = (
                np.where(is_higher[:, None], best, points),
                np.maximum(heights, found.max(axis=1)),
            )
        order = np.argsort(-heights, kind="stable")
        return points[order], heights[order]
