"""`demo`: a small simulated cohort, from trials to a report, offline."""

from dataclasses import replace

from fitwm.commands.arguments import FilePath
from fitwm.commands.fit import fit
from fitwm.commands.simulate import simulate, simulate_scores
from fitwm.results.results import Results
from fitwm.running.progress import Progress
from fitwm.tasks.read import read_trials

N_PEOPLE = 30
LINK = 0.7
# The same for everyone, and known to the fit, which keeps the demo short.
KNOWN = {"leaf_prior": 1.0, "determinism": 3.0, "lapse": 0.02}


def demo(
    out: FilePath | None = "fitwm-demo", *, jobs: int | None = None, progress: bool = True
) -> Results:
    """Simulate people who learn the six SHJ problems, fit them, and relate capacity to scores."""
    Progress(progress).say(
        f"Simulating {N_PEOPLE} people with 1 to 64 particles each, and scores that correlate "
        f"{LINK} with the log of that number.\nThe first run also compiles the models."
    )
    params = {"n_particles": (1, 64), **KNOWN}
    trials = simulate("particle_filter", task="shj", n=N_PEOPLE, blocks=6, params=params)
    scores = simulate_scores(trials, {"n_particles": LINK})
    models = ["particle_filter", "single_particle", "guessing"]
    checked = read_trials(trials)
    checked = replace(checked, reading=replace(checked.reading, source=trials["source"].iloc[0]))
    return fit(
        checked, models, wmc=scores, params=KNOWN, effort=0.5, out=out, jobs=jobs, progress=progress
    )
