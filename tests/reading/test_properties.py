import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitwm
from fitwm.errors import InputError
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.reading.scores import read_scores
from fitwm.tasks.summary import summarise
from tests.reading.samples import assert_same, category_frame, colour_frame

NAMES = st.sampled_from(
    ["007", "7", "NA", "Zoë", "=1+1", "a_b&c%", "<b>", "a, b", 'x"y', "#1", "1e3"]
)
DIALECTS = st.sampled_from([{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}, {"quoting": 1}])
JUNK = ["", " ", "x", "-1", "999", "1e400", "1,5", "NA", "inf", '"', "\n", "0", "2.5", "é", "true"]


def often(values):
    return st.one_of(values, values, st.none())


@st.composite
def colour_tables(draw):
    angle = st.integers(0, 3599).map(lambda tenths: tenths / 10)
    first = {"non_target_1": 5, "non_target_location_1": 45, "target_location": 90}
    rows = [{"participant": "p", "target": 300, "response": 20, **first}]
    for _ in range(draw(st.integers(0, 8))):
        row = {"participant": draw(NAMES), "target": draw(angle), "response": draw(often(angle))}
        for k in range(1, draw(st.integers(1, 4))):
            row |= {
                f"non_target_{k}": draw(angle),
                f"non_target_location_{k}": 45 + draw(angle) / 2,
            }
        rows.append(row | {"target_location": 90, "cue": draw(st.sampled_from(["valid", None]))})
    table = pd.DataFrame(rows).astype({"response": float})
    angles = table.filter(regex=r"^(target|response|non_target_\d)$")
    return table.assign(**np.radians(angles)) if draw(st.booleans()) else table


@st.composite
def category_tables(draw):
    labels = draw(st.sampled_from([("A", "B"), ("0", "1"), ("-1", "1"), ("é", "the other")]))
    label, size = often(st.sampled_from(labels)), st.integers(-800, 800).map(lambda k: k / 8)
    trial = st.tuples(NAMES, st.sampled_from(["red", "blue"]), size, label, label)
    rows = [("p", "red", 0.5, *labels), *draw(st.lists(trial, max_size=8))]
    columns = ["participant", "feature_hue", "feature_size", "category", "response"]
    return pd.DataFrame(rows, columns=columns)


@pytest.mark.slow
@settings(max_examples=40)
@given(st.one_of(colour_tables(), category_tables()), DIALECTS)
def test_a_valid_table_survives_writing_and_reading(tmp_path_factory, table, dialect):
    path = tmp_path_factory.getbasetemp() / "valid.csv"
    trials = read_trials(table)
    assert len(trials.table) == len(table)
    for written in (table, fitwm.read(trials)):
        written.to_csv(path, index=False, **dialect)
        again = read_trials(path)
        assert_same(again, trials)
        assert (again.reading.labels, again.reading.unit) == (
            trials.reading.labels,
            trials.reading.unit,
        )


SAMPLES = {
    "colour": colour_frame(12).assign(trial=range(12), cue="valid"),
    "category": category_frame(blocks=1)[10:22].assign(instruction=1, ideal_kp="A"),
    "scores": pd.DataFrame({"participant": list("abcd"), "span": [1, 2.5, 3, 4], "age": "old"}),
}


def read_or_refuse(kind, path):
    try:
        if kind == "scores":
            return read_scores(path)
        trials = read_trials(path)
    except InputError as error:
        assert str(path) in str(error)
        return None
    assert summarise(trials).text()
    assert np.isfinite(trials.table.filter(regex="^(feature_|target$|set_size)")).all(axis=None)
    return trials.table


@pytest.mark.slow
@settings(max_examples=100)
@given(st.sampled_from(list(SAMPLES)), st.data())
def test_a_damaged_cell_is_refused_or_spoils_no_other_row(tmp_path_factory, kind, data):
    path, clean = tmp_path_factory.getbasetemp() / "cell.csv", SAMPLES[kind]
    row = data.draw(st.integers(0, len(clean) - 1))
    damaged = clean.astype(object)
    damaged.iloc[row, data.draw(st.integers(0, clean.shape[1] - 1))] = data.draw(
        st.sampled_from(JUNK)
    )
    damaged.to_csv(path, index=False)
    if (found := read_or_refuse(kind, path)) is not None:
        clean.to_csv(path, index=False)
        kept = found.filter(["participant", "span", "error", "category", "response"])
        kept = kept.set_axis(found["row"] - 1 if "row" in found else found.index).sort_index()
        assert kept.drop(row).equals(read_or_refuse(kind, path)[kept.columns].drop(row))


@settings(max_examples=100)
@given(st.sampled_from(list(SAMPLES)), st.data())
def test_damaged_bytes_never_give_a_traceback(tmp_path_factory, kind, data):
    content = SAMPLES[kind].to_csv(index=False).encode()
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content)))
        lost = data.draw(st.sampled_from([0, 1, 2, 9, 40, 10_000]))
        junk = data.draw(st.sampled_from([*JUNK, ",", ";", "\t", "\0"])).encode()
        content = content[:start] + junk + content[start + lost :]
    path = tmp_path_factory.getbasetemp() / "bytes.csv"
    path.write_bytes(content)
    found = read_or_refuse(kind, path)
    assert found is None or (found["participant"] != "").all()


FRAMES = st.sampled_from([colour_frame(), category_frame((1, 6), 2)]).map(
    lambda frame: frame.assign(trial=frame.index).drop(columns="block", errors="ignore")
)


def same_or_refused(source, clean, ignore=(), **options):
    """A fit depends only on the checked trials, so these are what is compared."""
    try:
        found = read_trials(source, **options)
    except InputError:
        return False
    assert_same(found, read_trials(clean), ignore=["sheet", *ignore])
    return True


@pytest.mark.slow
@settings(max_examples=12)
@given(FRAMES, st.sets(st.integers(1, 119), min_size=1, max_size=3))
def test_splitting_a_table_changes_nothing(tmp_path_factory, frame, cuts):
    folder, book = tmp_path_factory.mktemp("files"), tmp_path_factory.mktemp("book") / "a.xlsx"
    with pd.ExcelWriter(book) as writer:
        for number, rows in enumerate(np.split(frame.index, sorted(cuts))):
            frame.loc[rows].to_csv(folder / f"part{number}.csv", index=False)
            frame.loc[rows].to_excel(writer, sheet_name=f"part{number}", index=False)
    assert same_or_refused(folder, frame)
    assert same_or_refused(book, frame, sheet="all")
    assert not same_or_refused(book, frame)


@settings(max_examples=40)
@given(FRAMES, st.integers(0, 119), st.integers(1, 120), st.booleans())
def test_repeated_rows_are_refused(frame, start, count, in_place):
    repeated = pd.concat([frame, frame.iloc[start : start + count]])
    assert not same_or_refused(repeated.sort_index() if in_place else repeated, frame)


@settings(max_examples=40)
@given(FRAMES, st.sets(st.integers(0, 119), min_size=4), st.booleans(), st.booleans())
def test_filler_rows_change_nothing_or_are_refused(frame, places, inherit, from_jspsych):
    frame = frame.assign(screen="trial", trial_type="html")
    frame = frame.assign(trial_index=0) if from_jspsych else frame
    fillers = frame.iloc[sorted(places)].assign(screen="feedback", response=None)
    fillers = fillers if inherit else fillers[["participant", "screen"]]
    padded = pd.concat([frame, fillers]).sort_index(kind="stable")
    assert same_or_refused(padded, frame) or (inherit and not from_jspsych)
