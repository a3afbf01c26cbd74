"""A person's free parameters as columns, one for each level of a varied one, and as a unit cube."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.models.contract import Floats
from fitwm.models.parameters import Bounds, Parameter
from fitwm.wording import level_name

Estimates = Mapping[str, Any]  # by column of the results: `kappa`, or `kappa[4]`


class Box(NamedTuple):
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Levels:
    """One parameter's columns, and which of them each trial uses."""

    parameter: Parameter
    columns: list[str]
    of_trial: NDArray[np.intp] | None
    informed: list[bool]  # whether any scored trial depends on the column

    def value(self, estimates: Estimates, rows: Any, per_trial: bool) -> Any:
        """For these rows. Estimates may be numbers, or columns with a row for each draw."""
        values = [estimates.get(column, self.parameter.default) for column in self.columns]
        if self.of_trial is None or len(values) == 1:
            return values[0]
        if not per_trial:
            return values[self.of_trial[rows][0]]
        side_by_side = np.hstack(np.broadcast_arrays(*values))
        return side_by_side[..., self.of_trial[rows]]

    def within(self, rows: NDArray[np.intp]) -> "Levels":
        if self.of_trial is None:
            return self
        used, of_trial = np.unique(self.of_trial[rows], return_inverse=True)
        columns, informed = [self.columns[k] for k in used], [self.informed[k] for k in used]
        return Levels(self.parameter, columns, of_trial, informed)


def parameter_of(column: str) -> str:
    """The parameter that a column of the results holds: `kappa` for `kappa[4]`."""
    return column.partition("[")[0]


def cells_of(
    table: pd.DataFrame, factors: Sequence[str]
) -> tuple[NDArray[np.intp], list[tuple[Any, ...]]]:
    """Each trial's cell of these crossed columns, and each cell's levels, in sorted order."""
    coded = [pd.factorize(table[factor].to_numpy(), sort=True) for factor in factors]
    shape = [len(levels) for _, levels in coded]
    cells, of_trial = np.unique(
        np.ravel_multi_index([c for c, _ in coded], shape), return_inverse=True
    )
    places = np.unravel_index(cells, shape)
    levels = [own[place].tolist() for (_, own), place in zip(coded, places, strict=True)]
    return of_trial, list(zip(*levels, strict=True))


def column_name(parameter: str, cell: Sequence[Any]) -> str:
    return f"{parameter}[{','.join(map(level_name, cell))}]" if cell else parameter


def levels_of(
    parameters: Sequence[Parameter], table: pd.DataFrame, scored: NDArray[np.bool_]
) -> list[Levels]:
    cells = {p.factors: cells_of(table, p.factors) for p in parameters if p.is_free and p.factors}
    found = []
    for parameter in (parameter for parameter in parameters if parameter.bounds):
        bears = scored & np.asarray(parameter.affects(table) if parameter.affects else True, bool)
        if bears.any() and parameter.is_free and _is_redundant(parameter, parameters, table):
            assert parameter.effect
            parameter, bears = replace(parameter, default=parameter.effect.none), bears & False
        if parameter.is_free and parameter.factors:
            of_trial, levels = cells[parameter.factors]
            columns = [column_name(parameter.name, cell) for cell in levels]
            found.append(
                Levels(parameter, columns, of_trial, list(np.bincount(of_trial, bears) > 0))
            )
        else:
            found.append(Levels(parameter, [parameter.name], None, [bool(bears.any())]))
    return found


def _is_redundant(
    parameter: Parameter, parameters: Sequence[Parameter], table: pd.DataFrame
) -> bool:
    if parameter.effect is None or parameter.effect.column not in table:
        return False
    column, _, on = parameter.effect
    acted_on = [
        p for p in parameters if p.is_free and (not on or p.name in on) and p is not parameter
    ]
    return any(
        (
            table.groupby(list(p.factors))[column].nunique().max()
            if p.factors
            else table[column].nunique()
        )
        == 1
        for p in {p.factors: p for p in acted_on}.values()
    )


class _Side:
    """One column on the unit interval."""

    def __init__(self, column: str, parameter: Parameter) -> None:
        assert parameter.bounds is not None
        self.column, self.parameter = column, parameter
        self._least, self._most = map(float, parameter.bounds)
        self._start = self._stretch(self._least)
        self._width = self._stretch(self._most) - self._start

    def _stretch(self, value: float) -> float:
        return math.log(value + self.parameter.offset) if self.parameter.log else value

    def to_unit(self, value: float) -> float:
        return (self._stretch(min(max(value, self._least), self._most)) - self._start) / self._width

    def natural(self, unit: Any) -> Any:
        value = self._start + unit * self._width
        value = np.exp(value) - self.parameter.offset if self.parameter.log else value
        return np.where(unit <= 0, self._least, np.where(unit >= 1, self._most, value))

    def locate(self, estimates: Estimates) -> float:
        return self.to_unit(estimates.get(self.column, self.parameter.default))


class Space:
    """The unit cube in which a maximum is sought. Its faces are the parameters' bounds."""

    def __init__(self, free: Iterable[Levels]) -> None:
        self.levels = [levels for levels in free if any(levels.informed)]
        sides = [
            (column, index, level)
            for index, levels in enumerate(self.levels)
            for level, column in enumerate(levels.columns)
            if levels.informed[level]
        ]
        self.columns = [column for column, _, _ in sides]
        self.owner = np.array([index for _, index, _ in sides], dtype=int)  # into `levels`
        self.level = np.array([level for _, _, level in sides], dtype=int)
        self._sides = [_Side(column, self.levels[index].parameter) for column, index, _ in sides]
        self.cube = Box(np.zeros(len(sides)), np.ones(len(sides)))

    def __len__(self) -> int:
        return len(self.columns)

    def point(self, estimates: Estimates) -> Floats:
        """Where these estimates lie; a column that they lack takes its default."""
        return np.array([side.locate(estimates) for side in self._sides])

    def estimates(self, point: Floats) -> dict[str, float]:
        return {column: value.item() for column, value in self.batch(point[None]).items()}

    def batch(self, points: Floats) -> dict[str, Floats]:
        """Each column's values, with a row for each point."""
        return {side.column: side.natural(points[:, k, None]) for k, side in enumerate(self._sides)}

    def boxes(self, regions: Iterable[Mapping[str, Bounds]]) -> list[Box]:
        """The distinct parts of the cube that these regions cover."""
        found = {}
        for region in regions:
            ends = [
                [side.to_unit(end) for end in region.get(side.parameter.name, (-np.inf, np.inf))]
                for side in self._sides
            ]
            low, high = np.reshape(ends, (-1, 2)).T
            if (low < high).all():
                found[(*low, *high)] = Box(low, high)
        return list(found.values()) or [self.cube]

    def at_bound(self, estimates: Estimates) -> list[str]:
        """The columns within 1% of the searched range from either end."""
        return [side.column for side in self._sides if abs(side.locate(estimates) - 0.5) > 0.49]
