"""The population stage against quadrature and against NUTS."""

from pathlib import Path

import arviz
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fitwm
from fitwm.inference.sampler.diagnostics import diagnose
from fitwm.report.page.findings import findings
from tests.inference import quadrature
from tests.inference.formula_cohort import FORMULAS, formula_cohort
from tests.inference.toy_models import Normal, Plain, cohort, fit_means
from tests.stats import known_means

ERROR = 0.3 / 4
NUTS = pd.read_csv(Path(__file__).parents[1] / "fixtures" / "nuts.csv")


def means_of(n, sd):
    return 0.2 + np.hypot(sd, ERROR) * stats.norm.ppf((np.arange(n) + 0.5) / n)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "sd"), [(6, 0.2), (30, 0.1), (30, 0.0)])
def test_the_population_its_people_and_its_evidence_agree_with_quadrature(n, sd):
    means = means_of(n, sd)
    results, exact = fit_means(means, effort=4), quadrature.hierarchy(means, ERROR, 0.4)
    log_evidence, sds, weights, centres, _ = exact
    row, (mean, mean_sd) = results.population.iloc[0], quadrature.coefficient(exact, 0)
    assert row["mean"] == pytest.approx(mean, abs=0.15 * mean_sd)
    assert row["mean_high"] - row["mean_low"] == pytest.approx(3.96 * mean_sd, rel=0.12)
    assert row["sd"] == pytest.approx(
        weights @ sds, abs=0.15 * np.sqrt(np.cov(sds, aweights=weights, ddof=0))
    )
    shrunk = (sds**2 / (sds**2 + ERROR**2))[:, None]
    people = weights @ (shrunk * means + (1 - shrunk) * centres)
    assert results.parameters["estimate"].to_numpy() == pytest.approx(people, abs=0.012)
    # The trials' spread round each person's own mean is the same under every value.
    constant = results.fits["log_lik"].sum() - n * stats.norm.logpdf(0, 0, ERROR)
    table = results.comparison.iloc[0]
    assert table["log_evidence"] == pytest.approx(
        log_evidence + constant, abs=0.1 + 3 * table["log_evidence_se"]
    )
    assert table["log_evidence_se"] < 0.2


@pytest.mark.slow
def test_reliability_is_the_share_of_true_variance_and_people_who_are_alike_are_said_to_be():
    apart, alike = fit_means(means_of(80, 0.1)), fit_means(0.8 * means_of(30, 0.0))
    assert apart.population["reliability"].item() == pytest.approx(
        0.01 / (0.01 + ERROR**2), abs=0.04
    )
    assert set(apart.parameters["reliability"]) == set(apart.population["reliability"])
    assert "do not measurably differ in bias" in " ".join(findings(alike))
    assert "do not measurably differ" not in " ".join(findings(apart))


def test_a_shared_parameter_has_the_evidence_of_one_value_for_everyone():
    means = means_of(8, 0.05)
    results = fit_means(means, share="bias")
    exact = stats.multivariate_normal.logpdf(means, 0 * means, ERROR**2 * np.eye(8) + 0.4**2)
    constant = fit_means(means).fits["log_lik"].sum() - 8 * stats.norm.logpdf(0, 0, ERROR)
    assert results.comparison["log_evidence"].item() == pytest.approx(exact + constant, abs=0.3)
    assert results.population["sd"].item() == 0
    assert results.parameters["estimate"].to_numpy() == pytest.approx(0.2, abs=0.01)


@pytest.mark.slow
def test_correlated_parameters_borrow_from_each_other_and_have_the_evidence_of_their_prior():
    rng = np.random.default_rng(0)
    truth = 0.1 * rng.normal(size=(40, 1)) + 0.01 * rng.normal(size=(40, 2))
    means = truth + rng.normal(0, ERROR, truth.shape)
    kinds = True, "independent"
    fits = [known_means.fit_means(means, model=known_means.Pair, population=kind) for kind in kinds]
    assert [one.population["structure"][0] for one in fits] == ["correlated", "independent"]
    near, far = (np.std(one.parameters["estimate"] - truth.ravel()) for one in fits)
    assert near < 0.95 * far

    # Importance sampling from Huang and Wand's prior, with the people and the means in closed form.
    rates = stats.invgamma.rvs(0.5, scale=1 / 0.2**2, size=(400_000, 2), random_state=rng)
    root = np.sqrt(8 / rates)
    sigma = stats.invwishart.rvs(5, np.eye(2), len(root), rng) * root[:, None] * root[..., None]
    total, centred = sigma + ERROR**2 * np.eye(2), means - means.mean(axis=0)
    of_mean = total / 40 + 0.4**2 * np.eye(2)
    log_lik = -39 / 2 * np.linalg.slogdet(total)[1] - np.linalg.slogdet(of_mean)[1] / 2 - np.log(40)
    log_lik -= (np.linalg.inv(total) * (centred.T @ centred)).sum(axis=(1, 2)) / 2
    log_lik -= np.linalg.inv(of_mean) @ means.mean(axis=0) @ means.mean(axis=0) / 2
    exact = np.log(np.exp(log_lik).mean()) + fits[0].fits["log_lik"].sum() + 80 * np.log(ERROR)
    found, error = fits[0].comparison[["log_evidence", "log_evidence_se"]].iloc[0]
    assert found == pytest.approx(exact, abs=0.1 + 3 * error)
    assert error < 0.3


@pytest.mark.slow
def test_the_evidence_varies_over_seeds_as_its_error_says():
    means = np.random.default_rng(0).normal(0.2, 0.1, (12, 3))
    tables = [fit_means(means, vary={"bias": "cell"}, seed=seed).comparison for seed in range(12)]
    found, errors = pd.concat(tables)[["log_evidence", "log_evidence_se"]].to_numpy().T
    assert 0.5 < found.std(ddof=1) / errors.mean() < 1.7


@pytest.mark.slow
@pytest.mark.parametrize(("data", "model"), NUTS[["data", "model"]].drop_duplicates().to_numpy())
def test_the_population_is_the_one_that_nuts_gives(data, model, public_data):
    """`python -m analyses.benchmark nuts` writes the fixture, with NumPyro and the same priors."""
    source, formulas = (formula_cohort(), FORMULAS) if data == "formulas" else (data, None)
    ours = fitwm.fit(source, model, formulas=formulas, jobs=1, progress=False).population
    both = NUTS.query("data == @data").merge(
        ours, on=["model", "parameter"], suffixes=("_nuts", "")
    )
    assert len(both) == len(ours)
    for name in ("mean", "sd"):
        assert ((both[name] - both[f"{name}_nuts"]).abs() / both[f"{name}_error"]).max() < 0.2


def test_a_users_model_without_priors_is_pooled_too():
    rng = np.random.default_rng(1)
    people = cohort(*(rng.normal(rng.normal(0.3, 0.1), 0.2, 20) for _ in range(12)))
    results = fitwm.fit(people, Plain(), jobs=1, progress=False)
    assert results.population["median"].tolist() == pytest.approx([0.3, 0.2], abs=0.06)
    table = results.parameters
    assert (table["high"] - table["low"]).mean() < (table["own_high"] - table["own_low"]).mean()
    assert (table["estimate"].between(table["low"], table["high"]) & (table["ess"] > 300)).all()


def test_without_a_population_the_estimates_are_each_persons_own():
    for results in fit_means(means_of(6, 0.2), population=False), fit_means(means_of(4, 0.2)):
        assert results.population is None
        assert results.parameters["estimate"].equals(results.parameters["own_estimate"])
        assert "rests on that person alone" in " ".join(findings(results))


def test_a_prior_can_be_set():
    results = fit_means([0.5], priors={"bias": (0, ERROR)})
    assert results.parameters["estimate"].item() == pytest.approx(0.25, abs=0.01)
    assert results.fits["bias"].item() == pytest.approx(0.5, abs=1e-4)


def test_the_draws_open_in_arviz_and_its_diagnostics_are_ours():
    results = fit_means(np.c_[means_of(8, 0.2), means_of(8, 0.1)], by="cell", model=Normal())
    posterior = fitwm.to_arviz(results).posterior
    assert posterior["mean"].mean(("chain", "draw")).values == pytest.approx(
        results.population["mean"], abs=0.01
    )
    own = posterior["person"].sel(participant="007", parameter="bias[1]").mean().item()
    assert own == pytest.approx(results.parameters["estimate"].iloc[-1], abs=1e-6)
    chains = posterior["sd"].values
    r_hat, ess = diagnose(chains)
    assert r_hat == pytest.approx(arviz.rhat(posterior["sd"]).values, abs=0.003)
    theirs = [
        arviz.ess(posterior["sd"], method="bulk"),
        arviz.ess(posterior["sd"], method="tail", prob=0.05),
    ]
    assert ess == pytest.approx(np.minimum(*theirs).values, rel=0.15)
