"""Simulated recalls whose precision has a slope, a monotonic effect and crossed random effects."""

import numpy as np
import pandas as pd

FORMULAS = [
    "kappa ~ delay + mo(set_size) + (1 + delay | participant) + (1 | item)",
    "guess_rate ~ 1",
]


def formula_cohort(n_people=20, n_trials=240, n_items=16):
    rng, person = np.random.default_rng(1), np.arange(n_people).repeat(n_trials)
    delay, step, item = (
        rng.uniform(0, 4, len(person)),
        *(rng.integers(n, size=len(person)) for n in (4, n_items)),
    )
    level, slope, guess = rng.normal([2.6, -0.12, -2], [0.3, 0.05, 0.5], (n_people, 3))[person].T
    log_kappa = (
        level
        + slope * delay
        - np.array([0, 0.5, 0.6, 0.9])[step]
        + rng.normal(0, 0.2, n_items)[item]
    )
    is_guess = rng.logistic(size=len(person)) < guess
    error = np.where(
        is_guess, rng.uniform(-np.pi, np.pi, len(person)), rng.vonmises(0, np.exp(log_kappa))
    )
    table = pd.DataFrame(
        {"participant": [f"sim{k:02}" for k in person], "error": np.degrees(error)}
    )
    return table.assign(
        set_size=np.array([1, 2, 4, 6])[step], delay=delay, item=[f"i{k}" for k in item]
    )
