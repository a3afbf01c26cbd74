"""Tables with a row for each cell: the "change" responses in `count`, out of `n_trials`."""

import numpy as np
import pandas as pd

from fitwm.limits import MAX_ROWS, MAX_TRIALS_PER_PERSON
from fitwm.tables.cells import as_text
from fitwm.tables.sheet import Sheet
from fitwm.tasks.change.checks import LABELS


def is_by_cell(sheet: Sheet) -> bool:
    """Beside responses, `count` is more likely a trial counter, unless the user mapped it."""
    is_mapped = "count" in sheet.options.columns
    return "count" in sheet and (is_mapped or not ("response" in sheet or "correct" in sheet))


def expand_counts(sheet: Sheet) -> None:
    """Replace each cell's row with its trials, which keep that row's number."""
    count, n_trials = _checked_counts(sheet)
    cell = np.repeat(np.arange(len(count)), n_trials)
    place = np.arange(len(cell)) - (n_trials.cumsum() - n_trials)[cell]
    # In sorted order, alternate trials would give two halves that agree perfectly. This shuffle
    # depends only on a person's own name and cells.
    person = sheet.text("participant")
    seeds = pd.DataFrame({"person": person, "cell": person.groupby(person).cumcount()})
    seeds = seeds.iloc[cell].assign(place=place)
    order = np.lexsort([pd.util.hash_pandas_object(seeds, index=False), cell])
    response = (place < count[cell])[order].astype(int)
    sheet.frame = sheet.frame.drop(columns=["count", "n_trials"]).iloc[cell]
    sheet.frame["response"] = pd.Categorical.from_codes(response, LABELS)
    sheet.notes.append(
        f"The counts of {len(count):,} cells were read as {len(cell):,} trials, in random order "
        "within each cell."
    )


def _checked_counts(sheet: Sheet) -> tuple[np.ndarray, np.ndarray]:
    count, n_trials = sheet.numbers("count"), sheet.numbers("n_trials")
    sheet.raise_problems()
    sheet.refuse_cells(
        "n_trials",
        ~np.isin(n_trials, np.arange(MAX_TRIALS_PER_PERSON + 1)),
        f"should be a whole number from 0 to the limit of {MAX_TRIALS_PER_PERSON:,}",
        "Give the number of answered trials in each cell.",
    )
    sheet.refuse_cells(
        "count",
        ~((count >= 0) & (count % 1 == 0)) | (count > n_trials),
        f"should be a whole number from 0 to `{sheet.header('n_trials')}`",
        'Give the number of "change" responses in each cell, and not their share.',
    )
    if not 0 < np.nansum(n_trials) <= MAX_ROWS and not sheet.problems:
        sheet.refuse(f"the cells should hold from 1 to the limit of {MAX_ROWS:,} trials in all.")
    for column in ("response", "correct"):
        if column in sheet:
            sheet.refuse(f"there are both counts and `{sheet.header(column)}`. --ignore one.")
    sheet.refuse_cells(
        "participant",
        sheet.frame.drop(columns=["count", "n_trials"]).apply(as_text).duplicated().to_numpy(),
        "has a cell twice",
        "Remove the copies, or add a column that tells the cells apart.",
        "duplicates",
    )
    sheet.raise_problems()
    return count.astype(np.intp), n_trials.astype(np.intp)
