"""Plots of each person's capacity: its likelihood profile, and its link with a score."""

from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from fitwm.errors import InputError
from fitwm.inference.maximum.profile import INTERVAL_DROP
from fitwm.report.plots.drawing import (
    PAGE_WIDTH,
    label_axes,
    literal,
    model_colour,
    panels,
    parameter_name,
    with_caveats,
)
from fitwm.report.tables.numbers import Rounding, choose_roundings
from fitwm.results.results import Results
from fitwm.stats.regression.links import (
    HIERARCHICAL,
    Request,
    headline_links,
    level_column,
    relate_to_scores,
)
from fitwm.stats.regression.people import gather
from fitwm.stats.regression.questions import EVERYONE
from fitwm.stats.variants import Variant, choose_variants, has_flag
from fitwm.wording import level_name

DEEPEST_DROP = 10.0  # nats; a rung further below the best is drawn at this depth
MOST_PROFILES = 240
MOST_SCORES = 12
MARGIN = 1.2  # the factor by which the axis reaches past the ladder


def plot_capacity(
    results: Results,
    scores: pd.DataFrame | None = None,
    score: str | None = None,
    label: str | None = None,
) -> Figure:
    """Capacities with 95% intervals against each score, and the headline regression's line.

    `scores` defaults to those given to `fit`; without any, people are ranked by capacity. `label`
    chooses the model, by default the best with a capacity.
    """
    variant = _with_capacity(results, label)
    assert variant.capacity
    links = results.wmc if scores is None else None
    scores = results.data.scores if scores is None else scores
    if scores is None and score is None:
        figure, [panel] = panels(1, height=2.8)
        fits = _capacities(variant).sort_values("estimate")
        _draw_people(panel, variant, fits, pd.Series(range(1, len(fits) + 1), fits.index))
        panel.set_xticks([])
        label_axes(figure, "People, in order of capacity", _axis_name(variant))
        return with_caveats(figure, results)

    if scores is not None:
        scores = scores.astype({"participant": str})
    chosen = [] if score is None else [score]
    values = gather(results.data, scores, score=chosen or None).scores
    if links is None or not set(values) <= set(links["score"]):
        method = "one_step" if variant.lacks_population or variant.lacks_model else HIERARCHICAL
        request = Request(score=chosen, parameter=[variant.capacity], method=[method])
        links = relate_to_scores([variant], scores, request)
    wanted = {"label": variant.label, "parameter": variant.capacity, "sample": EVERYONE}
    links, people = (
        headline_links(links[links[list(wanted)].eq(pd.Series(wanted)).all(axis=1)]),
        _capacities(variant),
    )
    groups = list(people.groupby(variant.by)) if variant.by else [((), people)]
    cells = [(name, *group) for name in values.columns[:MOST_SCORES] for group in groups]
    figure, axes = panels(len(cells), columns=2 if len(cells) < 5 else 3, height=2.7, sharey=True)
    for panel, (name, levels, fits) in zip(axes, cells, strict=True):
        x = fits["participant"].map(values[name])
        _draw_people(panel, variant, fits, x)
        own = links[links["score"] == name]
        for column, level in zip(variant.by, levels, strict=True):
            own = own[own[level_column(column)] == level]
        title = [literal(f"{c} = {level_name(v)}") for c, v in zip(variant.by, levels, strict=True)]
        title += [_draw_line(panel, link, x) for _, link in own.dropna(subset="slope").iterrows()]
        panel.set_title("\n".join(title), size=8)
        panel.set_xlabel(literal(name), size=10)
    label_axes(figure, "", _axis_name(variant))
    return with_caveats(figure, results)


def plot_profiles(results: Results, label: str | None = None) -> Figure:
    """Each person's log-likelihood over capacity, relative to their best, in order of capacity.

    The dotted line is 1.92 below the best. Of more than 240 fits, an even selection is drawn.
    """
    variant = _with_capacity(results, label)
    keys = ["participant", *variant.by]
    fits = variant.fits.sort_values("capacity_mean", kind="stable")
    fits = fits.iloc[
        np.linspace(0, len(fits) - 1, min(len(fits), MOST_PROFILES)).round().astype(int)
    ]
    wide = variant.profiles.pivot(index=keys, columns="capacity", values="log_lik")
    wide = wide.loc[fits.set_index(keys).index]
    drops = wide.rsub(wide.max(axis=1), axis=0).clip(upper=DEEPEST_DROP).to_numpy()
    colour = model_colour(results, variant.key)
    rungs = np.log(wide.columns.to_numpy(float))

    # One set of axes holds every person's cell: hundreds of real axes take a minute to draw.
    n_rows = ceil(len(fits) / (4 if len(fits) <= 16 else 8))
    n_columns = ceil(len(fits) / n_rows)
    cell_width = min(PAGE_WIDTH / n_columns, 3.0)
    figure, [panel] = panels(1)
    figure.set_size_inches(max(cell_width * n_columns, 4.0), 0.7 + n_rows * cell_width * 0.75)
    row, column = np.divmod(np.arange(len(fits)), n_columns)
    across, tall = 0.76 * (rungs - rungs[0]) / np.ptp(rungs), 0.62 / DEEPEST_DROP
    x, y = column[:, None] + across, -row[:, None] - drops * tall
    corners = np.column_stack([column, -row])[:, None]
    floor, cut = -DEEPEST_DROP * tall, -INTERVAL_DROP * tall
    frames = corners + np.array([[0, 0], [0, floor], [across[-1], floor]])
    cuts = corners + np.array([[0, cut], [across[-1], cut]])
    panel.add_collection(LineCollection(list(frames), colors="0.7", linewidths=0.6))
    panel.add_collection(LineCollection(list(cuts), colors="0.5", linewidths=0.6, linestyles=":"))
    panel.add_collection(
        LineCollection(list(np.stack([x, y], axis=2)), colors=colour, linewidths=1)
    )
    panel.plot(x.ravel(), y.ravel(), "o", color=colour, markersize=1.5 * min(cell_width + 0.2, 2))
    size = 8 if n_columns <= 4 else 6.5
    for names, left, top in zip(fits[keys].to_numpy(), column, -row, strict=True):
        name = literal(", ".join(map(level_name, names)), int(cell_width * 105 / size))
        panel.text(left, top + 0.06, name, size=size, in_layout=False)
    ticked = np.unique([0, len(rungs) // 2, len(rungs) - 1])
    panel.set_xticks(
        x[:n_columns, ticked].ravel(), [f"{n:g}" for n in wide.columns[ticked]] * n_columns
    )
    depths = (np.array([0, floor]) - np.arange(n_rows)[:, None]).ravel()
    panel.set_yticks(depths, ["0", Rounding(0).text(-DEEPEST_DROP)] * n_rows)
    panel.set(xlim=(-0.03, n_columns - 0.12), ylim=(1 - n_rows + floor - 0.03, 0.25))
    panel.tick_params(length=0, labelsize=size)
    panel.spines[:].set_visible(False)
    label_axes(figure, _axis_name(variant), "Relative log-likelihood")
    return with_caveats(figure, results)


def _with_capacity(results: Results, label: str | None) -> Variant:
    variants = {v.label: v for v in choose_variants([results], ()) if v.capacity}
    if not variants or (label is not None and label not in variants):
        known = ", ".join(variants) or "none"
        raise InputError(
            f"This plot needs a model with a capacity for each person. Found: {known}."
        )
    return variants[label] if label else next(iter(variants.values()))


def _axis_name(variant: Variant) -> str:
    return f"{parameter_name(variant.capacity or '')} (log scale)"


def _capacities(variant: Variant) -> pd.DataFrame:
    """Each fit with its `estimate`, `low` and `high`: pooled, or else from its profile."""
    fits, pooled = variant.fits, variant.results.parameters
    if variant.lacks_population or pooled is None:
        return fits.assign(
            estimate=fits["capacity_mean"], low=fits["capacity_low"], high=fits["capacity_high"]
        )
    keys = ["participant", *variant.by, "label"]
    return fits[[*keys, "flags"]].merge(pooled[pooled["parameter"] == variant.capacity], on=keys)


def _draw_people(panel: Axes, variant: Variant, fits: pd.DataFrame, x: pd.Series) -> None:
    """An interval that reaches the top rung ends in an arrow, since it may go on."""
    ladder, colour = variant.specification["ladder"], model_colour(variant.results, variant.key)
    is_open, alpha = fits["high"] >= ladder[-1], 0.6 if len(fits) < 40 else 0.3
    top = fits["high"] * np.where(is_open, MARGIN**0.6, 1)
    panel.vlines(x, fits["low"], top, color=colour, linewidth=0.8, alpha=alpha)
    panel.scatter(x[is_open], top[is_open], 18, colour, marker="^", alpha=alpha + 0.3, linewidths=0)
    faces = np.where(has_flag(fits, "at_chance"), "white", colour)
    panel.scatter(x, fits["estimate"], 16, faces, edgecolors=colour, linewidths=0.8, zorder=3)
    panel.set(ylim=(ladder[0] / MARGIN, ladder[-1] * MARGIN), yscale="log")
    ticks = ladder[:: -ceil(len(ladder) / 12)]
    panel.set_yticks(ticks, [f"{rung:g}+" if rung == ladder[-1] else f"{rung:g}" for rung in ticks])
    panel.minorticks_off()


def _draw_line(panel: Axes, link: pd.Series, x: pd.Series) -> str:
    """Draw the regression, and return it in words."""
    ends, (bottom, top) = np.linspace(x.min(), x.max()), panel.get_ylim()
    line = np.exp(link["intercept"] + link["slope"] * ends)
    panel.plot(ends, line.clip(bottom * MARGIN, top / MARGIN), color="black", zorder=4)
    numbers = link[["slope", "ci_low", "ci_high"]]
    slope, low, high = map(choose_roundings(numbers.to_frame().T, "own")[0].text, numbers)
    p = Rounding(3, "p").text(link["p"])
    return f"$b$ = {slope} [{low}, {high}], $p$ {p if p[0] in '<>' else f'= {p}'}"
