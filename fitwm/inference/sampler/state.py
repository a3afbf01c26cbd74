"""Where the chains stand. Every array has the chains, or the draws, on its first axis."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from fitwm.design.hierarchy import Hierarchy
from fitwm.models.contract import Floats


class LogLikelihood(Protocol):
    """x is draws x people x their coefficients and the shared ones."""

    def __call__(self, x: Floats) -> Floats:
        """Draws x people."""

    def with_slopes(self, x: Floats) -> tuple[Floats, Floats]:
        """Also its slopes on x. They may be rough, but must depend on x alone."""


class Draws(NamedTuple):
    """coefficients  The population's, and then the shared ones.
    covariance    Over the hierarchy's variances.
    widths        The groups' effects on log SDs.
    values        People x the predictors that some of them lack.
    loadings      Of the scores that measure a factor, as correlations.
    """

    people: Floats
    coefficients: Floats
    covariance: Floats
    widths: Floats
    values: Floats
    loadings: Floats

    def take(self, index: Any) -> Draws:
        return Draws(*(part[index] for part in self))

    def merged(self) -> Draws:
        """From chains x draws, to draws."""
        n = self.people.shape[0] * self.people.shape[1]
        return Draws(*(part.reshape(n, *part.shape[2:]) for part in self))

    @classmethod
    def in_turn(cls, sweeps: Sequence[Draws]) -> Draws:
        return cls(*(np.stack(parts, axis=1) for parts in zip(*sweeps, strict=True)))

    def predictors(self, hierarchy: Hierarchy) -> Floats:
        if (unknowns := hierarchy.unknowns) is None:
            return hierarchy.predictors[None]
        values = np.where(np.isnan(unknowns.values), self.values, 0)
        return hierarchy.predictors + np.einsum("cnj,njq->cnq", values, unknowns.effects)

    def means(self, hierarchy: Hierarchy) -> Floats:
        return self.predictors(hierarchy) @ hierarchy.slopes(self.coefficients)

    def shared(self, hierarchy: Hierarchy) -> Floats:
        return self.coefficients[:, len(hierarchy.column) :]

    def seen(self, hierarchy: Hierarchy) -> Floats:
        """What the likelihood takes."""
        shared = self.shared(hierarchy)[:, None].repeat(hierarchy.n_people, axis=1)
        return np.concatenate([self.people, shared], axis=2)

    def precisions(self, hierarchy: Hierarchy) -> Floats:
        """Of the population, for each person; or once for all, if no group has its own SDs."""
        precision = hierarchy.for_people(np.linalg.inv(self.covariance))[:, None]
        if not self.widths.shape[1]:
            return precision
        stretch = hierarchy.stretch(self.widths)
        return precision / (stretch[..., None] * stretch[..., None, :])

    def prior_precisions(self, hierarchy: Hierarchy) -> Floats:
        """Of the coefficients. An item's is that of its kind."""
        found = np.tile(hierarchy.sd**-2.0, (len(self.coefficients), 1))
        kind = hierarchy.variance_of[hierarchy.n_own + hierarchy.items]
        found[:, len(hierarchy.column) + hierarchy.items] = 1 / self.covariance[:, kind, kind]
        return found


class State(NamedTuple):
    draws: Draws
    log_lik: Floats
    slopes: Floats

    @classmethod
    def at(cls, draws: Draws, hierarchy: Hierarchy, log_lik: LogLikelihood) -> State:
        heights, slopes = log_lik.with_slopes(draws.seen(hierarchy))
        return cls(draws, heights, finite(slopes))

    def updated(self, new: State, taken: np.ndarray) -> State:
        """With the chains that are `taken` as they are in `new`."""
        pairs = zip(new.draws, self.draws, strict=True)
        draws = Draws(*(b if a is b else either(taken, a, b) for a, b in pairs))
        return State(draws, *(either(taken, a, b) for a, b in zip(new[1:], self[1:], strict=True)))


def finite(slopes: Floats) -> Floats:
    """With 0 for each that is no number."""
    return np.where(np.isfinite(slopes), slopes, 0)


def either(taken: np.ndarray, new: Floats, old: Floats) -> Floats:
    return np.where(taken.reshape(taken.shape + (1,) * (new.ndim - taken.ndim)), new, old)


def accepted(rng: np.random.Generator, log_odds: Floats) -> np.ndarray:
    """The Metropolis-Hastings rule. Odds that are no number are refused."""
    return -rng.standard_exponential(log_odds.shape) < log_odds
