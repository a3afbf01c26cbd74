"""Moves of each person, given the population. Each is accepted or refused on its own."""

import numpy as np

from fitwm.design.hierarchy import Hierarchy
from fitwm.inference.sampler.normal import dot, draw_t, log_t, times
from fitwm.inference.sampler.sites import Given
from fitwm.inference.sampler.state import LogLikelihood, State, accepted, either
from fitwm.models.contract import Floats


class People:
    def __init__(self, hierarchy: Hierarchy, log_lik: LogLikelihood, given: Given) -> None:
        self.hierarchy, self.log_lik, self.given = hierarchy, log_lik, given

    def _posterior(self, state: State) -> tuple[Floats, Floats]:
        """Its log, and the slope of that."""
        pull = times(self.given.population, apart := state.draws.people - self.given.means)
        return state.log_lik - dot(apart, pull) / 2, state.slopes[..., : pull.shape[2]] - pull

    def _at(self, state: State, people: Floats) -> State:
        return State.at(state.draws._replace(people=people), self.hierarchy, self.log_lik)

    def jump(self, rng: np.random.Generator, state: State, earlier: Floats) -> State:
        """To anywhere that the site allows. Or else by the difference of two `earlier` draws,
        which reaches a second peak and follows a ridge (ter Braak & Vrugt, 2008)."""
        old, (*_, precision, normal, centre, _) = state.draws.people, self.given
        z, is_free = draw_t(rng, old.shape), rng.random(old.shape[:2]) < 2 / 3
        pair = earlier[
            rng.integers(len(earlier), size=(2, *old.shape[:2])), np.arange(old.shape[1])
        ]
        difference = (pair[0] - pair[1]) * rng.choice(
            [1.0, 1 / np.sqrt(z.shape[2])], (len(z), 1, 1)
        )
        new = self._at(state, either(is_free, centre + normal.spread(z), old + difference))
        back = is_free * (log_t(times(normal.root, times(precision, old - centre))) - log_t(z))
        log_odds = self._posterior(new)[0] - self._posterior(state)[0] + back
        return _updated(state, new, accepted(rng, log_odds))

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
