"""One person's whole fit beside PyBADS driving the same likelihood.

PyBADS runs in its mode for noisy objectives, otherwise with its defaults, on the same scales and
bounds. Searching the capacity with the other parameters, it gives one optimum. `fit` gives the
whole profile, for which PyBADS must search once at each rung, so the filter is timed both ways.
All optima are then scored on fresh seeds.
"""

import time

import numpy as np
import pandas as pd
from pybads import BADS

import fitwm
from fitwm.data.read import read_trials
from fitwm.models.registry import get_model

CASES = {"particle_filter": "lewandowsky2011", "svgp": "bays2009"}
PEOPLE = (4, 9)  # positions in each data set
QUIET = {"jobs": 1, "progress": False}


def with_pybads(name: str, trials, free: list[str], **fixed) -> dict[str, float]:
    model, rng = get_model(name), np.random.default_rng(1)
    data = model.prepare(read_trials(trials).table)
    defaults = {p.name: p.default for p in model.parameters} | fixed
    axes = [p for p in model.parameters if p.name in free and p.name not in fixed]

    def natural(point: np.ndarray) -> dict[str, float]:
        values = {}
        for p, u in zip(axes, np.ravel(point), strict=True):
            low, high = np.array(p.bounds) + p.offset
            value = low * (high / low) ** u if p.log or p.ladder else low + u * (high - low)
            value = float(np.clip(value - p.offset, *p.bounds))
            values[p.name] = round(value) if p.ladder else value
        return values

    def loss(point: np.ndarray) -> float:
        values = defaults | natural(point)
        return -model.run(data, values, rng, 1.0)(values).sum()

    start, low, high, plausible_low, plausible_high = (
        np.full(len(axes), u) for u in (0.4, 0.0, 1.0, 0.1, 0.9)
    )
    options = {"uncertainty_handling": True, "display": "off", "random_seed": 1}
    search = BADS(loss, start, low, high, plausible_low, plausible_high, options=options)
    return natural(search.optimize()["x"]) | fixed


def timed(work, *arguments, **options):
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def fresh_score(name: str, trials, values: dict) -> np.ndarray:
    """The log-likelihood and its variance."""
    fit = fitwm.fit(trials, name, params=values, seed=2, effort=2, **QUIET).fits.iloc[0]
    return np.array([fit["log_lik"], fit["log_lik_se"] ** 2])


def race(name: str, trials, by_rung: bool) -> list[dict]:
    fitwm.fit(trials.head(40), name, ladder=[1, 2], effort=0.1, **QUIET)  # loads the kernels
    results, our_time = timed(fitwm.fit, trials, name, **QUIET)
    fit, spec = results.fits.iloc[0].dropna(), results.run["models"][name]
    free = [column for column in spec["free"] if column in fit]
    ours = fresh_score(name, trials, fit[free].to_dict())
    plans = {"PyBADS, one optimum": [{}]}
    if by_rung:
        plans["PyBADS, the whole profile"] = [{spec["capacity"]: n} for n in spec["ladder"]]
    rows = []
    for beside, plan in plans.items():
        searches = [timed(with_pybads, name, trials, free, **fixed) for fixed in plan]
        theirs = max((fresh_score(name, trials, values) for values, _ in searches), key=tuple)
        times = {"ours": our_time, "theirs": sum(seconds for _, seconds in searches)}
        lead = {"lead": ours[0] - theirs[0], "variance": ours[1] + theirs[1]}
        rows.append({"beside": beside} | times | lead)
    return rows


def measure_model(name: str) -> list[dict]:
    everyone = fitwm.read(CASES[name])
    people = everyone["participant"].unique()[list(PEOPLE)]
    races = [
        row
        for person in people
        for row in race(name, everyone[everyone["participant"] == person], name != "svgp")
    ]
    return [
        {
            "work": f"one person's `{name}` fit",
            "beside": beside,
            "target": 5,
            "ratio": mean["theirs"] / mean["ours"],
            "note": f"{mean['ours']:.1f} s against {mean['theirs']:.1f} s; our log-likelihood is "
            f"{mean['lead']:+.1f} ± {np.sqrt(mean['variance'] / len(people)):.1f} a person",
        }
        for beside, mean in pd.DataFrame(races).groupby("beside").mean().iterrows()
    ]


def measure() -> list[dict]:
    return [row for name in CASES for row in measure_model(name)]
