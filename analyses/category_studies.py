"""Does WMC go with L, with guessing, or with neither? Two public SHJ data sets.

python -m analyses.category_studies
"""

import numpy as np
import pandas as pd

import fitwm
from analyses import study_tables
from analyses.publish import RESULTS, put_figure, put_table, with_error

PAGE = "category-studies"
FILTER = "particle_filter"
RIVALS = ["ideal_bayes", "alcove", "gcm", "sustain"]
NUISANCE = ["leaf_prior", "determinism", "lapse"]
HELD_OUT = {"cv": True, "folds": 2}
REPETITION = {"params": {"repetition": (0, 1)}, "label": "repetition"}

LEWANDOWSKY = {
    "main": {"models": [FILTER, "single_particle", "guessing"], **HELD_OUT},
    "marginal": {"models": FILTER, "likelihood": "marginal", "label": "marginal"},
    "rivals": {"models": RIVALS, **HELD_OUT},
    "repetition": {"models": RIVALS, **REPETITION, **HELD_OUT},
    "ablations": {"models": ["no_resampling", "no_rejuvenation"]},
    "shared": {"models": FILTER, "share": NUISANCE, "label": "shared"},
}
NOSOFSKY = {
    "main": {"models": [FILTER, "single_particle", *RIVALS, "guessing"]},
    "repetition": {"models": RIVALS, **REPETITION},
}


def lewandowsky(variant: str) -> fitwm.Results:
    return fitwm.fit(
        "lewandowsky2011", out=RESULTS / f"lewandowsky-{variant}", **LEWANDOWSKY[variant]
    )


def nosofsky(variant: str) -> fitwm.Results:
    return fitwm.fit("nosofsky1994", out=RESULTS / f"nosofsky-{variant}", **NOSOFSKY[variant])


def halves() -> fitwm.Results:
    trials = fitwm.read("lewandowsky2011")
    trials["half"] = np.where(trials["type"].astype(int) % 2, "I, III, V", "II, IV, VI")
    return fitwm.fit(trials, FILTER, by="half", out=RESULTS / "lewandowsky-halves")


def quadrupled() -> fitwm.Results:
    people = fitwm.read("lewandowsky2011")["participant"].unique()[::3]
    out = RESULTS / "lewandowsky-effort"
    return fitwm.fit("lewandowsky2011", FILTER, participants=list(people), effort=4, out=out)


def simulation_check(usual: fitwm.Results, precise: fitwm.Results) -> pd.DataFrame:
    pairs = precise.fits.merge(usual.fits, on=["participant", "model"], suffixes=("", "_usual"))
    changes = {
        "log L": np.log(pairs["capacity_mean"] / pairs["capacity_mean_usual"]),
        "log-likelihood": pairs["log_lik"] - pairs["log_lik_usual"],
    }
    return pd.DataFrame(
        {
            "change with four times the simulations": name,
            "people": len(change),
            "mean": with_error(change.mean(), change.sem(), 3),
            "SD over people": f"{change.std():.2f}",
        }
        for name, change in changes.items()
    )


def main() -> None:
    fits = {variant: lewandowsky(variant) for variant in LEWANDOWSKY}
    comparable = [run for variant, run in fits.items() if variant != "marginal"]
    put_table(PAGE, "lewandowsky", study_tables.comparison(*comparable))
    put_table(PAGE, "nosofsky", study_tables.comparison(*map(nosofsky, NOSOFSKY)))

    filters = {name: fits[name] for name in ("main", "marginal", "shared")}
    links = fitwm.relate(list(filters.values()), method=["one_step", "pearson"])
    links = links[links["model"] == FILTER].replace({"label": {FILTER: "sequential"}})
    is_capacity = links["parameter"] == "n_particles"
    put_table(PAGE, "capacity", study_tables.links(links[is_capacity], "label", "sample", "method"))
    others = study_tables.links(links[~is_capacity], "label", "parameter", "sample")
    put_table(PAGE, "nuisance", others.drop(columns="slope"))
    rows = [study_tables.capacities(name, run, FILTER) for name, run in filters.items()]
    put_table(PAGE, "estimates", pd.DataFrame(rows).replace({"fit": {"main": "sequential"}}))

    put_table(PAGE, "reliability", pd.DataFrame([study_tables.reliability("L", halves())]))
    put_table(PAGE, "simulations", simulation_check(fits["main"], quadrupled()))
    put_figure(fitwm.plots.plot_capacity(fits["main"]), "lewandowsky-capacity")
    put_figure(fitwm.plots.plot_learning_curves(fits["main"]), "lewandowsky-curves")


if __name__ == "__main__":
    main()
