"""Numbers as APA style prints them."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

MINUS = "\N{MINUS SIGN}"
MOST_DECIMALS = 6

# "bounded" cannot exceed 1 and so loses its leading zero. "own" rounds each row by its own size.
Style = Literal["column", "own", "tenths", "bounded", "p", "ratio"]


@dataclass(frozen=True)
class Rounding:
    decimals: int
    style: Style = "column"

    def text(self, value: float) -> str:
        if pd.isna(value):
            return ""
        if math.isinf(value):
            return (MINUS if value < 0 else "") + "\N{INFINITY}"
        if self.style == "p" and not 0.001 <= value <= 0.999:
            return "< .001" if value < 0.001 else "> .999"
        if self.style == "ratio" and not 0.001 <= value <= 1000:
            return "< 0.001" if value < 0.001 else "> 1,000"
        if self._is_extreme(value):
            return f"{value:.2e}".replace("-", MINUS)
        text = f"{value:z,.{self.decimals}f}".replace("-", MINUS)
        return text.replace("0.", ".", 1) if self._drops_zero(value) else text

    def spreadsheet_format(self, value: float) -> str:
        if self.style == "p":
            return '[<0.001]"< .001";[>0.999]"> .999";.000'
        if self._is_extreme(value):
            return "0.00E+00"
        whole = "" if self._drops_zero(value) else "#,##0"
        return whole + ("." + "0" * self.decimals if self.decimals else "")

    def _drops_zero(self, value: float) -> bool:
        return self.style in ("bounded", "p") and round(abs(value), self.decimals) < 1

    def _is_extreme(self, value: float) -> bool:
        vanishes = self.decimals == MOST_DECIMALS and 0 < abs(value) < 10.0 ** (1 - MOST_DECIMALS)
        return vanishes or abs(value) >= 1e15


def choose_roundings(numbers: pd.DataFrame, style: Style) -> list[Rounding]:
    """One rounding per row, for an estimate (the first column) and its error or interval."""
    values = numbers.to_numpy(float, na_value=np.nan)
    sizes = np.where(np.isfinite(values), np.abs(values), 0)
    if style == "own":
        return [Rounding(_decimals(size)) for size in sizes.max(axis=1)]
    if style == "ratio":
        return [Rounding(min(_decimals(size), 3), style) for size in sizes[:, 0]]
    if style == "column":
        present = sizes[sizes > 0]
        is_whole = (present == present.round()).all()
        decimals = 0 if is_whole else _decimals(np.quantile(present, 0.75))
    else:
        decimals = {"tenths": 1, "bounded": 2, "p": 3}[style]
    return [Rounding(decimals, style)] * len(values)


def _decimals(size: float) -> int:
    """Two decimals, or as many as show two significant digits; one from 100 up."""
    if size >= 100:
        return 1
    return min(max(2, 1 - math.floor(math.log10(size or 1))), MOST_DECIMALS)
