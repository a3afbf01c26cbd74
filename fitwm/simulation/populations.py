"""The populations that were fitted to the named data sets, kept as numbers.

`python -m analyses.populations` remakes `populations.json`.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from fitwm.errors import InputError
from fitwm.inference.gaussian import Gaussian
from fitwm.models.contract import Floats, Model, is_own_code
from fitwm.models.parameters import Parameter
from fitwm.wording import in_prose

FILE = Path(__file__).with_name("populations.json")
NOBODY = "defaults"


@dataclass(frozen=True)
class Population:
    """A normal distribution over `quantities`: each a parameter's name, its scale and a cell."""

    dataset: str
    model: str
    quantities: list[tuple[str, str, dict[str, Any]]]
    normal: Gaussian

    def has(self, parameter: Parameter) -> bool:
        return (parameter.name, parameter.axis.scale) in (one[:2] for one in self.quantities)

    def weights(self, name: str, cell: Mapping[str, Any]) -> Floats:
        """On the quantities, for a parameter in a cell: the mean of the nearest fitted ones."""
        distances = np.array(
            [
                sum(_distance(level, cell[f]) for f, level in own.items() if f in cell)
                if parameter == name
                else np.inf
                for parameter, _, own in self.quantities
            ]
        )
        is_nearest = np.isclose(distances, distances.min())
        return is_nearest / is_nearest.sum()


def _distance(one: Any, other: Any) -> float:
    are_numbers = isinstance(one, Real) and isinstance(other, Real)
    return float(abs(one - other) if are_numbers else one != other)


@cache
def stored() -> list[Population]:
    """A model's first one is its default."""
    return [
        Population(
            entry["dataset"],
            entry["model"],
            [(q["parameter"], q["scale"], q["cell"]) for q in entry["quantities"]],
            Gaussian(
                np.array([q["mean"] for q in entry["quantities"]]),
                np.outer(sd, sd) * entry["correlations"],
            ),
        )
        for entry in json.loads(FILE.read_text("utf-8"))
        for sd in [[q["sd"] for q in entry["quantities"]]]
    ]


def population_for(model: Model, dataset: str | None) -> Population | None:
    """That of the named data set or, if none is named, the model's usual one if it has any.

    On request, a user's variant takes that of the built-in model that it derives from.
    """
    if dataset == NOBODY or (dataset is None and is_own_code(type(model))):
        return None
    name = getattr(next(k for k in type(model).__mro__ if not is_own_code(k)), "name", None)
    own = [population for population in stored() if population.model == name]
    if found := [population for population in own if dataset in (None, population.dataset)]:
        return found[0]
    if dataset is None:
        return None
    others = in_prose([*(population.dataset for population in own), NOBODY], "or")
    raise InputError(
        f"--people-from {dataset}: no such population of {model.name} is stored. Choose {others}, "
        "or fit the model to some data and give that folder as --like."
    )
