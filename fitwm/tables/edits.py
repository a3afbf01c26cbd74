"""The rows and cells that a user's options choose, empty or change."""

import numpy as np
import pandas as pd

from fitwm.tables.cells import Mask, distinct, is_numeric, labels_of, spread
from fitwm.tables.columns import find_column
from fitwm.tables.options import Condition
from fitwm.tables.sheet import Sheet
from fitwm.wording import listing, option

# #N/A and #NULL! are how spreadsheets and SPSS spell "no value", so they are not among these.
_SPREADSHEET_ERROR = r"#(REF!|DIV/0!|VALUE!|NAME\?|NUM!|SPILL!|FORMULA!)"


def apply_options(sheet: Sheet) -> None:
    """Rows are chosen by the file's own values. Then cells are emptied, and then recoded."""
    keep_rows(sheet, sheet.options.where)
    for wanted, code in sheet.options.missing:
        if wanted and (column := find_column(sheet, "--missing", wanted)):
            _replace(sheet, column, {code: ""})
    for wanted in dict.fromkeys(column for column, _, _ in sheet.options.recode):
        if column := find_column(sheet, "--recode", wanted):
            changes = {old: new for name, old, new in sheet.options.recode if name == wanted}
            _replace(sheet, column, changes)
            told = listing(f"{old} is read as {new}" for old, new in changes.items())
            sheet.notes.append(f"In {wanted}, {told}.")
    sheet.raise_problems()


def keep_rows(sheet: Sheet, conditions: tuple[Condition, ...]) -> None:
    # All are judged on the whole table, so that their order does not matter.
    unwanted = [pd.Series(~_meets(sheet, c), sheet.frame.index) for c in conditions]
    for condition, rows in zip(conditions, unwanted, strict=True):
        sheet.leave_out(rows[sheet.frame.index].to_numpy(), f"by {option('--where', condition)}")
    if sheet.frame.empty:
        sheet.refuse("no row meets all of the --where options.")


def _meets(sheet: Sheet, condition: Condition) -> Mask:
    given = option("--where", condition)
    if not (column := find_column(sheet, given, condition.column)):
        return np.ones(len(sheet.frame), dtype=bool)
    codes, text = distinct(sheet.frame[column])
    labels = sheet.labels(column, coded=False).iloc[np.unique(codes, return_index=True)[1]]
    matched = np.zeros(len(text), dtype=bool)
    for value, label in zip(condition.values, labels_of(condition.values), strict=True):
        # As typed if that occurs, so that 007 is not 7; otherwise 1 is also 1.0, and a is A.
        exact = (text == value).to_numpy() & bool(value)
        found = (
            exact
            if exact.any() and column == "participant"
            else exact | (labels == label).to_numpy()
        )
        matched |= found
        if not found.any() and (value or condition.keep):
            absent = f"{given}: no row has {value!r}. The values are {listing(text, 12)}."
            sheet.refuse(absent) if condition.keep else sheet.notes.append(absent)
    return matched[codes] == condition.keep


def _replace(sheet: Sheet, column: str, changes: dict[str, str]) -> None:
    codes, text = distinct(sheet.frame[column])
    new = pd.Series(labels_of(text)).map(
        dict(zip(labels_of(changes), changes.values(), strict=True))
    )
    changed = new.astype("str").where(new.notna(), text)
    sheet.frame[column] = spread(codes, changed, sheet.frame.index).astype("category")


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
