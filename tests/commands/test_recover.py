from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fitwm
from fitwm.stats.checks.recovery import confusion_matrix
from tests.commands.cheap import Items
from tests.inference.toy_models import Normal, fit_means


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    out = tmp_path_factory.mktemp("recovery")
    options = {"n": 10, "n_trials": 200, "set_sizes": [2, 8], "links": 0.5, "people": 20}
    return fitwm.recover([Items(), "mixture2"], task="colour", out=out, **options), out


def test_recovery_agrees_with_a_direct_calculation(study):
    study, out = study
    own = study.results.parameters.query(
        "label == true_model == 'items' and parameter == 'n_items'"
    )
    truth = study.results.data.table.groupby("participant")["true_n_items"].first()
    truth = truth[own["participant"]].to_numpy()
    row = study.parameters.set_index("parameter").loc["n_items"]
    expected = stats.pearsonr(np.log(truth), np.log(own["estimate"]))
    assert row["r"] == pytest.approx(expected.statistic)
    assert row["r"] > 0.8
    assert [*row[["r_low", "r_high"]]] == pytest.approx(expected.confidence_interval(), abs=1e-4)
    assert row["bias"] == pytest.approx(np.log(own["estimate"] / truth).mean())
    assert row["coverage"] == ((own["low"] <= truth) & (truth <= own["high"])).mean()
    assert row["reliability"] == pytest.approx(row["true_reliability"], abs=0.1)
    assert {"kappa[2]", "guess_rate[8]"} < set(study.parameters["parameter"])
    assert pd.read_csv(out / "recovery.csv")["r"].tolist() == pytest.approx(
        study.parameters["r"].tolist()
    )
    assert len(fitwm.load(out).fits) == 40


def test_confusion_counts_winners_and_splits_ties(study):
    results = study[0].results
    fits = results.fits.assign(aic=(results.fits["label"] == "items") * 1.0, bic=0.0)
    table = confusion_matrix(replace(results, fits=fits)).query("criterion != 'evidence'")
    assert table["mixture2"].tolist() == [1, 1, 0.5, 0.5]
    assert table["n"].tolist() == [10] * 4
    assert (study[0].confusion.query("criterion == 'bic'")["items"].diff().dropna() < 0).all()


def test_power_with_precise_estimates_is_that_of_a_correlation_and_falls_with_fewer_trials():
    options = {
        "params": {"bias": (-0.2, 0.2), "sd": 0.3},
        "links": [0, 0.4],
        "people": 40,
    }
    study = fitwm.recover(Normal(), task="colour", n=60, trials=[4, 400], **options)
    power = study.power.set_index(["n_trials", "link"])["power"]
    assert power[:, 0].max() < 0.11
    assert power[400, 0.4] == pytest.approx(
        stats.norm.cdf(np.arctanh(0.4) * np.sqrt(37) - 1.96), abs=0.11
    )
    assert power[4, 0.4] < power[400, 0.4] - 0.2
    assert study.parameters["reliability"].tolist() == pytest.approx([0.37, 0.98], abs=0.2)
    assert len(fitwm.plots.plot_recovery(study).axes) == 2


def test_a_study_can_start_from_a_fit():
    fitted = fit_means(np.linspace(0.3, 0.7, 10))
    study = fitwm.recover(like=fitted, n=30, links=())
    assert study.estimates["true"].mean() == pytest.approx(0.5, abs=0.08)
    assert study.parameters["coverage"].item() > 0.8


def test_known_parameters_are_fixed_and_ranges_are_not_told_to_the_fit(colour):
    study = fitwm.recover(Items(), like=colour, known=True, params={"n_items": (2, 3)}, links=())
    spec = study.results.run["models"]["items"]
    assert (spec["fixed"], spec["ladder"]) == ({"kappa": 10}, [1, 2, 3, 4, 8])
    assert set(study.estimates["true"]) <= {2, 3}
    assert len(study.estimates) == 4
