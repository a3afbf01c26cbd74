"""What is to be fitted: a model, with the user's choices checked and applied."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fitwm.errors import InputError
from fitwm.inference.overrides import override, with_ladder
from fitwm.models.contract import Model, Parameter, defaults
from fitwm.models.registry import all_models, default_models, get_model, refusal
from fitwm.tasks.contract import Task
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials

DEFAULT_SEED = 1
MAX_EFFORT = 64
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
    def vary(self) -> dict[str, str]:
        return {parameter.name: parameter.vary_by for parameter in self.free if parameter.vary_by}

    def values(self) -> dict[str, Any]:
        return defaults(self.parameters)

    def describe(self) -> dict[str, Any]:
        """All that a fit depends on besides the trials, as plain JSON values."""
        return {
            "model": self.model.name,
            "label": self.label,
            "version": self.model.version,
            "summary": self.model.summary,
            "citation": self.model.citation,
            "likelihood": self.model.likelihood_kind(self.values()),
            "capacity": self.capacity.name if self.capacity else None,
            "ladder": list(self.ladder),
            "free": {p.name: [float(bound) for bound in p.bounds or ()] for p in self.free},
            "log": [p.name for p in self.free if p.log and not p.offset],
            "fixed": {p.name: p.default for p in self.parameters if not p.is_free},
            "vary": self.vary,
            "shared": list(self.shared),
            "effort": self.effort,
            "folds": self.folds,
            "seed": self.seed,
        }


def specify(
    models: str | Model | Iterable[str | Model] | None,
    trials: Trials,
    *,
    params: Mapping[str, Any] | None = None,
    vary: Mapping[str, str | None] | None = None,
    share: str | Iterable[str] = (),
    label: str | None = None,
    ladder: Sequence[int] | None = None,
    effort: float = 1.0,
    folds: int = 0,
    seed: int = DEFAULT_SEED,
) -> list[Specification]:
    """One specification for each model. Every fault in the choices is reported at once."""
    named = [models] if isinstance(models, str | Model | type) else list(models or ())
    chosen = list({type(m): m for m in map(get_model, named)}.values()) or default_models(trials)
    params, vary = dict(params or {}), dict(vary or {})
    shared = {share} if isinstance(share, str) else set(share)
    problems = [
        *_option_problems(effort, folds, seed),
        *_name_problems(chosen, params, [*vary, *shared]),
        *(problem for model in chosen for problem in _model_problems(model, trials)),
    ]
    specifications = []
    for model in chosen:
        parameters = []
        for parameter in model.parameters:
            try:
                parameters.append(_resolve(parameter, params, vary, shared, ladder, trials))
            except InputError as error:
                problems += error.problems
        name = f"{model.name} ({label})" if label and len(chosen) > 1 else label or model.name
        its_shared = tuple(p.name for p in parameters if p.name in shared)
        specifications.append(
            Specification(model, name, tuple(parameters), its_shared, effort, folds, seed)
        )
    if problems:
        raise InputError(*dict.fromkeys(problems))
    for specification in specifications:
        specification.model.check(specification.values())
    return [replace(s, effort=float(effort), seed=int(seed)) for s in specifications]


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
    vary: Mapping[str, str | None],
    shared: set[str],
    ladder: Sequence[int] | None,
    trials: Trials,
) -> Parameter:
    name = parameter.name
    if name in params:
        parameter = override(parameter, params[name])
    if ladder is not None and parameter.ladder and parameter.is_free:
        parameter = with_ladder(parameter, ladder)
    if parameter.vary_by not in trials.table:  # a default for designs that have such a column
        parameter = replace(parameter, vary_by=None)
    if name in vary:
        column = vary[name]
        parameter = replace(parameter, vary_by=None if column in (None, "none") else column)
    if name in shared or (name in vary and parameter.vary_by):
        if parameter.bounds is None or (name in params and not parameter.is_free):
            raise InputError(f"{name} is fixed, so it cannot be shared or vary. Give it a range.")
        parameter = replace(parameter, free=True)
    if name in vary and parameter.vary_by:
        _check_levels(parameter, parameter.vary_by, trials)
    return parameter


def _check_levels(parameter: Parameter, column: str, trials: Trials) -> None:
    table, start = trials.table, f"{parameter.name} cannot vary by {column!r}"
    if parameter.ladder:
        raise InputError(f"{start}: a fit has one capacity. Use --by {column} for one a level.")
    if column not in table:
        raise InputError(f"{start}: there is no such column. Found: {', '.join(table.columns)}.")
    if len(empty := table.loc[table[column].isna(), "row"]):
        rows = ", ".join(map(str, empty.head(5)))
        raise InputError(f"{start}: it is empty in rows {rows}. Give every trial a level.")
    if (n_levels := table.groupby("participant")[column].nunique().max()) > 50:
        raise InputError(f"{start}: it has {n_levels} levels for one person, and the limit is 50.")
    sequence = None if parameter.per_trial else TASKS[trials.task].sequence
    if sequence and table.groupby(["participant", sequence])[column].nunique().max() > 1:
        raise InputError(
            f"{start}: that changes within a learning problem, where only response parameters "
            "may. Choose a column that is constant within each problem."
        )
