"""The normal-normal hierarchy by quadrature, without the package's code."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp


def hierarchy(means, error, prior_sd, design=None, slope_sds=()):
    """People's observed `means` have this standard error, and their SD has a half-t prior.

    The coefficients are normal round 0. Returns the log evidence, the grid of SDs with its
    posterior weights, and the coefficients' posterior means and covariances at each.
    """
    design = np.ones((len(means), 1)) if design is None else design
    prior = np.diag(np.r_[prior_sd, slope_sds] ** 2)
    sds = np.linspace(0, 1.5, 1501)[1:] - 0.0005
    log_joint, centres, covariances = [], [], []
    for sd in sds:
        variance = sd**2 + error**2
        covariance = np.linalg.inv(np.linalg.inv(prior) + design.T @ design / variance)
        centre = covariance @ design.T @ means / variance
        log_lik = (
            stats.norm.logpdf(means, 0, variance**0.5).sum()
            + centre @ design.T @ means / variance / 2
        )
        log_lik += np.log(np.linalg.det(covariance) / np.linalg.det(prior)) / 2
        log_joint.append(log_lik + np.log(2 * 0.001 * stats.t.pdf(sd, 4, scale=prior_sd / 2)))
        centres.append(centre)
        covariances.append(covariance)
    total = logsumexp(log_joint)
    return total, sds, np.exp(np.array(log_joint) - total), np.array(centres), np.array(covariances)


def coefficient(fitted, index):
    """Its posterior mean and SD."""
    _, _, weights, centres, covariances = fitted
    mean = weights @ centres[:, index]
    return mean, np.sqrt(weights @ (covariances[:, index, index] + (centres[:, index] - mean) ** 2))
