"""A move of each term's SDs, in which everyone keeps their place in their own posterior.

Where the data say something about each person but not much, neither holding the people nor holding
their z-scores lets an SD go far. So the SDs take several steps as if the sites were right, which
integrates the people out. The likelihood then accepts or refuses the whole way (Liu, 2001).
"""

import numpy as np

from fitwm.design.hierarchy import Hierarchy
from fitwm.inference.sampler.normal import Normal, dot, times
from fitwm.inference.sampler.population import CovariancePrior
from fitwm.inference.sampler.sites import Given, Sites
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
        self.prior, self.loose = CovariancePrior.of(hierarchy), loose[: hierarchy.n_own]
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
        draws, hierarchy = state.draws, self.hierarchy
        height, old = self._marginal(draws)
        new = old
        for terms in rng.choice(len(self.chances), (self.n_steps, len(height)), p=self.chances):
            # Steps in the SD itself, unlike those in its log, soon come back from near 0.
            sd = self._sds(draws.covariance)[range(len(terms)), terms]
            factor = np.abs(1 + size[:, 0] * self.reach[terms] / sd * rng.standard_normal(len(sd)))
            factors = factor[:, None] ** self.of_term.T[terms]
            covariance = draws.covariance * factors[:, None] * factors[..., None]
            tried, given = self._marginal(draws._replace(covariance=covariance))
            taken = accepted(rng, tried - height)
            draws = draws._replace(covariance=either(taken, covariance, draws.covariance))
            centre, root = (
                either(taken, given.centre, new.centre),
                either(taken, given.normal.root, new.normal.root),
            )
            height, new = (
                either(taken, tried, height),
                new._replace(centre=centre, normal=Normal(root)),
            )
        z = times(old.normal.root, times(old.precision, draws.people - old.centre))
        people = np.where(self.loose, new.centre + new.normal.spread(z), draws.people)
        moved = State.at(draws._replace(people=people), hierarchy, self.log_lik)
        before, after = (own.log_lik - self._site(own.draws.people, old) for own in (state, moved))
        taken = accepted(rng, (after - before).sum(axis=1))
        return state.updated(moved, taken), taken

    def _site(self, x: Floats, given: Given) -> Floats:
        return dot(x, given.pull - times(self.sites.own, x) / 2)

    def _marginal(self, draws: Draws) -> tuple[Floats, Given]:
        """The log posterior of the terms' SDs, if the sites were right."""
        given, covariance = self.sites.given(draws, self.hierarchy, self.loose), draws.covariance
        apart, volume = (
            given.centre - given.means,
            given.normal.log_volume - Normal.of(given.population).log_volume,
        )
        people = (
            self._site(given.centre, given)
            - dot(apart, times(given.population, apart)) / 2
            + volume
        )
        stretch = np.log(np.diagonal(covariance, axis1=1, axis2=2)) @ (self.prior.size + 1) / 2
        log_prior = (
            self.prior.log_density(covariance) + stretch - np.log(self._sds(covariance)).sum(axis=1)
        )
        return people.sum(axis=1) + log_prior, given
