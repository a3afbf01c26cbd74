"""Simulation-based calibration (Talts, Betancourt, Simpson, Vehtari & Gelman, 2018).

If a cohort is drawn from the prior and its fit is right, the truth is as likely to have any rank
among the posterior's draws as any other.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from fitwm.design.layout import Layout
from fitwm.design.names import is_slope
from fitwm.inference.posterior import ENDS, Posterior
from fitwm.inference.sampler.population import FREEDOM, CovariancePrior
from fitwm.inference.sampler.state import Draws
from fitwm.models.contract import Floats

RANK_COLUMNS = ["model", "cohort", "parameter", "level", "rank", "converged"]
CALIBRATION_COLUMNS = ["model", "parameter", "level", "n_cohorts", "mean_rank", "coverage", "p"]


def population_from_prior(layout: Layout, rng: np.random.Generator) -> Posterior:
    """One population, as a posterior with a single draw."""
    hierarchy, prior = layout.hierarchy, CovariancePrior(layout.hierarchy)
    scales = 2 * FREEDOM * rng.gamma(0.5, hierarchy.scale**2)[hierarchy.term]
    covariance = np.zeros((len(scales), len(scales)))
    for block in np.unique(hierarchy.block):
        own = np.flatnonzero(hierarchy.block == block)
        wishart = stats.invwishart(prior.freedom[own[0]], np.diag(scales[own]))
        covariance[np.ix_(own, own)] = wishart.rvs(random_state=rng)
    sd = hierarchy.sd.copy()
    items = hierarchy.variance_of[hierarchy.n_own + hierarchy.items]
    sd[len(hierarchy.column) + hierarchy.items] = np.sqrt(np.diag(covariance)[items])
    parts = {
        "coefficients": rng.normal(hierarchy.mean, sd),
        "covariance": covariance,
        "widths": rng.standard_normal(len(hierarchy.widened)),
    }
    return Posterior(layout, Draws(*(parts.get(f, np.empty(0))[None, None] for f in Draws._fields)))


def ranks(
    truth: Posterior,
    first_person: Mapping[str, Any],
    fitted: Posterior,
    rng: np.random.Generator,
) -> Iterator[tuple[str, str, float]]:
    """Each quantity's name, with the share of draws below the truth for its mean, SD and a person.

    One person stands for the cohort, so that the ranks are independent.
    """

    def rank(draws: Floats, true: Any) -> float:
        """Ties, as at a rung or a bound, are broken at random."""
        is_tied = np.isclose(draws, true, rtol=1e-9, atol=0)
        below = np.sum((draws < true) & ~is_tied)
        return float((below + rng.random() * (is_tied.sum() + 1)) / (len(draws) + 1))

    [design] = fitted.layout.designs
    for quantity, _ in fitted.quantities(design):
        name, axis = quantity.name(), design.spec.axes[quantity.parameter]
        yield name, "mean", rank(fitted.mean(quantity), truth.mean(quantity))
        if (sd := fitted.sd(quantity)).any():
            yield name, "sd", rank(sd, truth.sd(quantity))
            if not np.isnan(true := first_person.get(name, np.nan)):
                own = fitted.people(quantity)[:, 0]
                yield name, "person", rank(own if is_slope(name) else axis.value(own), true)


def summarise_ranks(table: pd.DataFrame) -> pd.DataFrame:
    """`p` is that of a Kolmogorov-Smirnov test of even ranks."""
    rows = [
        [*names, len(own), own.mean(), own.between(*ENDS).mean(), stats.kstest(own, "uniform")[1]]
        for names, own in table.groupby(CALIBRATION_COLUMNS[:3], sort=False)["rank"]
    ]
    return pd.DataFrame(rows, columns=CALIBRATION_COLUMNS)
