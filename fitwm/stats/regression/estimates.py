"""One fit's parameters, slopes and derived quantities, read alike from a posterior or its prior."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from fitwm.design.design import Design
from fitwm.design.names import Quantity
from fitwm.design.variables import Variable
from fitwm.errors import InputError
from fitwm.inference.posterior import Posterior, spread_of
from fitwm.inference.sampler.state import Draws
from fitwm.models.contract import Floats
from fitwm.stats.regression.bayes_factors import bayes_factors, tail_probability
from fitwm.stats.regression.derived import Ingredients, derived_cells, plain_name
from fitwm.stats.variants import Variant
from fitwm.wording import listing

NATURAL = "natural"
PRIOR_DRAWS = 4000
SHORTEST_STEP = 0.05  # on a parameter's scale, across which a derived quantity's slope is taken
_SCALES: dict[str, tuple[Any, Any]] = {"log": (np.log, np.exp), "logit": (logit, expit)}


@dataclass(frozen=True, eq=False)
class Estimates:
    """Parameters and slopes are on the parameter's scale, and derived quantities in natural units.

    A factor that a quantity does not name is averaged over.
    """

    design: Design
    posterior: Posterior

    @cached_property
    def fitted(self) -> dict[Quantity, set[str]]:
        """Each parameter's values and slopes, with the people who have them."""
        return dict(self.posterior.quantities(self.design))

    @cached_property
    def derived(self) -> dict[Quantity, Ingredients]:
        return dict(derived_cells(self.design))

    @cached_property
    def quantities(self) -> dict[Quantity, set[str]]:
        return self.fitted | {quantity: own.people for quantity, own in self.derived.items()}

    @property
    def freedom(self) -> int:
        hierarchy = self.posterior.layout.hierarchy
        return hierarchy.n_people - hierarchy.predictors.shape[1]

    @property
    def problems(self) -> list[str]:
        """As clauses of a note."""
        found = list(self.posterior.problems)
        if self.design.spec.model.likelihood_kind(self.design.spec.values()) == "marginal":
            found.append("a pseudo-likelihood, whose intervals are too narrow")
        return found

    def is_derived(self, quantity: Quantity) -> bool:
        return quantity.parameter not in self.design.population

    def is_personal(self, quantity: Quantity) -> bool:
        """Whether the model lets people differ in it."""
        return any(self.posterior.loadings(p, self.design).any() for p in self._parts(quantity))

    def variables(self, quantity: Quantity) -> list[Variable]:
        """Those of the parameters that it rests on."""
        every = (self.design.population[part.parameter] for part in self._parts(quantity))
        return [variable for terms in every for variable in terms.variables.values()]

    def _parts(self, quantity: Quantity) -> list[Quantity]:
        return self._ingredients(quantity)[0].parts if self.is_derived(quantity) else [quantity]

    def factor_name(self, factor: str) -> str:
        variables = (terms.variables.get(factor) for terms in self.design.population.values())
        return next((plain_name(variable) for variable in variables if variable), factor)

    def scale(self, quantity: Quantity) -> str:
        is_derived = self.is_derived(quantity)
        return NATURAL if is_derived else self.design.spec.axes[quantity.parameter].scale

    def natural(self, quantity: Quantity, values: Any) -> Any:
        """A slope stays on its parameter's scale."""
        if quantity.slope or self.is_derived(quantity):
            return values
        return self.design.spec.axes[quantity.parameter].natural(values)

    def typical(self, quantity: Quantity) -> tuple[float, float, float]:
        """In natural units: the mean on the quantity's scale, and its interval."""
        draws = self.mean(quantity)
        mean, low, high = spread_of(draws)
        if self.is_derived(quantity):
            forth, back = _SCALES[self._ingredients(quantity)[0].derived.scale]
            with np.errstate(all="ignore"):
                centre = forth(draws).mean()
            mean = back(centre) if np.isfinite(centre) else np.median(draws)
        return tuple(self.natural(quantity, np.array([mean, low, high])))

    def mean(self, quantity: Quantity) -> Floats:
        """Draws for the typical person."""
        return self._read(quantity, self.posterior.mean)

    def people(self, quantity: Quantity, names: Iterable[str]) -> Floats:
        """Draws x these people."""
        places = self.posterior.layout.people.index.get_indexer(list(names))
        return self._read(quantity, lambda *part: self.posterior.people(*part)[:, places])

    def slope(self, quantity: Quantity, score: str) -> Floats:
        """Per unit of a predictor that differs between people."""
        return np.sum(
            [
                weight * self.mean(part._replace(slope=(*part.slope, (score, -1))))
                for part, weight in self._linear(quantity)
            ],
            axis=0,
        )

    def loadings(self, quantity: Quantity) -> Floats:
        parts = self._linear(quantity)
        return np.sum([self.posterior.loadings(p, self.design).T * w for p, w in parts], axis=0).T

    def sd(self, quantity: Quantity) -> Floats:
        loadings = self.loadings(quantity)
        return np.sqrt(self.posterior.covariance(loadings, loadings))

    def _ingredients(self, quantity: Quantity) -> list[Ingredients]:
        cell = {(self.factor_name(factor), level) for factor, level in quantity.cell}
        return [
            own
            for one, own in self.derived.items()
            if one.parameter == quantity.parameter
            and {pair for pair in cell if pair[0] in dict(one.cell)} <= set(one.cell)
        ]

    def _read(self, quantity: Quantity, read: Callable[[Quantity, Design], Floats]) -> Floats:
        if not self.is_derived(quantity):
            return read(quantity, self.design)
        cells = self._ingredients(quantity)
        found = [self._compute(own, [read(p, self.design) for p in own.parts]) for own in cells]
        return np.mean(found, axis=0)

    def _compute(self, own: Ingredients, parts: Sequence[Floats]) -> Floats:
        """One person at a time, since some models make a table for each draw."""
        axes, names = self.design.spec.axes, [part.parameter for part in own.parts]
        found = np.empty(parts[0].shape)
        for person in np.ndindex(found.shape[1:]):
            values = {n: axes[n].value(x[:, *person]) for n, x in zip(names, parts, strict=True)}
            found[:, *person] = own.derived.compute(own.given | values)
        return found

    def _linear(self, quantity: Quantity) -> list[tuple[Quantity, Any]]:
        """It as a weighted sum of parameters, from an SD below the typical person to one above."""
        if not self.is_derived(quantity):
            return [(quantity, 1.0)]
        found, cells = [], self._ingredients(quantity)
        for own in cells:
            centre = np.array([self.mean(part) for part in own.parts])
            for part, way in zip(own.parts, np.eye(len(centre))[..., None], strict=True):
                step = np.maximum(self.sd(part), SHORTEST_STEP)
                high, low = (self._compute(own, [*(centre + s * way)]) for s in (step, -step))
                found.append((part, (high - low) / (2 * step * len(cells))))
        return found

    @cached_property
    def _probes(self) -> Floats:
        """Standardised coefficients: all at 0, then each at 1, and then drawn at random."""
        size = self.posterior.layout.n_coefficients
        random = np.random.default_rng(0).standard_normal((PRIOR_DRAWS, size))
        return np.vstack([np.zeros(size), np.eye(size), random])

    @cached_property
    def prior(self) -> Estimates:
        """It has only means. Their last `PRIOR_DRAWS` are draws, and `normal_prior` reads them."""
        hierarchy, empty = self.posterior.layout.hierarchy, np.empty((1, len(self._probes), 0))
        coefficients = (hierarchy.mean + hierarchy.sd * self._probes)[None]
        draws = Draws(*[empty] * len(Draws._fields))._replace(coefficients=coefficients)
        return Estimates(self.design, replace(self.posterior, chains=draws))

    def normal_prior(self, values: Floats) -> Floats | None:
        """The weights of `prior`'s values on standard normal numbers, if they are linear."""
        weights = values[1:-PRIOR_DRAWS] - values[0]
        error = np.abs(values[0] + self._probes @ weights - values).max()
        return weights if error <= 1e-8 * np.abs(values).max() else None

    def evidence(self, draws: Floats, prior: Floats | None) -> dict[str, float]:
        """Against 0. A Bayes factor needs the same quantity under `prior`, where it is normal."""
        found = {"p": tail_probability(draws, self.freedom)}
        if prior is not None and (weights := self.normal_prior(prior)) is not None:
            variance = float(weights @ weights)
            found |= bayes_factors(draws[:, None], np.array([[variance]]), self.freedom)
            found["prior_sd"] = np.sqrt(variance)
        return found


def names_of(quantity: Quantity) -> set[str]:
    """Those by which a user may choose it."""
    return {quantity.parameter, quantity._replace(cell=()).name(), quantity.name()}


def is_chosen(quantity: Quantity, wanted: Collection[str]) -> bool:
    return not wanted or not names_of(quantity).isdisjoint(wanted)


def having(variants: Sequence[Variant], wanted: Collection[str]) -> list[Variant]:
    """Those that have any of these quantities. One that none has is refused."""
    if not wanted:
        return list(variants)
    own = {v: Estimates(v.design, v.posterior).quantities for v in variants}
    every = [quantity for quantities in own.values() for quantity in quantities]
    if unknown := [name for name in wanted if not any(name in names_of(one) for one in every)]:
        names = dict.fromkeys(quantity._replace(cell=()).name() for quantity in every)
        raise InputError(f"{unknown[0]!r} was not fitted. Choose from: {listing(names, 30)}.")
    return [v for v in variants if any(is_chosen(quantity, wanted) for quantity in own[v])]


def note(*clauses: str) -> str:
    return "; ".join(dict.fromkeys(clause.rstrip(".") for clause in clauses if clause))
