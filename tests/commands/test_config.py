"""A folder's analysis.toml gives its tables again, names no file, and runs no code."""

import json
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitwm
from fitwm import InputError
from fitwm.report.page import render
from fitwm.results.analysis_file import to_toml
from tests.commands.cheap import Items

QUIET = {"jobs": 1, "progress": False}
TEXT = st.text("a1 _.=#'\"\\\n\t\0\x7f[{é\U0001f600")
VALUES = st.recursive(
    TEXT | st.booleans() | st.integers() | st.floats(allow_nan=False),
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=8,
)


def tables(folder):
    found = {path.name: path.read_bytes() for path in Path(folder).glob("*.csv")}
    assert "fits.csv" in found
    return found


@settings(max_examples=15)
@given(st.dictionaries(TEXT, VALUES, max_size=3))
def test_any_option_is_read_back_as_it_was_written(options):
    assert tomllib.loads(to_toml({"data": options, "fits": {}, "commands": {}})) == options


def test_the_file_gives_the_same_tables_from_the_folder_or_from_data(run, out, colour, scores):
    colour.query("set_size == 2").drop(columns="set_size").to_csv("secret_1.csv", index=False)
    scores.to_csv("secret_2.csv", index=False)
    options = "--constant set_size=2 --where participant!=sim004 --set kappa=2:50 --seed 3"
    first = f"fit secret_1.csv --wmc secret_2.csv --model mixture2 {options} --out results"
    assert run(first).exit_code == 0
    text = (out / "analysis.toml").read_text()
    assert "secret" not in text
    assert tomllib.loads(text)["constant"] == ["set_size=2"]
    for number, data in enumerate(["", "secret_1.csv"]):
        assert run(f"fit {data} --config results/analysis.toml --out {number}").exit_code == 0
        assert tables(str(number)) == tables(out)
        assert Path(str(number), "analysis.toml").read_text() == text
    assert "up to date" in run("fit --config results/analysis.toml").stdout
    assert "Name DATA" in run("fit --config results/analysis.toml --where trial=1").stderr
    colour.drop(columns="set_size").to_csv("others.csv", index=False)
    assert "--wmc" in run("fit others.csv --config results/analysis.toml --out new").stderr


def test_a_folder_of_several_runs_is_made_in_one(colour, out, tmp_path, fitted):
    options = {"out": out, "params": {"kappa": 9}, **QUIET}
    fitwm.fit(colour, [Items(), "mixture2"], participants=["sim001", "sim002"], **options)
    fitwm.fit(colour, Items(), participants="sim003", seed=2, **options)
    with pytest.raises(InputError, match="needs items"):
        fitwm.fit(config=out / "analysis.toml")
    fitted.clear()
    fitwm.fit(colour, Items(), config=out / "analysis.toml", out=tmp_path / "again", **QUIET)
    assert tables(tmp_path / "again") == tables(out)
    assert len(fitted) == 3


def test_a_file_by_hand_has_either_spelling_and_lists_exports(run, out, colour, tmp_path):
    Path("study").mkdir()
    colour.to_csv("study/trials.csv", index=False)
    Path("study/plan.toml").write_text(
        'data = "trials.csv"\nout = "fit"\nmodel = "mixture2"\nset = ["kappa=9"]\nseed = 5\n'
        'participants = "sim001,sim002"\n[[compare]]\nper-person = true\nexport = "people.csv"\n'
    )
    assert run("fit --config study/plan.toml --seed 1").exit_code == 0
    described = fitwm.load("study/fit").run["models"]["mixture2"]
    assert (described["fixed"]["kappa"], described["seed"]) == (9, 1)
    assert list(pd.read_csv("study/fit/people.csv")["participant"]) == ["sim001", "sim002"]
    assert "[[compare]]" in Path("study/fit/analysis.toml").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('model = "trap.py:Trap"', "runs no code"),
        ('[[fits]]\nmodels = ["trap.py:Trap"]', "runs no code"),
        ('[[draws]]\nmodel = "trap.py:Trap"\nexport = "a.csv"', "runs no code"),
        ('scheduler = "anywhere"', "not an option"),
        ('[[compare]]\nexport = "a.csv"\noverwrite = true', "not an option"),
        ('[[compare]]\nexport = "../a.csv"', "into the result folder"),
        ("[[compare]]", "needs an export"),
        ("efort = 2", "Did you mean `effort`"),
        ('effort = "high"', "takes a number"),
        ("seed = ", "not a TOML file"),
        ("seed = 2", "Name DATA"),
    ],
)
def test_a_bad_file_is_refused(run, text, message):
    Path("trap.py").write_text("open('ran', 'w')")
    Path("plan.toml").write_text(text)
    result = run("fit --config plan.toml --out results")
    assert result.exit_code == 2
    assert message in result.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["plan.toml", "trap.py"]


def test_a_rerun_with_nothing_to_do_only_reads_the_folder(colour, out, monkeypatch):
    def again(**options):
        pages.clear()
        fitwm.fit(colour, Items(), participants="sim001", out=out, **options, **QUIET)
        return bool(pages)

    pages = []
    monkeypatch.setattr(render, "render_report", lambda results: pages.append(1) or "page")
    assert again()
    assert not again()
    for name in ("report.html", "fits.csv", "analysis.toml"):
        (out / name).unlink()
        assert again()
    colour["load"] = ["low", "high"] * (len(colour) // 2)  # no fit depends on it
    assert again()
    assert again(keep="load")
    assert json.loads((out / "run.json").read_text())["options"]["data"]["keep"] == "load"
