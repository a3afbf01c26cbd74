"""A table being checked, which gathers its problems so that all are reported at once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.limits import MAX_COLUMNS, MAX_ROWS
from fitwm.tables.cells import (
    Codes,
    Floats,
    Mask,
    as_labels,
    as_text,
    blanks_among,
    distinct,
    is_blank,
    is_numeric,
    labels_of,
    parse_numbers,
    plain,
    spread,
    without_rounding_error,
)
from fitwm.tables.options import TableOptions
from fitwm.wording import listing, option

USUAL_MISSING_CODES = (-9999, -999, -99, -9, -1, 99, 999, 9999)


def refuse_too_large(source: object, rows: int = 0, columns: int = 0) -> None:
    if rows > MAX_ROWS:
        raise InputError(
            f"{source}: more than the limit of {MAX_ROWS:,} rows. Fit the participants in groups."
        )
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{source}: more than the limit of {MAX_COLUMNS:,} columns. Give each trial a row."
        )


def _may_go_below_zero(values: Floats, rest: Floats) -> bool:
    """Whether these are z-scores, or the `rest` run down to 0 and so lie near a rare -1."""
    is_standardised = abs(np.nanmean(values)) < 0.1 and abs(np.nanstd(values) - 1) < 0.2
    sd, commonest = rest.std(ddof=1), np.unique(rest, return_counts=True)[1].max()
    is_near = rest.min() <= sd / 3 and rest.min() + 1 <= 2 * sd
    return bool(is_standardised or (is_near and (values == -1).sum() <= commonest + 1))


class Part(NamedTuple):
    """A file, or one table in a file. `skipped` says why it was not read, if it was not."""

    name: str
    rows: int
    skipped: str = ""


class Factor(NamedTuple):
    """What a file declares about a column: each code's label, in the order of the levels."""

    labels: Mapping[str, str]
    is_nominal: bool = False


@dataclass
class Sheet:
    """`frame` is indexed by input row, counted from 1 below the header and across `parts`.

    origins      A short name for each part that was read.
    headers      For each column, the user's own name for it.
    factors      By plain header, what the files declare about their columns.
    blanks       How a column spells no value, where that is known and need not be inferred.
    not_recoded  For each column that --recode maps, the rows that it left as they were.
    """

    frame: pd.DataFrame
    source: str
    options: TableOptions = field(default_factory=TableOptions)
    parts: list[Part] = field(default_factory=list)
    origins: list[str] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    factors: dict[str, Factor] = field(default_factory=dict)
    blanks: dict[str, tuple[str, ...]] = field(default_factory=dict)
    not_recoded: dict[str, pd.Series] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: list[tuple[str, int]] = field(default_factory=list)

    def __contains__(self, column: str) -> bool:
        return column in self.frame

    def header(self, column: str) -> str:
        return self.headers.get(column, column)

    def is_called(self, column: str, name: str) -> bool:
        return plain(name) in (plain(column), plain(self.header(column)))

    def is_named(self, column: str) -> bool:
        return any(self.is_called(column, name) for name in self.options.named_columns)

    def factor(self, column: str) -> Factor:
        return self.factors.get(plain(self.header(column)), Factor({}))

    def text(self, column: str) -> pd.Series:
        return as_text(self.frame[column])

    def blank(self, column: str) -> Mask:
        cells = self.frame[column]
        if is_numeric(cells):
            return cells.isna().to_numpy()
        codes, text = distinct(cells)
        return self._is_blank(column, codes, text)[codes]

    def _is_blank(self, column: str, codes: Codes, text: pd.Series) -> Mask:
        return is_blank(text, self.blanks.get(column) or blanks_among(codes, text))

    def levels(self, column: str, *, coded: bool = True) -> tuple[Codes, pd.Series]:
        """Each cell's number among the labels: "" if blank or (if `coded`) a missing code."""
        codes, text = distinct(self.frame[column])
        labels = as_labels(text.mask(self._is_blank(column, codes, text), ""))
        labels = labels.mask(labels.isin(labels_of(self.options.codes if coded else ())), "")
        merged, levels = pd.factorize(labels)
        return merged[codes], pd.Series(levels, dtype="str")

    def labels(self, column: str, *, coded: bool = True) -> pd.Series:
        return spread(*self.levels(column, coded=coded), self.frame.index)

    def numbers(self, column: str, *, coded: bool = True, angles: bool = False) -> Floats:
        """Numbers, NaN where missing. In `angles`, 1,234 is no thousand, and nothing is a level."""
        cells = self.frame[column]
        missing = pd.Series(self.options.codes, dtype="str")
        if is_numeric(cells):
            values = cells.to_numpy(dtype=float, na_value=np.nan)
            unreadable = np.isinf(values)
        else:
            codes, text = distinct(cells)
            text = text.mask(is_blank(text), "")
            values, ambiguous = parse_numbers(text)
            unreadable = np.isnan(values) & (text != "").to_numpy()
            if unreadable.any():
                unreadable &= ~text.str.lower().isin(missing.str.lower()).to_numpy()
            if ambiguous.any() and not angles:
                self.refuse_cells(
                    column,
                    ambiguous[codes],
                    "has a comma that may mark decimals or thousands",
                    "Write these numbers with a decimal point and no thousands mark.",
                )
            values, unreadable = values[codes], unreadable[codes]
        self.refuse_cells(
            column,
            unreadable,
            "should hold numbers",
            "Correct them, or pass --missing CODE for a code that means no value.",
        )
        if coded and len(missing):
            unreadable = unreadable | np.isin(values, parse_numbers(missing)[0])
        values = np.where(unreadable, np.nan, values)
        return values if angles else without_rounding_error(values)

    def refuse_stray_codes(self, column: str, values: Floats, is_score: bool = False) -> None:
        """Refuse a 999 far outside the other values, and a -1 among scores that have no sign."""
        usual = np.isin(values, USUAL_MISSING_CODES)
        rest = values[~usual & ~np.isnan(values)] if usual.any() else values[:0]
        if len(rest) < 3 or not np.ptp(rest):
            return
        reach = 3 * rest.std(ddof=1) if is_score else 5 * np.ptp(rest)
        stray = (values < rest.min() - reach) | (values > rest.max() + reach)
        if is_score and rest.min() >= 0 and len(set(rest)) > 2:
            stray |= (values < 0) & ~((values == -1) & _may_go_below_zero(values, rest))
        self.refuse_codes(column, values, usual & stray, "has what looks like a code for no value")

    def refuse_codes(self, column: str, values: Floats, rows: Mask, fault: str) -> None:
        named = [f"{self.header(column)}={code:g}" for code in np.unique(values[rows])]
        remedy = " ".join(option("--missing", pair) for pair in named)
        self.refuse_cells(column, rows, fault, f"If it is, pass {remedy}.", "codes")

    def leave_out(self, rows: Mask, reason: str) -> None:
        if rows.any():
            self.frame = self.frame[~rows]
            self.left_out.append((reason, int(rows.sum())))

    def accepts(self, kind: str) -> bool:
        return kind in self.options.accept

    def refuse(self, problem: str, kind: str = "") -> None:
        """A problem with a `kind` is only implausible, and the user may vouch for it."""
        if not self.accepts(kind):
            vouch = f" If the file is right as it is, pass --accept {kind}." if kind else ""
            self.problems.append(f"{self.source}: {problem}{vouch}")

    def refuse_cells(
        self, column: str, rows: Mask, fault: str, remedy: str, kind: str = ""
    ) -> None:
        """Record a problem with some cells of a column, if there are any."""
        if count := int(np.count_nonzero(rows)):
            first = as_text(self.frame[column].iloc[np.flatnonzero(rows)[:3]])
            cells = [
                f"{self.place(row)} ({listing([repr(cell)]) if cell else 'empty'})"
                for row, cell in first.items()
            ]
            more = f" and {count - 3:,} more" if count > 3 else ""
            where = f"column `{self.header(column)}` {fault}: {', '.join(cells)}{more}"
            self.refuse(f"{where}. {remedy}", kind)

    def part_of(self, rows: pd.Index | Codes) -> Codes:
        """Which of `parts` each of these input rows is in."""
        ends = np.cumsum([0 if part.skipped else part.rows for part in self.parts])
        return np.searchsorted(ends, rows)

    def place(self, row: int) -> str:
        if sum(not part.skipped for part in self.parts) < 2:
            return f"row {row}"
        number = int(self.part_of(np.array([row]))[0])
        before = sum(part.rows for part in self.parts[:number] if not part.skipped)
        return f"row {row - before} of {self.parts[number].name}"

    def raise_problems(self) -> None:
        if self.problems:
            raise InputError(*dict.fromkeys(self.problems))
