"""Trials that stand twice in the data, and two runs that stand under one name."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.tables.cells import (
    HASH_BASE,
    Codes,
    Floats,
    Mask,
    distinct,
    hash_rows,
    natural_type,
    plain,
)
from fitwm.tables.sheet import Sheet
from fitwm.tasks.contract import COUNTERS
from fitwm.tasks.reading.order import run_numbers
from fitwm.wording import option

Hashes = NDArray[np.uint64]

IMPLAUSIBLE = 25  # nats: a coincidence of less than 1 in 10^10


def refuse_duplicates(
    sheet: Sheet, person: Codes, contents: pd.DataFrame, outcome: Floats, right: Floats | None
) -> None:
    """Stimuli recur and counters restart by design. Whole trials do not, nor runs of errors."""
    columns = [c for c in (*COUNTERS, "problem") if c in sheet]
    counted = hash_rows(person, *(pd.factorize(sheet.frame[c])[0] for c in columns))
    if sheet.accepts("duplicates") or ("trial" in sheet and pd.Index(counted).is_unique):
        return
    whole = hash_rows(counted, *(values.to_numpy(float) for _, values in contents.items()))
    again = pd.Series(whole).duplicated().to_numpy()
    if not again.any():
        return
    copied = (
        again & _for_whom_copies_explain_counters(person, counted, whole, again)
        if "trial" in sheet
        else False
    )
    doubled = _whole_copies(person, whole, again)
    for rows in (
        np.asarray(copied),
        _stuttered(person, whole),
        doubled & _without_new_measures(sheet, whole) if doubled.any() else doubled,
        _repeated_stretches(person, whole, _surprise(person, outcome, right)),
    ):
        if rows.any():
            return sheet.refuse_cells(
                "participant",
                rows,
                "has rows that repeat earlier trials of the same person",
                "Remove rows that were pasted twice, and keep merged files apart from their "
                "parts. If each trial has several rows, choose one of them with --where.",
                "duplicates",
            )


def _everyone(person: Codes, holds: Mask) -> Mask:
    """On each row, whether this holds for all of that person's rows."""
    return (np.bincount(person, ~holds) == 0)[person]


def _for_whom_copies_explain_counters(
    person: Codes, counted: Hashes, whole: Hashes, again: Mask
) -> Mask:
    """The counters repeat only where the whole trial does, or stand still only where it does."""
    only_copies = _everyone(person, pd.Series(counted).duplicated().to_numpy() == again)
    still, same = (np.r_[False, hashes[1:] == hashes[:-1]] for hashes in (counted, whole))
    return only_copies | (same & _everyone(person, still == same))


def _stuttered(person: Codes, whole: Hashes) -> Mask:
    """Every one of a person's trials takes the same number of rows, or a multiple."""
    starts = np.flatnonzero(np.r_[True, whole[1:] != whole[:-1]])
    first = np.searchsorted(person[starts], np.arange(person[-1] + 1))
    lengths, owner = np.diff(starts, append=len(whole)), person[starts]
    period, n_runs = np.gcd.reduceat(lengths, first), np.bincount(owner)
    # A table that was sorted by its few kinds of trial has long runs too, but of unequal lengths.
    stutters = (
        (period > 1) & (n_runs >= 4) & (np.bincount(owner, lengths == period[owner]) > n_runs / 2)
    )
    return stutters[person] & np.r_[False, whole[1:] == whole[:-1]]


def _whole_copies(person: Codes, whole: Hashes, again: Mask) -> Mask:
    """A person's second half is their first, and that is not itself one pattern over and over."""
    counts = np.bincount(person)
    half, place = (counts // 2)[person], np.arange(len(person)) - (counts.cumsum() - counts)[person]

    def repeats_after(lag: Codes) -> Mask:
        return _everyone(person, (place < lag) | (whole == whole[np.arange(len(whole)) - lag]))

    doubled = (counts[person] % 2 == 0) & (half >= 4) & repeats_after(half)
    if doubled.any():
        kinds = np.bincount(person, ~again).astype(np.intp)[person]
        doubled &= (kinds == half) | ~repeats_after(kinds)
    return doubled & (place >= half)


def _without_new_measures(sheet: Sheet, whole: Hashes) -> Mask:
    """A few trials may recur by chance, but only a copy also repeats their times and angles."""
    numbers = (natural_type(cells) for _, cells in sheet.frame.items())
    measures = [np.nan_to_num(cells.to_numpy()) for cells in numbers if cells.dtype.kind == "f"]
    return pd.Series(hash_rows(whole, *measures)).duplicated().to_numpy()


def _surprise(person: Codes, outcome: Floats, right: Floats | None) -> Floats:
    """Minus the log share of each outcome, for those that are not the usual ones."""
    given = person if right is None else pd.factorize(hash_rows(person, right))[0]
    cell = pd.factorize(hash_rows(given, outcome))[0]
    share = np.bincount(cell)[cell] / np.bincount(given)[given]
    usual = share > 0.25 if right is None else outcome == right
    return np.where(usual | np.isnan(outcome), 0, -np.log(share))


def _repeated_stretches(person: Codes, whole: Hashes, surprise: Floats) -> Mask:
    """Where a stretch begins that occurred before, and is too surprising to recur by chance."""
    total = np.r_[0, np.cumsum(np.rint(100 * surprise).astype(np.int64))]
    start = np.arange(len(person))
    end = np.searchsorted(total, total[:-1] + 100 * IMPLAUSIBLE)
    inside = (end <= len(person)) & (person[np.minimum(end, len(person)) - 1] == person)
    start, end = start[inside], end[inside]
    # A polynomial hash of each stretch, from running sums. The base is odd, so it has an inverse.
    powers, inverses = (
        np.cumprod(np.full(len(whole), base, np.uint64))
        for base in (HASH_BASE, pow(HASH_BASE, -1, 2**64))
    )
    sums = np.r_[np.uint64(0), np.cumsum(whole * powers)]
    hashes = (sums[end] - sums[start]) * inverses[start]
    repeated = np.zeros(len(person), dtype=bool)
    repeated[start] = pd.Series(hashes).duplicated().to_numpy()
    # A stretch that is one trial over and over comes from sorting.
    run = run_numbers(whole)
    repeated[start] &= run[end - 1] - run[start] >= 3
    return repeated


def refuse_shared_names(sheet: Sheet, person: Codes, is_learned: bool) -> None:
    """One name and session on two dates is a restart, or two people who were given one name."""
    dates = [c for c in sheet.frame if plain(c) in ("date", "session_date", "sessiondate")]
    if not dates or not (is_learned or "session" in sheet):
        return
    keys = [pd.factorize(sheet.frame[c])[0] for c in ("session", "problem") if c in sheet]
    date = distinct(sheet.frame[dates[0]])[0]
    if 2 * len(np.unique(run_numbers(person, date))) > len(date):  # a time for every trial
        return
    later = date != pd.Series(date).groupby([person, *keys]).transform("first").to_numpy()
    if later.any():
        header, value = sheet.header(dates[0]), sheet.text(dates[0])[later].iloc[0]
        sheet.refuse_cells(
            dates[0],
            later,
            "has a second date for one participant and session",
            f"If these are different people, rename one or pass "
            f"{option('--column', f'participant={header}')}. If one run is to go, pass "
            f"{option('--where', f'{header}!={value}')}.",
            "sessions",
        )
