"""Models of Normal errors, whose maximum-likelihood estimates are known in closed form."""

from dataclasses import replace
from itertools import cycle

import numpy as np
import pandas as pd
from scipy.stats import norm

import fitwm
from fitwm.design.design import lay_out
from fitwm.design.specification import specify
from fitwm.design.units import split_into_units
from fitwm.models.contract import ExactModel, SimulatedModel
from fitwm.models.parameters import Parameter
from fitwm.tasks.trials import Reading, Trials

BIAS = Parameter("bias", "mean error", 0.0, (-2.0, 2.0), per_trial=True, prior=(0.0, 0.4))
SD = Parameter("sd", "spread", 0.5, (0.02, 3.0), log=True)


class Normal(ExactModel):
    name, task, summary = "normal", "colour", "Normal errors"
    parameters = (BIAS, SD)
    batched = independent_trials = True

    def prepare(self, table):
        return table["error"].to_numpy()

    def log_p(self, data, values):
        z = (data - values["bias"]) / values["sd"]
        return np.nan_to_num(-(z**2) / 2 - np.log(values["sd"] * np.sqrt(2 * np.pi)))

    def simulate(self, data, values, rng):
        return rng.normal(values["bias"], values["sd"], len(data))


class Plain(Normal):
    """As a user might write it: with no priors, and one set of values at a time."""

    parameters = (replace(BIAS, prior=None), SD)
    batched = independent_trials = False


class Averaged(SimulatedModel):
    """The mean of `n` noisy samples, plus motor noise of SD 0.2, integrated by simulation."""

    name, task, summary = "averaged", "colour", "Normal errors, simulated"
    parameters = (Parameter("n", "samples", 2, (1, 16), ladder=(1, 2, 4, 8, 16)), BIAS)

    def prepare(self, table):
        return table["error"].to_numpy()

    @staticmethod
    def exact(errors, n, bias):
        return norm.logpdf(errors, bias, np.sqrt(0.04 + 0.09 / n))

    def run(self, data, values, rng, effort):
        centres = rng.normal(
            values["bias"], 0.3 / values["n"] ** 0.5, (int(64 * effort), len(data))
        )
        density = np.exp(-((data - centres) ** 2) / 0.08).mean(axis=0) / np.sqrt(0.08 * np.pi)
        return lambda values: np.nan_to_num(np.log(density))

    def simulate(self, data, values, rng):
        return rng.normal(values["bias"], np.sqrt(0.04 + 0.09 / values["n"]), len(data))


class Collapsing(Averaged):
    """Small runs fall far short, and scatter widely, at 4 samples."""

    shortfalls = cycle([12, 30, 40])

    def run(self, data, values, rng, effort):
        log_p = self.exact(data, values["n"], values["bias"])
        if values["n"] == 4 and effort < 2:
            log_p[0] -= next(self.shortfalls)
        return lambda values: log_p


def cohort(*errors):
    people = [
        pd.DataFrame({"participant": f"p{index}", "error": these, "set_size": 1})
        .assign(half=lambda table: np.where(table.index < len(table) / 2, "early", "late"))
        .reset_index(names="row")
        for index, these in enumerate(errors)
    ]
    return Trials("colour", pd.concat(people, ignore_index=True), Reading("simulated"))


def fit_means(means, sd=0.3, n_trials=16, model=None, **options):
    """People whose errors have exactly these means. A row of means is one person's cells."""
    means = np.reshape(means, (len(means), -1))
    noise = norm.ppf((np.arange(n_trials) + 0.5) / n_trials, scale=sd)
    trials = cohort(*(np.add.outer(own, noise).ravel() for own in means))
    table = trials.table.assign(cell=trials.table["row"] // n_trials).dropna(subset="error")
    table["participant"] = table["participant"].str[1:].str.zfill(3)
    options = {"params": {"sd": sd}, "jobs": 1, "progress": False, **options}
    return fitwm.fit(replace(trials, table=table), model or Normal(), **options)


def coded_units(model, trials, **options):
    [spec] = specify(model, trials, **options)
    design = lay_out(spec, trials, [], {unit.key for unit in split_into_units(trials, [])})
    return list(map(design.coded, design.units))
