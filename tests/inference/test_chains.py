"""What keeps the chains moving on awkward likelihoods, and what tells when they have not."""

import numpy as np
import pytest
from scipy import stats

from fitwm.design.hierarchy import Hierarchy
from fitwm.inference.sampler import chains
from fitwm.inference.sampler.diagnostics import diagnose
from fitwm.inference.sampler.state import Draws, State

N_CHAINS, N_PEOPLE = 8, 6
HIERARCHY = Hierarchy(
    predictors=np.ones((N_PEOPLE, 1)),
    column=np.array([0]),
    predictor=np.array([0]),
    mean=np.zeros(1),
    sd=np.ones(1),
    variance_of=np.array([0]),
    block=np.array([0]),
    term=np.array([0]),
    scale=np.ones(1),
    groups=np.empty((N_PEOPLE, 0)),
    widened=np.empty((0, 1)),
    is_stepped=np.zeros(1, bool),
)


class Peaks:
    """Everyone's likelihood is a mixture of normal curves."""

    def __init__(self, places, widths, shares):
        self.curves, self.shares = stats.norm(places, widths), np.array(shares)

    def with_slopes(self, x):
        logs = self.curves.logpdf(x) + np.log(self.shares)
        heights = np.logaddexp.reduce(logs, axis=2)
        pulls = (self.curves.mean() - x) / self.curves.var()
        return heights, (np.exp(logs - heights[..., None]) * pulls).sum(axis=2, keepdims=True)

    def __call__(self, x):
        return self.with_slopes(x)[0]


def warmed_up(log_lik, start):
    start = np.broadcast_to(start, (N_CHAINS, N_PEOPLE))[..., None]
    found = chains.Chains(HIERARCHY, log_lik, start, np.random.default_rng(0))
    found.warm_up()
    return found


def sweeps(own, n):
    return Draws.in_turn([state.draws for state in own._sweeps(n)])


def test_people_cross_between_two_narrow_peaks():
    places = np.linspace(-2, 2, N_PEOPLE)[:, None] + [-0.4, 0.4]
    own = warmed_up(Peaks(places, [0.02, 0.02], [0.5, 0.5]), np.tile(places.T, (4, 1)))
    sides = sweeps(own, 40).people[..., 0] > places.mean(axis=1)
    assert (sides[:, 1:] != sides[:, :-1]).mean() > 0.2


def test_the_population_moves_freely_where_the_trials_say_little_about_each_person():
    draws = sweeps(warmed_up(Peaks([0], [3], [1]), 0.0), 60)
    assert diagnose(chains.watched(draws, HIERARCHY))[1].min() > 100


def test_a_short_step_now_and_then_moves_where_the_sites_are_far_too_wide(monkeypatch):
    own = warmed_up(Peaks([0], [1], [1]), 0.0)
    own.log_lik, own.moves = Peaks([0.4], [0.15], [1]), {}
    own.state = State.at(own.draws._replace(people=0 * own.draws.people), HIERARCHY, own.log_lik)
    monkeypatch.setattr(chains.People, "jump", lambda self, rng, state, earlier: state)
    monkeypatch.setattr(own, "_draw_population", lambda draws: draws)
    assert (sweeps(own, 30).people[:, -1] != 0).mean() > 0.8


def test_chains_that_are_far_apart_are_warmed_up_again(monkeypatch):
    own, warmed = warmed_up(Peaks([0], [1], [1]), 0.0), []
    monkeypatch.setattr(chains, "KEPT", 8)
    monkeypatch.setattr(chains, "MOST_SWEEPS", 32)
    monkeypatch.setattr(chains, "diagnose", lambda _: (np.array([2.0]), np.array([5.0])))
    monkeypatch.setattr(own, "warm_up", warmed.append)
    assert not own.sample().has_converged
    assert warmed


@pytest.mark.parametrize(("shift", "stretch"), [(1, 1), (0, 3)])
def test_r_hat_sees_a_chain_that_lies_or_spreads_otherwise(shift, stretch):
    draws = np.random.default_rng(0).normal(size=(4, 400, 1))
    assert diagnose(draws)[0] < 1.01
    draws[0] = shift + stretch * draws[0]
    assert diagnose(draws)[0] > 1.05
