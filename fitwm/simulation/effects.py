"""A true difference between two conditions or groups, and the people who show it."""

import re
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.formula import parse_formula
from fitwm.design.names import Quantity
from fitwm.design.specification import Specification
from fitwm.errors import InputError
from fitwm.simulation.people import People, Person, cells_of
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials
from fitwm.wording import level_name, listing

_CELL = r"\s*(\w+)\s*\[\s*([^\]]+?)\s*\]\s*"
_FORM = re.compile(rf"{_CELL}-{_CELL}=\s*([+-]?(?:\d+\.?\d*|\.\d+))\s*")
EXAMPLE = '"kappa[valid]-kappa[neutral]=0.3"'


@dataclass(frozen=True)
class Difference:
    """The first of two `levels` exceeds the second by `size`, on the parameter's scale.

    Levels of a `factor` are conditions that each person meets, and people's own differences have
    this `sd`. Without one, they are two groups of people.
    """

    parameter: str
    levels: tuple[Any, Any]
    size: float
    sd: float
    factor: str | None

    @classmethod
    def read(cls, text: str, sd: float | None, trials: Trials) -> Difference:
        found = _FORM.fullmatch(str(text))
        if not found or found[1] != found[3] or found[2] == found[4]:
            raise InputError(f"--effect takes one parameter at two levels, as in {EXAMPLE}.")
        if sd is not None and not (isinstance(sd, Real) and 0 <= float(sd) < np.inf):
            raise InputError(f"--effect-sd must be a number, 0 or more, not {sd!r}.")
        factor, levels = _conditions(trials, (found[2], found[4]))
        if factor is None and sd is not None:
            raise InputError("--effect-sd is for conditions. Leave it out for groups.")
        size = float(found[5])
        return cls(found[1], levels, size, abs(size) / 2 if sd is None else sd, factor)

    @property
    def name(self) -> str:
        return "-".join(f"{self.parameter}[{level_name(level)}]" for level in self.levels)

    @property
    def quantities(self) -> list[Quantity]:
        """Those to subtract or, for groups, the one in which they differ."""
        cells = [((self.factor, level),) for level in self.levels] if self.factor else [()]
        return [Quantity(self.parameter, cell) for cell in cells]

    def freed_in(self, spec: Specification) -> Specification:
        """With a value of the parameter for each condition, as `fit --vary` gives."""
        if self.factor is None or self.parameter not in spec.axes:
            return spec
        [own] = (p for p in spec.free if p.name == self.parameter)
        factors = tuple(dict.fromkeys([*own.factors, self.factor]))
        text = spec.formulas.get(own.name)
        if text and set(parse_formula(text).columns) != set(own.factors) | {self.factor}:
            raise InputError(f"--effect cannot be added to the fit's formula {text!r}.")
        varied = replace(own, vary_by=factors)
        return replace(spec, parameters=tuple(varied if p is own else p for p in spec.parameters))


def _conditions(trials: Trials, names: tuple[str, str]) -> tuple[str | None, tuple[Any, Any]]:
    """The column in which people meet both levels, and those as it holds them."""
    table, task, known = trials.table, TASKS[trials.task], dict[str, str]()
    columns = [*filter(table.__contains__, task.conditions), *table.select_dtypes(exclude="number")]
    own = [c for c in table if not task.is_checked(c) and c not in (*task.carried, "row")]
    for column in dict.fromkeys(c for c in (*columns, *own) if c != "participant"):
        levels = {level_name(level): level for level in table[column].dropna().unique()}
        if levels.keys() >= set(names):
            pair = levels[names[0]], levels[names[1]]
            met = table[table[column].isin(pair)].groupby("participant")[column].nunique()
            return column if met.max() == 2 else None, pair
        known |= dict.fromkeys(levels, column)
    known |= {level: column for column, levels in task.orders.items() for level in levels}
    if column := next((known[name] for name in names if name in known), ""):
        found = listing(map(level_name, trials.levels(column))) if column in table else "none"
        raise InputError(
            f"--effect: this design cannot compare {names[0]} with {names[1]}. Its levels of "
            f"{column} are: {found}. Change the task with --design."
        )
    return None, names


@dataclass(frozen=True)
class WithDifference:
    """These people, with two conditions moved apart or together by equal steps."""

    people: People
    difference: Difference

    @property
    def spec(self) -> Specification:
        return self.difference.freed_in(self.people.spec)

    def person(self, table: pd.DataFrame, rng: np.random.Generator) -> Person:
        person, wanted = self.people.person(table, rng), self.difference
        [parameter] = (p for p in self.spec.free if p.name == wanted.parameter)
        # The fit holds the model's own account of the conditions at none, so the people must too.
        held = {
            own.name: own.effect.none
            for own in self.spec.free
            if own.effect and own.effect.column == wanted.factor
            if parameter.name in (own.effect.on or [parameter.name])
        }
        person = person._replace(values=person.values | held, truth=person.truth | held)
        usual = parameter.axis.place(person.values[parameter.name]) + np.zeros(len(table))
        places = person.places.get(parameter.name, usual)
        first, second = ((table[wanted.factor] == level).to_numpy() for level in wanted.levels)
        lacking = rng.normal(wanted.size, wanted.sd)
        if first.any() and second.any():
            is_new = ~pd.Index(cells_of(parameter, table)[0]).duplicated()  # each cell counts once
            lacking -= places[first & is_new].mean() - places[second & is_new].mean()
        return person.placed(parameter, places + lacking / 2 * (1.0 * first - second), table)

    def spread(self, quantity: Quantity) -> float:
        return self.people.spread(quantity)
