"""Write the example files in this folder. Every person, response and score in them is simulated.

python data/make_examples.py
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm

import fitwm

HERE = Path(__file__).parent
N_PEOPLE = 8
LEARNERS = {"n_particles": (1, 64), "determinism": 3, "lapse": 0.02}

SPAN_TASKS = ("operation", "sentence", "spatial", "updating")


def retro_cue() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Trials and scores. The young gain more from a cue, and the spans' factor goes with kappa."""
    design = {"task": "colour", "set_sizes": 4, "n_trials": 120, "cues": ("neutral", "valid")}
    people = {"kappa": (4, 30), "guess_rate": (0.05, 0.25), "swap_rate": (0.15, 0.35)}
    groups = []
    for seed, (age, weight) in enumerate({"young": 6, "old": 1.5}.items(), 1):
        params = people | {"cue_weight": weight}
        own = fitwm.simulate("mixture3", n=12, params=params, seed=seed, **design)
        groups.append(own.assign(participant=own["participant"].str.replace("sim", age), age=age))
    trials = pd.concat(groups, ignore_index=True)
    spans = fitwm.simulate_scores(trials, {"kappa": 0.7}, model="mixture3")
    noise = np.random.default_rng(1).normal(0, 0.6, (len(spans), len(SPAN_TASKS)))
    spans[list(SPAN_TASKS)] = (50 + 10 * (spans.pop("wmc").to_numpy()[:, None] + noise)).round()
    return trials.drop(columns=trials.filter(regex="true_|cued_item")), spans


def delays() -> pd.DataFrame:
    """Log kappa falls with the delay and, by uneven steps, with the set size. Patients are less
    precise and differ more, and everyone is drawn toward the target before."""
    rng, people = np.random.default_rng(1), []
    loads = {1: 0.0, 2: -0.5, 4: -0.7, 6: -0.75}
    cells = pd.MultiIndex.from_product([loads, [1, 3, 7]], names=["set_size", "delay"])
    for group, n, mean, sd in ("control", 12, 3.4, 0.25), ("patient", 8, 2.8, 0.5):
        for number, level in enumerate(norm.ppf((np.arange(n) + 0.5) / n, mean, sd), 1):
            own = cells.repeat(12).to_frame(index=False).sample(frac=1, random_state=rng)
            target = rng.uniform(0, 2 * np.pi, len(own))
            pull = 0.06 * np.sin(-np.diff(target, prepend=target[0]))
            fading = rng.normal(-0.08, 0.02) * own["delay"]
            kappa = np.exp(level + own["set_size"].map(loads) + fading)
            is_guess = rng.random(len(own)) < rng.uniform(0.02, 0.15)
            response = target + rng.vonmises(pull, np.where(is_guess, 0, kappa))
            angles = np.degrees([target, response]).round(1) % 360
            own = own.assign(target=angles[0], response=angles[1], group=group, source="simulated")
            people.append(own.assign(participant=f"{group}{number:02}"))
    trials = pd.concat(people, ignore_index=True).round(1)
    return trials[["participant", *trials.columns.drop("participant")]]


def raw_export(shj: pd.DataFrame) -> pd.DataFrame:
    """The same trials as an experiment's software might save them, among rows that are none."""
    trials = pd.DataFrame(
        {
            "Subject": shj["participant"],
            "Phase": "main",
            "Screen": "stimulus",
            "Task": shj["problem"],
            "Size": shj["feature_1"].map({0: "small", 1: "large"}),
            "Shape": shj["feature_2"].map({0: "square", 1: "triangle"}),
            "Fill": shj["feature_3"].map({0: "white", 1: "black"}),
            "Answer": shj["category"],
            "Key": shj["response"].map({"A": "f", "B": "j"}),
        }
    )
    first = trials.drop_duplicates("Subject")
    welcome = first[["Subject"]].assign(Screen="instructions", Key="space")
    feedback = trials.assign(Screen="feedback", Key="space")
    rows = pd.concat([welcome, first.assign(Phase="practice"), trials, feedback])
    return rows.sort_index(kind="stable")[trials.columns]


def main() -> None:
    # One seed gives a person the same number of particles in both category tasks.
    shj = fitwm.simulate(
        "particle_filter", task="shj", n=N_PEOPLE, params=LEARNERS, types=[1, 2, 6], blocks=4
    )
    kr = fitwm.simulate("particle_filter", task="kr", n=N_PEOPLE, params=LEARNERS, blocks=3)
    colour = fitwm.simulate(
        "svgp",
        task="colour",
        n=N_PEOPLE,
        params={"n_inducing": (1, 8)},
        set_sizes=[1, 2, 4],
        n_trials=120,
    )
    change = fitwm.simulate(
        "fixed_capacity", task="change", n=N_PEOPLE, params={"n_slots": (1.5, 4.5)}, n_trials=160
    )
    linked = [(shj, "n_particles"), (colour, "n_inducing")]
    span, updating = (
        fitwm.simulate_scores(trials, {capacity: 0.7}, seed=seed)
        for seed, (trials, capacity) in enumerate(linked)
    )
    scores = pd.DataFrame(
        {
            "participant": span["participant"],
            "span": (40 + 10 * span["wmc"]).round().astype(int),
            "updating": (0.6 + 0.1 * updating["wmc"]).round(2),
            "source": "simulated",
        }
    )
    cue, spans = retro_cue()
    tables = {"shj": shj, "kr": kr, "colour": colour, "change": change, "scores": scores}
    tables |= {"cue": cue, "spans": spans, "raw_export": raw_export(shj), "delay": delays()}
    for name, table in tables.items():
        angles = dict.fromkeys(table.filter(regex="target|response"), 1)
        constant = [name for name in table.filter(like="true_") if table[name].nunique() == 1]
        table = table.drop(columns=constant).assign(source="simulated")
        table.round(angles).to_csv(HERE / f"{name}.csv", index=False, float_format="%g")


if __name__ == "__main__":
    main()
