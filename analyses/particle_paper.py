"""Redraws Figures 3 and 4 of Lloyd et al. (2017), with Monte Carlo error.

python -m analyses.particle_paper
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fitwm
from analyses.publish import put_figure, put_table, with_error

PAGE = "category-models"
LADDER = [1, 2, 5, 10, 20, 50, 100]
READINGS = {
    "literal": {"resampling": "multinomial", "n_moves": 1},
    "systematic, 5 moves": {"resampling": "systematic", "n_moves": 5},
}
N_SHJ_RUNS, N_KR_RUNS = 200, 400


def block_errors(n_particles: int) -> pd.DataFrame:
    """Run and type x block."""
    params = {"n_particles": n_particles}
    trials = fitwm.simulate("particle_filter", task="shj", n=N_SHJ_RUNS, params=params)
    wrong = trials["response"] != trials["category"]
    return wrong.groupby([trials[key] for key in ("participant", "type", "block")]).mean().unstack()


def learning_rates(errors: pd.DataFrame) -> pd.Series:
    """Each run's least-squares rate b in error = exp(-b (block - 1/2)) / 2, averaged over types."""
    rates = np.geomspace(0.01, 10, 400)
    curves = np.exp(-np.outer(rates, errors.columns.to_numpy(float) - 0.5)) / 2
    misfit = ((errors.to_numpy()[:, None] - curves) ** 2).sum(axis=2)
    return pd.Series(rates[misfit.argmin(axis=1)], errors.index).groupby("participant").mean()


def figure_3() -> None:
    errors = {n: block_errors(n) for n in LADDER}
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    *curve_axes, rate_axes = figure.subplots(1, 3)
    for axes, n in zip(curve_axes, (1, 100), strict=True):
        for kind, runs in errors[n].groupby("type"):
            axes.errorbar(runs.columns, runs.mean(), 1.96 * runs.sem(), label=f"Type {kind}")
        axes.set(title=f"L = {n}", xlabel="Block", ylabel="P(error)", ylim=(0, 0.6))
        axes.set_xticks(range(2, 13, 2))
    curve_axes[1].legend(frameon=False)
    rates = pd.DataFrame({n: learning_rates(runs) for n, runs in errors.items()})
    rate_axes.errorbar(LADDER, rates.mean(), 1.96 * rates.sem(), color="black")
    rate_axes.set(xlabel="Particles (L)", ylabel="Learning rate per block", xscale="log")
    put_figure(figure, "particle-paper-3")

    rows = []
    for n in (1, 20, 100):
        by_type = errors[n].mean(axis=1).groupby("type")
        cells = {f"Type {k}": with_error(runs.mean(), runs.sem(), 3) for k, runs in by_type}
        rows.append({"L": n, **cells, "rate": with_error(rates[n].mean(), rates[n].sem(), 3)})
    put_table(PAGE, "shj", pd.DataFrame(rows))


def shifts(reading: str, n_particles: int) -> pd.DataFrame:
    """Each run's change in context sensitivity, in the instructed direction."""
    params = {"n_particles": n_particles, **READINGS[reading]}
    trials = fitwm.simulate(
        "particle_filter", task="kr", n=2 * N_KR_RUNS, params=params, probabilities=True
    )
    tests = fitwm.context_sensitivity(trials, per_person=True, probabilities=True).dropna(
        subset="shift"
    )
    return tests.assign(reading=reading, L=n_particles)


def figure_4() -> None:
    runs = pd.concat(shifts(reading, n) for reading in READINGS for n in LADDER)
    figure = Figure(figsize=(12, 5.6), layout="constrained")
    for row, reading in zip(figure.subplots(2, 4, sharey="col"), READINGS, strict=True):
        for condition, these in runs[runs["reading"] == reading].groupby("condition"):
            for axes, measure in zip(row, ("shift", "switched"), strict=False):
                values = these.groupby("L")[measure]
                axes.errorbar(LADDER, values.mean(), 1.96 * values.sem(), label=condition)
            for axes, n in zip(row[2:], (20, 100), strict=True):
                edges = np.linspace(-0.225, 1.025, 26)
                axes.hist(these.loc[these["L"] == n, "shift"], edges, histtype="step")
                axes.set(title=f"L = {n}", xlabel="Change in CS", ylabel="Runs")
        row[0].set(title=reading, xlabel="Particles (L)", ylabel="Change in CS")
        row[1].set(title=reading, xlabel="Particles (L)", ylabel="P(switch)")
        row[0].legend(frameon=False)
    figure.supxlabel("Simulated, on a reconstruction of the unpublished stimuli", fontsize="medium")
    put_figure(figure, "particle-paper-4")

    cells = runs[runs["L"].isin([1, 20, 100])].groupby(["reading", "condition", "L"])
    table = cells.agg(
        **{
            "change in CS": ("shift", lambda runs: with_error(runs.mean(), runs.sem())),
            "no change": ("shift", lambda runs: f"{(runs.abs() < 0.01).mean():.2f}"),
            "P(switch)": ("switched", lambda runs: with_error(runs.mean(), runs.sem())),
        }
    )
    put_table(PAGE, "kr", table.reset_index())


if __name__ == "__main__":
    figure_3()
    figure_4()
