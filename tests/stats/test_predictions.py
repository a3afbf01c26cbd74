"""Predictive bands, comparisons by evidence, and agreement between halves."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fitwm
from fitwm import InputError
from tests.inference.toy_models import Normal, fit_means

QUIET = {"jobs": 1, "progress": False}
MEANS = 0.2 * np.random.default_rng(0).normal(size=(8, 2))


@pytest.fixture(scope="module")
def swappers():
    params = {"kappa": (5, 15), "swap_rate": 0.25}
    trials = fitwm.simulate(
        "mixture3", task="colour", n=10, n_trials=300, set_sizes=[2, 3, 4, 6], params=params
    )
    return fitwm.fit(
        trials.assign(side=np.resize(["l", "r"], len(trials))), ["mixture3", "mixture2"], **QUIET
    )


@pytest.mark.slow
def test_bands_cover_the_true_model_and_expose_a_false_one(swappers):
    table = fitwm.predict(swappers, split="side", **QUIET)
    assert table["condition"].str.contains("side l").any()
    true = table[table["label"] == "mixture3"]
    assert 0.005 < true["outside"].mean() < 0.07
    peaks = table.query(
        "label == 'mixture2' and statistic == 'non-target distribution' and x == '0'"
    )
    assert (peaks["observed"] > peaks["high"]).all()
    assert swappers.comparison["label"].tolist() == ["mixture3", "mixture2"]


def test_evidence_ranks_the_models_and_feeds_the_random_effects(swappers):
    table, people = fitwm.compare(swappers), fitwm.compare(swappers, per_person=True)
    assert set(table["criterion"]) == {"evidence"}
    assert table["delta_log_evidence"].iloc[1] == pytest.approx(
        table["log_evidence"].diff().iloc[1]
    )
    each = people.pivot(index="participant", columns="label", values="log_evidence")[table["label"]]
    assert each.sum().tolist() == pytest.approx(table["log_evidence"].tolist())
    assert table["frequency"].tolist() == pytest.approx(
        fitwm.stats.comparison.random_effects.select_models(each.to_numpy()).frequency
    )
    assert set(fitwm.compare(swappers, criterion="bic")["criterion"]) == {"bic"}


@pytest.mark.slow
def test_evidence_is_integrated_again_for_the_people_in_common():
    everyone, some = fit_means(MEANS[:, 0], label="all"), fit_means(MEANS[:5, 0], label="some")
    table = fitwm.compare(everyone, some)
    assert table["log_evidence"].iloc[0] == pytest.approx(table["log_evidence"].iloc[1], abs=0.4)
    halves = fit_means(MEANS, label="longer")
    assert set(fitwm.compare(everyone, halves)["criterion"]) == {"aic"}
    with pytest.raises(InputError, match="longer has no evidence"):
        fitwm.compare(everyone, halves, criterion="evidence")


def test_where_scores_those_trials_by_their_prediction_from_the_others():
    results = fit_means(MEANS[:1])
    errors = results.data.table["error"].to_numpy()

    def evidence(own):
        return stats.multivariate_normal.logpdf(own, 0 * own, 0.09 * np.eye(len(own)) + 0.4**2)

    row = fitwm.compare(results, where="cell=1", **QUIET).iloc[0]
    assert row["log_evidence"] == pytest.approx(evidence(errors) - evidence(errors[:16]), abs=0.1)
    assert row["log_lik"] == pytest.approx(results.trials["log_p"][16:].sum())
    with pytest.raises(InputError, match="no row has 'transfer'"):
        fitwm.compare(results, where={"cell": "transfer"})


@pytest.mark.slow
def test_reliability_refits_the_parts_and_correlates_them(tmp_path):
    rng = np.random.default_rng(1)
    means = 0.1 * rng.normal(size=(40, 1)) + 0.075 * rng.normal(size=(40, 2))
    results = fit_means(means)
    row = fitwm.reliability(results, split="cell", figure=tmp_path / "r.svg", **QUIET).iloc[0]
    expected = stats.pearsonr(*means.T)
    assert [row["r"], row["own_r"]] == pytest.approx([expected.statistic] * 2, abs=0.02)
    assert [row["r_low"], row["r_high"]] == pytest.approx(expected.confidence_interval(), abs=0.03)
    assert row["stated_reliability"] == pytest.approx(1 - 0.075**2 / means.var(), abs=0.08)
    # Alternate trials lie evenly over both cells, and here their noise is the same for everyone.
    assert fitwm.reliability(results, **QUIET)["r"].item() > 0.99
    with pytest.raises(InputError, match="2 to 6 parts"):
        fitwm.reliability(results, split="set_size", **QUIET)


def test_halves_of_a_learning_task_are_whole_problems():
    trials = fitwm.tasks.reading.read.read_trials(
        fitwm.simulate("guessing", task="shj", n=2, blocks=1)
    ).table
    halves = pd.Series(fitwm.tasks.registry.TASKS["category"].halves(trials, []))
    assert halves.groupby(trials["type"]).mean().tolist() == [0, 1, 0, 1, 0, 1]


@pytest.mark.slow
def test_new_people_come_from_the_fitted_population():
    means = np.c_[stats.zscore(MEANS[:, 0]) * 0.2, 0.5 + stats.zscore(MEANS[:, 1]) * 0.1]
    results = fit_means(np.tile(means, (4, 1)), vary={"bias": "cell"}, model=Normal())
    trials = fitwm.simulate(like=results, n=400)
    people = trials.drop_duplicates("participant")[["true_bias[0]", "true_bias[1]"]]
    assert people.mean().tolist() == pytest.approx(results.population["mean"].tolist(), abs=0.03)
    assert people.std().tolist() == pytest.approx(results.population["sd"].tolist(), rel=0.15)
    errors = np.radians(trials["error"]).groupby([trials["participant"], trials["cell"]]).mean()
    assert np.corrcoef(errors, people.to_numpy().ravel())[0, 1] > 0.9
