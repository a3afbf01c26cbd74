"""Participants' names, which are text and are kept as typed."""

import unicodedata

import numpy as np
import pandas as pd

from fitwm.data.sheet import Sheet, listing

TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


def leave_out_totals(sheet: Sheet) -> None:
    """Spreadsheets often end in a row of sums or means, which is nobody."""
    names = sheet.text("participant")
    total = names.str.lower().str.removesuffix(":").isin(TOTALS).to_numpy()
    if total.any():
        sheet.leave_out(total & ~names.duplicated(keep=False).to_numpy(), "a total or a mean")


def read_participants(sheet: Sheet) -> pd.Series:
    codes, levels = pd.factorize(sheet.text("participant"))
    # macOS and Windows store an accented letter differently; both look the same.
    composed = pd.array([unicodedata.normalize("NFC", name) for name in levels], dtype="str")
    names = pd.Series(composed.take(codes), index=sheet.frame.index)
    remedy = "Name the participant on every row."
    sheet.refuse_cells("participant", (names == "").to_numpy(), "is empty", remedy)
    sheet.refuse_cells(
        "participant",
        np.array([len(name.splitlines()) > 1 for name in levels])[codes],
        "has a line break in a name",
        'Remove it, or look for a stray quotation mark (").',
    )
    return names


def likeness(name: str) -> str:
    """What names share if they differ only in case, spacing or zeros: 007, 7 and 7.0."""
    return "".join(name.casefold().split()).removesuffix(".0").lstrip("0")


def note_lookalikes(sheet: Sheet, names: pd.Index) -> None:
    alike = names[names.map(likeness).duplicated(keep=False)]
    if len(alike):
        sheet.notes.append(f"These look alike but are kept as different people: {listing(alike)}.")
