import numpy as np
import pandas as pd
import pytest

from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.reading.scores import match_scores, read_scores
from tests.reading.samples import colour_frame, refusal, write


@pytest.mark.parametrize(
    "lines",
    [
        "participant,span / a,1.5 / b,",
        "Subject;span / a;1,5 / b;NA",
        ",ID,span / 0,a,1.5 / 1,b,n/a",
        "participant,span / a,1.5% / b,",
        "Spans / participant,span / a,1.5 / b,. / Mean,1.5",
    ],
)
def test_scores_as_people_save_them(tmp_path, lines):
    expected = pd.DataFrame({"participant": ["a", "b"], "span": [1.5, np.nan]})
    pd.testing.assert_frame_equal(read_scores(write(tmp_path, lines)), expected)


def test_names_are_matched_as_typed_with_a_hint(tmp_path):
    scores = read_scores(write(tmp_path, "participant,span / 12,1 / NA,2 / 7,3"))
    matched, notes = match_scores(scores, ["007", "NA", "12", "Zoë"])
    assert matched.to_numpy().tolist() == [["NA", 2], ["12", 1]]
    assert "007, Zoë" in notes[0]
    assert "no participant: 7" in notes[1]
    assert "007 and 7" in notes[2]


def test_numbers_and_decomposed_accents_match_their_text():
    scores = read_scores(pd.DataFrame({"id": [12.0, "Zoe\u0308"], "span": [1, 2]}))
    assert match_scores(scores, ["Zoë", "12"])[0]["span"].tolist() == [2, 1]


def test_groups_stay_text_in_one_spelling(tmp_path):
    scores = read_scores(write(tmp_path, "id,span,group / a,1,Old / b,2,old / c,3,none / d,4,"))
    assert scores["group"].fillna("").tolist() == ["Old", "Old", "none", ""]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("participant,span / a,1 / a,2", "names someone twice: row 1 ('a'), row 2 ('a')"),
        ("participant,span,span / a,1,2", "duplicate column `span`"),
        ("name,span / a,1", "`participant`"),
        ("participant,group / a,old", "no column holds numeric scores"),
        ("participant,span / a,1 / b,ill / c,3", "row 2 ('ill')"),
        ("participant,span / a,1 / b,2 / c,3 / d,999", "--missing"),
        ('participant,rt / a,"1,234" / b,980', "decimals or thousands"),
        ("participant;rt / a;1.234 / b;980", "decimals or thousands"),
    ],
)
def test_doubtful_scores_are_refused(tmp_path, lines, cause):
    assert cause in refusal(write(tmp_path, lines), read_scores)


def test_declared_codes_are_missing(tmp_path):
    path = write(tmp_path, "who,span / a,1 / b,ill / c,-99")
    scores = read_scores(path, columns={"participant": "who"}, missing=["ill", -99])
    assert scores["span"].fillna(0).tolist() == [1, 0, 0]


def test_a_mapping_meant_for_the_trials_does_no_harm_beside_them(tmp_path):
    path, mapping = (
        write(tmp_path, "Subject,span / p1,1"),
        {"participant": "who", "response": "key"},
    )
    trials = read_trials(colour_frame().rename(columns=mapping), path, columns=mapping)
    assert trials.scores["participant"].tolist() == ["p1"]
    assert "--column response=key" in refusal(path, read_scores, columns=mapping)
