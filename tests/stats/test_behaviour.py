from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fitwm.errors import InputError
from fitwm.results.results import Results
from fitwm.stats.checks import predictive
from fitwm.stats.context import sensitivity_of_fits
from fitwm.tasks.category.context import context_sensitivity, summarise_sensitivity
from fitwm.tasks.category.stopping import StoppingRule, infer_stopping_rule
from fitwm.tasks.designs import design
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Reading, Trials


def with_predictions(data, expected, simulated=0.0):
    trials = data.table[["participant", "row"]].assign(
        label="m", expected=expected, simulated=simulated
    )
    return Results(pd.DataFrame(), pd.DataFrame(), trials.iloc[::-1], data, {})


@pytest.fixture(scope="module")
def kr():
    table = design("kr", np.random.default_rng(0))
    return table.assign(participant="p", row=table.index)


@pytest.fixture(scope="module")
def context_blind(kr):
    return (kr["feature_height"] > kr["feature_bar_position"]).astype(float)


def test_ideal_strategies_score_one_and_zero(kr, context_blind):
    for response, cs in [(kr["ideal_kp"], 1), (1 - kr["ideal_kp"], -1), (context_blind, 0)]:
        assert set(context_sensitivity(kr.assign(response=response))["cs"]) == {cs}


def test_answering_by_context_alone_scores_by_the_balance_of_positions(kr):
    transfer = kr[kr["category"].isna()]
    place = ["feature_height", "feature_bar_position"]
    ideal = transfer.pivot_table("ideal_kp", place, "feature_context")
    direction = (ideal[1] - ideal[0])[lambda d: d != 0]
    tests = context_sensitivity(kr.assign(response=kr["feature_context"]))
    assert list(tests["cs"]) == pytest.approx([direction.mean()] * len(tests))


@pytest.mark.parametrize("obeys", [True, False])
def test_a_shift_counts_in_the_instructed_direction(kr, context_blind, obeys):
    partitions = (kr["instruction"] == "context") == obeys
    tests = context_sensitivity(kr.assign(response=kr["ideal_kp"].where(partitions, context_blind)))
    assert set(tests["shift"].dropna()) == {1 if obeys else -1}
    assert set(summarise_sensitivity(tests)["p_switch"].dropna()) == {obeys}


def test_a_models_sensitivity_comes_from_its_probabilities(kr):
    data = Trials("category", kr.assign(response=kr["ideal_kp"]), Reading(""))
    tests = sensitivity_of_fits(with_predictions(data, 0.2 + 0.6 * kr["ideal_kp"]))
    assert tests.groupby("source")["cs"].mean().to_dict() == pytest.approx({"people": 1, "m": 0.6})


def test_sensitivity_needs_the_ideal_answers(kr):
    with pytest.raises(InputError, match="ideal_kp"):
        context_sensitivity(kr.assign(response=0.0).drop(columns="ideal_kp"))


def summary(data, simulate):
    behaviour = predictive.behaviour_of(data)
    tables = [behaviour.offered(own) for _, own in data.table.groupby("participant")]
    outcome = TASKS[data.task].outcome
    people = (predictive.measure(behaviour, t, outcome, simulate(t)) for t in tables)
    return predictive.over_people(people)


def test_a_stopping_rule_is_simulated_so_that_guessing_does_not_learn():
    errors = {"stops": [1] * 8 + [0] * 8, "early": [0] * 8, "goes on": [1, 0] * 16}
    rows = [(who, e) for who, trials in errors.items() for e in trials]
    table = pd.DataFrame(rows, columns=["participant", "response"])
    data = Trials("category", table.assign(problem="1", category=0.0, row=table.index), Reading(""))
    assert infer_stopping_rule(data.table) == StoppingRule(streak=8, step=8, longest=32)
    rng = np.random.default_rng(0)
    curves = summary(data, lambda t: rng.integers(2, size=(400, len(t)))).set_index("statistic")
    stopped = curves.loc["learning to criterion"]
    assert list(stopped["observed"]) == pytest.approx([1 / 2, 1 / 6, 1 / 6, 1 / 6])
    assert list(stopped["predicted"]) == pytest.approx([0.5] * 4, abs=0.03)
    assert list(curves.loc["learning", "n"]) == [3, 2, 1, 1]


def test_learning_curves_give_nosofskys_published_errors(public_data):
    curves = summary(read_trials("nosofsky1994"), lambda table: np.zeros((1, len(table))))
    curves = curves.query("statistic == 'learning to criterion' and x <= 16")
    assert list(curves.groupby("condition")["observed"].mean()) == pytest.approx(
        [0.0149, 0.0506, 0.0924, 0.1016, 0.1107, 0.1948], abs=1e-4
    )


@pytest.mark.parametrize(
    ("unit", "period", "size"),
    [("degrees", 360, 90), ("degrees", 180, 45), ("radians", 360, np.pi / 2)],
)
def test_errors_keep_their_sign_and_the_users_unit(unit, period, size):
    table = pd.DataFrame({"participant": ["a", "b"], "row": 1, "set_size": 1, "error": np.pi / 2})
    data = Trials("colour", table, replace(Reading(""), unit=unit, period=period))
    found = summary(data, lambda _: np.full((1, 1), -np.pi / 4)).set_index("statistic")
    assert list(found.loc["error", ["observed", "predicted"]]) == pytest.approx([size, size / 2])
    bins, width = found.loc["error distribution"].set_index("x"), 4 * size / 25
    for column, peak in {"observed": size, "predicted": -size / 2}.items():
        assert bins[column].idxmax() == pytest.approx(peak, abs=width / 2)
        assert bins[column].max() * width == pytest.approx(1)
