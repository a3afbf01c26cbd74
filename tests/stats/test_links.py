import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from fitwm.errors import InputError
from fitwm.stats.regression import links as relating
from fitwm.stats.regression.links import Request, headline_links
from fitwm.stats.variants import split_variants

N = 30


def relate_to_scores(results, scores, **options):
    return relating.relate_to_scores(split_variants(results), scores, Request(**options))


def score_table(**columns):
    table = pd.DataFrame(columns)
    return table.assign(participant=[f"p{i}" for i in table.index])


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(1)
    table = score_table(span=rng.normal(40, 9, N), age=rng.uniform(18, 70, N))
    return table.assign(
        site=np.resize(["north", "south"], N),
        size=np.exp(0.04 * table["span"] + rng.normal(0.5, 0.6, N)),
        gain=0.1 * table["span"] + 0.02 * table["age"] + rng.standard_t(4, N),
    )


@pytest.fixture(scope="module")
def relate(people, cohort):
    def call(flags="", **options):
        results = cohort(people["size"], people["gain"], flags)
        return relate_to_scores([results], people.drop(columns=["size", "gain"]), **options)

    return call


def robust(formula, data, term):
    fit = smf.ols(formula, data).fit(cov_type="HC3", use_t=True)
    return pytest.approx([fit.params[term], *fit.conf_int().loc[term], fit.pvalues[term]])


def regression(links):
    [row] = links[["slope", "ci_low", "ci_high", "p"]].to_numpy().tolist()
    return row


@pytest.mark.parametrize(("parameter", "outcome"), [("size", "np.log(size)"), ("gain", "gain")])
def test_two_step_figures_are_those_of_scipy_and_statsmodels(relate, people, parameter, outcome):
    links = relate(score=["span"], parameter=[parameter]).set_index("method")
    y = np.log(people["size"]) if parameter == "size" else people["gain"]
    pearson, spearman = stats.pearsonr(people["span"], y), stats.spearmanr(people["span"], y)
    assert list(links.loc["pearson", ["r", "r_low", "r_high", "p"]]) == pytest.approx(
        [pearson.statistic, *pearson.confidence_interval(), pearson.pvalue]
    )
    assert list(links.loc["spearman", ["r", "p"]]) == pytest.approx(list(spearman))
    assert regression(links.loc[["two_step"]]) == robust(f"{outcome} ~ span", people, "span")


def test_covariates_may_be_numbers_or_text(relate, people):
    links = relate(covariates=["age", "site"], parameter=["gain"]).set_index("method")
    assert regression(links.loc[["two_step"]]) == robust("gain ~ span + age + site", people, "span")
    residuals = [smf.ols(f"{name} ~ age + site", people).fit().resid for name in ("gain", "span")]
    assert links.loc["pearson", "r"] == pytest.approx(stats.pearsonr(*residuals).statistic)


def test_groups_get_a_difference_their_own_slopes_and_an_interaction(relate, people):
    links = relate(score=["span"], group="site", parameter=["gain"], method=["two_step"])
    links = links.set_index(["score", "group"])
    south, contrast = "site[T.south]", "site: south vs north"
    expected = {
        (contrast, "all"): robust("gain ~ site", people, south),
        ("span", "all"): robust("gain ~ span + site", people, "span"),
        ("span", "site = north"): robust("gain ~ span", people.query("site == 'north'"), "span"),
        ("span", "site = south"): robust("gain ~ span", people.query("site == 'south'"), "span"),
        (f"span x {contrast}", "all"): robust("gain ~ span * site", people, f"span:{south}"),
    }
    assert {key: regression(links.loc[[key]]) for key in links.index} == expected


def test_the_composite_is_the_mean_of_z_scores(relate, people):
    links = relate(composite=True, parameter=["gain"], method=["two_step"])
    composite = stats.zscore(people[["span", "age"]], ddof=1).mean(axis=1)
    assert regression(links) == robust("gain ~ z", people.assign(z=np.asarray(composite)), "z")


def test_holm_corrects_over_parameters_and_scores(relate):
    for _, family in relate().groupby("method"):
        assert list(family["p_holm"]) == pytest.approx(multipletests(family["p"], method="holm")[1])


def test_links_are_given_with_and_without_people_at_chance(relate, people):
    flags = ["at_chance; noisy", "constant_response; at_chance", "noisy"] + [""] * (N - 3)
    links = relate(flags, score=["span"], parameter=["gain"], method=["two_step"])
    assert dict(zip(links["sample"], links["n"], strict=True)) == {"all": N, "not at chance": N - 2}
    assert regression(links[1:]) == robust("gain ~ span", people[2:], "span")


def test_without_a_population_the_headline_for_a_capacity_is_the_one_step_regression(relate):
    headline = headline_links(relate(score=["span"]))
    assert headline[["parameter", "method"]].to_numpy().tolist() == [
        ["size", "one_step"],
        ["gain", "two_step"],
    ]


def test_a_missing_score_leaves_that_person_out(cohort):
    links = relate_to_scores([cohort([1, 2, 3, 4])], score_table(wmc=[1, 3, 2, np.nan]))
    assert set(links["n"]) == {3}
    rows = links.set_index("method")
    assert rows.loc["spearman", "r"] == pytest.approx(0.5)
    assert np.isnan(rows.loc["pearson", "r_low"])
    assert "too few people" in rows.loc["pearson", "note"]


@pytest.mark.parametrize(
    ("capacities", "scores", "covariates", "note"),
    [
        ([4] * 5, [1, 3, 2, 5, 4], [], "same estimate"),
        ([1, 2, 4, 8, 9], [0.1] * 5, [], "same score"),
        ([1, 2, 4, 8, 9], [1, 3, 2, 5, 4], ["twin"], "collinear"),
        ([3], [1], [], "too few people"),
        ([1, 2, 4], [np.nan] * 3, [], "too few people"),
    ],
)
def test_what_cannot_be_computed_is_empty_with_a_note(cohort, capacities, scores, covariates, note):
    table = score_table(wmc=scores, twin=scores)
    links = relate_to_scores([cohort(capacities)], table, score=["wmc"], covariates=covariates)
    assert len(links) == 4
    assert links[["slope", "r", "p", "p_holm"]].isna().all(axis=None)
    assert links["note"].str.contains(note).all()


def test_flat_profiles_claim_no_link_however_the_estimates_fall(cohort, people):
    results = cohort(people["span"] / 4, width=100)
    links = relate_to_scores([results], people, score=["span"], method=["one_step"])
    assert links[["slope", "r", "p"]].isna().all(axis=None)
    assert "too vague" in links["note"].item()


def test_a_model_whose_fits_all_failed_has_no_links(cohort, people):
    results = cohort(people["size"])
    results.fits["log_lik"] = np.nan
    assert relate_to_scores([results], people, score=["span"])["slope"].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": ["spam"]}, "no column `spam`"),
        ({"score": ["site"]}, "not numeric"),
        ({"parameter": ["lapse"]}, "Choose from: size, gain"),
        ({"method": ["kendall"]}, "no method"),
        ({"group": "error"}, "changes within a person"),
    ],
)
def test_unknown_names_are_refused(relate, options, message):
    with pytest.raises(InputError, match=message):
        relate(**options)


@settings(max_examples=8)
@given(st.floats(1e-4, 1e4), st.floats(-1e3, 1e3), st.randoms(use_true_random=False))
def test_the_scores_unit_and_order_change_only_the_slopes_unit(people, cohort, unit, shift, random):
    results, scores = cohort(people["size"]), people[["participant", "span"]]
    changed = scores.assign(span=(scores["span"] + shift) * unit).iloc[random.sample(range(N), N)]
    before, after = (relate_to_scores([results], table) for table in (scores, changed))
    np.testing.assert_allclose(after["slope"] * unit, before["slope"], rtol=1e-4)
    np.testing.assert_allclose(after[["r", "p"]], before[["r", "p"]], rtol=1e-3)
