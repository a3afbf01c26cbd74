"""Random-effects model selection (Stephan et al., 2009; Rigoux et al., 2014).

People may differ in which model they follow. The models' frequencies in the population have a
flat Dirichlet prior, and their posterior is found by variational Bayes.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from fitwm.models.contract import Floats


class Selection(NamedTuple):
    alpha: Floats
    frequency: Floats
    exceedance: Floats
    protected_exceedance: Floats


def select_models(log_evidence: Floats) -> Selection:
    """`log_evidence` is people x models."""
    evidence = log_evidence - log_evidence.max(axis=1, keepdims=True)
    n_models = evidence.shape[1]
    alpha = np.ones(n_models)
    for _ in range(10_000):
        membership = special.softmax(evidence + special.digamma(alpha), axis=1)
        previous, alpha = alpha, 1 + membership.sum(axis=0)
        if np.abs(alpha - previous).max() < 1e-9:
            break

    # With alpha updated last, the free energy's terms in E[log frequency] cancel.
    frequencies_differ = (
        (membership * evidence + special.entr(membership)).sum()
        + special.gammaln(alpha).sum()
        - special.gammaln(alpha.sum())
        + special.gammaln(n_models)
    )
    frequencies_equal = (special.logsumexp(evidence, axis=1) - np.log(n_models)).sum()
    omnibus_risk = special.expit(frequencies_equal - frequencies_differ)
    exceedance = exceedance_probabilities(alpha)
    protected = (1 - omnibus_risk) * exceedance + omnibus_risk / n_models
    return Selection(alpha, alpha / alpha.sum(), exceedance, protected)


def exceedance_probabilities(alpha: Floats) -> Floats:
    """P(each share of a Dirichlet is the largest), as an integral over the largest gamma draw."""
    ends = special.gammaincinv(alpha.max(), 1e-15), special.gammainccinv(alpha.max(), 1e-15)
    x = np.geomspace(*ends, 1000)[:, None]
    log_below = np.log(special.gammainc(alpha, x))
    log_density = alpha * np.log(x) - x - special.gammaln(alpha)
    mass = np.exp(log_density + log_below.sum(axis=1, keepdims=True) - log_below).sum(axis=0)
    return mass / mass.sum()
