from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fitwm
from fitwm.stats.recovery import confusion_matrix, power_to_detect
from tests.commands.cheap import Items


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    out = tmp_path_factory.mktemp("recovery")
    options = {"n": 10, "n_trials": 200, "set_sizes": [2, 8], "links": 0.5, "people": 20}
    return fitwm.recover([Items(), "mixture2"], task="colour", out=out, studies=10, **options), out


def test_recovery_agrees_with_a_direct_calculation(study):
    study, out = study
    fits = study.results.fits.query("label == 'items' and participant.str.startswith('items')")
    truth = study.results.data.table.groupby("participant")["true_n_items"].first()
    truth = truth[fits["participant"]].to_numpy()
    row = study.parameters.set_index("parameter").loc["n_items"]
    expected = stats.pearsonr(np.log(truth), np.log(fits["capacity_mean"]))
    assert row["r"] == pytest.approx(expected.statistic)
    assert row["r"] > 0.8
    assert [*row[["r_low", "r_high"]]] == pytest.approx(expected.confidence_interval(), abs=1e-4)
    assert row["bias"] == pytest.approx(np.log(fits["capacity_mean"] / truth).mean())
    covered = (fits["capacity_low"] <= truth) & (truth <= fits["capacity_high"])
    assert row["coverage"] == covered.mean()
    assert {"kappa[2]", "guess_rate[8]"} < set(study.parameters["parameter"])
    assert pd.read_csv(out / "recovery.csv")["r"].tolist() == pytest.approx(
        study.parameters["r"].tolist()
    )
    assert len(fitwm.load(out).fits) == 40


def test_confusion_counts_winners_and_splits_ties(study):
    results = study[0].results
    fits = results.fits.assign(aic=(results.fits["label"] == "items") * 1.0, bic=0.0)
    table = confusion_matrix(replace(results, fits=fits))
    assert table["mixture2"].tolist() == [1, 1, 0.5, 0.5]
    assert table["n"].tolist() == [10] * 4
    assert (study[0].confusion.query("criterion == 'bic'")["items"].diff().dropna() < 0).all()


def test_power_with_sharp_profiles_is_that_of_a_correlation(study):
    results, ladder = study[0].results, np.arange(1, 41)
    capacity = np.exp(stats.norm.ppf(np.linspace(0.01, 0.99, 99), 2.5, 0.4)).round()
    table = pd.DataFrame(
        {"participant": range(99), "true_n_items": capacity, "true_model": "items"}
    )
    profiles = table.merge(pd.DataFrame({"capacity": ladder, "label": "items"}), how="cross")
    profiles["log_lik"] = -200 * np.log(profiles["capacity"] / profiles["true_n_items"]) ** 2
    sharp = replace(results, profiles=profiles, data=replace(results.data, table=table))
    none, some = power_to_detect(sharp, [0, 0.4], [40], 150)["power"]
    assert none < 0.11
    assert some == pytest.approx(stats.norm.cdf(np.arctanh(0.4) * np.sqrt(37) - 1.96), abs=0.11)


def test_known_parameters_are_fixed_and_ranges_are_not_told_to_the_fit(colour):
    study = fitwm.recover(Items(), like=colour, known=True, params={"n_items": (2, 3)}, links=())
    spec = study.results.run["models"]["items"]
    assert (spec["fixed"], spec["ladder"]) == ({"kappa": 10}, [1, 2, 3, 4, 8])
    assert set(study.estimates["true"]) <= {2, 3}
    assert len(study.estimates) == 4
