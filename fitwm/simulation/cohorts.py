"""Simulated cohorts: trials to answer, each person's true values, and a model's responses."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.coded import Column
from fitwm.design.design import Design
from fitwm.design.names import column_name, is_slope, parameter_of
from fitwm.design.specification import Specification
from fitwm.design.units import split_into_units
from fitwm.errors import InputError
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.maximum.space import Space
from fitwm.inference.posterior import Posterior
from fitwm.models.contract import Floats
from fitwm.models.parameters import Bounds, Parameter
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials

TRUE = "true_"
TYPICAL_SPREAD = 0.15  # of the searched range, on the searched scale


Respond = Callable[[Callable[..., Floats], np.random.Generator], Floats]


@dataclass(frozen=True)
class Ranges:
    """People like `spec`, whose parameters in `ranges` differ from person to person."""

    spec: Specification
    ranges: Mapping[str, Bounds]

    def person(
        self, table: pd.DataFrame, rng: np.random.Generator
    ) -> tuple[dict[str, Any], Respond]:
        """Their true values, and a function that runs the model's `simulate` or `expect`."""
        # One number for every parameter, so that widening one range leaves the others' draws.
        quantiles = rng.random(len(self.spec.parameters))
        values = self.spec.values() | {
            parameter.name: _value_at(quantile, parameter, *self.ranges[parameter.name])
            for parameter, quantile in zip(self.spec.parameters, quantiles, strict=True)
            if parameter.name in self.ranges
        }
        data, truth = (
            self.spec.model.prepare(table),
            {p.name: values[p.name] for p in self.spec.parameters if p.bounds},
        )
        return truth, lambda method, rng: method(data, values, rng)


@dataclass(frozen=True)
class Fitted:
    """People from a fitted population, at its posterior means."""

    spec: Specification
    design: Design
    posterior: Posterior

    def person(
        self, table: pd.DataFrame, rng: np.random.Generator
    ) -> tuple[dict[str, Any], Respond]:
        trials = replace(self.design.trials, table=table)
        design = self.design.on(trials, split_into_units(trials, self.design.by))
        coefficients = self.posterior.new_person(design.people.iloc[0], rng)
        units, truth, axes = [], dict[str, Any](), self.spec.axes
        for unit in design.units:
            coded = design.coded(unit)
            x = np.empty((1, len(coded.columns)))
            for name, (columns, weights) in design.weights(unit).items():
                x[0, columns] = weights @ coefficients[name]
            units.append((unit.rows, Likelihood(coded), x))
            for name, value in coded.report(x).items():
                value = value if is_slope(name) else axes[parameter_of(name)].value(value)
                truth[column_name(name, unit.level)] = value.item()

        def respond(method: Callable[..., Floats], rng: np.random.Generator) -> Floats:
            outcomes = np.empty(len(table))
            for rows, likelihood, x in units:
                outcomes[rows] = likelihood.draw(method, x, rng)[0, likelihood.coded.is_own]
            return outcomes

        return truth, respond


People = Ranges | Fitted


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


def stream(seed: int, *purpose: object) -> np.random.Generator:
    """Random numbers for one purpose, whatever else is simulated."""
    return np.random.default_rng([seed, zlib.crc32(repr(purpose).encode())])


def simulate_cohort(
    population: People, template: Trials, criterion: int | None, probabilities: bool = False
) -> Trials:
    """Replace every answered trial's outcome, and add a `true_<parameter>` column for each."""
    spec, table, outcome = population.spec, template.table, TASKS[template.task].outcome
    if probabilities and not (spec.task.answer_key and len(template.reading.labels) == 2):
        raise InputError("Only a choice between two responses has a response probability.")
    model, person = spec.model, pd.factorize(table["participant"])[0]
    family = model.variant_of or model.name
    edges = np.searchsorted(person, np.arange(person[-1] + 2))
    responses, expectations, truths = np.empty(len(table)), np.empty(len(table)), []
    for number, (start, end) in enumerate(pairwise(edges)):
        own = table.iloc[start:end].reset_index(drop=True)
        truth, respond = population.person(own, stream(spec.seed, "values", family, number))
        truths.append(truth)
        rng = partial(stream, spec.seed, "responses", family, number)
        responses[start:end] = respond(model.simulate, rng())
        if probabilities:  # the same stream, and so the same learner
            expectations[start:end] = respond(model.expect, rng())
    everyone = pd.DataFrame(truths).add_prefix(TRUE)
    table = table.assign(
        **{outcome: np.where(table[outcome].notna(), responses, np.nan)},
        **({"p_response": expectations} if probabilities else {}),
        **{name: values.to_numpy()[person] for name, values in everyone.items()},
    )
    if criterion is not None:
        table = spec.task.stop_at_criterion(table, criterion)
    return replace(template, table=table.assign(row=np.arange(1, len(table) + 1)))


def linked_scores(standardised: Floats, link: float, rng: np.random.Generator) -> Floats:
    """z-scores whose population correlation with `standardised` is `link`."""
    return link * standardised + np.sqrt(1 - link**2) * rng.standard_normal(len(standardised))
