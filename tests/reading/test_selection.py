"""Choosing rows and people, and the order of levels."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

import fitwm
from fitwm.errors import InputError
from fitwm.tables.options import conditions
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.reading.scores import with_scores
from fitwm.tasks.reading.selection import only_people, people_where, rows_where
from tests.reading.samples import CASES, change_frame, check, colour_frame, refusal, saved
from tests.reading.test_files import for_r

DELAYS = ["50ms", "200ms", "1s"]
SCORES = pd.DataFrame(
    {"participant": ["p1", "p2", "p3", "p4"], "span": [5, 20, 35, 50], "group": list("abab")}
)


@pytest.mark.parametrize(
    ("where", "sizes"),
    [(">=4", [4, 6]), (">4", [6]), ("<=4", [2, 4]), ("<4", [2]), ("!=4", [2, 6]), ("==4", [4])],
)
def test_numbers_are_compared(tmp_path, where, sizes):
    frame = change_frame()
    wanted = frame["set_size"].isin(sizes)
    found = check(saved(frame, tmp_path), f"--where 'set_size{where}'")
    assert found.table["row"].tolist() == (frame.index[wanted] + 1).tolist()
    rows = rows_where(read_trials(frame), conditions(f"set_size{where}"))
    assert rows.tolist() == wanted.tolist()


def test_text_is_not_compared():
    frame = change_frame().assign(block=np.resize(["practice", "1", "2"], 96))
    assert "holds text (practice)" in refusal(frame, where="block>=2")
    assert "one number" in refusal(frame, where="block>=two")
    assert "no row meets" in refusal(frame, where="set_size>6")
    assert len(read_trials(frame, where=["block>=2", "block!=practice"]).table) == 32


def test_fitted_angles_are_compared_in_the_users_unit():
    frame = colour_frame()
    rows = rows_where(read_trials(frame), conditions("target>200"))
    assert rows.tolist() == (frame["target"] > 200).tolist()


@pytest.fixture(scope="module")
def scored():
    frame = change_frame(4).assign(site=np.repeat(["x", "y"], 96))
    return read_trials(frame, SCORES)


@pytest.mark.parametrize(
    ("where", "people"),
    [
        ("group=a", ["p1", "p3"]),
        ("participant!=p1,p2", ["p3", "p4"]),
        (["span>=20", "site=x"], ["p2"]),
    ],
)
def test_people_are_chosen_by_name_score_or_column(scored, where, people):
    assert people_where(scored, conditions(where)) == people
    rows = rows_where(scored, conditions(where))
    assert scored.table["participant"][rows].unique().tolist() == people
    fewer = only_people(scored, people)
    assert fewer.scores["participant"].tolist() == people
    assert len(fewer.table) == 48 * len(people)


@pytest.mark.parametrize(
    ("where", "message"),
    [("set_size=4", "within a person"), ("participant!=p9", "'p9'"), ("age>3", "no column `age`")],
)
def test_a_choice_of_people_that_cannot_apply_is_refused(scored, where, message):
    with pytest.raises(InputError, match=message):
        people_where(scored, conditions(where))


def test_options_apply_to_stored_scores(scored):
    assert with_scores(scored, None, missing="span=50").scores["span"].isna().tolist() == [
        *(False, False, False, True)
    ]
    assert list(with_scores(scored, None, ignore="span").scores) == ["participant", "group"]
    with pytest.raises(InputError, match="--sheet applies only"):
        with_scores(scored, None, sheet="a")


def test_text_levels_come_as_they_first_appear_unless_stated():
    path, line = CASES / "level_order.csv", "--constant probe=single"
    assert check(path, line).levels("delay") == [*DELAYS, "3s", "10s"]
    stated = ["10s", "3s", *DELAYS[::-1]]
    assert check(path, f"{line} --levels delay={','.join(stated)}").levels("delay") == stated
    assert "leaves out 3s, 10s" in check(path, f"{line} --levels delay={','.join(DELAYS)}")
    assert "no column `lag`" in check(path, f"{line} --levels lag=a,b")


@pytest.mark.parametrize("suffix", ["parquet", "rds", "sav", "frame"])
def test_a_declared_order_is_kept(tmp_path, suffix):
    codes = np.resize([2, 0, 1], 96)
    frame = change_frame().assign(delay=pd.Categorical.from_codes(codes, DELAYS, ordered=True))
    source = tmp_path / f"trials.{suffix}"
    if suffix == "parquet":
        frame.to_parquet(source)
    elif suffix == "rds":
        rdata.write_rds(source, for_r(frame.drop(columns="delay")).assign(delay=frame["delay"]))
    elif suffix == "sav":
        labels = {"delay": dict(enumerate(DELAYS))}
        pyreadstat.write_sav(frame.assign(delay=codes), source, variable_value_labels=labels)
    else:
        source = fitwm.read(frame)
    trials = read_trials(source)
    assert trials.levels("delay") == DELAYS
    assert trials.table["delay"].tolist() == frame["delay"].tolist()
    assert read_trials(source, levels={"delay": DELAYS[::-1]}).levels("delay") == DELAYS[::-1]


@pytest.mark.parametrize(
    ("frame", "options", "flag"),
    [
        (change_frame(), {"sheet": "a"}, "--sheet"),
        (change_frame(), {"header": "a,b"}, "--header"),
        (change_frame(), {"encoding": "utf-8"}, "--encoding"),
        (change_frame(), {"file_name": "{participant}"}, "--file-name"),
        (change_frame(), {"period": 180}, "--period"),
        (change_frame(), {"keep": "rt"}, "--keep"),
        (change_frame(), {"ignore": "rt"}, "--ignore"),
        (colour_frame(), {"responses": "f=same"}, "--response"),
        (colour_frame().iloc[:, :4], {"non_targets": "relative"}, "--non-targets"),
    ],
)
def test_an_option_with_nothing_to_act_on_is_refused(frame, options, flag):
    assert flag in refusal(frame, **options)
