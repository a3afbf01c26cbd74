"""A population's evidence, by bridge sampling (Meng & Wong, 1996).

The bridge runs over the population's parameters. Each person is integrated out by importance
sampling, which is unbiased, so that its noise widens the error and moves nothing. At a draw from
the chains, the person's own draw is one of the particles (Andrieu, Doucet & Holenstein, 2010).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, softmax

from fitwm.design.hierarchy import Hierarchy
from fitwm.inference.gaussian import Gaussian
from fitwm.inference.population import Sampled
from fitwm.inference.sampler.chains import Chains
from fitwm.inference.sampler.diagnostics import effective_draws
from fitwm.inference.sampler.normal import Normal, dot, times
from fitwm.inference.sampler.particles import Particles
from fitwm.inference.sampler.population import CovariancePrior
from fitwm.inference.sampler.state import Draws
from fitwm.inference.sampler.unknowns import predict_values
from fitwm.models.contract import Floats

N_DRAWS = 256  # on each side of the bridge
PARTICLES = (4, 64)  # the fewest and the most
AT_ONCE = 2**22  # numbers in one array


class Evidence(NamedTuple):
    """`shares` add up to the cohort's log evidence, and `variances` to its Monte Carlo variance.

    A person's share is how well the others predict them, plus an equal part of the price of
    learning the population. `without` has, for each person, their prior given the others alone.
    """

    shares: Floats
    variances: Floats
    without: list[Gaussian]


def evidence_of(sampled: Sampled, effort: float = 1.0) -> Evidence:
    chains, every = sampled.chains, sampled.posterior.chains
    hierarchy, rng, (n_chains, length) = chains.hierarchy, chains.rng, every.people.shape[:2]
    # The first halves of the chains shape the proposal, and the second halves meet it.
    wanted = min(int(N_DRAWS * max(effort, 0.5)) // n_chains, length // 2)
    late = every.take(np.s_[:, np.linspace(length // 2, length - 1, wanted).astype(int)]).merged()
    coordinates = _Coordinates(hierarchy)
    proposal = _normal_through(coordinates.of(every.take(np.s_[:, : length // 2]).merged()))
    fresh = coordinates.draws(proposal.draw(rng, len(late.people)), late)
    # Each person's noise adds to the whole, so more of it calls for more particles.
    pilot = late.take(np.arange(2).repeat(8))
    noise = _by_person(chains, pilot, PARTICLES[0], True).reshape(2, 8, -1).var(axis=1, ddof=1)
    n_particles = int(np.clip(noise.mean(axis=0).sum() * PARTICLES[0] / 1.5, *PARTICLES))
    people = _by_person(chains, late, n_particles, True)
    ratios = [
        np.nan_to_num(
            own.sum(axis=1)
            + coordinates.log_prior(draws)
            - proposal.log_density(coordinates.of(draws)),
            nan=-np.inf,
            neginf=-np.inf,
        )
        for draws, own in ((late, people), (fresh, _by_person(chains, fresh, n_particles, False)))
    ]
    log_evidence, variance = _bridge(ratios[0].reshape(n_chains, -1), ratios[1])
    shares = np.log(len(people)) - logsumexp(-people, axis=0)
    shares += (log_evidence - shares.sum()) / len(shares)
    variances = np.full(len(shares), variance / len(shares))
    for check in filter(None, sampled.checks):
        shares, variances = shares + check.miss, variances + check.variance
    return Evidence(shares, variances, _priors(late, hierarchy, softmax(-people, axis=0)))


def _by_person(chains: Chains, draws: Draws, n_particles: int, has_own: bool) -> Floats:
    """Draws x people: the log of each one's likelihood, averaged over the population."""
    hierarchy, rng, size = chains.hierarchy, chains.rng, chains.hierarchy.n_own
    if not size:
        return chains.log_lik(draws.seen(hierarchy))
    step = max(AT_ONCE // (hierarchy.n_people * (size + hierarchy.n_shared + 8) ** 2), 8)
    if len(draws.people) > step:
        parts = (draws.take(np.s_[k : k + step]) for k in range(0, len(draws.people), step))
        return np.vstack([_by_person(chains, part, n_particles, has_own) for part in parts])
    particles, logs = (
        Particles(hierarchy, draws, chains.sites.given(draws, hierarchy), chains.earlier),
        [],
    )
    for number in range(0, n_particles, PARTICLES[0]):
        x = particles.draw(rng, PARTICLES[0])
        if has_own and not number:
            x[0] = draws.people
        logs.append(particles.log_lik(chains.log_lik, x) + particles.log_ratios(x))
    return logsumexp(np.concatenate(logs), axis=0) - np.log(len(logs) * PARTICLES[0])


def _bridge(at_posterior: Floats, at_proposal: Floats) -> tuple[float, float]:
    """From logs of the posterior over the proposal, the first by chain. Also gives the variance."""
    from scipy.optimize import brentq

    def terms(log_evidence: float) -> tuple[Floats, Floats]:
        return expit(log_evidence - at_posterior), expit(at_proposal - log_evidence)

    def imbalance(log_evidence: float) -> float:
        first, second = terms(log_evidence)
        return first.mean() - second.mean()

    known = np.r_[at_posterior.ravel(), at_proposal[np.isfinite(at_proposal)]]
    found = brentq(imbalance, known.min() - 50, known.max() + 50)
    first, second = terms(found)
    sizes = min(effective_draws(first[..., None])[0], first.size), second.size
    return found, float(
        sum(own.var() / own.mean() ** 2 / n for own, n in zip((first, second), sizes, strict=True))
    )


def _normal_through(x: Floats) -> Gaussian:
    """Correlations are shrunk by what is likely to be chance (Schäfer & Strimmer, 2005)."""
    sd = x.std(axis=0) + 1e-12
    z = (x - x.mean(axis=0)) / sd
    correlations, identity = z.T @ z / len(z), np.eye(len(sd))
    chance = 3 * (len(sd) ** 2 - len(sd)) / len(z)  # as if a third of the draws were effective
    shrinkage = min(chance / (((correlations - identity) ** 2).sum() + 1e-12), 1) / 2
    return Gaussian(
        x.mean(axis=0), (correlations + shrinkage * (identity - correlations)) * np.outer(sd, sd)
    )


class _Coordinates:
    """The population's parameters on the whole real line.

    A covariance is given by the logs of its Cholesky factor's diagonal, and by the inverse
    hyperbolic sines of the other entries, each over its row's diagonal.
    """

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy, unknowns = hierarchy, hierarchy.unknowns
        self.rows, self.columns = np.nonzero(np.tril(hierarchy.may_correlate, -1))
        self.is_unknown = np.isnan(
            np.empty((hierarchy.n_people, 0)) if unknowns is None else unknowns.values
        )

    def _factor(self, draws: Draws) -> tuple[Floats, Floats]:
        factor = np.linalg.cholesky(draws.covariance)
        diagonal = np.diagonal(factor, axis1=1, axis2=2)
        return np.log(diagonal), np.arcsinh(
            factor[:, self.rows, self.columns] / diagonal[:, self.rows]
        )

    def of(self, draws: Draws) -> Floats:
        return np.hstack(
            [
                draws.coefficients,
                *self._factor(draws),
                draws.widths,
                draws.values[:, self.is_unknown],
            ]
        )

    def draws(self, x: Floats, like: Draws) -> Draws:
        size = like.covariance.shape[1]
        sizes = like.coefficients.shape[1], size, len(self.rows), like.widths.shape[1]
        coefficients, logs, others, widths, unknown = np.split(x, np.cumsum(sizes), axis=1)
        factor, values = np.tile(np.eye(size), (len(x), 1, 1)), like.values.copy()
        factor[:, self.rows, self.columns], values[:, self.is_unknown] = np.sinh(others), unknown
        factor *= np.exp(logs)[..., None]
        return like._replace(
            coefficients=coefficients, covariance=factor @ factor.mT, widths=widths, values=values
        )

    def log_prior(self, draws: Draws) -> Floats:
        hierarchy, prior = self.hierarchy, CovariancePrior(self.hierarchy)
        precisions, (logs, others) = draws.prior_precisions(hierarchy), self._factor(draws)
        squares = precisions * (draws.coefficients - hierarchy.mean) ** 2
        found = (np.log(precisions / (2 * np.pi)) - squares).sum(axis=1) / 2
        found -= (draws.widths**2 + np.log(2 * np.pi)).sum(axis=1) / 2
        if len(prior.size):
            stretch = (
                logs @ (prior.size + 1)
                + np.log(np.cosh(others)).sum(axis=1)
                + len(prior.size) * np.log(2)
            )
            found += prior.log_density(draws.covariance) + stretch
        if hierarchy.unknowns is not None:  # given the known values, which every model shares
            means, precision = predict_values(draws.values, hierarchy.unknowns)
            both = self.is_unknown[:, :, None] & self.is_unknown[:, None]
            normal = Normal.of(np.where(both, precision[:, None], np.eye(precision.shape[1])))
            z = times(normal.root, (draws.values - means) @ precision * self.is_unknown)
            found -= (dot(z, z) / 2 + normal.log_volume).sum(
                axis=1
            ) + self.is_unknown.sum() * np.log(2 * np.pi) / 2
        return found


def _priors(draws: Draws, hierarchy: Hierarchy, weights: Floats) -> list[Gaussian]:
    """Over what the likelihood sees. `weights` are draws x people, and take each person out."""
    means = draws._replace(people=np.broadcast_to(draws.means(hierarchy), draws.people.shape))
    n, found = hierarchy.n_own, list[Gaussian]()
    covariance, stretch = hierarchy.for_people(draws.covariance), hierarchy.stretch(draws.widths)
    if len(hierarchy.items):  # held-out trials are not scored under crossed effects
        return found
    for person, (x, own) in enumerate(
        zip(means.seen(hierarchy).swapaxes(0, 1), weights.T, strict=True)
    ):
        spread = np.cov(x, rowvar=False, aweights=own + 1 / len(own) ** 2).reshape(x.shape[1], -1)
        spread[:n, :n] += np.einsum(
            "d,di,dij,dj->ij", own, stretch[:, person], covariance, stretch[:, person]
        )
        found.append(Gaussian(own @ x, spread))
    return found
