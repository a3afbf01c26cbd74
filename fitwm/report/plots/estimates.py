"""Plots of parameters: by condition, against scores, and between halves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from fitwm.errors import InputError
from fitwm.report.plots.drawing import (
    COLOURS,
    label_axes,
    literal,
    model_colour,
    model_name,
    panels,
    parameter_name,
    with_caveats,
)
from fitwm.results.results import Results
from fitwm.stats.regression.effects import Cell, Effects, estimate_effects, has_conditions
from fitwm.stats.regression.links import headline_links
from fitwm.stats.regression.predictors import EVERYONE
from fitwm.stats.variants import choose_variants, with_population
from fitwm.wording import level_name

MOST_PANELS, MOST_LINKS = 12, 40
MARKERS = "osD^vP"


def plot_effects(results: Results, label: str | None = None, group: Sequence[str] = ()) -> Figure:
    """Parameters by condition with 95% intervals, and each person's pooled estimate behind them."""
    variants = with_population(
        choose_variants([results], [label] if label else []), "This plot needs"
    )
    if not (variants := [variant for variant in variants if group or has_conditions(variant)]):
        raise InputError("This plot needs a fit with --vary or --by, or a group.")
    groups = [group] if isinstance(group, str) else group
    return draw_effects(results, estimate_effects(variants[0], groups, results.data.scores))


def draw_effects(results: Results, effects: Effects) -> Figure:
    parts = [part for _, part in effects.means.groupby("parameter", sort=False)]
    parts = ([part for part in parts if len(part) > 1] or parts)[:MOST_PANELS]
    figure, axes = panels(len(parts), columns=2 + (len(parts) != 4), height=2.5)
    series: dict[str, int] = {}
    for panel, means in zip(axes, parts, strict=True):
        people = effects.people[effects.people["parameter"] == means["parameter"].iloc[0]]
        _draw_cells(panel, means, people, series)
    handles = {
        name: h
        for panel in axes
        for h, name in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    if handles:
        figure.set_figheight(figure.get_figheight() + 0.2 * np.ceil(len(handles) / 2))
        figure.legend(
            handles.values(),
            handles,
            loc="outside upper center",
            ncols=2,
            frameon=False,
            fontsize=8,
        )
    return with_caveats(figure, results)


def _draw_cells(
    panel: Axes, means: pd.DataFrame, people: pd.DataFrame, series: dict[str, int]
) -> None:
    """The factor with the most levels runs along the axis. The others' cells are coloured lines."""
    levels = pd.DataFrame(list(map(dict, means["cell"])))
    along = levels.nunique().idxmax() if levels.shape[1] else ""
    ticks = sorted(levels[along].unique()) if along else [""]

    def line_of(cell: Cell) -> str:
        return ", ".join(
            f"{f.replace('_', ' ')} {level_name(level)}" for f, level in cell if f != along
        )

    lines = list(dict.fromkeys(map(line_of, means["cell"])))
    for number, name in enumerate(lines):
        shift, k = 0.5 * ((number + 0.5) / len(lines) - 0.5), series.setdefault(name, len(series))
        own, theirs = (t[t["cell"].map(line_of) == name] for t in (means, people))
        x, their_x = (
            t["cell"].map(lambda c: ticks.index(dict(c).get(along, ""))) + shift
            for t in (own, theirs)
        )
        style: dict[str, Any] = {"color": COLOURS[k % len(COLOURS)]}
        paths = theirs.assign(x=their_x).pivot(index="x", columns="participant", values="estimate")
        panel.plot(
            paths.index,
            paths,
            ".-",
            alpha=min(0.25, 8 / paths.shape[1]),
            linewidth=0.5,
            markersize=3,
            **style,
        )
        errors = np.abs(own[["low", "high"]].to_numpy().T - own["estimate"].to_numpy())
        style |= {"marker": MARKERS[k % len(MARKERS)], "markeredgecolor": "white", "zorder": 4}
        panel.errorbar(
            x, own["estimate"], errors, linewidth=1.6, label=literal(name, 50) or None, **style
        )
    is_long = sum(len(level_name(tick)) for tick in ticks) > 24
    panel.set_xticks(
        range(len(ticks)), [literal(level_name(tick), 14) for tick in ticks], rotation=45 * is_long
    )
    panel.set_xlim(-0.5, len(ticks) - 0.5)
    panel.set_xlabel(parameter_name(str(along)), size=9)
    panel.set_ylabel(parameter_name(means["parameter"].iloc[0]), size=9)
    if means["scale"].iloc[0] == "log" and people["estimate"].max() > 4 * people["estimate"].min():
        panel.set_yscale("log")
        panel.yaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)),
            major_formatter="{x:g}",
            minor_formatter=NullFormatter(),
        )


def plot_links(results: Results, links: pd.DataFrame | None = None) -> Figure:
    """The first model's headline correlations with 95% intervals, from `relate` or from the fit."""
    links = results.wmc if links is None else links
    if links is not None:
        links = headline_links(links[links["sample"] == EVERYONE]).dropna(subset="r")
    if links is None or links.empty:
        raise InputError("There is no link to draw.")
    label = links["label"].iloc[0]
    links = links[links["label"] == label].head(MOST_LINKS)
    figure, [panel] = panels(1, height=0.4 + 0.2 * len(links))
    figure.set_figwidth(6.5)
    rows, colour = np.arange(len(links)), model_colour(results, label)
    names = links["parameter"].map(parameter_name) + " with " + links["score"].map(literal)
    levels = (
        links.loc[:, "label":"likelihood"]
        .iloc[:, 1:-1]
        .assign(group=links["group"].replace(EVERYONE, None))
    )
    names += [
        literal("".join(f", {level_name(v)}" for v in own if pd.notna(v)))
        for own in levels.to_numpy()
    ]
    panel.axvline(0, color="0.7", linewidth=0.8)
    panel.hlines(rows, links["r_low"], links["r_high"], color=colour)
    panel.plot(links["r"], rows, "o", color=colour, markersize=4.5)
    panel.set_yticks(rows, names, size=8)
    panel.set(
        ylim=(len(links) - 0.4, -0.6),
        xlim=(min(-1, links["r_low"].min()), max(1, links["r_high"].max())),
    )
    panel.set_xlabel(f"Correlation under {model_name(results, label)}", size=9)
    return with_caveats(figure, results)


def draw_agreement(results: Results, pairs: pd.DataFrame) -> Figure:
    """Each person's estimate from one part of their trials against that from another."""
    if pairs.empty:
        raise InputError("Nobody was fitted in two parts, so there is nothing to draw.")
    pairs = pairs[pairs["parts"] == pairs["parts"].iloc[0]]
    parts = list(pairs.groupby(["parameter", "scale"], sort=False))[:MOST_PANELS]
    figure, axes = panels(
        len(parts), columns=2 if len(parts) == 4 else 3 + (len(parts) > 9), height=2.1
    )
    for panel, ((name, scale), own) in zip(axes, parts, strict=True):
        middle = own["estimate_1"].mean()
        panel.axline((middle, middle), slope=1, color="0.75", linewidth=0.8)
        panel.scatter(
            own["estimate_1"], own["estimate_2"], 12, model_colour(results, own["label"].iloc[0])
        )
        panel.set_title(parameter_name(name) + f" ({scale})" * (scale != "linear"), size=8.5)
    first, second = literal(pairs["parts"].iloc[0].replace("_", " "), 60).rsplit(" and ", 1)
    label_axes(figure, f"Estimate in {first}", f"Estimate in {first.partition(':')[0]}: {second}")
    return with_caveats(figure, results)


def plot_recovery(study: Any) -> Figure:
    """For the first model of a `recover` study: reliability by length, power by sample size."""
    if study.parameters.empty:
        raise InputError("No parameter was recovered, so there is nothing to draw.")
    model = study.parameters["model"].iloc[0]
    recovered, power = (table[table["model"] == model] for table in (study.parameters, study.power))
    figure, (left, right) = panels(2, height=2.8)
    for k, (name, own) in enumerate(
        recovered.sort_values("n_trials").groupby("parameter", sort=False)
    ):
        style: dict[str, Any] = {
            "color": COLOURS[k % len(COLOURS)],
            "marker": MARKERS[k // len(COLOURS) % len(MARKERS)],
        }
        left.plot(
            own["n_trials"],
            own["true_reliability"],
            label=parameter_name(name),
            markersize=4,
            **style,
        )
    lengths, links = sorted(power["n_trials"].unique()), sorted(power["link"].unique())
    for (length, link), own in power.groupby(["n_trials", "link"]):
        style = {
            "color": COLOURS[lengths.index(length) % len(COLOURS)],
            "marker": MARKERS[links.index(link) % len(MARKERS)],
        }
        right.errorbar(
            own["n_people"],
            own["power"],
            own["power_se"],
            label=f"$r$ = {link:g}, {length:,} trials",
            markersize=4,
            **style,
        )
    left.set_xticks(recovered["n_trials"].unique())
    for panel, names in (left, ("Trials a person", "Reliability")), (right, ("People", "Power")):
        panel.set(xlabel=names[0], ylabel=names[1], ylim=(0, 1.02))
        if panel.has_data():
            panel.legend(frameon=False, fontsize=7)
    return with_caveats(figure, study.results)
