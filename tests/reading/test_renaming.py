"""What labels, levels and codes are called changes nothing, or else the file is refused.

A fit depends only on the checked trials, so these are what is compared.
"""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fitwm.errors import InputError
from fitwm.tasks.reading.read import read_trials
from tests.reading.samples import category_frame, change_frame, saved

WORDS = ["none", "0", "1", "2", "-1", "99", "0.3", "a, b", "x,y", 'x"y', "yes", "no", "é", "=1"]
WORDS += ["same", "change", "A", "B", "f", "j", "correct"]
LATE = 11  # one trial in so many is a time-out


def names(count):
    return st.lists(st.sampled_from(WORDS), min_size=count, max_size=count, unique=True)


def read_or_refused(frame, folder, **options):
    try:
        return read_trials(saved(frame, folder), **options)
    except InputError:
        return None


def renamed(column, old, new):
    return column.map(dict(zip(old, new, strict=True)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("renamed")


@pytest.mark.slow
@settings(max_examples=30)
@given(names(2), names(2), names(2), st.none() | names(2))
@example(["none", "A"], ["none", "f"], ["0", "none"], None)
@example(["0", "none"], ["0", "none"], ["none", "1"], None)
def test_categories_features_and_problems(folder, labels, values, problems, keys):
    clean = category_frame((1, 6))
    clean["response"] = clean["response"].mask(clean.index % LATE == 0)
    frame = clean.assign(
        category=renamed(clean["category"], "AB", labels),
        response=renamed(clean["response"], "AB", keys or labels),
        feature_1=renamed(clean["feature_1"], (0, 1), values),
        problem=renamed(clean["problem"], clean["problem"].unique(), problems),
    )
    found = read_or_refused(frame, folder, responses=keys and dict(zip(keys, labels, strict=True)))
    if found is None:
        assert "none" in (*labels, *values, *problems, *(keys or ()))
        return
    assert len(found.table) == len(clean)
    for column in ("category", "response"):
        typed = renamed(found.table[column], (0, 1), found.reading.labels)
        assert renamed(typed, labels, "AB").equals(clean[column])
    assert abs(np.corrcoef(found.table["feature_1"], clean["feature_1"])[0, 1]) > 0.9999
    assert found.table["problem"].tolist() == frame["problem"].tolist()


@pytest.mark.slow
@settings(max_examples=30)
@given(names(2), names(3), st.booleans())
@example(["1", "2"], ["1", "2", "0"], False)
@example(["1", "0"], ["none", "0", "1"], True)
@example(["change", "same"], ["change", "same", "no"], True)
def test_the_codes_of_change_detection(folder, codes, keys, by_recoding):
    clean = change_frame()
    answers = clean["response"].mask(clean.index % LATE == 0, 2)
    frame = clean.assign(
        change=renamed(clean["change"], (0, 1), codes), response=renamed(answers, (0, 1, 2), keys)
    )
    recode = {"change": dict(zip(codes, ("same", "change"), strict=True))}
    meanings = dict(zip(keys, ("same", "change"), strict=False))
    options = {"recode": recode, "responses": meanings, "other_keys": "missing"}
    if by_recoding:
        options = {"recode": recode | {"response": meanings | {keys[2]: ""}}}
    found = read_trials(saved(frame, folder), **options).table
    assert found["change"].tolist() == clean["change"].tolist()
    assert found["response"].fillna(2).tolist() == answers.tolist()


@pytest.mark.slow
@settings(max_examples=30)
@given(names(3), names(2), names(2))
@example(["0", "none", "1"], ["0", "none"], ["none", "0"])
def test_conditions_groups_and_people(folder, delays, groups, people):
    clean = change_frame()
    frame = clean.assign(
        participant=renamed(clean["participant"], ("p1", "p2"), people),
        group=renamed(clean["participant"], ("p1", "p2"), groups),
        delay=np.resize(np.repeat(delays, 2), len(clean)),
    )
    found = read_trials(saved(frame, folder), levels={"delay": delays[::-1]})
    for column in ("participant", "group", "delay"):
        assert found.table[column].factorize()[0].tolist() == frame[column].factorize()[0].tolist()
    assert found.levels("delay") == found.table["delay"].unique().tolist()[::-1]
    chosen = read_trials(folder / "trials.csv", where={"delay": delays[0]}).table["row"]
    assert chosen.tolist() == (frame.index[frame["delay"] == delays[0]] + 1).tolist()
