import errno
import json
from pathlib import Path

import pandas as pd
import pytest

import fitwm
from fitwm import InputError
from fitwm.inference.person import PersonFit
from fitwm.running import cohort
from fitwm.running.folder import hold_folder
from fitwm.running.progress import Progress
from fitwm.running.store import FitStore
from tests.commands.cheap import Items

PEOPLE = ["sim001", "sim002", "sim003", "sim004"]


def test_a_rerun_does_nothing_again(colour, out, fitted, undisturbed, assert_same):
    fitwm.fit(colour, Items(), out=out)
    first = {path: path.read_bytes() for path in out.glob("*.*") if path.is_file()}
    fitted.clear()
    assert_same(fitwm.fit(colour, Items(), out=out), undisturbed)
    assert not fitted
    assert first == {path: path.read_bytes() for path in out.glob("*.*") if path.is_file()}
    assert not list(out.glob("earlier*"))


def test_a_new_person_keeps_the_rest_though_rows_and_columns_shift(
    colour, out, fitted, assert_same
):
    fitwm.fit(colour, Items(), out=out)
    newcomer = fitwm.simulate(Items(), task="colour", n=1, n_trials=40, set_sizes=8)
    larger = pd.concat([newcomer.assign(participant="new"), colour], ignore_index=True)
    fitted.clear()
    resumed = fitwm.fit(larger, Items(), out=out)
    assert fitted == [("new", "items")]
    assert_same(resumed, fitwm.fit(larger, Items()))
    assert not list(out.glob("earlier*"))


def test_runs_of_other_people_and_models_add_up(colour, scores, out, assert_same):
    fitwm.fit(colour, Items(), participants=PEOPLE[2:], wmc=scores, out=out)
    fitwm.fit(colour, Items(), participants=PEOPLE[:2], wmc=scores, out=out)
    last = fitwm.fit(colour, "mixture2", out=out)
    together = fitwm.fit(colour, [Items(), "mixture2"], wmc=scores)
    assert_same(fitwm.load(out), together)
    pd.testing.assert_frame_equal(last.wmc, together.wmc)
    assert not list(out.glob("earlier*"))


@pytest.mark.parametrize("change", [{"seed": 2}, {"params": {"kappa": 9}}, {"ladder": [1, 4]}])
def test_other_settings_refit_and_keep_the_earlier_tables(
    colour, out, fitted, undisturbed, assert_same, capsys, change
):
    fitwm.fit(colour, Items(), out=out)
    fitted.clear()
    fitwm.fit(colour, Items(), out=out, **change)
    assert len(fitted) == 4
    assert "earlier-1" in capsys.readouterr().out
    assert_same(fitwm.load(out / "earlier-1"), undisturbed)


def test_changed_or_removed_people_leave_no_stale_rows(colour, scores, out, fitted):
    fitwm.fit(colour, [Items(), "mixture2"], wmc=scores, out=out)
    colour.loc[0, "response"] = 12.0
    fitted.clear()
    results = fitwm.fit(colour.query("participant != 'sim004'"), Items(), out=out)
    assert fitted == [("sim001", "items")]
    people = results.fits.groupby("label")["participant"].agg(list)
    assert people.to_dict() == {"items": PEOPLE[:3], "mixture2": PEOPLE[1:3]}
    assert not (out / "wmc.csv").exists()
    assert len(fitwm.load(out / "earlier-1").fits) == 8


def test_other_scores_keep_the_earlier_links(colour, scores, out):
    first = fitwm.fit(colour, Items(), wmc=scores, out=out)
    fitwm.fit(colour, Items(), wmc=scores.assign(span=[4.0, 1, 2, 3]), out=out)
    pd.testing.assert_series_equal(fitwm.load(out / "earlier-1").wmc["p"], first.wmc["p"])


def test_a_shared_parameter_ties_every_fit_to_the_cohort(colour, out, fitted):
    options = {"share": "kappa", "params": {"n_items": 3}, "out": out}
    fitwm.fit(colour, Items(), participants=PEOPLE[:3], **options)
    fitwm.fit(colour, Items(), participants=PEOPLE[:3], **options)
    assert len(fitted) == 3 + 3  # each alone, and then at the shared value
    fits = fitwm.fit(colour, Items(), **options).fits
    assert len(fitted) == 6 + 1 + 4
    assert fits["kappa"].nunique() == 1


def test_half_written_files_are_made_again(colour, out, fitted, undisturbed, assert_same):
    fitwm.fit(colour, Items(), out=out)
    store = FitStore(out / ".fitwm")
    entries = sorted((out / ".fitwm").glob("*.zip"))
    cut, flipped, empty, _ = people = [
        p for p in entries if isinstance(store.get(p.stem), PersonFit)
    ]
    for path in (cut, out / "fits.csv", *set(entries) - set(people)):
        path.write_bytes(path.read_bytes()[:-200])
    flipped.write_bytes(flipped.read_bytes()[:1500] + b"damage" + flipped.read_bytes()[1506:])
    empty.write_bytes(b"")
    with pytest.raises(InputError, match=r"fits\.csv is missing, damaged or edited"):
        fitwm.load(out)
    (out / "run.json").write_text('{"format_ver')
    fitted.clear()
    fitwm.fit(colour, Items(), out=out)
    assert len(fitted) == 3
    assert_same(fitwm.load(out), undisturbed)


@pytest.mark.parametrize("n_writes", [2, 7])
def test_a_full_disk_loses_nothing(colour, out, monkeypatch, fitted, assert_same, n_writes):
    before = fitwm.fit(colour, "mixture2", out=out)
    writes, write_bytes = iter(range(n_writes)), Path.write_bytes

    def until_full(path, content):
        if next(writes, None) is not None:
            return write_bytes(path, content)
        write_bytes(path, content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", until_full)
        fitwm.fit(colour, Items(), out=out)
    assert_same(fitwm.load(out), before)
    assert not list(out.rglob("*.partial"))
    fitted.clear()
    resumed = fitwm.fit(colour, Items(), out=out)
    assert len(fitted) == max(4 - n_writes, 0)
    assert_same(resumed, fitwm.fit(colour, ["mixture2", Items()]))


def test_two_runs_cannot_share_a_folder(colour, out):
    with hold_folder(out, [], Progress(False)), pytest.raises(InputError, match="Another fitwm"):
        fitwm.fit(colour, Items(), out=out)


def test_the_users_own_files_are_safe(colour, out):
    out.mkdir()
    (out / "notes.txt").write_text("mine")
    colour.to_csv(out / "trials.csv", index=False)
    with pytest.raises(InputError, match="mix with the input"):
        fitwm.fit(out / "trials.csv", Items(), out=out)
    with pytest.raises(InputError, match=r"already holds trials\.csv"):
        fitwm.fit(colour, Items(), out=out)
    with pytest.raises(InputError, match="Cannot write results"):
        fitwm.fit(colour, Items(), out=out / "notes.txt")
    (out / "trials.csv").unlink()
    fitwm.fit(colour, Items(), out=out)
    (out / "fits.csv").write_text("my edits")
    (out / "wmc.csv").write_text("my scores")
    fitwm.fit(colour, Items(), out=out)
    assert (out / "earlier-1" / "fits.csv").read_text() == "my edits"
    assert (out / "wmc.csv").read_text() == "my scores"
    assert (out / "notes.txt").read_text() == "mine"


def test_a_newer_format_is_neither_read_nor_replaced(colour, out):
    fitwm.fit(colour, Items(), out=out)
    run = json.loads((out / "run.json").read_text())
    (out / "run.json").write_text(json.dumps(run | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        fitwm.load(out)
    with pytest.raises(InputError, match="Upgrade"):
        fitwm.fit(colour, Items(), out=out)


@pytest.mark.slow
def test_a_newcomer_reuses_everyones_first_stage_and_joins_the_population(
    seven, out, fitted, assert_same
):
    before = fitwm.fit(seven, Items(), participants=seven["participant"].unique()[1:], out=out)
    fitted.clear()
    after = fitwm.fit(seven, Items(), participants="sim001", out=out)
    assert fitted == [("sim001", "items")]
    assert (before.population["n"][0], after.population["n"][0]) == (6, 7)
    pd.testing.assert_frame_equal(after.fits[1:].reset_index(drop=True), before.fits)
    assert_same(fitwm.load(out), fitwm.fit(seven, Items(), jobs=2))
    backwards = fitwm.fit(seven.sort_values("participant", ascending=False, kind="stable"), Items())
    pd.testing.assert_frame_equal(backwards.population, after.population, check_exact=True)


def test_a_run_that_is_stopped_in_the_population_stage_keeps_everyones_first(
    seven, out, fitted, monkeypatch, assert_same
):
    def stopped(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cohort, "fit_population", stopped)
        fitwm.fit(seven, Items(), out=out, jobs=1)
    resumed = fitwm.fit(seven, Items(), out=out, jobs=1)
    assert len(fitted) == 7
    assert_same(resumed, fitwm.fit(seven, Items(), jobs=1))


@pytest.mark.parametrize("name", ["fits.csv", "trials.csv", "run.json"])
def test_a_table_that_is_open_elsewhere_leaves_the_folder_whole(
    colour, out, monkeypatch, assert_same, name
):
    before, replace = fitwm.fit(colour, "mixture2", out=out), Path.replace

    def unless_open(path, target):
        if name in (path.name, target.name):
            raise PermissionError
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match=f"{name}.*close it"):
        patch.setattr(Path, "replace", unless_open)
        fitwm.fit(colour, Items(), out=out)
    assert_same(fitwm.load(out), before)
    assert [path.name for path in out.glob(".*")] == [".fitwm"]


def test_a_formula_on_a_new_column_keeps_the_fits_that_did_without_it(colour, out, fitted):
    colour["delay"] = range(len(colour))
    fitwm.fit(colour, "mixture2", out=out)
    fitwm.fit(colour, "mixture2", formulas="kappa ~ delay", label="delay", out=out)
    fitted.clear()
    results = fitwm.fit(colour, Items(), out=out)
    assert set(results.fits["label"]) == {"mixture2", "delay", "items"}
    assert {label for _, label in fitted} == {"items"}
    assert not list(out.glob("earlier*"))
