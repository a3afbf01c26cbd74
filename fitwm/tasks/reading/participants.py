"""Participants' names, which are text and are kept as typed."""

import re
from pathlib import PurePath

import numpy as np
import pandas as pd

from fitwm.tables.cells import Codes, distinct
from fitwm.tables.columns import plain
from fitwm.tables.sheet import Sheet
from fitwm.tasks.reading.order import run_numbers
from fitwm.wording import listing, option

TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
_PERSON_WORDS = r"(^|_)(name|person|worker|user|observer|prolific|vp|who)(_?id)?($|_)"


def leave_out_totals(sheet: Sheet) -> None:
    """Spreadsheets often end in a row of sums or means, which is nobody."""
    codes, names = distinct(sheet.frame["participant"])
    total = names.str.lower().str.removesuffix(":").isin(TOTALS).to_numpy()
    sheet.leave_out((total & (np.bincount(codes) == 1))[codes], "a total or a mean")


def name_after_origins(sheet: Sheet, known: list[str]) -> None:
    """Each file or sheet is one person, unless some column could be telling people apart."""
    if not sheet.origins:
        return
    origins = sheet.origins
    if "sheet" in map(sheet.header, known):  # the sheets are conditions of one person
        origins = [PurePath(part.name.rpartition(" [")[0]).stem for part in sheet.parts]
    part = sheet.part_of(sheet.frame.index)
    for column in sheet.frame.columns.difference(known) if len(sheet.origins) == 1 else ():
        codes, names = distinct(sheet.frame[column])
        in_stretches = len(names) == run_numbers(codes)[-1] + 1 <= len(codes) / 4
        is_likely = in_stretches or re.search(_PERSON_WORDS, plain(column))
        if (
            is_likely
            and len(names) > 1
            and (names != "").all()
            and column not in sheet.options.ignore
        ):
            mapping = option("--column", f"participant={sheet.header(column)}")
            alone = option("--constant", f"participant={origins[0]}")
            sheet.refuse(
                f"no column is called `participant`, but `{sheet.header(column)}` may tell people "
                f"apart. If it does, pass {mapping}. If this is one person, pass {alone}."
            )
            break
    sheet.frame.insert(0, "participant", pd.array(origins, dtype="str").take(part))
    sheet.notes.append("There is no participant column, so each file or sheet is one participant.")


def read_participants(sheet: Sheet) -> tuple[Codes, pd.Index]:
    """Make the column text. Return each row's person, numbered as they appear, and their names."""
    codes, typed = distinct(sheet.frame["participant"])
    # macOS and Windows store an accented letter differently; both look the same.
    merged, names = pd.factorize(typed.str.normalize("NFC"))
    person, remedy = merged[codes], "Name the participant on every row."
    sheet.refuse_cells("participant", (names == "")[person], "is empty", remedy)
    sheet.refuse_cells(
        "participant",
        np.array([len(name.splitlines()) > 1 for name in names])[person],
        "has a line break in a name",
        'Remove it, or look for a stray quotation mark (").',
    )
    sheet.frame["participant"] = names.array.take(person)
    return person, names


def likeness(name: str) -> str:
    """What names share if they differ only in case, spacing or zeros: 007, 7 and 7.0."""
    return "".join(name.casefold().split()).removesuffix(".0").lstrip("0")


def note_lookalikes(sheet: Sheet, names: pd.Index) -> None:
    alike = names[names.map(likeness).duplicated(keep=False)]
    if len(alike):
        sheet.notes.append(f"These look alike but are kept as different people: {listing(alike)}.")
