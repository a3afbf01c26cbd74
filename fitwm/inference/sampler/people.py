"""Moves of each person, given the population. Each is accepted or refused on its own."""

import numpy as np

from fitwm.design.hierarchy import Hierarchy
from fitwm.inference.sampler.normal import dot, times
from fitwm.inference.sampler.particles import Earlier, Particles
from fitwm.inference.sampler.sites import Given
from fitwm.inference.sampler.state import LogLikelihood, State, accepted, either
from fitwm.models.contract import Floats

N_PARTICLES = 4


class People:
    def __init__(self, hierarchy: Hierarchy, log_lik: LogLikelihood, given: Given) -> None:
        self.hierarchy, self.log_lik, self.given = hierarchy, log_lik, given

    def _posterior(self, state: State) -> tuple[Floats, Floats]:
        """Its log, and the slope of that."""
        pull = times(self.given.population, apart := state.draws.people - self.given.means)
        return state.log_lik - dot(apart, pull) / 2, state.slopes[..., : pull.shape[2]] - pull

    def _at(self, state: State, people: Floats) -> State:
        return State.at(state.draws._replace(people=people), self.hierarchy, self.log_lik)

    def jump(self, rng: np.random.Generator, state: State, earlier: Earlier) -> State:
        """To one of a few particles, or nowhere, by their weights (Andrieu et al., 2010)."""
        particles = Particles(self.hierarchy, state.draws, self.given, earlier)
        x = np.concatenate([state.draws.people[None], particles.draw(rng, N_PARTICLES)])
        log_lik = np.concatenate([state.log_lik[None], particles.log_lik(self.log_lik, x[1:])])
        chosen = np.fmax(
            log_lik + particles.log_ratios(x) + rng.gumbel(size=log_lik.shape), -np.inf
        ).argmax(axis=0)
        return self._at(state, np.take_along_axis(x, chosen[None, ..., None], axis=0)[0])

    def step(
        self, rng: np.random.Generator, state: State, size: Floats
    ) -> tuple[State, np.ndarray]:
        """Up the slope, which still works where there are too many dimensions to jump in."""
        (height, slope), normal = self._posterior(state), self.given.normal
        step, forth = normal.langevin(rng, slope, size)
        new = self._at(state, state.draws.people + step)
        new_height, new_slope = self._posterior(new)
        back = normal.way_back(self.given.precision, step, new_slope, size)
        taken = accepted(rng, new_height - height + back - forth)
        return _updated(state, new, taken), taken


def _updated(old: State, new: State, taken: np.ndarray) -> State:
    people = either(taken, new.draws.people, old.draws.people)
    others = (either(taken, a, b) for a, b in zip(new[1:], old[1:], strict=True))
    return State(old.draws._replace(people=people), *others)
