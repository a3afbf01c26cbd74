"""Cells as people type them, turned into text and numbers."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# What R, pandas, Excel, SPSS, PsychoPy and JavaScript write in a cell without a value.
BLANKS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "undefined", ".", "[]", "#null!")
SPACES = " \t\r\n\u00a0\u2009\u202f\u3000\u200b\u200e\u200f\ufeff"

_PLAIN = r"[+-]?(\d+{point}?\d*|{point}\d+)([eE][+-]?\d+)?"
_GROUPED = r"[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+({point}\d+)?"


def as_text(column: pd.Series) -> pd.Series:
    """Text without surrounding spaces, and "" for an empty cell. A stored 12.0 becomes "12"."""
    if not isinstance(column.dtype, pd.StringDtype):
        values = column.map(_spell) if column.dtype == object else column
        codes, levels = pd.factorize(values)
        spelled = pd.array([*map(_spell, levels), ""], dtype="str")
        column = pd.Series(spelled.take(codes), index=column.index)
    return column.astype("str").fillna("").str.strip(SPACES)


def _spell(value: object) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return "" if pd.isna(value) is True else str(value)


def is_blank(text: pd.Series) -> Mask:
    return text.str.lower().isin(BLANKS).to_numpy()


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
    tidy = pd.Series(levels, dtype="str").str.replace("[\u2212\u2013]", "-", regex=True)
    tidy = tidy.str.replace("^'| ?°$", "", regex=True)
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


def natural_type(column: pd.Series) -> pd.Series:
    """A column that fitwm only carries along: numbers if it holds nothing else, or else text."""
    if not is_numeric(column):
        text = as_text(column)
        values, _ = parse_numbers(text)
        blank = is_blank(text)
        if np.isnan(values[~blank]).any() or text.str.match(r"0\d").any():
            return text.where(text != "")
        column = pd.Series(values, index=column.index)
    values = column.to_numpy(dtype=float, na_value=np.nan)
    whole = bool(np.all((values == np.round(values)) & (np.abs(values) < 2**53)))
    return pd.Series(values.astype(np.int64) if whole else values, index=column.index)
