"""Maximising a smooth likelihood with SciPy, from several starts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from fitwm.fitting.likelihood import Curve
from fitwm.fitting.space import Box, Space
from fitwm.models.contract import Floats

MAX_STARTS = 10
SAME_PEAK = 0.01
IMPOSSIBLE = -1e4  # stands in for a trial's log(0), which would stop the optimiser


class Peak(NamedTuple):
    log_lik: float
    point: Floats


class Precision(NamedTuple):
    step: float  # of the finite differences
    tolerance: float  # stop when an iteration gains fewer nats


DOUBLE = Precision(1e-7, 1e-6)
SINGLE = Precision(1e-4, 5e-3)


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
    def __init__(self, curve: Curve, space: Space, precision: Precision) -> None:
        self.curve, self.space, self.precision = curve, space, precision

    def _log_p(self, point: Floats) -> Floats:
        return np.fmax(self.curve(self.space.estimates(point)), IMPOSSIBLE)

    def _slopes(self, point: Floats, high: Floats, power: int = 1) -> tuple[float, Floats]:
        """The log-likelihood, and each axis's sum over trials of (its slope ** power).

        No trial uses two levels of one parameter, so all its levels are nudged in one call.
        """
        space, here = self.space, self._log_p(point)
        step = np.where(point + self.precision.step > high, -1, 1) * self.precision.step
        sums = np.empty(len(space))
        for index, levels in enumerate(space.levels):
            axes = space.owner == index
            change = (self._log_p(point + step * axes) - here) ** power
            if levels.of_trial is None:
                sums[axes] = change.sum()
            else:
                sums[axes] = np.bincount(levels.of_trial, change)[space.level[axes]]
        return here.sum(), sums / step**power

    def climb(self, start: Floats, box: Box) -> Peak:
        if not len(self.space):
            return Peak(self._log_p(start).sum(), start)
        # The squared slopes of the trials add up to the Fisher information.
        scale = np.clip(np.sqrt(self._slopes(start, box.high, power=2)[1]), 5, 200)
        return ascend(
            lambda point: self._slopes(point, box.high), start, box, scale, self.precision.tolerance
        )

    def best(self, boxes: Sequence[Box], n_starts: int) -> Peak:
        """The highest peak of all the boxes. Its starts are the same for everyone."""
        default = self.space.point({})
        if not len(default):
            return self.climb(default, self.space.cube)
        peaks = [self._best_in(box, default, n_starts) for box in boxes]
        return max(peaks, key=lambda peak: peak.log_lik)

    def _best_in(self, box: Box, default: Floats, n_starts: int) -> Peak:
        low, high = box
        n_points = 8 * len(self.space.levels) * max(1, n_starts // 2)
        strata = np.tile((np.arange(n_points) + 0.5) / n_points, (len(self.space.levels), 1))
        hypercube = np.random.default_rng(0).permuted(strata, axis=1).T
        scattered = low + hypercube[:, self.space.owner] * (high - low)
        ranked = sorted(scattered, key=lambda point: -self._log_p(point).sum())
        peaks: list[Peak] = []
        for start in [np.clip(default, low, high), *ranked][: max(MAX_STARTS, n_starts)]:
            peaks = sorted([*peaks, self.climb(start, box)], key=lambda peak: -peak.log_lik)
            confirmed = n_starts == 1 or (
                len(peaks) > 1 and peaks[0].log_lik - peaks[1].log_lik < SAME_PEAK
            )
            if len(peaks) >= n_starts and confirmed:
                break
        return peaks[0]
