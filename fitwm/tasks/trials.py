"""Checked trials: the one form in which every model, statistic and plot sees data.

Each person's rows are contiguous and in the order seen. Every table has `participant` (text,
as typed) and `row` (the trial's row in the input; unique within a person). Each task adds its
own columns, and the input's other columns are kept, for `by` and `vary`.
"""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Reading:
    """How a source was read, in plain values that can be stored as JSON.

    parts   For each file or sheet: its name, rows, rows used, and why it was skipped, if it was.
    labels  The response options as typed, in the order of their codes.
    levels  For each column that was coded 0 and 1: its name, and the two values as typed.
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


def numbered_columns(table: pd.DataFrame, stem: str) -> list[str]:
    """The columns `<stem>_1`, `<stem>_2`, ... in numerical order."""
    found = [column for column in table.columns if re.fullmatch(rf"{stem}_\d+", column)]
    return sorted(found, key=lambda column: int(column.rsplit("_", 1)[1]))
