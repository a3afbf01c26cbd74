"""Colour trials as flat arrays, and what a model needs to find in them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.models.contract import Floats
from fitwm.tasks.trials import numbered_columns

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

UNIFORM = 1 / (2 * np.pi)


class Cells(NamedTuple):
    """Trials, or kinds of trial. A cue is +1 when valid, -1 when invalid and 0 otherwise."""

    set_size: Indices
    cue: Indices


class Items(NamedTuple):
    """For kernels: trial t has n_items[t] items from first[t] on. The rest is as in `Recalls`."""

    first: Indices
    n_items: Indices
    set_size: Floats
    cue: Indices
    answered: Mask
    gap: Floats  # response - colour
    closeness: Floats  # cos(gap) - 1
    sin: Floats
    distance: Floats
    is_cued: Mask


@dataclass(frozen=True)
class Recalls:
    """Trials and the items shown on them. `trials["target"]` is that column of the table.

    For each trial
        error, answered   response - target (0 on a time-out), and whether there was a response
        set_size, cue     as in `Cells`
        condition         a number for each combination of those two
    For each item, in order of condition and trial, with each trial's target first
        trial             the trial it was shown on
        offset, distance  colour and place relative to the target's; no place is 0
        side              1 or -1, the way round that the distance is measured; 0 if not known
        is_target, is_cued
    """

    table: pd.DataFrame
    error: Floats
    answered: Mask
    condition: Indices
    set_size: Indices
    cue: Indices
    trial: Indices
    offset: Floats
    distance: Floats
    side: Floats
    is_target: Mask
    is_cued: Mask

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> Recalls:
        error = table["error"].to_numpy(float) if "error" in table else np.full(len(table), np.nan)
        set_size, cue = table["set_size"].to_numpy(int, copy=True), _cue_signs(table)
        condition = np.unique(3 * set_size + cue, return_inverse=True)[1]
        numbers = _slot_numbers(table)
        offsets = _by_slot(table, "offset")
        order = np.argsort(condition, kind="stable")
        position, slot = np.nonzero(~np.isnan(offsets[order]))
        trial = order[position]
        cued_item = table["cued_item"].to_numpy(float) if "cued_item" in table else np.nan
        cued_number = np.select([cue > 0, cue < 0], [0, cued_item], np.nan)
        return cls(
            table=table,
            error=np.nan_to_num(error),
            answered=~np.isnan(error),
            condition=condition,
            set_size=set_size,
            cue=cue,
            trial=trial,
            offset=offsets[trial, slot],
            distance=np.nan_to_num(_by_slot(table, "distance")[trial, slot]),
            side=np.nan_to_num(_by_slot(table, "side")[trial, slot]),
            is_target=slot == 0,
            is_cued=np.array([0, *numbers])[slot] == cued_number[trial],
        )

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.table[column].to_numpy()

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.set_size, self.cue)

    @cached_property
    def items(self) -> Items:
        gap = self.error[self.trial] - self.offset
        return Items(
            first=np.flatnonzero(self.is_target)[np.argsort(self.trial[self.is_target])],
            n_items=np.bincount(self.trial),
            set_size=self.set_size.astype(float),
            cue=self.cue,
            answered=self.answered,
            gap=gap,
            closeness=np.cos(gap) - 1,
            sin=np.sin(gap),
            distance=self.distance,
            is_cued=self.is_cued,
        )

    def sum_items(self, per_item: Floats | Mask) -> NDArray[Any]:
        """Add up over the items of each trial."""
        return np.bincount(self.trial, per_item)

    def for_items(self, value: Any) -> Any:
        """A value that may differ by trial, for each item."""
        return value[self.trial] if np.size(value) > 1 else value

    def log_density(self, density: Floats) -> Floats:
        """The log, kept finite, and 0 on a time-out."""
        return np.log(np.maximum(density, 1e-300)) * self.answered

    def choose_items(self, weights: Floats, rng: np.random.Generator) -> Indices:
        """Draw one item on each trial, in proportion to the weights."""
        arrival = rng.exponential(size=len(weights)) / (weights + 1e-300)
        order = np.lexsort((arrival, self.trial))
        return order[np.searchsorted(self.trial[order], np.arange(len(self.error)))]


def has_non_targets(table: pd.DataFrame) -> Mask:
    return table["set_size"].to_numpy() > 1


def lists_non_targets(table: pd.DataFrame) -> Mask:
    return np.isfinite(_by_slot(table, "offset")).sum(axis=1) > 1


def has_cue(table: pd.DataFrame) -> Mask:
    """The trials on which a cue picks one item out of several."""
    return (_cue_signs(table) != 0) & has_non_targets(table)


def has_locations(table: pd.DataFrame) -> Mask:
    return np.isfinite(_by_slot(table, "distance")).sum(axis=1) > 1


def missing_non_targets(table: pd.DataFrame) -> str | None:
    return _missing(table, "offset", "colours", "non_target")


def missing_locations(table: pd.DataFrame) -> str | None:
    return _missing(table, "distance", "locations", "target_location and non_target_location")


def _missing(table: pd.DataFrame, stem: str, what: str, columns: str) -> str | None:
    given = (~np.isnan(_by_slot(table, stem))).sum(axis=1)
    n_short = np.count_nonzero(given != table["set_size"].to_numpy())
    if not n_short:
        return None
    return (
        f"it needs the {what} of all non-targets ({columns}_1, ...), "
        f"and {n_short} of {len(table)} trials lack some"
    )


def _cue_signs(table: pd.DataFrame) -> Indices:
    if "cue" not in table:
        return np.zeros(len(table), int)
    return table["cue"].isin(["valid"]).to_numpy(int) - table["cue"].isin(["invalid"]).to_numpy(int)


def _slot_numbers(table: pd.DataFrame) -> list[int]:
    return [int(name.removeprefix("offset_")) for name in numbered_columns(table, "offset")]


def _by_slot(table: pd.DataFrame, stem: str) -> Floats:
    """Trials by slots, with the target's 0 first and NaN where nothing is given."""
    names = [f"{stem}_{number}" for number in _slot_numbers(table)]
    slots = np.full((len(table), len(names) + 1), np.nan)
    slots[:, 0] = 0
    for slot, name in enumerate(names, 1):
        if name in table:
            slots[:, slot] = table[name].to_numpy(float)
    return slots
