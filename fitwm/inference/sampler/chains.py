"""The chains: their start, their warm-up, and sweeps until they agree."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fitwm.design.hierarchy import Hierarchy
from fitwm.inference.sampler import population
from fitwm.inference.sampler.diagnostics import diagnose
from fitwm.inference.sampler.particles import Earlier
from fitwm.inference.sampler.people import People
from fitwm.inference.sampler.sites import Sites, curvature_at
from fitwm.inference.sampler.state import Draws, LogLikelihood, State
from fitwm.inference.sampler.swelling import Swelling
from fitwm.inference.sampler.together import Together
from fitwm.inference.sampler.unknowns import draw_values, first_values
from fitwm.models.contract import Floats

WARM_UP = (10, 15, 30)  # sweeps, after each of which the sites are fitted again
ACCEPTANCE = 0.55  # that the steps' sizes are tuned to
LEANING = 0.35  # the share of a person's posterior precision that the population gives
KEPT = 128  # draws of a chain, or up to twice that; a longer one is thinned
AIMED_DRAWS, PASSING_DRAWS = 200, 100
PASSING_R_HAT, UNSETTLED_R_HAT = 1.05, 1.3
MOST_SWEEPS = 8192

Move = Callable[[np.random.Generator, State, Floats], tuple[State, np.ndarray]]


def chains_for(n_people: int) -> int:
    """In a small cohort, more chains cost next to nothing."""
    return 8 if n_people <= 60 else 4


class Sample(NamedTuple):
    """`draws` are chains x draws. `r_hat` and `ess` are the worst of the population's."""

    draws: Draws
    r_hat: float
    ess: float

    @property
    def has_converged(self) -> bool:
        return self.r_hat <= PASSING_R_HAT and self.ess >= PASSING_DRAWS


class Chains:
    """`start` is what the likelihood sees, for each chain. It must be possible for everyone."""

    def __init__(
        self, hierarchy: Hierarchy, log_lik: LogLikelihood, start: Floats, rng: np.random.Generator
    ) -> None:
        self.hierarchy, self.rng, self.prior = (
            hierarchy,
            rng,
            population.CovariancePrior(hierarchy),
        )
        self.draws = _first_draws(hierarchy, start, rng)
        for _ in range(3):
            self.draws = self._draw_population(self.draws)
        self.own_sizes, self.sizes = np.full((hierarchy.n_people, 1), 0.5), dict[str, Any]()
        self.curvature: Any = None
        self.use(log_lik)

    def use(self, log_lik: LogLikelihood) -> None:
        """Go on under this likelihood."""
        self.log_lik, self.state = log_lik, State.at(self.draws, self.hierarchy, log_lik)
        if not np.isfinite(self.state.log_lik).all():
            raise ArithmeticError("the model gives some responses no probability at all")
        self._run: tuple[list[Draws], int, int] = [], 1, 0  # draws, their thinning, and sweeps
        self._fit_sites([self.state])

    def _draw_population(self, draws: Draws) -> Draws:
        hierarchy, rng = self.hierarchy, self.rng
        if hierarchy.unknowns is not None:
            draws = draw_values(rng, draws, hierarchy)
        if hierarchy.n_own:
            draws = population.draw_coefficients(rng, draws, hierarchy)
        if len(hierarchy.widened):
            draws = population.draw_widths(rng, draws, hierarchy)
        if len(hierarchy.block):
            draws = population.draw_covariance(rng, draws, hierarchy, self.prior)
        return draws

    def _fit_sites(self, states: list[State]) -> None:
        hierarchy, n_own = self.hierarchy, self.hierarchy.n_own
        x = np.concatenate([state.draws.seen(hierarchy) for state in states[-8:]])
        # A pass costs a slope for each coefficient, and a sweep costs four.
        n_passes = max(min(len(states) // x.shape[2], 4), 1)
        steps = np.maximum(x.std(axis=0) / 2, np.where(hierarchy.is_stepped, 0.5, 1e-2))
        found = curvature_at(
            states[:: -max(len(states) // n_passes, 1)][:n_passes], steps, hierarchy, self.log_lik
        )
        self.curvature = found if self.curvature is None else (2 * found + self.curvature) / 3
        middle = np.mean([state.draws.seen(hierarchy) for state in states], axis=(0, 1))
        slopes = np.mean([state.slopes for state in states], axis=(0, 1))
        self.sites = Sites.through(self.curvature, middle, slopes, n_own)
        recent = Draws.in_turn([state.draws for state in states]).merged()
        self.earlier = Earlier.of(
            recent.people, self.sites.own + states[-1].draws.precisions(hierarchy).mean(axis=0)
        )
        self.moves = dict(self._joint_moves(recent.covariance)) if self._leans(states[-1]) else {}

    def _joint_moves(self, covariances: Floats) -> Iterator[tuple[str, Move]]:
        """A capacity's rungs make its moves rough, which must not hold back the others."""
        hierarchy, log_lik, sites = self.hierarchy, self.log_lik, self.sites
        stepped, n_own = hierarchy.is_stepped, hierarchy.n_own
        if not stepped.all():
            yield "shift", (together := Together(hierarchy, log_lik, sites, ~stepped)).shift
            if len(together.ways.rows):
                yield "stretch", together.stretch
        if not stepped[:n_own].all():
            yield "swell", Swelling(hierarchy, log_lik, sites, ~stepped, covariances)
        if stepped.any():
            yield "shift all", Together(hierarchy, log_lik, sites, stepped | True).shift
            yield "slide rungs", Together(hierarchy, log_lik, sites, stepped).slide
        if stepped[:n_own].any():  # within a rung the likelihood is flat, whatever the sites say
            flat = Sites(*(0 * part for part in sites))
            yield "swell rungs", Swelling(hierarchy, log_lik, flat, stepped, covariances)

    def _leans(self, state: State) -> bool:
        """Whether people lean on the population enough that they must move together with it."""
        if self.hierarchy.n_shared or self.hierarchy.is_stepped.any():
            return True
        given = self.sites.given(state.draws, self.hierarchy)
        shares = (given.normal.root.mT @ given.normal.root * given.population).sum(axis=-1)
        return bool(shares.mean(axis=1).max() > LEANING)

    def _sweeps(self, n: int, adapts: bool = False) -> Iterator[State]:
        hierarchy, rng, state = self.hierarchy, self.rng, self.state

        def varied(size: Floats, *shape: int) -> Floats:
            """Now and then a short step, for places that are steeper than the sites."""
            return np.minimum(
                size * rng.choice([0.02, 0.3, 0.7, 1.0, 1.2, 1.5], (len(state.log_lik), *shape, 1)),
                1,
            )

        def tuned(size: Floats, taken: np.ndarray) -> Floats:
            return np.minimum(size * np.exp(adapts * (taken.mean(axis=0) - ACCEPTANCE) / 2), 2)

        for _ in range(n):
            with np.errstate(all="ignore"):
                if hierarchy.n_own:
                    people = People(
                        hierarchy, self.log_lik, self.sites.given(state.draws, hierarchy)
                    )
                    state = people.jump(rng, state, self.earlier)
                    state, taken = people.step(
                        rng, state, varied(self.own_sizes, hierarchy.n_people)
                    )
                    self.own_sizes = tuned(self.own_sizes, taken[..., None])
                state = state._replace(draws=self._draw_population(state.draws))
                for name, move in self.moves.items():
                    state, taken = move(rng, state, varied(size := self.sizes.get(name, 0.3)))
                    self.sizes[name] = tuned(size, taken)
            self.state, self.draws = state, state.draws
            yield state

    def warm_up(self, *windows: int) -> Draws:
        """Gives the later half of the last window."""
        for n in windows or WARM_UP:
            states = list(self._sweeps(n, adapts=True))[n // 2 :]
            self._fit_sites(states)
        return Draws.in_turn([state.draws for state in states])

    def explore(self, n: int, log_lik: LogLikelihood) -> Floats:
        """What this likelihood would see in n draws from a wider population.

        Draws from the fitted population alone would only confirm it.
        """
        hierarchy, rng = self.hierarchy, self.rng
        draws = self.draws.take(np.arange(n) % len(self.draws.people))
        wider = np.diag(hierarchy.scale[hierarchy.term] ** 2) * rng.random((n, 1, 1))
        shared, coefficients = draws.shared(hierarchy), draws.coefficients.copy()
        coefficients[:, len(hierarchy.column) :] += (
            3 * shared.std(axis=0) * rng.standard_normal(shared.shape)
        )
        draws = draws._replace(covariance=1.2 * draws.covariance + wider, coefficients=coefficients)
        state = State.at(draws, hierarchy, log_lik)
        people = People(hierarchy, log_lik, self.sites.given(draws, hierarchy))
        with np.errstate(all="ignore"):
            for _ in range(8 if hierarchy.n_own else 0):
                state = people.jump(rng, state, self.earlier)
                state = people.step(rng, state, np.minimum(self.own_sizes, 1))[0]
        return state.draws.seen(hierarchy)

    def sample(self, effort: float = 1.0, patience: float = 1.0) -> Sample:
        """Run on until the chains agree and enough draws are effective.

        They get this share of the most sweeps. After an eighth of those, it is enough to pass. A
        second call goes on from the first.
        """
        (kept, thin, spent), fewest = self._run, int(KEPT * max(effort, 0.5))
        aimed_draws, most = max(AIMED_DRAWS * effort, PASSING_DRAWS), MOST_SWEEPS * max(effort, 1)
        while True:
            n = thin * (fewest // 4 if kept else fewest)
            for number, state in enumerate(self._sweeps(n), 1):
                if not number % thin:
                    kept.append(state.draws._replace(people=state.draws.people.astype(np.float32)))
            draws, spent = Draws.in_turn(kept), spent + n
            r_hat, ess = diagnose(watched(draws, self.hierarchy))
            found = Sample(draws, float(r_hat.max()), float(ess.min()))
            is_enough = found.ess >= aimed_draws or spent >= most / 8
            if len(kept) >= 2 * fewest:
                kept, thin = kept[1::2], 2 * thin
                if found.r_hat > UNSETTLED_R_HAT:  # the warm-up was too short
                    self.warm_up(thin * fewest // 8)
                    kept = []
            self._run = kept, thin, spent
            if (found.has_converged and is_enough) or spent >= most * patience:
                return found


def watched(draws: Draws, hierarchy: Hierarchy) -> Floats:
    """The coefficients other than items, the SDs, and the groups' effects on those."""
    coefficients = np.delete(draws.coefficients, len(hierarchy.column) + hierarchy.items, axis=2)
    variances = np.diagonal(draws.covariance, axis1=2, axis2=3)
    return np.concatenate([coefficients, variances, draws.widths], axis=2)


def _first_draws(hierarchy: Hierarchy, start: Floats, rng: np.random.Generator) -> Draws:
    n, n_own, unknowns = len(start), hierarchy.n_own, hierarchy.unknowns
    coefficients = np.tile(hierarchy.mean, (n, 1))
    coefficients[:, len(hierarchy.column) :] = start[..., n_own:].mean(axis=1)
    # Items that all start at 0 would hold their SD there.
    items = len(hierarchy.column) + hierarchy.items
    spread = hierarchy.scale[hierarchy.term[hierarchy.variance_of[n_own + hierarchy.items]]]
    coefficients[:, items] += spread / 4 * rng.standard_normal((n, len(items)))
    values = np.empty((hierarchy.n_people, 0)) if unknowns is None else first_values(unknowns)
    return Draws(
        start[..., :n_own],
        coefficients,
        np.tile(np.diag(hierarchy.scale[hierarchy.term] ** 2), (n, 1, 1)),
        np.zeros((n, len(hierarchy.widened))),
        np.tile(values, (n, 1, 1)),
        np.empty((n, 0)),
    )
