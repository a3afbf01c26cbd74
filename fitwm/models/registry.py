"""The built-in models, and the ways to name a model."""

import math
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from os import PathLike

from fitwm.errors import InputError
from fitwm.models import category, change, colour
from fitwm.models.contract import ExactModel, Model, SimulatedModel
from fitwm.models.own_files import load_model, names_a_file
from fitwm.models.parameters import Parameter
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials
from fitwm.wording import in_prose

_BY_NAME: dict[str, Model] = {
    model.name: model for model in (*category.MODELS, *colour.MODELS, *change.MODELS)
}


def all_models() -> list[Model]:
    return list(_BY_NAME.values())


def built_in(name: str) -> Model:
    """Use this for a name that was read from a result folder, since it never runs a file."""
    if not isinstance(name, str) or name not in _BY_NAME:
        close = get_close_matches(str(name), _BY_NAME, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(_BY_NAME)}."
        raise InputError(f"There is no model {name!r}. {hint}")
    return _BY_NAME[name]


def get_model(model: str | Model | type[Model]) -> Model:
    """What a user named: a built-in model, FILE.py:NAME, or a class or an instance of their own."""
    if isinstance(model, str | PathLike) and names_a_file(str(model)):
        model = load_model(str(model))
    if isinstance(model, type) and issubclass(model, Model):
        if lacking := sorted(model.__abstractmethods__):
            raise InputError(f"{model.__name__} must define {in_prose(lacking)}.")
        try:
            model = model()
        except TypeError as error:
            raise InputError(f"The model takes arguments, so give an instance: {error}.") from None
    if not isinstance(model, Model):
        return built_in(model)
    if faults := list(_declaration_faults(model)):
        raise InputError(*faults)
    return model


def _declaration_faults(model: Model) -> Iterator[str]:
    name = getattr(model, "name", type(model).__name__)
    if absent := [a for a in ("name", "task", "summary", "parameters") if not hasattr(model, a)]:
        yield f"{name} must declare its {in_prose(absent)}."
        return
    if model.task not in TASKS:
        yield f"The task of {name} must be {in_prose(TASKS, 'or')}, not {model.task!r}."
    if not isinstance(model, ExactModel | SimulatedModel):
        yield f"{name} must be a fitwm.ExactModel or a fitwm.SimulatedModel."
    parameters = model.parameters
    if not isinstance(parameters, Sequence) or not all(
        isinstance(p, Parameter) for p in parameters
    ):
        yield f"The parameters of {name} must be a tuple of fitwm.Parameter objects."
        return
    names = [parameter.name for parameter in parameters]
    for twice in {own for own in names if names.count(own) > 1}:
        yield f"{name} has two parameters called {twice}. Rename one."
    for parameter in parameters:
        if (
            parameter.bounds
            and not -math.inf < parameter.bounds[0] < parameter.bounds[1] < math.inf
        ):
            yield f"The bounds of {parameter.name} must be finite, with the lower one first."
    if len(capacities := [parameter.name for parameter in parameters if parameter.ladder]) > 1:
        yield (
            f"{name} has more than one capacity: {in_prose(capacities)} each have a ladder. Keep "
            "one ladder. Fit the others as continuous parameters, or make them settings."
        )


def refusal(model: Model, trials: Trials) -> str | None:
    """Why a model of this task cannot be fitted to these trials, if it cannot."""
    if absent := [column for column in model.columns if column not in trials.table]:
        return f"it reads {in_prose(absent)}, and there is no such column"
    has_capacity = any(parameter.ladder for parameter in model.parameters)
    reason = TASKS[trials.task].capacity_refusal(trials.table) if has_capacity else None
    return reason or model.refusal(trials.table)


def default_models(trials: Trials) -> list[Model]:
    """The task's main model, and those of its usual rivals that these trials allow."""
    return [
        model
        for model in all_models()
        if model.task == trials.task and model.by_default and refusal(model, trials) is None
    ]
