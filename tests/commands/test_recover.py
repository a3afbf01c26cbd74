import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.power import TTestIndPower, TTestPower

import fitwm
from fitwm import InputError
from fitwm.commands import studies
from fitwm.design.names import Quantity
from fitwm.design.terms import SPREAD as BETWEEN
from fitwm.simulation import populations
from fitwm.stats.checks import power
from fitwm.stats.checks.calibration import population_from_prior
from fitwm.stats.checks.recovery import confusion_matrix
from fitwm.stats.variants import split_variants
from tests.inference.toy_models import Normal, fit_means

QUIET = {"jobs": 1, "progress": False}
# People's biases are uniform, with a variance of 0.4² / 12. A trial adds an error of 0.3².
BIASED = {"task": "colour", "set_sizes": 2, "params": {"bias": (-0.2, 0.2), "sd": 0.3}, **QUIET}
SPREAD, NOISE = 0.4**2 / 12, 0.3**2


class Narrow(Normal):
    """It believes that the errors are a third of their true size."""

    name = "narrow"
    batched = independent_trials = True

    def simulate(self, data, values, rng):
        return rng.normal(values["bias"], 3 * values["sd"], len(data))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    out = tmp_path_factory.mktemp("recovery")
    options = {"trials": [4, 64], "links": [0, 0.4], "people": 40, "effect": "bias[a]-bias[b]=0.1"}
    return fitwm.recover(Normal(), n=40, out=out, **options, **BIASED), out


@pytest.mark.slow
def test_recovery_agrees_with_a_direct_calculation(study):
    study, out = study
    own = study.results.parameters.query("n_trials_offered == 64")
    truth = study.results.data.table.groupby("participant")["true_bias"].first()
    truth = truth[own["participant"]].to_numpy()
    row = study.parameters.set_index("n_trials").loc[64]
    expected = stats.pearsonr(truth, own["estimate"])
    assert row["r"] == pytest.approx(expected.statistic)
    assert [*row[["r_low", "r_high"]]] == pytest.approx(expected.confidence_interval(), abs=1e-4)
    assert row["bias"] == pytest.approx((own["estimate"] - truth).mean())
    assert row["coverage"] == ((own["low"] <= truth) & (truth <= own["high"])).mean()
    assert row["true_reliability"] == pytest.approx(SPREAD / (SPREAD + NOISE / 64), abs=0.06)
    assert f"reliability of {row['true_reliability']:.2f}" in study.answer
    assert pd.read_csv(out / "recovery.csv")["r"].tolist() == pytest.approx(
        [*study.parameters["r"]]
    )
    assert len(fitwm.load(out).fits) == 80


def test_each_length_is_a_population_of_its_own(study):
    assert study[0].results.population["n"].tolist() == [40, 40]


@pytest.mark.parametrize("n_trials", [4, 64])
def test_power_is_that_of_simulated_studies_with_the_known_error(study, n_trials):
    rows = study[0].power[study[0].power["n_trials"] == n_trials]
    rng, error = np.random.default_rng(0), NOISE / n_trials
    true, noise, other = rng.standard_normal((3, 20_000, 40))
    measured, score = SPREAD**0.5 * true + error**0.5 * noise, 0.4 * true + 0.84**0.5 * other
    linked = stats.pearsonr(measured, score, alternative="greater", axis=1).pvalue < 0.025
    groups = TTestIndPower().power(0.1 / np.sqrt(SPREAD + error), 20, 0.05)
    assert rows["test"].tolist() == ["link", "link", "groups"]
    assert rows["power"].tolist() == pytest.approx([0.05, linked.mean(), groups], abs=0.04)
    assert f"80% takes {rows['n_needed'].iloc[1]:,.0f} in all" in study[0].answer


def test_the_people_needed_are_the_fewest_that_reach_the_aim():
    [row] = power.power_rows(power.difference_test(0.5, 0.6, 1), power.Error(0.64, 0.1), [20])
    assert row["n_needed"] == np.ceil(TTestPower().solve_power(0.5, alpha=0.05, power=0.8))
    [row] = power.power_rows(power.link_test(0.3, 1), power.Error(1e-12, 0), [20])
    assert row["n_needed"] == 85  # Cohen's table 3.4.1


@pytest.mark.slow
def test_conditions_differ_as_asked_and_their_power_is_that_of_a_paired_test(tmp_path):
    design = {"cues": ["valid", "neutral"], "n_trials": 40, "figure": tmp_path / "plan.svg"}
    effect = {"effect": "bias[valid] - bias[neutral] = 0.08", "effect_sd": 0.05}
    study = fitwm.recover(Normal(), n=40, links=(), people=15, **effect, **design, **BIASED)
    true = study.estimates.pivot(index="participant", columns="parameter", values="true")
    gaps = true["bias[valid]"] - true["bias[neutral]"]
    assert [gaps.mean(), gaps.std()] == pytest.approx([0.08, 0.05], abs=0.02)
    expected = TTestPower().power(0.08 / np.sqrt(0.05**2 + 2 * NOISE / 20), 15, 0.05)
    assert study.power["power"].item() == pytest.approx(expected, abs=0.07)
    assert (tmp_path / "plan.svg").stat().st_size


def test_an_effect_replaces_the_models_own_account_of_the_cue():
    options = {"set_sizes": 4, "cues": True, "n_trials": 30, "n": 2, **QUIET}
    study = fitwm.recover("slots", task="colour", effect="kappa[valid]-kappa[neutral]=1", **options)
    [weight] = (p for p in fitwm.model("slots").parameters if p.name == "cue_weight")
    is_fitted = "cue_weight" in set(study.parameters["parameter"])
    assert (study.results.data.table["true_cue_weight"] == weight.effect.none).all() != is_fitted


def test_confusion_counts_winners_and_splits_ties():
    results = fitwm.recover([Normal(), Narrow()], n=3, n_trials=8, **BIASED).results
    fits = results.fits.assign(aic=(results.fits["label"] == "normal") * 1.0, bic=0.0)
    table = confusion_matrix(replace(results, fits=fits)).query("criterion != 'evidence'")
    assert table["narrow"].tolist() == [1, 1, 0.5, 0.5]
    assert table["n"].tolist() == [3] * 4


@pytest.mark.slow
def test_a_study_can_start_from_a_fit():
    fitted = fit_means(np.add.outer(np.linspace(0.3, 0.7, 10), [0, -0.5]), by="cell")
    study = fitwm.recover(like=fitted, n=30, **QUIET)
    means = study.estimates.groupby("parameter")["true"].mean().to_dict()
    assert means == pytest.approx({"bias[0]": 0.5, "bias[1]": 0}, abs=0.1)
    assert study.parameters["coverage"].min() > 0.8
    assert set(study.confusion["n"]) == {30}
    assert study.power["power"].between(0.1, 1).all()


def test_known_parameters_are_fixed_and_ranges_are_not_told_to_the_fit():
    options = {"known": True, "params": {"n_slots": (2, 3)}, "n": 4, "n_trials": 40, **QUIET}
    study = fitwm.recover("fixed_capacity", task="change", **options)
    spec = study.results.run["models"]["fixed_capacity"]
    assert list(spec["free"]) == ["n_slots"]
    assert spec["free"]["n_slots"][1] > 3
    assert study.estimates["true"].between(2, 3).sum() == 4


def test_people_are_like_real_ones_unless_asked_otherwise():
    options = {"task": "change", "n": 2, "n_trials": 16, **QUIET}
    assert "like those of rouder2008" in fitwm.recover("fixed_capacity", **options).answer
    study = fitwm.recover("fixed_capacity", people_from="defaults", **options)
    assert "not real people" in study.answer


def test_every_stored_population_fits_its_model_and_names_its_source():
    assert all(entry["source"] for entry in json.loads(populations.FILE.read_text("utf-8")))
    for population in populations.stored():
        free = [p for p in fitwm.model(population.model).parameters if p.is_free]
        names = {name for name, *_ in population.quantities}
        assert names == {p.name for p in free if population.has(p)}
        assert np.linalg.eigvalsh(population.normal.covariance).min() > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameter": "n_slots", "set_sizes": 1}, "cannot inform n_slots"),
        ({"parameter": "cue_weight"}, "cannot inform cue_weight"),
        ({"parameter": "gain"}, "no chosen model"),
        ({"parameter": "kappa[9]"}, "no such cell"),
        ({"effect": "kappa[valid]-kappa[neutral]=0.3"}, "cannot compare valid with neutral"),
        ({"effect": "kappa[vaild]-kappa[neutral]=0.3", "cues": True}, "cannot compare vaild"),
        ({"effect": "kappa[2]-n_slots[4]=0.3"}, "one parameter at two levels"),
        ({"effect_sd": 0.1}, "describes an --effect"),
        ({"people_from": "rouder2008"}, "Choose oberauer_lin2017"),
        ({"calibrate": 10, "n": 3}, "cohorts of 5"),
        ({"people": 3}, "--people"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(tmp_path, options, message):
    usual = {"task": "colour", "n": 5, "n_trials": 24, "out": tmp_path / "plan"}
    with pytest.raises(InputError, match=message):
        fitwm.recover("slots", **usual | options)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_populations_are_drawn_from_the_prior_that_the_fit_uses():
    [variant] = split_variants([fit_means(np.linspace(0, 0.2, 30), params={}, effort=0.25)])
    layout, rng = variant.posterior.layout, np.random.default_rng(0)
    drawn = [population_from_prior(layout, rng) for _ in range(400)]
    assert layout.structure == "correlated"
    for name, scale in zip(("bias", "sd"), layout.hierarchy.scale, strict=True):
        axis, one = variant.design.spec.axes[name], Quantity(name)
        means, sds = np.hstack([[own.mean(one), own.sd(one)] for own in drawn])
        assert stats.kstest(means, stats.norm(axis.mean, axis.sd).cdf).pvalue > 0.001
        assert stats.kstest(2 * stats.t.cdf(sds / scale, 4) - 1, "uniform").pvalue > 0.001


def exact_rank(means, true, error):
    """Of the first person's bias, by quadrature over the population's SD."""
    tau, n = np.linspace(0.002, 3, 1500)[:, None, None], len(means)
    prior = 0.4**2 + tau**2 * np.eye(n)
    seen = prior + error * np.eye(n)
    weights = [stats.multivariate_normal.pdf(means, cov=own) for own in seen]
    weights = weights * stats.t.pdf(tau.ravel() / (0.4 * BETWEEN), 4)
    gain = prior @ np.linalg.inv(seen)
    below = stats.norm.cdf(true, (gain @ means)[:, 0], np.sqrt(error * gain[:, 0, 0]))
    return np.average(below, weights=weights)


@pytest.mark.slow
def test_calibration_ranks_agree_with_quadrature(tmp_path, monkeypatch):
    tables, join, recover = [], studies.joined, fitwm.recover
    monkeypatch.setattr(studies, "joined", lambda like, own: tables.extend(own) or join(like, own))
    study = recover(Normal(), calibrate=8, n=6, n_trials=8, out=tmp_path, **BIASED)
    people = [table.groupby("participant")[["error", "true_bias"]].mean() for table in tables]
    exact = [exact_rank(p["error"].to_numpy(), p["true_bias"].iloc[0], NOISE / 8) for p in people]
    ranks = pd.read_csv(tmp_path / "ranks.csv").query("level == 'person'")["rank"]
    assert ranks.tolist() == pytest.approx(exact, abs=0.06)
    assert "No ranks are clearly uneven" in study.answer
    assert len(fitwm.plots.plot_recovery(study).axes) == 5


@pytest.mark.slow
def test_calibration_finds_a_likelihood_that_disagrees_with_its_simulator():
    study = fitwm.recover(Narrow(), calibrate=12, n=6, n_trials=8, effort=0.25, **BIASED)
    assert "are uneven" in study.answer
    assert study.calibration["coverage"].min() < 0.7
