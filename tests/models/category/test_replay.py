import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import logsumexp

import fitwm
from fitwm.models.category.particles.model import ParticleFilter, SingleParticle
from fitwm.models.contract import defaults
from tests.models.category import oracles

SIMULATED = {"leaf_prior": 0.5, "determinism": 2.0, "lapse": 0.1}
VALUES = defaults(ParticleFilter.parameters) | SIMULATED


def one_particle_person(n_trials, seed, **values):
    """The stimuli, labels and responses of one XOR problem."""
    rng, model = np.random.default_rng(seed), SingleParticle()
    corners = rng.integers(8, size=n_trials)
    stimuli, labels = oracles.CORNERS[corners], oracles.RULES["xor"][corners]
    data = model.prepare(oracles.trial_table(stimuli, labels))
    return stimuli, labels, model.simulate(data, VALUES | values, rng)


def as_table(problems):
    tables = [oracles.trial_table(*p).assign(problem=str(n)) for n, p in enumerate(problems)]
    return pd.concat(tables, ignore_index=True).assign(participant="p")


@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 3, 20]),
    st.sampled_from(["sequential", "marginal"]),
    st.floats(0.1, 2000),
    st.floats(0, 0.99),
)
def test_a_replay_of_the_simulated_rule_is_the_run_itself(seed, n_particles, kind, power, lapse):
    trials, model = as_table([one_particle_person(40, seed)]), ParticleFilter()
    trials.loc[[0, 17], "response"] = np.nan
    values = VALUES | {"n_particles": n_particles, "likelihood": kind}
    values |= {"determinism": power, "lapse": lapse}
    replayed, once = (
        method(model.prepare(trials), values, np.random.default_rng(seed), 0.1)
        for method in (model.run, model.run_once)
    )
    assert replayed(values) == pytest.approx(once, abs=1e-4)


@pytest.mark.parametrize("rule", [(1.2, 0.2), (4.0, 0.03)])
def test_a_replay_of_another_rule_averages_to_its_exact_likelihood(rule):
    problems = [one_particle_person(50, seed) for seed in (1, 2)]
    model, rng = SingleParticle(), np.random.default_rng(3)
    data, other = model.prepare(as_table(problems)), {"determinism": rule[0], "lapse": rule[1]}
    runs = np.array([model.run(data, VALUES, rng, 1.0)(other) for _ in range(300)])
    for problem, found in zip(problems, np.split(runs, 2, axis=1), strict=True):
        exact = oracles.single_particle_log_p(*problem, **SIMULATED | other).sum()
        assert logsumexp(found.sum(axis=1), b=1 / len(runs)) == pytest.approx(exact, abs=0.05)


def test_a_marginal_replay_agrees_with_simulating_the_other_rule():
    model, rng = ParticleFilter(), np.random.default_rng(4)
    data = model.prepare(as_table([one_particle_person(50, 5)]))
    values = VALUES | {"n_particles": 2, "likelihood": "marginal"}
    other = values | {"determinism": 4.0, "lapse": 0.05}
    replayed = np.exp([model.run(data, values, rng, 1.0)(other) for _ in range(100)])
    direct = np.exp(model.run_once(data, other, rng, 100.0))
    assert replayed.mean(axis=0) == pytest.approx(direct, abs=0.01)


def exact_shortfall(problems, found, values_of, bounds):
    """How far the exact likelihood at `found` lies below its maximum nearby."""

    def loss(point):
        pairs = zip(problems, values_of(point), strict=True)
        return -sum(oracles.single_particle_log_p(*p, *values).sum() for p, values in pairs)

    top = minimize(loss, found, bounds=bounds, options={"maxiter": 6, "eps": 1e-5})
    return loss(found) - top.fun, -loss(found)


def test_a_fit_reaches_the_top_of_the_exact_likelihood():
    problems = [one_particle_person(64, seed, determinism=1.5) for seed in (6, 7)]
    fit = fitwm.fit(as_table(problems), "single_particle", progress=False).fits.iloc[0]
    found = [*np.log(fit[["leaf_prior", "determinism"]].to_numpy(float)), fit["lapse"]]
    bounds = [np.log([0.01, 1000]), np.log([0.1, 2000]), (0, 0.99)]
    shortfall, exact = exact_shortfall(
        problems, found, lambda x: [(*np.exp(x[:2]), x[2])] * 2, bounds
    )
    assert shortfall < 0.5
    assert fit["log_lik"] == pytest.approx(exact, abs=4 * fit["log_lik_se"])


def test_a_lapse_that_varies_within_a_problem_is_fitted_for_each_level():
    lapses = np.repeat([0.6, 0.05], 60)
    problem = one_particle_person(120, 8, lapse=lapses)
    fit = fitwm.fit(
        as_table([problem]).assign(half=np.repeat(["early", "late"], 60)),
        "single_particle",
        params={"leaf_prior": 0.5, "determinism": 2.0},
        vary={"lapse": "half"},
        progress=False,
    ).fits.iloc[0]
    found = fit[["lapse[early]", "lapse[late]"]].to_numpy(float)
    shortfall, _ = exact_shortfall(
        [problem], found, lambda x: [(0.5, 2.0, np.repeat(x, 60))], [(0, 0.99)] * 2
    )
    assert shortfall < 0.2
