from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special, stats

from fitwm.errors import InputError
from fitwm.stats.comparison.random_effects import exceedance_probabilities, select_models
from fitwm.stats.comparison.table import compare_models, compare_people


@pytest.fixture
def log_p():
    """Six people and ten trials."""
    return -np.random.default_rng(0).gamma(2, size=(2, 6, 10))


def decisive(*counts):
    return np.repeat(100 * np.eye(len(counts)), counts, axis=0)


def test_random_effects_check_values():
    protected = select_models(decisive(17, 3)).protected_exceedance[0]
    assert protected == pytest.approx(0.987, abs=2e-3)
    risk = 0.5**20 / (0.5**20 + special.beta(18, 4))  # decisive evidence has a closed form
    assert protected == pytest.approx((1 - risk) * stats.beta.sf(0.5, 18, 4) + risk / 2)
    assert select_models(decisive(180, 120)).exceedance[0] == pytest.approx(0.9997, abs=1e-4)


@pytest.mark.parametrize(
    "alpha", [(1, 1), (1, 2.5, 4), (30, 28, 1, 25), (900, 880, 1), (1.3,) * 12]
)
def test_exceedance_agrees_with_dirichlet_sampling(alpha):
    winners = np.random.default_rng(0).dirichlet(alpha, 200_000).argmax(axis=1)
    sampled = np.bincount(winners, minlength=len(alpha)) / len(winners)
    assert exceedance_probabilities(np.array(alpha, float)) == pytest.approx(sampled, abs=0.004)


@given(arrays(float, st.tuples(st.integers(1, 20), st.integers(2, 6)), elements=st.floats(-50, 0)))
def test_selection_gives_probabilities_whatever_the_order_and_offset(evidence):
    selection = select_models(evidence)
    reordered = select_models(evidence[:, ::-1] - 1e3 * np.arange(len(evidence))[:, None])
    for name in ("frequency", "exceedance", "protected_exceedance"):
        shares = getattr(selection, name)
        assert shares.min() >= 0
        assert shares.sum() == pytest.approx(1)
        assert getattr(reordered, name)[::-1] == pytest.approx(shares, abs=1e-4)


def test_sums_differences_and_weights(scored, log_p):
    results = scored({"a": log_p[0], "b": log_p[1]}, n_params={"a": 1, "b": 3})
    table = compare_models([results]).set_index("label")
    log_lik, k = log_p.sum(axis=2), np.array([[1], [3]])
    for name, each in {"aic": 2 * k - 2 * log_lik, "bic": k * np.log(10) - 2 * log_lik}.items():
        total = each.sum(axis=1)
        best, other = ("a", "b") if total[0] < total[1] else ("b", "a")
        gap, t = np.ptp(total), stats.ttest_rel(*each).statistic
        assert list(table.loc[["a", "b"], name]) == pytest.approx(total)
        assert table.loc[other, f"delta_{name}"] == pytest.approx(gap)
        assert table.loc[other, f"delta_{name}_se"] == pytest.approx(gap / abs(t))
        assert table.loc[best, f"{name}_weight"] == pytest.approx(1 / (1 + np.exp(-gap / 2)))
        assert table.loc["a", f"n_best_{name}"] == (each[0] < each[1]).sum()
    assert list(table["best"]) == [True, False]
    people = compare_people([results])
    assert people.groupby("label")["aic"].sum().to_dict() == pytest.approx(table["aic"].to_dict())
    assert list(people.groupby("participant")["aic_weight"].sum()) == pytest.approx([1] * 6)


def test_without_free_parameters_aic_and_bic_are_the_deviance(scored, log_p):
    row = compare_models([scored({"a": log_p[0]}, n_params=0)]).iloc[0]
    assert [row["aic"], row["bic"]] == pytest.approx([-2 * log_p[0].sum()] * 2)


def test_a_shared_parameter_counts_once(scored, log_p):
    row = compare_models([scored({"a": log_p[0]}, n_params=1, n_shared=2)]).iloc[0]
    assert row["n_params"] == 8
    assert row["aic"] == pytest.approx(16 - 2 * log_p[0].sum())
    assert row["bic"] == pytest.approx(6 * np.log(10) + 2 * np.log(60) - 2 * log_p[0].sum())


@pytest.mark.parametrize(("se", "is_close"), [(0.0, False), (0.05, False), (0.1, True)])
def test_a_difference_within_monte_carlo_error_is_marked(scored, log_p, se, is_close):
    table = compare_models([scored({"a": log_p[0], "b": log_p[0] - 0.01}, se=se)])
    assert list(table["within_mc_error"]) == [False, is_close]  # 0.6 against 2 x se x sqrt(12)


def test_only_common_people_and_trials_count_and_the_table_says_so(scored, log_p):
    partial = log_p[1].copy()
    partial[0], partial[1, :4] = np.nan, np.nan
    table = compare_models([scored({"a": log_p[0]}), scored({"b": partial})]).set_index("label")
    assert table.loc["a", "log_lik"] == pytest.approx(log_p[0][~np.isnan(partial)].sum())
    assert list(table["n_trials"]) == [46, 46]
    assert "only on the 5 people and 46 trials" in table.loc["a", "note"]
    assert "failed" in table.loc["b", "note"]


def test_trials_are_matched_by_content_when_a_file_was_reordered(scored, log_p):
    first, second = scored({"a": log_p[0]}), scored({"b": log_p[0]})
    for table in (second.data.table, second.trials):
        table["row"] = 61 - table["row"]
    table = compare_models([first, second])
    assert list(table["n_trials"]) == [60, 60]
    assert list(table["n_best_aic"]) == [3, 3]


def test_fits_to_other_responses_are_refused(scored, log_p):
    other = scored({"b": log_p[1]})
    other.data.table["error"] *= 0.5
    with pytest.raises(InputError, match="no trials in common"):
        compare_models([scored({"a": log_p[0]}), other])


def test_sequential_and_marginal_fits_are_told_apart(scored, log_p):
    kinds = ("sequential", "marginal")
    runs = [scored({"a": p}, likelihood=kind) for p, kind in zip(log_p, kinds, strict=True)]
    notes = compare_models(runs).set_index("label")["note"]
    assert set(notes.index) == {"a (sequential)", "a (marginal)"}
    assert "not on the same footing" in notes["a (marginal)"]


def test_held_out_scores_are_compared_on_trials_held_out_by_all(scored, log_p):
    results = scored({"a": log_p[0], "b": log_p[1]})
    trials = results.trials
    held_out = (2 * trials["log_p"]).where(trials["row"] > trials["label"].map({"a": 20, "b": 30}))
    table = compare_models([replace(results, trials=trials.assign(cv_log_p=held_out))])
    table = table.sort_values("label")
    assert list(table["cv_log_lik"]) == pytest.approx(2 * log_p[:, 3:].sum(axis=(1, 2)))
    differences = 2 * (log_p[0] - log_p[1])[3:].sum(axis=1)
    assert table["delta_cv_log_lik_se"].max() == pytest.approx(3 * stats.sem(differences))


def test_a_model_that_always_failed_keeps_its_row_and_spoils_no_other(scored, log_p):
    table = compare_models([scored({"a": log_p[0] * np.nan, "b": log_p[1]})])
    assert list(table["label"]) == ["b", "a"]
    assert table.loc[0, "n_people"] == 6
    assert table.loc[1, "note"] == "every fit failed"
