"""Prints the CPU seconds of one piece of work, in a way that every version of fitwm can run."""

import json
import sys
import time

import numpy as np
import pandas as pd

import fitwm
from fitwm.models.registry import get_model

N_PARTICLES, N_LEARNERS = 16, 128  # both versions simulate this many at an effort of 1
QUIET = {"jobs": 1, "progress": False}


def seconds(work, *arguments, **options) -> float:
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def trees() -> float:
    """For one particle on one trial of knowledge restructuring."""
    table = fitwm.fit("data/kr.csv", "guessing", participants="sim001", **QUIET).data.table
    model, rng = get_model("particle_filter"), np.random.default_rng(1)
    values = {p.name: p.default for p in model.parameters} | {"n_particles": N_PARTICLES}
    table = table[table["participant"] == "sim001"]
    data = model.prepare(table)
    best = min(seconds(model.run_once, data, values, rng, 1.0) for _ in range(60))
    return best / (N_PARTICLES * N_LEARNERS * table["category"].count())


def exemplars(model: str, params: str) -> float:
    """One simulated person, who learns a diagonal boundary."""
    rng = np.random.default_rng(1)
    x, y = rng.random((2, 1000))
    lead = (x - y) * 12 * (1 - np.exp(-np.arange(1000) / 150)) + rng.logistic(size=1000)
    trials = pd.DataFrame({"participant": "p", "feature_x": x, "feature_y": y})
    trials = trials.assign(category=(x > y).astype(int), response=(lead > 0).astype(int))
    fitwm.fit(trials.head(30), model, **QUIET)  # compiles
    return seconds(fitwm.fit, trials, model, params=json.loads(params), **QUIET)


if __name__ == "__main__":
    print(trees() if sys.argv[1] == "trees" else exemplars(*sys.argv[1:]))
