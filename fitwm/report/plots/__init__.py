"""Every plot, as `fitwm.plots`. Each returns a Matplotlib figure: save it with `savefig`."""

import numpy as np
from matplotlib.figure import Figure

from fitwm.errors import InputError
from fitwm.report.plots.behaviour import (
    plot_context_sensitivity,
    plot_error_distributions,
    plot_errors,
    plot_learning_curves,
    plot_statistic,
)
from fitwm.report.plots.capacity import plot_capacity, plot_profiles
from fitwm.report.plots.drawing import model_colour, model_name, panels, with_caveats
from fitwm.report.plots.effects import draw_effects, plot_effects
from fitwm.report.plots.estimates import draw_agreement, plot_links
from fitwm.report.plots.recovery import plot_recovery
from fitwm.report.plots.strategies import plot_strategies
from fitwm.results.results import Results
from fitwm.stats.comparison.table import compare_models

__all__ = [
    "draw_agreement",
    "draw_effects",
    "plot_capacity",
    "plot_comparison",
    "plot_context_sensitivity",
    "plot_effects",
    "plot_error_distributions",
    "plot_errors",
    "plot_learning_curves",
    "plot_links",
    "plot_profiles",
    "plot_recovery",
    "plot_statistic",
    "plot_strategies",
]


def plot_comparison(results: Results, criterion: str | None = None) -> Figure:
    """Each model's distance from the best with its standard error, and whom it fits best."""
    table = results.comparison
    if table is None or (criterion and table["criterion"].ne(criterion).any()):
        table = compare_models([results], criterion=criterion)
    if (table := table.dropna(subset="aic")).empty:
        raise InputError("No fit succeeded, so there is nothing to compare.")
    criterion = table["criterion"].iloc[0]
    column = "log_evidence" if criterion == "evidence" else criterion
    figure, (distance, winners) = panels(
        2, height=0.28 * len(table), sharey=True, width_ratios=(2, 1)
    )
    rows, people = np.arange(len(table)), table["n_people"].iloc[0]
    delta, error = (table[f"delta_{column}{end}"].abs().fillna(0) / people for end in ("", "_se"))
    distance.axvline(0, color="0.7", linewidth=0.8)
    colours = [model_colour(results, label) for label in table["label"]]
    distance.hlines(rows, delta - error, delta + error, colours)
    distance.scatter(delta, rows, 22, colours, zorder=3)
    distance.set_yticks(rows, [model_name(results, label) for label in table["label"]], size=9)
    distance.set_ylim(len(table) - 0.4, -0.6)
    stretched = delta.max() > 20 * max(delta[delta > 0].min(), 1)  # a hopeless model hides the rest
    if stretched:
        distance.set_xscale("symlog", linthresh=1, linscale=0.5)
        distance.xaxis.set_major_formatter("{x:g}")
        distance.set_xlim(min((delta - error).min(), 0) * 1.2 - 0.3, (delta + error).max() * 1.5)
    scale = ", log scale above 1" if stretched else ""
    name = "Log evidence" if criterion == "evidence" else column.upper()
    distance.set_xlabel(f"{name} behind the best, per person{scale}", size=9)
    counts = table[f"n_best_{criterion}"]
    bars = winners.barh(rows, counts, 0.6, color=colours)
    winners.bar_label(bars, [f"{round(count, 1):g}" for count in counts], padding=2, size=8)
    winners.set_xticks([0, people])
    winners.set_xlim(0, people * 1.12)
    winners.set_xlabel("People fitted best", size=9)
    return with_caveats(figure, results)
