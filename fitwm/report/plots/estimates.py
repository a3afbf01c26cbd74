"""Plots of parameters: against scores, and between halves."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fitwm.errors import InputError
from fitwm.report.plots.drawing import (
    label_axes,
    literal,
    model_colour,
    model_name,
    panels,
    parameter_name,
    with_caveats,
)
from fitwm.results.results import Results
from fitwm.stats.regression.links import headline_links
from fitwm.stats.regression.questions import EVERYONE
from fitwm.wording import level_name

MOST_PANELS, MOST_LINKS = 12, 40
MARKERS = "osD^vP"


def plot_links(results: Results, links: pd.DataFrame | None = None) -> Figure:
    """The first model's headline correlations with 95% intervals, from `relate` or from the fit."""
    links = results.wmc if links is None else links
    if links is not None:
        links = links[links["sample"].eq(EVERYONE) & links["method"].ne("loading")]
        links = headline_links(links)
        links = links.dropna(subset="r") if links["r"].count() else links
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
    panel.set_yticks(rows, names + np.where(links["r"].isna(), " (no r)", ""), size=8)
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
        panel.set_title(
            parameter_name(name) + ("" if scale == "linear" else f" ({scale})"), size=8.5
        )
    first, second = literal(pairs["parts"].iloc[0].replace("_", " "), 60).rsplit(" and ", 1)
    label_axes(figure, f"Estimate in {first}", f"Estimate in {first.partition(':')[0]}: {second}")
    return with_caveats(figure, results)
