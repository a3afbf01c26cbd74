"""Cells as people type them, turned into text and numbers."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fitwm.typed import spell

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Codes = NDArray[np.intp]

# What R, pandas, Excel, SPSS, PsychoPy and JavaScript write in a cell without a value.
BLANKS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "undefined", ".", "[]", "#null!")
# Python writes None there too, but so do people who name a level: see `blanks_among`.
NONE = "none"
BLANKS_AND_NONE = (*BLANKS, NONE)
SPACES = " \t\r\n\u00a0\u2009\u202f\u3000\u200b\u200e\u200f\ufeff"

MOST_SINGLES = 1_000  # a column with more values is a measure, whose last digits do not matter
EARLY_ROWS = 4_096
HASH_BASE = 0x9E3779B97F4A7C15
# Typographic minus signs, and the full-width digits of East Asian keyboards.
_ASCII_SIGNS = {0x2212: "-", 0x2013: "-", **{0xFEE0 + k: chr(k) for k in range(0x2B, 0x3A)}}
_EMPTY = pd.Series([""], dtype="str")
_FORMULA = r"'*[-=+@\t\r]"
_PLAIN = r"[+-]?(\d+{point}?\d*|{point}\d+)([eE][+-]?\d+)?"
_GROUPED = r"[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+({point}\d+)?"


def plain(header: str) -> str:
    """Lower case, with one underscore for each run of spaces or punctuation."""
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


def distinct(column: pd.Series) -> tuple[Codes, pd.Series]:
    """Each cell's number among the column's texts, so that repeated cells are handled once."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = _categories_as_met(column.array)
    else:
        codes, levels = pd.factorize(column.map(spell) if column.dtype == object else column)
    is_text = isinstance(levels.dtype, pd.StringDtype)
    text = pd.Series(levels if is_text else map(spell, levels), dtype="str").str.strip(SPACES)
    if (codes < 0).any():
        codes, text = np.where(codes < 0, len(text), codes), pd.concat([text, _EMPTY])
    return codes, text.reset_index(drop=True)


def _categories_as_met(cells: pd.Categorical) -> tuple[Codes, pd.Index]:
    """Most columns show all of their values early and in order, and then need no hashing."""
    top = int(cells.codes.max(initial=-1))
    is_in_order = np.array_equal(pd.unique(cells.codes[:EARLY_ROWS]), np.arange(top + 1))
    if is_in_order and cells.codes.min(initial=0) >= 0:
        return cells.codes.astype(np.intp), cells.categories[: top + 1]
    codes, levels = pd.factorize(cells)
    return codes, levels.categories.take(levels.codes)


def spread(codes: Codes, levels: pd.Series, index: pd.Index) -> pd.Series:
    """Undoes `distinct`."""
    return pd.Series(levels.array.take(codes), index=index)


def as_text(column: pd.Series) -> pd.Series:
    """Text without surrounding spaces, and "" for an empty cell. A stored 12.0 becomes "12"."""
    return spread(*distinct(column), column.index)


def guard_formulas(text: pd.Series) -> pd.Series:
    """An apostrophe before text that a spreadsheet would run, and before any that has one so."""
    risky = text.str.match(_FORMULA) & ~text.str.fullmatch(_PLAIN.format(point=r"\."))
    return text.mask(risky, "'" + text) if risky.any() else text


def unguard_formulas(text: pd.Series) -> pd.Series:
    guarded = text.str.match("'" + _FORMULA)
    return text.mask(guarded, text.str[1:]) if guarded.any() else text


def is_blank(text: pd.Series, spellings: Sequence[str] = BLANKS_AND_NONE) -> Mask:
    return text.str.lower().isin(spellings).to_numpy()


def blanks_among(codes: Codes, text: pd.Series) -> tuple[str, ...]:
    """How a column spells no value. `None` is one among numbers, and a level among words.

    It is also a level beside a single number that recurs, as in a factor of 0 and none.
    """
    if not is_blank(text, [NONE]).any():
        return BLANKS
    filled = ~is_blank(text)
    others = as_labels(text[filled])
    has_words = np.isnan(parse_numbers(others)[0]).any()
    is_factor = others.nunique() == 1 and filled[codes].sum() > 1
    return BLANKS if has_words or is_factor else BLANKS_AND_NONE


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "fiu"


def parse_numbers(text: pd.Series) -> tuple[Floats, Mask]:
    """Numbers with either decimal mark, NaN for other cells, and a mask of the ambiguous ones.

    The mark that explains more of the column is used for all of it. If both explain as much,
    1,234 is read as a decimal and marked as ambiguous.
    """
    try:
        values = _cast(text.where(text != ""))
        return np.where(np.isfinite(values), values, np.nan), np.zeros(len(text), dtype=bool)
    except pa.ArrowInvalid:
        pass
    # Repeated cells are parsed once.
    codes, levels = pd.factorize(text)
    tidy = pd.Series(levels, dtype="str").str.translate(_ASCII_SIGNS)
    tidy = tidy.str.replace("^'| ?°$", "", regex=True)
    tidy = tidy.str.replace(r"^n(?:p|umpy)\.\w+\((.*)\)$", r"\1", regex=True)  # NumPy's repr
    point = _with_marks(tidy, point=".", group=",")
    comma = _with_marks(tidy, point=",", group=".") if tidy.str.contains(",").any() else point
    lead = np.isfinite(point).sum() - np.isfinite(comma).sum()
    ambiguous = (lead == 0) & (np.abs(point - comma) > 0)
    return (point if lead > 0 else comma)[codes], ambiguous[codes]


def _with_marks(text: pd.Series, point: str, group: str) -> Floats:
    marks = {"point": f"[{point}]", "group": f"[{group} '\u2019\u00a0\u202f]"}
    fits = text.str.fullmatch(f"({_PLAIN}|{_GROUPED})".format(**marks).replace(r"\d", "[0-9]"))
    plain = text.where(fits).str.replace(marks["group"], "", regex=True).str.replace(",", ".")
    values = _cast(plain)
    return np.where(np.isfinite(values), values, np.nan)


def _cast(text: pd.Series) -> Floats:
    return pc.cast(pa.array(text), pa.float64()).to_numpy(zero_copy_only=False)


def as_labels(text: pd.Series) -> pd.Series:
    """One spelling for each label: A and a, 1 and 1.0, 1 and TRUE are the same."""
    codes, levels = pd.factorize(text)
    lower = pd.Series(levels, dtype="str").str.lower().replace({"true": "1", "false": "0"})
    numbers = pd.Series(parse_numbers(lower)[0])
    spelled = lower.where(numbers.isna(), as_text(numbers))
    return pd.Series(spelled.array.take(codes), index=text.index)


def without_rounding_error(values: Floats) -> Floats:
    """One value for numbers that differ only by rounding, such as 0.3 and 0.1 + 0.2."""
    codes, levels = pd.factorize(values)
    finite = np.isfinite(levels)
    if (levels[finite] == np.round(levels[finite])).all():
        return values
    levels[finite] = _merged(_as_typed(levels[finite]))
    return np.append(levels, np.nan)[codes]


def _as_typed(levels: Floats) -> Floats:
    """Short decimals, if all of these were such before they were stored in single precision."""
    if len(levels) > MOST_SINGLES or np.abs(levels).max() >= 1e6:
        return levels
    short = np.array([float(f"{level:.6g}") for level in levels])
    return short if (short.astype(np.float32) == levels.astype(np.float32)).all() else levels


def _merged(levels: Floats) -> Floats:
    """Neighbours within the error of a few sums take the shortest spelling among them."""
    order = np.argsort(levels)
    ordered = levels[order]
    is_apart = np.diff(ordered) > 1e-14 * np.abs(ordered).max()
    if not is_apart.all():
        runs = pd.Series(ordered).groupby(np.r_[0, np.cumsum(is_apart)])
        near = runs.transform("size").to_numpy() > 1
        lengths = pd.Series(ordered)[near].map(lambda level: len(repr(level)))
        ordered[near] = ordered[lengths.groupby(runs.ngroup()[near]).transform("idxmin")]
    return ordered[np.argsort(order)]


def natural_type(column: pd.Series, missing: Sequence[str] = ()) -> pd.Series:
    """A column that fitwm only carries along: numbers if it holds nothing else, or else text.

    A `missing` code is no value, unless it is one of only two, as in a factor of -1 and 1.
    No program writes `none` in lower case, so that is a level even among numbers.
    """
    if missing or not is_numeric(column):
        codes, text = distinct(column)
        blank = is_blank(text, blanks_among(codes, text)) & (text != NONE).to_numpy()
        if missing and (~blank).sum() > 2:
            blank = blank | (positions_among(text, missing) >= 0)
        values = np.where(blank, np.nan, parse_numbers(text)[0])
        if np.isnan(values[~blank]).any() or text.str.match(r"0\d").any():
            return spread(codes, text.mask(blank), column.index)
        return pd.Series(_whole_if_all_are(without_rounding_error(values))[codes], column.index)
    values = without_rounding_error(column.to_numpy(dtype=float, na_value=np.nan))
    return pd.Series(_whole_if_all_are(values), column.index)


def _whole_if_all_are(values: Floats) -> np.ndarray:
    whole = np.all((values == np.round(values)) & (np.abs(values) < 2**53))
    return values.astype(np.int64) if whole else values


def labels_of(values: Iterable[object]) -> list[str]:
    """Values that a user typed, in the spelling of `as_labels`."""
    typed = pd.Series(list(values), dtype=object)
    return list(as_labels(as_text(typed))) if len(typed) else []


def positions_among(text: pd.Series, listed: Sequence[str]) -> Codes:
    """Where each text stands in the list, as typed or else as a label; or -1."""
    if not len(listed):
        return np.full(len(text), -1)
    exact = {value: k for k, value in reversed(list(enumerate(listed)))}
    alike = {label: k for k, label in reversed(list(enumerate(labels_of(listed))))}
    found = (
        exact.get(value, alike.get(label, -1))
        for value, label in zip(text, labels_of(text), strict=True)
    )
    return np.fromiter(found, np.intp, len(text))


def hash_rows(*columns: NDArray[np.generic]) -> NDArray[np.uint64]:
    """One number for each row of these 64-bit columns."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed *= np.uint64(HASH_BASE)
        mixed += np.ascontiguousarray(column).view(np.uint64)
        mixed ^= mixed >> np.uint64(29)
    return mixed
