"""People whose mean errors are given exactly, so that each posterior is known by quadrature."""

from dataclasses import replace

import numpy as np
import pandas as pd

import fitwm
from fitwm.tasks.trials import Reading, Trials

PRIOR_SD, ERROR = 0.4, 0.075  # the standard error is that of one cell's mean
NOISE = np.array([-0.2, -0.05, 0.05, 0.2])
GUESS = 1.5  # a mean error at which someone is flagged as being at chance


class Mean(fitwm.ExactModel):
    name, task, summary = "mean", "colour", "Normal errors with a known SD"
    parameters = (
        fitwm.Parameter("bias", "mean", 0.0, (-3.0, 3.0), per_trial=True, prior=(0.0, PRIOR_SD)),
    )
    derived = (fitwm.Derived("ratio", "", "log", ("bias",), lambda v: np.exp(2 * v["bias"])),)
    batched = independent_trials = True

    def prepare(self, table):
        return table["error"].to_numpy()

    def log_p(self, data, values):
        return -(((data - values["bias"]) / (2 * ERROR)) ** 2) / 2

    def simulate(self, data, values, rng):
        return rng.normal(values["bias"], 2 * ERROR, len(data))


class Pair(Mean):
    """The second cell has a parameter of its own."""

    name, derived = "pair", ()
    parameters = (*Mean.parameters, replace(Mean.parameters[0], name="second"))
    batched = independent_trials = True
    columns = ("cell",)

    def prepare(self, table):
        return table["error"].to_numpy(), table["cell"].to_numpy()

    def log_p(self, data, values):
        return super().log_p(data[0], {"bias": np.where(data[1], values["second"], values["bias"])})

    def simulate(self, data, values, rng):
        return rng.normal(np.where(data[1], values["second"], values["bias"]), 2 * ERROR)


def uncorrelated(n_columns, n, seed):
    """Rows with a mean of 0, an SD of 1, and no correlation at all."""
    drawn = np.random.default_rng(seed).normal(size=(n, n_columns))
    return np.linalg.qr(drawn - drawn.mean(axis=0))[0].T * np.sqrt(n)


def people(**columns):
    table = pd.DataFrame(columns)
    return table.assign(participant=[f"{k:03}" for k in table.index])


def trials_of(means, **cells):
    """`means` is people x cells, with NaN where someone lacks one. `cells` describe the cells."""
    means = np.reshape(means, (len(means), -1))
    person, cell, trial = np.indices((*means.shape, len(NOISE))).reshape(3, -1)
    table = pd.DataFrame({"participant": [f"{k:03}" for k in person], "row": range(len(person))})
    table = table.assign(error=means[person, cell] + NOISE[trial], set_size=1, cell=cell)
    table = table.assign(**{name: np.array(values)[cell] for name, values in cells.items()})
    return Trials("colour", table.dropna(subset="error", ignore_index=True), Reading("simulated"))


def fit_means(means, formula=None, cells=None, model=Mean, **options):
    trials = trials_of(means, **cells or {})
    return fitwm.fit(trials, model(), formulas=formula, jobs=1, progress=False, **options)
