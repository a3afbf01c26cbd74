"""Later versions must go on reading the folder that release 0.1.0 wrote. Never write it again.

It holds simulated people. It came from the command below, less report.html and .fitwm/:

    fitwm fit data/colour.csv --model svgp --model mixture2 --wmc data/scores.csv
        --participants sim001,sim002,sim003,sim004,sim005 --out tests/fixtures/results_format_1

results_format_2 is kept likewise. It came from:

    fitwm fit data/change.csv --model fixed_capacity --wmc data/scores.csv
        --participants sim001,sim002,sim003,sim004,sim005 --out tests/fixtures/results_format_2
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import fitwm

FOLDER = Path(__file__).parents[1] / "fixtures" / "results_format_1"


def test_it_loads_with_the_numbers_in_its_files():
    results = fitwm.load(FOLDER)
    assert results.run["format_version"] == 1
    assert len(results.data.table) == 600
    for name in ("fits", "profiles"):
        written = pd.read_csv(FOLDER / f"{name}.csv")["log_lik"].tolist()
        assert getattr(results, name)["log_lik"].tolist() == pytest.approx(written)


def test_its_statistics_can_be_computed_again():
    results = fitwm.load(FOLDER)
    assert fitwm.compare(FOLDER)["aic"].tolist() == pytest.approx(
        results.comparison["aic"].tolist()
    )
    links = fitwm.relate(FOLDER, score="span", parameter="n_inducing", method="pearson")
    written = results.wmc.merge(links[["parameter", "score", "sample", "method"]])
    assert links["r"].tolist() == pytest.approx(written["r"].tolist())


def test_it_survives_a_change_of_line_endings(tmp_path):
    copy = shutil.copytree(FOLDER, tmp_path / "copy")
    for path in copy.glob("*.csv"):
        path.write_bytes(b"\r\n".join(path.read_bytes().splitlines()) + b"\r\n")
    pd.testing.assert_frame_equal(fitwm.load(copy).fits, fitwm.load(FOLDER).fits)


def test_it_says_what_needs_a_refit(tmp_path):
    assert "run `fitwm fit` again" in fitwm.compare(FOLDER)["note"][0]
    assert "no hierarchical link" in fitwm.relate(FOLDER)["note"][0]
    assert "run `fitwm fit` again" in fitwm.report(FOLDER, out=tmp_path / "page.html").read_text(
        "utf-8"
    )
    for command in fitwm.effects, fitwm.predict, fitwm.reliability, fitwm.to_arviz:
        with pytest.raises(fitwm.InputError, match="run `fitwm fit` again"):
            command(FOLDER)


def test_fitting_into_it_keeps_its_tables(tmp_path):
    copy = shutil.copytree(FOLDER, tmp_path / "copy")
    fitwm.fit(fitwm.load(FOLDER).data, "mixture2", out=copy, progress=False)
    pd.testing.assert_frame_equal(fitwm.load(copy / "earlier-1").fits, fitwm.load(FOLDER).fits)
    assert fitwm.load(copy).population is not None


@pytest.mark.slow
def test_the_posteriors_of_format_2_give_its_population_and_links_again():
    folder = FOLDER.with_name("results_format_2")
    results, links = fitwm.load(folder), fitwm.relate(folder, method="hierarchical")
    assert results.run["format_version"] == 2
    written = pd.read_csv(folder / "wmc.csv").query("method == 'hierarchical'")
    widths = (written["ci_high"] - written["ci_low"]).to_numpy()
    assert (abs(links["slope"].to_numpy() - written["slope"].to_numpy()) < 0.1 * widths).all()
    means = fitwm.to_arviz(results).posterior["mean"].mean(("chain", "draw"))
    assert means.to_numpy() == pytest.approx(results.population["mean"].to_numpy(), abs=0.15)
