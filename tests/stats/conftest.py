"""Results made by hand, so that every number in them is known."""

import numpy as np
import pandas as pd
import pytest

from fitwm.results.results import Results
from fitwm.tasks.trials import Reading, Trials

LADDER = (1, 2, 4, 8, 16, 32, 64, 100)


def specification(label, likelihood="exact", free=(), shared=(), capacity=None):
    bounds = {name: [1, 100] for name in free}
    return {
        "model": label,
        "likelihood": likelihood,
        "free": bounds,
        "log": [],
        "shared": shared,
        "capacity": capacity,
    }


def colour_data(people, n_trials):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"participant": np.repeat(people, n_trials), "set_size": 2})
    table = table.assign(row=table.index + 1, error=rng.uniform(-3, 3, len(table)))
    return Trials("colour", table, Reading("made up"))


@pytest.fixture(scope="session")
def scored():
    """From {label: log p of people x trials}. NaN leaves a trial unscored."""

    def build(log_p, n_params=1, se=0.0, n_shared=0, likelihood="exact"):
        n_people, n_trials = np.shape(next(iter(log_p.values())))
        data = colour_data([f"p{i}" for i in range(n_people)], n_trials)
        keys = data.table[["participant", "row"]]
        trials = pd.concat(keys.assign(label=k, log_p=np.ravel(v)) for k, v in log_p.items())
        fits = trials.groupby(["participant", "label"], sort=False)["log_p"].sum(min_count=1)
        fits = fits.reset_index(name="log_lik").assign(log_lik_se=se, flags="")
        for name, value in {"n_params": n_params, "n_shared": n_shared}.items():
            fits[name] = fits["label"].map(value) if isinstance(value, dict) else value
        run = {"models": {name: specification(name, likelihood) for name in log_p}, "problems": {}}
        profiles = pd.DataFrame(columns=["participant", "label", "capacity", "log_lik"])
        return Results(fits, profiles, trials.dropna().reset_index(drop=True), data, run)

    return build


@pytest.fixture(scope="session")
def cohort():
    """From capacities, which get profiles of the given width, and another parameter's values."""

    def build(capacities, gain=None, flags="", width=0.3, likelihood="exact"):
        people = [f"p{i}" for i in range(len(capacities))]
        fits = pd.DataFrame({"participant": people, "label": "m", "log_lik": -1.0, "flags": flags})
        fits = fits.assign(size=capacities, capacity_mean=capacities, gain=gain)
        profiles = fits.merge(pd.DataFrame({"capacity": LADDER}), how="cross")
        profiles["log_lik"] = -0.5 * (np.log(profiles["capacity"] / profiles["size"]) / width) ** 2
        spec = specification("m", likelihood, ["size", "gain"], capacity="size")
        profiles = profiles[["participant", "label", "capacity", "log_lik"]]
        return Results(
            fits,
            profiles,
            pd.DataFrame(),
            colour_data(people, 2),
            {"models": {"m": spec}, "problems": {}},
        )

    return build
