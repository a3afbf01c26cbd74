"""Finds the same trial in two runs. A row number alone does not prove that two trials match."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials

Positions = NDArray[np.intp]


def locate(trials: pd.DataFrame, table: pd.DataFrame) -> Positions:
    """Where each (participant, row) of `trials` stands in a checked table, or -1."""
    return _look_up(trials, table, ["participant", "row"])


def match_trials(data: Trials, reference: Trials) -> Positions:
    """For each trial of `data`, the position of the same trial in `reference`, or -1.

    Trials are paired by row number or, where a file was cut or reordered, by their place in a
    learning problem or else by their content. A pairing counts only if stimuli and responses
    agree throughout it, since single trials often agree by chance.
    """
    if data.table is reference.table:
        return np.arange(len(data.table))
    ours, theirs = _identities(data, reference), _identities(reference, data)
    people = ours["participant"]

    def agreeing(keys: list[str], within: list[str]) -> Positions:
        found = _look_up(ours, theirs, keys)
        differs = (found >= 0) & (ours["content"] != theirs["content"].to_numpy()[found])
        return np.where(differs.groupby([ours[key] for key in within]).transform("any"), -1, found)

    def count(found: Positions) -> pd.Series:
        return pd.Series(found >= 0).groupby(people).transform("sum")

    by_row = agreeing(["participant", "row"], ["participant"])
    if sequence := TASKS[data.task].sequence:
        by_place = agreeing(["participant", sequence, "place"], ["participant", sequence])
    else:
        by_place = _look_up(ours, theirs, ["participant", "content", "place"])
        fewer = np.minimum(*(people.map(t["participant"].value_counts()) for t in (ours, theirs)))
        by_place = np.where(count(by_place) == fewer, by_place, -1)
    return np.where(count(by_row) >= count(by_place), by_row, by_place)


def _look_up(wanted: pd.DataFrame, table: pd.DataFrame, keys: list[str]) -> Positions:
    return pd.MultiIndex.from_frame(table[keys]).get_indexer(pd.MultiIndex.from_frame(wanted[keys]))


def _identities(data: Trials, other: Trials) -> pd.DataFrame:
    """Each trial's keys, and a hash of what both tables record about it."""
    task, table = TASKS[data.task], data.table.reset_index(drop=True)
    content = task.contents(table)
    content = content[sorted(set(content) & set(task.contents(other.table.head(1))))].astype(float)
    rounded = pd.DataFrame(content.round(6).fillna(np.inf).to_numpy() + 0.0)  # + 0.0 unsigns zeros
    keys = table[["participant", "row", *filter(None, [task.sequence])]]
    keys = keys.assign(content=pd.util.hash_pandas_object(rounded, index=False))
    return keys.assign(place=keys.groupby(["participant", task.sequence or "content"]).cumcount())
