"""The prior over a cohort, as arrays for the sampler.

Person i's coefficients are Normal(their predictors times the cohort's coefficients, covariance).
The likelihood sees those, followed by the `shared` coefficients that are the same for everyone.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitwm.models.contract import Floats

Indices = NDArray[np.intp]


class Unknowns(NamedTuple):
    """Predictors that some people lack, or that are only measured through `indicators`."""

    values: Floats  # people x variables, NaN where unknown
    effects: Floats  # people x variables x predictors: what one unit of an unknown value adds
    known: Floats  # people x the variables that everyone has, which help to predict the others
    indicators: Floats | None = None  # people x standardised scores, of the first variable


@dataclass(frozen=True)
class Hierarchy:
    """predictors      People x predictors; an unknown value adds nothing here.
    column, predictor  What each of the population's coefficients joins.
    mean, sd        The normal prior of those coefficients, and then of the shared ones.
    variance_of     For each of a person's coefficients and each shared one, the variance that it
                    is drawn with, or -1. Coefficients that have the same one are independent.
    block           For each variance; those in one block have correlations.
    term            For each variance; those of one term lean on one scale, and so are exchangeable.
    scale           For each term, of the half-t prior on its SDs (Huang & Wand, 2013).
    groups          People x contrasts between groups, each with a coefficient on a log SD ...
    widened         ... of these coefficients of a person: contrasts x coefficients.
    is_stepped      For what the likelihood sees: whether it moves a capacity from rung to rung.
    """

    predictors: Floats
    column: Indices
    predictor: Indices
    mean: Floats
    sd: Floats
    variance_of: Indices
    block: Indices
    term: Indices
    scale: Floats
    groups: Floats
    widened: Floats
    is_stepped: NDArray[np.bool_]
    unknowns: Unknowns | None = None

    @property
    def n_people(self) -> int:
        return len(self.predictors)

    @property
    def n_own(self) -> int:
        return self.widened.shape[1]

    @property
    def n_shared(self) -> int:
        return len(self.variance_of) - self.n_own

    @cached_property
    def items(self) -> Indices:
        """The shared coefficients that are crossed random effects."""
        return np.flatnonzero(self.variance_of[self.n_own :] >= 0)

    @cached_property
    def may_correlate(self) -> NDArray[np.bool_]:
        return self.block[:, None] == self.block

    @cached_property
    def _pairs(self) -> tuple[Indices, NDArray[np.bool_]]:
        own = self.variance_of[: self.n_own]
        are_tied = (own[:, None] != own) | np.eye(len(own), dtype=bool)
        return own[:, None] * len(self.block) + own, are_tied

    def for_people(self, matrices: Floats) -> Floats:
        """From matrices over the variances, to matrices over a person's coefficients."""
        places, are_tied = self._pairs
        flat = matrices.reshape(*matrices.shape[:-2], len(self.block) ** 2)
        return flat.take(places, axis=-1) * are_tied

    def slopes(self, coefficients: Floats) -> Floats:
        """The population's coefficients as draws x predictors x a person's coefficients."""
        found = np.zeros((len(coefficients), self.predictors.shape[1], self.n_own))
        found[:, self.predictor, self.column] = coefficients[:, : len(self.column)]
        return found

    def stretch(self, widths: Floats, groups: Floats | None = None) -> Floats:
        """Draws x people x their coefficients: what their groups multiply the SDs by."""
        groups = self.groups if groups is None else groups
        return np.exp((widths[:, None] * groups) @ self.widened)
