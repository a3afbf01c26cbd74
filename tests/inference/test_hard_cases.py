"""Cohorts on which a sampler can be confidently wrong, each against an answer found otherwise."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, i0e, logsumexp

import fitwm
from fitwm.inference.sampler import chains
from fitwm.models.parameters import Parameter
from fitwm.report.page import render
from fitwm.report.page.findings import findings
from fitwm.running import cohort as running
from fitwm.stats.checks import predictive
from tests.inference import quadrature
from tests.inference.toy_models import Normal, cohort, fit_means

QUIET = {"jobs": 1, "progress": False}
ERROR = 0.3 / 4


def normal_shares(x, means, sds):
    """Means x SDs x points: each normal's share at each point of a grid, its tails at the ends."""
    edges = np.r_[-np.inf, (x[1:] + x[:-1]) / 2, np.inf]
    return np.diff(stats.norm.cdf(edges, means[:, None, None], sds[:, None]))


def log_prior(axis, means, sds):
    of_mean = stats.norm.logpdf(means, axis.mean, axis.sd) + np.log(np.gradient(means))
    return of_mean[:, None] + np.log(2 * stats.t.pdf(sds, 4, scale=axis.sd / 2) * np.gradient(sds))


def interval(points, weights):
    return np.interp([0.025, 0.975], (np.cumsum(weights) - weights / 2) / weights.sum(), points)


@pytest.mark.slow
def test_sharing_what_people_differ_widely_in_gives_the_evidence_by_quadrature():
    rng, axes = (
        np.random.default_rng(0),
        {p.name: p.axis for p in fitwm.model("mixture2").parameters if p.is_free},
    )
    errors = [
        np.where(
            rng.random(800) < 0.1, rng.uniform(-np.pi, np.pi, 800), rng.vonmises(0, kappa, 800)
        )
        for kappa in np.geomspace(4, 40, 20)
    ]
    results = fitwm.fit(cohort(*errors), "mixture2", share="kappa", **QUIET)
    row = results.population.iloc[0]

    logs, x = np.linspace(row["mean"] - 0.12, row["mean"] + 0.12, 41), np.linspace(-7, 0, 141)
    means, sds = np.linspace(-3.5, -0.5, 61), np.arange(0.025, 2, 0.05)
    shares, joint = normal_shares(x, means, sds), []
    for kappa in np.exp(logs):
        hit = np.exp(kappa * (np.cos(errors) - 1)) / i0e(kappa)
        people = np.log((hit[..., None] * expit(-x) + expit(x)) / (2 * np.pi)).sum(axis=1)
        top = people.max(axis=1)
        cohorts = np.log(shares @ np.exp(people.T - top) + 1e-300).sum(axis=2) + top.sum()
        joint.append(logsumexp(cohorts + log_prior(axes["guess_rate"], means, sds)))
    joint += stats.norm.logpdf(logs, axes["kappa"].mean, axes["kappa"].sd) + np.log(0.006)
    found, error = results.comparison[["log_evidence", "log_evidence_se"]].iloc[0]
    assert found == pytest.approx(logsumexp(joint), abs=0.1 + 3 * error)
    low, high = interval(logs, np.exp(joint - joint.max()))
    assert row[["mean_low", "mean_high"]].tolist() == pytest.approx(
        [low, high], abs=0.12 * (high - low)
    )


@pytest.mark.slow
def test_a_weak_parameter_has_the_interval_of_a_grid_under_any_seed():
    rng, size, change = np.random.default_rng(0), np.repeat([4, 6, 8], 80), np.tile([0, 1], 120)

    def says_change(log_k, attention):
        held = expit(attention) * np.minimum(np.exp(log_k).clip(1, 8) / size, 1)
        return held * change + (1 - held) / 2

    said = rng.random((60, 240)) < says_change(
        *rng.normal([1.25, 1.7], [0.3, 1], (60, 2)).T[..., None]
    )
    trials = pd.DataFrame({"participant": np.repeat(range(60), 240), "response": 1 * said.ravel()})
    trials = trials.assign(set_size=np.tile(size, 60), change=np.tile(change, 60), probe="single")
    options = {
        "params": {"guess_change": 0.5, "n_slots": (1, 8), "guessing": "uninformed"},
        "population": "independent",
    }
    fits = [
        fitwm.fit(trials, "fixed_capacity", seed=seed, **options, **QUIET) for seed in (1, 2, 3)
    ]

    priors = fits[0].run["models"]["fixed_capacity"]["priors"]
    axes = [
        Parameter("", "", 0.5, (0, 1), prior=(p["median"], p["sd"]), scale=p["scale"]).axis
        for p in priors.values()
    ]
    k, a = np.linspace(0, np.log(8), 70), np.linspace(-2, 8, 60)
    p = says_change(k[:, None, None], a[:, None])
    log_lik = np.log(p) @ said.T + np.log1p(-p) @ ~said.T
    grids = (
        (np.linspace(0.85, 1.6, 26), np.arange(0.02, 0.6, 0.04)),
        (np.linspace(0.3, 6, 39), np.arange(0.06, 3.4, 0.12)),
    )
    on_k, on_a = (
        normal_shares(x, *grid).reshape(-1, len(x)) for x, grid in zip((k, a), grids, strict=True)
    )
    joint = sum(
        np.log(on_k @ np.exp(own - own.max()) @ on_a.T + 1e-300)
        for own in log_lik.transpose(2, 0, 1)
    )
    joint += np.add.outer(
        *(log_prior(axis, *grid).ravel() for axis, grid in zip(axes, grids, strict=True))
    )
    low, high = interval(
        grids[1][0], np.exp(joint - joint.max()).sum(axis=0).reshape(39, -1).sum(axis=1)
    )
    for fit in fits:
        row = fit.population.set_index("parameter").loc["attention"]
        assert row[["mean_low", "mean_high"]].tolist() == pytest.approx(
            [low, high], abs=0.2 * (high - low)
        )


@pytest.mark.slow
@pytest.mark.parametrize("size", [17, 24])
def test_many_parameters_in_one_likelihood_have_the_closed_form(size):
    class Many(Normal):
        parameters = tuple(replace(Normal.parameters[0], name=f"b{k}") for k in range(size))
        batched = True

        def log_p(self, data, values):
            means = np.stack(
                np.broadcast_arrays(*(values[f"b{k}"] + 0 * data for k in range(size)))
            )
            return stats.norm.logpdf(data, np.diagonal(means, axis1=0, axis2=-1), ERROR)

        def simulate(self, data, values, rng):
            return rng.normal(size=len(data))

    means = np.random.default_rng(size).normal(0.1, 0.13, (20, size))
    results = fitwm.fit(cohort(*means), Many(), **QUIET)
    exact = [quadrature.hierarchy(own, ERROR, 0.4) for own in means.T]
    found, error = results.comparison[["log_evidence", "log_evidence_se"]].iloc[0]
    assert found == pytest.approx(sum(one[0] for one in exact), abs=0.1 + 3 * error)
    assert error < 0.6
    ratios = results.population["sd"] / [weights @ sds for _, sds, weights, *_ in exact]
    assert ratios.mean() == pytest.approx(1, abs=0.02)


@pytest.mark.slow
def test_two_thousand_people_converge_on_the_answer_by_quadrature():
    means = 0.2 + np.hypot(0.05, ERROR) * stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    results = fit_means(means, effort=0.5)
    _, sds, weights, *_ = exact = quadrature.hierarchy(means, ERROR, 0.4)
    row, (mean, error) = results.population.iloc[0], quadrature.coefficient(exact, 0)
    assert row["r_hat"] < 1.05
    assert row["mean"] == pytest.approx(mean, abs=0.3 * error)
    assert row["sd"] == pytest.approx(weights @ sds, abs=0.001)


@pytest.mark.slow
def test_eight_people_in_fifty_cells_are_fitted():
    truth = np.linspace(-0.5, 0.5, 50)
    means = truth + np.random.default_rng(0).normal(0, ERROR, (8, 50))
    results = fit_means(means, vary={"bias": "cell"})
    assert not results.run["problems"]
    assert results.population["mean"].to_numpy() == pytest.approx(means.mean(axis=0), abs=0.015)


@pytest.mark.slow
def test_a_model_that_has_no_number_for_a_time_out_loses_nothing():
    class Careless(Normal):
        def log_p(self, data, values):
            return stats.norm.logpdf(data, values["bias"], values["sd"])

    errors = np.random.default_rng(0).normal(0.1, 0.3, (6, 30))
    with_gaps = cohort(*(np.r_[np.nan, own] for own in errors))
    careless, careful = (
        fitwm.fit(with_gaps, model, params={"sd": 0.3}, **QUIET) for model in (Careless(), Normal())
    )
    own = ["own_low", "own_high", "low", "high"]
    assert careless.parameters[own].to_numpy() == pytest.approx(
        careful.parameters[own].to_numpy(), abs=0.02
    )


def test_a_model_that_gives_no_weight_at_all_fails():
    class Hopeless(Normal):
        def log_p(self, data, values):
            return super().log_p(data, values) * np.nan

    assert (
        fitwm.fit(cohort([0.1, 0.2]), Hopeless(), **QUIET).fits["flags"].item().startswith("failed")
    )


@pytest.mark.parametrize(
    ("module", "name"),
    [(running, "fit_population"), (running, "cross_validate"), (predictive, "_replicates")],
)
def test_a_later_stage_that_fails_says_so_and_is_tried_again(module, name, tmp_path, monkeypatch):
    def broken(*_):
        raise ArithmeticError("out of luck")

    monkeypatch.setattr(render, "render_report", lambda results: "")
    means = np.linspace(0, 0.5, 5)
    with monkeypatch.context() as patch:
        patch.setattr(module, name, broken)
        fit_means(means, out=tmp_path, folds=2)
    assert "out of luck" in findings(fitwm.load(tmp_path))[0]
    again = fit_means(means, out=tmp_path, folds=2)
    assert not again.run["problems"]
    assert (
        len(again.population) and len(again.predictive) and again.fits["cv_log_lik"].notna().all()
    )


def test_nothing_that_was_worked_out_without_the_population_outlives_its_retry(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(render, "render_report", lambda results: "")
    means = np.linspace(0, 0.5, 5)
    scores = fit_means(means, population=False).fits[["participant"]].assign(span=[1, 3, 2, 5, 4])
    with monkeypatch.context() as patch:
        patch.setattr(running, "fit_population", lambda *_: 1 / 0)
        fit_means(means, out=tmp_path, wmc=scores)
    again, undisturbed = fit_means(means, out=tmp_path, wmc=scores), fit_means(means, wmc=scores)
    pd.testing.assert_frame_equal(again.wmc, undisturbed.wmc)
    pd.testing.assert_frame_equal(again.predictive, undisturbed.predictive)


def test_chains_run_on_until_they_pass_and_else_say_so(monkeypatch):
    means = np.linspace(0, 0.5, 6)
    monkeypatch.setattr(chains, "KEPT", 32)
    assert fit_means(means).population["ess"].item() >= chains.AIMED_DRAWS
    monkeypatch.setattr(chains, "KEPT", 8)
    monkeypatch.setattr(chains, "MOST_SWEEPS", 8)
    results = fit_means(means)
    for text in (
        results.population["note"].item(),
        results.comparison["note"].item(),
        findings(results)[0],
    ):
        assert "did not converge" in text


def test_a_capacity_that_the_trials_say_nothing_about_is_flagged():
    trials = cohort(np.random.default_rng(0).vonmises(0, 10, 80))
    results = fitwm.fit(trials, "slots", **QUIET)
    assert "uninformed:n_slots" in results.fits["flags"].item()
    assert "uninformed:kappa" not in results.fits["flags"].item()
    assert "say nothing about n_slots" in " ".join(findings(results))
