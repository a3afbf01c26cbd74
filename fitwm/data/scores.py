"""Each participant's working-memory scores and covariates."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from fitwm.data import named
from fitwm.data.cells import is_numeric, parse_numbers
from fitwm.data.columns import plain, refuse_absent, rename, standard_name
from fitwm.data.participants import leave_out_totals, likeness, read_participants
from fitwm.data.sheet import Sheet, listing
from fitwm.data.sources import Codes, Source, load_sheet


def read_scores(
    source: Source,
    *,
    columns: Mapping[str, str] | None = None,
    missing: Codes = (),
    encoding: str | None = None,
    groups_suffice: bool = False,
) -> pd.DataFrame:
    """One row a person: `participant` as text, numeric columns as floats, the others as text."""
    if named.is_named(source):
        source = named.load_scores(str(source))
    mapping = {ours: theirs for ours, theirs in (columns or {}).items() if ours == "participant"}
    sheet = load_sheet(source, ("scores",), mapping, missing, encoding)
    headers = sheet.frame.columns
    for header in headers[headers.duplicated()].unique():
        sheet.refuse(f"there is a duplicate column `{header}`. Remove or rename one.")
    # The trials may share this mapping, and the scores may not need it.
    mapped = plain(mapping.get("participant", "")) in map(plain, headers)
    if not mapped and any(standard_name(header, "scores") for header in headers):
        mapping = {}
    rename(sheet, "scores", mapping)
    if "participant" not in sheet:
        refuse_absent(sheet, ["`participant`"])
        sheet.raise_problems()
    leave_out_totals(sheet)
    names = read_participants(sheet)
    sheet.refuse_cells(
        "participant",
        (names.duplicated(keep=False) & (names != "")).to_numpy(),
        "names someone twice",
        "Keep one row for each participant.",
    )
    # A column without a header is a row number that R or pandas wrote, not a score.
    others = [name for name in sheet.frame.columns[1:] if not _is_unnamed(name)]
    scores = pd.DataFrame({"participant": names, **{name: _column(sheet, name) for name in others}})
    has_score = any(is_numeric(scores[name]) and scores[name].notna().any() for name in others)
    if not (has_score or groups_suffice):
        sheet.refuse(f"no column holds numeric scores. Columns found: {listing(headers, 40)}.")
    sheet.raise_problems()
    return scores.reset_index(drop=True)


def _is_unnamed(header: str) -> bool:
    return header in ("column_1", "Unnamed: 0")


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
    sheet.refuse_stray_codes(name, values)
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
