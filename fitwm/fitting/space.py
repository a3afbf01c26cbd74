"""Free parameters as a point in the unit cube, with one axis for each level of a varied one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.models.contract import Bounds, Floats, Parameter, Values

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


def level_name(level: object) -> str:
    return f"{level:.12g}" if isinstance(level, float) else str(level)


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
        self._parameters = [self.levels[index].parameter for index in self.owner]
        self._log = np.array([p.log for p in self._parameters], dtype=bool)
        self._offset = np.array([p.offset for p in self._parameters])
        self._bounds = np.array([p.bounds for p in self._parameters], float).reshape(-1, 2).T
        self._low, self._high = map(self._stretch, self._bounds)
        self._bent = [p.typical is not None for p in self._parameters]
        self.cube = Box(np.zeros(len(axes)), np.ones(len(axes)))

    def __len__(self) -> int:
        return len(self.columns)

    def _stretch(self, natural: Floats) -> Floats:
        return np.log(natural + self._offset, out=natural.copy(), where=self._log)

    def _to_unit(self, natural: Iterable[float]) -> Floats:
        inside = np.clip(np.array(list(natural), dtype=float), *self._bounds)
        return (self._stretch(inside) - self._low) / (self._high - self._low)

    def _unbent_point(self, estimates: Estimates) -> Floats:
        pairs = zip(self.columns, self._parameters, strict=True)
        return self._to_unit(estimates.get(column, p.default) for column, p in pairs)

    def _bend(self, estimates: Estimates) -> Floats:
        """For each axis, the odds by which it is bent so that its middle is its typical value."""
        values = {**self._others, **estimates}
        middle = self._to_unit(p.typical(values) if p.typical else 0 for p in self._parameters)
        middle = np.where(self._bent, np.clip(middle, 0.1, 0.9), 0.5)
        return middle / (1 - middle)

    def _natural(self, point: Floats) -> dict[str, float]:
        natural = self._low + point * (self._high - self._low)
        natural[self._log] = np.exp(natural[self._log]) - self._offset[self._log]
        low, high = self._bounds
        natural = np.where(point <= 0, low, np.where(point >= 1, high, natural))
        return dict(zip(self.columns, natural.tolist(), strict=True))

    def point(self, estimates: Estimates) -> Floats:
        """Where these estimates lie; a column that they lack takes its default."""
        point = self._unbent_point(estimates)
        return _times_odds(point, 1 / self._bend(estimates))

    def estimates(self, point: Floats) -> dict[str, float]:
        unbent = self._natural(point)
        return self._natural(_times_odds(point, self._bend(unbent))) if any(self._bent) else unbent

    def boxes(self, regions: Iterable[Mapping[str, Bounds]]) -> list[Box]:
        """The distinct parts of the cube that these regions cover."""
        found = {}
        for region in regions:
            sides = np.array([region.get(p.name, (-np.inf, np.inf)) for p in self._parameters])
            low, high = map(self._to_unit, sides.reshape(-1, 2).T)
            if (low < high).all():
                found[(*low, *high)] = Box(low, high)
        return list(found.values()) or [self.cube]

    def at_bound(self, estimates: Estimates) -> list[str]:
        """The columns within 1% of the searched range from either end."""
        near = np.abs(self._unbent_point(estimates) - 0.5) > 0.49
        return [column for column, flag in zip(self.columns, near, strict=True) if flag]


def _times_odds(point: Floats, odds: Floats) -> Floats:
    return point * odds / (point * odds + (1 - point))
