"""A model under test, with the trials and values that it is tested on."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.models.contract import ExactModel, Floats, Model, SimulatedModel
from fitwm.models.parameters import Parameter, Values, defaults, hold_irrelevant
from fitwm.tasks.contract import Task
from fitwm.tasks.registry import TASKS

N_TRIALS = 96
_EFFORT = 2.0
_ENDS = np.array([-2.0, 2.0])  # in SDs of a prior, so that a value at its bound can move
# Those of these options that a design has make it show all that a model may need.
_RICHEST = {"set_sizes": (1, 3, 5), "cues": True, "locations": True, "n_trials": N_TRIALS}


@dataclass(frozen=True)
class Specimen:
    model: Model
    table: pd.DataFrame
    values: Values
    n_options: int

    @property
    def task(self) -> Task:
        return TASKS[self.model.task]

    @property
    def is_exact(self) -> bool:
        return isinstance(self.model, ExactModel)

    @property
    def free(self) -> list[Parameter]:
        return [p for p in hold_irrelevant(self.model.parameters) if p.is_free]

    def moved(self, steps: Mapping[str, Any]) -> dict[str, Any]:
        """The values, with some moved by these numbers of their priors' SDs."""
        values = dict(self.values)
        for parameter in self.model.parameters:
            if parameter.name in steps:
                axis = parameter.axis
                start = np.clip(axis.place(values[parameter.name]), *axis.mean + axis.sd * _ENDS)
                value = axis.value(start + axis.sd * np.asarray(steps[parameter.name]))
                values[parameter.name] = value if np.ndim(value) else value.item()
        return values

    def answered(self, outcomes: Any, table: pd.DataFrame | None = None) -> pd.DataFrame:
        table = self.table if table is None else table
        return table.reset_index(drop=True).assign(**{self.task.outcome: outcomes})

    def log_p(
        self, table: pd.DataFrame | None = None, values: Values | None = None, seed: int = 0
    ) -> Floats:
        model, table = self.model, self.table if table is None else table
        data, values = model.prepare(table), self.values if values is None else values
        if isinstance(model, SimulatedModel):
            found = model.run_once(data, values, np.random.default_rng(seed), _EFFORT)
        else:
            assert isinstance(model, ExactModel)
            found = model.log_p(data, values)
        return _one_each(found, len(table), "The likelihood")

    def simulate(self, table: pd.DataFrame, n: int, seed: int = 1) -> Floats:
        """n people's outcomes, as people x trials."""
        data, rng = self.model.prepare(table), np.random.default_rng(seed)
        people = (self.model.simulate(data, self.values, rng) for _ in range(n))
        return np.array([_one_each(one, len(table), "`simulate`") for one in people])

    def describe(self, table: pd.DataFrame, row: int) -> str:
        """As in "trial 3 (set_size 5, cue valid)"."""
        columns = [c for c in (*self.task.conditions, self.task.answer_key) if c in table]
        cells = ", ".join(f"{column} {table[column].iloc[row]}" for column in columns)
        return f"trial {row + 1} ({cells})"


def _one_each(found: Any, n_trials: int, what: str) -> Floats:
    if np.shape(found) != (n_trials,):
        given = f"the shape {np.shape(found)}" if np.ndim(found) else repr(found)
        raise InputError(f"{what} must give one number for each of {n_trials} trials, not {given}.")
    return np.asarray(found, float)


def built_in_trials(task: Task) -> pd.DataFrame:
    build = next(iter(task.designs.values())).build
    options = {k: v for k, v in _RICHEST.items() if k in inspect.signature(build).parameters}
    table = build(np.random.default_rng(0), **options)
    return table.assign(participant="1", row=range(len(table)), **{task.outcome: 0.0})


def specimen(model: Model, table: pd.DataFrame, n_options: int) -> Specimen:
    """With a few of the first person's trials: the start of two sequences, or an even spread."""
    table = table[table["participant"] == table["participant"].iloc[0]]
    if column := TASKS[model.task].sequence:
        table = table[pd.factorize(table[column])[0] < 2].groupby(column).head(N_TRIALS // 2)
    else:
        table = spread(table, N_TRIALS)
    return Specimen(model, table.reset_index(drop=True), defaults(model.parameters), n_options)


def spread(table: pd.DataFrame, n: int) -> pd.DataFrame:
    return table.iloc[np.unique(np.arange(n) * len(table) // n)].reset_index(drop=True)
