"""Links inside the population model, against quadrature and known truths."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fitwm
from fitwm import InputError
from fitwm.stats.regression.links import headline_links
from tests.inference import quadrature
from tests.stats.known_means import (
    ERROR,
    GUESS,
    PRIOR_SD,
    Mean,
    Pair,
    fit_means,
    people,
    uncorrelated,
)

N = 60
TRAIT, *NOISE = uncorrelated(9, N, seed=3)
MEANS = 0.15 * TRAIT + ERROR * NOISE[0]
SLOPE, R = ["slope", "ci_low", "ci_high"], ["r", "r_low", "r_high"]


def relate(results, scores=None, **options):
    return fitwm.relate(results, scores, method="hierarchical", progress=False, **options)


@pytest.fixture(scope="module")
def one():
    return fit_means(MEANS)


@pytest.mark.slow
@settings(max_examples=2)
@given(st.floats(0, 0.45), st.floats(1e-3, 1e3), st.floats(-1e3, 1e3))
def test_a_slope_and_its_bayes_factors_agree_with_quadrature_in_any_unit(one, link, unit, shift):
    z = stats.zscore(link * TRAIT + np.sqrt(1 - link**2) * NOISE[2])
    row = relate(one, people(span=unit * (shift + z)), accept="codes").iloc[0]
    design, null = np.c_[np.ones(N), z], quadrature.hierarchy(MEANS, ERROR, PRIOR_SD)[0]
    for name, width in {"bf10_narrow": 0.5, "bf10_wide": 2, "bf10": 1}.items():
        exact = quadrature.hierarchy(MEANS, ERROR, PRIOR_SD, design, [width * PRIOR_SD / 3])
        assert np.log(row[name]) == pytest.approx(exact[0] - null, abs=0.25, rel=0.2)
    mean, sd = quadrature.coefficient(exact, 1)
    expected = mean + sd * np.r_[0, -1.97, 1.97]
    assert row[SLOPE].to_numpy(float) * unit == pytest.approx(expected, abs=0.3 * sd)
    assert row["prior_sd"] * unit == pytest.approx(PRIOR_SD / 3)
    assert row["intercept"] + row["slope"] * unit * shift == pytest.approx(MEANS.mean(), abs=0.01)
    assert row["reliability"] == pytest.approx(one.population["reliability"].item())


@pytest.mark.slow
def test_a_score_in_the_formula_has_the_same_link_as_its_effect():
    results = fit_means(MEANS, "bias ~ true", wmc=people(true=TRAIT))
    links = results.wmc.set_index("method")
    slope = fitwm.effects(results).set_index("kind").loc["slope"]
    assert list(links.loc["hierarchical", [*SLOPE, "bf10"]]) == pytest.approx(
        list(slope[["estimate", "low", "high", "bf10"]])
    )
    assert 1 - links.loc["hierarchical", "r"] < (1 - links.loc["pearson", "r"]) / 2
    assert set(headline_links(results.wmc)["method"]) == {"hierarchical"}


@pytest.mark.slow
def test_a_covariate_and_groups_are_inside_the_model(one):
    side = np.where(TRAIT > 0, "high", "low")
    table = people(proxy=TRAIT + 0.7 * NOISE[3], near=TRAIT + 0.3 * NOISE[4], side=side)
    assert relate(one, table, score="proxy", covariates="near")["bf10"].item() < 1
    links = relate(one, table, score="proxy", group="side", levels={"side": "low,high"})
    links = links.set_index(["score", "group"])
    row = links.loc["side: high vs low", "all"]
    assert row["slope"] == pytest.approx(
        MEANS[TRAIT > 0].mean() - MEANS[TRAIT < 0].mean(), abs=0.01
    )
    for level in "low", "high":
        own = stats.linregress(table["proxy"][side == level], MEANS[side == level])
        found = links.loc[("proxy", f"side = {level}"), "slope"]
        assert found == pytest.approx(own.slope, abs=0.3 * own.stderr)
    own = links.loc["proxy", "slope"]
    interaction = links.loc[("proxy x side: high vs low", "all"), "slope"]
    assert interaction == pytest.approx(own["side = high"] - own["side = low"])


@pytest.mark.slow
def test_missing_scores_are_estimated_which_undoes_a_selection_on_the_outcome():
    rng = np.random.default_rng(0)
    trait, noise = rng.normal(size=(2, 100))
    means, score = 0.3 * trait, 0.7 * trait + 0.7 * noise
    has = trait > -0.2
    row = relate(fit_means(means), people(span=np.where(has, score, np.nan))).iloc[0]
    whole, left = (stats.linregress(score[rows], means[rows]).slope for rows in (..., has))
    assert row["n"] == 100
    assert abs(row["slope"] - whole) < abs(left - whole) / 2
    assert f"span is estimated for the {(~has).sum()} participants" in row["note"]


@pytest.mark.slow
def test_a_factor_carries_its_scores_unreliability_into_the_link(one):
    from statsmodels.multivariate.factor import Factor

    table = people(**{f"span{k}": 0.6 * TRAIT + 0.8 * NOISE[k] for k in range(3, 7)})
    measures = table.drop(columns="participant").assign(mean=MEANS)
    theirs = np.abs(Factor(measures, 1, method="ml").fit().loadings).ravel()
    table.loc[:2, "span3"] = np.nan
    links = relate(one, table, factor=True).set_index("method")
    assert links.loc["hierarchical", "n"] == N
    composite = measures.drop(columns="mean").mean(axis=1)
    assert links.loc["hierarchical", "r"] > stats.pearsonr(composite, TRAIT).statistic + 0.05
    assert links.loc["loading", "r"].to_numpy() == pytest.approx(np.ravel(theirs)[:4], abs=0.1)


@pytest.mark.slow
def test_two_scores_can_have_different_links(one):
    table = people(near=TRAIT + NOISE[3], other=NOISE[5])
    links = relate(one, table, contrast=["near", "other"]).set_index("score")
    gap = links.loc["near - other"]
    assert gap["r"] == pytest.approx(links.loc["near", "r"] - links.loc["other", "r"], abs=0.05)
    assert (gap["r_low"] > 0.2, gap["bf10"] > 10) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize("together", [-0.7, 0.7])
def test_a_contrast_of_correlated_parameters_is_as_wide_as_theory_says(together):
    score, first, own = uncorrelated(3, n := 28, seed=1)
    means = 0.25 * np.c_[first, together * first + np.sqrt(1 - together**2) * own]
    results = fit_means(means, model=Pair)
    assert set(results.population["structure"]) == {"independent"}
    gap = relate(results, people(score=score), contrast=["bias", "second"]).iloc[-1]
    precision = n / np.var(means[:, 0] - means[:, 1]) + (3 / PRIOR_SD) ** 2 / 2
    expected = 3.92 / np.sqrt(precision * (0.25**2 - ERROR**2))
    assert gap["parameter"] == "bias - second"
    assert gap["r_high"] - gap["r_low"] == pytest.approx(expected, rel=0.15)


@pytest.mark.slow
def test_a_derived_quantity_can_be_linked(one):
    bias, ratio = relate(
        one, people(span=TRAIT + NOISE[3]), parameter=["bias", "ratio"]
    ).itertuples()
    assert ratio.r == pytest.approx(bias.r)
    assert ratio.slope == pytest.approx(2 * bias.slope, rel=0.1)


@pytest.mark.slow
def test_where_people_do_not_differ_there_is_a_slope_and_no_r():
    means = ERROR * NOISE[0]
    row = relate(fit_means(means), people(noise=0.25 * NOISE[0] + NOISE[1])).iloc[0]
    assert row[SLOPE].notna().all()
    assert row[R].isna().all()
    assert "people do not measurably differ" in row["note"]


@pytest.mark.slow
def test_a_link_that_guessers_make_is_announced():
    means, score = MEANS[:30].copy(), NOISE[1][:30].copy()
    means[:3], score[:3] = GUESS, [-3, -2.5, -2.8]
    everyone, rest = relate(fit_means(means), people(span=score)).itertuples()
    assert (everyone.n, rest.n, rest.sample) == (30, 27, "not at chance")
    assert everyone.ci_high < 0 < rest.ci_high
    assert "3 participants at chance (000, 001, 002), the interval includes 0" in everyone.note


@pytest.mark.slow
def test_two_fits_have_one_link_whichever_comes_first_and_it_does_not_leak(one):
    linked = 0.7 * TRAIT + 0.51**0.5 * NOISE[4]
    theirs = 0.1 * np.c_[NOISE[5], linked] + ERROR * np.c_[NOISE[6], NOISE[7]]
    other = fit_means(theirs[:-2], model=Pair)
    unlinked, forth = relate(one, other, score=["bias", "pair:second"]).to_dict("records")
    back = relate(other, one, parameter="second").iloc[0]
    assert (forth["score"], forth["n"]) == ("pair: second", N - 2)
    assert [forth[name] for name in (*R, "bf10")] == pytest.approx(list(back[[*R, "bf10"]]))
    assert stats.pearsonr(MEANS, theirs[:, 1]).statistic + 0.05 < forth["r"] < 0.7 < forth["r_high"]
    assert (abs(unlinked["r"]) < 0.1, unlinked["bf10"] < 0.5) == (True, True)


@pytest.mark.slow
def test_a_link_of_a_parameter_that_the_trials_confuse_with_another_says_so():
    class Sum(Pair):
        batched = independent_trials = True

        def log_p(self, data, values):
            return Mean.log_p(self, data[0], {"bias": values["bias"] + values["second"]})

    results = fit_means(MEANS[:12], model=Sum, effort=0.2)
    links = relate(results, people(span=NOISE[1][:12]), parameter="bias")
    assert "hardly tell bias from second" in links["note"].item()


def test_a_fit_is_refused_as_its_own_scores_and_strangers_get_a_hint(one, capsys):
    with pytest.raises(InputError, match="same trials"):
        relate(one, one)
    renamed = one.fits.assign(participant=one.fits["participant"].astype(int).astype(str))
    with pytest.raises(InputError, match="Are these the same people: 000 and 0"):
        relate(one, replace(one, fits=renamed))
    some = one.fits.assign(participant=[*renamed["participant"][:9], *one.fits["participant"][9:]])
    with pytest.raises(InputError, match="same trials"):
        fitwm.relate(one, replace(one, fits=some))
    assert "No scores for 9 of 60 people" in capsys.readouterr().out


def test_options_apply_to_the_stored_scores(one):
    scores = people(
        span=np.where(np.arange(N) < 4, -9, TRAIT), other=NOISE[1], site=["a", "b"] * 30
    )
    stored = replace(one, data=replace(one.data, scores=scores))
    links = fitwm.relate(stored, method="pearson", where="site=a", missing="-9", ignore="other")
    expected = stats.pearsonr(TRAIT[4::2], MEANS[4::2]).statistic
    [row] = links.itertuples()
    assert (row.score, row.n, row.r) == ("span", 28, pytest.approx(expected, abs=1e-3))


def test_without_its_model_a_fit_has_only_links_from_its_maxima(one):
    links = fitwm.relate(replace(one, models={}), people(span=TRAIT), progress=False)
    assert list(links["method"]) == ["two_step", "pearson", "spearman"]
    assert links["note"].str.contains("no hierarchical link: it is a model of your own").all()


def test_a_constant_score_that_nobody_named_gets_a_note(one):
    assert "same flat" in relate(one, people(flat=np.ones(N)))["note"].item()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "absent"}, "no column `absent`"),
        ({"score": "flat"}, "same flat"),
        ({"score": "a", "covariates": "flat"}, "same flat"),
        ({"score": "a", "covariates": "twin"}, "a is collinear with twin"),
        ({"score": "b", "covariates": ["a", "twin"]}, "twin is collinear with a"),
        ({"score": "gaps"}, "gaps has a value for only 6 of 60"),
        ({"score": "a", "covariates": "a"}, "one role"),
        ({"score": "a", "group": "b"}, "too many for groups"),
        ({"factor": True}, "same flat"),
        ({"factor": True, "score": ["a", "b"]}, "needs 3 scores"),
        ({"score": "a", "contrast": ["a", "bias"]}, "two parameters"),
    ],
)
def test_a_bad_column_is_refused_by_name(one, options, message):
    gaps = np.where(np.arange(N) < 6, TRAIT, np.nan)
    table = people(a=TRAIT, b=NOISE[2], flat=np.ones(N), twin=3 - 2 * TRAIT, gaps=gaps)
    with pytest.raises(InputError, match=message):
        relate(one, table, **options)


def test_a_fit_without_a_population_has_no_hierarchical_link():
    with pytest.raises(InputError, match="--no-population"):
        relate(fit_means(MEANS[:6], population=False), people(a=TRAIT[:6]))
