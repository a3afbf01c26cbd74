"""Free parameters as a point in the unit cube, with one axis for each level of a varied one."""

import math
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.models.contract import Bounds, Floats, Parameter, Values
from fitwm.wording import level_name

Estimates = Mapping[str, float]  # by column of the results: `kappa`, or `kappa[4]`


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

    def value(self, estimates: Estimates) -> Any:
        values = [estimates.get(column, self.parameter.default) for column in self.columns]
        return values[0] if self.of_trial is None else np.array(values)[self.of_trial]


def parameter_of(column: str) -> str:
    """The parameter that a column of the results holds: `kappa` for `kappa[4]`."""
    return column.partition("[")[0]


def levels_of(parameter: Parameter, table: pd.DataFrame, scored: NDArray[np.bool_]) -> Levels:
    if parameter.affects:
        scored = scored & np.asarray(parameter.affects(table), dtype=bool)
    if not (parameter.is_free and parameter.vary_by):
        return Levels(parameter, [parameter.name], None, [bool(scored.any())])
    of_trial, levels = pd.factorize(table[parameter.vary_by].to_numpy(), sort=True)
    names = map(level_name, levels)
    informed = np.bincount(of_trial, scored) > 0
    return Levels(parameter, [f"{parameter.name}[{n}]" for n in names], of_trial, list(informed))


class _Axis:
    """One column on the unit interval. With so few numbers, `math` is faster than NumPy."""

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

    def natural(self, unit: float) -> float:
        if not 0 < unit < 1:
            return self._least if unit <= 0 else self._most
        value = self._start + unit * self._width
        return math.exp(value) - self.parameter.offset if self.parameter.log else value

    def bend(self, values: Values) -> float:
        """The odds by which the axis is bent so that its middle is its typical value."""
        if self.parameter.typical is None:
            return 1.0
        middle = min(max(self.to_unit(self.parameter.typical(values)), 0.1), 0.9)
        return middle / (1 - middle)

    def locate(self, estimates: Estimates) -> float:
        return self.to_unit(estimates.get(self.column, self.parameter.default))


class Space:
    """`others` are the values of the parameters that are not on its axes."""

    def __init__(self, free: Iterable[Levels], others: Values) -> None:
        self._others = others
        self.levels = [levels for levels in free if any(levels.informed)]
        axes = [
            (column, index, level)
            for index, levels in enumerate(self.levels)
            for level, column in enumerate(levels.columns)
            if levels.informed[level]
        ]
        self.columns = [column for column, _, _ in axes]
        self.owner = np.array([index for _, index, _ in axes], dtype=int)  # into `levels`
        self.level = np.array([level for _, _, level in axes], dtype=int)
        self._axes = [_Axis(column, self.levels[index].parameter) for column, index, _ in axes]
        self.cube = Box(np.zeros(len(axes)), np.ones(len(axes)))

    def __len__(self) -> int:
        return len(self.columns)

    def given(self, estimates: Estimates) -> "Space":
        """The same axes, with these values for parameters that are not on them."""
        space = copy(self)
        space._others = {**self._others, **estimates}
        return space

    def point(self, estimates: Estimates) -> Floats:
        """Where these estimates lie; a column that they lack takes its default."""
        values = {**self._others, **estimates}
        return np.array(
            [_times_odds(axis.locate(estimates), 1 / axis.bend(values)) for axis in self._axes]
        )

    def estimates(self, point: Floats) -> dict[str, float]:
        places = list(zip(self._axes, point.tolist(), strict=True))
        unbent = {axis.column: axis.natural(unit) for axis, unit in places}
        return unbent | {
            axis.column: axis.natural(_times_odds(unit, axis.bend({**self._others, **unbent})))
            for axis, unit in places
            if axis.parameter.typical
        }

    def boxes(self, regions: Iterable[Mapping[str, Bounds]]) -> list[Box]:
        """The distinct parts of the cube that these regions cover."""
        found = {}
        for region in regions:
            sides = [
                [axis.to_unit(end) for end in region.get(axis.parameter.name, (-np.inf, np.inf))]
                for axis in self._axes
            ]
            low, high = np.reshape(sides, (-1, 2)).T
            if (low < high).all():
                found[(*low, *high)] = Box(low, high)
        return list(found.values()) or [self.cube]

    def at_bound(self, estimates: Estimates) -> list[str]:
        """The columns within 1% of the searched range from either end."""
        return [axis.column for axis in self._axes if abs(axis.locate(estimates) - 0.5) > 0.49]


def _times_odds(unit: float, odds: float) -> float:
    return unit * odds / (unit * odds + (1 - unit))
