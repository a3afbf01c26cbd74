"""Only what an analysis needs is stored. Every name, address and number here is invented."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitwm
from fitwm.tasks.reading.privacy import keep_needed
from fitwm.tasks.reading.read import read_trials
from tests.reading.samples import change_frame, saved

SECRET = "8675309"
HEADERS = ["name", "email", "source", "stimuli", "phone", "student", "notes", "group", "site", "v1"]
FORMS = ["zyx{}", "{}", "Zyx Q{}", "z{}@example.org", "C:\\Users\\z{}", "/home/z{}/a", "+44 {}"]
# A secret is never more than one person's, or two people's, or else it is a path for all.
SECRETS = st.tuples(st.sampled_from(FORMS), st.sampled_from([1, 2])) | st.tuples(
    st.sampled_from(FORMS[3:6]), st.just(99)
)


def with_secrets(frame, secrets):
    person = frame["participant"].factorize()[0]
    return frame.assign(
        **{
            header: [form.format(f"{SECRET}{k // sharers}") for k in person]
            for header, (form, sharers) in secrets.items()
        }
    )


def scores_of(frame):
    people = frame["participant"].unique()
    return pd.DataFrame({"participant": people, "span": 20.5 + np.arange(len(people))})


def everything_in(trials):
    return f"{trials.table.to_csv()}{trials.scores.to_csv()}{asdict(trials.reading)}"


@pytest.mark.slow
@settings(max_examples=30)
@given(st.integers(1, 12), *[st.dictionaries(st.sampled_from(HEADERS), SECRETS, max_size=3)] * 2)
def test_no_value_of_an_unused_column_is_kept(tmp_path_factory, people, in_trials, in_scores):
    folder, frame = tmp_path_factory.mktemp(SECRET), change_frame(people, 12)
    frame["load"] = np.resize(["low", "high"], len(frame))
    trials = saved(with_secrets(frame, in_trials), folder, f"{SECRET}.csv")
    scores = saved(with_secrets(scores_of(frame), in_scores), folder, f"scores {SECRET}.csv")
    kept = keep_needed(read_trials(trials, scores), [])
    assert SECRET not in everything_in(kept)
    assert set(kept.table) == {*frame, "row"}
    assert kept.scores.equals(scores_of(frame))
    assert set(kept.reading.not_stored) == {*in_trials, *in_scores}


@pytest.mark.parametrize(
    "column",
    [
        {"name": ["Ada", "Ada", "Bo", "Bo", "Cy", "Cy", "Di", "Di"]},  # two ids each
        {"town": ["Ayr", "Ayr", "Ayr", "Ayr", "Ayr", "Ayr", "Ayr", "Rye"]},
        {"experimenter": ["Ada"] * 8},
        {"age": range(20, 28)},
    ],
)
def test_what_picks_people_out_is_stored_only_on_request(column):
    [(name, values)] = column.items()
    frame = change_frame(8).assign(**{name: np.repeat(values, 48)})
    kept = keep_needed(read_trials(frame), [])
    assert name not in kept.table
    assert f"--keep {name}" in kept.why_absent(name)
    assert f"--keep {name}" in str(fitwm.check(frame))
    assert name in keep_needed(read_trials(frame), [name]).table
    assert name in keep_needed(read_trials(frame, keep=name), []).table


def test_plain_conditions_are_stored():
    frame = change_frame(8).assign(
        delay=np.resize([0.5, 1, 4], 384), drug=np.repeat(["none", "dose"], 192)
    )
    assert keep_needed(read_trials(frame), []).reading.not_stored == ()


def test_the_folder_holds_no_secret_and_nobody_else(tmp_path):
    frame, data, out = change_frame(8), tmp_path / SECRET, tmp_path / "results"
    data.mkdir()
    secrets = {header: (form, 2) for header, form in zip(HEADERS, FORMS, strict=False)}
    for name, part in with_secrets(frame, secrets).groupby("participant"):
        saved(part, data, f"{name} {SECRET}.csv")
    scores = with_secrets(scores_of(frame), secrets)
    scores.loc[5:, "span"] = 4321.5
    wmc, five = saved(scores, tmp_path, f"{SECRET}.csv"), scores["participant"][:5].tolist()
    fitwm.fit(data, "fixed_capacity", out=out, wmc=wmc, participants=five, jobs=1, progress=False)
    files = [path for path in out.rglob("*") if path.is_file()]
    assert any(path.suffix == ".html" for path in files)
    for path in files:
        content = path.read_bytes()
        if path.suffix == ".parquet":
            content = pd.read_parquet(path).to_csv().encode()
        assert SECRET.encode() not in content, path.name
    stored = fitwm.load(out).data
    assert stored.scores.equals(scores_of(frame)[:5])
    assert set(stored.reading.not_stored) == set(secrets)
