"""A table being checked, which gathers its problems so that all are reported at once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fitwm.data.cells import (
    Floats,
    Mask,
    as_labels,
    as_text,
    is_blank,
    is_numeric,
    parse_numbers,
)
from fitwm.errors import InputError
from fitwm.limits import MAX_COLUMNS, MAX_ROWS

USUAL_MISSING_CODES = (-9999, -999, -99, -9, -1, 99, 999, 9999)


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, each cut to a readable length."""
    words = [str(item) for item in items]
    shown = ", ".join(word if len(word) <= 60 else word[:57] + "..." for word in words[:most])
    return shown + (f" and {len(words) - most:,} more" if len(words) > most else "")


def refuse_too_large(source: object, rows: int = 0, columns: int = 0) -> None:
    if rows > MAX_ROWS:
        raise InputError(
            f"{source}: more than the limit of {MAX_ROWS:,} rows. Fit the participants in groups."
        )
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{source}: more than the limit of {MAX_COLUMNS:,} columns. Give each trial a row."
        )


@dataclass
class Sheet:
    """`frame` is indexed by input row, counted from 1 below the header and across `files`."""

    frame: pd.DataFrame
    source: str
    files: Sequence[tuple[str, int]] = ()  # with several files: each one's name and first row
    missing: Sequence[str] = ()
    headers: dict[str, str] = field(default_factory=dict)  # standard name -> the user's
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: list[tuple[str, int]] = field(default_factory=list)

    def __contains__(self, column: str) -> bool:
        return column in self.frame

    def text(self, column: str) -> pd.Series:
        return as_text(self.frame[column])

    def blank(self, column: str) -> Mask:
        cells = self.frame[column]
        return cells.isna().to_numpy() if is_numeric(cells) else is_blank(as_text(cells))

    def labels(self, column: str, *, coded: bool = True) -> pd.Series:
        """Labels in one spelling, "" where blank or (if `coded`) a declared missing code."""
        text = self.text(column)
        labels = as_labels(text.mask(is_blank(text), ""))
        codes = as_labels(pd.Series(self.missing if coded else (), dtype="str"))
        return labels.mask(labels.isin(codes), "")

    def numbers(self, column: str, *, coded: bool = True, small: bool = False) -> Floats:
        """Numbers, NaN where missing. In a `small` column 1,234 cannot mean a thousand."""
        cells = self.frame[column]
        codes = pd.Series(self.missing, dtype="str")
        if is_numeric(cells):
            values = cells.to_numpy(dtype=float, na_value=np.nan)
            unreadable = np.isinf(values)
        else:
            text = as_text(cells)
            text = text.mask(is_blank(text), "")
            values, ambiguous = parse_numbers(text)
            unreadable = np.isnan(values) & (text != "").to_numpy()
            if unreadable.any():
                unreadable &= ~text.str.lower().isin(codes.str.lower()).to_numpy()
            self.refuse_cells(
                column,
                ambiguous & (not small),
                "has a comma that may mark decimals or thousands",
                "Write these numbers with a decimal point and no thousands mark.",
            )
        self.refuse_cells(
            column,
            unreadable,
            "should hold numbers",
            "Correct them, or pass --missing CODE for a code that means no value.",
        )
        declared = np.isin(values, parse_numbers(codes)[0]) & coded
        return np.where(unreadable | declared, np.nan, values)

    def refuse_stray_codes(self, column: str, values: Floats) -> None:
        """Refuse a 999 or the like that lies far outside the column's other values."""
        usual = np.isin(values, USUAL_MISSING_CODES)
        rest = values[~usual & ~np.isnan(values)]
        if usual.any() and len(rest) >= 3 and (reach := 5 * np.ptp(rest)) > 0:
            far = (values < rest.min() - reach) | (values > rest.max() + reach)
            self.refuse_cells(
                column,
                usual & far & (np.abs(values) >= 99),
                "has what looks like a code for a missing value",
                "Pass --missing CODE, or correct the cells.",
            )

    def leave_out(self, rows: Mask, reason: str) -> None:
        if rows.any():
            self.frame = self.frame[~rows]
            self.left_out.append((reason, int(rows.sum())))

    def refuse(self, problem: str) -> None:
        self.problems.append(f"{self.source}: {problem}")

    def refuse_cells(self, column: str, rows: Mask, fault: str, remedy: str) -> None:
        """Record a problem with some cells of a column, if there are any."""
        if count := int(np.sum(rows)):
            first = as_text(self.frame[column].iloc[np.flatnonzero(rows)[:3]])
            cells = [
                f"{self._place(row)} ({listing([repr(cell)]) if cell else 'empty'})"
                for row, cell in first.items()
            ]
            more = f" and {count - 3:,} more" if count > 3 else ""
            name = self.headers.get(column, column)
            self.refuse(f"column `{name}` {fault}: {', '.join(cells)}{more}. {remedy}")

    def _place(self, row: int) -> str:
        for name, first in reversed(self.files):
            if row >= first:
                return f"row {row - first + 1} of {name}"
        return f"row {row}"

    def raise_problems(self) -> None:
        if self.problems:
            raise InputError(*dict.fromkeys(self.problems))
