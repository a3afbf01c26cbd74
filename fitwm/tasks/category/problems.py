"""Where one learning problem ends and the next begins."""

from typing import Any

import numpy as np
import pandas as pd

from fitwm.limits import MAX_TRIALS_PER_PROBLEM
from fitwm.tables.cells import Codes, Floats, distinct, hash_rows, is_numeric, spread
from fitwm.tables.sheet import Sheet
from fitwm.tasks.reading.order import run_numbers
from fitwm.wording import option


def read_problems(sheet: Sheet, person: np.ndarray) -> tuple[pd.Series, np.ndarray]:
    """Each trial's problem name, and a number for each run of one person on one problem."""
    codes, levels = np.zeros(len(person), np.intp), pd.Series(["1"], dtype="str")
    if "problem" in sheet:
        codes, typed = distinct(sheet.frame["problem"])
        # A numeric column with a gap is saved as 3.0, which is still problem 3.
        merged, unique = pd.factorize(typed.str.replace(r"^(\d+)\.0+$", r"\1", regex=True))
        codes, levels, empty = merged[codes], pd.Series(unique), sheet.blank("problem")
        sheet.refuse_cells("problem", empty, "is empty", "Name the problem on every trial.")
    names, run = spread(codes, levels, sheet.frame.index), run_numbers(codes, person)
    starts = np.diff(run, prepend=-1) > 0
    lengths = np.bincount(run)
    sheet.refuse_cells(
        "participant",
        starts & (lengths[run] > MAX_TRIALS_PER_PROBLEM),
        f"has a problem longer than the limit of {MAX_TRIALS_PER_PROBLEM:,} trials",
        "Check the participant and problem columns.",
    )
    visit = names[starts].groupby([person[starts], codes[starts]]).cumcount().to_numpy() + 1
    if (visit > 1).any() and not sheet.problems:
        sheet.refuse_cells(
            "problem",
            starts & ((visit > 1) & (lengths < 8))[run],
            "returns to an earlier problem for only a few trials",
            "A new value starts learning afresh, so keep each problem's trials together.",
            "problems",
        )
        names = names.where(visit[run] == 1, names + " (" + visit.astype(str)[run] + ")")
        sheet.notes.append("A problem that comes back after another one is learned afresh.")
    return names, run


def refuse_unsteady_labels(
    sheet: Sheet, problem: Codes, features: dict[str, Any], category: Floats, response: Floats
) -> None:
    """A stimulus keeps its label, or under probabilistic feedback gets them in random order."""
    stimulus = pd.factorize(
        hash_rows(problem, *(f if is_numeric(f) else pd.factorize(f)[0] for f in features.values()))
    )[0]
    if not _varies(stimulus, category):
        return
    answered = ~np.isnan(response)
    repeats = answered.sum() - len(np.unique(stimulus[answered]))
    if repeats >= 16 and not _varies(stimulus, response) and np.nanstd(response) > 0:
        labels, answers = sheet.header("category"), sheet.header("response")
        swap = option("--column", f"category={answers}"), option("--column", f"response={labels}")
        sheet.refuse(
            f"a stimulus's `{answers}` never varies, and its `{labels}` does, as if the responses "
            f"and the categories were swapped. If they are, pass {' '.join(swap)}.",
            "swapped",
        )
    elif "problem" not in sheet:
        _refuse_unmarked_problems(sheet, problem, stimulus, category)


def _varies(stimulus: Codes, values: Floats) -> bool:
    known = ~np.isnan(values)
    last = np.empty(stimulus.max() + 1)
    last[stimulus[known]] = values[known]
    return bool((last[stimulus[known]] != values[known]).any())


def _refuse_unmarked_problems(
    sheet: Sheet, person: Codes, stimulus: Codes, category: Floats
) -> None:
    """Across problems, labels change far less often than at random: a Wald-Wolfowitz runs test."""
    trials = pd.DataFrame({"person": person, "stimulus": stimulus, "label": category}).dropna()
    trials["flip"] = trials.groupby("stimulus")["label"].diff().abs() > 0
    trials["alike"] = trials.groupby(["stimulus", "label"])["label"].transform("size")
    counts = trials.groupby("stimulus").agg(
        person=("person", "first"),
        n=("label", "size"),
        alike=("alike", "sum"),
        flips=("flip", "sum"),
    )
    expected = counts["n"] - counts["alike"] / counts["n"]
    variance = expected * (expected - 1) / (counts["n"] - 1).clip(lower=1)
    people = counts.assign(expected=expected, variance=variance).groupby("person").sum()

    def too_steady(sums: pd.DataFrame | pd.Series, z: float) -> pd.Series:
        shortfall = sums["expected"] - sums["flips"]
        return (shortfall > z * np.sqrt(sums["variance"])) & (
            shortfall > 0.4 * sums["expected"] + 1
        )

    flagged = people["flips"] > 0 if too_steady(people.sum(), 4) else too_steady(people, 5)
    changed = trials.index[trials["flip"] & trials["person"].isin(people.index[flagged])]
    sheet.refuse_cells(
        "category",
        np.isin(np.arange(len(person)), changed),
        "gives stimuli new labels part-way, as if several problems were run in a row",
        "Add a `problem` column, or name yours with --column problem=THEIRS. One problem with a "
        "reversal is right as it is.",
        "problems",
    )
