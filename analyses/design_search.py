"""Which trials measure a capacity best, when every other parameter is free too?

Each design is screened on the same few simulated people, who are like the model's stored
population. A person's Fisher information and the population's covariance give a normal posterior,
and the share of the capacity's variance that it removes is the expected reliability. This ranks
designs. `analyses.planning` confirms the chosen one by fitting.

python -m analyses.design_search [L | R | K ...]
"""

import sys

import numpy as np
import pandas as pd

import fitwm
from analyses.publish import put_table, with_error
from fitwm.commands.cohorts import trials_of_task
from fitwm.design.design import Design
from fitwm.design.specification import specify
from fitwm.design.units import split_into_units
from fitwm.inference.likelihood import Likelihood
from fitwm.simulation.cohorts import TRUE, simulate_cohort
from fitwm.simulation.people import Drawn
from fitwm.simulation.populations import population_for

N_PEOPLE, EFFORT = 16, 0.25
STEP = 0.5  # of a parameter's SD between people, to either side; at least one rung of a capacity


def probe(taught: int, probes: int, rounds: int, **options) -> tuple[str, dict]:
    return "rule_probe", {"taught": taught, "probes": probes, "rounds": rounds, **options}


SEARCHES = {
    "L": (
        "forgetful_filter",
        [
            ("shj", {"blocks": 8}),
            probe(4, 12, 3),
            *(probe(2, probes, 1) for probes in (6, 12)),
            *(probe(4, probes, 1) for probes in (6, 12)),
            probe(2, 6, 3),
            probe(4, 6, 3),
            probe(8, 12, 2),
            probe(2, 8, 3, probed="all"),
            *(probe(2, 4, rounds, features=2) for rounds in (1, 3)),
            probe(2, 6, 3, ambiguous=2),
            *(probe(2, 6, 3, shift=shift) for shift in ("narrow", "reverse")),
        ],
    ),
    "R": (
        "svgp",
        [
            ("colour", {"n_trials": 240, "set_sizes": sizes, "locations": placed})
            for sizes, placed in [
                *((sizes, True) for sizes in ([*range(1, 9)], [1, 2, 3], [1, 4, 8], [4, 6, 8])),
                ([*range(1, 9)], False),
            ]
        ],
    ),
    "K": (
        "fixed_capacity",
        [
            ("change", {"n_trials": 240, "set_sizes": sizes, "probe": kind})
            for kind in ("single", "whole")
            for sizes in ([2, 4, 6, 8], [2, 5, 8], [2, 6], [4, 6], [2, 8], [4, 6, 8])
        ],
    ),
}


def information(likelihood: Likelihood, x: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """From each trial's slopes. Two independent simulations keep their noise out of the product."""
    rng, (low, high) = likelihood.rng(), (np.tile(x, (len(x), 1)) for _ in range(2))
    for k, axis in enumerate(likelihood.coded.axes):
        low[k, k], high[k, k] = x[k] - STEP * sd[k], x[k] + STEP * sd[k]
        if axis.ladder:
            values = axis.value([low[k, k], x[k], high[k, k]])
            below, own, above = np.searchsorted(axis.ladder, values)
            rungs = min(below, own - 1), max(above, own + 1)
            low[k, k], high[k, k] = np.log(np.take(axis.ladder, rungs, mode="clip"))
    ends = np.r_[low, high]
    if likelihood.is_exact:
        log_p = np.stack([likelihood.log_p(ends)] * 2, axis=1)
    else:
        log_p = likelihood.runs(ends, rng, EFFORT, 2)
    # A change in probability over its mean, which a rare response cannot blow up as a log would.
    rise = 2 * np.tanh((log_p[len(x) :] - log_p[: len(x)]) / 2)
    first, second = (rise / np.diag(high - low)[:, None, None]).swapaxes(0, 1)
    values, vectors = np.linalg.eigh((first @ second.T + second @ first.T) / 2)
    return vectors * values.clip(0) @ vectors.T


def screen(model: str, task: str, options: dict, population=None, n: int = N_PEOPLE) -> np.ndarray:
    """Each person's expected reliability for the model's first parameter, its capacity."""
    template = trials_of_task(task, n, 1, options)
    [spec] = specify(model, template)
    population = population or population_for(fitwm.model(model)(), None)
    trials = simulate_cohort(Drawn(spec, {}, population), template, None)
    design, found = Design(spec, trials, split_into_units(trials, [])), []
    for unit in design.units:
        coded = design.coded(unit)
        names, truth = [column.name for column in coded.columns], coded.table.iloc[0]
        x = np.array([a.place(truth[TRUE + k]) for a, k in zip(coded.axes, names, strict=True)])
        weights = np.array([population.weights(name, {}) for name in names])
        prior = weights @ population.normal.covariance @ weights.T
        known = information(Likelihood(coded), x, np.sqrt(np.diag(prior)))
        found.append(1 - np.linalg.inv(known + np.linalg.inv(prior))[0, 0] / prior[0, 0])
    return np.array(found)


def search(capacity: str) -> pd.DataFrame:
    (model, designs), rows = SEARCHES[capacity], []
    for task, options in designs:
        found = screen(model, task, options)
        shown = (f"{name}={','.join(map(str, np.ravel(value)))}" for name, value in options.items())
        rows.append(
            [f"`{task}`", " ".join(shown), with_error(found.mean(), pd.Series(found).sem())]
        )
    table = pd.DataFrame(rows, columns=["task", "options", "expected reliability"])
    return table.sort_values("expected reliability", ascending=False)


if __name__ == "__main__":
    for capacity in sys.argv[1:] or SEARCHES:
        put_table("planning", f"search-{capacity}", search(capacity))
