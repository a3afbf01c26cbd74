"""A smooth surface through noisy log-likelihoods: Gaussian process regression."""

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize

from fitwm.inference.gaussian import moments
from fitwm.inference.proposal import tempered
from fitwm.models.contract import Floats

HEIGHT = 10.0  # the prior SD of the surface, in nats
LENGTH = 4.0  # the usual length scale, in SDs of the higher points
NEAR = 5.0  # nats below the top


def top_of(heights: Floats) -> float:
    """The very highest are mostly luck."""
    return float(np.sort(heights)[-min(10, len(heights))])


class Surface:
    """The kernel is a rational quadratic, whose long tail follows a ridge past the last point.

    `metric` turns a point so that the axes lie along the ridges, each in its own length scale.
    """

    def __init__(
        self, x: Floats, log_lik: Floats, variances: Floats, metric: Floats | None = None
    ) -> None:
        self._top, variances = top_of(log_lik), np.minimum(variances, 25)
        # Far below the top, only the rough height matters.
        drop = np.minimum(self._top - log_lik, 1e6)
        far = np.maximum(drop / NEAR, 1)
        squeezed = np.minimum(drop, NEAR) + NEAR * np.log(far)
        self._deepest = max(float(squeezed.max()), 2 * NEAR)
        self._y = self._deepest - squeezed
        self._variances = variances + 0.02 + (np.maximum(drop, 0) / far / NEAR) ** 2
        self.metric = self._fit_metric(x, log_lik) if metric is None else metric
        self._z = x @ self.metric
        self._factor, self._weights = self._solve(_closeness(self._z, self._z))

    def _solve(self, closeness: Floats) -> tuple[Floats, Floats]:
        covariance = HEIGHT**2 * closeness + np.diag(self._variances)
        factor = cholesky(covariance, lower=True, check_finite=False)
        return factor, cho_solve((factor, True), self._y, check_finite=False)

    def _fit_metric(self, x: Floats, log_lik: Floats) -> Floats:
        spread = x.std(axis=0) + 0.01
        shape = moments(x / spread, tempered(log_lik, len(x) / 3)).covariance
        variances, turn = np.linalg.eigh(shape)
        usual = turn / spread[:, None] / np.sqrt(variances.clip(0) + 0.01) / LENGTH

        def loss(log_lengths: Floats) -> tuple[float, Floats]:
            z = x @ usual / np.exp(log_lengths)
            factor, weights = self._solve(closeness := _closeness(z, z))
            inverse = lapack.dpotri(factor, lower=True)[0]
            inverse += np.tril(inverse, -1).T
            pull = (inverse - np.outer(weights, weights)) * (HEIGHT * closeness) ** 2
            slope = pull.sum(axis=1) @ z**2 - ((pull @ z) * z).sum(axis=0)
            misfit = self._y @ weights / 2 + np.log(np.diag(factor)).sum()
            return misfit + log_lengths @ log_lengths, slope + 2 * log_lengths

        start, options = np.zeros(x.shape[1]), {"maxfun": 6, "maxiter": 5}
        found = minimize(loss, start, jac=True, bounds=[(-2, 2)] * len(start), options=options)
        return usual / np.exp(found.x)

    def __call__(self, x: Floats, caution: float = 0.0) -> Floats:
        """The log-likelihood, less `caution` times its standard error."""
        covariance = HEIGHT**2 * _closeness(x @ self.metric, self._z)
        drop = self._deepest - covariance @ self._weights
        if caution:
            known = solve_triangular(self._factor, covariance.T, lower=True, check_finite=False)
            drop += caution * np.sqrt(np.maximum(HEIGHT**2 - (known**2).sum(axis=0), 0))
        return self._top - np.where(drop > NEAR, NEAR * np.exp(drop / NEAR - 1), drop)

    def climb(self, starts: Floats, n_free: int) -> Floats:
        """The top above each start, within the unit cube. Only the first columns move."""
        scale = np.linalg.norm(self.metric[:n_free], axis=1)

        def placed(flat: Floats) -> Floats:
            return np.column_stack([flat.reshape(-1, n_free) / scale, starts[:, n_free:]])

        def loss(flat: Floats) -> tuple[float, Floats]:
            z = placed(flat) @ self.metric
            closeness = _closeness(z, self._z)
            pull = HEIGHT**2 * closeness**2 * self._weights
            slope = (pull.sum(axis=1)[:, None] * z - pull @ self._z) @ self.metric[:n_free].T
            return -(HEIGHT**2 * closeness @ self._weights).sum(), (slope / scale).ravel()

        bounds = np.column_stack([np.zeros(n_free * len(starts)), np.tile(scale, len(starts))])
        flat = (starts[:, :n_free] * scale).ravel()
        return placed(minimize(loss, flat, jac=True, bounds=bounds, options={"maxiter": 40}).x)


def _closeness(a: Floats, b: Floats) -> Floats:
    return 1 / (1 + ((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1)) / 2 - a @ b.T)
