"""Maximising a simulated likelihood, whose every value carries Monte Carlo noise.

Optuna explores the unit cube to find the right hill. The best value seen is mostly luck, so
the top is then located by fitting a quadratic to a cloud of points around it, which averages
the noise away. The cloud follows the quadratic's peak and takes on its shape.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import lsq_linear

from fitwm.inference.space import Box
from fitwm.models.contract import Floats

Objective = Callable[[Floats], float]

N_GRID = 5
CURVATURE = 3.0  # one cloud SD from the peak costs half this many nats: well above the noise
WIDEST = 0.15  # cloud SD along a direction that the likelihood ignores
LONGEST_STEP = 3.0  # in cloud SDs
OVERSHOT = 6.0  # a centre this many nats below the best point seen goes back to that point


def explore(
    objective: Objective, first_guess: Floats, box: Box, rng: np.random.Generator
) -> Floats:
    """The best point of a short Optuna study within the box; on a line, of an even grid."""
    if len(first_guess) == 1:
        grid = box.low + (box.high - box.low) * (np.arange(N_GRID)[:, None] + 0.5) / N_GRID
        return max(grid, key=objective)
    import optuna

    sides = {str(axis): side for axis, side in enumerate(zip(*box, strict=True))}
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=3 + 2 * len(sides), seed=int(rng.integers(2**31))
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for point in (np.clip(first_guess, *box), (box.low + box.high) / 2):
            study.enqueue_trial(dict(zip(sides, point.tolist(), strict=True)))
        study.optimize(
            lambda trial: objective(
                np.array([trial.suggest_float(name, *side) for name, side in sides.items()])
            ),
            n_trials=4 + 4 * len(sides),
        )
    finally:
        optuna.logging.set_verbosity(verbosity)
    return np.array([study.best_params[name] for name in sides])


class Cloud:
    """Points are drawn as `centre + shape @ z`; `height` is the smoothed value at the centre."""

    def __init__(
        self, centre: Floats, shape: Floats | None = None, height: float = -np.inf
    ) -> None:
        self.centre = centre
        self.shape = 0.07 * np.eye(len(centre)) if shape is None else shape
        self.height = height
        self._points = np.empty((0, len(centre)))
        self._values = np.empty(0)

    def climb(
        self,
        objective: Objective,
        rng: np.random.Generator,
        enough: Callable[[float, float], bool],
        max_rounds: int,
    ) -> None:
        """Sample and move until `enough(height, the last move's gain)`."""
        for _ in range(max_rounds):
            if len(self.centre):
                self._sample(objective, rng)
                gain = self._move()
            else:
                self.height, gain = objective(self.centre), 0.0
            if enough(self.height, gain):
                return

    def covers(self, point: Floats) -> bool:
        return bool(np.linalg.norm(np.linalg.solve(self.shape, point - self.centre)) < 1.5)

    def _sample(self, objective: Objective, rng: np.random.Generator) -> None:
        """The centre, and both ends of a random set of perpendicular diameters."""
        n_axes = len(self.centre)
        radius = np.sqrt(n_axes) * rng.uniform(0.8, 1.2)
        ends = (self.shape @ np.linalg.qr(rng.normal(size=(n_axes, n_axes)))[0]).T * radius
        points = np.clip(self.centre + np.vstack([np.zeros(n_axes), ends, -ends]), 0, 1)
        self._points = np.vstack([self._points, points])
        self._values = np.r_[self._values, [objective(point) for point in points]]
        if self._values[-len(points)] < self._values.max() - OVERSHOT:
            self.centre = self._points[self._values.argmax()]

    def _quadratic(self) -> tuple[float, Floats, Floats]:
        """Height, gradient and negative Hessian in z, shrunk toward the cloud's own shape."""
        n_axes = len(self.centre)
        z = np.linalg.solve(self.shape, (self._points - self.centre).T).T
        rows, columns = np.triu_indices(n_axes)
        products = z[:, rows] * z[:, columns] * np.where(rows == columns, 0.5, 1)
        design = np.column_stack([np.ones(len(z)), z, -products])
        # A quadratic holds less well far from the centre, and far below the top.
        distance, drop = np.linalg.norm(z, axis=1), self._values.max() - self._values
        error = np.sqrt(1 + (0.08 * distance**3) ** 2 + (0.08 * drop) ** 2)
        prior = np.r_[self._values.max(), np.zeros(n_axes), CURVATURE * (rows == columns)]
        prior_sd = np.r_[1e4, np.full(n_axes, 30.0), np.full(len(rows), CURVATURE / 2)]
        weighted = design / error[:, None]
        fitted = prior + np.linalg.solve(
            weighted.T @ weighted + np.diag(prior_sd**-2.0),
            weighted.T @ ((self._values - design @ prior) / error),
        )
        hessian = np.empty((n_axes, n_axes))
        hessian[rows, columns] = hessian[columns, rows] = fitted[1 + n_axes :]
        return fitted[0], fitted[1 : 1 + n_axes], hessian

    def _move(self) -> float:
        height, gradient, hessian = self._quadratic()
        curvatures, directions = np.linalg.eigh(hessian)
        curvatures = np.maximum(curvatures, CURVATURE / 4)
        # The quadratic's peak within the cube is a bounded least-squares problem.
        root = np.sqrt(curvatures)[:, None] * directions.T
        step = lsq_linear(
            root @ np.linalg.inv(self.shape),
            np.linalg.solve(root.T, gradient),
            bounds=(-self.centre, 1 - self.centre),
            method="bvls",
        ).x
        z = np.linalg.solve(self.shape, step)
        z *= LONGEST_STEP / max(float(np.linalg.norm(z)), LONGEST_STEP)
        gain = float(gradient @ z - np.sum((root @ z) ** 2) / 2)
        self.centre, self.height = np.clip(self.centre + self.shape @ z, 0, 1), height + gain
        stretch = np.sqrt(CURVATURE / np.minimum(curvatures, 4 * CURVATURE))
        axes, widths, _ = np.linalg.svd(self.shape @ directions * stretch)
        self.shape = axes * np.clip(widths, 1e-3, WIDEST)
        return gain
