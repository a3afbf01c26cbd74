import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
import xlwt
from scipy.io import savemat

from fitwm.errors import InputError
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.summary import summarise
from tests.reading.samples import assert_same, category_frame, colour_frame, refusal, write

HEADER = "participant,target,response"


@pytest.mark.parametrize(
    "lines",
    [
        f"{HEADER}, / p1,10,20,",
        f"{HEADER} / p1,10,20,",
        "participant;target;response / p1;10,5;20,5",
        'participant,target,response / p1,"10,5","20,5"',
        "participant\ttarget\tresponse / p1\t10\t20",
        "participant   target response /   p1  10   20 ",
        f"\ufeff{HEADER}\r / p1,10,20\r",
        f"{HEADER} /  / ,, / p1,10,20 / ",
        f"Study 2, colour task /  / {HEADER} / p1,10,20",
        f"sep=, / {HEADER} / p1,10,20",
        "Subject, Target , Response  / p1, 10, 20",
        '"participant" "target" "response" / "1" "p1" 10 20',
        f"{HEADER} / p1,10,20 / {HEADER}",
        f"{HEADER} / p1,\uff11\uff10,20",
    ],
)
def test_text_as_people_save_it(tmp_path, lines):
    table = read_trials(write(tmp_path, lines)).table
    assert table["participant"].tolist() == ["p1"]
    assert np.degrees(table["error"]).tolist() == pytest.approx([10])


def titled_workbook(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"notes": ["pilot"]}).to_excel(book, sheet_name="About", index=False)
        frame.to_excel(book, sheet_name="Trials", index=False, startrow=2, startcol=1)
        book.sheets["Trials"]["A1"] = "Study 2"


def old_workbook(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Trials")
    for row, cells in enumerate([frame.columns, *frame.astype(object).fillna("").to_numpy()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(path)


def as_objects(frame):
    return dict.fromkeys(frame.select_dtypes("str"), object)


def for_r(frame):
    return frame.astype(dict.fromkeys(frame.select_dtypes("str"), "string[python]"))


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "german.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "a.tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "a.dat": lambda frame, path: path.write_text(frame.to_string(index=False)),
    "a.xlsx": titled_workbook,
    "a.ods": lambda frame, path: frame.to_excel(path, index=False, engine="odf"),
    "a.xls": old_workbook,
    "a.sav": lambda frame, path: pyreadstat.write_sav(frame.astype(as_objects(frame)), path),
    "a.dta": lambda frame, path: pyreadstat.write_dta(frame.astype(as_objects(frame)), path),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.json": lambda frame, path: frame.to_json(path, orient="records"),
    "a.rds": lambda frame, path: rdata.write_rds(path, for_r(frame)),
    "a.RData": lambda frame, path: rdata.write_rda(path, {"d": for_r(frame), "k": 3}),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("make", [colour_frame, category_frame])
def test_every_format_gives_the_same_trials(tmp_path, name, make):
    frame = make()
    frame["participant"] = np.repeat(["007", "NA", "12", "Zoë"], len(frame) // 4)
    WRITERS[name](frame, tmp_path / name)
    trials = read_trials(tmp_path / name)
    assert_same(trials, read_trials(frame))
    assert trials.table["participant"].unique().tolist() == ["007", "NA", "12", "Zoë"]


@pytest.mark.parametrize("name", [name for name in WRITERS if name[-3:] not in "csv tsv dat"])
def test_a_file_cut_short_is_refused(tmp_path, name):
    WRITERS[name](colour_frame(), path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:200])
    assert f"{path}: cannot be read" in refusal(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named(tmp_path, encoding):
    path = tmp_path / "trials.csv"
    path.write_text(f"{HEADER}\nZoë,10,20\n", encoding=encoding)
    for trials in (read_trials(path), read_trials(path, encoding=encoding)):
        assert trials.table["participant"].tolist() == ["Zoë"]
        assert encoding[-4:] in summarise(trials).text().replace("utf-16le", "utf-16")


@pytest.mark.parametrize(
    ("lines", "parts"),
    [
        (f"{HEADER},response / p1,10,20,30", ["duplicates: `response`, `response`"]),
        ("who,target,rt / p1,10,2", ["`response`", "target, who, rt"]),
        (f"{HEADER} / p1,10,5,20,5", ["row 1 has more cells"]),
        (f'{HEADER} / "p1,10,20 / p2,10,20', ["never closed"]),
        (f"{HEADER},rt / p1,10,20,2 / p1,110,12", ["row 2", "fewer cells"]),
        (f"{HEADER} / p1,10,20 / ,30,40", ["`participant` is empty: row 2"]),
        (HEADER, ["no rows"]),
        ("", ["no rows"]),
        ("1 10 20 / 1 30 40", ["no header"]),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, lines, parts):
    message = refusal(write(tmp_path, lines))
    for part in ["trials.csv", *parts]:
        assert part in message


def test_all_problems_are_reported_at_once(tmp_path):
    lines = "Subject,target,Resp,set_size,cue / p,10,oops,1, / ,20,30,1, / p,700,40,0,maybe"
    with pytest.raises(InputError) as caught:
        read_trials(write(tmp_path, lines))
    places = {"Resp": 1, "Subject": 2, "target": 3, "set_size": 3, "cue": 3}
    assert len(caught.value.problems) == len(places)
    for column, row in places.items():
        assert any(f"`{column}`" in p and f"row {row} " in p for p in caught.value.problems)


@pytest.mark.parametrize(
    "header",
    [
        "id,set_size,target,response,non_target_1",
        "subID,SetSize,Target Colour,Reported Colour,nt1",
        "pid,ss,TargetAngle,ResponseAngle,NonTarget",
        "Subject,set size,target,response,NonTarget Colour 1",
        "Participant ID,n_items,target_deg,resp,distractor1",
    ],
)
def test_synonyms(tmp_path, header):
    expected = read_trials(write(tmp_path, "participant,target,response,non_target_1 / p,9,20,70"))
    assert_same(read_trials(write(tmp_path, f"{header} / p,2,9,20,70")), expected)


def test_a_mapping_beats_a_name_and_mistakes_in_it_are_named(tmp_path):
    path = write(tmp_path, f"{HEADER},Final Click / p1,10,20,50")
    table = read_trials(path, columns={"response": "final click"}).table
    assert np.degrees(table["error"]).tolist() == pytest.approx([40])
    assert "no column `click`" in refusal(path, columns={"response": "click"})
    assert "mapped twice" in refusal(path, columns={"response": "target", "target": "target"})
    assert "OURS=THEIRS" in refusal(path, columns={"Final Click": "response"})


@pytest.mark.parametrize("named_inside", [True, False])
def test_a_folder_or_a_glob_of_people(tmp_path, named_inside):
    frame = colour_frame().replace({"participant": {"p1": "p9", "p2": "p10"}})
    for name, part in frame.groupby("participant"):
        part = part.iloc[:, 0 if named_inside else 1 :]
        part = part if name == "p9" else part.iloc[:, ::-1].rename(columns=str.upper)
        part.to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "README.txt").write_text("Notes")
    for source in (tmp_path, str(tmp_path / "p*.csv")):
        assert_same(read_trials(source), read_trials(frame))


def test_faults_among_files_name_the_file(tmp_path):
    write(tmp_path, f"{HEADER} / p1,10,20", "a.csv")
    for lines, part in [
        (f"{HEADER} / p2,10,20 / p2,10,x", "row 2 of b.csv"),
        (f"{HEADER} / p1,10,20", "b.csv is a copy of a.csv"),
        ("participant,span / p1,10", "not in b.csv"),
    ]:
        write(tmp_path, lines, "b.csv")
        assert part in refusal(tmp_path)


def test_psychopy_export(tmp_path):
    header = "intro.keys,stimulus,corrAns,trials.thisN,key_resp.keys,key_resp.rt,participant,"
    for name in ("01", "02"):
        rows = ["space,,,,,", ",010,f,0,f,0.5", ",110,j,1,None,", ",011,j,2,f,0.6", ",,,,,"]
        write(tmp_path, " / ".join([header, *(f"{row},{name}," for row in rows)]), f"{name}.csv")
    trials = read_trials(tmp_path)
    assert trials.table["response"].fillna(9).tolist() == [0, 9, 0] * 2
    assert trials.table["feature_1"].tolist() == [0, 1, 0] * 2
    assert summarise(trials).left_out["rows"].tolist() == [4]


@pytest.mark.parametrize("suffix", [".csv", ".json"])
def test_jspsych_export(tmp_path, suffix):
    keyboard = {"trial_type": "html-keyboard-response"}
    rows = [{**keyboard, "stimulus": "<p>Welcome,\nfriend</p>", "response": " "}]
    for size, answer in enumerate(["f", None, "j"]):
        trial = {**keyboard, "feature_size": size, "category": "fj"[size % 2]}
        rows += [
            {**trial, "stimulus": '<div class="big">+</div>', "response": None},
            {**trial, "stimulus": "<img>", "response": answer},
        ]
    rows.append({"trial_type": "survey-text", "response": {"Q0": "fine"}})
    rows = [{**row, "trial_index": k, "subject_id": "x1"} for k, row in enumerate(rows)]
    path = tmp_path / f"x1{suffix}"
    as_csv = pd.DataFrame(rows).to_csv(index=False, na_rep="null")
    path.write_text(as_csv if suffix == ".csv" else json.dumps(rows))
    trials = read_trials(path)
    assert trials.table["response"].fillna(9).tolist() == [0, 9, 1]
    assert summarise(trials).left_out["rows"].tolist() == [2, 3]


def test_memtoolbox_struct(tmp_path):
    lures = [[40, 50, -60], [np.nan, 90, np.nan]]
    data = {"errors": [10, -20, 30], "n": np.uint8([2, 3, 2]), "distractors": lures}
    savemat(tmp_path / "s1.mat", {"data": data})
    table = read_trials(tmp_path / "s1.mat").table
    assert table["participant"].tolist() == ["s1"] * 3
    np.testing.assert_allclose(np.degrees(table[["offset_1", "offset_2"]].T), lures)


def test_what_is_no_source_is_refused(tmp_path):
    assert "no such file" in refusal(tmp_path / "absent.csv")
    assert "no data files" in refusal(tmp_path)
    assert "is empty" in refusal("")
    assert "not list" in refusal([1, 2])
    assert "Save the table as" in refusal(write(tmp_path, "x", "old.numbers"))
    assert "--unit must be" in refusal(colour_frame(), unit="turns")


def test_rows_may_all_drop_their_empty_last_cells_but_not_between_spaces(tmp_path):
    lines = f"{HEADER},non_target_1 / p,10,20 / p,10,20,90 / p,50"
    table = read_trials(write(tmp_path, lines)).table
    assert table["set_size"].tolist() == [1, 2, 1]
    assert table["error"].isna().tolist() == [False, False, True]
    assert "row 1, 3 has fewer cells" in refusal(write(tmp_path, lines.replace(",", " ")))


def test_a_row_of_totals_is_nobody(tmp_path):
    trials = read_trials(write(tmp_path, f"{HEADER} / p1,10,20 / p1,30,40 / Total,40,60"))
    assert trials.table["participant"].tolist() == ["p1", "p1"]
    assert "1 row, a total" in summarise(trials).text(short=True)


def test_repeated_screens_that_nobody_answers_are_not_time_outs():
    trials = category_frame().assign(trial_type="html", stimulus="<img>")
    feedback = trials.assign(stimulus="Correct!", response=None)
    export = pd.concat([trials, feedback]).sort_index(kind="stable").assign(trial_index=0)
    assert_same(read_trials(export), read_trials(trials), ignore=["trial_index"])
