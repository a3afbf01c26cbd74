"""Simulated cohorts: trials to answer, each person's true values, and a model's responses."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fitwm.data.trials import OUTCOME, Trials
from fitwm.fitting.space import Levels, Space
from fitwm.fitting.specification import Specification
from fitwm.models.contract import Bounds, Parameter
from fitwm.tasks.shj import stop_at_criterion

TRUE = "true_"
TYPICAL_SPREAD = 0.15  # of the searched range, on the searched scale


@dataclass(frozen=True)
class Population:
    """People like `spec`, whose parameters in `ranges` differ from person to person."""

    spec: Specification
    ranges: Mapping[str, Bounds]

    def draw(self, rng: np.random.Generator) -> dict[str, Any]:
        # One number for every parameter, so that widening one range leaves the others' draws.
        quantiles = rng.random(len(self.spec.parameters))
        return self.spec.values() | {
            parameter.name: _value_at(quantile, parameter, *self.ranges[parameter.name])
            for parameter, quantile in zip(self.spec.parameters, quantiles, strict=True)
            if parameter.name in self.ranges
        }


def is_log_scaled(parameter: Parameter) -> bool:
    return bool(parameter.ladder) or (parameter.log and not parameter.offset)


def typical_range(parameter: Parameter) -> Bounds:
    """A capacity's whole ladder. Else a band round the default: few people are near a bound."""
    if parameter.ladder:
        return parameter.ladder[0], parameter.ladder[-1]
    space = Space([Levels(parameter, [parameter.name], None, [True])])
    low, high = (space.estimates(space.point({}) + side * TYPICAL_SPREAD) for side in (-1, 1))
    return low[parameter.name], high[parameter.name]


def _value_at(quantile: float, parameter: Parameter, low: float, high: float) -> float:
    if parameter.ladder:
        return int(low * ((high + 1) / low) ** quantile)
    if is_log_scaled(parameter):
        return float(low * (high / low) ** quantile)
    return float(low + quantile * (high - low))


def stream(seed: int, *purpose: object) -> np.random.Generator:
    """Random numbers for one purpose, whatever else is simulated."""
    return np.random.default_rng([seed, zlib.crc32(repr(purpose).encode())])


def simulate_cohort(population: Population, template: Trials, criterion: int | None) -> Trials:
    """Replace every answered trial's outcome, and add a `true_<parameter>` column for each."""
    spec, outcome = population.spec, OUTCOME[template.task]
    model, people = spec.model, []
    fittable = [parameter.name for parameter in spec.parameters if parameter.bounds]
    tables = template.table.groupby("participant", sort=False)
    for number, (_, table) in enumerate(tables):
        table = table.reset_index(drop=True)
        values = population.draw(stream(spec.seed, "values", model.name, number))
        rng = stream(spec.seed, "responses", model.name, number)
        responses = model.simulate(model.prepare(table), values, rng)
        table[outcome] = np.where(table[outcome].notna(), responses, np.nan)
        if criterion is not None:
            table = stop_at_criterion(table, criterion)
        people.append(table.assign(**{TRUE + name: values[name] for name in fittable}))
    table = pd.concat(people, ignore_index=True)
    return replace(template, table=table.assign(row=np.arange(1, len(table) + 1)))
