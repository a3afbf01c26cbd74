"""Where one learning problem ends and the next begins."""

import numpy as np
import pandas as pd

from fitwm.data.cells import Floats
from fitwm.data.sheet import Sheet
from fitwm.limits import MAX_TRIALS_PER_PROBLEM


def read_problems(sheet: Sheet, person: np.ndarray) -> tuple[pd.Series, np.ndarray]:
    """Each trial's problem name, and a number for each run of one person on one problem."""
    names = pd.Series("1", index=sheet.frame.index)
    if "problem" in sheet:
        names = sheet.text("problem")
        empty = (names == "").to_numpy()
        sheet.refuse_cells("problem", empty, "is empty", "Name the problem on every trial.")
    codes = pd.factorize(names)[0]
    starts = (np.diff(codes, prepend=-1) != 0) | (np.diff(person, prepend=-1) != 0)
    run = np.cumsum(starts) - 1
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
        )
        names = names.where(visit[run] == 1, names + " (" + visit.astype(str)[run] + ")")
        sheet.notes.append("A problem that comes back after another one is learned afresh.")
    return names, run


def refuse_unmarked_problems(
    sheet: Sheet, person: np.ndarray, features: dict[str, Floats], category: Floats
) -> None:
    """Refuse labels that hold for long stretches and then change.

    Under probabilistic feedback a stimulus's labels come in random order. Across several problems
    they flip far less often than that, which a Wald-Wolfowitz runs test detects.
    """
    trials = pd.DataFrame({"person": person, **features, "label": category}).dropna()
    stimuli = trials.groupby(["person", *features], sort=False)
    trials["flip"] = stimuli["label"].diff().abs()
    counts = trials.groupby(stimuli.ngroup()).agg(
        person=("person", "first"),
        n=("label", "size"),
        ones=("label", "sum"),
        flips=("flip", "sum"),
    )
    expected = 2 * counts["ones"] * (counts["n"] - counts["ones"]) / counts["n"]
    variance = expected * (expected - 1) / (counts["n"] - 1).clip(lower=1)
    people = counts.assign(expected=expected, variance=variance).groupby("person").sum()

    def too_steady(sums: pd.DataFrame | pd.Series, z: float) -> pd.Series:
        shortfall = sums["expected"] - sums["flips"]
        return (shortfall > z * np.sqrt(sums["variance"])) & (
            shortfall > 0.4 * sums["expected"] + 1
        )

    flagged = people["flips"] > 0 if too_steady(people.sum(), 4) else too_steady(people, 5)
    changed = trials.index[(trials["flip"] > 0) & trials["person"].isin(people.index[flagged])]
    sheet.refuse_cells(
        "category",
        np.isin(np.arange(len(person)), changed),
        "gives stimuli new labels part-way, as if several problems were run in a row",
        "Add a `problem` column, or name yours with --column problem=THEIRS. If this is one "
        "problem with a reversal, give that column one value throughout.",
    )
