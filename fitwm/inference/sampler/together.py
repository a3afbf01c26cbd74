"""Moves of the population that take the people along.

Where the data say little about each person, the people hold the population in place and the
population holds them, so that moving each in turn would crawl.
"""

from typing import NamedTuple

import numpy as np

from fitwm.design.hierarchy import Hierarchy
from fitwm.inference.sampler.normal import Normal, diagonal_of, dot, times
from fitwm.inference.sampler.population import FREEDOM, CovariancePrior, summed, summed_curvature
from fitwm.inference.sampler.sites import FIRM, Sites
from fitwm.inference.sampler.state import LogLikelihood, State, accepted
from fitwm.models.contract import Floats

LET_GO = 2  # in one of so many shifts


class Together:
    """Only the coefficients that are `loose` move, among those that the likelihood sees."""

    def __init__(
        self, hierarchy: Hierarchy, log_lik: LogLikelihood, sites: Sites, loose: np.ndarray
    ) -> None:
        self.hierarchy, self.log_lik, self.sites, self.loose = hierarchy, log_lik, sites, loose
        self.prior, self.ways = CovariancePrior(hierarchy), _ways(hierarchy, loose)

    def shift(
        self, rng: np.random.Generator, state: State, size: Floats
    ) -> tuple[State, np.ndarray]:
        """The coefficients. Each person follows as far as their site lets them."""
        hierarchy, sites, draws = self.hierarchy, self.sites, state.draws
        n_own, n = hierarchy.n_own, len(hierarchy.column)
        predictors, population = draws.predictors(hierarchy), draws.precisions(hierarchy)
        own = sites.own + np.diag(FIRM * ~self.loose[:n_own])
        root = Normal.of(own + population).root
        covariance, prior = root.mT @ root, draws.prior_precisions(hierarchy)
        follows, yields = covariance @ population, covariance @ sites.cross
        precision = np.zeros((*prior.shape, prior.shape[1]))
        precision[:, :n, :n] += summed_curvature(hierarchy, predictors, follows.mT @ own)
        if hierarchy.n_shared:
            mixed = np.einsum("cnq,cnks->cqks", predictors, population @ yields)
            precision[:, n:, :n] = mixed[:, hierarchy.predictor, hierarchy.column].mT
            precision[:, :n, n:] = precision[:, n:, :n].mT
            flat = sites.cross.reshape(-1, hierarchy.n_shared)
            precision[:, n:, n:] += sites.shared - flat.T @ yields.reshape(len(yields), *flat.shape)
        # Beyond a bound the likelihood is flat, so now and then one shared value is let go further.
        credit, which = (
            np.ones(prior.shape),
            rng.integers(LET_GO * hierarchy.n_shared + 1, size=len(prior)),
        )
        credit[:, n:] -= (which[:, None] == np.arange(hierarchy.n_shared)) * (
            1 - 0.01 ** rng.random((len(prior), 1))
        )
        precision *= credit[..., None] * credit[:, None]
        precision += prior[..., None] * np.eye(prior.shape[1])
        moves = np.r_[np.ones(n, bool), self.loose[n_own:]]
        precision = np.where(np.outer(moves, moves), precision, np.eye(len(moves)))

        def posterior(state: State) -> tuple[Floats, Floats]:
            away = state.draws.coefficients - hierarchy.mean
            pull = times(population, apart := state.draws.people - state.draws.means(hierarchy))
            height = (state.log_lik - dot(apart, pull) / 2).sum(axis=1) - dot(
                away, prior * away
            ) / 2
            slopes = state.slopes[..., :n_own] - pull
            on_means = summed(hierarchy, predictors, pull + times(follows.mT, slopes))
            on_shared = (state.slopes[..., n_own:] - times(yields.mT, slopes)).sum(axis=1)
            return height, moves * (np.hstack([on_means, on_shared]) - prior * away)

        normal, (height, slope) = Normal.of(precision), posterior(state)
        step, forth = normal.langevin(rng, slope, size)
        people = draws.people + times(follows, predictors @ hierarchy.slopes(step))
        people -= times(yields, (moves * step)[:, None, n:])
        moved = draws._replace(people=people, coefficients=draws.coefficients + moves * step)
        new = State.at(moved, hierarchy, self.log_lik)
        new_height, new_slope = posterior(new)
        back = normal.way_back(precision, step, new_slope, size)
        taken = accepted(rng, new_height - height + back - forth)
        return state.updated(new, taken), taken

    def slide(
        self, rng: np.random.Generator, state: State, size: Floats
    ) -> tuple[State, np.ndarray]:
        """One coefficient, blindly, with everyone rigidly attached. Rungs have no slopes."""
        hierarchy, draws = self.hierarchy, state.draws
        moving = np.flatnonzero(np.r_[self.loose[hierarchy.column], self.loose[hierarchy.n_own :]])
        step, n = np.zeros(draws.coefficients.shape), len(size)
        step[range(n), rng.choice(moving, n)] = size[:, 0] * rng.standard_normal(n)
        moved = draws._replace(coefficients=draws.coefficients + step * hierarchy.sd)
        moved = moved._replace(
            people=draws.people + moved.means(hierarchy) - draws.means(hierarchy)
        )
        new, prior = State.at(moved, hierarchy, self.log_lik), draws.prior_precisions(hierarchy)
        before, after = (
            dot(prior, (own.coefficients - hierarchy.mean) ** 2) for own in (draws, moved)
        )
        taken = accepted(rng, (new.log_lik - state.log_lik).sum(axis=1) + (before - after) / 2)
        return state.updated(new, taken), taken

    def stretch(
        self, rng: np.random.Generator, state: State, size: Floats
    ) -> tuple[State, np.ndarray]:
        """The covariance, and the groups' SDs. Everyone keeps their z-scores."""
        hierarchy, draws, ways = self.hierarchy, state.draws, self.ways
        means, (height, slope, precision) = draws.means(hierarchy), self._on_stretches(state)
        step, forth = Normal.of(precision).langevin(rng, slope, size)
        change, identity = np.zeros_like(draws.covariance), np.eye(draws.covariance.shape[1])
        change[:, ways.rows, ways.columns] = step[:, : len(ways.rows)]
        # Turning between two half stretches, so that the opposite step undoes it exactly.
        half = np.exp(np.diagonal(change, axis1=1, axis2=2) / 2)[..., None]
        turn = np.tril(change, -1) / 2
        matrix = half * np.linalg.solve(identity - turn, identity + turn) * half.mT
        widths = draws.widths.copy()
        widths[:, ways.widths] += step[:, len(ways.rows) :]
        z = (draws.people - means) / hierarchy.stretch(draws.widths)
        coefficients, items = draws.coefficients.copy(), hierarchy.items
        kind = hierarchy.variance_of[hierarchy.n_own + items]
        coefficients[:, len(hierarchy.column) + items] *= matrix[:, kind, kind]
        moved = draws._replace(
            people=means + z @ hierarchy.for_people(matrix).mT * hierarchy.stretch(widths),
            coefficients=coefficients,
            covariance=matrix @ draws.covariance @ matrix.mT,
            widths=widths,
        )
        new = State.at(moved, hierarchy, self.log_lik)
        new_height, new_slope, precision = self._on_stretches(new)
        back = Normal.of(precision).way_back(precision, step, new_slope, size)
        taken = accepted(rng, new_height - height + back - forth)
        return state.updated(new, taken), taken

    def _on_stretches(self, state: State) -> tuple[Floats, Floats, Floats]:
        """The log posterior given the z-scores, with its slope and about its curvature."""
        hierarchy, prior, ways, draws = self.hierarchy, self.prior, self.ways, state.draws
        n_own, (rows, columns) = hierarchy.n_own, (ways.rows, ways.columns)
        covariance, precision = draws.covariance, np.linalg.inv(draws.covariance)
        volume = np.log(np.diagonal(np.linalg.cholesky(covariance), axis1=1, axis2=2))
        height = (
            state.log_lik.sum(axis=1) + prior.log_density(covariance) + volume @ (prior.size + 1)
        )
        height -= dot(draws.widths, draws.widths) / 2
        # The prior's part is that of a few more people, less what its uncertain scales give back.
        shape, rate = prior.shape, prior.rate(diagonal_of(precision))
        scales, is_sd = 2 * FREEDOM * (shape / rate) @ prior.of_term.T, rows == columns
        slope = (precision * scales[:, None])[:, rows, columns] - (
            freedom := prior.freedom[rows] * is_sd
        )
        gives = freedom[:, None] * prior.of_term[rows]
        curvature = prior.freedom[rows] * _pairs(precision, covariance, rows, columns)
        curvature += np.diag(freedom) - gives / shape @ gives.T
        stretch, apart = hierarchy.stretch(draws.widths), draws.people - draws.means(hierarchy)
        slopes = state.slopes[..., :n_own]
        slope += ((slopes * stretch).mT @ (apart / stretch))[:, ways.to, ways.of] @ ways.ties
        own = _pairs(
            self.sites.own.sum(axis=0)[None], hierarchy.for_people(covariance), ways.to, ways.of
        )
        curvature += ways.ties.T @ own @ ways.ties
        items = draws.shared(hierarchy)[:, None] * ways.items
        slope += times(items, state.slopes[..., n_own:].sum(axis=1))
        curvature += items @ self.sites.shared @ items.mT
        groups, widened = hierarchy.groups[:, ways.widths], hierarchy.widened[ways.widths]
        on_widths = ((slopes * apart) @ widened.T * groups).sum(axis=1) - draws.widths[
            :, ways.widths
        ]
        firmness = np.diagonal(self.sites.own, axis1=1, axis2=2) * apart**2 @ widened.T
        diagonal = np.hstack([0 * slope, 1 + (firmness * groups**2).sum(axis=1)])
        whole = diagonal[..., None] * np.eye(diagonal.shape[1])
        whole[:, : len(rows), : len(rows)] = curvature
        return height, np.hstack([slope, on_widths]), whole


def _pairs(left: Floats, right: Floats, rows: np.ndarray, columns: np.ndarray) -> Floats:
    """These entries of a Kronecker product."""
    return left[:, rows[:, None], rows] * right[:, columns[:, None], columns]


class _Ways(NamedTuple):
    """The entries of the matrix that stretches the covariance, and what each of them moves.

    rows, columns  Over the variances.
    to, of         Over a person's coefficients; `ties` says which of the above each of these is.
    items          Entries x shared coefficients.
    widths         The groups' effects that move too.
    """

    rows: np.ndarray
    columns: np.ndarray
    to: np.ndarray
    of: np.ndarray
    ties: Floats
    items: Floats
    widths: np.ndarray


def _ways(hierarchy: Hierarchy, loose: np.ndarray) -> _Ways:
    variance, n_own = hierarchy.variance_of, hierarchy.n_own
    moves = np.isin(np.arange(len(hierarchy.block)), variance[loose])
    rows, columns = np.nonzero(np.tril(hierarchy.may_correlate) & moves[:, None])
    to, of = np.nonzero(
        np.tril(hierarchy.for_people(hierarchy.may_correlate)) & loose[:n_own, None]
    )
    ties = (variance[to, None] == rows) & (variance[of, None] == columns)
    items = (rows[:, None] == variance[n_own:]) & (rows == columns)[:, None]
    widths = np.flatnonzero(hierarchy.widened @ loose[:n_own])
    return _Ways(rows, columns, to, of, 1.0 * ties, 1.0 * items, widths)
