from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from analyses.regression_calibration import SCENARIOS, cohort
from fitwm.stats.regression.one_step import one_step_regression

VAGUE = SCENARIOS[1]


def test_with_known_capacities_it_is_least_squares():
    rng = np.random.default_rng(0)
    predictors = rng.normal(size=(25, 2))
    log_capacity = 7 + predictors @ [0.4, 0.7] + rng.normal(0, 1.2, 25)
    ladder = np.unique(np.geomspace(1, 1e7, 200).round())
    profiles = -0.5 * ((np.log(ladder) - log_capacity[:, None]) / 0.1) ** 2
    fit = one_step_regression(ladder, profiles, predictors)
    ols = sm.OLS(log_capacity, sm.add_constant(predictors)).fit()
    assert [fit.slope, fit.low, fit.high] == pytest.approx(
        [ols.params[1], *ols.conf_int()[1]], abs=0.005
    )
    assert fit.p == pytest.approx(ols.pvalues[1], rel=0.03)
    assert fit.r == pytest.approx(ols.tvalues[1] / np.hypot(ols.tvalues[1], 22**0.5), abs=0.005)


def test_it_finds_the_maximum_of_the_censored_likelihood_written_out():
    rng = np.random.default_rng(1)
    ladder, score = np.arange(1, 7), rng.normal(size=60)
    centre = 1.2 + 0.4 * score + rng.normal(0, 0.9, 60)
    profiles = -2 * (np.log(ladder) - centre[:, None]) ** 2
    edges = np.r_[-np.inf, np.log(ladder[:-1] + 0.5), np.inf]

    def cost(x):
        shares = np.diff(stats.norm.cdf(edges, x[0] + x[1] * score[:, None], x[2]))
        return -np.log((shares * np.exp(profiles)).sum(axis=1)).sum()

    best = optimize.minimize(cost, [1, 0, 1], method="Nelder-Mead").x
    fit = one_step_regression(ladder, profiles, score)
    assert [fit.intercept, fit.slope, fit.tau] == pytest.approx(best, abs=2e-3)


def test_vague_profiles_do_not_shrink_the_slope():
    large = replace(VAGUE, people=10_000)
    fit = one_step_regression(
        VAGUE.ladder, *cohort(large, 0.4, np.random.default_rng(0)), interval=False
    )
    assert fit.slope == pytest.approx(0.4, rel=0.15)


def test_intervals_cover_the_truth():
    rng = np.random.default_rng(0)
    fits = [one_step_regression(VAGUE.ladder, *cohort(VAGUE, 0.4, rng)) for _ in range(40)]
    covered = sum(fit.low < 0.4 < fit.high for fit in fits)
    assert stats.binomtest(covered, len(fits), 0.95).pvalue > 0.01


def test_the_bootstrap_is_not_fooled_by_overconfident_profiles():
    profiles, score = cohort(SCENARIOS[0], 0.4, np.random.default_rng(0))
    honest = one_step_regression(VAGUE.ladder, profiles, score)
    resampled = one_step_regression(VAGUE.ladder, 10 * profiles, score, bootstrap=True)
    assert resampled.high - resampled.low == pytest.approx(honest.high - honest.low, rel=0.25)


def test_r_is_withheld_when_everyone_may_have_the_same_capacity():
    alike = replace(VAGUE, tau=0.0, people=30)
    fit = one_step_regression(VAGUE.ladder, *cohort(alike, 0.0, np.random.default_rng(0)))
    assert np.isnan(fit.r)
    assert fit.low < 0 < fit.high


@given(st.integers(0, 10**6))
def test_the_test_agrees_with_the_interval_and_ignores_each_profiles_height(seed):
    rng = np.random.default_rng(seed)
    profiles, score = cohort(replace(VAGUE, people=40), 0.4, rng)
    fit = one_step_regression(VAGUE.ladder, profiles, score)
    assert fit.low < fit.slope < fit.high
    assert (fit.p < 0.05) == (fit.low > 0 or fit.high < 0)
    mirrored = one_step_regression(VAGUE.ladder, profiles - rng.uniform(0, 1e4, (40, 1)), -score)
    assert [mirrored.slope, mirrored.low, mirrored.p] == pytest.approx(
        [-fit.slope, -fit.high, fit.p], abs=2e-3
    )
