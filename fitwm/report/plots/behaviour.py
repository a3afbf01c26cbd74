"""Plots of the data against the fitted models. People's bars are one standard error."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.interpolate import PchipInterpolator

from fitwm.errors import InputError
from fitwm.report.plots.drawing import (
    add_legend,
    label_axes,
    literal,
    panels,
    source_style,
    with_caveats,
)
from fitwm.results.results import Results
from fitwm.stats.checks.predictive import behaviour_of, from_stored_simulations
from fitwm.stats.context import PEOPLE, sensitivity_of_fits
from fitwm.tasks.behaviour import Chart
from fitwm.tasks.category.context import summarise_sensitivity
from fitwm.wording import counted, listing

MOST_PANELS = 24
MOST_BANDS = 3


def predictions(results: Results) -> pd.DataFrame:
    return from_stored_simulations(results) if results.predictive is None else results.predictive


def plot_statistic(results: Results, statistic: str, label: str | None = None) -> Figure:
    """One statistic of `predict` by condition: the people, and each model or the one with `label`.

    Of more than three models, only the best gets its 95% band.
    """
    table, chart = predictions(results), behaviour_of(results.data).charts.get(statistic)
    known = table["statistic"].unique()
    table = table[table["statistic"].eq(statistic) & table["label"].eq(label or table["label"])]
    if table.empty or chart is None:
        raise InputError(
            f"There is no {statistic!r} to draw for these {results.data.task} fits. "
            f"They have: {listing(known) or 'nothing'}."
        )
    return draw_statistic(results, table, chart)


def draw_statistic(results: Results, table: pd.DataFrame, chart: Chart) -> Figure:
    fits = results.fits.dropna(subset="log_lik").groupby("label")["participant"]
    cohorts = table["label"].map(fits.agg(lambda names: "\n".join(sorted(set(names)))))
    groups = list(table.groupby([cohorts, "condition"], sort=False))[:MOST_PANELS]
    labels = list(table["label"].unique())
    ranked = [] if results.comparison is None else list(results.comparison["label"])
    banded = labels if len(labels) <= MOST_BANDS else [n for n in ranked if n in labels][:1]
    is_named = chart.kind == "names"
    figure, axes = panels(
        len(groups),
        columns=1 if is_named else 3 + (len(groups) > 6),
        height=2.6 if len(groups) == 1 else 2.0 if len(groups) <= 6 else 1.5,
        sharex=not is_named,
        sharey=True,
    )
    for panel, ((people, condition), part) in zip(axes, groups, strict=True):
        _draw_panel(panel, results, part, chart, banded)
        # Models that were fitted to different people are each drawn against their own.
        whose = counted(len(people.splitlines()), "participant") * (cohorts.nunique() > 1)
        title = ", ".join(filter(None, (condition, whose)))
        panel.set_title(literal(title[:1].upper() + title[1:], 70 if is_named else 44), size=8.5)
    axes[0].set_ylim(bottom=0)
    label_axes(figure, chart.x, chart.y)
    add_legend(figure, results, [PEOPLE, *labels])
    return with_caveats(figure, results)


def _draw_panel(
    panel: Axes, results: Results, part: pd.DataFrame, chart: Chart, banded: list[str]
) -> None:
    names = part["x"].unique()
    at = pd.Series(np.arange(len(names)) if chart.kind == "names" else names.astype(float), names)
    people = part.drop_duplicates("x")
    errors = None if chart.kind == "bins" else people["observed_se"].fillna(0)
    dots = source_style(results, PEOPLE)
    dots["markersize"] = 2.2 if len(names) > 20 else 3.5
    panel.errorbar(at[people["x"]], people["observed"], errors, elinewidth=0.8, **dots)
    for label, own in part.groupby("label", sort=False):
        x, style = at[own["x"]].to_numpy(float), source_style(results, label)
        curves = own[["predicted", "low", "high"]].to_numpy(float)
        if chart.kind == "bins" and len(x) > 2:
            fine = np.linspace(x[0], x[-1], 8 * len(x))
            x, curves = fine, PchipInterpolator(x, np.nan_to_num(curves))(fine)
        if len(x) == 1:
            x, curves = x + np.array([-0.3, 0.3]), curves.repeat(2, axis=0)
        panel.plot(x, curves[:, 0], **style)
        if label in banded and own["low"].notna().all():
            panel.fill_between(x, *curves[:, 1:].T, color=style["color"], alpha=0.2, linewidth=0)
    if chart.kind == "names":
        panel.set_xticks(at, [literal(name, 18) for name in names], rotation=90, size=5)
    elif chart.kind == "counts":
        panel.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))


def plot_learning_curves(results: Results, pad: bool = True) -> Figure:
    """The error rate in each block. `pad` applies the study's stopping rule, if it had one."""
    stopped = pad and "learning to criterion" in set(predictions(results)["statistic"])
    return plot_statistic(results, "learning to criterion" if stopped else "learning")


def plot_errors(results: Results) -> Figure:
    """The mean absolute error by set size, for each kind of cue."""
    return plot_statistic(results, "error")


def plot_error_distributions(results: Results) -> Figure:
    """The distribution of errors for each set size and cue."""
    return plot_statistic(results, "error distribution")


def plot_context_sensitivity(results: Results, context: str | None = None) -> Figure:
    """Context sensitivity in each transfer test, for each order of instructions."""
    people = sensitivity_of_fits(results, context=context)
    own = people[people["source"] == PEOPLE]
    parts = []
    for label, tests in people[people["source"] != PEOPLE].groupby("source", sort=False):
        same = summarise_sensitivity(own[own["participant"].isin(tests["participant"])])
        parts.append(
            same.assign(
                label=label.removesuffix(" (model)"),
                condition=same["condition"].fillna(""),
                x=same["test"].astype(str),
                observed=same["cs"],
                observed_se=same["cs_se"],
                predicted=summarise_sensitivity(tests)["cs"],
                low=np.nan,
                high=np.nan,
            )
        )
    if not parts:
        raise InputError("No fit succeeded, so there is nothing to draw.")
    table = pd.concat(parts, ignore_index=True)
    figure = draw_statistic(results, table, Chart("", "Transfer test", "Context sensitivity"))
    for panel in figure.axes:
        panel.set_ylim(min(-0.1, 1.2 * table["observed"].min()), 1.05)
        for ideal in (0, 1):
            panel.axhline(ideal, color="0.8", linewidth=0.8, zorder=0)
    return figure
