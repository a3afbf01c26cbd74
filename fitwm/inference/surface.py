"""A smooth surface through noisy log-likelihoods: Gaussian process regression."""

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.optimize import minimize

from fitwm.models.contract import Floats

HEIGHT = 8.0  # the prior SD of the surface, in nats
NEAR = 5.0  # nats below the top
MOST_POINTS = 200
LENGTH = 2.5  # the usual length scale, in SDs of the points


def top_of(heights: Floats) -> float:
    """The very highest are mostly luck."""
    return float(np.sort(heights)[-min(10, len(heights))])


def good_points(heights: Floats, rng: np.random.Generator) -> np.ndarray:
    """A random few of those near the top, or else the highest."""
    order = np.argsort(np.minimum(heights, top_of(heights) - NEAR) + rng.random(len(heights)))
    return order[-MOST_POINTS:]


class Surface:
    """The kernel is a rational quadratic, whose long tail follows a ridge past the last point."""

    def __init__(
        self, x: Floats, log_lik: Floats, variances: Floats, lengths: Floats | None = None
    ) -> None:
        top, variances = top_of(log_lik), np.minimum(variances, 4)
        # Far below the top, only the rough height matters. A noisy log is low by half its variance.
        drop = np.minimum(top - log_lik - variances / 2, 1e6)
        far = np.maximum(drop / NEAR, 1)
        y = top - np.minimum(drop, NEAR) - NEAR * np.log(far)
        variances = variances + 0.02 + (np.maximum(drop, 0) / far / NEAR) ** 2
        self._x, self._top, self._variances = x, top, variances
        self._floor = min(float(y.min()), top - 2 * NEAR)
        self._y = y - self._floor
        self.lengths = self._fit_lengths() if lengths is None else lengths
        factor = cholesky(
            self._kernel(x, self.lengths) + np.diag(variances), lower=True, check_finite=False
        )
        self._weights = cho_solve((factor, True), self._y, check_finite=False)

    def _closeness(self, x: Floats, lengths: Floats) -> Floats:
        a, b = x / lengths, self._x / lengths
        squares = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
        return 1 / (1 + squares / 2)

    def _kernel(self, x: Floats, lengths: Floats) -> Floats:
        return HEIGHT**2 * self._closeness(x, lengths)

    def _fit_lengths(self) -> Floats:
        usual = np.log(LENGTH * (self._x.std(axis=0) + 0.01))

        def loss(log_lengths: Floats) -> tuple[float, Floats]:
            closeness = self._closeness(self._x, np.exp(log_lengths))
            covariance = HEIGHT**2 * closeness + np.diag(self._variances)
            factor = cholesky(covariance, lower=True, check_finite=False)
            weights = cho_solve((factor, True), self._y, check_finite=False)
            inverse = lapack.dpotri(factor, lower=True)[0]
            inverse += np.tril(inverse, -1).T
            pull = (inverse - np.outer(weights, weights)) * (HEIGHT * closeness) ** 2
            scaled = self._x / np.exp(log_lengths)
            slope = pull.sum(axis=1) @ scaled**2 - ((pull @ scaled) * scaled).sum(axis=0)
            misfit = self._y @ weights / 2 + np.log(np.diag(factor)).sum()
            return misfit + ((log_lengths - usual) ** 2).sum(), slope + 2 * (log_lengths - usual)

        bounds = np.column_stack([usual - 2, usual + 2])
        options = {"maxfun": 6, "maxiter": 5}
        return np.exp(
            minimize(loss, usual, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        )

    def __call__(self, x: Floats) -> Floats:
        drop = self._top - self._floor - self._kernel(x, self.lengths) @ self._weights
        return self._top - np.where(drop > NEAR, NEAR * np.exp(drop / NEAR - 1), drop)

    def climb(self, starts: Floats, n_free: int) -> Floats:
        """The top above each start, within the unit cube. Only the first columns move."""
        lengths = self.lengths[:n_free]

        def loss(flat: Floats) -> tuple[float, Floats]:
            x = np.column_stack([flat.reshape(-1, n_free) * lengths, starts[:, n_free:]])
            closeness = self._closeness(x, self.lengths)
            pull = HEIGHT**2 * closeness**2 * self._weights
            slope = (pull.sum(axis=1)[:, None] * x - pull @ self._x)[:, :n_free] / lengths
            return -(HEIGHT**2 * closeness @ self._weights).sum(), slope.ravel()

        bounds = np.column_stack(
            [np.zeros(n_free * len(starts)), np.tile(1 / lengths, len(starts))]
        )
        flat = (starts[:, :n_free] / lengths).ravel()
        found = minimize(
            loss, flat, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 40}
        )
        return np.column_stack([found.x.reshape(-1, n_free) * lengths, starts[:, n_free:]])
