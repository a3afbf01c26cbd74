"""The built-in models, by name."""

from difflib import get_close_matches

from fitwm.errors import InputError
from fitwm.models import category, change, colour
from fitwm.models.contract import Model
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials

_BY_NAME: dict[str, Model] = {
    model.name: model for model in (*category.MODELS, *colour.MODELS, *change.MODELS)
}


def all_models() -> list[Model]:
    return list(_BY_NAME.values())


def get_model(model: str | Model | type[Model]) -> Model:
    """A built-in model by its name, or the user's own model as it is."""
    if isinstance(model, Model):
        return model
    if isinstance(model, type) and issubclass(model, Model):
        return model()
    if model not in _BY_NAME:
        close = get_close_matches(str(model), _BY_NAME, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(_BY_NAME)}."
        raise InputError(f"There is no model {model!r}. {hint}")
    return _BY_NAME[model]


def refusal(model: Model, trials: Trials) -> str | None:
    """Why a model of this task cannot be fitted to these trials, if it cannot."""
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
