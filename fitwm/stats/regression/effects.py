"""What conditions and groups do to each parameter, inside the population model.

A parameter's values in a person's cells are turned into their mean and orthogonal contrasts. Each
of those has its own spread over people, as random intercepts and slopes do, so differences within
people are paired. Groups shift their means.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations, pairwise, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag, helmert

from fitwm.design.space import cells_of, column_name, parameter_of
from fitwm.inference.hierarchy import Hierarchy, Member, spread_of
from fitwm.inference.population import merged, sample
from fitwm.models.contract import Floats
from fitwm.models.parameters import Axis
from fitwm.stats.regression.bayes_factors import bayes_factors, tail_probability
from fitwm.stats.regression.predictors import people_columns
from fitwm.stats.variants import Variant
from fitwm.wording import counted, level_name, listing

Cell = tuple[tuple[str, Any], ...]  # (factor, level), in the order of the factors
Rows = list[dict[str, Any]]

ALL_PAIRS = 4  # levels; with more, only neighbours are compared
COLUMNS = [
    *("model", "label", "parameter", "kind", "term", "scale", "n", "estimate", "low", "high"),
    *("difference", "difference_low", "difference_high", "p", "bf10", "bf10_narrow", "bf10_wide"),
    *("bf10_overall", "prior_sd", "note"),
]


class Effects(NamedTuple):
    """`means` and `people` have a parameter, a cell and an estimate in each row, for the figure."""

    table: pd.DataFrame
    means: pd.DataFrame
    people: pd.DataFrame


class _Design(NamedTuple):
    """Each person with their blocks renamed by within-person cell, and their group."""

    members: list[Member]
    groups: list[Cell]
    cells: dict[str, Cell]  # by the new column


def has_conditions(variant: Variant) -> bool:
    return bool(variant.by or variant.specification.get("factors"))


def estimate_effects(
    variant: Variant, groups: Sequence[str], scores: pd.DataFrame | None
) -> Effects:
    design = _design(variant, groups, scores)
    hierarchy = Hierarchy(design.members, variant.specification)
    names = [column for _, column in hierarchy.keys]
    places = {
        p: [k for k, name in enumerate(names) if parameter_of(name) == p]
        for p in map(parameter_of, names)
    }
    basis = block_diag(
        *(_contrasts([design.cells[names[k]] for k in own]) for own in places.values())
    )
    kinds = sorted(set(design.groups))
    between = _contrasts(kinds)
    sds = np.tile(hierarchy.model.prior_sd[0], (len(kinds), 1))
    sds[1:, hierarchy.layout.group < 0] = 1e-6
    prior_mean = np.zeros_like(sds)
    prior_mean[0] = np.linalg.solve(basis, hierarchy.model.prior_mean[0])
    z = between[[kinds.index(group) for group in design.groups]]
    model = hierarchy.model._replace(
        design=z, per_score=0 * z, basis=basis, inverse_basis=np.linalg.inv(basis),
        prior_mean=prior_mean, prior_sd=sds,
    )  # fmt: skip
    draws = sample(hierarchy.cohort, model, hierarchy.seed)
    coefficients, people = merged(draws.coefficients).reshape(-1, sds.size), merged(draws.people)

    rows, means, persons = [], [], []
    for parameter, own in places.items():
        axis, weights, who = hierarchy.layout.axes[own[0]], {}, dict[Cell, set[int]]()
        for k, (number, member) in product(own, enumerate(design.members)):
            if names[k] in member.columns:
                cell = (*design.cells[names[k]], *design.groups[number])
                weights[cell] = np.outer(z[number], basis[k]).ravel()
                who.setdefault(cell, set()).add(number)
                estimate = axis.natural(axis.clipped(people[:, number, k]).mean())
                persons.append((parameter, cell, member.participant, float(estimate)))
        cells = _Cells(
            weights, who, coefficients, sds.ravel(), axis, len(design.members) - len(kinds)
        )
        found = [*cells.means(), *cells.differences()]
        means += [
            (parameter, axis.scale, *pair) for pair in zip(sorted(weights), found, strict=False)
        ]
        rows += [{"parameter": parameter, **row} for row in found]
    table = (
        pd.DataFrame(rows).assign(model=variant.model, label=variant.label).reindex(columns=COLUMNS)
    )
    drawn = [(*head, row["estimate"], row["low"], row["high"]) for *head, row in means]
    return Effects(
        table.assign(note=table["note"].astype(object).fillna("").astype(str)),
        pd.DataFrame(drawn, columns=["parameter", "scale", "cell", "estimate", "low", "high"]),
        pd.DataFrame(persons, columns=["parameter", "cell", "participant", "estimate"]),
    )


def _design(variant: Variant, groups: Sequence[str], scores: pd.DataFrame | None) -> _Design:
    table, spec = variant.results.data.table, variant.specification
    table = table[table["participant"].isin(variant.fits["participant"])]
    factors = dict.fromkeys([*variant.by, *(f for own in spec["factors"].values() for f in own)])
    constant = [f for f in factors if table.groupby("participant")[f].nunique().max() == 1]
    named = [name for name in groups if name not in factors]
    known = (
        people_columns(None, table, constant).join(people_columns(scores, table, named)).dropna()
    )
    known = known.loc[:, known.nunique() > 1]
    levels = {
        column_name(name, cell): dict(zip(own, cell, strict=True))
        for name, own in spec["factors"].items()
        for cell in cells_of(table, own)[1]
    }
    blocks: dict[str, list[Any]] = {}
    cells: dict[str, Cell] = {}
    for member in (member for member in variant.members if member.participant in known.index):
        for block in member.blocks:
            renamed = []
            for column in block.columns:
                given = dict(zip(variant.by, member.level, strict=True)) | levels.get(column, {})
                cell = tuple((f, given[f]) for f in factors if f in given and f not in constant)
                renamed.append(column_name(parameter_of(column), [level for _, level in cell]))
                cells[renamed[-1]] = cell
            blocks.setdefault(member.participant, []).append(block._replace(columns=renamed))
    members = [Member(name, (), own) for name, own in sorted(blocks.items())]
    kinds = [tuple((f, known.at[member.participant, f]) for f in known) for member in members]
    return _Design(members, kinds, cells)


def _levels(cells: Sequence[Cell]) -> dict[str, list[Any]]:
    return {f: sorted({dict(cell)[f] for cell in cells}) for f, _ in cells[0]}


def _terms(factors: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return (term for order in range(1, len(factors) + 1) for term in combinations(factors, order))


def _contrasts(cells: Sequence[Cell]) -> Floats:
    """Cells x as many contrasts as they can tell apart: the mean, main effects, then interactions.

    In a full design, a difference between two levels (or between two such differences) is as
    likely beforehand as a coefficient of that size.
    """
    levels, columns = _levels(cells), [np.ones(len(cells))]
    codes = {
        f: helmert(len(own)).T[[own.index(dict(cell)[f]) for cell in cells]] / np.sqrt(2)
        for f, own in levels.items()
    }
    for term in _terms(list(levels)):
        for parts in product(*(codes[f].T for f in term)):
            tried = [*columns, reduce(np.multiply, parts)]
            columns = tried if np.linalg.matrix_rank(np.array(tried)) == len(tried) else columns
    return np.column_stack(columns)


class _Cells(NamedTuple):
    """One parameter's. A cell's mean is its `weights` times the coefficients."""

    weights: Mapping[Cell, Floats]
    people: Mapping[Cell, set[int]]
    coefficients: Floats
    prior_sds: Floats
    axis: Axis
    freedom: int

    def means(self) -> Iterator[dict[str, Any]]:
        levels = _levels(list(self.weights))
        everything = (tuple(zip(levels, own, strict=True)) for own in product(*levels.values()))
        empty = [_words(cell) for cell in everything if cell not in self.weights]
        for cell in sorted(self.weights):
            notes = [
                f"nobody has {listing(empty)}, so effects average over the other cells"
            ] * bool(empty)
            peers = set().union(*(own for own in self.people.values() if own & self.people[cell]))
            if lacking := len(peers - self.people[cell]):
                notes.append(
                    f"{counted(lacking, 'participant')} without this cell kept for the others"
                )
            three = self.axis.natural(np.array(spread_of(self.coefficients @ self.weights[cell])))
            row = {"kind": "mean", "term": _words(cell) or "all", "scale": "natural"}
            row |= dict(zip(("estimate", "low", "high"), three, strict=True))
            yield row | {"n": len(self.people[cell]), "note": "; ".join(notes)}

    def differences(self) -> Iterator[dict[str, Any]]:
        levels = _levels(list(self.weights))
        for term in _terms([f for f in levels if len(levels[f]) > 1]):
            choices = (
                combinations(levels[f], 2) if len(levels[f]) <= ALL_PAIRS else pairwise(levels[f])
                for f in term
            )
            rows, vectors = [], []
            for pairs in product(*choices):
                name = " x ".join(
                    f"{f}: {level_name(b)} - {level_name(a)}"
                    for f, (a, b) in zip(term, pairs, strict=True)
                )
                slices = self._slices(dict(zip(term, pairs, strict=True)))
                for rest, signs in slices.items() if len(term) == 1 else ():
                    words = f"{name} | {_words(rest)}" if rest else name
                    yield self._row(signs) | {"kind": "contrast", "term": words}
                head = {"kind": "main effect" if len(term) == 1 else "interaction", "term": name}
                mean = {
                    c: sign / len(slices) for signs in slices.values() for c, sign in signs.items()
                }
                rows.append(
                    head | (self._row(mean) if mean else {"note": "its cells are not all there"})
                )
                vectors += [self._vector(mean)] if mean else []
            overall = self._factors(np.array(vectors))["bf10"] if len(vectors) > 1 else np.nan
            yield from (row | {"bf10_overall": overall} for row in rows)

    def _slices(self, pairs: Mapping[str, tuple[Any, Any]]) -> dict[Cell, dict[Cell, float]]:
        """The contrast's signs, for each level of the other factors that has all its cells."""
        found: dict[Cell, dict[Cell, float]] = {}
        for cell in sorted(self.weights):
            if all(level in pairs[f] for f, level in cell if f in pairs):
                sign = (-1.0) ** sum(level == pairs[f][0] for f, level in cell if f in pairs)
                found.setdefault(tuple(one for one in cell if one[0] not in pairs), {})[cell] = sign
        return {rest: signs for rest, signs in found.items() if len(signs) == 2 ** len(pairs)}

    def _vector(self, signs: Mapping[Cell, float]) -> Floats:
        return np.sum([sign * self.weights[cell] for cell, sign in signs.items()], axis=0)

    def _factors(self, vectors: Floats) -> dict[str, float]:
        prior = (vectors * self.prior_sds**2) @ vectors.T
        return bayes_factors(self.coefficients @ vectors.T, prior, self.freedom)

    def _row(self, signs: Mapping[Cell, float]) -> dict[str, Any]:
        vector = self._vector(signs)
        draws = self.coefficients @ vector
        natural: Any = sum(
            sign * self.axis.natural(self.coefficients @ self.weights[c])
            for c, sign in signs.items()
        )
        return {
            "scale": self.axis.scale,
            "n": len(set().union(*(self.people[cell] for cell in signs))),
            **dict(zip(COLUMNS[7:13], (*spread_of(draws), *spread_of(natural)), strict=True)),
            "p": tail_probability(draws, self.freedom),
            "prior_sd": np.linalg.norm(vector * self.prior_sds),
            **self._factors(vector[None]),
        }


def _words(cell: Cell) -> str:
    return ", ".join(f"{factor} = {level_name(level)}" for factor, level in cell)
