"""A person is one person."""

import pandas as pd
import pytest
from scipy.io import savemat

from fitwm.errors import InputError
from fitwm.tasks.reading.read import read_trials
from tests.reading.samples import CASES, advice, change_frame, check, refusal

SINGLE = "--constant probe=single"


def sizes(trials):
    return trials.table.groupby("participant", sort=False).size().to_dict()


def test_numbers_that_start_again_in_each_group():
    path = CASES / "reused_ids.csv"
    found = check(path, f"{SINGLE} {advice(check(path, SINGLE), '--column')}")
    assert sizes(found) == dict.fromkeys(["young_1", "young_2", "old_1", "old_2"], 8)
    assert found.levels("group") == ["young", "old"]


def test_combined_names_match_the_scores_and_never_collide():
    frame = change_frame(4).assign(participant=lambda f: f.index // 48 % 2)
    frame["site"] = frame.index // 96
    scores = pd.DataFrame({"site": [1, 1, 0, 0], "participant": [0, 1, 0, 1], "span": range(4)})
    options = {"columns": {"participant": ["site", "participant"]}}
    spans = read_trials(frame, scores, **options).scores.set_index("participant")["span"]
    assert spans.to_dict() == {"1_0": 0, "1_1": 1, "0_0": 2, "0_1": 3}
    alike = change_frame().replace({"participant": {"p1": "b_c", "p2": "c"}})
    alike["site"] = ["a"] * 48 + ["a_b"] * 48
    assert "two people the name a_b_c" in refusal(alike, **options)


def test_trials_and_scores_must_agree_about_a_group():
    trials, scores = (CASES / f"group_conflict_{name}.csv" for name in ("trials", "scores"))
    with pytest.raises(InputError, match=r"`arm` for p6 \(control and train\)"):
        read_trials(trials, scores, constant="probe=single")
    settled = read_trials(trials, scores, constant="probe=single", ignore="arm")
    assert "arm" not in settled.scores


def test_runs_in_files_of_their_own(tmp_path):
    frame = change_frame()
    for run, (_, part) in enumerate(frame.groupby("participant"), 1):
        columns = {name: part[name].to_numpy() for name in ("set_size", "change", "response")}
        savemat(tmp_path / f"S5_run{run}.mat", columns)
    found = check(tmp_path, f"{SINGLE} {advice(check(tmp_path, SINGLE), '--file-name')}")
    assert sizes(found) == {"S5": 96}
    assert found.table["session"].tolist() == [1] * 48 + [2] * 48
    assert found.table["response"].tolist() == frame["response"].tolist()
    assert "does not fit" in check(tmp_path, f"{SINGLE} --file-name 'P{{participant}}'")


def test_a_cell_array_of_people():
    assert list(sizes(check(CASES / "cell_of_people.mat", SINGLE)).values()) == [20, 20]


def test_a_copy_repeats_its_response_times_too():
    half = change_frame(1, 12).drop(columns="trial").assign(rt=lambda f: 0.5 + f.index / 100)
    assert "repeat earlier trials" in refusal(pd.concat([half, half]))
    assert sizes(read_trials(pd.concat([half, half.assign(rt=half["rt"] + 0.003)]))) == {"p1": 24}
