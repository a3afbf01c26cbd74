"""Each named set against figures computed separately from its original files."""

from functools import cache

import numpy as np
import pytest

import fitwm
from fitwm.tasks.reading.named import DATASETS, list_datasets
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.summary import summarise
from tests.reading.samples import assert_same, refusal

pytestmark = pytest.mark.usefixtures("public_data")
named = cache(read_trials)


@pytest.mark.parametrize("name", DATASETS)
def test_the_listing_is_true_and_the_standard_form_reads_back(name):
    trials, listed = named(name), list_datasets().set_index("name").loc[name]
    assert trials.task == listed["task"]
    assert len(trials.table) == listed["trials"]
    assert trials.table["participant"].nunique() == listed["people"]
    assert listed["citation"] in summarise(trials).text(short=True)
    period = trials.reading.period if trials.task == "colour" else None
    assert_same(read_trials(fitwm.read(trials), period=period), trials)


@pytest.mark.parametrize(
    ("name", "by", "mean_abs_errors"),
    [
        ("bays2009", ["set_size"], [11.44, 19.83, 35.55, 47.79]),
        ("zhang_luck2008", ["set_size"], [11.69, 19.10, 28.21, 63.76]),
        (
            "oberauer_lin2017",
            ["set_size"],
            [12.25, 19.95, 30.05, 38.69, 49.06, 58.99, 63.04, 68.56],
        ),
        (
            "oberauer_lin2017_cue",
            ["cue", "set_size"],
            [27.56, 44.23, 62.17, 72.73, 12.00, 18.86, 40.12, 54.96, 64.31,
             13.44, 16.86, 34.41, 51.46, 60.39],
        ),
        (
            "loaiza_souza2018",
            ["age_group", "n_cues", "retention"],
            [50.23, 50.56, 38.46, 44.56, 38.23, 39.65, 25.94, 30.61],
        ),
        ("berry2019", ["condition"], [48.61, 44.27]),
        ("memtoolbox", ["set_size"], [19.80]),
    ],
)  # fmt: skip
def test_colour_errors(name, by, mean_abs_errors):
    found = named(name).table.groupby(by)["error"].agg(lambda e: np.degrees(e.abs().mean()))
    assert found.tolist() == pytest.approx(mean_abs_errors, abs=0.006)


def test_the_summary_is_in_the_unit_of_the_file():
    bays, berry = (summarise(named(name)).conditions for name in ("bays2009", "berry2019"))
    assert np.degrees(bays["circular_sd"]).round(2).tolist() == [15.98, 29.15, 48.98, 63.51]
    assert (2 * berry["circular_sd"]).round(2).tolist() == [56.88, 62.77]


@pytest.mark.parametrize(
    ("name", "padding", "errors"),
    [
        ("lewandowsky2011", 51_504, [0.1112, 0.2068, 0.1888, 0.2046, 0.2365, 0.2773]),
        ("nosofsky1994", 67_960, [0.0869, 0.1516, 0.1998, 0.2047, 0.2242, 0.3062]),
    ],
)
def test_category_errors_leave_out_the_padding(name, padding, errors):
    summary = summarise(named(name))
    assert summary.left_out["rows"].tolist() == [padding]
    assert (1 - summary.conditions["accuracy"]).tolist() == pytest.approx(errors, abs=6e-5)


def test_lewandowsky_scores_go_with_errors():
    trials = named("lewandowsky2011")
    people = summarise(trials).people.merge(trials.scores)
    assert len(people) == 113
    assert people["wmc"].corr(1 - people["accuracy"]) == pytest.approx(-0.411, abs=6e-4)


def test_zhang_luck_non_targets_lie_on_the_design_grid():
    steps = np.degrees(named("zhang_luck2008").table.filter(like="offset").stack().dropna()) / 24
    assert np.abs(steps - steps.round()).max() < 0.01
    assert steps.round().ne(0).all()


def in_order(trials, like):
    columns = list(trials.table.filter(regex=like))
    rounded = np.degrees(trials.table[columns]).round() % 360
    return rounded.assign(p=trials.table["participant"]).fillna(-1).value_counts().sort_index()


@pytest.mark.parametrize("file", ["oberauer_lin_2017.rda", "oberauer_2017.rda"])
def test_the_layouts_of_bmm_and_mixtur_give_the_same_trials(public_data, file):
    own = read_trials(public_data / "oberauer_lin2017" / file)
    like = "error|offset|distance" if "lin" in file else "error|offset|target"
    assert in_order(own, like).equals(in_order(named("oberauer_lin2017"), like))


def test_original_files_read_as_a_users_own(public_data):
    assert_same(read_trials(public_data / "bays2009/bays2009_full.rda"), named("bays2009"))
    matlab = read_trials(public_data / "bays2009/bays_data.mat").table
    for name in ("error", "offset_5"):
        assert np.cos(matlab[name] - named("bays2009").table[name]).min() > 0.99999
    zhang = public_data / "zhang_luck2008/zhang_luck_2008.rda"
    assert "--non-targets from-response" in refusal(zhang)
    assert_same(read_trials(zhang, non_targets="from-response"), named("zhang_luck2008"))
    berry = public_data / "berry2019/berry_2019.csv"
    assert "--period 180" in refusal(berry)
    assert read_trials(berry, period=180).table["error"].equals(named("berry2019").table["error"])
    assert "no header" in refusal(public_data / "oberauer_lin2017/oberauer_2017.dat")


@pytest.mark.parametrize(
    ("file", "mean_abs_errors"),
    [
        ("allFields5SetSizes.mat", [7.95, 12.43, 15.14, 15.98, 43.14]),
        ("3000+trials_3items_SUBJ#1.mat", [19.80]),
    ],
)
def test_memtoolbox_files(public_data, file, mean_abs_errors):
    found = summarise(read_trials(public_data / "memtoolbox" / file)).conditions["mean_abs_error"]
    assert found.tolist() == pytest.approx(mean_abs_errors, abs=0.006)
