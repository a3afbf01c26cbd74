"""Mixture fits of Bays et al. (2009), for each person and set size, beside biased-memory-toolbox.

The toolbox fits the same model (no bias) from its own starting values and bounds. Both sides go
from a person's table to estimates and a log-likelihood. The note also gives the ratio for all of
`fit_person`, which goes on to sample the posterior, flag the fit and tabulate every trial.
"""

from collections.abc import Callable

import biased_memory_toolbox as toolbox
import numpy as np

from analyses.benchmarks.timing import row, timed
from fitwm.design.coded import Coded
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.maximum.exact import exact_peaks
from fitwm.inference.person import fit_person
from fitwm.tasks.colour.columns import wrap
from fitwm.tasks.reading.read import read_trials
from tests.inference.toy_models import coded_units

N_REPEATS = 3


def with_toolbox(coded: Coded) -> float:
    table, spec = coded.table, coded.spec
    log_lik, swaps = 0.0, spec.model.name == "mixture3"
    for set_size, cell in table.groupby("set_size"):
        errors = np.degrees(cell["error"].to_numpy())
        misses = [
            np.degrees(wrap(cell["error"] - cell[f"offset_{k}"]))
            for k in range(1, set_size if swaps else 1)
        ]
        fit = toolbox.fit_mixture_model(errors, misses or None, include_bias=False)
        precision, guess, swap = fit if misses else (*fit, 0.0)
        recalled = [toolbox.mixture_model_pdf(x, precision, 0) for x in (errors, *misses)]
        weights = [1 - guess - swap, *(swap / len(misses) for _ in misses)]
        log_lik += np.log(np.dot(weights, recalled) + guess / (2 * np.pi)).sum()
    return log_lik


def with_fitwm(coded: Coded) -> float:
    return exact_peaks(Likelihood(coded))[0][0].log_lik


def in_full(coded: Coded) -> float:
    return fit_person(coded, {}, True).summary["log_lik"]


def best_of_repeats(fit: Callable, people: list[Coded]) -> tuple[float, float]:
    """The least CPU time of a few repeats, and the summed log-likelihood."""
    runs = [timed(sum, map(fit, people)) for _ in range(N_REPEATS)]
    return min(seconds for _, seconds in runs), runs[-1][0]


def measure() -> list[dict]:
    trials, rows = read_trials("bays2009"), []
    for model in "mixture2", "mixture3":
        people = coded_units(model, trials)
        (ours, our_fit), (whole, _), (theirs, their_fit) = (
            best_of_repeats(fit, people) for fit in (with_fitwm, in_full, with_toolbox)
        )
        note = (
            f"log-likelihood {our_fit:,.1f} against {their_fit:,.1f}; "
            f"{theirs / whole:.1f}x with each person's posterior too"
        )
        work = f"`{model}` maxima of Bays et al."
        rows.append(row(work, "biased-memory-toolbox", 10, theirs / ours, note))
    return rows
