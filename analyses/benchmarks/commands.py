"""Every command and public function, on a tiny and a large simulated cohort.

python -m analyses.benchmarks.commands

The models are cheap ones, so that the time is the product's own and not a likelihood's.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial

import pandas as pd

import fitwm
from analyses.publish import put_table

TINY, LARGE, LEARNERS = 6, 200, 12  # people; the last, at most, for the filter
QUIET = {"progress": False}
# A step's name, its Python call, and its command line if it has one.
Step = tuple[str, Callable[[], object], str | None]


def colour_steps(n: int) -> Iterator[Step]:
    n_trials = 40 if n == TINY else 400
    cohort = {"task": "colour", "n": n, "n_trials": n_trials, "set_sizes": (2, 6)}
    cohort["params"] = {"kappa": (4, 40)}
    options = f"--task colour --n {n} --design n_trials={n_trials} --design set_sizes=2,6"
    options += " --set kappa=4:40"
    files = {"out": "colour.csv", "scores_out": "scores.csv", "link": {"kappa": 0.5}}
    yield (
        "simulate",
        partial(fitwm.simulate, "slots", **cohort, **files),
        f"simulate --model slots {options} --out again.csv",
    )
    trials = fitwm.simulate("slots", **cohort)
    yield (
        "simulate_scores",
        partial(fitwm.simulate_scores, trials, files["link"], model="slots"),
        None,
    )
    yield "check", partial(fitwm.check, "colour.csv"), "check colour.csv"
    yield "read", partial(fitwm.read, "colour.csv"), None
    fit = partial(fitwm.fit, "colour.csv", ["mixture2", "slots"], out="fits", wmc="scores.csv")
    command = "fit colour.csv --model mixture2 --model slots --wmc scores.csv --out again"
    yield "fit", partial(fit, **QUIET), command
    yield "fit, with nothing left to do", partial(fit, **QUIET), command
    yield "load", partial(fitwm.load, "fits"), None
    yield "compare", partial(fitwm.compare, "fits"), "compare fits"
    yield "relate", partial(fitwm.relate, "fits", **QUIET), "relate fits"
    yield "predict", partial(fitwm.predict, "fits", **QUIET), "predict fits"
    yield (
        "effects",
        partial(fitwm.effects, "fits", models="mixture2"),
        "effects fits --model mixture2",
    )
    halves = partial(fitwm.reliability, "fits", models="slots", **QUIET)
    yield "reliability", halves, "reliability again --model slots"
    yield "to_arviz", partial(fitwm.to_arviz, "fits"), None
    yield "report", partial(fitwm.report, "fits"), "report fits"
    results = fitwm.load("fits")
    for suffix in ("csv", "md", "tex", "html", "docx", "xlsx"):
        export = partial(fitwm.export, results.fits.head(500), f"fits.{suffix}")
        yield f"export of up to 500 fits as .{suffix}", export, None
    for plot in ("errors", "error_distributions", "comparison"):
        yield f"plot_{plot}", partial(drawn, plot, results), None
    yield (
        "recover",
        partial(fitwm.recover, "slots", **cohort, out="recovery", **QUIET),
        f"recover --model slots {options} --out recovery-again",
    )


def category_steps(n: int) -> Iterator[Step]:
    fitwm.simulate("alcove", task="kr", n=n, out="kr.csv")
    measure = partial(fitwm.context_sensitivity, "kr.csv")
    yield "context_sensitivity", measure, "context-sensitivity kr.csv"
    results = fitwm.fit("kr.csv", "guessing", **QUIET)
    yield "plot_context_sensitivity", partial(drawn, "context_sensitivity", results), None

    n = min(n, LEARNERS)
    cohort = {"task": "shj", "n": n, "types": (2, 6), "blocks": 4, "link": {"n_particles": 0.5}}
    drawn_from = {"n_particles": (1, 64)}
    trials = fitwm.simulate("particle_filter", params=drawn_from, scores_out="wmc.csv", **cohort)
    known = {"leaf_prior": 1, "determinism": 1, "lapse": 0}
    results = fitwm.fit(trials, "particle_filter", params=known, wmc="wmc.csv", out="shj", **QUIET)
    yield "relate, with capacity profiles", partial(fitwm.relate, "shj", **QUIET), "relate shj"
    yield "report, with capacity profiles", partial(fitwm.report, "shj"), "report shj"
    yield "strategies", partial(fitwm.strategies, "shj", **QUIET), "strategies shj"
    for plot in ("learning_curves", "capacity", "profiles"):
        yield f"plot_{plot}", partial(drawn, plot, results), None
    yield "models", fitwm.models, "models"
    yield "datasets", fitwm.datasets, "datasets"


def drawn(plot: str, results: fitwm.Results) -> None:
    getattr(fitwm.plots, f"plot_{plot}")(results).savefig("figure.png")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(n: int, commands: bool = True) -> pd.DataFrame:
    rows = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for steps in (colour_steps, category_steps):
            for name, call, command in steps(n):
                rows[name] = {"Python": seconds(call)}
                if command and commands:
                    words = [sys.executable, "-m", "fitwm", *command.split()]
                    run = partial(subprocess.run, words, check=True, capture_output=True)
                    rows[name]["command"] = seconds(run)
                print(n, name, rows[name], flush=True)
    return pd.DataFrame(rows).T


def main() -> None:
    measure(TINY, commands=False)  # so that Python's times leave out the imports
    sizes = [measure(TINY).add_prefix("tiny, "), measure(LARGE).add_prefix("large, ")]
    table = pd.concat(sizes, axis=1).map("{:.2f} s".format, na_action="ignore")
    put_table("speed", "commands", table.rename_axis("work").reset_index())


if __name__ == "__main__":
    main()
