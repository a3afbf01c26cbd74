import html
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest

import fitwm
from fitwm.errors import InputError
from fitwm.report import plots
from fitwm.report.page.figures import picture
from fitwm.report.page.render import render_report
from tests.commands.cheap import Items

QUIET = {"jobs": 1, "progress": False}


class Broken(Items):
    def log_p(self, data, values):
        raise ArithmeticError("no luck <b>")


@pytest.fixture(scope="module")
def page(colour):
    return render_report(colour)


@pytest.fixture(scope="module")
def kr():
    return fitwm.fit(fitwm.simulate("guessing", task="kr", n=2), "guessing", **QUIET)


def words(figure):
    drawn = ElementTree.fromstring(picture(figure, ".svg")).findall(".//{*}text")
    return ["".join(text.itertext()) for text in drawn]


def test_the_page_stands_alone_and_keeps_names_as_text(page, names):
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="(.*?)"', page)
    )
    assert not re.search("<(script|b|u)>", page)
    assert all(f">{html.escape(name)}<" in page for name in names)
    assert page.count("<img") >= 6


def test_results_show_the_capacity_then_its_link_then_the_best_model(colour):
    text = " ".join(repr(colour).split())
    [row] = colour.population.query("parameter == 'n_items'").itertuples()
    [r] = colour.wmc.query("parameter == 'n_items' and method == 'hierarchical'")["r"].head(1)
    assert text.startswith(
        f"Under items (_$z^$<u>), the typical person's n_items (items held) is {row.median:.2f} ["
    )
    assert f"reliability of {row.reliability:.2f}".replace("0.", ".") in text.partition(". U")[0]
    link = "no estimate of its" if np.isnan(r) else f"correlates {r:.2f}".replace("0.", ".")
    assert text.index(link) < text.index("fits best") < text.index("Model Comparison")


def test_a_notebook_keeps_names_as_text(colour):
    shown = colour._repr_html_()
    assert "<table>" in shown
    assert all(html.escape(name) in shown for name in ("_$z^$<u>", "$y^$ <i>"))
    assert "<u>" not in shown


def test_angles_are_printed_short(colour_trials):
    radians = colour_trials.filter(regex="target|response$").apply(np.radians)
    trials = colour_trials.assign(**radians).query("participant == '007'")
    results = fitwm.fit(trials, Items(), unit="radians", **QUIET)
    assert "-0.754" in set(results.predictive["x"])
    assert "Model Comparison" not in repr(results)


def test_the_methods_come_from_the_run(page):
    for fact in [
        "each of 8 participants",
        "n_items (1, 2, 3, 4, 8; prior median 3, SD 0.832 on the log scale)",
        "kappa (0.5 to 200; prior",
        "(Zhang &amp; Luck, 2008)",
        "Nature, 453",
        "Rigoux",
        "population model as a predictor",
        "fits best",
    ]:
        assert fact in page
    assert "Held-out" not in page


@pytest.mark.skipif(
    not shutil.which("chromium") or not shutil.which("pdftotext"), reason="no browser"
)
def test_chromium_draws_the_page_and_its_figures(tmp_path, page):
    (tmp_path / "page.html").write_text(page, encoding="utf-8")
    options = [
        "--headless",
        "--no-sandbox",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path}/profile",
    ]
    command = ["chromium", *options, "--print-to-pdf=page.pdf", (tmp_path / "page.html").as_uri()]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=120)
    text = subprocess.check_output(["pdftotext", "page.pdf", "-"], cwd=tmp_path).decode()
    assert all(
        part in text
        for part in ("Model Comparison", "Recall Error", "behind the best", "=1+1", "<b>")
    )


def test_simulated_data_and_invented_stimuli_are_announced(kr):
    page = render_report(kr)
    assert all(part in page for part in ("are simulated", "reconstruction", "Context Sensitivity"))
    assert "Which model fits best" not in page
    assert "The responses are simulated." in words(plots.plot_learning_curves(kr))
    real = replace(kr.data, table=kr.data.table.drop(columns=["source", "stimuli"]))
    assert 'class="warning"' not in render_report(replace(kr, data=real))


def test_a_run_in_which_everything_failed_still_has_a_page(colour_trials, scores):
    page = render_report(fitwm.fit(colour_trials, Broken(), wmc=scores, **QUIET))
    assert "8 of 8 fits failed" in page
    assert "no luck &lt;b&gt;" in page


def test_one_person_split_by_condition(colour_trials, scores):
    trials = colour_trials.assign(group=np.resize(["$a^$", "b"], len(colour_trials)))
    results = fitwm.fit(trials, Items(), by="group", participants=["007"], wmc=scores, **QUIET)
    assert "one participant" in render_report(results)
    assert set(results.wmc["by_group"]) == {"$a^$", "b"}
    assert "group = $a^$" in words(plots.plot_capacity(results))


def test_figures_draw_names_as_typed(colour, names):
    assert set(names) <= set(words(plots.plot_profiles(colour)))
    assert "$y^$ <i>" in words(plots.plot_capacity(colour))
    for plot in (plots.plot_comparison, plots.plot_errors):
        assert "Items (_$z^$<u>)" in words(plot(colour))


def test_the_capacity_plot_shows_the_fits_and_their_regression(colour, scores):
    [panel] = plots.plot_capacity(colour, scores).axes
    fits = colour.parameters.query("parameter == 'n_items'").merge(scores)
    dots = panel.collections[-1].get_offsets()
    np.testing.assert_allclose(dots, fits[["$y^$ <i>", "estimate"]])
    x, y = panel.lines[0].get_data()
    [slope] = colour.wmc.query(
        "method == 'hierarchical' and parameter == 'n_items' and sample == 'all'"
    )["slope"]
    assert np.diff(np.log(y)) / np.diff(x) == pytest.approx(slope)
    assert len(panel.collections[1].get_offsets()) == (fits["high"] == 8).sum() > 0


def test_a_model_keeps_its_colour_whatever_it_is_fitted_with(colour_trials, colour):
    alone = fitwm.fit(colour_trials, "mixture2", participants="007", **QUIET)
    lines = [plots.plot_errors(results).legends[0].get_lines() for results in (alone, colour)]
    assert lines[0][1].get_color() in [line.get_color() for line in lines[1][1:]]
    assert "Two-part mixture" in words(plots.plot_errors(alone))


def test_the_methods_say_where_a_model_departs_from_its_source(colour_trials):
    results = fitwm.fit(colour_trials, "slots", participants="007", **QUIET)
    assert "differs from that source as follows. Spare slots were not used" in render_report(
        results
    )


def test_saved_figures_leave_matplotlib_as_it_was(tmp_path, kr):
    before = dict(mpl.rcParams.copy())
    fitwm.report(kr, out=tmp_path / "page.html", figures="pdf")
    saved = {path.name: path.read_bytes()[:4] for path in (tmp_path / "figures").glob("*.pdf")}
    assert saved == dict.fromkeys(
        ["learning-curves.pdf", "transfer-items.pdf", "context-sensitivity.pdf"], b"%PDF"
    )
    assert dict(mpl.rcParams.copy()) == before
    assert plots.plot_learning_curves(kr).canvas.manager is None


def test_a_plot_that_does_not_apply_says_why(colour, kr):
    with pytest.raises(InputError, match="no 'learning' to draw"):
        plots.plot_learning_curves(colour)
    with pytest.raises(InputError, match="needs a model with a capacity"):
        plots.plot_profiles(kr)
