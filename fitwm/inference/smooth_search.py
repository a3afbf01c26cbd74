"""Maximising a smooth likelihood with SciPy, from several starts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from fitwm.inference.likelihood import Curve
from fitwm.inference.space import Box, Space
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
ROUGH = Precision(1e-3, 0.05)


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
    """`coupled` says that one trial's parameters bear on other trials' likelihoods too."""

    def __init__(
        self, curve: Curve, space: Space, precision: Precision, coupled: bool = False
    ) -> None:
        self.curve, self.space, self.precision = curve, space, precision
        # No trial uses two levels of one parameter, so all its levels can be nudged in one call.
        self._nudges = [
            (space.owner == i, levels.of_trial) for i, levels in enumerate(space.levels)
        ]
        if coupled:
            self._nudges = [(axis, None) for axis in np.eye(len(space), dtype=bool)]

    def _log_p(self, point: Floats) -> Floats:
        return np.fmax(self.curve(self.space.estimates(point)), IMPOSSIBLE)

    def _slopes(self, point: Floats, high: Floats) -> tuple[float, list[Floats], Floats]:
        """The log-likelihood, each trial's change under each nudge, and the nudges' sizes."""
        here = self._log_p(point)
        step = np.where(point + self.precision.step > high, -1, 1) * self.precision.step
        return (
            here.sum(),
            [self._log_p(point + step * axes) - here for axes, _ in self._nudges],
            step,
        )

    def _by_axis(self, changes: list[Floats]) -> Floats:
        sums = np.empty(len(self.space))
        for (axes, of_trial), change in zip(self._nudges, changes, strict=True):
            if of_trial is None:
                sums[axes] = change.sum()
            else:
                sums[axes] = np.bincount(of_trial, change)[self.space.level[axes]]
        return sums

    def climb(self, start: Floats, box: Box) -> Peak:
        if not len(self.space):
            return Peak(self._log_p(start).sum(), start)
        first = _, changes, step = self._slopes(start, box.high)
        # The squared slopes of the trials add up to the Fisher information.
        scale = np.sqrt(self._by_axis([change**2 for change in changes])) / np.abs(step)
        known = [first]

        def value_and_gradient(point: Floats) -> tuple[float, Floats]:
            value, changes, step = known.pop() if known else self._slopes(point, box.high)
            return value, self._by_axis(changes) / step

        return ascend(value_and_gradient, start, box, scale.clip(5, 200), self.precision.tolerance)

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
