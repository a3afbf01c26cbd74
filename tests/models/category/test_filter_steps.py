"""The filter's replaceable steps, against the exact hidden Markov model and by enumeration."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import chisquare

import fitwm
from fitwm.models.category.particles import table
from fitwm.models.parameters import defaults
from tests.models.category import oracles

FILTER = fitwm.model("particle_filter")
VALUES = {"n_particles": 1, "leaf_prior": 0.5, "determinism": 3, "lapse": 0.1, "forgetting": 0.1}
CORNERS = np.random.default_rng(0).integers(8, size=40)
STIMULI = oracles.CORNERS[CORNERS]
LABELS = np.where(np.arange(40) % 5 == 4, np.nan, oracles.RULES["xor"][CORNERS])
RESPONSES = np.where(np.arange(40) % 7 == 3, 1, oracles.RULES["xor"][CORNERS])


def log_p(model=FILTER, effort=64, trials=(STIMULI, LABELS, RESPONSES), **values):
    data, values = model().prepare(oracles.trial_table(*trials)), VALUES | values
    return model().run_once(
        data, defaults(model.parameters) | values, np.random.default_rng(1), effort
    )


@pytest.mark.slow
@pytest.mark.parametrize("general_trees", [False, True])
@pytest.mark.parametrize("more", [{"error_moves": 12}, {"probe_moves": 12}, {"exceptions": 0.3}])
def test_each_addition_agrees_with_the_hidden_markov_model(general_trees, more, monkeypatch):
    monkeypatch.setattr(table, "suits", lambda problem: not general_trees)
    rate = np.where(RESPONSES == LABELS, 1, more.get("error_moves", 1))
    rate = 0.3 * np.where(np.isnan(LABELS), more.get("probe_moves", 0), rate)
    exact = oracles.single_particle_log_p(
        *(STIMULI, LABELS, RESPONSES, 3, 0.1, 0, rate, more.get("exceptions", 0)),
        leaf_prior=0.5,
        forgetting=0.1,
    )
    assert log_p(n_moves=0.3, **more) == pytest.approx(exact, abs=0.03)
    assert log_p(n_moves=0.3) != pytest.approx(exact, abs=0.03)


@pytest.mark.slow
def test_a_simulated_learner_moves_after_its_own_errors():
    stimuli, labels = oracles.CORNERS[[0, 7, 0, 7]], [0, 1, 0, 1]
    more = {"n_moves": 0.05, "error_moves": 100, "leaf_prior": 0.05, "exceptions": 0.1}
    model, rng = FILTER.variant("rooted", prior=lambda depth, values: 0.4), np.random.default_rng(2)
    data = model().prepare(oracles.trial_table(stimuli, labels))
    values = defaults(model.parameters) | VALUES | more
    runs = np.array([model().simulate(data, values, rng) for _ in range(5000)])
    counts = np.bincount((runs @ 2 ** np.arange(4)).astype(int), minlength=16)

    def p_value(**other):
        patterns = [[number >> bit & 1 for bit in range(4)] for number in range(16)]
        each = [log_p(model, 64, (stimuli, labels, p), **more | other).sum() for p in patterns]
        return chisquare(counts, softmax(each) * len(runs)).pvalue

    assert p_value() > 0.001 > p_value(error_moves=1)


@pytest.mark.parametrize("general_trees", [False, True])
def test_a_prior_of_one_split_gives_the_posterior_over_single_features(general_trees, monkeypatch):
    monkeypatch.setattr(table, "suits", lambda problem: not general_trees)
    model = FILTER.variant("stumps", prior=lambda depth, values: 0.9 * (depth == 0))
    stimuli, labels = STIMULI[:10], oracles.RULES["first bit"][CORNERS[:10]]
    sides, evidence = np.c_[np.zeros(10, int), stimuli], []
    for n in range(11):
        counts = np.zeros((4, 2, 2))
        np.add.at(counts, (np.arange(4), sides[:n], labels[:n, None]), 1)
        evidence.append(np.exp(oracles.log_dirichlet(counts, 0.5).sum(axis=1)) @ [1, 3, 3, 3])
    plain = {"determinism": 1, "lapse": 0, "forgetting": 0, "n_particles": 2000}
    found = log_p(model, 1, (stimuli, labels), **plain)
    assert found == pytest.approx(np.diff(np.log(evidence)), abs=0.01)


@pytest.mark.parametrize("n_particles", [1, 5])
def test_a_readout_sees_the_trees_and_each_trials_values(n_particles):
    def by_hand(trees, trial, values):
        return trees.belief ** values["determinism"]

    values = {"n_particles": n_particles, "resampling": "none", "likelihood": "marginal"}
    values["determinism"] = np.linspace(0.5, 4, 40)
    own = FILTER.variant("by_hand", readout=by_hand)
    assert own.independent_trials
    assert log_p(own, 1, **values) == pytest.approx(log_p(FILTER, 1, **values), abs=1e-4)


@pytest.mark.parametrize(
    "step",
    [
        {"prior": lambda depth, values: 2.0},
        {"moves": lambda trials, values: np.cumsum(trials.error)},
        {"moves": lambda trials, values: np.nan},
        {"readout": lambda trees, trial, values: trees.choice - 0.5},
        {"readout": lambda trees, trial, values: trees.choice * np.nan},
        {"readout": lambda trees, trial, values: trees.choice[:, 0]},
    ],
)
def test_a_faulty_step_is_named(step):
    with pytest.raises(fitwm.InputError, match=f"The step {next(iter(step))} must give"):
        log_p(FILTER.variant("faulty", **step), 1)
