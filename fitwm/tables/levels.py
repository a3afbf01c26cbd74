"""The order of a factor's levels, and their names, as a file declares them or a user states."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fitwm.tables.cells import as_text, distinct, plain, positions_among, spread
from fitwm.tables.columns import find_column
from fitwm.tables.sheet import USUAL_MISSING_CODES, Factor, Sheet
from fitwm.typed import spell
from fitwm.wording import listing

Orders = tuple[tuple[str, tuple[Any, ...]], ...]


def categorical_factors(frame: pd.DataFrame) -> dict[str, Factor]:
    """R's factors and pandas' categoricals, unless merely left in their default, sorted order."""
    found = {}
    for header, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = list(as_text(pd.Series(column.cat.categories)))
            is_sorted = levels in (sorted(levels), sorted(levels, key=str.casefold))
            if column.cat.ordered or not is_sorted:
                found[plain(str(header))] = Factor({level: level for level in levels})
    return found


def labelled_factor(values: pd.Series, labels: Mapping[Any, str], measure: str) -> Factor | None:
    """A column of SPSS or Stata is a factor if its codes have labels, and not just its ends."""
    occurring = pd.Series(values.dropna().unique())
    named = occurring[~occurring.isin(USUAL_MISSING_CODES)].isin(list(labels))
    is_nominal = measure == "nominal"
    if measure == "scale" or not (named.all() or (is_nominal and named.mean() > 0.5)):
        return None
    names = [label.strip() for label in labels.values()]
    return Factor(
        {
            spell(code): name if name and names.count(name) == 1 else f"{name} ({spell(code)})"
            for code, name in zip(labels, names, strict=True)
        },
        is_nominal,
    )


def as_codes(sheet: Sheet, column: str, values: Iterable[str]) -> list[str]:
    """An option may give a value by its code or by its label."""
    labels = sheet.factor(column).labels
    codes = {label: code for code, label in labels.items()}
    return [value if value in labels else codes.get(value, value) for value in values]


def recode_declared(sheet: Sheet, column: str, changes: Mapping[str, str]) -> None:
    """The order holds for the new values. The user's meanings replace the file's labels."""
    if codes := list(sheet.factor(column).labels):
        which, new = positions_among(pd.Series(codes), list(changes)), list(changes.values())
        levels = [code if k < 0 else new[k] for code, k in zip(codes, which, strict=True)]
        sheet.factors[plain(sheet.header(column))] = Factor({level: level for level in levels})


def apply_value_labels(sheet: Sheet, column: str) -> None:
    labels = sheet.factor(column).labels
    if any(code != label for code, label in labels.items()):
        codes, text = distinct(sheet.frame[column])
        named = text.map(lambda code: labels.get(code, code)).astype("str")
        named = named.mask(positions_among(text, sheet.options.codes) >= 0, "")
        sheet.frame[column] = spread(codes, named, sheet.frame.index).astype("category")
        sheet.notes.append(f"{sheet.header(column)} was read by its value labels.")


def level_orders(sheet: Sheet, made: Mapping[str, pd.Series]) -> Orders:
    """For each column with a stated or declared order: its name, and its values in that order.

    `made` has, for each column of the sheet, what it became in the finished table.
    """
    orders = {
        made[column].name: _in_order(sheet, column, made[column], list(labels.values()))[0]
        for column in made
        if (labels := sheet.factor(column).labels) and column != "participant"
    }
    for wanted, listed in sheet.options.levels.items():
        if not (column := find_column(sheet, "--levels", wanted)):
            continue
        if column not in made:
            sheet.refuse(f"--levels {wanted}: this column is no factor of the checked data.")
            continue
        orders[made[column].name], unlisted = _in_order(sheet, column, made[column], listed)
        if unlisted:
            sheet.refuse(f"--levels {wanted} leaves out {listing(unlisted, 12)}. List every level.")
    return tuple((str(name), order) for name, order in orders.items() if order)


def _in_order(
    sheet: Sheet, column: str, made: pd.Series, listed: Sequence[str]
) -> tuple[tuple[Any, ...], list[str]]:
    """The values that are listed, and the names of those that are not.

    A level may be listed as it was typed, by its code or its label, or by what it became.
    """
    codes, typed = distinct(sheet.frame[column])
    values = made.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)
    labels, places = sheet.factor(column).labels, np.full(len(typed), -1)
    as_coded = typed.map({label: code for code, label in labels.items()})
    for spelling in (typed, as_text(values), as_coded, typed.map(labels)):
        places = np.where(places < 0, positions_among(as_text(spelling), listed), places)
    order = values[places >= 0].iloc[np.argsort(places[places >= 0], kind="stable")]
    unlisted = values.notna() & ~values.isin(order)
    return tuple(order.dropna().unique().tolist()), list(typed[unlisted])
