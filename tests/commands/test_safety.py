"""Nothing of the user's is replaced, and nothing personal is copied."""

import json

import pandas as pd
import pytest

import fitwm
from tests.commands.cheap import Items

QUIET = {"jobs": 1, "progress": False}
SIMULATE = "simulate --task colour --model mixture2 --n 2 --design n_trials=9 --out mine.csv"


@pytest.fixture
def personal(colour):
    return colour.assign(
        name="Secret " + colour["participant"],
        email=colour["participant"] + "@secret.example",
        ip=colour["participant"].map({"sim001": "secret.1", "sim002": "secret.2"}),
        age=colour["participant"].str[-1].astype(int) + 20,
        group=colour["participant"].isin(["sim001", "sim002"]).map({True: "old", False: "young"}),
        load=["low", "high"] * (len(colour) // 2),
    )


@pytest.mark.parametrize("line", [SIMULATE, "compare results --export mine.csv"])
def test_only_fitwms_own_output_is_replaced(run, tmp_path, colour, out, line):
    fitwm.fit(colour, Items(), out=out, **QUIET)
    mine = tmp_path / "mine.csv"
    mine.write_text("raw data")
    assert "--overwrite" in run(line).output
    assert mine.read_text() == "raw data"
    assert run(f"{line} --overwrite").exit_code == 0
    assert run(line).exit_code == 0
    mine.write_text(mine.read_text() + "a note of mine")
    assert run(line).exit_code == 2


def test_a_simulation_copies_only_the_design(personal):
    simulated = fitwm.simulate("mixture2", like=personal)
    assert set(simulated) & {"name", "email", "ip", "age", "group", "load"} == {"load"}


def test_results_hold_no_personal_text_and_no_path(personal, scores, out, tmp_path):
    personal.to_csv(tmp_path / "trials.csv", index=False)
    named = scores.assign(surname="Secret " + scores["participant"])
    for seed in (1, 2):
        fitwm.fit(tmp_path / "trials.csv", Items(), wmc=named, out=out, seed=seed, **QUIET)
    for folder in (out, out / "earlier-1"):
        results = fitwm.load(folder)
        assert set(results.data.table) & {"age", "group", "load"} == {"group", "load"}
        text = results.data.table.to_csv() + results.data.scores.to_csv() + json.dumps(results.run)
        assert "secret" not in text.lower()
        assert str(tmp_path) not in text
    assert "name" in fitwm.fit(personal, Items(), by="name", **QUIET).data.table


def test_names_are_text_in_every_csv(colour, out, tmp_path):
    names = ["=1+1", "@x", "'=y", "-1"]
    colour["participant"] = colour["participant"].map(
        dict(zip(colour["participant"].unique(), names, strict=True))
    )
    results = fitwm.fit(colour, Items(), out=out, **QUIET)
    fitwm.export(results.fits, tmp_path / "fits.csv")
    fitwm.simulate(Items(), like=colour, out=tmp_path / "again.csv")
    for path in (
        out / "fits.csv",
        out / "trials.csv",
        tmp_path / "fits.csv",
        tmp_path / "again.csv",
    ):
        written = pd.read_csv(path, dtype=str)["participant"].unique().tolist()
        assert written == ["'=1+1", "'@x", "''=y", "-1"]
    assert fitwm.load(out).fits["participant"].tolist() == names
    assert fitwm.read(tmp_path / "again.csv")["participant"].unique().tolist() == names


@pytest.mark.parametrize("key", [None, "files", "stored", "reading", "models", "task", "by"])
def test_a_damaged_run_file(colour, scores, out, key):
    fitwm.fit(colour, Items(), wmc=scores, out=out, **QUIET)
    text = (out / "run.json").read_text()
    run = {name: value for name, value in json.loads(text).items() if name != key}
    (out / "run.json").write_text(json.dumps(run) if key else text[:200])
    with pytest.raises(fitwm.InputError, match=r"run\.json"):
        fitwm.compare(out)
    fitwm.fit(colour, Items(), out=out, **QUIET)
    assert not (out / "wmc.csv").exists()
    assert (out / "earlier-1" / "wmc.csv").exists()
