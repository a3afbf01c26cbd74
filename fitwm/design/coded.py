"""One unit's trials with their free parameters as columns of numbers, each on its own scale."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.design.predictor import Predictor
from fitwm.design.specification import Specification
from fitwm.design.units import hash_cells
from fitwm.models.contract import Floats, is_own_code
from fitwm.models.parameters import Axis, Parameter

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


class Column(NamedTuple):
    """A parameter's value in one cell or, where a formula has more than cells, a coefficient.

    `parameter` has its bounds and its prior. A `shared` column has one value for everyone. So has
    a `given` one, about which one person's trials say too little to fit it.
    """

    name: str
    parameter: Parameter
    role: Literal["own", "shared", "given"]


class Coding(NamedTuple):
    """How the columns give one parameter's value on each trial.

    Trials that must have the same value share a row. A row that no scored trial depends on is not
    `informed`, and keeps the parameter's default. `report` gives the quantities in `names`.
    If the columns are simply cells, `cells` has each row's column, or -1. It `is_piecewise` if the
    likelihood is then a sum of parts that each depend on one cell alone.
    """

    parameter: Parameter
    of_trial: Indices
    predictor: Predictor
    informed: Mask
    names: list[str]
    report: Predictor
    cells: Indices | None = None
    is_piecewise: bool = False

    def natural(self, on_scale: Floats, axis: Axis) -> Floats:
        return np.where(self.informed[:, None], axis.value(on_scale), self.parameter.default)


@dataclass(frozen=True)
class Coded:
    """The model sees `table`. `is_own` marks the unit's trials, and `scored` those answered.

    `tables` numbers the parts of it that the model sees apart, if several units were joined.
    `unused` names the parameters on which no trial bears.
    """

    spec: Specification
    table: pd.DataFrame
    scored: Mask
    is_own: Mask
    columns: list[Column]
    codings: list[Coding]
    unused: list[str]
    tables: Indices

    @cached_property
    def axes(self) -> list[Axis]:
        return [column.parameter.axis for column in self.columns]

    @cached_property
    def stretches(self) -> Indices:
        """For each trial, its number among the stretches of trials that are independent."""
        if not self.spec.model.independent_trials:
            return self.tables
        if not (sequence := self.spec.task.sequence):
            return np.arange(len(self.table))
        return distinct([self.tables, pd.factorize(self.table[sequence])[0]])[0]

    @cached_property
    def fingerprint(self) -> str:
        """Of all that a fit depends on, besides the specification and the unit's checked trials."""
        model, found = (
            self.spec.model,
            hashlib.sha256(repr([c.name for c in self.columns]).encode()),
        )
        for coding in self.codings:
            ramps = (ramp.matrix for ramp in coding.predictor.ramps)
            matrices = coding.predictor.matrix, coding.report.matrix, *ramps
            for part in (
                coding.of_trial,
                *(a for m in matrices for a in (m.data.round(10), m.indices)),
            ):
                found.update(part.tobytes())
        # A user's model may read any column.
        for name in sorted(
            self.table.columns.drop("row") if is_own_code(type(model)) else model.columns
        ):
            found.update(
                hash_cells(self.table[name]).tobytes() if self.table[name].notna().any() else b""
            )
        return found.hexdigest()

    def take(self, rows: Indices) -> Coded:
        return replace(
            self,
            table=self.table.iloc[rows].reset_index(drop=True),
            scored=self.scored[rows],
            is_own=self.is_own[rows],
            codings=[coding._replace(of_trial=coding.of_trial[rows]) for coding in self.codings],
            tables=self.tables[rows],
        )

    def report(self, x: Floats) -> dict[str, Floats]:
        """From draws x columns: the named values and slopes, on their parameters' scales."""
        return {
            name: values
            for coding in self.codings
            for name, values in zip(coding.names, coding.report(x.T), strict=True)
        }

    @classmethod
    def joined(cls, units: Sequence[Coded]) -> Coded:
        """Each unit keeps its own columns."""
        codings = []
        for same in zip(*(unit.codings for unit in units), strict=True):
            starts = np.cumsum([0, *(len(coding.informed) for coding in same)])
            predictor = Predictor.side_by_side([coding.predictor for coding in same])
            of_trial = [one.of_trial + start for one, start in zip(same, starts, strict=False)]
            informed = np.concatenate([coding.informed for coding in same])
            # One unit may hold it at the value that stands for no effect.
            parameter = next((c for c in same if not c.informed.all()), same[0]).parameter
            codings.append(
                Coding(parameter, np.concatenate(of_trial), predictor, informed, [], predictor)
            )
        return cls(
            units[0].spec,
            pd.concat([unit.table for unit in units], ignore_index=True),
            np.concatenate([unit.scored for unit in units]),
            np.concatenate([unit.is_own for unit in units]),
            [column for unit in units for column in unit.columns],
            codings,
            [],
            np.repeat(np.arange(len(units)), [len(unit.table) for unit in units]),
        )


def distinct(codes: Sequence[Any]) -> tuple[Indices, Indices]:
    """Numbers the combinations of these arrays as they first appear, and says where that is."""
    number = np.zeros(len(codes[0]), np.intp)
    for own in codes:
        own, levels = pd.factorize(own, use_na_sentinel=False)
        number = pd.factorize(number * len(levels) + own)[0]
    return number, np.unique(number, return_index=True)[1]
