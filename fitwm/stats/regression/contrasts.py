"""The rows of the table of effects: each quantity's cells, and the differences between them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations, pairwise, product
from typing import Any

import numpy as np

from fitwm.design.names import Cell, Quantity, in_words
from fitwm.inference.posterior import spread_of
from fitwm.models.contract import Floats
from fitwm.stats.regression.bayes_factors import bayes_factors
from fitwm.stats.regression.derived import plain_name
from fitwm.stats.regression.estimates import NATURAL, Estimates, note
from fitwm.wording import counted, level_name, listing

Row = dict[str, Any]
Signs = Mapping[Cell, float]

ALL_PAIRS = 4  # levels; with more, only neighbours are compared
ESTIMATE = ("estimate", "low", "high")
DIFFERENCE = ("difference", "difference_low", "difference_high")
STEP: Row = {"p": np.nan, "note": "no test, since mo() gives every step the sign of the whole rise"}


class Cells:
    """Those of one parameter, of one of its slopes, or of a derived quantity.

    A cell leaves out any factor that has one level only.
    """

    def __init__(self, estimates: Estimates, quantities: Sequence[Quantity]) -> None:
        self.estimates, self.head = estimates, quantities[0]._replace(cell=())
        levels = _levels([quantity.cell for quantity in quantities], estimates, self.head)
        self.levels = {estimates.factor_name(f): own for f, own in levels.items() if len(own) > 1}
        self.quantities = {
            tuple((estimates.factor_name(f), v) for f, v in one.cell if len(levels[f]) > 1): one
            for one in quantities
        }
        self.people = {cell: estimates.quantities[one] for cell, one in self.quantities.items()}
        self.draws = {cell: estimates.mean(one) for cell, one in self.quantities.items()}

    def rows(self) -> Iterator[Row]:
        first = self._slopes() if self.head.slope else self._means()
        for row in (*first, *self._differences()):
            yield {"parameter": self.head.parameter, "note": "", **row}

    @cached_property
    def _priors(self) -> dict[Cell, Floats]:
        """Of a derived quantity there are none: it has no Bayes factors."""
        if self.estimates.is_derived(self.head):
            return {}
        return {cell: self.estimates.prior.mean(one) for cell, one in self.quantities.items()}

    def _means(self) -> Iterator[Row]:
        full = (tuple(zip(self.levels, own, strict=True)) for own in product(*self.levels.values()))
        empty = [in_words(cell) for cell in full if cell not in self.people]
        for cell, people in self.people.items():
            notes = []
            if empty:
                notes.append(
                    f"nobody has {listing(empty)}, so effects average over the other cells"
                )
            peers = set[str]().union(*(own for own in self.people.values() if own & people))
            if lacking := len(peers - people):
                notes.append(
                    f"{counted(lacking, 'participant')} without this cell kept for the others"
                )
            row: Row = dict(
                zip(ESTIMATE, self.estimates.typical(self.quantities[cell]), strict=True)
            )
            row |= {"kind": "mean", "term": in_words(cell) or "all", "scale": NATURAL}
            yield row | {"n": len(people), "note": note(*notes)}

    def _slopes(self) -> Iterator[Row]:
        average = dict.fromkeys(self.draws, 1 / len(self.draws))
        yield self._row(average) | {"kind": "slope", "term": self.head.term}
        for cell in self.draws if self.levels else ():
            term = f"{self.head.term} | {in_words(cell)}"
            yield self._row({cell: 1}) | {"kind": "slope", "term": term}

    def _differences(self) -> Iterator[Row]:
        orders = range(1, len(self.levels) + 1)
        for factors in (own for order in orders for own in combinations(self.levels, order)):
            choices = (
                combinations(own, 2) if len(own) <= ALL_PAIRS else pairwise(own)
                for own in map(self.levels.__getitem__, factors)
            )
            is_main = len(factors) == 1 and not self.head.slope
            rows, averages = [], []
            for chosen in product(*choices):
                pairs = dict(zip(factors, chosen, strict=True))
                words = [f"{f}: {level_name(b)} - {level_name(a)}" for f, (a, b) in pairs.items()]
                name, slices = (
                    " x ".join(filter(None, [self.head.term, *words])),
                    self._slices(pairs),
                )
                head = {"kind": "main effect" if is_main else "interaction", "term": name}
                mean = {c: s / len(slices) for signs in slices.values() for c, s in signs.items()}
                if not mean:
                    rows.append(head | {"note": "its cells are not all there"})
                elif not self._is_nil(mean):
                    untested = STEP if self._is_step(pairs) else {}
                    if is_main:
                        yield from (row | untested for row in self._contrasts(name, slices, mean))
                    rows.append(head | self._row(mean) | untested)
                    averages.append(mean)
            overall = self._overall(averages)
            yield from (row | {"bf10_overall": overall} for row in rows)

    def _is_step(self, pairs: Mapping[str, tuple[Any, Any]]) -> bool:
        return any(
            variable.kind == "monotonic" and pairs.get(plain_name(variable), ends) != ends
            for variable in self.estimates.variables(self.head)
            for ends in [(*variable.shown[:1], *variable.shown[-1:])]
        )

    def _slices(self, pairs: Mapping[str, tuple[Any, Any]]) -> dict[Cell, dict[Cell, float]]:
        """The contrast's signs, for each level of the other factors that has all its cells."""
        found: dict[Cell, dict[Cell, float]] = {}
        for cell in self.draws:
            if all(level in pairs[f] for f, level in cell if f in pairs):
                sign = (-1.0) ** sum(level == pairs[f][0] for f, level in cell if f in pairs)
                found.setdefault(tuple(one for one in cell if one[0] not in pairs), {})[cell] = sign
        return {rest: signs for rest, signs in found.items() if len(signs) == 2 ** len(pairs)}

    def _contrasts(self, name: str, slices: Mapping[Cell, Signs], mean: Signs) -> Iterator[Row]:
        """One for each slice, unless the formula makes them all the same."""
        gaps = ({c: own.get(c, 0) - sign for c, sign in mean.items()} for own in slices.values())
        if len(slices) > 1 and all(map(self._is_nil, gaps)):
            slices = {(): mean}
        for rest, signs in slices.items():
            term = f"{name} | {in_words(rest)}" if rest else name
            if not self._is_nil(signs):
                yield self._row(signs) | {"kind": "contrast", "term": term}

    def _is_nil(self, signs: Signs) -> bool:
        """Whether the model holds this difference at 0."""
        size = max(np.abs(self.draws[cell]).max() for cell in signs)
        return bool(np.abs(_summed(signs, self.draws)).max() <= 1e-9 * size)

    def _overall(self, contrasts: Sequence[Signs]) -> float:
        if len(contrasts) < 2 or not self._priors:
            return np.nan
        weights = [self.estimates.normal_prior(_summed(own, self._priors)) for own in contrasts]
        if any(own is None for own in weights):
            return np.nan
        draws = np.column_stack([_summed(own, self.draws) for own in contrasts])
        prior = np.array(weights) @ np.array(weights).T
        return bayes_factors(draws, prior, self.estimates.freedom)["bf10"]

    def _row(self, signs: Signs) -> Row:
        draws, estimates = _summed(signs, self.draws), self.estimates
        row: Row = dict(zip(ESTIMATE, spread_of(draws), strict=True))
        if not self.head.slope:
            natural = {cell: estimates.natural(self.head, self.draws[cell]) for cell in signs}
            row |= zip(DIFFERENCE, spread_of(_summed(signs, natural)), strict=True)
        row |= estimates.evidence(draws, _summed(signs, self._priors) if self._priors else None)
        people = set[str]().union(*(self.people[cell] for cell in signs))
        return row | {"scale": estimates.scale(self.head), "n": len(people)}


def families_of(estimates: Estimates) -> list[Cells]:
    families: dict[Quantity, list[Quantity]] = {}
    for quantity in estimates.quantities:
        families.setdefault(quantity._replace(cell=()), []).append(quantity)
    return [Cells(estimates, own) for own in families.values()]


def _levels(cells: Sequence[Cell], estimates: Estimates, head: Quantity) -> dict[str, list[Any]]:
    """Each factor's, in the user's order."""
    found = {f: list(dict.fromkeys(dict(cell)[f] for cell in cells)) for f, _ in cells[0]}
    for variable in estimates.variables(head):
        for factor in {variable.name, plain_name(variable)} & set(found):
            if set(found[factor]) <= set(variable.shown):
                found[factor].sort(key=variable.shown.index)
    return found


def _summed(signs: Signs, values: Mapping[Cell, Floats]) -> Floats:
    return np.sum([sign * values[cell] for cell, sign in signs.items()], axis=0)
