from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fitwm.data.read import read_trials
from fitwm.data.trials import Reading, Trials
from fitwm.errors import InputError
from fitwm.fitting.results import Results
from fitwm.stats import behaviour
from fitwm.stats.context import context_sensitivity, summarise_sensitivity
from fitwm.tasks import design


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
    tests = behaviour.sensitivity_of_fits(with_predictions(data, 0.2 + 0.6 * kr["ideal_kp"]))
    assert tests.groupby("source")["cs"].mean().to_dict() == pytest.approx({"people": 1, "m": 0.6})


def test_sensitivity_needs_the_ideal_answers(kr):
    with pytest.raises(InputError, match="ideal_kp"):
        context_sensitivity(kr.assign(response=0.0).drop(columns="ideal_kp"))


def test_a_stopped_problem_is_padded_alike_for_people_and_model():
    errors = {"stops": [1, 0], "goes on": [1, 1, 1], "gives up": [0, 1]}
    rows = [(who, block, e) for who, blocks in errors.items() for block, e in enumerate(blocks)]
    table = pd.DataFrame(rows, columns=["participant", "block", "response"])
    data = Trials("category", table.assign(problem="1", category=0.0, row=table.index), Reading(""))
    curves = behaviour.learning_curves(with_predictions(data, 0.4)).set_index("source")
    assert list(curves.loc["people", "error"]) == pytest.approx([2 / 3, 2 / 3, 1 / 2])
    assert list(curves.loc["m", "error"]) == pytest.approx([0.4, 0.4, 0.2])
    assert list(curves["n"]) == [3, 3, 2] * 2
    unpadded = behaviour.learning_curves(with_predictions(data, 0.4), pad=False)
    assert list(unpadded.query("block == 3")["error"]) == pytest.approx([1, 0.4])


def test_learning_curves_give_nosofskys_published_errors(public_data):
    curves = behaviour.learning_curves(with_predictions(read_trials("nosofsky1994"), 0.5))
    totals = curves.query("source == 'people' and block <= 16").groupby("problem")["error"].sum()
    assert list(totals / 16) == pytest.approx(
        [0.0149, 0.0506, 0.0924, 0.1016, 0.1107, 0.1948], abs=1e-4
    )


@pytest.mark.parametrize(
    ("unit", "period", "size"),
    [("degrees", 360, 90), ("degrees", 180, 45), ("radians", 360, np.pi / 2)],
)
def test_errors_keep_their_sign_and_the_users_unit(unit, period, size):
    table = pd.DataFrame({"participant": ["a", "b"], "row": 1, "set_size": 1, "error": np.pi / 2})
    data = Trials("colour", table, replace(Reading(""), unit=unit, period=period))
    results = with_predictions(data, np.pi / 4, -np.pi / 4)
    assert list(behaviour.mean_errors(results)["error"]) == pytest.approx([size, size / 2])
    width = 4 * size / behaviour.ERROR_BINS
    peaks = behaviour.error_distributions(results).query("density > 0")
    assert list(peaks["error"]) == pytest.approx([size, -size / 2], abs=width / 2)
    assert list(peaks["density"] * width) == pytest.approx([1, 1])
