"""The hierarchical regression: scores and groups inside the population, for every parameter."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fitwm.inference.gaussian import Gaussian
from fitwm.inference.gibbs import Regression
from fitwm.inference.hierarchy import Hierarchy, spread_of
from fitwm.inference.population import Draws, merged, predictive, regression_on, sample
from fitwm.models.contract import Floats
from fitwm.stats.regression.bayes_factors import bayes_factors, tail_probability

N_SWEEPS, N_CHAINS, ENOUGH_DRAWS = 750, 2, 250
THIN = 10  # effective draws of a person, under the regression


class Design(NamedTuple):
    """People x predictors, with the tested one first.

    Where a score is uncertain, `columns` holds its mean, `departures` holds plausible distances
    from that, and each of those adds `per_score` times itself.
    """

    columns: Floats
    per_score: Floats | None = None
    departures: Floats | None = None

    @property
    def covariance(self) -> Floats:
        known = np.atleast_2d(np.cov(self.columns.T, ddof=0))
        if self.per_score is None or self.departures is None:
            return known
        weighted = self.per_score * self.departures.var(axis=1, keepdims=True)
        return known + weighted.T @ self.per_score / len(weighted)


class Fit(NamedTuple):
    """The predictors were centred and scaled."""

    hierarchy: Hierarchy
    people: Sequence[int]
    design: Design
    model: Regression
    draws: Draws

    @property
    def freedom(self) -> int:
        return len(self.people) - self.model.design.shape[1]

    def slopes(self, column: int) -> Floats:
        """Draws x predictors."""
        return merged(self.draws.coefficients)[:, 1:, column]

    def correlations(self, column: int, n_tested: int = 1) -> Floats:
        """Draws x the first predictors: each one's r with the parameter, given the later ones."""
        spread = np.sqrt(np.diag(self.design.covariance))
        precision = np.linalg.inv(self.design.covariance / np.outer(spread, spread))
        left = np.linalg.inv(precision[:n_tested, :n_tested])
        slopes = self.slopes(column)[:, :n_tested]
        whole = (slopes @ left * slopes).sum(axis=1) + merged(self.draws.sds)[:, column] ** 2
        return slopes @ left / np.sqrt(np.outer(whole, np.diag(left)))

    def cells(self, column: int) -> dict[str, Any]:
        """For the table of links, per unit of the tested predictor."""
        slope, spread = self.slopes(column)[:, 0], np.sqrt(self.design.covariance[0, 0])
        prior_sd = self.model.prior_sd[1, column]
        centre = merged(self.draws.coefficients)[:, 0, column].mean()
        return {
            **dict(zip(("slope", "ci_low", "ci_high"), spread_of(slope / spread), strict=True)),
            **dict(
                zip(("r", "r_low", "r_high"), spread_of(self.correlations(column)), strict=True)
            ),
            **bayes_factors(slope[:, None], np.array([[prior_sd**2]]), self.freedom),
            "prior_sd": prior_sd / spread,
            "p": tail_probability(slope, self.freedom),
            "intercept": centre - slope.mean() / spread * self.design.columns[:, 0].mean(),
            "tau": merged(self.draws.sds)[:, column].mean(),
        }

    def thin_pools(self) -> dict[int, list[Gaussian]]:
        """The members with too few draws where their scores put them, and new references."""
        coefficients, found = merged(self.draws.coefficients)[::5], {}
        covariance = merged(self.draws.covariance).mean(axis=0, keepdims=True)
        for number, z in zip(self.people, self.model.design, strict=True):
            member = self.hierarchy.members[number]
            means = z @ coefficients
            own = predictive(means, covariance.repeat(len(means), axis=0))
            priors = [
                prior.at_least(block.reference.sd**2 / 2)
                for prior, block in zip(
                    self.hierarchy.for_blocks(member, own), member.blocks, strict=True
                )
            ]
            pairs = zip(member.blocks, priors, strict=True)
            if any(block.ess_under(prior) < min(THIN, block.ess / 4) for block, prior in pairs):
                found[number] = priors
        return found


def regress(
    hierarchy: Hierarchy, people: Sequence[int], design: Design, quick_seed: int | None = None
) -> Fit:
    """`people` numbers the members. With a `quick_seed` the run is short, for studies of power."""
    spread = np.sqrt(np.diag(design.covariance))
    standard = (design.columns - design.columns.mean(axis=0)) / spread
    model = regression_on(hierarchy.layout, len(people), standard)
    if design.per_score is not None and design.departures is not None:
        per_score = np.column_stack([np.zeros(len(people)), design.per_score / spread])
        model = model._replace(
            per_score=np.ascontiguousarray(per_score),
            scores=np.ascontiguousarray(design.departures),
        )
    length = (N_SWEEPS, N_CHAINS, ENOUGH_DRAWS) if quick_seed is None else (250, 1, 0)
    seed = [*hierarchy.seed, quick_seed or 0]
    draws = sample(hierarchy.cohort.subset(people), model, seed, *length)
    return Fit(hierarchy, people, design, model, draws)
