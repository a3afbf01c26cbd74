"""Write the example files in this folder. Every person, response and score in them is simulated.

python data/make_examples.py
"""

from pathlib import Path

import pandas as pd

import fitwm

HERE = Path(__file__).parent
N_PEOPLE = 8
LEARNERS = {"n_particles": (1, 64), "determinism": 3, "lapse": 0.02}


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
    for name, table in {
        "shj": shj,
        "kr": kr,
        "colour": colour,
        "change": change,
        "scores": scores,
    }.items():
        angles = dict.fromkeys(table.filter(regex="target|response"), 1)
        constant = [name for name in table.filter(like="true_") if table[name].nunique() == 1]
        table = table.drop(columns=constant).assign(source="simulated")
        table.round(angles).to_csv(HERE / f"{name}.csv", index=False, float_format="%g")


if __name__ == "__main__":
    main()
