"""Which trials measure a capacity best, when every other parameter is free too?

Each design is screened on the same few simulated people, from `LEARNERS` or the model's stored
population. A person's Fisher information and the population's covariance give a normal posterior,
and the share of the capacity's variance that it removes is the expected reliability. This ranks
designs. `analyses.planning` confirms the chosen one by fitting.

python -m analyses.design_search [L | R | K ...]
"""

import sys

import numpy as np
import pandas as pd

from analyses.publish import put_table, with_error
from fitwm.commands.cohorts import trials_of_task
from fitwm.design.design import Design
from fitwm.design.layout import Layout
from fitwm.design.specification import Specification, specify
from fitwm.design.units import split_into_units
from fitwm.inference.gaussian import Gaussian
from fitwm.simulation.information import inform
from fitwm.simulation.people import Drawn
from fitwm.simulation.populations import Population, population_for

N_PEOPLE, EFFORT = {"forgetful_filter": 24, "svgp": 6, "fixed_capacity": 60}, 0.5
# Each parameter's median, and its SD between people on its own scale. They are not correlated.
LEARNERS = {
    **{"n_particles": (3, 0.9), "leaf_prior": (0.3, 1.0), "determinism": (1.6, 0.4)},
    **{"n_moves": (0.74, 1.1), "forgetting": (0.06, 0.8), "repetition": (0.05, 0.8)},
}


def people_of(spec: Specification) -> Population:
    if spec.model.name != "forgetful_filter":
        return population_for(spec.model, None)
    mean = [spec.axes[name].place(median) for name, (median, _) in LEARNERS.items()]
    normal = Gaussian(np.array(mean), np.diag([sd**2 for _, sd in LEARNERS.values()]))
    return Population("", "", [(name, spec.axes[name].scale, {}) for name in LEARNERS], normal)


def probe(taught: int, probes: int, rounds: int, **options) -> tuple[str, dict]:
    return "rule_probe", {"taught": taught, "probes": probes, "rounds": rounds, **options}


SEARCHES = {
    "L": (
        "forgetful_filter",
        [
            ("shj", {"blocks": 8}),
            *(probe(*lengths) for lengths in [(4, 12, 3), (8, 12, 2), (2, 6, 3), (1, 11, 4)]),
            *(probe(*lengths) for lengths in [(2, 18, 3), (2, 34, 2), (4, 36, 2), (2, 34, 1)]),
            probe(2, 16, 3, probed="all"),
            probe(2, 16, 3, features=2),
            probe(2, 18, 3, ambiguous=2),
            *(probe(2, 18, 3, shift=shift) for shift in ("narrow", "reverse")),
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


def screen(model: str, task: str, options: dict) -> np.ndarray:
    """Each person's expected reliability for the model's first parameter, its capacity."""
    trials = trials_of_task(task, 1, 1, options)
    [spec] = specify(model, trials, effort=EFFORT)
    population = people_of(spec)
    layout = Layout([Design(spec, trials, split_into_units(trials, []))])
    known = inform(Drawn(spec, {}, population), layout, N_PEOPLE[model]).information
    weights = np.array([population.weights(one.terms.parameter.name, {}) for one in layout.placed])
    prior = weights @ population.normal.covariance @ weights.T
    return 1 - np.linalg.inv(known + np.linalg.inv(prior))[:, 0, 0] / prior[0, 0]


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
