"""The order in which each person saw their trials."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.data.cells import Floats, is_numeric, parse_numbers
from fitwm.data.sheet import Sheet

Codes = NDArray[np.intp]


def seen_order(sheet: Sheet, person: Codes, problem: Codes | None) -> Codes:
    """Positions that put each person's rows together and in order.

    `session`, `block` and `trial` decide if they tell all of a person's rows apart, alone or
    within each problem. If they repeat, a counter restarts at some unmarked point, and only the
    file's order can be trusted within a session.
    """
    keys = {
        name: _rank(sheet, name, person) for name in ("session", "block", "trial") if name in sheet
    }
    session = [keys.pop("session")] if "session" in keys else []
    if "block" in keys and "trial" in keys:
        # A trial count that runs on through the file outranks blocks, which may restart or be IDs.
        steps = pd.Series(keys["trial"]).groupby([person, *session]).diff()
        running = ~np.isin(person, person[steps <= 0])
        keys["block"] = np.where(running, 0, keys["block"])
    within = list(keys.values())
    # Without a trial counter, blocks that restart cannot be told from blocks out of order.
    candidates: list[list[np.ndarray]] = [[*session, *within]] if "trial" in keys else []
    if candidates and problem is not None:
        candidates.append([*session, _first_seen(person, *session, problem), *within])
    candidates.append([*session, np.arange(len(person))])
    rank = np.arange(len(person))
    undecided = np.ones(len(person), dtype=bool)
    for candidate in candidates:
        order = np.lexsort([*reversed(candidate), person])
        ordered = np.array([key[order] for key in (person, *candidate)])
        unclear = np.isnan(ordered).any(axis=0)
        unclear[1:] |= (ordered[:, 1:] == ordered[:, :-1]).all(axis=0)
        decided = undecided & ~np.isin(person, person[order][unclear])
        rank[decided] = np.argsort(order)[decided]
        undecided &= ~decided
        if not undecided.any():
            break
    order = np.lexsort([rank, person])
    moved = (np.diff(order) < 0) & (np.diff(person[order]) == 0)
    if people := len(np.unique(person[order][1:][moved])):
        sheet.notes.append(f"Trials of {people:,} people were sorted by session, block and trial.")
    return order


def _rank(sheet: Sheet, column: str, person: Codes) -> Floats:
    """A counter's numbers, as in 3 or block3. Other labels count in order of appearance."""
    if is_numeric(sheet.frame[column]):
        return sheet.frame[column].to_numpy(dtype=float, na_value=np.nan)
    codes, levels = pd.factorize(sheet.text(column).mask(sheet.blank(column)))
    text = pd.Series(levels, dtype="str")
    if text.str.replace(r"\d+$", "", regex=True).nunique() == 1:
        text = text.str.replace(r"^[^\d-]+", "", regex=True)
    numbers = parse_numbers(text)[0]
    rank = _first_seen(person, codes) if np.isnan(numbers).any() else np.append(numbers, 0)[codes]
    return np.where(codes < 0, np.nan, rank)


def _first_seen(*keys: np.ndarray) -> Floats:
    groups = pd.DataFrame(dict(enumerate(keys))).groupby(
        list(range(len(keys))), sort=False, dropna=False
    )
    return groups.ngroup().to_numpy(dtype=float)
