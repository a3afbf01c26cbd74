"""The figures that a run calls for, with their captions."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure

from fitwm.errors import InputError
from fitwm.report import plots
from fitwm.report.plots.capacity import MOST_PROFILES, MOST_SCORES
from fitwm.results.results import Results
from fitwm.stats.checks.predictive import behaviour_of
from fitwm.stats.variants import split_variants

BARS = (
    "Dots are the people's means, with one standard error; lines are the fitted models, and a "
    "band holds 95% of the cohorts simulated from the best of them, or from each if they are few."
)


class Exhibit(NamedTuple):
    section: str
    name: str  # of its file, and so never a user's text
    title: str
    caption: str
    figure: Figure


def exhibits(results: Results) -> Iterator[Exhibit]:
    for section, name, title, caption, plot in _candidates(results):
        with suppress(InputError):  # these data do not allow this plot
            yield Exhibit(section, name, title, caption, plot(results))


def picture(figure: Figure, suffix: str) -> bytes:
    """The figure as a file whose text stays editable, and whose bytes do not change by run."""
    content, kind = io.BytesIO(), suffix.removeprefix(".")
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "fitwm", "pdf.fonttype": 42}
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    with rc_context(settings), warnings.catch_warnings():
        if kind == "svg":  # the reader's own fonts draw the text
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(content, format=kind, dpi=300 if kind == "png" else 72, metadata=undated)
    return content.getvalue()


def _candidates(
    results: Results,
) -> Iterator[tuple[str, str, str, str, Callable[[Results], Figure]]]:
    variants = split_variants([results])
    if len(variants) > 1:
        caption = "Bars on the left are one standard error of the paired difference from the best."
        yield (
            "comparison",
            "comparison",
            "Distance From the Best Model",
            caption,
            plots.plot_comparison,
        )
    scores = results.data.scores
    caption = "The best model's population means with 95% intervals. Faint lines are people."
    yield "estimates", "conditions", "Parameters by Condition", caption, plots.plot_effects
    caption = "Correlations with 95% intervals, under the best model."
    yield "capacity", "links", "Links With the Scores", caption, plots.plot_links
    for number, variant in enumerate((v for v in variants if v.capacity), start=1):
        caption = (
            "Dots are people, with 95% intervals; open dots were at chance. An arrow means this "
            "or more."
        )
        if scores is not None:
            caption += " A line is the regression, which gives vague estimates little say."
            if scores.select_dtypes("number").shape[1] > MOST_SCORES:
                caption += f" Only the first {MOST_SCORES} scores are drawn."
        plot = partial(plots.plot_capacity, label=variant.label)
        yield "estimates", f"capacity-{number}", f"Capacity Under {variant.label}", caption, plot
        caption = (
            "Each cell is one fit, in order of capacity. Capacities above the dotted line, 1.92 "
            "below the best, fit about equally well. Lower values than the axis shows lie on its "
            "floor."
        )
        if len(variant.fits) > MOST_PROFILES:
            caption += f" An even selection of {MOST_PROFILES} fits is drawn."
        plot = partial(plots.plot_profiles, label=variant.label)
        yield "profiles", f"profiles-{number}", f"Profiles Under {variant.label}", caption, plot
    for statistic, chart in behaviour_of(results.data).charts.items():
        plot = partial(plots.plot_statistic, statistic=statistic)
        name = chart.title.lower().replace(",", "").replace(" ", "-")
        yield "behaviour", name, chart.title, f"{BARS} {chart.note}", plot
    caption = (
        f"{BARS} Ideal knowledge partitioning (KP) scores 1, and a context-insensitive (CI) "
        "strategy 0."
    )
    plot = partial(plots.plot_context_sensitivity)
    yield "behaviour", "context-sensitivity", "Context Sensitivity", caption, plot
