import numpy as np
import pandas as pd
import pytest

from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.summary import summarise
from tests.reading.samples import assert_same, colour_frame, refusal, write

ANGLES = ["target", "response", "non_target_1", "non_target_2"]


def centred(degrees):
    return (degrees + 180) % 360 - 180


def relative(frame):
    error = centred(frame["response"] - frame["target"])
    lures = {name: centred(frame[name] - frame["target"]) for name in ANGLES[2:]}
    return frame.assign(error=error, **lures).drop(columns=["target", "response"])


@pytest.mark.parametrize(
    ("lines", "reading"),
    [
        ("participant,target,response,non_target_1 / p1,350,10,40", "absolute"),
        ("participant,error,non_target_1 / p1,20,50", "relative to the target"),
    ],
)
def test_errors_and_non_targets_are_measured_from_the_target(tmp_path, lines, reading):
    trials = read_trials(write(tmp_path, lines))
    assert np.degrees(trials.table.loc[0, ["error", "offset_1"]].tolist()) == pytest.approx(
        [20, 50]
    )
    assert trials.table.loc[0, "set_size"] == 2
    assert f"Non-targets were read as {reading}" in summarise(trials).text(short=True)


@pytest.mark.parametrize(
    ("convert", "unit"),
    [
        (lambda d: (d - 1) % 360 + 1, "degrees"),
        (centred, "degrees"),
        (np.radians, "radians"),
        (lambda d: np.radians(centred(d)), "radians"),
    ],
)
def test_every_convention_gives_the_same_trials(convert, unit):
    frame = colour_frame()
    trials = read_trials(frame.assign(**convert(frame[ANGLES])))
    assert_same(trials, read_trials(frame))
    assert unit in summarise(trials).text(short=True)


def test_errors_with_relative_non_targets_give_the_same_trials():
    frame = colour_frame()
    assert_same(read_trials(relative(frame)), read_trials(frame), ignore=["target"])


def test_degrees_declared_as_radians_are_refused():
    assert "outside" in refusal(colour_frame(), unit="radians")


def test_radians_declared_as_degrees_are_refused():
    frame = colour_frame()
    assert "--unit radians" in refusal(frame.assign(**np.radians(frame[ANGLES])), unit="degrees")


def test_mixed_units_are_refused():
    frame = colour_frame()
    assert "response seems to be in radians" in refusal(
        frame.assign(response=np.radians(frame["response"]))
    )


@pytest.mark.parametrize("shift", [0, -90])
def test_half_a_circle_needs_its_period(shift):
    frame = colour_frame()
    halved = frame.assign(**frame[ANGLES] / 2 + shift)
    assert "--period 180" in refusal(halved)
    assert_same(read_trials(halved, period=180), read_trials(frame), ignore=["target"])


def test_orientations_wrap_at_180_and_are_reported_in_their_unit(tmp_path):
    trials = read_trials(write(tmp_path, "participant,target,response / p1,179,1"), period=180)
    assert trials.table["error"].tolist() == pytest.approx([np.radians(4)])
    assert summarise(trials).people.loc[0, ["mean_abs_error", "bias"]].tolist() == pytest.approx(
        [2, 2]
    )


def test_non_targets_measured_from_the_response_must_be_declared():
    frame = colour_frame(600)
    lures = {name: centred(frame["response"] - frame[name]) for name in ANGLES[2:]}
    stored = relative(frame).assign(**lures)
    assert "--non-targets from-response" in refusal(stored)
    declared = read_trials(stored, non_targets="from-response")
    assert_same(declared, read_trials(frame), ignore=["target"])


def test_relative_non_targets_beside_absolute_targets_must_be_declared():
    frame = colour_frame(600)
    stored = frame.assign(**relative(frame)[ANGLES[2:]])
    assert "--non-targets" in refusal(stored)
    assert_same(read_trials(stored, non_targets="relative"), read_trials(frame))
    assert "--accept non-targets" in refusal(frame, non_targets="relative")


def test_codes_for_no_response_are_never_wrapped(tmp_path):
    path = write(tmp_path, "participant,target,response / p1,350,10 / p1,20,-1 / p1,200,999")
    message = refusal(path)
    for part in (str(path), "`response`", "row 2 ('-1')", "row 3 ('999')", "--missing"):
        assert part in message
    error = read_trials(path, missing=[-1, "999"]).table["error"]
    assert np.degrees(error).tolist() == pytest.approx([20, np.nan, np.nan], nan_ok=True)


def test_a_code_that_is_a_possible_angle_shows_by_its_frequency():
    frame = relative(colour_frame(600))
    frame.loc[::6, "error"] = -99
    assert "--missing" in refusal(frame)


def test_unsigned_errors_are_refused():
    frame = relative(colour_frame())
    assert "never negative" in refusal(frame.assign(error=frame["error"].abs()))


def test_colours_beyond_the_set_size_are_ignored_and_counted():
    frame = colour_frame()
    trials = read_trials(frame.fillna(77))
    assert_same(trials, read_trials(frame))
    assert "120 colours in slots beyond the set size" in summarise(trials).text(short=True)


def test_an_empty_slot_changes_nothing():
    frame = colour_frame()
    assert_same(read_trials(frame.assign(non_target_3=np.nan)), read_trials(frame))


def test_set_size_one_keeps_every_row():
    table = read_trials(colour_frame().query("set_size == 1")).table
    assert len(table) == 40
    assert table.filter(like="offset").empty


def test_too_few_colours_for_the_set_size_are_refused():
    assert "larger than the number of colours" in refusal(colour_frame().assign(set_size=3))


@pytest.mark.parametrize(
    ("target", "other"), [([45, 315], [315, 180]), ([1, 7], [7, 4]), ([2, 8], [8, 5])]
)
def test_locations_become_unsigned_distances(target, other):
    frame = pd.DataFrame({"participant": "p", "error": [10, -20], "non_target_1": [50, -90]})
    places = frame.assign(target_location=target, non_target_location_1=other)
    if target[0] == 1:  # numbered from 0, which must be among them
        places.loc[0, ["target_location", "non_target_location_1"]] = [0, 6]
    assert np.degrees(read_trials(places).table["distance_1"]).tolist() == pytest.approx([90, 135])


def test_cues_name_the_cued_item(tmp_path):
    lines = "participant,error,non_target_1,cue,cued_item / p,9,50,Valid, / p,-8,60,, / p,7,70,"
    table = read_trials(write(tmp_path, f"{lines}invalid,1")).table
    assert table["cue"].tolist() == ["valid", "neutral", "invalid"]
    assert table["cued_item"].fillna(0).tolist() == [0, 0, 1]
    assert "`cued_item`" in refusal(write(tmp_path, f"{lines}invalid,2"))
    assert "from 1" in refusal(write(tmp_path, f"{lines}invalid,0".replace("_1", "_0")))
    assert "neutral, valid or invalid" in refusal(write(tmp_path, f"{lines}1,1"))


def test_responses_on_a_rotated_wheel_are_refused():
    frame = colour_frame(600)
    frame["error"] = relative(frame)["error"]
    assert_same(read_trials(frame.assign(error=-frame["error"])), read_trials(frame))
    rotated = frame.assign(response=(frame["response"] + 37 * frame.index) % 360)
    assert "does not give `error`" in refusal(rotated)


@pytest.mark.parametrize("top", [100, 256])
def test_scales_other_than_degrees_and_radians_are_refused(top):
    frame = colour_frame(240)
    assert "only part of the circle" in refusal(frame.assign(**frame[ANGLES] * top / 360))


@pytest.mark.parametrize(("factor", "cause"), [(np.pi / 180, "few degrees"), (0.5, "only part")])
def test_one_person_on_another_scale_is_refused(factor, cause):
    frame = colour_frame()
    scaled = frame[ANGLES].mul(np.where(frame["participant"] == "p2", factor, 1), axis=0)
    message = refusal(frame.assign(**scaled))
    assert cause in message
    assert "row 61" in message


def test_zero_as_a_code_for_no_response_is_refused():
    frame = colour_frame(600)
    frame.loc[::8, "response"] = 0
    assert "code for no response" in refusal(frame)
