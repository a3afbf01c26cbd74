"""A population's draws, read as means, slopes, SDs and people's values.

Every estimate, contrast and link is read here, so that no two of them can disagree.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fitwm.design.design import Design
from fitwm.design.layout import Layout, Placed
from fitwm.design.names import Quantity
from fitwm.design.variables import Variable
from fitwm.inference.sampler.state import Draws
from fitwm.models.contract import Floats

ENDS = (0.025, 0.975)


@dataclass(frozen=True)
class Posterior:
    """`chains` are chains x draws. The methods give draws, one chain after another.

    Values are on the parameter's scale. A factor that a quantity does not name counts each of its
    levels equally, and a number stands at its mean. `problems` say, in words, which checks failed.
    """

    layout: Layout
    chains: Draws
    problems: tuple[str, ...] = ()

    @cached_property
    def draws(self) -> Draws:
        return self.chains.merged()

    def by_chain(self, values: Floats) -> Floats:
        return values.reshape(len(self.chains.people), -1, *values.shape[1:])

    def quantities(self, design: Design) -> Iterator[tuple[Quantity, set[str]]]:
        """Each parameter's value and slopes in every cell, with the people who are in that cell."""
        for terms in design.population.values():
            for part, factors in terms.slopes().items():
                cells = design.cells(terms, factors)
                yield from ((one, cells[one.cell]) for one in terms.quantities(part, cells))

    def mean(self, quantity: Quantity, design: Design | None = None) -> Floats:
        one = self.layout.find(quantity.parameter, design)
        return one.terms.rows(*one.terms.setting(quantity))(self._usual(one, quantity))[0]

    def loadings(self, quantity: Quantity, design: Design | None = None) -> Floats:
        """Draws x a person's coefficients: how the quantity follows each, in its own group."""
        one, hierarchy = self.layout.find(quantity.parameter, design), self.layout.hierarchy
        usual, (bases, n, needed) = self._usual(one, quantity), one.terms.setting(quantity)
        slopes = one.terms.rows(bases, n, needed).slopes(usual, np.ones((1, usual.shape[1])))
        found = np.zeros((usual.shape[1], hierarchy.n_own))
        if not one.terms.split(needed)[1]:  # people do not differ in a slope across people
            found[:, one.own[one.own >= 0]] = slopes[one.own >= 0].T
        group = one.terms.between_rows(bases, 1)[0]
        contrasts = self.layout.contrasts_between_groups()
        groups = np.array([[group[k] if other is one else 0.0 for other, _, k in contrasts]])
        return found * hierarchy.stretch(self.draws.widths, groups)[:, 0]

    def covariance(self, first: Floats, second: Floats) -> Floats:
        """Between people who have the same predictors, of two quantities given as `loadings`."""
        covariance = self.layout.hierarchy.for_people(self.draws.covariance)
        return np.einsum("di,dij,dj->d", first, covariance, second)

    def sd(self, quantity: Quantity, design: Design | None = None) -> Floats:
        loadings = self.loadings(quantity, design)
        return np.sqrt(self.covariance(loadings, loadings))

    def people(self, quantity: Quantity, design: Design | None = None) -> Floats:
        """Draws x the layout's people."""
        one, people = self.layout.find(quantity.parameter, design), self.draws.people
        predictor, found = one.terms.rows(*one.terms.setting(quantity)), np.empty(people.shape[:2])
        for person, between in enumerate(one.between):
            seen = np.hstack([people[:, person], self.draws.shared(self.layout.hierarchy)])
            found[:, person] = predictor(self.layout.to_terms(one, between) @ seen.T)[0]
        return found

    def new_person(self, predictors: pd.Series, rng: np.random.Generator) -> dict[str, Floats]:
        """By parameter: the coefficients of someone drawn from the population's posterior mean."""
        hierarchy, draws, between = self.layout.hierarchy, self.draws, {}
        for one in self.layout.placed:
            names = (name for part in one.terms.between for name in part)
            bases = {
                name: one.terms.variables[name].basis([predictors.get(name)]) for name in names
            }
            between[id(one)] = one.terms.between_rows(bases, 1)[0]
        groups = [[between[id(one)][k] for one, _, k in self.layout.contrasts_between_groups()]]
        apart = np.linalg.cholesky(hierarchy.for_people(draws.covariance.mean(axis=0)))
        apart = apart @ rng.standard_normal(hierarchy.n_own)
        apart *= hierarchy.stretch(draws.widths.mean(axis=0)[None], np.array(groups))[0, 0]
        found = {}
        for one in self.layout.placed:
            place, outer, *_ = one.terms.coefficients
            usual = between[id(one)][outer] * draws.coefficients[:, one.coefficient].mean(axis=0)
            found[one.terms.parameter.name] = (
                np.bincount(place, usual, one.terms.size) + np.r_[apart, 0][one.own]
            )
        return found

    def predictor(self, variable: Variable) -> Floats:
        """Draws x people x its standardised columns, with the missing values as estimated."""
        if variable.name in self.layout.unknown:
            return self.draws.values[..., self.layout.unknown[variable.name]]
        known = variable.basis(self.layout.people[variable.name])
        return np.broadcast_to(known, (len(self.draws.people), *known.shape))

    def _usual(self, one: Placed, quantity: Quantity) -> Floats:
        """Coefficients x draws: those of the typical person in the quantity's group."""
        place, outer, *_ = one.terms.coefficients
        weights = one.terms.between_rows(*one.terms.setting(quantity))[0, outer]
        for name in one.terms.ramps:
            weights[np.isin(place, one.terms.places[name])] = 1
        matrix = np.zeros((one.terms.size, len(place)))
        matrix[place, np.arange(len(place))] = weights
        return matrix @ self.draws.coefficients[:, one.coefficient].T


def spread_of(draws: Floats) -> tuple[float, float, float]:
    """The mean, and the ends of the central 95%."""
    low, high = np.quantile(draws, ENDS)
    return float(draws.mean()), float(low), float(high)


def reliability(people: Floats) -> float:
    """The share of the differences between people that is not error. `people` is draws x people."""
    if people.shape[1] < 2:
        return np.nan
    apart = people - people.mean(axis=1, keepdims=True)
    return float((apart.mean(axis=0) ** 2).sum() / max((apart**2).mean(axis=0).sum(), 1e-300))
