"""A normal curve through each person's likelihood, where the chains have been."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fitwm.design.hierarchy import Hierarchy
from fitwm.inference.sampler.normal import Normal, times
from fitwm.inference.sampler.state import Draws, LogLikelihood, State, finite
from fitwm.models.contract import Floats

FIRM = 1e8  # a curvature at which nothing moves


class Sites(NamedTuple):
    """The slope of a person's log-likelihood on their own coefficients is about

        pull - own @ their coefficients - cross @ the shared ones.

    `shared` is the curvature in the shared coefficients, summed over people.
    """

    pull: Floats
    own: Floats
    cross: Floats
    shared: Floats

    @classmethod
    def through(cls, curvature: Floats, x: Floats, slopes: Floats, n_own: int) -> Sites:
        """With the mean slope that was seen, at the mean place. No direction may curve upward."""
        scale = np.sqrt(np.abs(np.diagonal(curvature, axis1=1, axis2=2)) + 1e-3)[..., None]
        values, axes = np.linalg.eigh((curvature + curvature.mT) / 2 / scale / scale.mT)
        curvature = (scale * axes * values.clip(0)[:, None]) @ (scale * axes).mT
        own, shared = curvature[:, :n_own], curvature[:, n_own:, n_own:].sum(axis=0)
        pull = slopes[:, :n_own] + times(own, x)
        return cls(pull, own[..., :n_own].copy(), own[..., n_own:].copy(), shared)

    def given(self, draws: Draws, hierarchy: Hierarchy, loose: Any = True) -> Given:
        """People's coefficients that are not `loose` are held where they are."""
        means, population = draws.means(hierarchy), draws.precisions(hierarchy)
        firm = np.where(loose, 0, FIRM) + np.zeros(hierarchy.n_own)
        precision = self.own + np.diag(firm) + population
        normal = Normal.of(precision)
        pull = self.pull
        if hierarchy.n_shared:
            pull = pull - np.einsum("nks,cs->cnk", self.cross, draws.shared(hierarchy))
        centre = normal.solve(pull + times(population, means) + firm * draws.people)
        return Given(means, population, precision, normal, centre, pull)


class Given(NamedTuple):
    """Each person's prior in a given population, and their posterior if the site were right."""

    means: Floats
    population: Floats
    precision: Floats
    normal: Normal
    centre: Floats
    pull: Floats  # the site's, at the shared coefficients


def curvature_at(
    states: Sequence[State], steps: Floats, hierarchy: Hierarchy, log_lik: LogLikelihood
) -> Floats:
    """People x coefficients x coefficients: the mean fall of the slopes over these steps.

    The steps are as wide as the posterior, so that a kink counts as a curve. Fitting a curve to the
    chains' own draws would fail in many dimensions.
    """
    total = np.zeros((*steps.shape, steps.shape[1]))
    for state in states:
        x = state.draws.seen(hierarchy)
        sides = np.resize([1.0, -1.0], (len(x), 1))
        for k in range(x.shape[2]):
            moved = x.copy()
            moved[..., k] += sides * steps[:, k]
            falls = (state.slopes - log_lik.with_slopes(moved)[1]) / (sides * steps[:, k])[
                ..., None
            ]
            total[:, k] += finite(falls).mean(axis=0)
    return total / len(states)
