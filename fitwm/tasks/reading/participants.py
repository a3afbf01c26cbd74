"""Participants' names, which are text and are kept as typed."""

import re
from collections.abc import Mapping
from pathlib import PurePath

import numpy as np
import pandas as pd

from fitwm.tables.cells import Codes, as_text, distinct, hash_rows, plain
from fitwm.tables.columns import find_column, positions_of
from fitwm.tables.sheet import Sheet
from fitwm.tasks.contract import COUNTERS, GROUP_HEADER
from fitwm.tasks.reading.order import run_numbers
from fitwm.typed import split_commas
from fitwm.wording import listing, option

TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
_PERSON_WORDS = r"(^|_)(name|person|worker|user|observer|prolific|vp|who)(_?id)?($|_)"
_RUN = re.compile(r"(?i)(.+?)([_ -]*(?:run|session|sess|ses|block|day|visit)[_ -]?)\d+")


def combine_columns(sheet: Sheet, mapping: Mapping[str, str]) -> dict[str, str]:
    """Under `participant=group,id`, add names such as young_1. Returns the mapping that is left."""
    stated, headers = mapping.get("participant", ""), list(sheet.frame.columns)
    if len(wanted := split_commas(stated)) < 2 or stated in headers:
        return dict(mapping)
    for header in wanted:
        find_column(sheet, f"--column participant={stated}", header, shared=False)
    sheet.raise_problems()
    parts = [as_text(sheet.frame.iloc[:, positions_of(header, headers)[0]]) for header in wanted]
    is_whole = np.all([part != "" for part in parts], axis=0)
    names = parts[0].str.cat(parts[1:], sep="_").where(is_whole, "")
    people = pd.concat([names, *parts], axis=1)[is_whole].drop_duplicates().iloc[:, 0]
    if people.duplicated().any():
        sheet.refuse(
            f"--column participant={stated} gives two people the name "
            f"{people[people.duplicated()].iloc[0]}. Put the columns in another order."
        )
    sheet.frame = sheet.frame.rename(
        columns=lambda header: f"{header}_input" if plain(header) == "participant" else header
    ).assign(participant=names.astype("category"))
    return {**mapping, "participant": "participant"}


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
    _refuse_runs_as_people(sheet, origins)
    sheet.frame.insert(0, "participant", pd.array(origins, dtype="str").take(part))
    sheet.notes.append("There is no participant column, so each file or sheet is one participant.")


def _refuse_runs_as_people(sheet: Sheet, origins: list[str]) -> None:
    """S5_run1 and S5_run2 are more likely one person than two."""
    runs: dict[str, str] = {}
    for origin in origins:
        if (found := _RUN.fullmatch(origin)) and runs.setdefault(found[1], origin) != origin:
            pattern = option("--file-name", f"{{participant}}{found[2]}{{session}}")
            sheet.refuse(
                f"no column is called `participant`, and {runs[found[1]]} and {origin} may be one "
                f"person. If they are, pass {pattern}.",
                "people",
            )
            return


def refuse_reused_names(sheet: Sheet, person: Codes, sequence: str | None) -> None:
    """Where numbers start again in each group, one name is in two groups and does it all twice."""
    for column in sheet.frame:
        if not re.fullmatch(GROUP_HEADER, plain(header := sheet.header(column))):
            continue
        group, names = distinct(sheet.frame[column])
        in_file = np.lexsort([sheet.frame.index, person])
        stretches = run_numbers(person[in_file], group[in_file])[-1] + 1
        if (names == "").any() or stretches == person[-1] + 1:
            continue
        if "trial" in sheet:
            counters = [
                distinct(sheet.frame[c])[0] for c in sheet.frame if c in (*COUNTERS, sequence)
            ]
            n_trials = len(pd.unique(hash_rows(person, *counters)))
            is_reused = n_trials < len(pd.unique(hash_rows(person, group, *counters)))
        else:
            is_reused = stretches == len(pd.unique(hash_rows(person, group)))
        if is_reused:
            both = option("--column", f"participant={header},{sheet.header('participant')}")
            sheet.refuse_cells(
                "participant",
                group != group[np.searchsorted(person, person)],
                f"has the same names in more than one `{header}`",
                f"If these are different people, pass {both}.",
                "people",
            )
            return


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
