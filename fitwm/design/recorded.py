"""A specification again, from what `Specification.describe` recorded in a result folder."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fitwm.design.overrides import override, with_ladder
from fitwm.design.specification import Specification
from fitwm.errors import InputError
from fitwm.models.contract import Model
from fitwm.models.parameters import Axis, Parameter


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
            parameter = replace(
                parameter, default=description["fixed"].get(name, parameter.default), free=False
            )
        parameters.append(parameter)
    settings = (description[key] for key in ("effort", "folds", "seed", "population", "formulas"))
    return Specification(
        model, description["label"], tuple(parameters), tuple(description["shared"]), *settings
    )
