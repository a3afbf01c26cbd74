"""Whether the simulated models' intervals cover, and their links hold, over independent cohorts.

python -m analyses.calibration [MODEL ...]

Each cohort is simulated afresh, and fitted at the default effort with every default parameter free.
Finished cohorts are kept, so a rerun does only what is missing.
"""

import sys
import time
from unittest.mock import patch

import numpy as np
import pandas as pd

import fitwm
from analyses.publish import RESULTS, put_table
from fitwm.commands import fit as command
from fitwm.models.parameters import defaults
from fitwm.tasks.reading.read import read_trials

N_COHORTS, N_PEOPLE, LINK = 10, 10, 0.7
QUIET = {"jobs": 1, "progress": False}
COLOUR = {"task": "colour", "set_sizes": (2, 4, 6), "n_trials": 150}
# The task, and for each parameter: its median, and its SD on its own scale.
STUDIES = {
    "forgetful_filter": (
        {"task": "shj", "types": (1, 2, 4, 6), "blocks": 6},
        {
            "n_particles": (3, 0.9),
            "leaf_prior": (0.3, 1.0),
            "determinism": (1.6, 0.4),
            "n_moves": (0.74, 1.1),
            "forgetting": (0.03, 0.8),
            "repetition": (0.07, 0.7),
        },
    ),
    "svgp": (
        COLOUR,
        {
            "n_inducing": (3.3, 0.3),
            "gain": (14, 0.3),
            "certainty_power": (0.85, 0.15),
            "confusion": (0.03, 0.8),
            "lapse": (0.01, 0.8),
        },
    ),
    "svgp_joint": (
        COLOUR,
        {
            "n_inducing": (14, 0.4),
            "gain": (14, 0.3),
            "confusion": (0.03, 0.8),
            "lapse": (0.01, 0.8),
        },
    ),
}


def one_cohort(name: str, seed: int) -> pd.DataFrame:
    """A row for each parameter. The score goes with one, in turn, but never the capacity."""
    (task, usual), model, rng = STUDIES[name], fitwm.model(name)(), np.random.default_rng(seed)
    axes = {p.name: p.axis for p in model.parameters if p.name in usual}
    z = pd.DataFrame(rng.normal(size=(N_PEOPLE, len(usual))), columns=list(usual))
    truth = pd.DataFrame(
        {p: axes[p].value(axes[p].place(m) + sd * z[p]) for p, (m, sd) in usual.items()}
    )
    trials = read_trials(fitwm.simulate(name, n=N_PEOPLE, seed=seed, **task))
    for (_, own), values in zip(
        trials.table.groupby("participant"), truth.to_dict("records"), strict=True
    ):
        responses = model.simulate(model.prepare(own), defaults(model.parameters) | values, rng)
        trials.table.loc[own.index, "response" if task["task"] == "shj" else "error"] = responses
    (capacity, *others), rows = usual, []
    driver = others[seed % len(others)]
    score = LINK * z[driver] + np.sqrt(1 - LINK**2) * rng.normal(size=N_PEOPLE)
    scores = pd.DataFrame({"participant": trials.table["participant"].unique(), "score": score})
    formulas = [f"{p} ~ score" for p in usual]  # as `relate` has it
    # So `fit` need not sample the same model again for its own links.
    with patch.object(command, "relate_to_scores", return_value=pd.DataFrame()):
        results = fitwm.fit(trials, name, wmc=scores, formulas=formulas, seed=seed, **QUIET)
    link = results.population.set_index("parameter").loc[f"{capacity}:score"]
    for p, (median, sd) in usual.items():
        mean = axes[p].place(median) + (p == driver) * sd * LINK * score.mean()
        own, whole = (
            t[t["parameter"] == p].to_dict("list") for t in (results.parameters, results.population)
        )
        rows.append(
            {
                "model": name,
                "seed": seed,
                "parameter": p,
                "people": np.mean(
                    truth[p].between(np.array(own["low"]) - 1e-9, np.array(own["high"]) + 1e-9)
                ),
                "mean": whole["mean_low"][0] <= mean <= whole["mean_high"][0],
                "false_link": link["mean_low"] > 0 or link["mean_high"] < 0,
                "failed_check": bool(results.run["problems"]),
            }
        )
    return pd.DataFrame(rows)


def main() -> None:
    (folder := RESULTS / "calibration").mkdir(parents=True, exist_ok=True)
    for seed in range(1, N_COHORTS + 1):
        for name in sys.argv[1:] or STUDIES:
            if not (path := folder / f"{name}-{seed}.csv").exists():
                one_cohort(name, seed).to_csv(path, index=False)
                print(f"{path.stem}: {time.process_time():.0f} CPU-s so far", flush=True)
    cohorts = pd.concat(map(pd.read_csv, sorted(folder.glob("*.csv"))))
    rows = cohorts.groupby(["model", "parameter"], sort=False)
    table = rows["people"].mean().map("{:.0%}".format).rename("people covered").reset_index()
    put_table("recovery", "calibration", table)
    models = cohorts.groupby("model")
    each = cohorts.drop_duplicates(["model", "seed"]).groupby("model")
    totals = {
        "cohorts": each.size(),
        "population means covered": models["mean"].mean().map("{:.0%}".format),
        "false links with capacity": each["false_link"].sum(),
        "fits that failed a check": each["failed_check"].sum(),
    }
    put_table("recovery", "calibration-cohorts", pd.DataFrame(totals).reset_index())


if __name__ == "__main__":
    main()
