"""`demo`: small simulated cohorts, from trials to a report, offline."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from fitwm.commands.arguments import FilePath
from fitwm.commands.fit import fit
from fitwm.commands.simulate import simulate, simulate_scores
from fitwm.results.results import Results
from fitwm.running.progress import Progress
from fitwm.tasks.reading.read import read_trials

N_PEOPLE = 16
LINK = 0.7


class _Study(NamedTuple):
    """The first model is the true one. What is `known` is not fitted, to keep the demo short."""

    models: list[str]
    capacity: str
    ladder: tuple[int, ...]
    known: dict[str, float]
    design: dict[str, Any]


LEARNING = _Study(
    ["forgetful_filter", "single_particle", "guessing"],
    "n_particles",
    (1, 2, 4, 8, 16),
    {
        "leaf_prior": 1,
        "determinism": 3,
        "n_moves": 1,
        "lapse": 0.02,
        "forgetting": 0.03,
        "repetition": 0.05,
    },
    {"task": "shj", "blocks": 6},
)
RECALL = _Study(
    ["svgp_joint"],
    "n_inducing",
    (3, 5, 8, 13),
    {"gain": 12, "confusion": 0.01, "lapse": 0.01},
    {"task": "colour", "set_sizes": (2, 6), "n_trials": 120},
)


def demo(
    out: FilePath | None = "fitwm-demo", *, jobs: int | None = None, progress: bool = True
) -> Results:
    """Simulate people, fit their capacities, and relate those to scores.

    The results are those of category learning. Those of colour recall are in `out`/colour.
    """
    tell, recall = Progress(progress), None if out is None else Path(out, "colour")
    tell.say(
        f"Simulating {N_PEOPLE} people who recall colours and {N_PEOPLE} who learn categories, "
        f"with scores that correlate {LINK} with log capacity.\n"
        "The first run also compiles the models."
    )
    _run(RECALL, out=recall, jobs=jobs, progress=progress)
    if recall:
        tell.say(f"The report on colour recall is {recall / 'report.html'}.")
    return _run(LEARNING, out=out, jobs=jobs, progress=progress)


def _run(study: _Study, **options: Any) -> Results:
    params = {study.capacity: (study.ladder[0], study.ladder[-1]), **study.known}
    trials = simulate(study.models[0], n=N_PEOPLE, params=params, **study.design)
    scores = simulate_scores(trials, {study.capacity: LINK})
    checked = read_trials(trials)
    checked = replace(checked, reading=replace(checked.reading, source=trials["source"].iloc[0]))
    options |= {"params": study.known, "ladder": study.ladder, "effort": 0.25}
    return fit(checked, study.models, wmc=scores, **options)
