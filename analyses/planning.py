"""Does `rule_probe` measure L, and is the power that `recover` states right?

python -m analyses.planning [probe | power ...]
"""

import sys

import numpy as np
import pandas as pd

import fitwm
from analyses.publish import RESULTS, put_table, with_error, with_interval

PAGE, MODEL, CAPACITY = "planning", "forgetful_filter", "n_particles"
N_PEOPLE, N_SEEDS = 40, 8
# People who differ from the model. The first two values are typical of Lewandowsky's (2011) people.
DEPARTURES = [{}, {"error_moves": 11}, {"exceptions": 0.2}, {"probe_moves": 0.5}]


def on_rule_probe(departure: dict, n: int = N_PEOPLE, **options) -> dict:
    """The same people each time, fitted with the default model."""
    people = {"n": n, "params": departure, "people_from": "lewandowsky2011", "seed": 2}
    trials = fitwm.simulate(MODEL, task="rule_probe", **people)
    out = RESULTS / "-".join(["rule_probe", *departure])
    fitted = fitwm.fit(trials, MODEL, **{"out": out} | options)
    own = fitted.parameters.query("parameter == @CAPACITY").set_index("participant")
    true = trials.groupby("participant")[f"true_{CAPACITY}"].first()[own.index]
    r, error = np.corrcoef(np.log(true), np.log(own["estimate"]))[0, 1], own["estimate"] / true
    ends = np.tanh(np.arctanh(r) + np.array([-1.96, 1.96]) / np.sqrt(n - 3)).clip(0)
    return {
        "people": ", ".join(f"`{k}` = {v}" for k, v in departure.items()) or "as in the model",
        "n": n,
        "true reliability of log L": with_interval(r**2, *ends**2),
        "bias in log L": with_error(np.log(error).mean(), np.log(error).sem()),
        "95% interval covers": f"{true.between(own['low'], own['high']).mean():.0%}",
    }


def power_over_seeds(**options) -> pd.DataFrame:
    """Each seed has other people, and so an independent answer."""
    design = {
        "task": "change",
        "n_trials": 80,
        "effect": "n_slots[a]-n_slots[b]=0.25",
        "links": 0.3,
    }
    power = pd.concat(
        fitwm.recover("fixed_capacity", seed=seed, people=(60, 120), **design, **options).power
        for seed in range(1, N_SEEDS + 1)
    )
    columns = {"mean power": ("power", "mean"), "SD over seeds": ("power", "std")}
    columns["stated error"] = ("power_se", lambda se: np.sqrt(np.mean(se**2)))
    table = power.groupby(["test", "n_people"], sort=False).agg(**columns)
    return table.round(3).reset_index().rename(columns={"n_people": "people"})


TABLES = {"probe": lambda: pd.DataFrame(map(on_rule_probe, DEPARTURES)), "power": power_over_seeds}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        put_table(PAGE, name, TABLES[name]())
