"""Times one piece of work, in a way that every version of fitwm can run."""

import json
import sys
import time

import numpy as np

import fitwm
from fitwm.models.registry import get_model

N_PARTICLES = 16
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
    return best / (N_PARTICLES * model.n_learners(values, 1.0) * table["category"].count())


def fit(model: str, data: str, step: int, options: dict) -> dict:
    people = list(fitwm.read(data)["participant"].unique())
    options["params"] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in options.get("params", {}).items()
    }
    first = fitwm.read(data).query("participant == @people[0]").head(60)
    fitwm.fit(first, model, effort=0.1, **options, **QUIET)  # compiles
    start = time.process_time()
    results = fitwm.fit(data, model, participants=people[::step], **options, **QUIET)
    return {
        "seconds": time.process_time() - start,
        "evidence": results.comparison["log_evidence"].item(),
        "maxima": results.fits.sort_values("participant")["log_lik"].tolist(),
    }


if __name__ == "__main__":
    name, *arguments = json.loads(sys.argv[1])
    print(json.dumps({"trees": trees, "fit": fit}[name](*arguments)))
