"""One person's rules or attention over time, above their errors."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitwm.errors import InputError
from fitwm.report.plots.drawing import COLOURS, PAGE_WIDTH, literal, model_name, with_caveats
from fitwm.results.results import Results
from fitwm.tasks.choices import hits
from fitwm.tasks.registry import TASKS

MOST_PROBLEMS, MOST_RULES, WINDOW = 6, 4, 8


def plot_strategies(
    results: Results, table: pd.DataFrame, participant: str | None = None, label: str | None = None
) -> Figure:
    """`table` is what `strategies` returned. By default, its first person and model are drawn."""
    for column, wanted in {"label": label, "participant": participant}.items():
        table = (
            table[table[column] == str(wanted or table[column].iloc[0])] if len(table) else table
        )
    if table.empty:
        raise InputError("The table has no trials of that participant and model.")
    task = TASKS[results.data.task]
    trials = table[["participant", "row"]].merge(results.data.table)
    table = table.assign(error=1 - hits(trials[task.outcome], trials[task.answer_key]))
    problems = list(table.groupby(task.sequence, sort=False))[:MOST_PROBLEMS]
    n_columns, has_rules = min(len(problems), 2), table["rule"].notna().any()
    n_rows = -(-len(problems) // n_columns)
    figure = Figure((PAGE_WIDTH, 0.4 + n_rows * (2.0 + 1.3 * has_rules)), layout="constrained")
    cells = figure.subfigures(n_rows, n_columns, squeeze=False).flat
    for cell, (name, own) in zip(cells, problems, strict=False):
        *rules, uses, errors = cell.subplots(2 + has_rules, sharex=True)
        for panel in rules:
            _draw_rules(panel, own, 110 // n_columns)
        _draw_uses(uses, own)
        _draw_errors(errors, own)
        cell.suptitle(literal(f"Problem {name}"), size=9)
        for panel in cell.axes:
            panel.spines[["top", "right"]].set_visible(False)
            panel.tick_params(labelsize=7)
    first = table.iloc[0]
    figure.suptitle(
        f"Participant {literal(first['participant'])}, under {model_name(results, first['label'])}",
        size=10,
    )
    return with_caveats(figure, results)


def _draw_rules(panel: Axes, own: pd.DataFrame, width: int) -> None:
    """The likeliest rule's probability, coloured by which rule it is."""
    main = own.groupby("rule", sort=False)["p_rule"].sum().nlargest(MOST_RULES).index
    edges = np.r_[own["position"].iloc[0] - 0.5, own["position"] + 0.5]
    panel.stairs(own["p_rule"], edges, fill=True, color="0.8")
    for rule, colour in zip((r for r in own["rule"].unique() if r in main), COLOURS, strict=False):
        words = fill(literal(rule, 2 * width), width + 10)
        panel.stairs(
            own["p_rule"].where(own["rule"] == rule, 0), edges, fill=True, color=colour, label=words
        )
    panel.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        borderaxespad=0,
        frameon=False,
        fontsize=6,
        handlelength=1,
    )
    panel.set_ylim(0, 1)
    panel.set_ylabel("P(rule)", size=8)


def _draw_uses(panel: Axes, own: pd.DataFrame) -> None:
    uses = own.filter(regex="^uses_").dropna(axis=1, how="all")
    extent = (
        own["position"].iloc[0] - 0.5,
        own["position"].iloc[-1] + 0.5,
        uses.shape[1] - 0.5,
        -0.5,
    )
    panel.imshow(
        uses.T, "Greys", vmin=0, vmax=1, aspect="auto", extent=extent, interpolation="nearest"
    )
    panel.set_yticks(
        range(uses.shape[1]), [literal(name.removeprefix("uses_"), 12) for name in uses]
    )
    panel.set_ylabel("Feature in use\n(black = 1)", size=8)


def _draw_errors(panel: Axes, own: pd.DataFrame) -> None:
    panel.vlines(own.loc[own["error"] == 1, "position"], 0.9, 1.05, color="black", linewidth=0.6)
    panel.plot(
        own["position"],
        own["error"].rolling(WINDOW, 1, center=True).mean(),
        color="black",
        linewidth=1,
    )
    panel.set_ylim(-0.03, 1.05)
    panel.set_ylabel("Errors", size=8)
    panel.set_xlabel("Trial", size=8)
