"""Plots of the data against the fitted models. People's bars are one standard error."""

from itertools import product

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fitwm.data.trials import Task
from fitwm.errors import InputError
from fitwm.fitting.results import Results
from fitwm.report.drawing import add_legend, label_axes, literal, panels, source_style, with_caveats
from fitwm.stats import behaviour
from fitwm.stats.context import summarise_sensitivity


def plot_learning_curves(results: Results, pad: bool = True) -> Figure:
    """The error rate in each block. `pad` counts blocks after a criterion as free of errors."""
    _require(results, "category")
    curves = behaviour.learning_curves(results, pad=pad)
    if curves.empty:
        raise InputError("Learning curves need trials with feedback and a response.")
    problems = curves.groupby("problem")
    figure, axes = panels(
        len(problems), height=2.0 if len(problems) > 1 else 2.6, sharex=True, sharey=True
    )
    for panel, (problem, part) in zip(axes, problems, strict=True):
        _draw_sources(panel, results, part, "block", "error")
        if len(axes) > 1:
            panel.set_title(literal(f"Problem {problem}" if problem.isdigit() else problem), size=9)
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes[0].set_ylim(bottom=0)
    return _finish(figure, results, curves, "Block", "Error rate")


def plot_errors(results: Results) -> Figure:
    """The mean absolute error by set size, for each kind of cue."""
    _require(results, "colour")
    errors = behaviour.mean_errors(results)
    sizes = sorted(errors["set_size"].unique())
    if "cue" in errors and len(sizes) == 1:
        figure, [panel] = panels(1, height=2.6)
        _draw_sources(panel, results, errors, "cue", "error")
    else:
        cues = list(errors.groupby("cue")) if "cue" in errors else [("", errors)]
        figure, axes = panels(len(cues), height=2.6, sharex=True, sharey=True)
        for panel, (cue, part) in zip(axes, cues, strict=True):
            _draw_sources(panel, results, part, "set_size", "error")
            panel.set_title(cue and f"{cue.capitalize()} cue", size=9)
            panel.set_xticks(sizes)
    panel.set_ylim(bottom=0)
    x = "Cue" if "cue" in errors and len(sizes) == 1 else "Set size"
    return _finish(figure, results, errors, x, f"Mean absolute error ({results.data.reading.unit})")


def plot_error_distributions(results: Results) -> Figure:
    """The distribution of errors for each set size and cue, pooled over people."""
    _require(results, "colour")
    densities, reading = behaviour.error_distributions(results), results.data.reading
    if densities.empty:
        raise InputError("Error distributions need trials with a response.")
    densities = densities.assign(cue=densities.get("cue", ""))
    cues = sorted(densities["cue"].unique())
    cells = list(product(sorted(densities["set_size"].unique()), cues))
    columns = len(cues) if len(cues) > 1 else 3 + (len(cells) > 6)
    height = 1.5 if len(cells) > 3 else 2.2
    figure, axes = panels(len(cells), columns=columns, height=height, sharex=True, sharey=True)
    for panel, (size, cue) in zip(axes, cells, strict=True):
        part = densities[densities["set_size"].eq(size) & densities["cue"].eq(cue)]
        _draw_sources(panel, results, part, "error", "density")
        title = [f"Set size {size:g}", cue and f"{cue} cue", "no trials" * part.empty]
        panel.set_title(", ".join(filter(None, title)), size=9)
        if reading.unit == "degrees":
            panel.set_xticks([reading.period * third / 3 for third in (-1, 0, 1)])
    axes[0].set_ylim(bottom=0)
    x = f"Response \N{MINUS SIGN} target ({reading.unit})"
    return _finish(figure, results, densities, x, f"Density (per {reading.unit.removesuffix('s')})")


def plot_context_sensitivity(results: Results, context: str | None = None) -> Figure:
    """Context sensitivity in each transfer test, for each order of instructions."""
    _require(results, "category")
    tests = summarise_sensitivity(behaviour.sensitivity_of_fits(results, context=context))
    conditions = tests.fillna({"condition": ""}).groupby("condition")
    figure, axes = panels(len(conditions), height=2.6, sharey=True)
    for panel, (condition, part) in zip(axes, conditions, strict=True):
        _draw_sources(panel, results, part, "test", "cs")
        for ideal in (0, 1):
            panel.axhline(ideal, color="0.8", linewidth=0.8, zorder=0)
        panel.set_title(condition, size=9)
        panel.set_xticks(sorted(part["test"].unique()))
    return _finish(figure, results, tests, "Transfer test", "Context sensitivity")


def _require(results: Results, task: Task) -> None:
    if results.data.task != task:
        raise InputError(
            f"This plot is for {task} trials, and these are {results.data.task} trials."
        )


def _draw_sources(panel: Axes, results: Results, table: pd.DataFrame, x: str, y: str) -> None:
    for source, part in table.groupby("source", sort=False):
        style = source_style(results, source)
        if source == behaviour.PEOPLE and f"{y}_se" in part:
            panel.errorbar(part[x], part[y], part[f"{y}_se"].fillna(0), elinewidth=0.8, **style)
        else:
            style |= {"marker": "_", "markersize": 24} if len(part) == 1 else {}
            panel.plot(part[x], part[y], **style)


def _finish(figure: Figure, results: Results, table: pd.DataFrame, x: str, y: str) -> Figure:
    label_axes(figure, x, y)
    add_legend(figure, results, list(table["source"].unique()))
    return with_caveats(figure, results)
