"""The population's prior, and its draws given the people, which need no likelihood.

Each block of the covariance is inverse Wishart, round scales that are themselves uncertain. Every
SD is then half-t, and a correlation is a little likelier near 0 (Huang & Wand, 2013).
"""

import numpy as np
from scipy.special import gammaln

from fitwm.design.hierarchy import Hierarchy
from fitwm.inference.sampler.normal import Normal, diagonal_of, dot, times
from fitwm.inference.sampler.state import Draws, accepted
from fitwm.models.contract import Floats

FREEDOM = 4.0  # of the half-t


class CovariancePrior:
    """By variance: its block's size and its place there. By term: which variances it has."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        same, self.scale = hierarchy.may_correlate, hierarchy.scale
        self.size, self.place = same.sum(axis=1), np.tril(same, -1).sum(axis=1)
        self.of_term = 1.0 * (hierarchy.term[:, None] == np.arange(len(self.scale)))
        self.freedom = FREEDOM + self.size - 1
        self.shape = (1 + self.freedom @ self.of_term) / 2
        wishart = self.freedom / 2 * np.log(FREEDOM) - gammaln((self.freedom - self.place) / 2)
        self._constant = (wishart - self.place / 2 * np.log(np.pi)).sum()
        self._constant += (gammaln(self.shape) - gammaln(0.5) - np.log(self.scale)).sum()

    def rate(self, diagonal: Floats) -> Floats:
        """Given the precision's diagonal, each term's scale has a gamma of this and `shape`."""
        return self.scale**-2 + FREEDOM * diagonal @ self.of_term

    def log_density(self, covariance: Floats) -> Floats:
        root = Normal.of(covariance).root
        volume = np.log(diagonal_of(root)) @ (self.freedom + self.size + 1)
        return self._constant + volume - np.log(self.rate((root**2).sum(axis=1))) @ self.shape


def summed(hierarchy: Hierarchy, predictors: Floats, by_person: Floats) -> Floats:
    """From slopes on each person's mean, to those on the population's coefficients."""
    return (predictors.mT @ by_person)[:, hierarchy.predictor, hierarchy.column]


def summed_curvature(hierarchy: Hierarchy, predictors: Floats, by_person: Floats) -> Floats:
    """Likewise for curvatures, of which there may be one for all."""
    (n_chains, n_people, size), k = predictors.shape, hierarchy.n_own
    pairs = (predictors[..., None] * predictors[..., None, :]).reshape(n_chains, n_people, -1)
    pairs = pairs if by_person.shape[1] > 1 else pairs.sum(axis=1, keepdims=True)
    found = pairs.mT @ by_person.reshape(*by_person.shape[:2], k * k)
    predictor, column = hierarchy.predictor, hierarchy.column
    return found[:, predictor[:, None] * size + predictor, column[:, None] * k + column]


def draw_coefficients(rng: np.random.Generator, draws: Draws, hierarchy: Hierarchy) -> Draws:
    n, predictors, precisions = (
        len(hierarchy.column),
        draws.predictors(hierarchy),
        draws.precisions(hierarchy),
    )
    prior = hierarchy.sd[:n] ** -2.0
    normal = Normal.of(summed_curvature(hierarchy, predictors, precisions) + np.diag(prior))
    pull = (
        summed(hierarchy, predictors, times(precisions, draws.people)) + prior * hierarchy.mean[:n]
    )
    return draws._replace(coefficients=np.hstack([normal.draw(rng, pull), draws.shared(hierarchy)]))


def draw_covariance(
    rng: np.random.Generator, draws: Draws, hierarchy: Hierarchy, prior: CovariancePrior
) -> Draws:
    """All the blocks at once, by Bartlett's decomposition."""
    (n_chains, size, _), n_own = draws.covariance.shape, hierarchy.n_own
    apart = (draws.people - draws.means(hierarchy)) / hierarchy.stretch(draws.widths)
    uses = 1.0 * (hierarchy.variance_of[:, None] == np.arange(size))
    scatter = uses[:n_own].T @ (apart.mT @ apart * hierarchy.for_people(hierarchy.may_correlate))
    rate = prior.rate(diagonal_of(np.linalg.inv(draws.covariance)))
    diagonal = 2 * FREEDOM * rng.gamma(prior.shape, 1 / rate) @ prior.of_term.T
    diagonal += draws.shared(hierarchy) ** 2 @ uses[n_own:]
    scatter = scatter @ uses[:n_own] + diagonal[..., None] * np.eye(size)
    counts = hierarchy.n_people * uses[:n_own].sum(axis=0) + uses[n_own:].sum(axis=0)
    squares = rng.chisquare(prior.freedom + counts - prior.place, (n_chains, size))
    bartlett = rng.standard_normal(scatter.shape) * np.tril(hierarchy.may_correlate, -1)
    bartlett += np.sqrt(squares)[..., None] * np.eye(size)
    root = np.linalg.solve(bartlett, np.linalg.cholesky(scatter).mT)
    return draws._replace(covariance=root.mT @ root * hierarchy.may_correlate)


def draw_widths(rng: np.random.Generator, draws: Draws, hierarchy: Hierarchy) -> Draws:
    """The groups' effects on the log SDs, each with a standard normal prior."""
    apart = draws.people - draws.means(hierarchy)
    precision = hierarchy.for_people(np.linalg.inv(draws.covariance))
    (groups, widened), identity = (
        (hierarchy.groups, hierarchy.widened),
        np.eye(len(hierarchy.widened)),
    )
    information = 2 * (groups.T @ groups) * (widened @ widened.T) + identity
    normal = Normal.of(information)

    def posterior(widths: Floats) -> tuple[Floats, Floats]:
        z = apart / (stretch := hierarchy.stretch(widths))
        squares = z @ precision * z
        height = -(squares / 2 + np.log(stretch)).sum(axis=(1, 2)) - dot(widths, widths) / 2
        return height, ((squares - 1) @ widened.T * groups).sum(axis=1) - widths

    (height, slope), size = posterior(draws.widths), rng.uniform(0.05, 0.8)
    step, forth = normal.langevin(rng, slope, size)
    new_height, new_slope = posterior(draws.widths + step)
    taken = accepted(
        rng, new_height - height + normal.way_back(information, step, new_slope, size) - forth
    )
    return draws._replace(widths=draws.widths + taken[:, None] * step)
