"""Chooses the constants of `svgp_joint` by likelihood. No score or age group is ever read.

Encoding is tuned on Bays et al. (2009) and on the neutral trials of the first 12 people in
Oberauer and Lin's (2017) retro-cue experiment, which has locations. Maintenance is tuned on all
trials of the first five. The defaults are the results, rounded.

python -m analyses.tune_svgp_joint encoding|maintenance
"""

import sys

import numpy as np
import optuna
from joblib import Parallel, delayed
from scipy.optimize import minimize
from scipy.special import logsumexp

from fitwm.models.colour.svgp.model import SvgpJoint
from fitwm.models.parameters import defaults
from fitwm.tasks.reading.read import read_trials

MODEL, RUNGS = SvgpJoint(), (4, 6, 10, 17)
READOUT = {"gain": 10.0, "confusion": 0.02, "lapse": 0.01}


def people(name: str, count: int) -> list:
    return [table for _, table in read_trials(name).table.groupby("participant", sort=False)][
        :count
    ]


def uncued(table):
    return table[table["cue"] == "neutral"].drop(columns=["cue", "cued_item"])


STAGES = {
    "encoding": (
        lambda: [*people("bays2009", 12), *map(uncued, people("oberauer_lin2017_cue", 12))],
        {
            "kernel_kappa": (0.7, 6),
            "sensory_sd": (0.03, 0.4),
            "noise_variance": (0.5, 40),
            "location_kappa": (1.5, 100),
            "location_sd": (0.03, 0.4),
            "encoding_rate": (0.003, 0.15),
            "certainty_power": (0.2, 1.5),
            "distance_falloff": (0.1, 3),
        },
    ),
    "maintenance": (
        lambda: people("oberauer_lin2017_cue", 5),
        {
            "natural_rate": (0.01, 0.5),
            "maintenance_rate": (0.002, 0.2),
            "temperature": (1e-7, 1e-2),
        },
    ),
}


def height(data, constants: dict) -> float:
    """One person's likelihood, at the best readout for each R, averaged over R."""
    values, point, peaks = defaults(MODEL.parameters) | constants, np.log([*READOUT.values()]), []
    for size in RUNGS:
        log_p = MODEL.run(data, values | {"n_inducing": size}, np.random.default_rng(1), 1)

        def loss(x, log_p=log_p):
            return -log_p(values | dict(zip(READOUT, np.exp(x), strict=True))).sum()

        options = {"eps": 1e-3, "ftol": 2e-5}
        found = minimize(loss, point, bounds=[(0, 5), (-7, 0), (-7, -0.5)], options=options)
        peaks.append(-found.fun)
    return logsumexp(peaks) - np.log(len(RUNGS))


def tune(stage: str, n_trials: int) -> None:
    tables, ranges = STAGES[stage]
    prepared = list(map(MODEL.prepare, tables()))

    def objective(trial):
        constants = {n: trial.suggest_float(n, *ends, log=True) for n, ends in ranges.items()}
        return sum(Parallel(-1)(delayed(height)(data, constants) for data in prepared))

    sampler = optuna.samplers.TPESampler(multivariate=True, seed=1)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial({n: defaults(MODEL.parameters)[n] for n in ranges})
    study.optimize(objective, n_trials)
    print(study.trials_dataframe(("value", "params")).nlargest(8, "value").to_string())


if __name__ == "__main__":
    tune(sys.argv[1], 150 if sys.argv[1] == "encoding" else 50)
