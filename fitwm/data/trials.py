"""Checked trials: the one form in which every model, statistic and plot sees data.

Each person's rows are contiguous and in the order seen. Every table has `participant` (text,
as typed) and `row` (the trial's row in the input; unique within a person). The input's other
columns are kept, for `by` and `vary`.

Category tables add
    problem         text; a person's problems are contiguous, and each starts learning afresh
    feature_<name>  float; a feature with two values in the whole data is 0 or 1
    category        0, 1, or NaN on a trial without feedback
    response        0, 1, or NaN on a time-out
    instruction     optional: the <name> that the instructions in force point to, or missing
    ideal_kp        optional: 0 or 1, the answer of an ideal knowledge-partitioning strategy

Colour tables add, with angles in radians of the full circle on [-pi, pi)
    error           response - target, or NaN on a time-out
    target          optional
    set_size        whole number
    offset_<k>      optional: non-target k - target; NaN where slot k was not shown
    distance_<k>    optional: unsigned spatial angle between non-target k and the target
    cue             optional: neutral, valid or invalid
    cued_item       with `cue`: k of the cued non-target on invalid trials, else NaN
"""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Task = Literal["category", "colour"]

OUTCOME: dict[Task, str] = {"category": "response", "colour": "error"}


@dataclass(frozen=True)
class Reading:
    """How a source was read, in plain values that can be stored as JSON."""

    source: str
    notes: tuple[str, ...] = ()
    left_out: tuple[tuple[str, int], ...] = ()
    citation: str = ""
    labels: tuple[str, str] = ("A", "B")
    unit: Literal["degrees", "radians"] = "degrees"
    period: int = 360

    @property
    def units_per_radian(self) -> float:
        """Turns an angle of a checked table back into the user's unit."""
        return (180 / np.pi if self.unit == "degrees" else 1.0) * self.period / 360


@dataclass(frozen=True)
class Trials:
    """A checked table, how it was read, and the scores that a named data set brings."""

    task: Task
    table: pd.DataFrame
    reading: Reading
    scores: pd.DataFrame | None = None


def wrap(angle: ArrayLike) -> NDArray[np.float64]:
    """The same angle on [-pi, pi)."""
    return (np.asarray(angle, dtype=float) + np.pi) % (2 * np.pi) - np.pi


def feature_columns(table: pd.DataFrame) -> list[str]:
    return [column for column in table.columns if column.startswith("feature_")]


def numbered_columns(table: pd.DataFrame, stem: str) -> list[str]:
    """The columns `<stem>_1`, `<stem>_2`, ... in numerical order."""
    found = [column for column in table.columns if re.fullmatch(rf"{stem}_\d+", column)]
    return sorted(found, key=lambda column: int(column.rsplit("_", 1)[1]))
