"""Evidence for an effect against none, from draws under the model that has it (Savage-Dickey).

The Bayes factor is the prior density at no effect over the posterior density there. The posterior
is taken to be a t distribution with the draws' mean and covariance, since few draws fall near 0
when an effect is clear.
"""

import numpy as np
from scipy.special import gammaln, stdtr

from fitwm.models.contract import Floats

WIDTHS = {"bf10": 1.0, "bf10_narrow": 0.5, "bf10_wide": 2.0}
NEAREST = 0.05  # the share of draws from which a density at 0 is estimated


def bayes_factors(draws: Floats, prior: Floats, freedom: float) -> dict[str, float]:
    """`draws` is draws x contrasts, whose prior is normal round 0 with this covariance.

    `freedom` is the number of people less the number of coefficients.
    """
    variances, axes = np.linalg.eigh(prior)
    distinct = variances > 1e-9 * variances.max()
    z = draws @ axes[:, distinct] / np.sqrt(variances[distinct])
    left, axes = np.linalg.eigh(np.atleast_2d(np.cov(z.T)))
    mean, size = z.mean(axis=0) @ axes, len(left)
    # Where the data say little, the posterior is as normal as its prior.
    tails = max(freedom, 3) / max(1 - left.mean(), 1e-3) ** 2
    log_at_zero = gammaln((tails + size) / 2) - gammaln(tails / 2) - np.log(left).sum() / 2
    log_at_zero -= size / 2 * np.log(tails / 2 - 1)
    log_at_zero -= (tails + size) / 2 * np.log1p((mean**2 / left).sum() / (tails - 2))
    logs = {n: _log_reweighted(mean, np.minimum(left, 1), width) for n, width in WIDTHS.items()}
    return {name: float(np.exp(min(log - log_at_zero, 700))) for name, log in logs.items()}


def matching_variance(prior_draws: Floats) -> float:
    """That of the normal prior round 0 which is as dense there as these draws are."""
    return float((2 * np.quantile(np.abs(prior_draws), NEAREST) / NEAREST) ** 2 / (2 * np.pi))


def _log_reweighted(mean: Floats, variances: Floats, width: float) -> float:
    """The posterior mean of (a prior of this width) / (the standard normal), axis by axis."""
    change = width**-2 - 1
    stretch = 1 + change * variances
    return float(-(np.log(width**2 * stretch) + change * mean**2 / stretch).sum() / 2)


def tail_probability(draws: Floats, freedom: float) -> float:
    """Twice the posterior probability of the rarer sign. A t extends it past the last draws."""
    rarer = min((draws > 0).sum(), (draws < 0).sum())
    if rarer >= 20:
        return 2 * rarer / len(draws)
    freedom = max(freedom, 3)
    t = abs(draws.mean()) / draws.std() * np.sqrt(freedom / (freedom - 2))
    return float(min(2 * stdtr(freedom, -t), 40 / len(draws)))
