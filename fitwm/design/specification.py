"""What is to be fitted: a model, with the user's choices checked and applied."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from fitwm.design.formula import Formula, by_cell, parse_formula
from fitwm.design.overrides import override, with_ladder, with_prior
from fitwm.errors import InputError
from fitwm.models.contract import Model, is_own_code
from fitwm.models.parameters import Axis, Parameter, defaults, hold_irrelevant
from fitwm.models.registry import default_models, get_model, refusal
from fitwm.tasks.contract import Task
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials
from fitwm.typed import as_list, split_commas
from fitwm.wording import in_prose, listing

DEFAULT_SEED = 1
MAX_EFFORT = 64
STRUCTURES = ("correlated", "independent")


@dataclass(frozen=True)
class Specification:
    """`formulas` are as typed, by parameter. The others have a value in each cell of `factors`."""

    model: Model
    label: str
    parameters: tuple[Parameter, ...]
    shared: tuple[str, ...] = ()
    effort: float = 1.0
    folds: int = 0
    seed: int = DEFAULT_SEED
    population: str = "auto"
    formulas: Mapping[str, str] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        return TASKS[self.model.task]

    @property
    def free(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.is_free]

    @property
    def capacity(self) -> Parameter | None:
        """The capacity, if the model has one and it is free."""
        return next((parameter for parameter in self.free if parameter.ladder), None)

    @property
    def ladder(self) -> tuple[int, ...]:
        return self.capacity.ladder if self.capacity else ()

    @property
    def vary(self) -> dict[str, tuple[str, ...]]:
        return {parameter.name: parameter.factors for parameter in self.free if parameter.factors}

    @property
    def axes(self) -> dict[str, Axis]:
        return {parameter.name: parameter.axis for parameter in self.free}

    @property
    def columns(self) -> list[str]:
        """Those of the trials or the scores that the formulas and the model read."""
        named = (column for p in self.free for column in self.formula(p).columns)
        return list(dict.fromkeys([*named, *self.model.columns]))

    def values(self) -> dict[str, Any]:
        return defaults(self.parameters)

    def formula(self, parameter: Parameter) -> Formula:
        name, text = parameter.name, self.formulas.get(parameter.name)
        formula = parse_formula(text) if text else by_cell(name, parameter.factors)
        return formula._replace(personal=()) if name in self.shared else formula

    def describe(self) -> dict[str, Any]:
        """All that a fit depends on besides the trials, as plain JSON values."""
        return {
            "model": self.model.name,
            "label": self.label,
            "version": self.model.version,
            "own_code": is_own_code(type(self.model)),
            "summary": self.model.summary,
            "citation": self.model.citation,
            "departures": self.model.departures,
            "likelihood": self.model.likelihood_kind(self.values()),
            "capacity": self.capacity.name if self.capacity else None,
            "ladder": list(self.ladder),
            "whole": bool(self.capacity and self.capacity.is_whole),
            "free": {p.name: [float(bound) for bound in p.bounds or ()] for p in self.free},
            "log": [p.name for p in self.free if p.log and not p.offset],
            "fixed": {p.name: p.default for p in self.parameters if not p.is_free},
            "vary": {name: ",".join(factors) for name, factors in self.vary.items()},
            "factors": {name: list(factors) for name, factors in self.vary.items()},
            "formulas": dict(self.formulas),
            "columns": self.columns,
            "priors": {
                name: {"scale": axis.scale, "median": float(axis.natural(axis.mean)), "sd": axis.sd}
                for name, axis in self.axes.items()
            },
            "shared": list(self.shared),
            "effort": self.effort,
            "folds": self.folds,
            "seed": self.seed,
            "population": self.population,
        }


def specify(
    models: str | Model | Iterable[str | Model] | None,
    trials: Trials,
    *,
    params: Mapping[str, Any] | None = None,
    priors: Mapping[str, Any] | None = None,
    vary: Mapping[str, Any] | None = None,
    formulas: str | Iterable[str] | None = None,
    share: str | Iterable[str] = (),
    label: str | None = None,
    ladder: Sequence[int] | None = None,
    effort: float = 1.0,
    folds: int = 0,
    seed: int = DEFAULT_SEED,
    population: str | bool | None = True,
) -> list[Specification]:
    """One specification for each model. Every fault in the choices is reported at once."""
    named = [models] if isinstance(models, str | Model | type) else list(models or ())
    unique = dict.fromkeys(
        name if isinstance(name, str | type | Model) else str(name) for name in named
    )
    chosen = [get_model(model) for model in unique] or default_models(trials)
    params, priors, vary = dict(params or {}), dict(priors or {}), dict(vary or {})
    shared = {share} if isinstance(share, str) else set(share)
    typed = [(parse_formula(str(text)), str(text)) for text in as_list(formulas)]
    parsed = {formula.parameter: formula for formula, _ in typed}
    problems = [
        *_option_problems(effort, seed),
        *_formula_problems([formula for formula, _ in typed], vary, shared, trials),
        *_name_problems(chosen, params, [*vary, *shared, *priors, *parsed]),
        *(problem for model in chosen for problem in _model_problems(model, trials)),
    ]
    kind = population_kind(population)
    specifications = []
    for model in chosen:
        parameters = []
        for parameter in model.parameters:
            try:
                parameter = _resolve(parameter, params, vary, parsed, shared, ladder, trials)
                has_prior = parameter.name in priors and (parameter.is_free or len(chosen) == 1)
                parameters.append(
                    with_prior(parameter, priors[parameter.name]) if has_prior else parameter
                )
            except InputError as error:
                problems += error.problems
        namesakes = [other for other in chosen if other.name == model.name]
        name = f"{model.name} {namesakes.index(model) + 1}" if len(namesakes) > 1 else model.name
        name = f"{name} ({label})" if label and len(chosen) > 1 else label or name
        parameters = list(hold_irrelevant(parameters))
        its_shared = tuple(p.name for p in parameters if p.name in shared and p.is_free)
        texts = {f.parameter: text for f, text in typed if f.parameter in defaults(parameters)}
        settings = its_shared, effort, folds, seed, kind, texts
        specifications.append(Specification(model, name, tuple(parameters), *settings))
    if ladder is not None and not (problems or any(s.capacity for s in specifications)):
        problems.append(
            "--ladder has nothing to act on: no chosen model has a free capacity on one."
        )
    if problems:
        raise InputError(*dict.fromkeys(problems))
    for specification in specifications:
        specification.model.check(specification.values())
    return [replace(s, effort=float(effort), seed=int(seed)) for s in specifications]


def population_kind(population: str | bool | None) -> str:
    if population is None or isinstance(population, bool):
        return "none" if population is False else "auto"
    if population not in STRUCTURES:
        raise InputError(f"--population must be {in_prose(STRUCTURES, 'or')}, not {population!r}.")
    return population


def _option_problems(effort: float, seed: int) -> Iterable[str]:
    if not 0 < effort <= MAX_EFFORT:
        yield f"The effort must be above 0 and at most {MAX_EFFORT}, not {effort}."
    if not isinstance(seed, int | np.integer) or seed < 0:
        yield f"The seed must be a whole number, 0 or more, not {seed!r}."


def _formula_problems(
    formulas: Sequence[Formula], vary: Mapping[str, Any], shared: set[str], trials: Trials
) -> Iterable[str]:
    names, outcomes = [f.parameter for f in formulas], {"response", TASKS[trials.task].outcome}
    for formula in formulas:
        if names.count(name := formula.parameter) > 1 or name in vary:
            yield f"{name} is given two formulas, or a formula and --vary. Join them in one."
        if name in shared and formula.personal:
            yield f"{name} cannot be both shared and (... | participant). Leave one out."
        if answers := outcomes & {c for node in formula.nodes for c in node.columns(lagged=False)}:
            [answer, *_] = sorted(answers)
            yield f"{name} cannot depend on the {answer} that it predicts. Use previous({answer})."


def _name_problems(
    models: list[Model], params: Mapping[str, Any], freed: list[str]
) -> Iterable[str]:
    known = dict.fromkeys(parameter.name for model in models for parameter in model.parameters)
    for name in (name for name in [*params, *freed] if name not in known):
        yield f"No chosen model has a parameter {name!r}. They have: {', '.join(known) or 'none'}."


def _model_problems(model: Model, trials: Trials) -> Iterable[str]:
    if model.task != trials.task:
        yield f"{model.name} is a model of {model.task} trials, and these are {trials.task} trials."
    elif reason := refusal(model, trials):
        yield f"{model.name} cannot be used on these trials: {reason.rstrip('.')}."


def _resolve(
    parameter: Parameter,
    params: Mapping[str, Any],
    vary: Mapping[str, Any],
    formulas: Mapping[str, Formula],
    shared: set[str],
    ladder: Sequence[int] | None,
    trials: Trials,
) -> Parameter:
    name = parameter.name
    if name in params:
        parameter = override(parameter, params[name])
    if ladder is not None and parameter.ladder and parameter.is_free:
        parameter = with_ladder(parameter, ladder)
    factors = [factor for factor in parameter.factors if factor in trials.table]
    if name in vary:
        given = vary[name]
        asked = [given] if isinstance(given, str) and given in trials.table else split_commas(given)
        crossed = [
            f for f in factors if asked and "none" not in asked and trials.table[f].nunique() > 1
        ]
        factors = [*crossed, *(column for column in asked if column != "none")]
    if name in formulas:
        factors = _factors_of(formulas[name], trials)
    if tuple(factors := list(dict.fromkeys(factors))) != parameter.factors:
        parameter = replace(parameter, vary_by=tuple(factors))
    if name in shared or name in formulas or (name in vary and factors):
        if parameter.bounds is None or (name in params and not parameter.is_free):
            raise InputError(f"{name} is fixed, so it cannot be shared or vary. Give it a range.")
        parameter = replace(parameter, free=True)
    known = [*trials.table, *(() if trials.scores is None else trials.scores)]
    if name in vary and (absent := [column for column in factors if column not in known]):
        raise InputError(
            f"{name} cannot vary by {absent[0]!r}: there is no such column. "
            f"Found: {listing(dict.fromkeys(known), 40)}."
        )
    return parameter


def _factors_of(formula: Formula, trials: Trials) -> list[str]:
    """The columns of the trials at whose every level the parameter is free."""
    found, table = [], trials.table
    for node in (node for term in formula.terms for node in term if len(term) == 1):
        inner = node.arguments[0] if node.kind == "C" else node
        if inner.kind == "column" and (name := str(inner)) in table:
            is_number = is_numeric_dtype(table[name]) and not is_bool_dtype(table[name])
            found += [name] if node.kind == "C" or not is_number else []
    return found
