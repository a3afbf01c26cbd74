"""The one-step regression: log capacity ~ Normal(a + b x score, tau), through whole profiles.

A person's capacity is the whole number nearest to exp(x), where x is the regression's outcome.
Their likelihood is their profile averaged over that distribution, so a vague profile carries
little weight. The top rung stands for "this or more" and the bottom rung for "this or less".
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator
from scipy.optimize import brentq, minimize
from scipy.special import ndtr, stdtr, stdtrit

from fitwm.inference.maximum.profile import LARGEST_DROP
from fitwm.models.contract import Floats

CELL_WIDTH = 0.15  # in log capacity; whole numbers closer than this share a cell
TAU_BOUNDS = (0.05, 10.0)
TAU_EVIDENCE = 2.71  # the 5% point of the likelihood ratio for a variance of zero
LARGEST_EFFECT = 20.0  # log capacity per SD of a predictor; past it, a slope is unbounded
RESAMPLES = 400


class OneStep(NamedTuple):
    """The slope is in log capacity per unit of the tested predictor.

    An end of the 95% interval is infinite where the profiles do not bound it. `intercept` is
    log capacity where the tested predictor is 0 and the others are at their means. `r` is the
    (partial) correlation with true log capacity, and NaN where tau could be zero, since r
    would then be near 1 or -1 however weak the link.
    """

    slope: float
    low: float
    high: float
    p: float
    intercept: float
    tau: float
    r: float


@dataclass(frozen=True)
class _Cohort:
    """Parameters are (slope, other slopes..., intercept, log tau), on standardised predictors."""

    edges: Floats  # between neighbouring cells of log capacity; the outer cells are open
    likelihood: Floats  # people x cells
    design: Floats
    counts: Floats  # how often each person is in the sample

    def deviance(self, parameters: Floats) -> tuple[float, Floats]:
        """-2 log L and its gradient."""
        tau = np.exp(parameters[-1])
        z = (self.edges - (self.design @ parameters[:-1])[:, None]) / tau
        above = z > 0
        # Summing by parts over the nearer tails keeps the precision of people far from the line.
        steps = self.likelihood[:, :-1] - self.likelihood[:, 1:]
        tails = np.where(above, -1.0, 1.0) * ndtr(-np.abs(z))
        central = self.likelihood[np.arange(len(z)), (~above).sum(axis=1)]
        marginal = np.maximum(central + (steps * tails).sum(axis=1), 1e-300)
        pull = steps * np.exp(-0.5 * z * z)
        scale = 2 * self.counts / (np.sqrt(2 * np.pi) * marginal)
        gradient = np.append(
            (scale * pull.sum(axis=1) / tau) @ self.design, scale @ (pull * z).sum(axis=1)
        )
        return -2 * self.counts @ np.log(marginal), gradient

    def fit(
        self, start: Floats, slope: float | None = None, widest: float = TAU_BOUNDS[1]
    ) -> tuple[float, Floats]:
        """The least deviance and its parameters, with the slope held if one is given."""
        bounds = np.tile([-LARGEST_EFFECT, LARGEST_EFFECT], (len(start), 1))
        bounds[-1] = np.log([TAU_BOUNDS[0], widest])
        held = [] if slope is None else [slope]

        def objective(free: Floats) -> tuple[float, Floats]:
            value, gradient = self.deviance(np.concatenate([held, free]))
            return value / len(self.counts), gradient[len(held) :] / len(self.counts)

        found = minimize(
            objective, start[len(held) :], jac=True, method="L-BFGS-B", bounds=bounds[len(held) :]
        )
        return found.fun * len(self.counts), np.concatenate([held, found.x])


def one_step_regression(
    ladder: ArrayLike,
    log_lik: ArrayLike,
    predictors: ArrayLike,
    *,
    interval: bool = True,
    bootstrap: bool = False,
) -> OneStep:
    """Test the first column of `predictors` (people, or people x columns, with no constant).

    `log_lik` is people x rungs. The test and interval come from the likelihood ratio, turned
    into the t statistic that it equals when capacities are known exactly. `bootstrap` resamples
    people instead, as a pseudo-likelihood requires. Without `interval`, the ends and r are NaN.
    """
    profiles = np.asarray(log_lik, dtype=float)
    columns = np.asarray(predictors, dtype=float).reshape(len(profiles), -1)
    centre, spread = columns.mean(axis=0), columns.std(axis=0)
    design = np.column_stack([(columns - centre) / spread, np.ones(len(columns))])
    middles, edges, likelihood = _spread_over_cells(np.asarray(ladder), profiles)
    cohort = _Cohort(edges, likelihood, design, np.ones(len(design)))

    rough = likelihood @ middles / likelihood.sum(axis=1)
    start = np.append(np.linalg.lstsq(design, rough)[0], np.log(rough.std() + 0.2))
    null_deviance, null = cohort.fit(start, slope=0.0)
    deviance, best = cohort.fit(start)
    if deviance > null_deviance:
        deviance, best = cohort.fit(null)

    freedom = len(design) - design.shape[1]
    critical = stdtrit(freedom, 0.975)
    low = high = np.nan
    if bootstrap:
        error = _bootstrap_error(cohort, best)
        t = abs(best[0]) / error
        low, high = best[0] - critical * error, best[0] + critical * error
    else:
        t = np.sqrt(freedom * np.expm1(max(null_deviance - deviance, 0) / len(design)))
        if interval:
            rise = len(design) * np.log1p(critical**2 / freedom)
            low, high = (_interval_end(cohort, best, deviance, rise, side) for side in (-1, 1))

    slope, tau = best[0] / spread[0], np.exp(best[-1])
    explained = best[0] / np.sqrt(len(design) * np.linalg.pinv(design.T @ design)[0, 0])
    tau_known = interval and not np.isclose(tau, TAU_BOUNDS[1])
    if tau_known:
        alike, _ = cohort.fit(best, widest=TAU_BOUNDS[0])
        tau_known = alike - deviance > TAU_EVIDENCE
    return OneStep(
        slope=slope,
        low=low / spread[0],
        high=high / spread[0],
        p=2 * stdtr(freedom, -t),
        intercept=best[-2] - slope * centre[0],
        tau=tau,
        r=explained / np.hypot(explained, tau) if tau_known else np.nan,
    )


def _spread_over_cells(ladder: np.ndarray, log_lik: Floats) -> tuple[Floats, Floats, Floats]:
    """Cells of log capacity (middles, inner edges), and each person's likelihood in each."""
    rungs = np.log(ladder.astype(float))
    targets = np.exp(np.linspace(rungs[0], rungs[-1], int(np.ptp(rungs) / CELL_WIDTH) + 2))
    capacities = np.unique(np.round(targets))
    relative = np.maximum(log_lik - log_lik.max(axis=1, keepdims=True), -LARGEST_DROP)
    between = PchipInterpolator(rungs, relative, axis=1)(np.log(capacities))
    return np.log(capacities), np.log((capacities[:-1] + capacities[1:]) / 2), np.exp(between)


def _interval_end(cohort: _Cohort, best: Floats, deviance: float, rise: float, side: int) -> float:
    """The slope at which the deviance, with all else refitted, has risen by `rise`."""
    known = {0.0: -np.sqrt(rise)}

    def excess(distance: float) -> float:
        # The root of the deviance is nearly straight, so few refits are needed.
        if distance not in known:
            start = np.append(best[:-1], np.log(np.hypot(np.exp(best[-1]), distance + 0.1)))
            refitted, _ = cohort.fit(start, slope=best[0] + side * distance)
            known[distance] = np.sqrt(max(refitted - deviance, 0)) - np.sqrt(rise)
        return known[distance]

    near, far = 0.0, 2 * np.hypot(np.exp(best[-1]), 0.5) * np.sqrt(rise / len(cohort.design))
    while excess(far) < 0:
        if abs(best[0] + side * far) > LARGEST_EFFECT:
            return side * np.inf
        near, far = far, 2 * far
    return best[0] + side * brentq(excess, near, far, rtol=1e-3, xtol=1e-5)


def _bootstrap_error(cohort: _Cohort, best: Floats) -> float:
    people = len(cohort.design)
    counts = np.random.default_rng(0).multinomial(people, np.full(people, 1 / people), RESAMPLES)
    slopes = [replace(cohort, counts=drawn).fit(best)[1][0] for drawn in counts.astype(float)]
    return max(float(np.std(slopes, ddof=1)), np.finfo(float).eps)
