"""Each participant's working-memory scores and covariates."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fitwm.tables.cells import is_numeric, parse_numbers
from fitwm.tables.columns import Vocabulary, plain, refuse_absent, rename
from fitwm.tables.edits import apply_options, refuse_spreadsheet_errors
from fitwm.tables.options import TableOptions
from fitwm.tables.sheet import Sheet
from fitwm.tables.sources import Source, Wanted, load_sheet
from fitwm.tasks.contract import PARTICIPANT
from fitwm.tasks.reading import named
from fitwm.tasks.reading.participants import leave_out_totals, likeness, read_participants
from fitwm.tasks.registry import TASKS
from fitwm.wording import listing

VOCABULARY = Vocabulary(PARTICIPANT)


def _load(source: Source, options: TableOptions) -> Sheet:
    if named.is_named(source):
        source = named.load_scores(str(source))
    stated = plain(options.columns.get("participant", "participant"))

    def is_name(cell: str) -> bool:
        return bool(VOCABULARY.name(cell)) or plain(cell) == stated

    def suffices(headers: Sequence[str]) -> bool:
        names = {task.vocabulary.name(header) for task in TASKS.values() for header in headers}
        return any(map(is_name, headers)) and not names & {"response", "error", "trial"}

    return load_sheet(source, Wanted(is_name, suffices), options)


def score_headers(source: Source, options: TableOptions) -> list[str]:
    """The columns of a table of scores, if an option is about a column and might mean one."""
    is_needed = any(column for column, _ in options.missing)
    return list(_load(source, TableOptions(options.columns)).frame) if is_needed else []


def read_scores(source: Source, *, groups_suffice: bool = False, **given: Any) -> pd.DataFrame:
    """One row a person: `participant` as text, numeric columns as floats, the others as text."""
    options = TableOptions.of(**given)
    mapping = {ours: theirs for ours, theirs in options.columns.items() if ours == "participant"}
    sheet = _load(source, options)
    headers = sheet.frame.columns
    for header in headers[headers.duplicated()].unique():
        sheet.refuse(f"there is a duplicate column `{header}`. Remove or rename one.")
    # The trials may share this mapping, and the scores may not need it.
    mapped = plain(mapping.get("participant", "")) in map(plain, headers)
    if not mapped and any(VOCABULARY.name(header) for header in headers):
        mapping = {}
    rename(sheet, VOCABULARY, mapping)
    if "participant" not in sheet:
        refuse_absent(sheet, ["`participant`"])
    apply_options(sheet)
    leave_out_totals(sheet)
    read_participants(sheet)
    names = sheet.frame["participant"]
    sheet.refuse_cells(
        "participant",
        (names.duplicated(keep=False) & (names != "")).to_numpy(),
        "names someone twice",
        "Keep one row for each participant.",
    )
    # A column without a header is a row number that R or pandas wrote, not a score.
    unwanted = {"participant", "column_1", "unnamed_0", *map(plain, options.ignore)}
    others = [name for name in sheet.frame.columns if plain(sheet.header(name)) not in unwanted]
    others = [name for name in others if name != "participant"]
    refuse_spreadsheet_errors(sheet, others)
    scores = pd.DataFrame({"participant": names, **{name: _column(sheet, name) for name in others}})
    has_score = any(is_numeric(scores[name]) and scores[name].notna().any() for name in others)
    if not (has_score or groups_suffice):
        sheet.refuse(f"no column holds numeric scores. Columns found: {listing(headers, 40)}.")
    sheet.raise_problems()
    return scores.reset_index(drop=True)


def _column(sheet: Sheet, name: str) -> pd.Series | np.ndarray:
    """Numbers if most cells are, so that one stray word is refused and loses no score."""
    if not is_numeric(sheet.frame[name]):
        text = sheet.text(name)
        filled = (sheet.labels(name) != "").to_numpy()
        if text[filled].str.endswith("%").all():
            sheet.frame[name] = text.str.removesuffix("%")
        numeric = ~np.isnan(parse_numbers(sheet.text(name))[0][filled])
        if filled.any() and numeric.mean() < 0.5:
            # Young and young are one group.
            text = text.groupby(text.str.lower()).transform("first")
            return text.where((text != "") & (filled | (text.str.lower() == "none")))
    values = sheet.numbers(name)
    sheet.refuse_stray_codes(name, values, signed=False)
    if not is_numeric(sheet.frame[name]):
        _refuse_thousands_points(sheet, name, values)
    return values


def _refuse_thousands_points(sheet: Sheet, name: str, values: np.ndarray) -> None:
    """Beside 980, the 1.234 of a German spreadsheet is a thousand."""
    text = sheet.text(name)
    grouped = text.str.fullmatch(r"[1-9]\d?\.\d{3}").to_numpy()
    others = values[~grouped & ~np.isnan(values)]
    if len(others) and others.min() >= 100:
        sheet.refuse_cells(
            name,
            grouped & (values < 100),
            "has a point that may mark decimals or thousands",
            "Write these numbers without a thousands mark.",
        )


def match_scores(
    scores: pd.DataFrame, participants: Iterable[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The scores of those participants who have some, in their order, and who is unmatched."""
    people = pd.Index(list(dict.fromkeys(participants)), dtype="str")
    scores = scores.assign(participant=_spelled_as(scores["participant"], people))
    scored = pd.Index(scores["participant"], dtype="str")
    unscored, unknown = people[~people.isin(scored)], scored[~scored.isin(people)]
    notes = []
    if len(unscored):
        notes.append(f"No scores for {len(unscored)} of {len(people)} people: {listing(unscored)}.")
    if len(unknown):
        notes.append(f"Scores that match no participant: {listing(unknown)}.")
    alike = {likeness(name): name for name in unknown}
    if pairs := [f"{n} and {alike[likeness(n)]}" for n in unscored if likeness(n) in alike]:
        notes.append(
            f"Are these the same people: {listing(pairs)}? Names are matched as typed, and "
            "spreadsheets drop leading zeros. Spell them alike in both files."
        )
    matched = scores.iloc[scored.get_indexer(people[people.isin(scored)])]
    return matched.reset_index(drop=True), notes


def _spelled_as(names: pd.Series, people: pd.Index) -> pd.Series:
    """A numeric column with a gap is saved as 3.0, which is still person 3."""
    whole = {re.sub(r"^(\d+)\.0+$", r"\1", person): person for person in people}
    spelled = names.str.replace(r"^(\d+)\.0+$", r"\1", regex=True).map(whole)
    changed = names.where(names.isin(people) | spelled.isna(), spelled).astype("str")
    return changed if changed.is_unique else names
