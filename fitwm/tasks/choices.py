"""What the tasks whose outcome is a choice share: reading `correct`, and spotting reversed keys."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fitwm.tables.cells import Codes, Floats, labels_of
from fitwm.tables.sheet import Sheet
from fitwm.typed import pairs
from fitwm.wording import listing, option

CORRECT = "acc|accuracy|iscorrect"
TRUTH = {
    **dict.fromkeys(("1", "yes", "y", "correct", "right"), 1.0),
    **dict.fromkeys(("0", "no", "n", "incorrect", "wrong", "error"), 0.0),
}


def coded(labels: tuple[Codes, pd.Series], codes: Mapping[str, float]) -> Floats:
    """Each cell's code, or NaN."""
    return np.array([codes.get(level, np.nan) for level in labels[1]])[labels[0]]


def answers_of(sheet: Sheet, key: str, options: Mapping[str, Any]) -> tuple[Codes, pd.Series]:
    """The responses as `Sheet.levels` gives them, with the keys that --response maps."""
    stated = pairs("--response", "f=A", options.get("responses"))
    keys = dict(zip(labels_of(stated), labels_of(stated.values()), strict=True))
    if both := [code for code in sheet.options.codes if labels_of([code])[0] in keys]:
        example = option("--missing", f"{sheet.header(key)}={both[0]}")
        sheet.refuse(
            f"{both[0]} is both a response key and a --missing code for every column. Name the "
            f"column in which it means no value, as in {example}."
        )
    codes, levels = sheet.levels("response")
    merged, levels = pd.factorize(levels.map(lambda level: keys.get(level, level)))
    return merged[codes], pd.Series(levels, dtype="str")


def response_from_correct(sheet: Sheet, key: str, right: Floats) -> Floats:
    """Of two options coded 0 and 1, the one that was chosen."""
    correct = coded(sheet.levels("correct"), TRUTH)
    sheet.refuse_cells(
        "correct",
        np.isnan(correct) & (sheet.labels("correct") != "").to_numpy(),
        "should be 1 or 0, true or false",
        "Correct them, or pass --missing CODE for a time-out.",
    )
    sheet.refuse_cells(
        "correct",
        ~np.isnan(correct) & sheet.blank(key),
        f"cannot give the response on a trial without a {key}",
        "Add a `response` column.",
    )
    sheet.notes.append(f"Responses were derived from `{key}` and whether they were correct.")
    return np.abs(right - (1 - correct))


def hits(response: Any, right: Any) -> Floats:
    """1 where the two agree and 0 where they differ; NaN where either is missing."""
    return 1 - np.sign(np.abs(np.asarray(response, float) - np.asarray(right, float)))


def refuse_reversed_keys(sheet: Sheet, person: Codes, correct: Floats, chance: Any = 0.5) -> None:
    """`correct` is whether each response, as read, was right."""
    if "correct" in sheet and "response" in sheet:
        ignore = option("--ignore", sheet.header("response"))
        opposed = np.abs(correct - coded(sheet.levels("correct"), TRUTH))
        share, count = _mean_and_count(person, opposed)
        sheet.refuse_cells(
            "response",
            ((share > 0.95) & (count >= 16))[person],
            f"says the opposite of `{sheet.header('correct')}`",
            "If everyone had the same keys, swap them with --response CODE=LABEL. If keys were "
            f"counterbalanced, derive the responses with {ignore}.",
            "reversed",
        )
    if sheet.problems:
        return
    # One person may have confused the keys. If a quarter of all did, the coding is reversed.
    lead, count = _mean_and_count(person, (correct - chance) / np.sqrt(chance * (1 - chance)))
    wrong = lead < -np.maximum(0.2, 4 / np.sqrt(np.maximum(count, 1)))
    names = sheet.frame["participant"].iloc[np.searchsorted(person, np.flatnonzero(wrong))]
    if wrong.mean() >= 1 / 4:
        sheet.refuse(
            f"accuracy is far below chance for {listing(names)}, as if the responses were coded "
            "the wrong way round. Check --response, or recode each person's keys.",
            "reversed",
        )
    if wrong.any():
        sheet.notes.append(f"Accuracy is far below chance for {listing(names)}.")


def _mean_and_count(person: Codes, values: Floats) -> tuple[Floats, Codes]:
    count = np.bincount(person, ~np.isnan(values))
    return np.bincount(person, np.nan_to_num(values)) / np.maximum(count, 1), count
