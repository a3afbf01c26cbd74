"""Each move must leave the posterior as it is, however wrong the sites are (Geweke, 2004).

Thousands of chains each get a cohort of their own, drawn from the prior, and start at its truth.
That is a draw from their posterior, so no move may change the mean of any statistic.
"""

import numpy as np
import pytest
from scipy import stats

from fitwm.design.hierarchy import Hierarchy
from fitwm.inference.sampler import population
from fitwm.inference.sampler.particles import Earlier
from fitwm.inference.sampler.people import People
from fitwm.inference.sampler.sites import Sites
from fitwm.inference.sampler.state import Draws, State
from fitwm.inference.sampler.swelling import Swelling
from fitwm.inference.sampler.together import Together

N, GROUPS, NOISE = 6000, np.array([[-0.5], [-0.5], [0.5]]), 0.5
# Two correlated coefficients and one alone; then one that is shared, and two items.
HIERARCHY = Hierarchy(
    predictors=np.column_stack([np.ones(3), GROUPS]),
    column=np.array([0, 1, 2, 0]),
    predictor=np.array([0, 0, 0, 1]),
    mean=np.zeros(7),
    sd=np.ones(7),
    variance_of=np.array([0, 1, 2, -1, 3, 3]),
    block=np.array([0, 0, 1, 2]),
    term=np.arange(4),
    scale=np.full(4, 0.5),
    groups=GROUPS,
    widened=np.array([[1.0, 0, 0]]),
    is_stepped=np.zeros(6, bool),
)
MIXING = np.eye(6)[:3] + 0.5 * np.eye(6)[3:]  # what the responses see of those


class Logistic:
    def __init__(self, responses):
        self.responses = responses

    def with_slopes(self, x):
        z = (np.tile(self.responses, (len(x) // N, 1, 1)) - x @ MIXING.T) / NOISE
        return stats.logistic.logpdf(z).sum(axis=2), np.tanh(z / 2) / NOISE @ MIXING

    def __call__(self, x):
        return self.with_slopes(x)[0]


@pytest.fixture(scope="module")
def start():
    rng, covariance = np.random.default_rng(0), np.zeros((N, 4, 4))
    root = np.sqrt(8 / stats.invgamma.rvs(0.5, scale=4, size=(N, 2), random_state=rng))
    covariance[:, :2, :2] = (
        stats.invwishart.rvs(5, np.eye(2), N, rng) * root[:, None] * root[..., None]
    )
    covariance[:, [2, 3], [2, 3]] = (0.5 * rng.standard_t(4, (N, 2))) ** 2
    coefficients, widths = rng.normal(size=(N, 7)), rng.normal(size=(N, 1))
    coefficients[:, 5:] *= covariance[:, 3, 3, None] ** 0.5
    people = rng.normal(size=(N, 3, 3)) @ np.linalg.cholesky(covariance[:, :3, :3]).mT
    people[..., 0] = people[..., 0] * np.exp(widths * GROUPS.T) + coefficients[:, [3]] * GROUPS.T
    people += coefficients[:, None, :3]
    draws = Draws(people, coefficients, covariance, widths, np.empty((N, 3, 0)), np.empty((N, 0)))
    log_lik = Logistic(draws.seen(HIERARCHY) @ MIXING.T + NOISE * rng.logistic(size=people.shape))
    return State.at(draws, HIERARCHY, log_lik), log_lik


def statistics(state):
    draws, variances = state.draws, np.diagonal(state.draws.covariance, axis1=1, axis2=2)
    apart = (draws.people - draws.means(HIERARCHY)) / HIERARCHY.stretch(draws.widths)
    correlation = draws.covariance[:, 0, 1] / np.sqrt(variances[:, 0] * variances[:, 1])
    squares = (apart**2).mean(axis=1) / variances[:, :3]
    parts = np.abs(draws.coefficients), np.log(variances), correlation**2, draws.widths**2, squares
    return np.column_stack([*parts, state.log_lik.sum(axis=1)])


def moves(log_lik, loose, firmness):
    curvature = np.tile(firmness * MIXING.T @ MIXING / NOISE**2, (3, 1, 1))
    sites, size = (
        Sites.through(curvature, np.full((3, 6), 0.3), np.zeros((3, 6)), 3),
        np.full((N, 1), 0.5),
    )
    together, prior = (
        Together(HIERARCHY, log_lik, sites, loose),
        population.CovariancePrior(HIERARCHY),
    )
    some = np.random.default_rng(1).normal(0.5, 1, (50, 3, 3))
    swelling = Swelling(
        HIERARCHY, log_lik, sites, loose, np.eye(4) * np.linspace(0.01, 1, 9)[:, None, None]
    )

    def people(state):
        return People(HIERARCHY, log_lik, sites.given(state.draws, HIERARCHY))

    def given_people(draw, *more):
        return lambda rng, state: state._replace(draws=draw(rng, state.draws, HIERARCHY, *more))

    return {
        "jump": lambda rng, s: people(s).jump(rng, s, Earlier.of(some, sites.own + np.eye(3))),
        "step": lambda rng, s: people(s).step(rng, s, size[..., None])[0],
        "shift": lambda rng, s: together.shift(rng, s, size)[0],
        "slide": lambda rng, s: together.slide(rng, s, size)[0],
        "stretch": lambda rng, s: together.stretch(rng, s, size / 2)[0],
        "swelling": lambda rng, s: swelling(rng, s, size)[0],
        "coefficients": given_people(population.draw_coefficients),
        "covariance": given_people(population.draw_covariance, prior),
        "widths": given_people(population.draw_widths),
    }


ALL, SOME = np.ones(6, bool), np.array([1, 0, 1, 0, 1, 1], bool)
NAMES = "jump step shift slide stretch swelling coefficients covariance widths".split()  # noqa: SIM905


@pytest.mark.parametrize(
    ("name", "loose"), [*((name, ALL) for name in NAMES), *((name, SOME) for name in NAMES[2:6])]
)
def test_a_move_goes_somewhere_and_leaves_the_posterior_as_it_is(start, name, loose):
    (state, log_lik), rng = start, np.random.default_rng(2)
    move, before = moves(log_lik, loose, 0.1 if name == "shift" else 0.6)[name], statistics(state)
    with np.errstate(all="ignore"):
        for _ in range(5):
            state = move(rng, state)
    change = statistics(state) - before
    assert (np.abs(change) > 1e-3).any(axis=1).mean() > 0.5
    assert (np.abs(change.mean(axis=0)) <= 3.7 * change.std(axis=0) / N**0.5 + 1e-4).all()
