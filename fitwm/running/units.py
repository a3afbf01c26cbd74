"""Cut trials into the units that are fitted one by one: a person, or a person at one level."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.tasks.reading.selection import only_people
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials
from fitwm.wording import listing


@dataclass(frozen=True)
class Unit:
    """`names` holds the participant and the `by` levels; `digest` identifies the trials."""

    names: dict[str, Any]
    table: pd.DataFrame
    digest: str

    @property
    def participant(self) -> str:
        return self.names["participant"]

    @property
    def level(self) -> tuple[Any, ...]:
        return tuple(self.names.values())[1:]


def keep_participants(trials: Trials, participants: Iterable[Any]) -> Trials:
    wanted = [str(name) for name in participants]
    present = list(trials.table["participant"].unique())
    unknown = sorted(set(wanted) - set(present))
    if unknown or not wanted:
        asked = (
            f"No participant is called {listing(map(repr, unknown))}"
            if wanted
            else "Name a participant"
        )
        raise InputError(
            f"{asked}. --participants takes names as typed: {listing(map(repr, present))}."
        )
    return only_people(trials, wanted)


def check_by(trials: Trials, by: Sequence[str], reserved: Iterable[str]) -> None:
    """Refuse columns that cannot split the trials. `reserved` are the result tables' columns."""
    table, problems = trials.table, []
    for column in by:
        if column in reserved:
            problems.append(f"--by {column}: the result tables use that name. Rename the column.")
        elif column not in table:
            problems.append(f"--by {column}: no such column. Found: {', '.join(table.columns)}.")
        elif (empty := table[column].isna()).any():
            rows = listing(table.loc[empty, "row"])
            problems.append(f"--by {column}: it is empty in rows {rows}. Give every trial a level.")
        elif sequence := TASKS[trials.task].sequence:
            levels = table.groupby(["participant", sequence], sort=False)[column].nunique()
            if (levels > 1).any():
                participant, problem = (levels > 1).idxmax()
                problems.append(
                    f"--by {column} would cut a learning problem in two (participant "
                    f"{participant!r}, problem {problem!r}). Use --vary PARAMETER={column}."
                )
    if problems:
        raise InputError(*problems)


def split_into_units(trials: Trials, by: Sequence[str]) -> list[Unit]:
    table, keys = trials.table, ["participant", *by]
    # Row numbers, number types and empty columns all change when someone else joins the file.
    columns = [
        (name.encode(), table[name].notna().to_numpy(), _hash_cells(table[name]))
        for name in sorted(table.columns.drop("row"))
    ]
    people = table.groupby("participant", sort=False).ngroup().rename(None)
    groups = [
        rows for _, rows in sorted(table.groupby([people, *by], observed=True).indices.items())
    ]
    # Taking rows from a text column copies all of it, so that is done once; slices are cheap.
    grouped, end = table.iloc[np.concatenate(groups)], 0
    units = []
    for rows in groups:
        content = hashlib.sha256()
        for name, filled, cells in columns:
            if filled[rows].any():
                content.update(name + cells[rows].tobytes())
        end += len(rows)
        part = grouped.iloc[end - len(rows) : end].reset_index(drop=True)
        units.append(Unit({key: part.at[0, key] for key in keys}, part, content.hexdigest()[:32]))
    return units


def _hash_cells(column: pd.Series) -> np.ndarray:
    cells = column.astype(float if pd.api.types.is_numeric_dtype(column) else str)
    return np.where(cells.isna(), 0, pd.util.hash_pandas_object(cells, index=False))
