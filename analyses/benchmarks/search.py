"""One person's whole fit beside PyBADS driving the same likelihood.

PyBADS runs in its mode for noisy objectives, otherwise with its defaults, on the same scales and
bounds. It searches the capacity with the other parameters, and gives one optimum. `fit` also gives
the whole profile and the errors. Both optima are then scored on fresh seeds.
"""

import time

import numpy as np
import pandas as pd
from pybads import BADS

import fitwm
from fitwm.models.parameters import defaults
from fitwm.models.registry import get_model
from fitwm.tasks.read import read_trials

# Every so many people, from the first.
CASES = {"particle_filter": ("lewandowsky2011", 6), "svgp": ("bays2009", 3)}
QUIET = {"jobs": 1, "progress": False}


def with_pybads(name: str, trials, free: list[str]) -> dict[str, float]:
    model, rng = get_model(name), np.random.default_rng(1)
    data = model.prepare(read_trials(trials).table)
    usual = defaults(model.parameters)
    axes = [p for p in model.parameters if p.name in free]

    def natural(point: np.ndarray) -> dict[str, float]:
        values = {}
        for p, u in zip(axes, np.ravel(point), strict=True):
            low, high = np.array(p.bounds) + p.offset
            value = low * (high / low) ** u if p.log or p.ladder else low + u * (high - low)
            value = float(np.clip(value - p.offset, *p.bounds))
            values[p.name] = round(value) if p.ladder else value
        return values

    def loss(point: np.ndarray) -> float:
        values = usual | natural(point)
        return -model.run_once(data, values, rng, 1.0).sum()

    start, low, high, plausible_low, plausible_high = (
        np.full(len(axes), u) for u in (0.4, 0.0, 1.0, 0.1, 0.9)
    )
    options = {"uncertainty_handling": True, "display": "off", "random_seed": 1}
    search = BADS(loss, start, low, high, plausible_low, plausible_high, options=options)
    return natural(search.optimize()["x"])


def timed(work, *arguments, **options):
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def fresh_score(name: str, trials, values: dict) -> float:
    return fitwm.fit(trials, name, params=values, seed=2, effort=4, **QUIET).fits["log_lik"].item()


def race(name: str, trials) -> dict:
    results, our_time = timed(fitwm.fit, trials, name, **QUIET)
    fit = results.fits.iloc[0].dropna()
    free = [column for column in results.run["models"][name]["free"] if column in fit]
    found, their_time = timed(with_pybads, name, trials, free)
    lead = fresh_score(name, trials, fit[free].to_dict()) - fresh_score(name, trials, found)
    return {"ours": our_time, "theirs": their_time, "lead": lead}


def measure_model(name: str) -> dict:
    dataset, stride = CASES[name]
    people = [trials for _, trials in fitwm.read(dataset).groupby("participant", sort=False)]
    race(name, people[-1].head(40))  # loads both sides' libraries and the kernels
    races = pd.DataFrame(race(name, trials) for trials in people[::stride])
    mean = races.mean()
    return {
        "work": f"one person's `{name}` fit",
        "beside": "PyBADS",
        "target": 5,
        "ratio": mean["theirs"] / mean["ours"],
        "note": f"{mean['ours']:.2f} s against {mean['theirs']:.2f} s; our log-likelihood leads by "
        f"{mean['lead']:.1f} ± {races['lead'].sem():.1f} (means of {len(races)} people)",
    }


def measure() -> list[dict]:
    return [measure_model(name) for name in CASES]
