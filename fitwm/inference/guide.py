"""Proposals for a costly likelihood, fitted to a smooth surface through its values so far.

A few effective draws say little about a posterior's shape, and the heights of all the draws say
much. The surface only chooses where to look: no weight depends on it.
"""

import numpy as np

from fitwm.inference.gaussian import Gaussian
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.noise import standardised
from fitwm.inference.proposal import Proposal, fit_proposal
from fitwm.inference.surface import Surface, good_points
from fitwm.models.contract import Floats

N_TRIED, N_STEPS = 1000, 3


def guided(
    likelihood: Likelihood,
    x: Floats,
    log_lik: Floats,
    variances: Floats,
    prior: Gaussian,
    start: Proposal,
    rng: np.random.Generator,
) -> Proposal:
    chosen = good_points(log_lik + prior.log_density(x), rng)
    surface = Surface(standardised(likelihood, x[chosen]), log_lik[chosen], variances[chosen])

    def height(x: Floats) -> Floats:
        return surface(standardised(likelihood, x)) + prior.log_density(x)

    proposal, used = start, Proposal.of([prior]).times(0.3)
    tried = used.draw(rng, int(0.3 * N_TRIED))
    heights = height(tried)
    for _ in range(N_STEPS):
        more, used = proposal.draw(rng, N_TRIED), used.joined(proposal)
        tried, heights = np.r_[tried, more], np.r_[heights, height(more)]
        proposal = fit_proposal(tried, heights - np.log(used.density(tried)))
    return proposal
