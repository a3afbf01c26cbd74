"""One parameter's formula, laid out on a cohort.

Each term is the product of a part that varies within people and a part that does not. A person
has a coefficient for each column of the within parts. Those of the `personal` parts are drawn
from a population, whose mean depends on the between parts. The others are that mean itself.

A factor is coded by contrasts, so the first coefficient is always the person's overall level, and
a model with a factor is the model without it, plus its contrasts.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import combinations, product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitwm.design.names import Cell, Quantity
from fitwm.design.predictor import Predictor, Ramp
from fitwm.design.variables import Variable
from fitwm.errors import InputError
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter

Part = tuple[str, ...]  # variables, by name

# Prior SDs, in units of that of the parameter itself. A difference between two levels has 1.
SLOPE_WITHIN, SLOPE_BETWEEN = 1 / 2, 1 / 3  # for each SD of the variable
SPREAD = 1 / 2  # times a coefficient's prior SD: the scale of the prior on how much people differ


class Items(NamedTuple):
    """A part whose coefficients also differ between the levels of a column."""

    column: str
    levels: tuple[Any, ...]
    part: Part


class Coefficients(NamedTuple):
    """Each of a cohort's coefficients joins a person's `place` to a column of the between parts."""

    place: NDArray[np.intp]
    between: NDArray[np.intp]
    mean: Floats
    sd: Floats


class Terms:
    """A person's coefficients are those of the within parts, then any steps, then any items."""

    def __init__(
        self,
        parameter: Parameter,
        variables: Mapping[str, Variable],
        fixed: Sequence[Part],
        personal: Sequence[Part] | None,
        items: Sequence[Items] = (),
    ) -> None:
        self.parameter, self.variables, self.items = parameter, dict(variables), list(items)
        self.stated, self.fixed = list(fixed), self.with_margins(fixed)
        parts = list(dict.fromkeys(self.split(term)[0] for term in self.fixed))
        varying = [part for part in parts if not any(self.variables[v].is_between for v in part)]
        self.personal = varying if personal is None else self.with_margins(personal)
        if constant := [v for part in self.personal for v in part if self.variables[v].is_between]:
            raise InputError(
                f"{constant[0]} is constant within each person, so its effect on {parameter.name} "
                "cannot differ between people. Take it out of the (... | participant)."
            )
        parts = list(dict.fromkeys([*parts, *self.personal]))
        if any(len(self.of_kind("monotonic", part)) > 1 for part in parts) or any(
            self.of_kind("monotonic", one.part) for one in self.items
        ):
            raise InputError("A term can have only one mo(), and none that differs between items.")
        ramps = self.of_kind("monotonic", dict.fromkeys(v for part in parts for v in part))
        sizes: dict[Any, int] = {part: self.size_of(part) for part in parts}
        sizes |= {name: len(self.variables[name].levels) - 1 for name in ramps}
        sizes |= {one: len(one.levels) * self.size_of(one.part) for one in self.items}
        self.within, self.ramps, self.places = parts, ramps, _runs(sizes)
        self.size = sum(sizes.values())
        outer = dict.fromkeys([(), *(self.split(term)[1] for term in self.fixed)])
        self.between = _runs({part: self.size_of(part) for part in outer})

    def of_kind(self, kind: str, names: Iterable[str]) -> Part:
        return tuple(name for name in names if self.variables[name].kind == kind)

    def size_of(self, part: Part) -> int:
        return prod(self.variables[name].size for name in part)

    def split(self, term: Part) -> tuple[Part, Part]:
        """A monotonic variable counts as within, since its steps belong to the likelihood."""
        between = [v for v in term if self.variables[v].is_between]
        between = [v for v in between if self.variables[v].kind != "monotonic"]
        return tuple(v for v in term if v not in between), tuple(between)

    def with_margins(self, terms: Iterable[Part]) -> list[Part]:
        """Each term also without any of its factors, which spans what R's coding of it does."""
        order, found = list(self.variables), set[Part]()
        for term in terms:
            factors = self.of_kind("factor", term)
            for gone in (c for n in range(len(factors) + 1) for c in combinations(factors, n)):
                found.add(tuple(name for name in order if name in term and name not in gone))
        kept = [term for term in found if self.size_of(term)]
        return sorted(kept, key=lambda term: (len(term), [order.index(name) for name in term]))

    def joined(self, variables: Mapping[str, Variable], terms: Sequence[Part]) -> Terms:
        """With more terms. Any new factor that varies within people has personal contrasts too."""
        within = [name for name, variable in variables.items() if not variable.is_between]
        new = {name: one for name, one in variables.items() if name not in self.variables}
        personal = [(*part, *within) for part in self.personal]
        return Terms(
            self.parameter, self.variables | new, [*self.stated, *terms], personal, self.items
        )

    def prior_sd(self, term: Part) -> float:
        slopes = (self.variables[name].is_between for name in self.of_kind("number", term))
        return self.parameter.axis.sd * prod(SLOPE_BETWEEN if b else SLOPE_WITHIN for b in slopes)

    @cached_property
    def coefficients(self) -> Coefficients:
        """Those of the terms. Then come the steps and the items, with a standard normal prior."""
        rows: list[tuple[int, int, float, float]] = []
        for term in self.fixed:
            within, between = self.split(term)
            mean = 0 if term else self.parameter.axis.mean
            pairs = product(self.places[within], self.between[between])
            rows += [(*pair, mean, self.prior_sd(term)) for pair in pairs]
        rows += [(k, 0, 0, 1) for one in (*self.ramps, *self.items) for k in self.places[one]]
        place, column, mean, sd = np.reshape(rows, (-1, 4)).T
        return Coefficients(place.astype(int), column.astype(int), mean, sd)

    def rows(self, bases: Mapping[Any, Floats], n: int, needed: Part = ()) -> Predictor:
        """On a person's coefficients. `bases` has some variables' columns, and some items' codes.

        A part counts if all its variables are given, and it has those that are `needed`. A
        monotonic variable that is needed stands for its whole rise.
        """
        inner = self.split(needed)[0]
        matrices = {name: np.zeros((n, self.size)) for name in (None, *self.ramps)}
        for part in (part for part in self.within if set(inner) <= set(part) <= set(bases)):
            ramp = next((v for v in self.of_kind("monotonic", part) if v not in inner), None)
            matrices[ramp][:, self.places[part]] = _product(
                bases, [v for v in part if v != ramp], n
            )
        for one in (one for one in self.items if one in bases):
            which = bases[one][:, None] == np.arange(len(one.levels))
            matrices[None][:, self.places[one]] = _product(
                {**bases, one: which}, [one, *one.part], n
            )
        ramps = (
            Ramp(
                matrices[name], steps[None], np.broadcast_to(bases.get(name, 0.0), (n, len(steps)))
            )
            for name in self.ramps
            for steps in [np.array(self.places[name])]
        )
        return Predictor(matrices[None], tuple(ramps))

    def between_rows(self, bases: Mapping[Any, Floats], n: int, needed: Part = ()) -> Floats:
        outer, found = self.split(needed)[1], np.zeros((n, sum(map(len, self.between.values()))))
        for part, places in self.between.items():
            if set(outer) <= set(part) <= set(bases):
                found[:, places] = _product(bases, part, n)
        return found

    def within_wider(self, wider: Terms, levels: Mapping[str, Floats]) -> Floats:
        """Its coefficients from those of terms that have more factors, at these levels of them."""
        found = np.zeros((self.size, wider.size))
        for part, places in self.places.items():
            if part not in self.within:
                found[places, wider.places[part]] = 1
                continue
            sizes = [self.variables[name].size for name in part]
            columns = np.indices(sizes).reshape(len(part), len(places))
            bases = {v: np.eye(n)[k] for v, n, k in zip(part, sizes, columns, strict=True)}
            found[places] = wider.rows({**levels, **bases}, len(places), part).matrix
        return found

    def rank(self, cell: Cell) -> list[int]:
        """For sorting cells in the user's order."""
        return [self.variables[factor].shown.index(level) for factor, level in cell]

    def slopes(self) -> dict[Part, Part]:
        """Each product of numbers that has a slope, with the factors that the slope depends on.

        The empty product stands for the parameter's own value.
        """
        found: dict[Part, dict[str, None]] = {}
        for term in ((), *self.stated, *self.personal):
            numbers = self.of_kind("number", term)
            found.setdefault(numbers, {}).update({v: None for v in term if v not in numbers})
            if (ramp := self.of_kind("monotonic", term)) and self.size_of(ramp):
                rising = tuple(v for v in term if v in (*numbers, *ramp))
                found.setdefault(rising, {}).update(dict.fromkeys(self.of_kind("factor", term)))
        return {part: tuple(v for v in self.variables if v in own) for part, own in found.items()}

    def quantities(self, part: Part, cells: Iterable[Cell]) -> list[Quantity]:
        sizes = [self.variables[name].size for name in part]
        columns = product(*(range(size) if size > 1 else [-1] for size in sizes))
        return [
            Quantity(self.parameter.name, cell, tuple(zip(part, own, strict=True)))
            for own, cell in product(columns, cells)
        ]

    def setting(self, quantity: Quantity) -> tuple[dict[str, Floats], int, Part]:
        """The arguments of `rows` that give it. Other numbers stand at their means."""
        bases = {f: self.variables[f].basis([v]) for f, v in quantity.cell if f in self.variables}
        for name, k in quantity.slope:
            variable = self.variables[name]
            bases[name] = np.eye(variable.size)[[k]] * variable.per_unit
        return bases, 1, tuple(name for name, _ in quantity.slope)


def _runs(sizes: Mapping[Any, int]) -> dict[Any, NDArray[np.intp]]:
    ends = np.cumsum(list(sizes.values()), dtype=int)
    return {key: np.arange(end - sizes[key], end) for key, end in zip(sizes, ends, strict=True)}


def _product(bases: Mapping[Any, Floats], names: Sequence[Any], n: int) -> Floats:
    found = np.ones((n, 1))
    for name in names:
        found = (found[:, :, None] * bases[name][:, None]).reshape(
            n, found.shape[1] * bases[name].shape[1]
        )
    return found
