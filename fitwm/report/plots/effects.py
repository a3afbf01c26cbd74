"""Plots of parameters by condition, and along the numbers in their formulas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from fitwm.design.names import Cell
from fitwm.errors import InputError
from fitwm.report.plots.drawing import COLOURS, literal, panels, parameter_name, with_caveats
from fitwm.report.plots.estimates import MARKERS, MOST_PANELS
from fitwm.results.results import Results
from fitwm.stats.regression.contrasts import Cells, families_of
from fitwm.stats.regression.curves import Curves, curves_of
from fitwm.stats.regression.effects import has_conditions, in_groups
from fitwm.stats.regression.estimates import Estimates, is_chosen
from fitwm.stats.variants import choose_variants, with_model
from fitwm.typed import as_list
from fitwm.wording import level_name

Series = dict[str, int]  # each line's number, which is the same in every panel


def plot_effects(results: Results, label: str | None = None, group: Sequence[str] = ()) -> Figure:
    """Parameters by condition with 95% intervals and each person behind them; slopes with bands."""
    variants = with_model(choose_variants([results], as_list(label)), "This plot needs")
    if not (variants := [variant for variant in variants if group or has_conditions(variant)]):
        raise InputError("This plot needs a fit with --formula, --vary or --by, or a group.")
    return draw_effects(results, in_groups(variants[0], as_list(group), results.data.scores))


def draw_effects(results: Results, estimates: Estimates, parameters: Sequence[str] = ()) -> Figure:
    """Derived quantities are drawn only if they are named."""
    chosen = list(parameters or estimates.design.population)
    every = [
        cells
        for cells in families_of(estimates)
        if any(is_chosen(quantity, chosen) for quantity in cells.quantities.values())
    ]
    names = {cells.head.parameter for cells in every}
    curves = [one for one in curves_of(estimates) if one.parameter in names]
    values = [cells for cells in every if not cells.head.slope]
    parts: list[Any] = [*curves, *(cells for cells in values if cells.levels)] or values
    parts = parts[:MOST_PANELS]
    figure, axes = panels(len(parts), columns=2 + (len(parts) != 4), height=2.5)
    series: Series = {}
    for panel, part in zip(axes, parts, strict=True):
        if isinstance(part, Curves):
            _draw_curves(panel, part, estimates, series)
        else:
            _draw_cells(panel, part, series)
    handles = {
        name: handle
        for panel in axes
        for handle, name in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    if handles:
        figure.set_figheight(figure.get_figheight() + 0.2 * np.ceil(len(handles) / 2))
        style: dict[str, Any] = {"ncols": 2, "frameon": False, "fontsize": 8}
        figure.legend(handles.values(), handles, loc="outside upper center", **style)
    return with_caveats(figure, results)


def _line_name(cell: Cell) -> str:
    return ", ".join(f"{factor.replace('_', ' ')} {level_name(level)}" for factor, level in cell)


def _draw_curves(panel: Axes, curves: Curves, estimates: Estimates, series: Series) -> None:
    common = set.intersection(*map(set, curves.lines))
    for cell, (middle, low, high) in curves.lines.items():
        own = (pair for pair in cell if pair not in common)
        name = _line_name(tuple((estimates.factor_name(factor), level) for factor, level in own))
        colour = COLOURS[series.setdefault(name, len(series)) % len(COLOURS)]
        panel.fill_between(curves.x, low, high, color=colour, alpha=0.2, linewidth=0)
        panel.plot(curves.x, middle, color=colour, linewidth=1.6, label=literal(name, 50) or None)
    panel.set_xlabel(parameter_name(curves.along), size=9)
    panel.set_ylabel(parameter_name(curves.parameter), size=9)


def _draw_cells(panel: Axes, cells: Cells, series: Series) -> None:
    """The factor with the most levels runs along the axis. The others' cells are coloured lines."""
    estimates, lines, everyone = cells.estimates, dict[str, dict[int, Cell]](), []
    along = max(cells.levels, key=lambda factor: len(cells.levels[factor]), default="")
    ticks = cells.levels.get(along, [""])
    for cell in cells.quantities:
        name = _line_name(tuple(pair for pair in cell if pair[0] != along))
        lines.setdefault(name, {})[ticks.index(dict(cell).get(along, ""))] = cell
    for number, (name, own) in enumerate(lines.items()):
        shift, k = 0.5 * ((number + 0.5) / len(lines) - 0.5), series.setdefault(name, len(series))
        style: dict[str, Any] = {"color": COLOURS[k % len(COLOURS)]}
        x, in_order = np.array(sorted(own)) + shift, [own[place] for place in sorted(own)]
        paths = pd.DataFrame([_people(cells, cell) for cell in in_order])
        alpha = min(0.25, 8 / paths.shape[1])
        panel.plot(x, paths, ".-", alpha=alpha, linewidth=0.5, markersize=3, **style)
        middle, *ends = np.array([estimates.typical(cells.quantities[c]) for c in in_order]).T
        style |= {"marker": MARKERS[k % len(MARKERS)], "markeredgecolor": "white", "zorder": 4}
        label = literal(name, 50) or None
        panel.errorbar(x, middle, np.abs(ends - middle), linewidth=1.6, label=label, **style)
        everyone += list(paths.stack().dropna())
    is_long = sum(len(level_name(tick)) for tick in ticks) > 24
    names = [literal(level_name(tick), 14) for tick in ticks]
    panel.set_xticks(range(len(ticks)), names, rotation=45 if is_long else 0)
    panel.set_xlim(-0.5, len(ticks) - 0.5)
    panel.set_xlabel(parameter_name(along), size=9)
    panel.set_ylabel(parameter_name(cells.head.parameter), size=9)
    if estimates.scale(cells.head) == "log" and max(everyone) > 4 * min(everyone):
        panel.set_yscale("log")
        panel.yaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)),
            major_formatter="{x:g}",
            minor_formatter=NullFormatter(),
        )


def _people(cells: Cells, cell: Cell) -> pd.Series:
    quantity, names = cells.quantities[cell], sorted(cells.people[cell])
    means = cells.estimates.people(quantity, names).mean(axis=0)
    return pd.Series(cells.estimates.natural(quantity, means), names)
