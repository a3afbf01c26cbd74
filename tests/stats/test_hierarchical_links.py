"""Links inside the population model, against quadrature and known truths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fitwm
from fitwm import InputError
from fitwm.inference.likelihood import Likelihood
from fitwm.stats.regression import fit as regression
from tests.inference import quadrature
from tests.inference.toy_models import fit_means

N, ERROR = 60, 0.3 / 4
RNG = np.random.default_rng(3)
TRAIT, NOISE = stats.zscore(RNG.normal(size=N)), RNG.normal(size=(8, N))
MEANS = np.c_[0.15 * TRAIT + ERROR * NOISE[0], 0.15 * NOISE[1]]


def scores(**columns):
    return pd.DataFrame(columns).assign(participant=[f"{k:03}" for k in range(N)])


def relate(results, table, **options):
    return fitwm.relate(results, table, method="hierarchical", progress=False, **options)


@pytest.fixture(scope="module")
def one():
    return fit_means(MEANS[:, 0])


@pytest.fixture(scope="module")
def two():
    return fit_means(MEANS, vary={"bias": "cell"})


@pytest.mark.parametrize("link", [0.0, 0.25, 0.45])
def test_a_slope_and_its_bayes_factors_agree_with_quadrature(one, link, monkeypatch):
    monkeypatch.setattr(Likelihood, "log_lik", None)
    z = stats.zscore(link * TRAIT + np.sqrt(1 - link**2) * NOISE[2])
    row, design = relate(one, scores(span=40 + 9 * z)).iloc[0], np.c_[np.ones(N), z]
    null = quadrature.hierarchy(MEANS[:, 0], ERROR, 0.4)[0]
    for name, width in {"bf10_narrow": 0.5, "bf10_wide": 2, "bf10": 1}.items():
        exact = quadrature.hierarchy(MEANS[:, 0], ERROR, 0.4, design, [width * 0.4 / 3])
        assert np.log(row[name]) == pytest.approx(exact[0] - null, abs=0.15, rel=0.15)
    mean, sd = quadrature.coefficient(exact, 1)
    expected = (mean + sd * np.r_[0, -1.97, 1.97]) / 9
    assert row[["slope", "ci_low", "ci_high"]].tolist() == pytest.approx(
        expected, abs=0.25 * sd / 9
    )
    assert row["prior_sd"] == pytest.approx(0.4 / 3 / 9)
    assert row["reliability"] == one.population["reliability"].item()


def test_the_hierarchical_link_is_the_headline_and_undoes_attenuation(one):
    links = fitwm.fit(
        one.data, one.models["normal"], params={"sd": 0.3}, wmc=scores(true=TRAIT), progress=False
    ).wmc
    by_method = links.query("sample == 'all'").set_index("method")["r"]
    assert 1 - by_method["hierarchical"] < (1 - by_method["pearson"]) / 2
    assert set(fitwm.stats.regression.links.headline_links(links)["method"]) == {"hierarchical"}


def test_a_covariate_and_groups_are_inside_the_model(one):
    table = scores(
        proxy=TRAIT + 0.7 * NOISE[3], true=TRAIT, side=np.where(TRAIT > 0, "high", "low")
    )
    assert relate(one, table, score="proxy")["bf10"].item() > 1000
    assert relate(one, table, score="proxy", covariates="true")["bf10"].item() < 1
    row = relate(one, table[["participant", "side"]], group="side").iloc[0]
    assert (
        row["ci_low"]
        < 0.15 * (TRAIT[TRAIT < 0].mean() - TRAIT[TRAIT > 0].mean())
        < row["ci_high"]
        < 0
    )


def test_a_factor_carries_its_scores_unreliability_into_the_link(one):
    table = scores(**{f"span{k}": 0.6 * TRAIT + 0.8 * NOISE[k] for k in range(3, 7)})
    table.loc[:5, "span3"] = np.nan
    links = relate(one, table, factor=True).set_index("method")
    assert links.loc["hierarchical", "n"] == N
    assert links.loc["hierarchical", "r"] > relate(one, table, composite=True)["r"].item() + 0.05
    assert links.loc["hierarchical", "r_high"] > 0.97
    assert links.loc["loading", "r"].to_numpy() == pytest.approx(0.6, abs=0.25)
    assert (links.loc["loading", "r_low"] < 0.65).all()


def test_loadings_are_those_of_maximum_likelihood_in_a_large_sample():
    from statsmodels.multivariate.factor import Factor

    from fitwm.stats.regression.factor import common_factor

    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        np.outer(rng.normal(size=600), [1.5, 1, 0.6, -0.8]) + rng.normal(size=(600, 4))
    )
    theirs = np.asarray(Factor(table, 1, method="ml").fit().loadings).ravel()
    ours = common_factor(table, table[[]], 1).loadings.mean().to_numpy()
    assert ours == pytest.approx(theirs * np.sign(theirs[0]), abs=0.02)


def test_two_parameters_or_two_scores_can_have_different_links(one, two):
    table = scores(true=TRAIT + 0.3 * NOISE[3], twin=TRAIT + 0.3 * NOISE[4], other=NOISE[5])
    links = relate(two, table, score="true", contrast=["bias[0]", "bias[1]"]).set_index("parameter")
    gap = links.loc["bias[0] - bias[1]"]
    assert gap["r"] == pytest.approx(links["r"].iloc[0] - links["r"].iloc[1])
    assert gap["r_low"] > 0.4
    apart, alike = (
        relate(one, table, contrast=["true", name]).iloc[-1] for name in ("other", "twin")
    )
    assert (apart["score"], apart["r_low"] > 0.4, apart["bf10"] > 100) == (
        "true - other",
        True,
        True,
    )
    assert alike["r_low"] < 0 < alike["r_high"]


def test_another_fit_serves_as_the_scores_with_its_uncertainty(one):
    noisy = fit_means(0.15 * TRAIT + 0.15 * NOISE[6], sd=0.6)
    row = relate(one, noisy).iloc[0]
    naive = relate(one, noisy.parameters[["participant", "estimate"]]).iloc[0]
    assert row["score"] == "normal: bias"
    assert row["r"] > naive["r"] + 0.1
    assert row["r_high"] > 0.95
    assert relate(one, fit_means(0.2 * NOISE[7]))["bf10"].item() < 1


def test_thin_pools_are_drawn_again_and_it_is_said(one, monkeypatch):
    table = scores(true=TRAIT)
    usual = relate(one, table).iloc[0]
    assert usual["note"] == ""
    wide = [one.models["normal"].parameters[0].axis]
    references = [regression.Gaussian(np.array([wide[0].mean]), np.array([[0.1]]))]
    monkeypatch.setattr(regression.Fit, "thin_pools", lambda fit: {3: references})
    again = relate(one, table).iloc[0]
    assert "ran thin for 1 participant, whose likelihood was evaluated again" in again["note"]
    assert again["slope"] == pytest.approx(usual["slope"], rel=0.03)
    assert "may be too weak" in relate(replace(one, models={}), table)["note"].item()


def test_a_pool_far_from_where_the_score_puts_the_person_counts_as_thin(one):
    [hierarchy] = fitwm.stats.variants.split_variants([one])[0].hierarchies()
    fit = regression.regress(hierarchy, range(N), regression.Design(TRAIT[:, None]))
    assert not fit.thin_pools()
    moved = fit.draws._replace(coefficients=fit.draws.coefficients + np.array([[3.0], [0]]))
    assert len(fit._replace(draws=moved).thin_pools()) > N / 2


def test_what_cannot_be_related_gets_a_note_or_an_error(one):
    assert "same score" in relate(one, scores(flat=np.ones(N)))["note"].item()
    strangers = replace(one, fits=one.fits.assign(participant="x" + one.fits["participant"]))
    table = scores(a=TRAIT, b=NOISE[2], flat=np.ones(N))
    for wmc, options, message in [
        (strangers, {}, "nobody in common"),
        (one, {"score": "kappa"}, "has no 'kappa'"),
        (table, {"factor": True}, "same flat"),
        (table, {"factor": True, "score": ["a", "b"]}, "needs 3 scores"),
        (table, {"contrast": ["a", "bias"]}, "two parameters"),
    ]:
        with pytest.raises(InputError, match=message):
            relate(one, wmc, **options)
    with pytest.raises(InputError, match="--no-population"):
        relate(fit_means(MEANS[:6, 0], population=False), table)
