"""One person's colour trials as flat arrays, and what a model needs to find in them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fitwm.models.contract import Floats
from fitwm.tasks.trials import numbered_columns

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

UNIFORM = 1 / (2 * np.pi)


@dataclass(frozen=True)
class Recalls:
    """Trials, the items shown on them, and their conditions (set size by cue).

    For each trial
        error, answered   response - target (0 on a time-out), and whether there was a response
        condition         its index in the next two
    For each condition
        set_size, cue     cue is +1 when valid, -1 when invalid and 0 otherwise
    For each item, in order of condition and trial, with each trial's target first
        trial             the trial it was shown on
        offset, distance  colour and place relative to the target's; no place is 0
        side              1 or -1, the way round that the distance is measured; 0 if not known
        is_target, is_cued
    """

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
    def from_table(cls, table: pd.DataFrame) -> "Recalls":
        error = table["error"].to_numpy(float) if "error" in table else np.full(len(table), np.nan)
        cue = _cue_signs(table)
        codes, condition = np.unique(
            3 * table["set_size"].to_numpy(int) + cue + 1, return_inverse=True
        )
        numbers = _slot_numbers(table)
        offsets = _by_slot(table, "offset")
        order = np.argsort(condition, kind="stable")
        position, slot = np.nonzero(~np.isnan(offsets[order]))
        trial = order[position]
        cued_item = table["cued_item"].to_numpy(float) if "cued_item" in table else np.nan
        cued_number = np.select([cue > 0, cue < 0], [0, cued_item], np.nan)
        return cls(
            error=np.nan_to_num(error),
            answered=~np.isnan(error),
            condition=condition,
            set_size=codes // 3,
            cue=codes % 3 - 1,
            trial=trial,
            offset=offsets[trial, slot],
            distance=np.nan_to_num(_by_slot(table, "distance")[trial, slot]),
            side=np.nan_to_num(_by_slot(table, "side")[trial, slot]),
            is_target=slot == 0,
            is_cued=np.array([0, *numbers])[slot] == cued_number[trial],
        )

    @cached_property
    def has_cues(self) -> bool:
        return bool(self.cue.any())

    @cached_property
    def item_condition(self) -> Indices:
        return self.condition[self.trial]

    @cached_property
    def gap(self) -> Floats:
        """Response - colour, for each item."""
        return self.error[self.trial] - self.offset

    @cached_property
    def _cos_sin(self) -> tuple[Floats, Floats]:
        return np.cos(self.gap), np.sin(self.gap)

    def closeness(self, bias: Any = 0.0, items: Any = slice(None)) -> Floats:
        """cos(response - bias - colour) - 1 for each item."""
        cos, sin = (part[items] for part in self._cos_sin)
        return cos * np.cos(bias) + sin * np.sin(bias) - 1 if np.any(bias) else cos - 1

    @cached_property
    def targets(self) -> Indices:
        """Each trial's first item."""
        return np.flatnonzero(self.is_target)[np.argsort(self.trial[self.is_target])]

    @cached_property
    def _members(self) -> csr_array:
        n_items = len(self.trial)
        return csr_array((np.ones(n_items), (self.trial, np.arange(n_items))))

    def sum_items(self, per_item: Floats | Mask) -> NDArray[Any]:
        """Add up over the items of each trial, which are on the last axis."""
        return (self._members @ per_item.T).T

    def for_items(self, value: Any) -> Any:
        """A value that may differ by trial, for each item."""
        return value[..., self.trial] if np.shape(value)[-1:] > (1,) else value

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
