"""Checked trials: the one form in which every model, statistic and plot sees data.

Each person's rows are contiguous and in the order seen. Every table has `participant` (text,
as typed) and `row` (the trial's row in the input; unique within a person). Each task adds its
own columns, and the input's other columns come along as plain text or numbers.
"""

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.tables.cells import is_numeric, parse_numbers
from fitwm.tables.levels import Orders
from fitwm.wording import listing, option


@dataclass(frozen=True)
class Reading:
    """How a source was read, in plain values that can be stored as JSON.

    left_out    For each reason to leave rows out, how many there were.
    parts       For each file or sheet: its name, rows, rows used, and any reason to skip it.
    labels      The response options as typed, in the order of their codes.
    levels      For each column that was coded 0 and 1: its name, and the two values as typed.
    orders      For each column of the trials or the scores whose levels have a stated or declared
                order: its name, and its values in that order. See `Trials.levels`.
    named       The columns of the trials or the scores that a reading option named.
    not_stored  The columns that `keep_needed` left out.
    """

    source: str
    notes: tuple[str, ...] = ()
    left_out: tuple[tuple[str, int], ...] = ()
    parts: tuple[tuple[str, int, int, str], ...] = ()
    citation: str = ""
    labels: tuple[str, ...] = ("A", "B")
    levels: tuple[tuple[str, ...], ...] = ()
    unit: Literal["degrees", "radians"] = "degrees"
    period: int = 360
    orders: Orders = ()
    named: tuple[str, ...] = ()
    not_stored: tuple[str, ...] = ()

    @property
    def units_per_radian(self) -> float:
        """Turns an angle of a checked table back into the user's unit."""
        return (180 / np.pi if self.unit == "degrees" else 1.0) * self.period / 360


@dataclass(frozen=True)
class Trials:
    """A task's name, its checked table, how that was read, and any scores that came with it."""

    task: str
    table: pd.DataFrame
    reading: Reading
    scores: pd.DataFrame | None = None

    def levels(self, column: str) -> list[Any]:
        """The distinct values of a column of the trials or the scores, in the order to compare.

        That is the order of `--levels`, or else the one that the file declares. Otherwise numbers
        ascend, and text comes as it first appears in the input.
        """
        if column in self.table:
            cells = self.table[column]
            if "row" in self.table and not is_numeric(cells):
                cells = cells.iloc[np.argsort(self.table["row"].to_numpy(), kind="stable")]
        elif self.scores is not None and column in self.scores:
            cells = self.scores[column]
        else:
            raise InputError(self.why_absent(column))
        places = {value: k for k, value in enumerate(dict(self.reading.orders).get(column, ()))}
        return sorted(usual_order(cells), key=lambda value: places.get(value, len(places)))

    def why_absent(self, column: str) -> str:
        """The message for an option that names a column which these trials and scores lack."""
        if column in self.reading.not_stored:
            return (
                f"The column `{column}` was not stored. Fit again with {option('--keep', column)}."
            )
        found = dict.fromkeys([*self.table, *([] if self.scores is None else self.scores)])
        return f"There is no column `{column}`. Columns found: {listing(found, 40)}."


def usual_order(cells: pd.Series) -> list[Any]:
    """Ascending for numbers, also where they are kept as text, and else by first appearance."""
    values = cells.dropna().unique().tolist()
    if is_numeric(cells):
        return sorted(values)
    numbers = parse_numbers(pd.Series(values, dtype="str"))[0]
    if np.isnan(numbers).any():
        return values
    return [values[k] for k in np.argsort(numbers, kind="stable")]


def numbered_columns(table: pd.DataFrame, stem: str) -> list[str]:
    """The columns `<stem>_1`, `<stem>_2`, ... in numerical order."""
    found = [column for column in table.columns if re.fullmatch(rf"{stem}_\d+", column)]
    return sorted(found, key=lambda column: int(column.rsplit("_", 1)[1]))
