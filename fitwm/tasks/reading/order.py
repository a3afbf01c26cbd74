"""The order in which each person saw their trials."""

import numpy as np
import pandas as pd

from fitwm.tables.cells import Codes, Floats, distinct, is_blank, is_numeric, parse_numbers
from fitwm.tables.sheet import Sheet


def run_numbers(*keys: np.ndarray) -> Codes:
    """Counts up from 0 wherever any of the keys changes from one row to the next."""
    changes = np.zeros(len(keys[0]), dtype=bool)
    for key in keys:
        changes[1:] |= key[1:] != key[:-1]
    return np.cumsum(changes)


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
        steps = pd.Series(keys["trial"]).groupby(_first_seen(person, *session)).diff()
        running = (np.bincount(person, steps <= 0) == 0)[person]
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
        place = _combined(person, *candidate)
        order = np.argsort(place, kind="stable")
        unclear = np.isnan(place[order]) | (np.diff(place[order], prepend=-1) == 0)
        decided = undecided & (np.bincount(person[order], unclear) == 0)[person]
        rank[order[decided[order]]] = np.flatnonzero(decided[order])
        undecided &= ~decided
        if not undecided.any():
            break
    order = np.argsort(person * len(rank) + rank, kind="stable")
    moved = (np.diff(order) < 0) & (np.diff(person[order]) == 0)
    if people := len(np.unique(person[order][1:][moved])):
        sheet.notes.append(f"Trials of {people:,} people were sorted by session, block and trial.")
    return order


def _rank(sheet: Sheet, column: str, person: Codes) -> Floats:
    """A counter's numbers, as in 3 or block3. Other labels count in order of appearance."""
    if is_numeric(sheet.frame[column]):
        return sheet.frame[column].to_numpy(dtype=float, na_value=np.nan)
    codes, text = distinct(sheet.frame[column])
    filled = ~is_blank(text)
    codes, text = np.where(filled, np.cumsum(filled) - 1, -1)[codes], text[filled]
    if text.str.replace(r"\d+$", "", regex=True).nunique() == 1:
        text = text.str.replace(r"^[^\d-]+", "", regex=True)
    numbers = parse_numbers(text)[0]
    rank = _first_seen(person, codes) if np.isnan(numbers).any() else np.append(numbers, 0)[codes]
    return np.where(codes < 0, np.nan, rank)


def _combined(*keys: np.ndarray) -> Floats:
    """One number that sorts as the keys do in turn, and is NaN where any of them is."""
    place, size = np.zeros(len(keys[0])), 1
    for key in keys:
        low, high = np.fmin.reduce(key), np.fmax.reduce(key)
        if not high - low < 2**24 or (np.abs(np.rint(key) - key) > 0).any():
            key, low, high = pd.Series(key).rank(method="dense").to_numpy(), 1, len(key)
        if size * (high - low + 1) > 2**52:
            place, size = pd.Series(place).rank(method="dense").to_numpy(copy=True), len(place) + 1
        place *= high - low + 1
        place += key - low
        size *= high - low + 1
    return place


def _first_seen(*keys: np.ndarray) -> Floats:
    return pd.factorize(_combined(*(np.nan_to_num(key, nan=-1) for key in keys)))[0].astype(float)
