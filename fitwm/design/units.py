"""Cut trials into the units that are fitted one by one: a person, or a person at one level."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.errors import InputError
from fitwm.limits import MAX_LEVELS
from fitwm.tasks.reading.selection import only_people
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials
from fitwm.wording import level_name, listing


@dataclass(frozen=True)
class Unit:
    """`names` holds the participant and the `by` levels, and `digest` identifies the trials.

    `rows` are its places in the cohort's table, and `person` those of all that person's trials.
    """

    names: dict[str, Any]
    rows: NDArray[np.intp]
    person: NDArray[np.intp]
    digest: str

    @property
    def participant(self) -> str:
        return self.names["participant"]

    @property
    def level(self) -> tuple[Any, ...]:
        return tuple(self.names.values())[1:]

    @property
    def key(self) -> str:
        return unit_key(self.names.values())


def unit_key(names: Iterable[Any]) -> str:
    """A participant with their `by` levels, as text that survives being stored."""
    return json.dumps([level_name(name) for name in names])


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
        elif (n_levels := table[column].nunique()) > MAX_LEVELS:
            problems.append(
                f"--by {column}: it has {n_levels:,} levels, and the limit is {MAX_LEVELS}. Give "
                f'it a slope, as in --formula "PARAMETER ~ {column}".'
            )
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
    table, keys, task = trials.table, ["participant", *by], TASKS[trials.task]
    # Row numbers, number types and empty columns all change when someone else joins the file.
    columns = [
        (name.encode(), table[name].notna().to_numpy(), hash_cells(table[name]))
        for name in sorted(table)
        if name in keys or name in task.conditions or task.is_checked(name)
    ]
    people = table.groupby("participant", sort=False)
    groups = table.groupby([people.ngroup().rename(None), *by], observed=True).indices
    levels, units = {key: table[key].to_numpy(object) for key in keys}, []
    for _, rows in sorted(groups.items()):
        names = {key: values[rows[0]] for key, values in levels.items()}
        person, content = people.indices[names["participant"]], hashlib.sha256()
        for name, filled, cells in columns:
            if filled[person].any():
                content.update(name + cells[person].tobytes())
        if len(rows) < len(person):
            content.update((rows - person[0]).tobytes())
        units.append(Unit(names, rows, person, content.hexdigest()[:32]))
    return units


def hash_cells(column: pd.Series) -> np.ndarray:
    cells = column.astype(float if pd.api.types.is_numeric_dtype(column) else str)
    return np.where(cells.isna(), 0, pd.util.hash_pandas_object(cells, index=False))
