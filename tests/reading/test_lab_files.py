"""Files as labs bring them. Wherever one is refused, the advice is followed as it is printed."""

from pathlib import Path

import hdf5storage
import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
from scipy.io import savemat

import fitwm
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.reading.scores import match_scores, read_scores
from tests.reading.samples import (
    CASES,
    advice,
    assert_same,
    category_frame,
    check,
    colour_frame,
    refusal,
    saved,
    write,
)
from tests.reading.test_angles import ANGLES
from tests.reading.test_files import WRITERS, for_r

GORILLA = "--column category=ANSWER --column feature_size=size"


def errors(trials):
    return (trials.table["error"] * trials.reading.units_per_radian).round(6).tolist()


def responses(trials):
    return trials.table["response"].fillna(9).tolist()


def several_tables(parts, path):
    if path.suffix == ".xlsx":
        with pd.ExcelWriter(path) as book:
            for name, part in parts.items():
                part.to_excel(book, sheet_name=name, index=False)
    elif path.suffix == ".mat":
        savemat(path, {n: {c: part[c].to_numpy() for c in part} for n, part in parts.items()})
    else:
        rdata.write_rda(path, {name: for_r(part) for name, part in parts.items()})
    return path


@pytest.mark.parametrize("name", ["book.xlsx", "structs.mat", "frames.rda"])
def test_a_table_for_each_person(tmp_path, name):
    frame = colour_frame()
    parts = {
        who: part.iloc[:, 1:].reset_index(drop=True) for who, part in frame.groupby("participant")
    }
    path = several_tables({"notes": pd.DataFrame({"x": [1.0, 2.0]}), **parts}, tmp_path / name)
    message = check(path)
    assert "(p1, p2)" in message
    trials = check(path, advice(message, "--sheet"))
    assert_same(trials, read_trials(frame), ignore=["sheet"])
    files = fitwm.check(path, sheet="p2").files.set_index("name")
    assert files["used"].to_dict() == {f"{name} [{n}]": 60 * (n == "p2") for n in ["notes", *parts]}
    assert "no sheet `p3`" in check(path, "--sheet p3")


def test_a_sheet_for_each_set_size(tmp_path):
    frame = colour_frame().iloc[:60, :4].sort_values("set_size", kind="stable")
    parts = {str(size): part.iloc[:, 2:] for size, part in frame.groupby("set_size")}
    trials = check(
        several_tables(parts, tmp_path / "p1.xlsx"), "--sheet all --column set_size=sheet"
    )
    assert_same(trials, read_trials(frame))


def test_a_folder_of_many_formats(tmp_path):
    frame = colour_frame(160).assign(participant=np.repeat(list("abcd"), 40))
    for (who, part), suffix in zip(
        frame.groupby("participant"), ["csv", "xls", "ods", "sav"], strict=True
    ):
        WRITERS[f"a.{suffix}"](part, tmp_path / f"{who}.{suffix}")
    (tmp_path / "a.log").write_text("started")
    assert_same(read_trials(tmp_path), read_trials(frame))
    assert "a.log: not a data file" in str(fitwm.check(tmp_path))


@pytest.mark.parametrize("counters", [True, False])
@pytest.mark.parametrize("make", [colour_frame, lambda: category_frame((1, 6), 3)])
@pytest.mark.parametrize("how", ["pasted", "merged", "long", "melted"])
def test_rows_that_stand_twice(tmp_path, make, counters, how):
    frame = make()
    frame = (
        frame.assign(trial=frame.index)
        if counters
        else frame.drop(columns=["block", "trial"], errors="ignore")
    )
    if how == "merged":
        for who, part in frame.groupby("participant"):
            saved(part, tmp_path, f"{who}.csv")
    doubled = {
        "pasted": pd.concat([frame, frame]),
        "merged": frame.assign(file="x"),
        "long": frame.merge(pd.DataFrame({"measure": range(20)}), how="cross"),
        "melted": pd.concat([frame.assign(measure=k) for k in range(20)]),
    }
    saved(doubled[how], tmp_path, "all.csv")
    message = check(tmp_path)
    assert "--accept duplicates" in message
    if "measure" in doubled[how]:
        assert_same(check(tmp_path, "--where measure=0"), read_trials(frame), ignore=["measure"])
    elif "problem" not in frame:
        assert len(check(tmp_path, advice(message, "--accept")).table) == 2 * len(frame)


@pytest.mark.parametrize("columns", [["trial"], ["block", "trial"], []])
def test_restarting_counters_and_a_fixed_order_are_no_duplicates(columns):
    frame = category_frame(blocks=12)
    stimulus = ["feature_1", "feature_2", "feature_3", "category"]
    frame[stimulus] = frame.loc[frame.index % 16, stimulus].to_numpy()
    slips = np.random.default_rng(0).random(len(frame)) < 0.3 * (frame["block"] < 4)
    frame["response"] = frame["category"].where(~slips, frame["category"].map({"A": "B", "B": "A"}))
    kept = frame[["participant", *stimulus, "response", *columns]]
    assert len(read_trials(kept).table) == len(frame)


def test_one_name_on_two_dates():
    message = check(CASES / "same_id")
    assert check(CASES / "same_id", advice(message, "--column")).table["participant"].nunique() == 2
    assert responses(check(CASES / "same_id", advice(message, "--where"))) == [1, 0, 1, 1]
    assert len(check(CASES / "same_id", advice(message, "--accept")).table) == 8


@pytest.mark.parametrize("name", ["gorilla.csv", "gorilla_eof.csv"])
@pytest.mark.parametrize("where", ["", '--where "Screen Name=stim"'])
def test_gorilla(name, where):
    assert responses(check(CASES / name, f"{GORILLA} {where}")) == [1, 0, 1, 1]


def test_a_loop_that_takes_no_response():
    message = check(CASES / "preload_loop.csv")
    assert responses(check(CASES / "preload_loop.csv", advice(message, "--where"))) == [1, 0, 1, 1]
    assert len(check(CASES / "preload_loop.csv", advice(message, "--accept")).table) == 8


@pytest.mark.parametrize(
    "screen",
    [
        {"trial_type": "html-button-response", "stimulus": "Correct!", "response": "0"},
        {"stimulus": "Correct!", "response": "0"},
        {"response": None},
        {"response": "0"},
    ],
)
def test_jspsych_feedback_screens(tmp_path, screen):
    trials = category_frame(blocks=3).head(48).replace({"A": "0", "B": "1"})
    trials = trials.drop(columns=["block", "trial"]).assign(trial_type="html", stimulus="<img>")
    export = pd.concat([trials, trials.assign(**screen)]).sort_index(kind="stable")
    found = check(path := saved(export.assign(trial_index=range(96)), tmp_path))
    if isinstance(found, str):
        found = check(path, advice(found, "--where"))
    assert_same(found, read_trials(trials), ignore=["trial_index"])


@pytest.mark.parametrize("name", ["jspsych_study_silent.csv", "jspsych_study_dropped.csv"])
def test_study_trials_are_learned_from(name):
    table = check(CASES / name).table
    assert table["response"].fillna(9).tolist() == [9] * 10 + [0, 1]
    assert table["category"][:10].tolist() == [0, 1] * 5


@pytest.mark.parametrize(
    ("column", "marks"),
    [
        ("phase", ("practice", "main")),
        ("block", ("Practice", "1")),
        ("practice.thisN", (0, None)),
        ("is_practice", (True, False)),
    ],
)
def test_practice(tmp_path, column, marks):
    frame = colour_frame()
    is_practice = frame.index % 60 < 6
    path = saved(frame.assign(**{column: np.where(is_practice, *marks)}), tmp_path)
    message = check(path)
    kept = check(path, advice(message, "--where"))
    assert_same(kept, read_trials(frame[~is_practice]), ignore=[column])
    assert kept.reading.left_out[0][1] == 12
    assert len(check(path, advice(message, "--accept")).table) == 120


def test_a_missing_code_that_is_also_a_key():
    path, keys = CASES / "missing_global.csv", "--response 0=-1 --response 1=1"
    message = check(path, f"{keys} --missing 0")
    trials = check(path, f"{keys} {advice(message.partition('as in')[2], '--missing')}")
    assert fitwm.check(trials).people["accuracy"].item() == pytest.approx(0.8)


def workbook(path, rows, merge=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if merge:
        book.active.merge_cells(merge)
    book.save(path)
    return path


@pytest.mark.parametrize("cell", ["#REF!", "=B2+4"])
def test_cells_without_a_value_are_no_time_outs(tmp_path, cell):
    rows = [["participant", "target", "response"], ["p", 10, 14], ["p", 130, cell]]
    assert "`response` has a spreadsheet error" in check(workbook(tmp_path / "a.xlsx", rows))


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    rows = [["participant", "set_size", "cue", "error"], ["p", 2, "valid", 9], ["p", 2, None, -20]]
    trials = check(workbook(tmp_path / "a.xlsx", rows, "C2:C3"))
    assert trials.table["cue"].tolist() == ["valid", "valid"]


def test_a_far_cell_is_refused_before_the_sheet_is_laid_out(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "participant", 1
    book.save(tmp_path / "a.xlsx")
    assert "column XFD and row 1,048,576" in check(tmp_path / "a.xlsx")


def test_unwrapped_orientations():
    assert "--wrap" in check(CASES / "ori_unwrapped.csv", "--period 180")
    assert errors(check(CASES / "ori_unwrapped.csv", "--period 180 --wrap")) == [
        5,
        -6,
        3,
        6,
        -3,
        -4,
    ]


def test_wrapping_never_takes_a_code_for_an_angle(tmp_path):
    path = write(tmp_path, "participant,target,response / p,45,-132 / p,10,999")
    message = check(path, "--period 180 --wrap")
    assert errors(check(path, f"--period 180 --wrap {advice(message, '--missing')}"))[0] == 3


@pytest.mark.parametrize("period", ["", "--period 360"])
def test_a_wheel_of_one(period):
    trials = check(
        CASES / "unit_wheel.csv", advice(check(CASES / "unit_wheel.csv", period), "--wheel")
    )
    assert errors(trials)[:2] == pytest.approx([-0.004 * 360, 0.022 * 360])


def test_a_wheel_of_255(tmp_path):
    frame = colour_frame(240)
    path = saved(frame.assign(**frame[ANGLES] * 255 / 360), tmp_path)
    assert_same(check(path, advice(check(path), "--wheel")), read_trials(frame))


@pytest.mark.parametrize("seed", range(10))
def test_orientation_errors_alone(seed):
    rng = np.random.default_rng(seed)
    guessed, core = rng.random(300) < 0.1, rng.normal(0, 15, 300)
    bars, colours = (
        pd.DataFrame(
            {"participant": "p", "error": np.where(guessed, rng.uniform(-n, n, 300), core)}
        )
        for n in (90, 180)
    )
    assert "--period 180" in refusal(bars)
    assert errors(read_trials(bars, period=180)) == pytest.approx(bars["error"], abs=1e-5)
    assert errors(read_trials(colours)) == pytest.approx(colours["error"], abs=1e-5)


def test_a_set_size_is_never_assumed_for_a_cue_or_a_capacity(tmp_path):
    frame = colour_frame()[["participant", "target", "response"]]
    path = saved(frame.assign(cue=np.resize(["valid", "invalid"], 120)), tmp_path)
    stated = advice(check(path), "--constant").replace("=N", "=6")
    assert set(check(path, stated).table["set_size"]) == {6}
    for model in ("svgp", "slots"):
        with pytest.raises(fitwm.InputError, match="--constant set_size=N"):
            fitwm.fit(fitwm.read(frame), model)


def test_a_stated_reading_that_the_data_contradict(public_data):
    path = public_data / "oberauer_lin2017" / "oberauer_lin_2017.rda"
    assert "Pass --non-targets relative" in refusal(path, non_targets="from-response")


@pytest.mark.parametrize("code", [-9, -1, -99])
@pytest.mark.parametrize("ends", [(0.39, 0.69), (12, 56)])
def test_a_code_among_scores(code, ends):
    scores = pd.DataFrame({"participant": range(21), "span": [*np.linspace(*ends, 20), code]})
    message = refusal(scores, read_scores)
    stated = advice(message, "--missing").removeprefix("--missing ")
    assert read_scores(scores, missing=stated)["span"].count() == 20
    assert "--accept codes" in message
    assert read_scores(scores, accept="codes")["span"].min() == code


def test_z_scores_and_numeric_names(tmp_path):
    scores = read_scores(write(tmp_path, "id,z / 3.0,-1 / 4.0,1.2 / 5.0,-0.4 / 6.0,0.1 / 7.0,0.3"))
    assert match_scores(scores, ["3", "4"])[0].to_numpy().tolist() == [["3", -1], ["4", 1.2]]


@pytest.mark.parametrize("problem", [["problem"], []])
def test_swapped_columns(tmp_path, problem):
    frame = category_frame().drop(columns=problem)
    path = saved(frame.rename(columns={"category": "response", "response": "category"}), tmp_path)
    assert_same(check(path, advice(check(path), "--column")), read_trials(frame))


def test_spss_declared_missing_values(tmp_path):
    frame = pd.DataFrame({"participant": [1.0, 2.0], "span": [30.0, -9.0]})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", missing_ranges={"span": [-9]})
    assert read_scores(tmp_path / "a.sav")["span"].fillna(0).tolist() == [30, 0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ptb_struct.mat", [4, -9, 12, -7]),
        ("ptb_trial_by_block.mat", [4, 12, -9, -7]),
        ("no_id.csv", [4, -9, 12, -7]),
        ("np_float.csv", [4.5, -9, 12.5, -7]),
    ],
)
def test_small_colour_files(name, expected):
    trials = check(CASES / name)
    assert errors(trials) == expected
    assert set(trials.table["participant"]) <= {Path(name).stem, "p1"}


@pytest.mark.parametrize("version", ["7.3", "5"])
def test_a_struct_of_trial_by_block_matrices(tmp_path, version):
    target = np.array([[10.0, 20], [130, 140], [250, 260]])
    struct = {"target": target, "response": target + np.arange(6).reshape(2, 3).T, "note": "x"}
    hdf5storage.savemat(
        str(tmp_path / "a.mat"), {"d": struct}, format=version, store_python_metadata=False
    )
    assert errors(check(tmp_path / "a.mat")) == [0, 1, 2, 3, 4, 5]
    savemat(tmp_path / "b.mat", {"d": {"shown": target, "clicked": target}})
    assert "shown, clicked" in check(tmp_path / "b.mat")


def test_jatos_and_eprime():
    assert check(CASES / "jatos_results.txt").table.groupby("participant").size().tolist() == [4, 4]
    assert "export it from E-DataAid" in check(CASES / "eprime_log.txt")


def test_psychopy_2024(tmp_path):
    header = "feature_a,corrAns,trials.thisN,key_resp.keys,trials.key_resp.keys,participant"
    assert responses(check(write(tmp_path, f"{header} / 0,f,0,j,j,p / 1,j,1,f,f,p"))) == [1, 0]
    lines = (
        "set_size,target,response,outer.thisN,trials.thisN,participant / 2,10,14,0,0,p / 2,,,0,,p"
    )
    assert errors(check(write(tmp_path, lines))) == [4]
    lines = "set_size,error,outer.thisN,trials.thisN,participant / 2,14,0,0,p / 2,,0,1,p / 2,,0,,p"
    assert len(check(write(tmp_path, lines)).table) == 2


def test_a_false_start_is_skipped_and_named():
    summary = fitwm.check(CASES / "false_start")
    assert summary.people["participant"].tolist() == ["p1"]
    assert "p2_quit.csv: holds no trials" in str(summary)


def test_a_column_that_may_name_people_is_not_passed_over(tmp_path):
    path = saved(colour_frame().rename(columns={"participant": "Proband"}), tmp_path)
    assert_same(check(path, advice(check(path), "--column")), read_trials(colour_frame()))
    assert set(check(path, advice(check(path), "--constant")).table["participant"]) == {"trials"}


def test_a_cue_that_is_no_retro_cue():
    trials = check(CASES / "cue_side.csv", advice(check(CASES / "cue_side.csv"), "--ignore"))
    assert "cue" not in trials.table
    assert trials.table["cue_input"][0] == "left"
    recoded = "--recode cue:left=valid --recode cue:RIGHT=neutral --constant set_size=2"
    assert check(CASES / "cue_side.csv", recoded).table["cue"].tolist()[:2] == ["valid", "neutral"]


def test_stray_keys():
    stated = advice(check(CASES / "stray_keys.csv"), "--other-keys")
    assert responses(check(CASES / "stray_keys.csv", stated)) == [0, 1, 9, 9, 9, 1]


@pytest.mark.parametrize("name", ["a.csv", "a.dat", "a.xlsx"])
def test_no_header(tmp_path, name):
    frame, path = colour_frame().fillna(-1), tmp_path / name
    options = {"header": False, "index": False}
    frame.to_excel(path, **options) if name == "a.xlsx" else frame.to_csv(
        path, sep=" ,"[name == "a.csv"], **options
    )
    assert_same(
        check(path, f"--missing -1 --header {','.join(frame)}"), read_trials(colour_frame())
    )
    assert "names 2 columns, and the file has 6" in check(path, "--header a,b")


def test_all_items_with_the_targets_position(tmp_path):
    header = "participant,item_1,item_2,item_3,target_item,response,cue,cued_item"
    places = "item_location_1,item_location_2,item_location_3"
    rows = "p,10,100,200,2,104,invalid,3,0,90,200 / p,50,300,,1,45,valid,1,45,180,"
    lines = f"{header},{places} / {rows}"
    table = check(write(tmp_path, lines)).table
    angles = np.degrees(table[["error", "offset_1", "offset_2", "distance_1"]]).fillna(0)
    np.testing.assert_allclose(angles, [[4, -90, 100, 90], [-5, -110, 0, 135]])
    assert table["cued_item"].fillna(0).tolist() == [2, 0]
    assert "from 1" in check(write(tmp_path, lines.replace(",1,45,valid", ",0,45,valid")))


def test_features_in_a_second_table(tmp_path):
    frame, features = category_frame(), ["feature_1", "feature_2", "feature_3"]
    frame["stimulus"] = "img" + (frame[features] @ [4, 2, 1]).astype(str)
    stimuli = saved(frame[["stimulus", *features]].drop_duplicates(), tmp_path, "stimuli.csv")
    path = saved(frame.drop(columns=features), tmp_path)
    assert "--stimuli" in check(path)
    assert_same(check(path, f"--stimuli {stimuli}"), read_trials(frame))
    saved(frame[["stimulus", *features]].head(1), tmp_path, "stimuli.csv")
    assert "lacks" in check(path, f"--stimuli {stimuli}")


def test_one_of_four_people_with_reversed_keys(tmp_path):
    frame = pd.concat(
        [
            category_frame(blocks=6, seed=k).assign(
                participant=lambda t, k=k: t["participant"] + str(k)
            )
            for k in (0, 1)
        ],
        ignore_index=True,
    )
    frame.loc[:95, "response"] = frame["response"].map({"A": "B", "B": "A"})
    path = saved(frame, tmp_path)
    assert len(check(path, advice(check(path), "--accept")).table) == len(frame)


def test_options_in_python_and_their_mistakes():
    frame = colour_frame()
    kept = read_trials(
        frame, where={"set_size": [1, 2.0]}, missing={"response": frame["response"][0]}
    )
    assert set(kept.table["set_size"]) == {1, 2}
    assert np.isnan(kept.table["error"][0])
    for options, cause in [
        ({"where": "set_size=7"}, "no row has '7'"),
        ({"where": "size=1"}, "no column `size`"),
        ({"where": "set_size"}, "takes the form"),
        ({"where": "participant=__import__('os')"}, "no row has"),
        ({"constant": {"set_size": 2}}, "such a column already"),
        ({"accept": "all"}, "--accept takes"),
        ({"wheel": 0}, "--wheel must"),
        ({"sheets": "all"}, "no option 'sheets'"),
    ]:
        assert cause in refusal(frame, **options)
