"""Plots of a recovery study: reliability, power and calibration."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from fitwm.errors import InputError
from fitwm.report.plots.drawing import COLOURS, literal, panels, parameter_name, with_caveats
from fitwm.report.plots.estimates import MARKERS
from fitwm.stats.checks.power import ALPHA

LEVELS = {"mean": "Means", "sd": "SDs", "person": "People"}


def plot_recovery(study: Any) -> Figure:
    """For a study's first model: reliability by length, power by sample size, and calibration."""
    if study.parameters.empty:
        raise InputError("No parameter was recovered, so there is nothing to draw.")
    model = study.parameters["model"].iloc[0]
    recovered, power, ranks = (
        table[table["model"] == model] for table in (study.parameters, study.power, study.ranks)
    )
    levels = list(ranks.groupby("level", sort=False))
    figure, (left, right, *others) = panels(2 + len(levels), height=2.8)
    names = recovered.sort_values("n_trials").groupby("parameter", sort=False)
    for k, (name, own) in enumerate(names):
        label, style = parameter_name(name), _style(k, k // len(COLOURS))
        left.plot(own["n_trials"], own["true_reliability"], label=label, **style)
    lengths, tests = sorted(power["n_trials"].unique()), power.apply(_test, axis=1)
    for (length, test), own in power.groupby(["n_trials", tests]) if len(power) else ():
        style = _style(lengths.index(length), list(tests.unique()).index(test))
        label = f"{test}, {length:,} trials"
        right.errorbar(own["n_people"], own["power"], own["power_se"], label=label, **style)
    left.set_xticks(recovered["n_trials"].unique())
    for panel, (x, y) in (left, ("Trials a person", "Reliability")), (right, ("People", "Power")):
        panel.set(xlabel=x, ylabel=y, ylim=(0, 1.02))
        if panel.has_data():
            panel.legend(frameon=False, fontsize=7)
    for panel, (level, own) in zip(others, levels, strict=True):
        _draw_ranks(panel, own)
        panel.set_title(f"Calibration: {LEVELS[level]}", size=9)
    return with_caveats(figure, study.results)


def _style(colour: int, marker: int) -> dict[str, Any]:
    return {
        "color": COLOURS[colour % len(COLOURS)],
        "marker": MARKERS[marker % len(MARKERS)],
        "markersize": 4,
    }


def _test(row: pd.Series) -> str:
    if row["test"] == "link":
        return f"$r$ = {row['link']:g}"
    return f"{literal(row['parameter'])} = {row['effect']:g}"


def _draw_ranks(panel: Axes, ranks: pd.DataFrame) -> None:
    """Each line of a right fit stays wholly inside the grey band 95% of the time."""
    x, reach = np.linspace(0, 1, 201), stats.kstwo.isf(ALPHA, ranks["cohort"].nunique())
    panel.fill_between(x, np.maximum(-reach, -x), np.minimum(reach, 1 - x), color="0.9")
    for k, (name, own) in enumerate(ranks.groupby("parameter", sort=False)["rank"]):
        excess = stats.ecdf(own).cdf.evaluate(x) - x
        panel.plot(x, excess, color=COLOURS[k % len(COLOURS)], label=parameter_name(name))
    panel.set(xlabel="Rank of the truth", ylabel="Share below, less its due")
    if ranks["parameter"].nunique() <= len(COLOURS):
        panel.legend(frameon=False, fontsize=7)
