"""Where each term's coefficients lie in one population, which may span several tasks."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fitwm.design.design import Design
from fitwm.design.hierarchy import Hierarchy, Indices, Unknowns
from fitwm.design.terms import SPREAD, Part, Terms
from fitwm.design.units import Unit
from fitwm.errors import InputError
from fitwm.limits import MAX_CURVATURES
from fitwm.models.contract import Floats

FEWEST_PEOPLE = 5
# By default parameters correlate from this many people on. It does not depend on the model, so
# that models which are compared have the same structure.
FEWEST_CORRELATED = 30
PEOPLE_PER_CORRELATED = 3  # for each coefficient in one block
LARGEST_BLOCK = 12


class Placed(NamedTuple):
    """One parameter's terms in the population.

    own          For each of a person's coefficients in those terms, its place, or -1 if shared.
    coefficient  For each of the terms' coefficients, its place among the cohort's.
    between      People x the columns of the between parts.
    """

    design: Design
    terms: Terms
    own: Indices
    coefficient: Indices
    between: Floats


class Layout:
    """With several designs, their parameters always correlate, since that is the question."""

    def __init__(self, designs: Sequence[Design], indicators: Any = None) -> None:
        self.designs, self._indicators = list(designs), indicators
        self.people = designs[0].people
        for design in designs[1:]:
            self.people = self.people.combine_first(design.people)
        every = [(design, terms) for design in designs for terms in design.population.values()]
        owns, n_own = [], 0
        for _, terms in every:
            places = np.concatenate([np.empty(0, int), *(terms.places[p] for p in terms.personal)])
            owns.append(np.full(terms.size, -1))
            owns[-1][places], n_own = n_own + np.arange(len(places)), n_own + len(places)
        is_shared = [own[t.coefficients.place] < 0 for own, (_, t) in zip(owns, every, strict=True)]
        order = np.argsort(np.argsort(np.concatenate(is_shared), kind="stable"))
        coefficients = np.split(order, np.cumsum([len(own) for own in is_shared])[:-1])
        self.placed = [
            Placed(design, terms, own, coefficient, self._between(terms, self._bases(terms)))
            for (design, terms), own, coefficient in zip(every, owns, coefficients, strict=True)
        ]
        self.n_own, self.n_shared = n_own, int(np.concatenate(is_shared).sum())
        self.n_coefficients = len(order)
        if len(self.people) * (n_own + self.n_shared) ** 2 > MAX_CURVATURES:
            raise InputError(
                f"{n_own + self.n_shared:,} coefficients are too many for {len(self.people):,} "
                "people. Simplify the formulas, or use fewer cells or items."
            )
        stated, n_levels = designs[0].spec.population, sum(() in t.personal for _, t in every)
        is_usual = len(self.people) >= max(FEWEST_CORRELATED, PEOPLE_PER_CORRELATED * n_levels)
        is_correlated = (
            len(designs) > 1 or stated == "correlated" or (is_usual and stated != "independent")
        )
        self.structure = "correlated" if is_correlated else "independent"

    def find(self, parameter: str, design: Design | None = None) -> Placed:
        return next(
            one
            for one in self.placed
            if one.terms.parameter.name == parameter and design in (None, one.design)
        )

    def _bases(self, terms: Terms) -> dict[str, Floats]:
        names = dict.fromkeys(name for part in terms.between for name in part)
        return {name: terms.variables[name].basis(self.people[name]) for name in names}

    def _between(self, terms: Terms, bases: dict[str, Floats]) -> Floats:
        return terms.between_rows(bases, len(self.people))

    @cached_property
    def hierarchy(self) -> Hierarchy:
        mean, sd = np.empty((2, self.n_coefficients))
        column, predictor = np.empty((2, self.n_coefficients), int)
        is_stepped, start = np.zeros(self.n_own + self.n_shared, bool), 0
        for _, terms, own, at, between in self.placed:
            place, outer, mean[at], sd[at] = terms.coefficients
            column[at], predictor[at], start = own[place], start + outer, start + between.shape[1]
            seen = np.r_[own[own >= 0], self._seen_at(at[own[place] < 0])]
            is_stepped[seen] = bool(terms.parameter.rungs)
        n_population = self.n_coefficients - self.n_shared
        predictors = np.hstack([one.between for one in self.placed])
        unknowns = self._unknowns()
        # Most parameters have the same predictors, and each costs time.
        effects = [] if unknowns is None else [unknowns.effects.reshape(-1, start)]
        _, first, same = np.unique(np.vstack([predictors, *effects]), True, True, axis=1)
        groups = list(self.contrasts_between_groups())
        widened = np.zeros((len(groups), self.n_own))
        for row, (one, part, _) in zip(widened, groups, strict=True):
            row[one.own[one.terms.places[part]]] = 1
        return Hierarchy(
            predictors[:, first],
            column[:n_population],
            same[predictor[:n_population]],
            mean,
            sd,
            *self._variances(),
            np.column_stack([predictors[:, :0], *(one.between[:, k] for one, _, k in groups)]),
            widened,
            is_stepped,
            unknowns and unknowns._replace(effects=unknowns.effects[..., first]),
        )

    def _seen_at(self, coefficients: Indices) -> Indices:
        """Where the likelihood sees these shared coefficients."""
        return coefficients - (self.n_coefficients - self.n_shared) + self.n_own

    def contrasts_between_groups(self) -> Iterator[tuple[Placed, Part, int]]:
        """Groups that may differ in a term's mean may differ in its SD too."""
        for one in self.placed:
            for within, between in map(one.terms.split, one.terms.fixed):
                is_groups = between and between == one.terms.of_kind("factor", between)
                if is_groups and within in one.terms.personal:
                    yield from ((one, within, k) for k in one.terms.between[between])

    def _variances(self) -> tuple[Indices, Indices, Indices, Floats]:
        """A term with too many columns for these people has one variance, and no correlations.

        The others correlate within a parameter or, in a correlated population, all together. If
        that is too many, only the people's levels do, and each other term's columns among
        themselves. No part of this depends on the names or the order of a factor's levels.
        """
        most = min(len(self.people) // PEOPLE_PER_CORRELATED, LARGEST_BLOCK)
        most = LARGEST_BLOCK if len(self.designs) > 1 else most
        parts = [(one, part) for one in self.placed for part in one.terms.personal]
        sizes = np.array([one.terms.size_of(part) for one, part in parts], int)
        is_large = sizes > max(most, PEOPLE_PER_CORRELATED)
        family = np.array([0 if self.structure == "correlated" else id(one) for one, _ in parts])
        variance_of = np.full(self.n_own + self.n_shared, -1)
        blocks, terms, scales = list[Any](), list[int](), list[float]()

        def add(places: Indices, n: int, block: Any, scale: float) -> None:
            variance_of[places] = len(blocks) + np.arange(len(places)) % n
            blocks.extend([block] * n)
            terms.extend([len(scales)] * n)
            scales.append(SPREAD * scale)

        for k, (one, part) in enumerate(parts):
            fits = not is_large[k] and sizes[(family == family[k]) & ~is_large].sum() <= most
            block = ("family", family[k]) if fits or not part else ("term", k)
            n = 1 if is_large[k] else sizes[k]
            add(one.own[one.terms.places[part]], n, block, one.terms.prior_sd(part))
        for one in self.placed:
            for items in one.terms.items:
                is_item = np.isin(one.terms.coefficients.place, one.terms.places[items])
                places = self._seen_at(one.coefficient[is_item])
                add(places, 1, ("items", len(scales)), one.terms.prior_sd(items.part))
        number = {block: k for k, block in enumerate(dict.fromkeys(blocks))}
        block_of = np.array([number[block] for block in blocks], int)
        return variance_of, block_of, np.array(terms, int), np.array(scales)

    @cached_property
    def unknown(self) -> dict[str, Indices]:
        """The predictors that some people lack, with their places among the draws' `values`."""
        sizes = {n: b.shape[1] for one in self.placed for n, b in self._bases(one.terms).items()}
        lacking = self.people[list(sizes)].isna()
        names = sorted(lacking.columns[lacking.any()], key=lambda name: not lacking[name].all())
        ends = np.cumsum([sizes[name] for name in names], dtype=int)
        return {n: np.arange(end - sizes[n], end) for n, end in zip(names, ends, strict=True)}

    def _unknowns(self) -> Unknowns | None:
        bases = {name: b for one in self.placed for name, b in self._bases(one.terms).items()}
        lacking = {name: self.people[name].isna().to_numpy() for name in bases}
        if not (unknown := self.unknown):
            return None
        values, effects = [], []
        for name in unknown:
            for k in range(bases[name].shape[1]):
                raised = bases[name] + np.outer(lacking[name], np.eye(bases[name].shape[1])[k])
                values.append(np.where(lacking[name], np.nan, bases[name][:, k]))
                higher = [
                    self._between(p.terms, self._bases(p.terms) | {name: raised}) - p.between
                    for p in self.placed
                ]
                effects.append(np.hstack(higher))
        known = [
            np.ones(len(self.people)),
            *(b for name, b in bases.items() if name not in unknown),
        ]
        scores = self._indicators
        return Unknowns(
            np.column_stack(values),
            np.stack(effects, axis=1),
            np.column_stack(known),
            None if scores is None else scores.reindex(self.people.index).to_numpy(float),
        )

    def to_columns(self, design: Design, units: Sequence[Unit]) -> Any:
        """The matrix from what the likelihood sees of everyone to the units' columns."""
        size, entries, start = self.n_own + self.n_shared, [], 0
        people = self.people.index.get_indexer([unit.participant for unit in units])
        placed = {one.terms.parameter.name: one for one in self.placed if one.design is design}
        for unit, person in zip(units, people, strict=True):
            for name, (columns, weights) in design.weights(unit).items():
                weights = weights @ self.to_terms(placed[name], placed[name].between[person])
                row, place = np.nonzero(np.abs(weights) > 1e-14)
                entries.append((weights[row, place], start + columns[row], person * size + place))
            start += len(design.coded(unit).columns)
        values, rows, places = map(np.concatenate, zip(*entries, strict=True))
        return sparse.csr_array((values, (rows, places)), (start, len(self.people) * size))

    def to_terms(self, one: Placed, between: Floats) -> Floats:
        """From what the likelihood sees of someone, to their coefficients in these terms."""
        found, (place, outer, *_) = (
            np.zeros((one.terms.size, self.n_own + self.n_shared)),
            one.terms.coefficients,
        )
        personal, is_shared = np.flatnonzero(one.own >= 0), one.own[place] < 0
        found[personal, one.own[personal]] = 1
        found[place[is_shared], self._seen_at(one.coefficient[is_shared])] = between[
            outer[is_shared]
        ]
        return found
