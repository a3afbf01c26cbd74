from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.stats import norm

from fitwm.inference.likelihood import Likelihood
from fitwm.inference.noisy_search import Cloud
from fitwm.inference.person import fit_person
from fitwm.inference.profile import estimate_capacity
from fitwm.inference.scoring import pool
from fitwm.inference.sharing import fit_shared
from fitwm.inference.specification import specify
from fitwm.models.parameters import defaults
from fitwm.models.registry import get_model
from fitwm.tasks.designs import design
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Reading, Trials
from tests.inference.toy_models import Averaged, Collapsing, Normal, cohort

ERRORS = np.random.default_rng(0).normal(0.1, 0.25, 200)


def fit(model, trials, **options):
    [spec] = specify(model, trials, **options)
    return fit_person(spec, trials.table)


def shared_fits(model, trials, **options):
    [spec] = specify(model, trials, **options)
    tables = [table for _, table in trials.table.groupby("participant")]
    spec = fit_shared(spec, tables, lambda task, jobs: [task(*job) for job in jobs])
    return pd.DataFrame([fit_person(spec, table).summary for table in tables])


def learner(model, task, **values):
    rng, model = np.random.default_rng(1), get_model(model)
    table = design(task, rng).assign(participant="p", row=lambda table: np.arange(len(table)))
    values = defaults(model.parameters) | values
    table["response"] = model.simulate(model.prepare(table), values, rng)
    return Trials("category", table, Reading("simulated"))


@given(st.floats(-0.8, 0.8), st.floats(0.05, 1), st.integers(0, 99))
def test_a_smooth_fit_finds_the_closed_form_maximum(bias, sd, seed):
    errors = bias + sd * np.random.default_rng(seed).normal(size=400)
    summary = fit(Normal(), cohort(errors)).summary
    assert (summary["bias"], summary["sd"]) == pytest.approx(norm.fit(errors), abs=1e-3)
    assert summary["log_lik"] == pytest.approx(norm.logpdf(errors, *norm.fit(errors)).sum())
    assert summary["bic"] == pytest.approx(2 * np.log(400) - 2 * summary["log_lik"])


def test_with_every_parameter_fixed_the_fit_is_the_likelihood():
    errors = np.r_[np.nan, ERRORS]
    result = fit(Normal(), cohort(errors), params={"bias": 0, "sd": 0.3})
    log_lik = norm.logpdf(ERRORS, 0, 0.3).sum()
    assert (result.summary["n_params"], result.summary["n_trials"]) == (0, 200)
    assert result.summary["aic"] == result.summary["bic"] == pytest.approx(-2 * log_lik)
    assert list(result.trials["row"]) == list(range(1, 201))


@pytest.mark.parametrize("name", ["bias", "sd"])
def test_a_varied_parameter_is_fitted_for_each_level(name):
    other = {"bias": {"sd": 0.3}, "sd": {"bias": 0}}[name]
    summary = fit(Normal(), cohort(ERRORS), vary={name: "half"}, params=other).summary
    for level, errors in zip(("early", "late"), np.split(ERRORS, 2), strict=True):
        expected = errors.mean() if name == "bias" else np.sqrt(np.mean(errors**2))
        assert summary[f"{name}[{level}]"] == pytest.approx(expected, abs=1e-3)
    assert summary["n_params"] == 2


def test_an_estimate_at_a_bound_is_flagged():
    summary = fit(Normal(), cohort(ERRORS), params={"sd": (0.5, 1)}).summary
    assert (summary["sd"], summary["flags"]) == (0.5, "at_bound:sd")
    shared = shared_fits(Normal(), cohort(ERRORS, ERRORS), params={"sd": (0.5, 1)}, share="sd")
    assert list(shared["flags"]) == ["at_bound:sd"] * 2


def test_a_simulated_profile_matches_the_exact_one():
    result = fit(Averaged(), cohort(ERRORS))
    exact = [Averaged.exact(ERRORS, n, ERRORS.mean()).sum() for n in result.profile["capacity"]]
    gaps = (result.profile["log_lik"] - exact).abs()
    assert (gaps < 0.2 + 4 * result.profile["log_lik_se"]).all()
    assert result.summary["log_lik"] == pytest.approx(max(exact), abs=0.8)
    assert result.trials["log_p"].sum() == pytest.approx(result.summary["log_lik"])
    assert result.summary["capacity_low"] <= 4 <= result.summary["capacity_high"]
    assert result.summary["n_params"] == 2


def test_a_rung_whose_small_runs_collapse_is_given_larger_ones():
    profile = fit(Collapsing(), cohort(ERRORS), params={"bias": 0.1}).profile.set_index("capacity")
    assert profile.loc[4, "log_lik"] == pytest.approx(Averaged.exact(ERRORS, 4, 0.1).sum())


def test_a_fit_depends_on_the_seed_but_not_on_row_numbers_or_global_state():
    trials, state = cohort(ERRORS), np.random.get_state()[1].copy()  # noqa: NPY002
    moved = replace(trials, table=trials.table.assign(row=trials.table["row"] + 50))
    first, again, other = (
        fit(Averaged(), data, params={"n": 4}, seed=seed).summary["log_lik"]
        for data, seed in [(trials, 1), (moved, 1), (trials, 2)]
    )
    assert first == again != other
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_a_shared_parameter_takes_the_joint_maximum():
    samples = [ERRORS, 2 * ERRORS[:80] + 0.2, ERRORS[50:] - 0.3]
    fits = shared_fits(Normal(), cohort(*samples), share="bias")
    joint = minimize_scalar(lambda b: sum(len(e) * np.log(np.mean((e - b) ** 2)) for e in samples))
    assert list(fits["bias"]) == pytest.approx([joint.x] * 3, abs=1e-3)
    assert list(fits["n_params"]) == list(fits["n_shared"]) == [1, 1, 1]


def test_a_simulated_model_can_share_its_capacity_and_its_other_parameters():
    rng = np.random.default_rng(2)
    samples = [Averaged().simulate(ERRORS, {"n": 2, "bias": 0.2}, rng) for _ in range(3)]
    fits = shared_fits(Averaged(), cohort(*samples), share=["bias", "n"])
    assert list(fits["n"]) == [2, 2, 2]
    assert list(fits["bias"]) == pytest.approx([np.mean(samples)] * 3, abs=0.02)
    assert (list(fits["n_params"]), list(fits["n_shared"])) == ([0] * 3, [2] * 3)


def test_held_out_trials_are_scored_by_a_fit_to_the_others():
    trials = cohort(ERRORS)
    [spec] = specify(Normal(), trials, folds=4)
    expected, folds = (
        np.empty(200),
        spec.task.folds(trials.table, spec.folds, Likelihood(spec, trials.table).rng(6)),
    )
    for held in folds:
        expected[held] = norm.logpdf(ERRORS[held], *norm.fit(ERRORS[~held]))
    result = fit_person(spec, trials.table)
    assert [held.sum() for held in folds] == [50] * 4
    assert result.trials["cv_log_p"].to_numpy() == pytest.approx(expected, abs=0.01)
    assert result.summary["cv_log_lik"] < result.summary["log_lik"]


def test_learning_holds_out_whole_problems_or_else_the_later_trials():
    trials = learner("ideal_bayes", "shj", lapse=0.2)
    [spec] = specify("ideal_bayes", trials, folds=3)
    for held in spec.task.folds(trials.table, spec.folds, Likelihood(spec, trials.table).rng(6)):
        assert sorted(trials.table[held].groupby("problem").size()) == [192, 192]
    held_out = fit_person(spec, trials.table.head(192)).trials["cv_log_p"]
    assert list(held_out.notna()) == [False] * 96 + [True] * 96


def test_the_filter_recovers_one_particle_with_all_else_free():
    trials = learner("single_particle", "shj", determinism=3.0, lapse=0.05, leaf_prior=0.5)
    summary = fit("particle_filter", trials, ladder=[1, 4, 16], effort=0.5).summary
    assert (summary["n_particles"], summary["n_params"]) == (1, 4)
    assert summary["lapse"] == pytest.approx(0.05, abs=0.04)
    assert "at_bound:n_particles" in summary["flags"]


@pytest.mark.parametrize("peak", [[0.6, 0.3, 0.5], [0.6, 0.3, -0.1]])
def test_the_cloud_finds_the_top_of_a_noisy_ridge(peak):
    rng, ridge = np.random.default_rng(3), np.array([[40, 35, 0], [0, 8, 0], [0, 0, 20]])

    def height(point):
        return -np.sum((ridge @ (point - peak)) ** 2) / 2

    cloud = Cloud(np.array([0.2, 0.5, 0.2]))
    cloud.climb(lambda point: height(point) + rng.normal(), rng, lambda *_: False, max_rounds=10)
    assert height(cloud.centre) > height(np.clip(peak, 0, 1)) - 0.3


@pytest.mark.parametrize("sequential", [False, True])
def test_pooling_is_unbiased_and_its_error_is_calibrated(sequential):
    # Each trial's estimate is log-normal with mean 1, so the true log-likelihood is 0.
    rng, sd, kept = np.random.default_rng(4), 0.1, np.ones(90, bool)
    scores = [
        pool(rng.normal(-(sd**2) / 2, sd, (8, 90)), np.array([30, 60]), sequential, kept)
        for _ in range(1500)
    ]
    log_liks, errors = np.array([(score.log_lik, score.se) for score in scores]).T
    assert log_liks.mean() == pytest.approx(0, abs=0.03)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(log_liks.std(), rel=0.1)


def test_a_flat_profile_returns_the_prior_and_a_peaked_one_its_peak():
    ladder, no_error = [1, 2, 4, 8, 16], np.zeros(5)
    assert estimate_capacity(ladder, np.zeros(5), no_error) == pytest.approx((4, 1, 16))
    peaked = -6 * np.log2(np.array(ladder) / 4) ** 2
    assert estimate_capacity(ladder, peaked, no_error) == pytest.approx((4, 3, 5))


def test_people_at_chance_are_flagged():
    rng = np.random.default_rng(5)
    labels = pd.DataFrame({"category": rng.integers(2, size=200)})
    assert TASKS["category"].flags(labels.assign(response=labels["category"])) == []
    assert TASKS["category"].flags(labels.assign(response=1)) == [
        "constant_response",
        "at_chance",
    ]
    assert TASKS["colour"].flags(cohort(rng.uniform(-np.pi, np.pi, 200)).table) == ["at_chance"]
