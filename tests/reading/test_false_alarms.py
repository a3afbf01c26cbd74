"""Good files that look odd, and formats that hold more than the trials."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.sparse import eye

from fitwm.errors import InputError
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.reading.scores import read_scores
from tests.reading.samples import assert_same, change_frame, check, colour_frame, refusal, saved

MATLAB_OBJECT = np.array([0xDD000000, 2, 1, 1, 1, 1], np.uint32)  # as version 7.3 stores one


@pytest.mark.parametrize(
    "column",
    [{"practice_attempts": [1, 1, 2, 1, 3, 1]}, {"practice_acc": [1, 1, 0.9, 1, 0.8, 1]}],
)
def test_a_persons_practice_record_marks_no_practice(column):
    frame = change_frame(6).assign(**{k: np.repeat(v, 48) for k, v in column.items()})
    assert len(read_trials(frame).table) == len(frame)


def asks_for_the_period(errors):
    try:
        read_trials(pd.DataFrame({"participant": "p", "set_size": 1, "error": errors.round(1)}))
    except InputError as error:
        assert "--period" in str(error)
        return True
    return False


def test_precise_errors_are_not_taken_for_orientations():
    rng = np.random.default_rng(0)
    errors = np.degrees(rng.vonmises(0, 5, (40, 150)))
    assert not any(map(asks_for_the_period, errors))
    with_guesses = np.where(rng.random((40, 150)) < 0.3, rng.uniform(-180, 180, (40, 150)), errors)
    assert all(map(asks_for_the_period, with_guesses / 2))


def test_minus_one_among_scores_near_it():
    scores = pd.DataFrame({"participant": list("abcdefgh"), "gain": [-1, 0, 1, 2, 0, 3, 1, 4]})
    assert read_scores(scores)["gain"].min() == -1
    spans = scores.assign(gain=[-1, 40, 31, 52, 47, 38, 61, 44])
    assert "--missing gain=-1" in refusal(spans, read_scores)


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    path, frames = tmp_path / "book.xlsx", {"old": colour_frame(seed=1), "data": colour_frame()}
    with pd.ExcelWriter(path) as book:
        for name, frame in frames.items():
            frame.to_excel(book, sheet_name=name, index=False)
    book = openpyxl.load_workbook(path)
    book.active, book["old"].sheet_state = 1, "hidden"
    book.save(path)
    for line, name in {"": "data", "--sheet all": "data", "--sheet old": "old"}.items():
        assert_same(check(path, line), read_trials(frames[name]))


def test_other_matlab_variables_are_listed_as_left_out(tmp_path):
    frame, path = colour_frame(), tmp_path / "trials.mat"
    others = {"log": MATLAB_OBJECT, "nothing": {}, "mask": eye(120, format="csc")}
    savemat(path, {**{name: frame[name].to_numpy() for name in frame}, **others})
    found = read_trials(path)
    assert_same(found, read_trials(frame))
    skipped = {name: why for name, _, _, why in found.reading.parts if why}
    assert list(skipped) == [f"trials.mat [{name}]" for name in others]
    savemat(path, {"log": MATLAB_OBJECT})
    assert "writetable" in refusal(path)


@pytest.mark.parametrize(
    ("encoding", "name"), [("shift-jis", "さとう"), ("mac-roman", "Jürgen"), ("mac-roman", "René")]
)
def test_other_encodings_are_asked_for(tmp_path, encoding, name):
    frame, path = colour_frame().replace("p1", name), tmp_path / "trials.csv"
    frame.to_csv(path, index=False, encoding=encoding)
    assert "--encoding" in check(path)
    assert_same(check(path, f"--encoding {encoding}"), read_trials(frame))


def test_a_file_without_a_header(tmp_path):
    frame = change_frame()
    path = saved(frame, tmp_path)
    path.write_text(path.read_text().partition("\n")[2])
    assert "--header" in check(path)
    assert_same(check(path, f"--header {','.join(frame)}"), read_trials(frame))
