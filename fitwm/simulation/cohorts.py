"""Simulated cohorts: trials to answer, each person's true values, and a model's responses."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.coded import distinct
from fitwm.design.specification import Specification
from fitwm.errors import InputError
from fitwm.inference.likelihood import rows_of
from fitwm.models.contract import Floats, Model
from fitwm.models.parameters import Values
from fitwm.simulation.people import People
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials

TRUE = "true_"
CHANCES = 100  # for a parameter to change a response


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
        values, _, truth = population.person(own, stream(spec.seed, "values", family, number))
        truths.append(truth)
        respond = partial(_respond, model, own, values)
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


def _respond(
    model: Model,
    table: pd.DataFrame,
    values: Values,
    method: Callable[..., Floats],
    rng: np.random.Generator,
) -> Floats:
    """A parameter that takes one value a call gets a call for each of its values."""
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    per_trial = {parameter.name for parameter in model.parameters if parameter.per_trial}
    single = {name: own for name, own in arrays.items() if name not in per_trial or not np.ptp(own)}
    data, outcomes = model.prepare(table), np.empty(len(table))
    for rows in rows_of(distinct([np.zeros(len(table)), *single.values()])[0]):
        chosen = {name: own[rows[0]].item() for name, own in single.items()}
        outcomes[rows] = method(data, {**values, **chosen}, rng)[rows]
    return outcomes


def changes_responses(spec: Specification, name: str, trials: Trials) -> bool:
    """Whether people who are two prior SDs apart in this parameter ever answer differently."""
    usual: dict[str, Any] = {key: axis.value(axis.mean).item() for key, axis in spec.axes.items()}
    axis, model = spec.axes[name], spec.model
    ends = [{name: axis.value(axis.mean + side * axis.sd).item()} for side in (-1, 1)]
    people = [own for _, own in trials.table.groupby("participant", sort=False)]
    for chance in range(CHANCES):
        data = model.prepare(people[chance % len(people)].reset_index(drop=True))
        low, high = (
            model.simulate(data, spec.values() | usual | end, stream(chance)) for end in ends
        )
        if not np.array_equal(low, high, equal_nan=True):
            return True
    return False


def linked_scores(standardised: Floats, link: float, rng: np.random.Generator) -> Floats:
    """z-scores whose population correlation with `standardised` is `link`."""
    return link * standardised + np.sqrt(1 - link**2) * rng.standard_normal(len(standardised))
