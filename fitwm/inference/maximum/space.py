"""The unit cube in which a maximum is sought, and the rungs at which it is."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fitwm.design.coded import Column, Indices
from fitwm.models.contract import Floats
from fitwm.models.parameters import Bounds

WEIGHTLESS = 5.0  # nats below the best rung; the weight is then under 1% of the best's
MOST_CASES = 16


class Box(NamedTuple):
    low: Floats
    high: Floats


class Top(NamedTuple):
    """The best place at one rung. If `log_lik` is simulated, it is too lucky to report."""

    x: Floats
    log_lik: float


class Space:
    """Its sides are the columns that are `moving`, and its faces their bounds."""

    def __init__(self, columns: Sequence[Column], moving: Any = slice(None)) -> None:
        self.moving: Indices = np.arange(len(columns))[moving]
        self.parameters = [columns[k].parameter for k in self.moving]
        self._axes = [parameter.axis for parameter in self.parameters]
        self._is_log = np.array([parameter.log for parameter in self.parameters], bool)
        self._offset = np.array([parameter.offset for parameter in self.parameters])
        self._least, self._most = np.reshape([p.bounds for p in self.parameters], (-1, 2)).T
        self._start = self._stretched(self._least)
        self._width = self._stretched(self._most) - self._start
        self.cube = Box(np.zeros(len(self)), np.ones(len(self)))
        self.default = self.of_natural([parameter.default for parameter in self.parameters])
        self._scales = {axis.scale: axis for axis in self._axes}
        self._scale_of = np.array([axis.scale for axis in self._axes])

    def __len__(self) -> int:
        return len(self.moving)

    def _stretched(self, values: Floats) -> Floats:
        return np.log(values + self._offset, out=1.0 * values, where=self._is_log)

    def of_natural(self, values: Any) -> Floats:
        inside = np.clip(np.asarray(values, float), self._least, self._most)
        return (self._stretched(inside) - self._start) / self._width

    def points(self, x: Floats) -> Floats:
        values = np.empty((*x.shape[:-1], len(self)))
        for side, (column, axis) in enumerate(zip(self.moving, self._axes, strict=True)):
            values[..., side] = axis.natural(x[..., column])
        return self.of_natural(values)

    def x(self, points: Floats, rest: Floats) -> Floats:
        """The other columns are as in `rest`. A bound of 0 or 1 may lie infinitely far out."""
        values = self._start + points * self._width
        values = np.where(self._is_log, np.exp(values * self._is_log) - self._offset, values)
        values = np.where(points <= 0, self._least, np.where(points >= 1, self._most, values))
        x = np.broadcast_to(rest, (*points.shape[:-1], rest.shape[-1])).copy()
        for scale, axis in self._scales.items():
            sides = self._scale_of == scale
            x[..., self.moving[sides]] = axis.place(values[..., sides])
        return x

    def boxes(self, regions: Iterable[Mapping[str, Bounds]]) -> list[Box]:
        """The distinct parts of the cube that these regions cover."""
        found = {}
        for region in regions:
            ends = [region.get(p.name, (-np.inf, np.inf)) for p in self.parameters]
            low, high = self.of_natural(np.reshape(ends, (-1, 2)).T)
            if (low < high).all():
                found[(*low, *high)] = Box(low, high)
        return list(found.values()) or [self.cube]


def capacities(columns: Sequence[Column]) -> np.ndarray:
    """Marks the columns that are tried rung by rung."""
    return np.array([bool(column.parameter.ladder) for column in columns], bool)


def cases_to_try(columns: Sequence[Column]) -> Floats:
    """Cases x capacities, as logs: every combination of rungs or, if many, the equal ones."""
    ladders = [np.log(column.parameter.ladder) for column in columns if column.parameter.ladder]
    if len(ladders) > 1 and len(ladders[0]) ** len(ladders) > MOST_CASES:
        return np.transpose(ladders)
    return np.array(list(product(*ladders)))


def at_rungs(columns: Sequence[Column], x: Floats) -> Floats:
    """With each capacity at its nearest rung."""
    x = x.copy()
    for k in np.flatnonzero(capacities(columns)).tolist():
        rungs = np.log(columns[k].parameter.ladder)
        x[..., k] = rungs[np.abs(x[..., k, None] - rungs).argmin(axis=-1)]
    return x
