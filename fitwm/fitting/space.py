"""Free parameters as a point in the unit cube, with one axis for each level of a varied one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.models.contract import Bounds, Floats, Parameter

Estimates = Mapping[str, float]  # by column of the results: `kappa`, or `kappa[4]`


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


def levels_of(parameter: Parameter, table: pd.DataFrame, scored: NDArray[np.bool_]) -> Levels:
    if parameter.affects:
        scored = scored & np.asarray(parameter.affects(table), dtype=bool)
    if not (parameter.is_free and parameter.vary_by):
        return Levels(parameter, [parameter.name], None, [bool(scored.any())])
    of_trial, levels = pd.factorize(table[parameter.vary_by], sort=True)
    names = [f"{level:.12g}" if isinstance(level, float) else str(level) for level in levels]
    informed = np.bincount(of_trial, scored) > 0
    return Levels(parameter, [f"{parameter.name}[{n}]" for n in names], of_trial, list(informed))


class Space:
    def __init__(self, free: Iterable[Levels]) -> None:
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

    def __len__(self) -> int:
        return len(self.columns)

    def _stretch(self, natural: Floats) -> Floats:
        return np.log(natural + self._offset, out=natural.copy(), where=self._log)

    def _to_unit(self, natural: Iterable[float]) -> Floats:
        inside = np.clip(np.array(list(natural), dtype=float), *self._bounds)
        return (self._stretch(inside) - self._low) / (self._high - self._low)

    def point(self, estimates: Estimates) -> Floats:
        """Where these estimates lie; a column that they lack takes its default."""
        pairs = zip(self.columns, self._parameters, strict=True)
        return self._to_unit(estimates.get(column, p.default) for column, p in pairs)

    def estimates(self, point: Floats) -> dict[str, float]:
        natural = self._low + point * (self._high - self._low)
        natural[self._log] = np.exp(natural[self._log]) - self._offset[self._log]
        low, high = self._bounds
        natural = np.where(point <= 0, low, np.where(point >= 1, high, natural))
        return dict(zip(self.columns, natural.tolist(), strict=True))

    def box(self, region: Mapping[str, Bounds]) -> tuple[Floats, Floats]:
        """The corners of the part of the cube that lies in `region`."""
        sides = [region.get(p.name, (-np.inf, np.inf)) for p in self._parameters]
        return self._to_unit(side[0] for side in sides), self._to_unit(side[1] for side in sides)

    def at_bound(self, estimates: Estimates) -> list[str]:
        """The columns within 1% of the searched range from either end."""
        near = np.abs(self.point(estimates) - 0.5) > 0.49
        return [column for column, flag in zip(self.columns, near, strict=True) if flag]
