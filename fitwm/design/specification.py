"""What is to be fitted: a model, with the user's choices checked and applied."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fitwm.design.overrides import override, with_ladder, with_prior
from fitwm.design.space import parameter_of
from fitwm.errors import InputError
from fitwm.models.contract import Model
from fitwm.models.parameters import Axis, Parameter, defaults, hold_irrelevant
from fitwm.models.registry import all_models, default_models, get_model, refusal
from fitwm.tasks.contract import Task
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials
from fitwm.typed import split_commas
from fitwm.wording import in_prose, listing

DEFAULT_SEED = 1
MAX_EFFORT = 64
MAX_LEVELS = 50
STRUCTURES = ("correlated", "independent")
# Choosing how to compute is harmless for a model that has only one way.
_COMPUTATION = ("likelihood", "engine")


@dataclass(frozen=True)
class Specification:
    """`pinned` holds the cohort's values of the shared parameters, once they are known."""

    model: Model
    label: str
    parameters: tuple[Parameter, ...]
    shared: tuple[str, ...] = ()
    effort: float = 1.0
    folds: int = 0
    seed: int = DEFAULT_SEED
    population: str = "auto"
    pinned: Mapping[str, float] = field(default_factory=dict)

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

    def values(self) -> dict[str, Any]:
        return defaults(self.parameters)

    def describe(self) -> dict[str, Any]:
        """All that a fit depends on besides the trials, as plain JSON values."""
        return {
            "model": self.model.name,
            "label": self.label,
            "version": self.model.version,
            "own_code": type(self.model) not in map(type, all_models()),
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
    problems = [
        *_option_problems(effort, folds, seed),
        *_name_problems(chosen, params, [*vary, *shared, *priors]),
        *(problem for model in chosen for problem in _model_problems(model, trials)),
    ]
    kind = population_kind(population)
    specifications = []
    for model in chosen:
        parameters = []
        for parameter in model.parameters:
            try:
                parameter = _resolve(parameter, params, vary, shared, ladder, trials)
                has_prior = parameter.name in priors and (parameter.is_free or len(chosen) == 1)
                parameters.append(
                    with_prior(parameter, priors[parameter.name]) if has_prior else parameter
                )
            except InputError as error:
                problems += error.problems
        namesakes = [other for other in chosen if other.name == model.name]
        name = model.name + f" {namesakes.index(model) + 1}" * (len(namesakes) > 1)
        name = f"{name} ({label})" if label and len(chosen) > 1 else label or name
        parameters = list(hold_irrelevant(parameters))
        its_shared = tuple(p.name for p in parameters if p.name in shared and p.is_free)
        specifications.append(
            Specification(model, name, tuple(parameters), its_shared, effort, folds, seed, kind)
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


def _option_problems(effort: float, folds: int, seed: int) -> Iterable[str]:
    if not 0 < effort <= MAX_EFFORT:
        yield f"The effort must be above 0 and at most {MAX_EFFORT}, not {effort}."
    if folds < 0 or folds == 1:
        yield f"Held-out scoring needs at least 2 folds, not {folds}."
    if not isinstance(seed, int | np.integer) or seed < 0:
        yield f"The seed must be a whole number, 0 or more, not {seed!r}."


def _name_problems(
    models: list[Model], params: Mapping[str, Any], freed: list[str]
) -> Iterable[str]:
    known = dict.fromkeys(parameter.name for model in models for parameter in model.parameters)
    built_in = {p.name: p for model in all_models() for p in model.parameters}
    for name in [*params, *freed]:
        if name in known:
            continue
        if name not in _COMPUTATION or name in freed:
            names = ", ".join(known) or "none"
            yield f"No chosen model has a parameter {name!r}. They have: {names}."
        elif params[name] not in (choices := built_in[name].choices):
            yield f"{name} must be one of {', '.join(choices)}, not {params[name]!r}."


def _model_problems(model: Model, trials: Trials) -> Iterable[str]:
    if model.task != trials.task:
        yield f"{model.name} is a model of {model.task} trials, and these are {trials.task} trials."
    elif reason := refusal(model, trials):
        yield f"{model.name} cannot be used on these trials: {reason.rstrip('.')}."


def _resolve(
    parameter: Parameter,
    params: Mapping[str, Any],
    vary: Mapping[str, Any],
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
    if tuple(factors := list(dict.fromkeys(factors))) != parameter.factors:
        parameter = replace(parameter, vary_by=tuple(factors))
    if name in shared or (name in vary and factors):
        if parameter.bounds is None or (name in params and not parameter.is_free):
            raise InputError(f"{name} is fixed, so it cannot be shared or vary. Give it a range.")
        parameter = replace(parameter, free=True)
    if name in vary and factors:
        _check_levels(parameter, factors, trials)
    return parameter


def _check_levels(parameter: Parameter, factors: list[str], trials: Trials) -> None:
    table = trials.table
    for column in factors:
        start = f"{parameter.name} cannot vary by {column!r}"
        if column not in table:
            raise InputError(f"{start}: there is no such column. Found: {listing(table, 40)}.")
        if len(empty := table.loc[table[column].isna(), "row"]):
            raise InputError(
                f"{start}: it is empty in rows {listing(empty)}. Give every trial a level."
            )
        sequence = None if parameter.per_trial else TASKS[trials.task].sequence
        if sequence and table.groupby(["participant", sequence])[column].nunique().max() > 1:
            raise InputError(
                f"{start}: that changes within a learning problem, where only response parameters "
                "may. Choose a column that is constant within each problem."
            )
    if (n_cells := table.groupby(factors).ngroups) > MAX_LEVELS:
        raise InputError(
            f"{parameter.name} cannot vary by {in_prose(factors)}: that makes {n_cells} levels, "
            f"and the limit is {MAX_LEVELS}."
        )


def axes_of(description: Mapping[str, Any]) -> dict[str, Axis]:
    """`Specification.axes`, from what `describe` recorded."""
    return {
        name: Parameter(
            name,
            "",
            prior["median"],
            tuple(description["free"][name]),
            ladder=tuple(description["ladder"]) if name == description["capacity"] else (),
            prior=(prior["median"], prior["sd"]),
            scale=prior["scale"],
            is_whole=description["whole"],
        ).axis
        for name, prior in description["priors"].items()
    }


def respecify(description: Mapping[str, Any], model: Model) -> Specification:
    """The specification that `describe` recorded, given its model."""
    if model.version != description["version"] or "priors" not in description:
        raise InputError(
            f"{description['label']} was fitted with another version of {model.name}. Fit it again."
        )
    parameters = []
    for parameter in model.parameters:
        name = parameter.name
        if prior := description["priors"].get(name):
            ladder = tuple(description["ladder"]) if parameter.ladder else ()
            ends = (ladder[0], ladder[-1]) if ladder else tuple(description["free"][name])
            parameter = with_ladder(parameter, ladder) if ladder else override(parameter, ends)
            factors = tuple(description["factors"].get(name, ()))
            parameter = replace(
                parameter,
                vary_by=factors,
                prior=(prior["median"], prior["sd"]),
                scale=prior["scale"],
            )
        else:
            parameter = replace(parameter, default=description["fixed"][name], free=False)
        parameters.append(parameter)
    settings = (description[key] for key in ("effort", "folds", "seed", "population"))
    return Specification(
        model, description["label"], tuple(parameters), tuple(description["shared"]), *settings
    )


def with_shared_values(spec: Specification, estimates: Mapping[str, Any]) -> Specification:
    """Pinned at those of the estimates that are shared."""
    shared = {c: value for c, value in estimates.items() if parameter_of(c) in spec.shared}
    return replace(spec, pinned={c: value for c, value in shared.items() if not np.isnan(value)})
