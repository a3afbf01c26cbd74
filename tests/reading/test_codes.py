"""A code means what the user says, and every value of a mapped column is accounted for."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import fitwm
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.reading.scores import read_scores
from fitwm.tasks.summary import summarise
from tests.reading.samples import (
    CASES,
    advice,
    assert_same,
    category_frame,
    change_frame,
    check,
    colour_frame,
    refusal,
    saved,
    write,
)

SINGLE = "--constant probe=single"


def capacity(trials, name="cowan_k"):
    return summarise(trials).conditions[name].tolist()


def test_our_own_codes_mean_nothing_in_a_mapped_column(tmp_path):
    frame = change_frame()
    late = frame.index % 9 == 0
    path = saved(frame.assign(response=(frame["response"] + 1).mask(late, 0)), tmp_path)
    keys = "--response 1=same --response 2=change"
    assert "--response 0=same" in check(path, keys)
    expected = read_trials(frame.assign(response=frame["response"].mask(late)))
    assert_same(check(path, f"{keys} --other-keys missing"), expected)


def test_half_a_mapping_is_refused():
    path = CASES / "one_two_codes.csv"
    half = f"{SINGLE} --recode change:2=change --recode change:1=same --response 2=change"
    assert "--response 1=same" in check(path, half)
    assert capacity(check(path, f"{half} --response 1=same")) == pytest.approx([8 / 3])
    keys = "--response 1=same --response 2=change"
    assert "--recode change:1=same" in check(path, f"{SINGLE} {keys} --recode change:2=change")


@pytest.mark.parametrize("word", ["none", "None"])
def test_none_is_a_label_like_any_other(tmp_path, word):
    frame = category_frame().assign(group=lambda f: f["participant"].map({"p1": "a", "p2": word}))
    named = frame.replace({"category": {"B": word}, "response": {"B": word}})
    named["feature_1"] = named["feature_1"].map({0: word, 1: "spots"})
    found = read_trials(saved(named, tmp_path))
    assert_same(found, read_trials(frame))
    assert found.reading.labels == ("A", word)
    assert found.levels("group") == ["a", word]
    scores = write(tmp_path, f"participant,span,drug / a,1,{word} / b,None,dose", "scores.csv")
    assert read_scores(scores).fillna(9).to_numpy().tolist() == [["a", 1, word], ["b", 9, "dose"]]


def test_a_dose_of_none_does_not_vanish(tmp_path):
    frame = change_frame().assign(dose=np.resize(["none", "10", "20"], 96))
    frame["rt"] = np.resize(["None", "0.5", "0.7"], 96)
    found = read_trials(saved(frame, tmp_path))
    assert (found.levels("dose"), found.levels("rt")) == (["none", "10", "20"], [0.5, 0.7])
    scores = write(tmp_path, "participant,dose / a,none / b,10 / c,20", "scores.csv")
    assert "--recode dose:none=0" in refusal(scores, read_scores)
    assert read_scores(scores, recode="dose:none=0")["dose"].tolist() == [0, 10, 20]
    assert read_scores(scores, missing="dose=none")["dose"].count() == 2


def test_none_is_a_time_out_where_it_is_no_label(tmp_path):
    for frame in (category_frame(), change_frame(), colour_frame()):
        late = frame.index % 10 == 0
        typed = frame.assign(response=frame["response"].astype(object).mask(late, "None"))
        expected = read_trials(frame.assign(response=frame["response"].mask(late)))
        assert_same(read_trials(saved(typed, tmp_path)), expected)


@pytest.mark.parametrize("words", [("no", "yes"), ("no-change", "change"), ("N", "Y")])
def test_change_detection_in_words(words):
    frame = change_frame()
    worded = frame.assign(**{c: np.array(words)[frame[c]] for c in ("change", "response")})
    assert_same(read_trials(worded), read_trials(frame))


def test_a_header_that_says_same_is_asked_about():
    path, line = CASES / "is_same.csv", "--column change=IsSame --constant probe=whole"
    assert "absent: `change`" in check(path)
    asked = check(path, line)
    assert "header says the opposite" in asked
    found = check(path, f"{line} {advice(asked, '--recode')}")
    assert capacity(found, "pashler_k") == pytest.approx([2.778], abs=1e-3)


def test_the_kind_of_probe_is_asked_for(tmp_path):
    path = saved(change_frame().drop(columns="probe"), tmp_path)
    for probe in ("single", "central", "whole"):
        assert f"--constant probe={probe}" in check(path)
        assert set(check(path, f"--constant probe={probe}").table["probe"]) == {probe}


def test_errors_without_a_response_time_are_asked_about():
    path = CASES / "accuracy_only_timeouts.csv"
    found = check(path, f"{SINGLE} {advice(check(path, SINGLE), '--time-outs')}")
    assert found.table["response"].isna().sum() == 6
    assert capacity(found) == pytest.approx([3.111], abs=1e-3)
    assert capacity(check(path, f"{SINGLE} --accept time-outs")) == pytest.approx([4 / 3])


def test_wrapping_makes_no_answer_of_a_code(tmp_path):
    frame = colour_frame()
    late = frame.index % 15 == 0
    unwrapped = frame["response"] + np.where(frame.index % 7 == 0, 360, 0)
    path = saved(frame.assign(response=unwrapped.mask(late, -99)), tmp_path)
    found = check(path, f"--wrap {advice(check(path, '--wrap'), '--missing')}")
    assert_same(found, read_trials(frame.assign(response=frame["response"].mask(late))))


def test_non_targets_on_half_the_scale():
    path = CASES / "half_scale_non_targets.csv"
    asked = check(path)
    assert "scales differ" in asked
    assert "--non-targets relative" not in asked
    raw = pd.read_csv(path)
    found = check(path, advice(asked, "--non-target-period")).table["offset_1"]
    expected = np.angle(np.exp(1j * (2 * raw["non_target_1"] - raw["target"])))
    assert found.to_numpy() == pytest.approx(expected)


def test_a_nominal_column_of_spss_is_a_factor_with_its_labels():
    found, expected = (read_scores(CASES / f"nominal_covariate.{end}") for end in ("sav", "csv"))
    pd.testing.assert_frame_equal(found, expected)
    assert set(found["edu"]) == {"school", "college", "other"}


def test_single_precision_matches_what_was_typed(tmp_path):
    frame = change_frame().assign(p_change=np.resize(np.repeat([0.3, 0.7], 24), 96))
    path = tmp_path / "trials.dta"
    frame.astype({"p_change": np.float32}).to_stata(path, write_index=False)
    assert pyreadstat.read_dta(path)[0]["p_change"][0] != 0.3
    for where in ("p_change=0.3", "p_change<=0.3"):
        assert_same(read_trials(path, where=where), read_trials(frame[frame["p_change"] == 0.3]))


@pytest.mark.parametrize("column", ["p_change", "delay"])
def test_rounding_error_makes_no_level(tmp_path, column):
    frame = change_frame().assign(**{column: np.resize([0.3, 0.1 + 0.2, 0.7], 96)})
    for source in (frame, saved(frame, tmp_path)):
        assert read_trials(source).levels(column) == [0.3, 0.7]


def test_counts_are_read_as_their_trials():
    path = CASES / "counts.csv"
    assert "--column count=COL" in check(path, SINGLE)
    assert "--column count=n_change_responses" in check(
        path, f"{SINGLE} --column response=n_change_responses"
    )
    found = check(path, f"{SINGLE} --column count=n_change_responses")
    cells = found.table.groupby(["participant", "set_size", "change"])["response"]
    expected = pd.read_csv(path)[["n_change_responses", "n_trials"]]
    assert cells.agg(["sum", "size"]).to_numpy().tolist() == expected.to_numpy().tolist()
    assert capacity(found) == pytest.approx([2.8, 3])
    assert found.table["row"].is_unique


@pytest.mark.parametrize("count", [21, -1, 0.15, None])
def test_impossible_counts_are_refused(count):
    cells = pd.read_csv(CASES / "counts.csv").rename(columns={"n_change_responses": "count"})
    cells = cells.assign(probe="single", count=[count, *cells["count"][1:]])
    assert "row 1" in refusal(cells, read=fitwm.check)
