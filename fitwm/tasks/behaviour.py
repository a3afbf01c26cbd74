"""Summaries of behaviour that are worked out alike for people and for simulated people."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from fitwm.tables.cells import Codes, Floats
from fitwm.wording import level_name


class Chart(NamedTuple):
    """How one statistic is named and drawn. Its x values are counts, bins, or names."""

    title: str
    x: str
    y: str
    kind: Literal["counts", "bins", "names"] = "counts"
    note: str = ""


class Measured(NamedTuple):
    """One person's statistic in one condition. `values` is replicates x points."""

    statistic: str
    condition: str
    x: Sequence[Any]
    values: Floats


class Behaviour(ABC):
    """It is set up on the whole cohort, and then measures one person at a time."""

    charts: Mapping[str, Chart]
    need_offered_trials: tuple[str, ...] = ()  # statistics that the real trials alone cannot give

    def offered(self, table: pd.DataFrame) -> pd.DataFrame:
        """The trials that a simulated person faces; `row` is -1 on any that the real one didn't."""
        return table

    @abstractmethod
    def measure(self, table: pd.DataFrame, outcomes: Floats) -> Iterator[Measured]:
        """`outcomes` is replicates x the `offered` trials, with NaN where there was none."""


def cells(table: pd.DataFrame, columns: Sequence[str]) -> Iterator[tuple[str, Codes]]:
    """Each combination of the columns' levels, in words, with the positions of its trials."""
    if not columns:
        yield "", np.arange(len(table))
        return
    for levels, rows in table.groupby(list(columns), dropna=False).indices.items():
        named = zip(columns, levels if len(columns) > 1 else [levels], strict=True)
        yield ", ".join(f"{c.replace('_', ' ')} {level_name(level)}" for c, level in named), rows


def means_by(x: Any, values: Floats) -> tuple[list[Any], Floats]:
    """The distinct x, and each replicate's mean of the values at each."""
    levels, which = np.unique(x, return_inverse=True)
    member, known = which[:, None] == np.arange(len(levels)), ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return levels.tolist(), np.where(known, values, 0) @ member / (known @ member.astype(float))
