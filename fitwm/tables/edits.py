"""The rows and cells that a user's options choose, empty or change."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fitwm.tables.cells import (
    Mask,
    distinct,
    is_numeric,
    labels_of,
    parse_numbers,
    positions_among,
    spread,
    without_rounding_error,
)
from fitwm.tables.columns import find_column
from fitwm.tables.levels import as_codes, recode_declared
from fitwm.tables.options import COMPARISONS, Condition
from fitwm.tables.sheet import Sheet
from fitwm.wording import listing, option

# #N/A and #NULL! are how spreadsheets and SPSS spell "no value", so they are not among these.
_SPREADSHEET_ERROR = r"#(REF!|DIV/0!|VALUE!|NAME\?|NUM!|SPILL!|FORMULA!)"


def apply_options(sheet: Sheet) -> None:
    """Rows are chosen by the file's own values. Then cells are emptied, and then recoded."""
    keep_rows(sheet, sheet.options.where)
    for wanted, code in sheet.options.missing:
        if wanted and (column := find_column(sheet, "--missing", wanted)):
            _replace(sheet, column, dict.fromkeys(as_codes(sheet, column, [code]), ""))
    recodings: dict[str, dict[str, str]] = {}
    for wanted, old, new in sheet.options.recode:
        if column := find_column(sheet, "--recode", wanted):
            recodings.setdefault(column, {})[as_codes(sheet, column, [old])[0]] = new
    for column, changes in recodings.items():
        _recode(sheet, column, changes)
    for wanted in sheet.options.keep:
        find_column(sheet, "--keep", wanted)
    sheet.raise_problems()


def keep_rows(sheet: Sheet, conditions: Sequence[Condition]) -> None:
    """The order of the conditions does not matter.

    Values are matched first, so that `block!=practice` clears the way for `block>=2`.
    """
    for is_comparison in (False, True):
        some = [c for c in conditions if (c.relation in COMPARISONS) == is_comparison]
        unwanted = [pd.Series(~meets(sheet, c, "--where"), sheet.frame.index) for c in some]
        for condition, rows in zip(some, unwanted, strict=True):
            reason = f"by {option('--where', condition)}"
            sheet.leave_out(rows[sheet.frame.index].to_numpy(), reason)
    if sheet.frame.empty:
        sheet.refuse("no row meets all of the --where options.")


def meets(sheet: Sheet, condition: Condition, flag: str) -> Mask:
    given = option(flag, condition)
    if not (column := find_column(sheet, given, condition.column, shared=False)):
        return np.ones(len(sheet.frame), dtype=bool)
    if condition.relation in COMPARISONS:
        return _compares(sheet, column, condition, given)
    codes, text = distinct(sheet.frame[column])
    blank = sheet.blank(column)[np.unique(codes, return_index=True)[1]]
    values = as_codes(sheet, column, condition.values)
    spellings = _comparable([*text.mask(blank, ""), *values])
    labels, is_wanted = np.array(spellings[: len(text)]), condition.relation == "="
    matched = np.zeros(len(text), dtype=bool)
    for value, label in zip(values, spellings[len(text) :], strict=True):
        found = (text == value).to_numpy()
        # People are matched as typed if they can be, so that 007 is not 7.
        if not (found.any() and column == "participant"):
            found = found | (labels == label)
        matched |= found
        if not found.any() and (value or is_wanted):
            absent = f"{given}: no row has {value!r}."
            if is_wanted:
                sheet.refuse(f"{absent} The values are {listing(text, 12)}.")
            else:
                sheet.notes.append(absent)
    return matched[codes] == is_wanted


def _comparable(values: list[str]) -> list[str]:
    """One spelling for a and A, for 1 and 1.0, and for 0.3 and 0.30000001."""
    labels = pd.Series(labels_of(values), dtype="str")
    numbers = without_rounding_error(parse_numbers(labels)[0])
    return list(labels.where(np.isnan(numbers), numbers.astype(str)))


def _compares(sheet: Sheet, column: str, condition: Condition, given: str) -> Mask:
    """A cell without a value, or with a code for none, meets no comparison."""
    codes, levels = sheet.levels(column)
    own = [code for name, code in sheet.options.missing if name and sheet.is_called(column, name)]
    filled = (levels != "").to_numpy() & (positions_among(levels, own) < 0)
    numbers = np.where(filled, parse_numbers(levels)[0], np.nan)
    if (words := filled & np.isnan(numbers)).any():
        sheet.refuse(
            f"{given}: {condition.relation} compares numbers, and `{sheet.header(column)}` holds "
            f"text ({listing(levels[words])}). List the values with = or !=."
        )
        return np.ones(len(codes), dtype=bool)
    numbers = without_rounding_error(np.append(numbers, float(condition.values[0])))
    return COMPARISONS[condition.relation](numbers[:-1], numbers[-1])[codes]


def _recode(sheet: Sheet, column: str, changes: dict[str, str]) -> None:
    which = _replace(sheet, column, changes)
    recode_declared(sheet, column, changes)
    if any(changes.values()):
        sheet.not_recoded[column] = pd.Series(which < 0, sheet.frame.index)
    told = (
        f"{old} is read as {new or 'no value'}" if position in which else f"there is no {old}"
        for position, (old, new) in enumerate(changes.items())
    )
    sheet.notes.append(f"In {sheet.header(column)}, {listing(told)}.")


def _replace(sheet: Sheet, column: str, changes: dict[str, str]) -> np.ndarray:
    """Returns which of the changes each row took, or -1."""
    codes, text = distinct(sheet.frame[column])
    spellings = _comparable([*text, *changes])
    which = positions_among(text, list(changes))
    alike = positions_among(pd.Series(spellings[: len(text)]), spellings[len(text) :])
    which = np.where(which < 0, alike, which)
    changed = text.mask(which >= 0, np.array(list(changes.values()), dtype=object)[which])
    sheet.frame[column] = spread(codes, changed, sheet.frame.index).astype("category")
    return which[codes]


def refuse_spreadsheet_errors(sheet: Sheet, columns: list[str]) -> None:
    for column in columns:
        if not is_numeric(sheet.frame[column]):
            codes, text = distinct(sheet.frame[column])
            broken = text.str.fullmatch(_SPREADSHEET_ERROR) & ~text.isin(sheet.options.codes)
            if broken.any():
                sheet.refuse_cells(
                    column,
                    broken.to_numpy()[codes],
                    "has a spreadsheet error, or a formula without a stored value",
                    "Mend the cells, let the spreadsheet calculate, and save it again.",
                )
