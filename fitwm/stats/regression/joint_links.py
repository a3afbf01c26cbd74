"""Links between two fits of the same people, from one population over both tasks' parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitwm.design.design import Design
from fitwm.errors import InputError
from fitwm.inference.posterior import spread_of
from fitwm.inference.sampler.population import FREEDOM
from fitwm.models.contract import Floats
from fitwm.stats.regression.bayes_factors import bayes_factors, matching_variance, tail_probability
from fitwm.stats.regression.estimates import Estimates, note
from fitwm.stats.regression.hierarchical_links import CORRELATION, FEWEST_LINKED, SLOPE, Link
from fitwm.stats.regression.outcomes import ALIKE, Outcome
from fitwm.stats.variants import Variant, sample_again
from fitwm.tasks.registry import TASKS

PRIOR_DRAWS = 20_000
FEWEST_ALIKE = 10  # trials that two fits must share before they count as the same data


def refuse_same_trials(one: Variant, other: Variant) -> None:
    """The noise of shared trials would pass for a link."""
    first, second = one.results.data, other.results.data
    if first.task != second.task:
        return
    outcome = TASKS[first.task].outcome
    mine, theirs = (own.table[["participant", "row", outcome]].dropna() for own in (first, second))
    both = mine.merge(theirs, on=["participant", "row"])
    if len(both) >= FEWEST_ALIKE and np.allclose(both[f"{outcome}_x"], both[f"{outcome}_y"]):
        raise InputError(
            "The two fits rest on the same trials, so one cannot be the other's scores. Give --wmc "
            "a fit of another task or session."
        )


@dataclass(frozen=True, eq=False)
class Joint:
    """Both read the same posterior."""

    mine: Estimates
    theirs: Estimates

    @classmethod
    def of(cls, parts: Sequence[tuple[Variant, Design]]) -> Joint:
        # In an order of their own, so that exchanging the fits changes no draw.
        posterior = sample_again(sorted(parts, key=lambda part: part[1].units[0].digest))
        return cls(*(Estimates(design, posterior) for _, design in parts))

    def link(self, outcome: Outcome, score: Outcome) -> Link:
        mine, theirs, posterior = self.mine, self.theirs, self.mine.posterior
        both = (
            outcome.people
            & score.people
            & {*mine.design.people.index}
            & {*theirs.design.people.index}
        )
        cells = {"scale": mine.scale(outcome.quantity), "n": len(both)}
        if len(both) < FEWEST_LINKED:
            return Link(cells | {"note": "too few people have both"})
        y, x = mine.loadings(outcome.quantity), theirs.loadings(score.quantity)
        shared, of_y, of_x = (posterior.covariance(*pair) for pair in ((y, x), (y, y), (x, x)))
        if not shared.any():
            return Link(cells | {"note": "there are too many coefficients for this to be free"})
        r, notes = (
            shared / np.sqrt(of_y * of_x),
            [outcome.note, score.note, *mine.problems, *theirs.problems],
        )
        cells["p"] = tail_probability(z := np.arctanh(r), len(both) - 2)
        prior = matching_variance(np.arctanh(self._prior_r(y.mean(axis=0), x.mean(axis=0))))
        cells |= bayes_factors(z[:, None], np.array([[prior]]), len(both) - 2)
        if not (outcome.differs(of_y) and score.differs(of_x)):
            return Link(cells | {"note": note(f"{ALIKE} or in the score", *notes)})
        slope = shared / of_x
        cells |= zip((*SLOPE, *CORRELATION), (*spread_of(slope), *spread_of(r)), strict=True)
        intercept = mine.mean(outcome.quantity) - slope * theirs.mean(score.quantity)
        cells |= {"intercept": intercept.mean(), "tau": np.sqrt(of_y * (1 - r**2)).mean()}
        return Link(cells | {"note": note(*notes)}, r)

    def _prior_r(self, y: Floats, x: Floats) -> Floats:
        used = np.flatnonzero((y != 0) | (x != 0))
        own = self.mine.posterior.layout.hierarchy.variance_of[used]
        prior = self._prior[:, own[:, None], own] * (
            (own[:, None] != own) | np.eye(len(own), dtype=bool)
        )
        y, x = y[used], x[used]
        return prior @ x @ y / np.sqrt((prior @ x @ x) * (prior @ y @ y))

    @cached_property
    def _prior(self) -> Floats:
        """Draws of the covariance over the hierarchy's variances (Huang & Wand, 2013)."""
        from scipy.stats import invwishart  # slow to import

        hierarchy, rng = self.mine.posterior.layout.hierarchy, np.random.default_rng(0)
        found = np.zeros((PRIOR_DRAWS, *hierarchy.may_correlate.shape))
        for block in np.unique(hierarchy.block):
            size = len(own := np.flatnonzero(hierarchy.block == block))
            draws = invwishart.rvs(FREEDOM + size - 1, np.eye(size), PRIOR_DRAWS, rng)
            found[:, own[:, None], own] = draws.reshape(-1, size, size)
        scales = np.abs(rng.normal(0, hierarchy.scale, (PRIOR_DRAWS, len(hierarchy.scale))))
        return found * scales[:, hierarchy.term, None] * scales[:, None, hierarchy.term]
