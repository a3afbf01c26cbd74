import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fitwm
from fitwm import InputError
from tests.commands.cheap import Items, Troubled

FIXED = {"n_items": 3, "kappa": 10}


def test_the_folder_loads_as_what_fit_returned(colour, scores, out, assert_same):
    results = fitwm.fit(colour, [Items(), "mixture2"], wmc=scores, out=out)
    loaded = fitwm.load(out)
    assert_same(loaded, results)
    pd.testing.assert_frame_equal(loaded.comparison, results.comparison, check_dtype=False)
    pd.testing.assert_frame_equal(loaded.wmc, results.wmc, check_dtype=False)
    pd.testing.assert_frame_equal(loaded.data.table, results.data.table)
    pd.testing.assert_frame_equal(loaded.data.scores, scores)
    assert (loaded.run, loaded.data.reading) == (results.run, results.data.reading)
    assert json.loads((out / "run.json").read_text())["format_version"] == 3
    totals = results.trials.groupby(["label", "participant"], sort=False)["log_p"].sum()
    np.testing.assert_allclose(totals, results.fits["log_lik"])


def test_a_person_alone_gets_the_same_numbers(colour, undisturbed):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    alone = fitwm.fit(colour, Items(), participants="sim003")
    pd.testing.assert_frame_equal(alone.fits, undisturbed.fits.iloc[[2]].reset_index(drop=True))
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_names_stay_as_typed_and_out_of_paths(colour, out):
    names = dict(zip(colour["participant"].unique(), ["007", "NA", "=1+1", "../x"], strict=True))
    colour = colour.assign(participant=colour["participant"].map(names))
    colour["room"] = np.resize(["None", "Zoë"], len(colour))
    fitwm.fit(colour, Items(), params=FIXED, by="room", label="../1e3", out=out)
    fits = fitwm.load(out).fits
    assert list(fits["participant"].unique()) == list(names.values())
    assert set(fits["room"]) == {"None", "Zoë"}
    assert set(fits["label"]) == {"../1e3"}
    assert [path.name for path in out.parent.iterdir()] == ["results"]


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("0,;\"'\r\n\\ é#eN/A.", min_size=1, max_size=6))
def test_any_label_survives_saving(colour, out, label):
    results = fitwm.fit(colour.head(20), Items(), params=FIXED, label=label, out=out)
    assert results.fits["label"].iloc[-1] == label
    pd.testing.assert_frame_equal(fitwm.load(out).fits, results.fits)


def test_by_fits_each_level_as_if_it_were_alone(colour, out, assert_same):
    results = fitwm.fit(colour, Items(), by="set_size", out=out)
    alone = fitwm.fit(colour[colour["set_size"] == 6], Items())
    assert list(results.fits.columns[:4]) == ["participant", "set_size", "model", "label"]
    assert results.fits.query("set_size == 6")["log_lik"].tolist() == pytest.approx(
        alone.fits["log_lik"].tolist(), abs=1e-9
    )
    assert_same(fitwm.load(out), results)


@pytest.mark.parametrize(
    ("by", "message"),
    [("block", "cut a learning problem"), ("room", "no such column"), ("label", "use that name")],
)
def test_a_bad_by_is_refused(by, message):
    trials = fitwm.simulate("guessing", task="shj", n=1, types=[1, 2], blocks=2)
    with pytest.raises(InputError, match=message):
        fitwm.fit(trials, "guessing", by=by)
    assert len(fitwm.fit(trials, "guessing", by="type").fits) == 2


def test_one_failure_is_flagged_and_retried(
    colour, out, tmp_path, fitted, undisturbed, assert_same
):
    (tmp_path / "sim002.raise").touch()
    fits = fitwm.fit(colour, Troubled(tmp_path), out=out).fits
    assert fits["log_lik"].isna().tolist() == [False, True, False, False]
    assert fits.loc[1, "flags"] == "failed: ArithmeticError: asked to, fail"
    (tmp_path / "sim002.raise").unlink()
    fitted.clear()
    assert_same(fitwm.fit(colour, Troubled(tmp_path), out=out), undisturbed)
    assert fitted == [("sim002", "items")]


def test_a_run_in_which_everything_fails_is_still_written(colour, scores, tmp_path):
    (tmp_path / "sim001.raise").touch()
    out = tmp_path / "results"
    fitwm.fit(colour, Troubled(tmp_path), participants=["sim001"], wmc=scores, out=out)
    assert fitwm.load(out).fits["flags"].str.startswith("failed").all()
    assert "failed" in (out / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wmc": "absent.csv"}, "absent.csv"),
        ({"wmc": pd.DataFrame({"participant": ["x"], "span": [1]})}, "match no participant"),
        ({"participants": ["sim001", "sim9"]}, "sim9"),
        ({"participants": []}, "Name a participant"),
        ({"jobs": 0}, "--jobs"),
        ({"cv": True, "folds": 0}, "2 folds"),
        ({"params": {"kapa": 1}}, "kapa"),
    ],
)
def test_refusals_come_before_any_work(colour, out, fitted, options, message):
    with pytest.raises(InputError, match=message):
        fitwm.fit(colour, Items(), out=out, **options)
    assert not fitted
    assert not out.exists()


def test_a_missing_code_of_the_trials_never_removes_a_real_score(colour, scores):
    with pytest.raises(InputError, match="could be a real value"):
        fitwm.fit(colour, Items(), wmc=scores.assign(span=[-1, -0.5, 0.3, 1.2]), missing=[-1])


@pytest.fixture(scope="module")
def cued():
    parts = [
        fitwm.simulate(
            "mixture3", task="colour", n=2, n_trials=900, set_sizes=[3, 5], cues=cue,
            params={"swap_rate": rate, "cue_weight": 1}, seed=seed,
        )
        for seed, (cue, rate) in enumerate([("neutral", 0.23), ("valid", 0.07)])
    ]  # fmt: skip
    return pd.concat(parts)


@pytest.mark.parametrize("design", [{"vary": {"swap_rate": "none,cue"}}, {"by": "cue"}], ids=str)
def test_a_cue_weight_that_the_design_makes_redundant_is_neither_fitted_nor_counted(cued, design):
    fits = fitwm.fit(cued, "mixture3", progress=False, **design).fits
    assert fits["cue_weight"].isna().all()
    assert set(fits["n_params"]) == {6}
    valid = (
        fits["swap_rate[valid]"]
        if "vary" in design
        else fits.query("cue == 'valid'")["swap_rate[5]"]
    )
    assert valid.mean() == pytest.approx(0.07, abs=0.025)


def test_a_new_factor_is_crossed_with_the_set_size(cued):
    fits = fitwm.fit(cued, "mixture2", vary={"kappa": "cue"}, progress=False).fits
    assert list(fits.filter(like="kappa")) == [
        f"kappa[{n},{c}]" for n in (3, 5) for c in ("neutral", "valid")
    ]
    one_size = fitwm.fit(
        cued.query("set_size == 3"), "mixture2", vary={"kappa": "cue"}, progress=False
    )
    assert list(one_size.fits.filter(like="kappa")) == ["kappa[neutral]", "kappa[valid]"]


def test_two_instances_of_one_class_stay_apart(colour):
    class Offset(Items):
        def __init__(self, shift):
            self.shift = shift

        def log_p(self, data, values):
            return super().log_p(data, values) + self.shift

    table = fitwm.fit(colour, [Offset(0), Offset(-1)], params=FIXED, progress=False).comparison
    assert table["label"].tolist() == ["items 1", "items 2"]
    assert table["delta_log_lik"].tolist() == pytest.approx([0, -len(colour)])


def test_folds_alone_ask_for_held_out_scores(colour):
    assert (
        fitwm.fit(colour, Items(), folds=3, progress=False).fits["cv_n_trials"].tolist() == [60] * 4
    )
