"""One person's whole fit beside PyBADS driving the same likelihood.

PyBADS, in its mode for noisy objectives and otherwise with its defaults, searches the capacity
and the other parameters together, on the same scales and bounds. It returns one optimum, while
`fit` also returns the profile and its errors. Both optima are then scored on fresh seeds.
"""

import time

import numpy as np
from pybads import BADS

import fitwm
from fitwm.data.read import read_trials
from fitwm.models.registry import get_model

CASES = {"particle_filter": "lewandowsky2011", "svgp": "bays2009"}
PEOPLE = (4, 9)  # positions in each data set


def with_pybads(name: str, trials, free: list[str]) -> dict[str, float]:
    model, rng = get_model(name), np.random.default_rng(1)
    data = model.prepare(read_trials(trials).table)
    defaults = {p.name: p.default for p in model.parameters}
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
        values = defaults | natural(point)
        return -model.run(data, values, rng, 1.0)(values).sum()

    start, low, high, plausible_low, plausible_high = (
        np.full(len(axes), u) for u in (0.4, 0.0, 1.0, 0.1, 0.9)
    )
    options = {"uncertainty_handling": True, "display": "off", "random_seed": 1}
    search = BADS(loss, start, low, high, plausible_low, plausible_high, options=options)
    return natural(search.optimize()["x"])


def measure_model(name: str) -> dict:
    everyone, quiet = fitwm.read(CASES[name]), {"jobs": 1, "progress": False}
    ours = theirs = lead = variance = 0.0
    for person in everyone["participant"].unique()[list(PEOPLE)]:
        trials = everyone[everyone["participant"] == person]
        fitwm.fit(trials.head(40), name, ladder=[1, 2], effort=0.1, **quiet)  # loads the kernels
        start = time.process_time()
        results = fitwm.fit(trials, name, **quiet)
        ours += time.process_time() - start
        fit = results.fits.iloc[0].dropna()
        free = [column for column in results.run["models"][name]["free"] if column in fit]

        start = time.process_time()
        optimum = with_pybads(name, trials, free)
        theirs += time.process_time() - start
        for sign, values in ((1, fit[free].to_dict()), (-1, optimum)):
            fresh = fitwm.fit(trials, name, params=values, seed=2, effort=2, **quiet).fits.iloc[0]
            lead += sign * fresh["log_lik"]
            variance += fresh["log_lik_se"] ** 2
    n = len(PEOPLE)
    return {
        "work": f"one person's `{name}` fit",
        "beside": "PyBADS",
        "target": 5,
        "ratio": theirs / ours,
        "note": f"{ours / n:.1f} s against {theirs / n:.0f} s; our log-likelihood is "
        f"{lead / n:+.1f} ± {np.sqrt(variance) / n:.1f} a person",
    }


def measure() -> list[dict]:
    return [measure_model(name) for name in CASES]
