import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fitwm
from fitwm import InputError
from fitwm.simulation.populations import population_for
from fitwm.tasks.colour.columns import wrap
from fitwm.tasks.reading.read import read_trials
from tests.commands.cheap import Items
from tests.inference.toy_models import fit_means


def people(trials):
    return trials.drop_duplicates("participant").set_index("participant")


@pytest.fixture(scope="module")
def crowd():
    params = {"n_items": (1, 7), "kappa": (2, 50)}
    return fitwm.simulate(Items(), task="colour", n=300, n_trials=1, set_sizes=1, params=params)


def test_ranges_are_drawn_per_person_on_a_log_scale(crowd):
    truth = people(crowd)
    counts = truth["true_n_items"].value_counts().reindex(range(1, 8))
    expected = 300 * np.diff(np.log(np.arange(1, 9))) / np.log(8)
    assert stats.chisquare(counts, expected).pvalue > 0.001
    assert stats.kstest(truth["true_kappa"], stats.loguniform(2, 50).cdf).pvalue > 0.001


def test_scores_go_with_the_chosen_parameter_only(crowd):
    scores = fitwm.simulate_scores(crowd, {"kappa": 0.8}, model=Items()).set_index("participant")
    r = np.log(people(crowd).filter(like="true_")).corrwith(scores["wmc"])
    assert r["true_kappa"] == pytest.approx(0.8, abs=0.06)
    assert abs(r["true_n_items"]) < 0.18


def test_a_person_depends_on_the_seed_and_not_on_the_cohorts_size():
    def simulate(n, seed):
        return fitwm.simulate(Items(), task="colour", n=n, n_trials=10, seed=seed)

    pd.testing.assert_frame_equal(simulate(1, 5), simulate(3, 5).head(10))
    assert not simulate(1, 5).equals(simulate(1, 6))


def test_every_response_is_a_swap_when_the_model_says_so():
    params = {"swap_rate": 1, "kappa": 1000}
    trials = fitwm.simulate("mixture3", task="colour", n=1, set_sizes=2, params=params)
    assert np.abs(wrap(np.radians(trials["response"] - trials["non_target_1"]))).max() < 0.2


def test_like_keeps_trials_and_time_outs_and_replaces_responses(colour):
    colour.loc[3, "response"] = np.nan
    again = fitwm.simulate("mixture2", like=colour.assign(rt=0.5), params={"kappa": 7})
    design = ["participant", "set_size", "target", "non_target_1"]
    pd.testing.assert_frame_equal(again[design], colour[design], check_dtype=False)
    assert again["response"].isna().tolist() == colour["response"].isna().tolist()
    assert (again["response"] != colour["response"]).all()
    assert set(again["true_kappa"]) == {7}
    assert not {"true_n_items", "rt"} & set(again)
    assert fitwm.simulate("mixture2", like=colour, n=6)["participant"].nunique() == 6


def test_kr_is_balanced_labelled_and_readable(tmp_path):
    trials = fitwm.simulate("guessing", task="kr", n=4, blocks=1, out=tmp_path / "kr.csv")
    assert people(trials)["condition"].tolist() == ["CI-first", "KP-first"] * 2
    assert trials["source"].str.contains("simulated.*reconstruction").all()
    assert len(read_trials(tmp_path / "kr.csv").table) == len(trials)
    assert fitwm.context_sensitivity(trials)["n"].tolist() == [2] * 4


def test_problems_stop_at_the_criterion():
    params = {"determinism": 20, "lapse": 0}
    trials = fitwm.simulate("ideal_bayes", task="shj", n=2, types=1, params=params, criterion=2)
    for _, person in trials.groupby("participant"):
        assert len(person) < 192
        assert (person["response"] == person["category"]).tail(32).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either --task"),
        ({"task": "colour", "like": "x.csv"}, "either --task"),
        ({"task": "stroop"}, "no task"),
        ({"task": "shj"}, "model of colour trials"),
        ({"task": "colour", "n": 0}, "--n"),
        ({"task": "colour", "n": 10**7}, "limit"),
        ({"task": "colour", "blocks": 2}, "no option blocks"),
        ({"task": "colour", "criterion": 2}, "criterion"),
        ({"task": "colour", "seed": -1}, "--seed"),
        ({"task": "colour", "out": "x.xlsx"}, "must end in .csv"),
        ({"like": "x.csv", "out": "x.csv"}, "also the input"),
        ({"like": "x.csv", "blocks": 2}, "does not apply"),
        ({"task": "colour", "link": {"kappa": 0.5}}, "--scores-out"),
        ({"task": "colour", "link": {"kappa": 0.5}, "scores_out": "s.csv"}, "Give it a range"),
        ({"task": "colour", "link": {"kappa": 2}, "scores_out": "s.csv"}, "-1 to 1"),
    ],
)
def test_refusals_write_nothing(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        fitwm.simulate("mixture2", **({"n": 2, "out": "out.csv"} | options))
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_probabilities_belong_to_the_learner_who_responded():
    params = {"n_particles": 1, "determinism": 1000}
    trials = fitwm.simulate("particle_filter", task="kr", n=4, params=params, probabilities=True)
    sure = trials[(trials["p_response"] - 0.5).abs() > 0.4999]
    assert len(sure) > 1000
    assert ((sure["response"] == "B") == (sure["p_response"] > 0.5)).all()
    told = trials.assign(p_response=(trials["ideal_kp"] == "B").astype(float))
    assert (fitwm.context_sensitivity(told, probabilities=True)["cs"] == 1).all()


def test_people_come_from_the_stored_population_unless_values_are_set():
    population = population_for(fitwm.model("mixture2")(), "oberauer_lin2017")
    design = {"task": "colour", "set_sizes": [2, 8, 12], "n_trials": 3}
    trials = fitwm.simulate("mixture2", n=300, **design)
    names = [(name, cell["set_size"]) for name, _, cell in population.quantities]
    stored = population.normal.marginal([names.index(("kappa", size)) for size in (2, 8)])
    drawn = np.log(people(trials)[["true_kappa[2]", "true_kappa[8]"]])
    assert drawn.mean().tolist() == pytest.approx(stored.mean, abs=0.08)
    assert drawn.cov().to_numpy() == pytest.approx(stored.covariance, rel=0.25, abs=0.015)
    assert trials["true_kappa[12]"].equals(trials["true_kappa[8]"])
    assert trials["source"].str.endswith("people like those of oberauer_lin2017").all()
    for dataset, n_values in (None, 1), ("bays2009", 3):
        trials = fitwm.simulate("mixture2", n=3, params={"kappa": 7}, people_from=dataset, **design)
        assert set(trials["true_kappa"]) == {7}
        assert trials.filter(like="true_guess_rate").iloc[:, 0].nunique() == n_values


def test_each_cell_answers_with_its_own_value():
    trials = fitwm.simulate("mixture2", task="colour", n=1, set_sizes=[1, 8], n_trials=8000)
    is_far = np.abs(wrap(np.radians(trials["response"] - trials["target"]))) > np.pi / 2
    for size, own in pd.Series(is_far).groupby(trials["set_size"]):
        assert 2 * own.mean() == pytest.approx(trials[f"true_guess_rate[{size}]"][0], abs=0.05)


def test_a_fit_gives_its_formulas_effects_and_the_trials_of_the_chosen_people():
    means = np.add.outer(np.linspace(-0.1, 0.1, 8), [0, 0.2, 0.4])
    fitted = fit_means(means, formulas="bias ~ cell")
    trials = fitwm.simulate(like=fitted, where="participant!=000,001")
    assert sorted(set(trials["participant"])) == [f"00{k}" for k in range(2, 8)]
    slope = stats.linregress(trials["cell"], np.radians(trials["error"])).slope
    assert [slope, trials["true_bias:cell"].mean()] == pytest.approx([0.2, 0.2], abs=0.07)
    with pytest.raises(InputError, match="--unit is too late"):
        fitwm.simulate(like=fitted, unit="degrees")


def test_a_model_in_a_file_can_be_simulated_and_recovered(run, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import fitwm\nMine = fitwm.model('fixed_capacity').variant('mine', fix='attention')\n"
    )
    task = "--model mine.py:Mine --task change --design n_trials=16"
    assert run(f"simulate {task} --people-from adam2015 --out a.csv").exit_code == 0
    assert people(pd.read_csv("a.csv"))["true_n_slots"].nunique() == 20
    assert "people of mine" in run(f"recover {task} --n 2 --jobs 1 --out plan").output
