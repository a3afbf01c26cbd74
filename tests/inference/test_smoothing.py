"""Smoothed pools stand in for likelihoods, so they must not add information of their own."""

from types import SimpleNamespace

import numpy as np
import pytest

from fitwm.inference.evidence import _marginals
from fitwm.inference.gaussian import Gaussian
from fitwm.inference.population import Layout, gather
from fitwm.inference.posterior import Pool
from fitwm.inference.smoothing import smooth
from fitwm.models.parameters import Parameter

N_PEOPLE, N_DRAWS = 100, 2000


@pytest.mark.parametrize("size", [2, 6])
def test_a_parameter_that_no_response_bears_on_favours_no_population(size):
    rng, columns = np.random.default_rng(0), [f"x{k}" for k in range(size)]
    prior, exact = Gaussian(np.zeros(size), np.eye(size)), SimpleNamespace(is_readout=np.zeros(1))
    people = []
    for centre in rng.normal(size=(N_PEOPLE, size - 1)):
        x = prior.draw(rng, N_DRAWS)
        log_lik = -((x[:, 1:] - centre) ** 2).sum(axis=1) / 4
        density = N_DRAWS * np.exp(prior.log_density(x))
        pool = Pool.empty(columns)._replace(x=x, log_lik=log_lik, density=density)
        people.append([smooth(pool, exact, prior)])
    axes = [Parameter("x", "", 0.0, (-9, 9)).axis] * size
    cohort = gather(people, [[list(range(size))]] * N_PEOPLE, Layout(columns, axes, None, ""))

    means, narrow = np.zeros((13, size)), np.tile(np.eye(size), (13, 1, 1))
    means[:, 0], narrow[:, 0, 0] = np.linspace(-1.5, 1.5, 13), 0.01
    gains = _marginals(cohort.sites, means, narrow, rng).sum(axis=1)
    gains -= sum(block.log_evidence for [block] in people)
    assert gains.max() < 5
    assert gains.min() > -10
