"""Where simulated people's true values come from: ranges, a stored population, or a fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from fitwm.design.coded import Column, Indices, distinct
from fitwm.design.design import Design
from fitwm.design.names import Quantity, column_name, is_slope, parameter_of
from fitwm.design.specification import Specification
from fitwm.design.units import split_into_units
from fitwm.inference.maximum.space import Space
from fitwm.inference.posterior import Posterior
from fitwm.models.contract import Floats
from fitwm.models.parameters import Bounds, Parameter
from fitwm.simulation.populations import Population

TYPICAL_SPREAD = 0.15  # of the searched range, on the searched scale
_QUANTILES = (np.arange(1000) + 0.5) / 1000


class Person(NamedTuple):
    """values  What the model is given: for each parameter one value, or one for each trial.
    places  Some of those on their parameters' scales, before any rounding to a rung.
    truth   The values by the names that a fit would give them.
    """

    values: dict[str, Any]
    places: dict[str, Floats]
    truth: dict[str, Any]

    def placed(self, parameter: Parameter, places: Floats, table: pd.DataFrame) -> Person:
        """With this parameter at these places, which are the same within each of its cells."""
        name, values = parameter.name, parameter.axis.value(places)
        of_trial, cells = cells_of(parameter, table)
        truth = {key: value for key, value in self.truth.items() if parameter_of(key) != name}
        for number, cell in sorted(enumerate(cells), key=lambda item: [*item[1].values()]):
            truth[column_name(name, [*cell.values()])] = values[of_trial == number][0].item()
        return Person(self.values | {name: values}, self.places | {name: places}, truth)


class People(Protocol):
    @property
    def spec(self) -> Specification: ...

    def person(self, table: pd.DataFrame, rng: np.random.Generator) -> Person:
        """Someone new, who is to answer these trials."""

    def spread(self, quantity: Quantity) -> float:
        """Its SD between people, on its parameter's scale."""


@dataclass(frozen=True)
class Drawn:
    """People like `spec`, who differ in `ranges` and in what else is free and in `population`."""

    spec: Specification
    ranges: Mapping[str, Bounds]
    population: Population | None = None

    def person(self, table: pd.DataFrame, rng: np.random.Generator) -> Person:
        # One number for every parameter, so that widening one range leaves the others' draws.
        quantiles = rng.random(len(self.spec.parameters))
        values = self.spec.values() | {
            parameter.name: _value_at(quantile, parameter, *self.ranges[parameter.name])
            for parameter, quantile in zip(self.spec.parameters, quantiles, strict=True)
            if parameter.name in self.ranges
        }
        truth = {p.name: values[p.name] for p in self.spec.parameters if p.bounds}
        person = Person(values, {}, truth)
        if population := self.population:
            [x] = population.normal.draw(rng, 1)
            for parameter in filter(self._is_from_population, self.spec.free):
                of_trial, cells = cells_of(parameter, table)
                weights = np.array([population.weights(parameter.name, cell) for cell in cells])
                person = person.placed(parameter, (weights @ x)[of_trial], table)
        return person

    def spread(self, quantity: Quantity) -> float:
        [parameter] = (p for p in self.spec.parameters if p.name == quantity.parameter)
        if self.population and self._is_from_population(parameter):
            weights = self.population.weights(parameter.name, dict(quantity.cell))
            return float(np.sqrt(weights @ self.population.normal.covariance @ weights))
        if parameter.name not in self.ranges:
            return 0.0
        values = [_value_at(q, parameter, *self.ranges[parameter.name]) for q in _QUANTILES]
        return float(parameter.axis.place(values).std())

    def _is_from_population(self, parameter: Parameter) -> bool:
        is_known = self.population is not None and self.population.has(parameter)
        return is_known and parameter.name not in self.ranges


@dataclass(frozen=True)
class Fitted:
    """People from a fitted population, at its posterior means."""

    spec: Specification
    design: Design
    posterior: Posterior

    def person(self, table: pd.DataFrame, rng: np.random.Generator) -> Person:
        trials = replace(self.design.trials, table=table)
        design = self.design.on(trials, split_into_units(trials, self.design.by))
        axes = self.spec.axes
        coefficients = self.posterior.new_person(design.people.iloc[0], rng)
        places, truth = {name: np.empty(len(table)) for name in axes}, dict[str, Any]()
        values = {name: axis.value(np.zeros(len(table))) for name, axis in axes.items()}
        for unit in design.units:
            coded = design.coded(unit)
            x = np.empty((1, len(coded.columns)))
            for name, (columns, weights) in design.weights(unit).items():
                x[0, columns] = weights @ coefficients[name]
            for coding in coded.codings:
                name, on_scale = coding.parameter.name, coding.predictor(x.T)
                rows = coding.of_trial[coded.is_own]
                places[name][unit.rows] = on_scale[rows, 0]
                values[name][unit.rows] = coding.natural(on_scale, axes[name])[rows, 0]
            for name, value in coded.report(x).items():
                value = value if is_slope(name) else axes[parameter_of(name)].value(value)
                truth[column_name(name, unit.level)] = value.item()
        return Person(self.spec.values() | values, places, truth)

    def spread(self, quantity: Quantity) -> float:
        known = self.design.population[quantity.parameter].variables
        own = quantity._replace(cell=tuple(pair for pair in quantity.cell if pair[0] in known))
        return float(np.sqrt(np.mean(self.posterior.sd(own) ** 2)))


def cells_of(parameter: Parameter, table: pd.DataFrame) -> tuple[Indices, list[dict[str, Any]]]:
    """Each trial's cell of the parameter's factors, and each cell's levels."""
    levels = {factor: table[factor].to_numpy() for factor in parameter.factors}
    of_trial, first = distinct([np.zeros(len(table)), *levels.values()])
    return of_trial, [{factor: own[row] for factor, own in levels.items()} for row in first]


def is_log_scaled(parameter: Parameter) -> bool:
    return bool(parameter.ladder) or (parameter.log and not parameter.offset)


def typical_range(parameter: Parameter) -> Bounds:
    """A capacity's whole ladder; else where people usually lie, or a band round the default."""
    if parameter.ladder:
        return parameter.ladder[0], parameter.ladder[-1]
    if parameter.usual:
        return parameter.usual
    space = Space([Column(parameter.name, parameter, "own")])
    ends = space.x(space.default + TYPICAL_SPREAD * np.c_[[-1, 1]], np.zeros(1))
    low, high = parameter.axis.natural(ends[:, 0]).tolist()
    return low, high


def _value_at(quantile: float, parameter: Parameter, low: float, high: float) -> float:
    if parameter.rungs:
        return int(low * ((high + 1) / low) ** quantile)
    if is_log_scaled(parameter):
        return float(low * (high / low) ** quantile)
    return float(low + quantile * (high - low))
