"""Simulated cohorts: trials to answer, each person's true values, and a model's responses."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.space import Levels, Space, column_name
from fitwm.design.specification import Specification
from fitwm.errors import InputError
from fitwm.inference.gaussian import Gaussian
from fitwm.inference.likelihood import Likelihood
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
    """People from a fitted population. `keys` has each of its columns' `by` levels and name."""

    spec: Specification
    by: Sequence[str]
    keys: Sequence[tuple[tuple[Any, ...], str]]
    population: Gaussian

    def person(
        self, table: pd.DataFrame, rng: np.random.Generator
    ) -> tuple[dict[str, Any], Respond]:
        x = dict(zip(self.keys, self.population.draw(rng, 1)[0], strict=True))
        units, truth = [], dict[str, Any]()
        for level, rows in (
            table.groupby(list(self.by)).indices if self.by else {(): slice(None)}
        ).items():
            level = level if isinstance(level, tuple) else (level,)
            likelihood = Likelihood(self.spec, table.iloc[rows])
            places = [
                x.get((level, c), x.get(((), c), a.mean))
                for c, a in zip(likelihood.columns, likelihood.axes, strict=True)
            ]
            [estimates] = likelihood.estimates_at(np.array([places]))
            units.append((rows, likelihood, estimates))
            truth |= {column_name(column, level): value for column, value in estimates.items()}

        def respond(method: Callable[..., Floats], rng: np.random.Generator) -> Floats:
            outcomes = np.empty(len(table))
            for rows, likelihood, estimates in units:
                outcomes[rows] = likelihood.draw(method, estimates, rng)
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
    space = Space([Levels(parameter, [parameter.name], None, [True])])
    low, high = (space.estimates(space.point({}) + side * TYPICAL_SPREAD) for side in (-1, 1))
    return low[parameter.name], high[parameter.name]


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
