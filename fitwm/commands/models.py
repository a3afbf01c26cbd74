"""`model` and `models`: the built-in models and their parameters."""

from typing import Any

import pandas as pd

from fitwm.commands.arguments import Names
from fitwm.models.contract import Model
from fitwm.models.parameters import Parameter
from fitwm.models.registry import all_models, get_model
from fitwm.typed import as_list


def model(name: str) -> type[Model]:
    """A model's class: to pass to `fit`, to subclass, or to derive a `variant` from."""
    return type(get_model(name))


def models(names: Names = None) -> pd.DataFrame:
    """One row per parameter of the named models, or of all: its default, bounds and meaning.

    `status` is `free` (fitted by default), `fixed` (fitted if given a range) or `setting`. A
    prior is normal on the `scale`, round `prior_median` with an SD of `prior_sd`.
    """
    rows = [
        {"model": model.name, "task": model.task, **cells}
        | {"summary": model.summary, "citation": model.citation}
        for model in [get_model(name) for name in as_list(names)] or all_models()
        for cells in [_describe(parameter) for parameter in model.parameters] or [{}]
    ]
    columns = ["parameter", "status", "default", "low", "high", "usual", "values", "varies_by"]
    columns += ["scale", "prior_median", "prior_sd"]
    return pd.DataFrame(
        rows, columns=["model", "task", *columns, "description", "summary", "citation"]
    )


def _describe(parameter: Parameter) -> dict[str, Any]:
    low, high = parameter.bounds or (None, None)
    axis = parameter.axis if parameter.bounds else None
    return {
        "parameter": parameter.name,
        "status": "free" if parameter.is_free else "fixed" if parameter.bounds else "setting",
        "default": parameter.default,
        "low": low,
        "high": high,
        "usual": parameter.usual,
        "values": ", ".join(map(str, parameter.ladder or parameter.choices)),
        "varies_by": ", ".join(parameter.factors),
        "description": parameter.description,
    } | (
        {"scale": axis.scale, "prior_median": float(axis.natural(axis.mean)), "prior_sd": axis.sd}
        if axis
        else {}
    )
