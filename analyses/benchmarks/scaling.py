"""How the time of a fit grows with people and trials, and falls with workers."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pandas as pd

import fitwm
from analyses.benchmarks.timing import row

FILTER = {
    "model": "particle_filter",
    "task": "shj",
    "params": {"n_particles": (1, 64), "lapse": 0.1},
    "types": (2, 4),
}
SVGP = {"model": "svgp", "task": "colour", "params": {"n_inducing": 3}}
USUAL = "the usual size (time; lower is better)"


def seconds(cohort: dict, jobs: int = 1, copies: int = 1, **size) -> float:
    """The elapsed time of a fit. Copies of the same people keep larger cohorts as hard to fit."""
    people = fitwm.simulate(**cohort, **size)
    renamed = (people.assign(participant=people["participant"] + f"-{k}") for k in range(copies))
    trials = pd.concat(renamed, ignore_index=True)
    fitwm.fit(trials.head(30), cohort["model"], effort=0.1, jobs=1, progress=False)  # warms up
    start = time.perf_counter()
    fitwm.fit(trials, cohort["model"], jobs=jobs, progress=False)
    return time.perf_counter() - start


def with_peak_memory(cohort: dict, size: dict) -> tuple[float, float]:
    elapsed, peak = seconds(cohort, **size), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return elapsed, peak / (1e6 if sys.platform == "darwin" else 1e3)


def ten_times(work: str, usual: float, cohort: dict, **size) -> dict:
    # A spawned process would inherit this one's peak memory.
    with ProcessPoolExecutor(1, get_context("forkserver")) as fresh_process:
        elapsed, megabytes = fresh_process.submit(with_peak_memory, cohort, size).result()
    return row(work, USUAL, 11, elapsed / usual, f"{elapsed:.0f} s; peak memory {megabytes:.0f} MB")


def measure() -> list[dict]:
    few, many = seconds(FILTER, n=5, blocks=3), seconds(FILTER, copies=10, n=5, blocks=3)
    shared = seconds(FILTER, jobs=2, copies=10, n=5, blocks=3)
    short = seconds(FILTER, n=1, blocks=6), seconds(SVGP, n=1, n_trials=200)
    return [
        row("two workers", "one", 1.8, many / shared, "50 people, with the workers' start-up"),
        row("ten times the people", USUAL, 11, many / few, f"{many:.0f} s for 50 people"),
        ten_times("ten times the trials, filter", short[0], FILTER, n=1, blocks=60),
        ten_times("ten times the trials, SVGP", short[1], SVGP, n=1, n_trials=2000),
    ]
