"""Change detection, from files to fits."""

import numpy as np
import pandas as pd
import pytest

import fitwm
from fitwm.report.page.render import render_report
from tests.reading.samples import refusal

QUIET = {"jobs": 1, "progress": False}


@pytest.fixture(scope="module")
def trials():
    return fitwm.simulate("fixed_capacity", task="change", n=3, params={"n_slots": (2, 4)})


@pytest.mark.parametrize(
    ("probe", "name", "k"),
    [("single", "cowan_k", 2.4), ("whole", "pashler_k", 3), ("central", "central_k", 3)],
)
def test_k_suits_the_probe(probe, name, k):
    counts = {
        ("change", "change"): 40,
        ("change", "same"): 10,
        ("same", "change"): 10,
        ("same", "same"): 40,
    }
    rows = [pair for pair, count in counts.items() for _ in range(count)]
    table = pd.DataFrame(rows, columns=["change", "response"]).assign(participant="p", set_size=4)
    [found] = fitwm.check(table, constant={"probe": probe}).conditions.to_dict("records")
    assert found == pytest.approx(
        {"set_size": 4, "trials": 100, "accuracy": 0.8, "hits": 0.8, "false_alarms": 0.2, name: k}
    )


def test_the_response_follows_from_correct(trials):
    marked = trials.assign(correct=trials["response"] == trials["change"]).drop(columns="response")
    assert fitwm.read(marked)["response"].equals(trials["response"])


def test_bad_input_names_its_cause(trials):
    assert "only change trials" in refusal(trials[trials["change"] == 1])
    assert "wrong way round" in refusal(trials.assign(response=1 - trials["response"]))
    assert "`set_size` should be a whole number" in refusal(trials.assign(set_size=0))
    assert "single, central or whole" in refusal(trials.assign(probe=3))
    assert "--response f=change" in refusal(trials.assign(response="f"))


@pytest.mark.parametrize(
    ("probe", "slots", "false_alarms"), [("single", 3, 0.16), ("whole", 3, 0.4), ("whole", 5, 0.08)]
)
def test_the_equations_of_fixed_capacity(probe, slots, false_alarms):
    params = {"n_slots": slots, "attention": 0.8, "guess_change": 0.4, "guessing": "uninformed"}
    made = fitwm.simulate(
        "fixed_capacity",
        task="change",
        n=1,
        set_sizes=4,
        probe=probe,
        params=params,
        probabilities=True,
    )
    rates = made.groupby("change")["p_response"].mean().tolist()
    assert rates == pytest.approx([false_alarms, 0.76 if slots == 3 else 0.88])


def test_a_lopsided_guesser_is_at_chance():
    rng = np.random.default_rng(0)
    change, response = (rng.random((2, 400)) < 0.8).astype(int)
    table = pd.DataFrame(
        {"participant": "p", "set_size": 4, "change": change, "response": response}
    ).assign(probe="single")
    assert "at_chance" in fitwm.fit(table, "fixed_capacity", **QUIET).fits["flags"].item()


def test_every_command_serves_it(trials):
    trials = trials.assign(load=np.resize(["low", "high"], len(trials)))
    results = fitwm.fit(trials, cv=True, folds=2, vary={"guess_change": "load"}, **QUIET)
    assert results.fits["cv_log_lik"].notna().all()
    assert results.fits["guess_change[low]"].count() == 3
    assert "False Alarms" in render_report(results)
    study = fitwm.recover("fixed_capacity", task="change", n=12, n_trials=800, links=(), **QUIET)
    assert study.parameters.set_index("parameter").loc["n_slots", "r"] > 0.85


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("rouder2008", "hits", [0.9592, 0.8782, 0.7901]),
        ("rouder2008", "false_alarms", [0.0651, 0.2478, 0.3721]),
        ("rouder2008", "cowan_k", [1.788, 3.152, 3.344]),
        ("adam2015", "cowan_k", [1.833, 2.433, 2.707, 2.542, 2.620]),
        ("rhodes2018", "accuracy", [0.9576, 0.9456, 0.8100, 0.7859, 0.6957, 0.6676]),
    ],
)
def test_the_public_sets(public_data, name, column, expected):
    assert fitwm.check(name).conditions[column].tolist() == pytest.approx(expected, abs=6e-4)


@pytest.mark.slow
def test_rouders_fits(public_data):
    everyone = fitwm.read("rouder2008").assign(participant="all").drop(columns=["block", "trial"])
    pooled = fitwm.fit(everyone, "fixed_capacity", **QUIET).fits.iloc[0]
    found = pooled[["n_slots", "attention", *(f"guess_change[{p}]" for p in (0.3, 0.5, 0.7))]]
    assert list(found) == pytest.approx([3.342, 0.884, 0.467, 0.641, 0.793], abs=2e-3)
    assert pooled["log_lik"] == pytest.approx(-5060.94, abs=0.01)
    assert fitwm.fit("rouder2008", "fixed_capacity", **QUIET).fits["log_lik"].sum() > -4744.1
