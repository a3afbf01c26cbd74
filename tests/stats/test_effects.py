"""Effects of conditions, numbers and groups, against quadrature and known truths."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fitwm
from fitwm import InputError
from fitwm.stats.sensitivity import guessers_note
from fitwm.stats.variants import split_variants
from tests.inference import quadrature
from tests.stats.known_means import ERROR, GUESS, PRIOR_SD, fit_means, people

N = 24
RNG = np.random.default_rng(5)
LEVEL, SPREAD = 0.3 * RNG.normal(size=(N, 1)), stats.zscore(RNG.normal(size=N))
NOISE = ERROR * RNG.normal(size=(N, 4))
DIFFERENCES = 0.07 + 0.13 * SPREAD
AGES = people(age=["old", "young"] * (N // 2), years=20 + np.arange(N))
ENDS = ["estimate", "low", "high"]


def paired(differences):
    return LEVEL + np.outer(differences, [-0.5, 0.5])


def effects(results, **options):
    return fitwm.effects(results, progress=False, **{"parameter": "bias", **options})


def assert_as_by_quadrature(row, means, error, prior_sd, unit=1.0):
    exact = quadrature.hierarchy(means, error, prior_sd)
    mean, sd = quadrature.coefficient(exact, 0)
    expected = mean + sd * np.r_[0, -1.98, 1.98]
    assert row[ENDS].to_numpy(float) * unit == pytest.approx(expected, abs=0.4 * sd)
    _, _, weights, centres, covariances = exact
    at_zero = weights @ stats.norm.pdf(0, centres[:, 0], covariances[:, 0, 0] ** 0.5)
    factor = stats.norm.pdf(0, 0, prior_sd) / at_zero
    assert np.log(row["bf10"]) == pytest.approx(np.log(factor), abs=0.5)
    assert row["prior_sd"] * unit == pytest.approx(prior_sd)


@pytest.fixture(scope="module")
def two():
    return fit_means(paired(DIFFERENCES), vary={"bias": "cell"})


@pytest.mark.slow
def test_a_paired_contrast_and_its_bayes_factor_agree_with_quadrature(two):
    row = effects(two).set_index("kind").loc["contrast"]
    assert row["term"] == "cell: 1 - 0"
    assert_as_by_quadrature(row, DIFFERENCES, ERROR * 2**0.5, PRIOR_SD)


def test_the_means_are_those_of_the_population_table(two):
    means = effects(two).query("kind == 'mean'")[ENDS]
    np.testing.assert_allclose(means, two.population[["median", "median_low", "median_high"]])


def test_a_derived_quantity_follows_its_parameter(two):
    table = fitwm.effects(two).query("kind == 'mean'").set_index("parameter")
    expected = np.exp(2 * table.loc["bias", ENDS])
    np.testing.assert_allclose(table.loc["ratio", ENDS], expected, rtol=1e-4)


@pytest.mark.slow
def test_levels_that_were_fitted_apart_are_paired_too():
    row = effects(fit_means(paired(DIFFERENCES), by="cell")).set_index("kind").loc["contrast"]
    assert_as_by_quadrature(row, DIFFERENCES, ERROR * 2**0.5, PRIOR_SD)


@pytest.mark.slow
@settings(max_examples=2)
@given(st.floats(1e-3, 1e3), st.floats(-1e3, 1e3))
def test_a_slope_agrees_with_quadrature_in_any_unit(unit, shift):
    delays = unit * (shift + np.array([-1.0, 1.0]))
    results = fit_means(paired(DIFFERENCES), "bias ~ delay", {"delay": delays})
    row = effects(results).set_index("kind").loc["slope"]
    assert row["term"] == "delay"
    assert_as_by_quadrature(row, DIFFERENCES / 2, ERROR / 2**0.5, PRIOR_SD / 2, unit)


@pytest.mark.slow
def test_a_slope_in_each_condition_is_drawn_with_its_band():
    delay, is_cued = np.array([0, 4, 0, 4]), np.array([0, 0, 1, 1])
    cells = {"delay": delay, "cue": ["no", "no", "yes", "yes"]}
    means = LEVEL + NOISE + 0.05 * delay * is_cued
    results = fit_means(means, "bias ~ delay * cue + (1 | participant)", cells)
    table = effects(results).set_index("term")
    rises = (means[:, 1::2] - means[:, ::2]).mean(axis=0) / 4
    terms = ["delay | cue = no", "delay | cue = yes", "delay", "delay x cue: yes - no"]
    expected = [*rises, rises.mean(), rises[1] - rises[0]]
    assert table.loc[terms, "estimate"].tolist() == pytest.approx(expected, abs=0.003)
    panel = fitwm.plots.plot_effects(results).axes[0]
    assert (panel.get_xlabel(), len(panel.collections)) == ("Delay", 2)
    assert np.diff(panel.lines[1].get_ydata()) / 4 == pytest.approx(rises[1], abs=0.003)


@pytest.mark.slow
def test_a_monotonic_effect_has_steps_of_one_sign_and_a_mean_step():
    means = LEVEL + NOISE + np.array([0, 0.3, 0.3, 0.45])
    results = fit_means(means, "bias ~ mo(load) + (1 | participant)", {"load": [1, 2, 4, 8]})
    table = effects(results).set_index(["kind", "term"]).sort_index()
    assert table.loc["mean", "estimate"].to_numpy() == pytest.approx(means.mean(axis=0), abs=0.04)
    assert table.loc["contrast", "low"].min() > 0
    assert table.loc["contrast", "p"].dropna().index.tolist() == ["load: 8 - 1"]
    whole, slope = table.loc["contrast", "load: 8 - 1"], table.loc["slope", "mo(load)"]
    assert [slope["estimate"] * 3, slope["bf10"]] == pytest.approx([*whole[["estimate", "bf10"]]])


@pytest.mark.slow
@settings(max_examples=2)
@given(st.permutations(["a", "m", "z"]))
def test_the_names_of_levels_change_no_interval(names):
    means = LEVEL + NOISE[:, :3] + np.outer(SPREAD, [0.3, 0, 0])
    table = effects(fit_means(means, "bias ~ cue", {"cue": names})).query("kind == 'contrast'")
    assert table["term"].iloc[0] == f"cue: {names[1]} - {names[0]}"
    for (a, b), (_, row) in zip([(0, 1), (0, 2), (1, 2)], table.iterrows(), strict=True):
        low, high = stats.ttest_rel(means[:, b], means[:, a]).confidence_interval()
        # The contrasts lean on one scale, which widens the least varied by half in long chains.
        expected = 1.5 if (a, b) == (1, 2) else 1
        assert (row["high"] - row["low"]) / (high - low) == pytest.approx(expected, rel=0.15)


@pytest.mark.slow
def test_a_small_and_varied_group_gets_the_interval_of_welchs_test():
    rng = np.random.default_rng(1)
    patients, controls = (
        sd * stats.zscore(rng.normal(size=n)) for n, sd in [(12, 0.35), (36, 0.1)]
    )
    groups = people(group=["patient"] * 12 + ["control"] * 36)
    table = effects(fit_means([*patients, *controls]), group="group", wmc=groups)
    row = table.set_index("kind").loc["contrast"]
    welch = np.ptp(stats.ttest_ind(patients, controls, equal_var=False).confidence_interval())
    pooled = np.ptp(stats.ttest_ind(patients, controls).confidence_interval())
    assert pooled < 0.6 * welch
    assert row["high"] - row["low"] == pytest.approx(welch, rel=0.25)


@pytest.mark.slow
def test_an_effect_that_only_one_group_has_is_an_interaction():
    differences = 0.3 * (AGES["age"] == "old") + 0.1 * SPREAD
    results = fit_means(paired(differences), vary={"bias": "cell"})
    table = effects(results, group="age", wmc=AGES, levels={"age": "young,old"}).set_index("term")
    interaction = table.loc["cell: 1 - 0 x age: old - young"]
    assert interaction["kind"] == "interaction"
    assert 0 < interaction["low"] < 0.3 < interaction["high"]
    factors = table.loc[["cell: 1 - 0 | age = old", "cell: 1 - 0 | age = young"], "bf10"]
    assert factors.iloc[0] > 100 > 1 > factors.iloc[1]
    assert table["kind"].value_counts()[["mean", "contrast", "main effect"]].tolist() == [4, 4, 2]


@pytest.mark.slow
def test_an_empty_cell_and_a_level_that_one_person_lacks_get_notes():
    means = LEVEL[:10] + np.array([0, 0.2, 0.1]) + NOISE[:10, :3]
    means[0, 1] = np.nan
    results = fit_means(means, None, {"a": [0, 1, 0], "b": [0, 0, 1]}, vary={"bias": "a,b"})
    table = effects(results).set_index(["kind", "term"]).sort_index()
    assert "nobody has a = 1, b = 1" in table.loc[("mean", "a = 0, b = 0"), "note"]
    assert "1 participant without this cell" in table.loc[("mean", "a = 1, b = 0"), "note"]
    assert "not all there" in table.loc["interaction", "note"].item()
    assert table.loc["main effect", "estimate"].tolist() == pytest.approx([0.2, 0.1], abs=0.07)


@pytest.mark.slow
def test_guessers_who_hide_an_effect_and_widen_the_population_are_announced():
    means = paired(0.08 + 0.1 * SPREAD) / 2 + np.array([0, 0.04])
    means[:3] = GUESS + np.array([0.25, -0.25])
    results = fit_means(means, vary={"bias": "cell"})
    row = effects(results).set_index("kind").loc["contrast"]
    assert row["low"] < 0
    assert "3 participants at chance (000, 001, 002), the interval lies above 0" in row["note"]
    assert "the SD of bias[0] goes from 0." in guessers_note(*split_variants([results]))
    chosen = effects(results, where="participant!=000,001,002").set_index("kind").loc["contrast"]
    assert (chosen["n"], chosen["low"] > 0, chosen["note"]) == (N - 3, True, "")


def test_without_guessers_there_is_nothing_to_announce(two):
    assert guessers_note(*split_variants([two])) == ""


def test_a_failed_check_reaches_every_row(two):
    doubted = replace(two, run=two.run | {"problems": {"mean": ["The chains did not converge."]}})
    assert set(effects(doubted)["note"]) == {"The chains did not converge"}
    assert "did not converge" in fitwm.hypothesis(doubted, "bias > 0")["note"].item()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "years", "wmc": AGES}, 'too many for groups.*"PARAMETER ~ years"'),
        ({"group": "site", "wmc": AGES}, "no column `site`"),
        ({"group": "site", "wmc": AGES.assign(site="north")}, "same site"),
        ({"group": ["age", "twin"], "wmc": AGES.assign(twin=AGES["age"])}, "twin is collinear"),
        ({"group": "age", "wmc": AGES.head(3)}, "age has a value for only 3 of 24"),
        ({"missing": "-9"}, "--missing is about the groups"),
        ({"sheet": "people"}, "--sheet is about the groups"),
        ({"where": "cell=1"}, "changes within a person"),
        ({"parameter": "kappa"}, "Choose from: bias, ratio"),
    ],
)
def test_what_cannot_be_applied_is_refused_by_name(two, options, message):
    with pytest.raises(InputError, match=message):
        effects(two, **options)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("bias ~ absent", "no column 'absent'"),
        ("bias ~ flat", "flat takes too few"),
        ("bias ~ word", "word is the same on every trial"),
        ("bias ~ delay + seconds", "seconds is collinear with delay"),
        ("bias ~ delay + C(cell)", "cell is collinear with delay|delay is collinear with cell"),
        ("bias ~ gaps", "gaps is empty in rows"),
        ("bias ~ span", "span has a value for only 3 of 24"),
    ],
)
def test_a_formula_on_a_bad_column_is_refused_by_name(formula, message):
    cells = {"flat": [1, 1, 1], "word": ["a"] * 3, "gaps": [1, 2, np.nan]}
    cells |= {"delay": [0, 500, 2000], "seconds": [0, 0.5, 2]}
    with pytest.raises(InputError, match=message):
        fit_means(NOISE[:, :3], formula, cells, wmc=people(span=[1, 2, 4]))


def test_a_fit_without_conditions_a_population_or_its_model_is_refused(two):
    with pytest.raises(InputError, match="no conditions"):
        fitwm.effects(fit_means(LEVEL[:6], effort=0.2))
    with pytest.raises(InputError, match="needs 5 people"):
        fitwm.effects(fit_means(paired(SPREAD / 9)[:3], by="cell"))
    with pytest.raises(InputError, match=r"--model FILE\.py:NAME"):
        fitwm.effects(replace(two, models={}))
    assert fitwm.effects(replace(two, models={}), models=two.models["mean"]).equals(
        effects(two, parameter=None)
    )
