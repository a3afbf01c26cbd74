"""A move of each term's SDs, in which everyone keeps their place in their own posterior.

Where the data say something about each person but not much, neither holding the people nor holding
their z-scores lets an SD go far. So the SDs take several steps as if the sites were right, which
integrates the people out. The likelihood then accepts or refuses the whole way (Liu, 2001).
"""

from collections.abc import Callable

import numpy as np

from fitwm.design.hierarchy import Hierarchy
from fitwm.inference.sampler.normal import Normal, diagonal_of, dot, times
from fitwm.inference.sampler.population import CovariancePrior
from fitwm.inference.sampler.sites import FIRM, Given, Sites
from fitwm.inference.sampler.state import Draws, LogLikelihood, State, accepted, either
from fitwm.models.contract import Floats

MOST_STEPS = 6


class Swelling:
    """`earlier` covariances say how far to step, and which of the `loose` terms are least sure."""

    def __init__(
        self,
        hierarchy: Hierarchy,
        log_lik: LogLikelihood,
        sites: Sites,
        loose: np.ndarray,
        earlier: Floats,
    ) -> None:
        self.hierarchy, self.log_lik, self.sites = hierarchy, log_lik, sites
        self.prior, self.loose = CovariancePrior(hierarchy), loose[: hierarchy.n_own]
        variances = hierarchy.variance_of[: hierarchy.n_own][self.loose]
        self.of_term = self.prior.of_term[:, np.unique(hierarchy.term[variances])]
        sds = self._sds(earlier)
        # The more coefficients a term has, the shorter are its steps with the people held.
        unsure = (np.log(sds).var(axis=0) + 1e-3) * self.of_term[variances].sum(axis=0)
        unsure = np.sqrt(unsure)
        self.reach, self.chances = 2.5 * sds.std(axis=0), unsure / unsure.sum()
        self.n_steps = int(min(np.ceil(2 / self.chances.max()), MOST_STEPS))

    def _sds(self, covariance: Floats) -> Floats:
        logs = np.log(np.diagonal(covariance, axis1=1, axis2=2)) / 2
        return np.exp(logs @ self.of_term / self.of_term.sum(axis=0))

    def __call__(
        self, rng: np.random.Generator, state: State, size: Floats
    ) -> tuple[State, np.ndarray]:
        draws, hierarchy, sites = state.draws, self.hierarchy, self.sites
        old = sites.given(draws, hierarchy, self.loose)
        marginal, sds = self._marginal(draws, old), self._sds(draws.covariance)
        height = marginal(factors := np.ones(sds.shape))
        terms = rng.choice(len(self.chances), (self.n_steps, len(sds), 1), p=self.chances)
        # Steps in the SD itself, unlike those in its log, soon come back from near 0.
        steps = size * self.reach / sds * rng.standard_normal(terms.shape)
        for step in steps * (terms == np.arange(sds.shape[1])):
            tried = marginal(wider := np.abs(factors + step))
            taken = accepted(rng, tried - height)
            factors, height = either(taken, wider, factors), either(taken, tried, height)
        each = np.exp(np.log(factors) @ self.of_term.T)
        draws = draws._replace(covariance=draws.covariance * each[:, None] * each[..., None])
        new = sites.given(draws, hierarchy, self.loose)
        z = times(old.normal.root, times(old.precision, draws.people - old.centre))
        people = np.where(self.loose, new.centre + new.normal.spread(z), draws.people)
        moved = State.at(draws._replace(people=people), hierarchy, self.log_lik)
        before, after = (own.log_lik - self._site(own.draws.people, old) for own in (state, moved))
        taken = accepted(rng, (after - before).sum(axis=1))
        return state.updated(moved, taken), taken

    def _site(self, x: Floats, given: Given) -> Floats:
        return dot(x, given.pull - times(self.sites.own, x) / 2)

    def _marginal(self, draws: Draws, given: Given) -> Callable[[Floats], Floats]:
        """The log posterior of factors on the terms' SDs, if the sites were right."""
        hierarchy, prior = self.hierarchy, self.prior
        variance_of = hierarchy.variance_of[: hierarchy.n_own]
        diagonal = diagonal_of(np.linalg.inv(draws.covariance))
        # People are measured from where they are, so that those who are held add nothing.
        own, means = self.sites.own + np.diag(FIRM * ~self.loose), given.means - draws.people
        slopes = given.pull - times(self.sites.own, draws.people)
        counts = prior.freedom + hierarchy.n_people * np.bincount(
            variance_of, None, len(prior.size)
        )

        def height(factors: Floats) -> Floats:
            narrowing = np.exp(-(logs := np.log(factors) @ self.of_term.T))
            each = narrowing[:, None, variance_of]
            population = given.population * each[..., None] * each[..., None, :]
            normal, pull = Normal.of(own + population), times(population, means)
            z = times(normal.root, slopes + pull)
            people = ((dot(z, z) - dot(means, pull)) / 2 + normal.log_volume).sum(axis=1)
            scales = np.log(prior.rate(diagonal * narrowing**2)) @ prior.shape
            return people - logs @ counts - scales - np.log(factors).sum(axis=1)

        return height
