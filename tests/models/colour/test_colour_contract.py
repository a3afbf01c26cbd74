"""What every colour model must do."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import kstest

from fitwm.models.colour import MODELS
from fitwm.tasks.colour.design import design
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.trials import numbered_columns
from tests.models.colour.colour_cases import BY_NAME, circle, display, log_p, simulate, values_of

pytestmark = pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)

OFFSETS = (2.0, -0.7, -2.6)
DISPLAYS = {
    "alone": ((), None),
    "four": (OFFSETS, None),
    "valid": (OFFSETS, "valid"),
    "invalid": (OFFSETS, "invalid"),
}
# Large enough for a fault in any one part of a simulator to show.
LIVELY = {"swap_rate": 0.2, "cue_weight": 3.0, "confusion": 0.2, "lapse": 0.1, "n_slots": 2.6}
LIVELY |= {"bias": 0.3, "motor_sd": 0.2}
# With one item, these of imm do next to nothing that its others cannot, so they are not fitted.
REDUNDANT_ALONE = ("item_noise", "focus_noise", "kappa")


@pytest.fixture(scope="module")
def trials():
    rng = np.random.default_rng(1)
    table = design(rng, set_sizes=(1, 2, 5), n_trials=64, cues=True, locations=True)
    return table.assign(error=simulate(BY_NAME["mixture3"], table))


@pytest.mark.slow
@pytest.mark.parametrize("case", DISPLAYS)
def test_density_integrates_to_one_and_matches_the_simulator(model, case):
    table = display(circle(360), *DISPLAYS[case])
    mass = np.exp(log_p(model, table, **LIVELY)) * 2 * np.pi / 360
    assert mass.sum() == pytest.approx(1, abs=1e-4)

    errors = simulate(model, display(np.zeros(3000), *DISPLAYS[case]), seed=1, **LIVELY)
    edges, cumulative = np.linspace(-np.pi, np.pi, 361), np.r_[0, mass.cumsum()]
    n_tests = len(MODELS) * len(DISPLAYS)
    assert kstest(errors, lambda x: np.interp(x, edges, cumulative)).pvalue > 0.01 / n_tests


@pytest.mark.slow
@settings(max_examples=12)
@given(data=st.data())
def test_density_integrates_to_one_anywhere_in_the_bounds(model, data):
    changes = {
        p.name: data.draw((st.integers if p.rungs else st.floats)(*p.bounds), label=p.name)
        for p in model.parameters
        if p.is_free
    }
    offsets = data.draw(st.lists(st.floats(-np.pi, np.pi), min_size=1, max_size=4))
    cue = data.draw(st.sampled_from([None, "valid", "invalid"]))
    scores = log_p(model, display(circle(1500), offsets, cue), effort=0.01, **changes)
    assert np.isfinite(scores).all()
    assert 2 * np.pi * np.exp(scores).mean() == pytest.approx(1, abs=1e-3)


def test_rotating_the_colour_wheel_changes_nothing(model):
    colours = np.random.default_rng(2).uniform(0, 360, (80, 4))

    def scores(rotation):
        columns = ["target", "response", "non_target_1", "non_target_2"]
        table = pd.DataFrame((colours + rotation) % 360, columns=columns).assign(participant="p")
        return log_p(model, read_trials(table).table)

    assert scores(133.0) == pytest.approx(scores(0.0), abs=2e-3)


def test_mirroring_and_renumbering_the_items_changes_nothing(model, trials):
    mirrored = trials.copy()
    angles = ["error", *numbered_columns(trials, "offset")]
    mirrored[angles] = -trials[angles]
    mirrored = mirrored.rename(
        columns={f"{stem}_1": f"{stem}_9" for stem in ("offset", "distance", "side")}
    )
    mirrored["cued_item"] *= 9
    several = trials["set_size"] > 1
    assert log_p(model, mirrored)[several] == pytest.approx(log_p(model, trials)[several], abs=1e-6)
    assert log_p(model, mirrored) == pytest.approx(log_p(model, trials), abs=0.3)


def test_a_time_out_scores_zero_and_leaves_the_others_alone(model, trials):
    late = np.arange(len(trials)) % 5 == 0
    scores = log_p(model, trials.assign(error=trials["error"].mask(late)))
    assert (scores[late] == 0).all()
    assert scores[~late] == pytest.approx(log_p(model, trials)[~late])


def test_an_empty_non_target_column_changes_nothing(model, trials):
    assert log_p(model, trials.assign(offset_7=np.nan)) == pytest.approx(log_p(model, trials))


def test_parameters_leave_alone_the_trials_they_do_not_affect(model, trials):
    single = [trials[trials["set_size"] == 1], trials.drop(columns=["cue", "cued_item"])]
    for table in [trials, *single]:
        for parameter in model.parameters:
            mask = parameter.affects(table) if parameter.affects else True
            if isinstance(mask, np.ndarray) and parameter.name not in REDUNDANT_ALONE:
                changed = log_p(model, table, **{parameter.name: 1.4 * parameter.default})
                assert changed[~mask] == pytest.approx(log_p(model, table)[~mask]), parameter.name


def test_a_bias_shifts_the_density(model, trials):
    shifted = log_p(model, trials.assign(error=trials["error"] + 0.3), bias=0.3)
    assert shifted == pytest.approx(log_p(model, trials), abs=1e-4)


def test_per_trial_values_act_on_their_own_trials(model, trials):
    odd = np.arange(len(trials)) % 2 == 1
    usual = log_p(model, trials)
    for name in (parameter.name for parameter in model.parameters if parameter.per_trial):
        default = values_of(model)[name]
        mixed = log_p(model, trials, **{name: np.where(odd, 2 * default, default)})
        assert mixed == pytest.approx(
            np.where(odd, log_p(model, trials, **{name: 2 * default}), usual)
        )


def test_refuses_exactly_when_it_needs_what_is_missing(model, trials):
    assert model.refusal(trials) is None
    assert model.refusal(display([0.1, 0.2])) is None
    placeless = model.refusal(trials.drop(columns=numbered_columns(trials, "distance")))
    assert ("locations" in (placeless or "")) == (model.name == "imm")
    needs_colours = model.name not in (
        "mixture2",
        "slots",
        "slots_averaging",
        "tcc",
        "neural_resource",
    )
    for table in trials[["error", "set_size"]], trials.drop(columns="offset_4"):
        assert ("non-targets" in (model.refusal(table) or "")) == needs_colours
        if not needs_colours:
            assert np.isfinite(log_p(model, table)).all()
