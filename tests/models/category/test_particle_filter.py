import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import fitwm
from fitwm.kernel_math import draw_key
from fitwm.models.category import resampling, sequence
from fitwm.models.category.learners import MARGINAL, new_learners
from fitwm.models.category.particles import table
from fitwm.models.category.particles.ideal import IdealBayes
from fitwm.models.category.particles.model import (
    ForgetfulFilter,
    NoRejuvenation,
    NoResampling,
    ParticleFilter,
    SingleParticle,
)
from fitwm.models.parameters import defaults
from fitwm.tasks.designs import design
from tests.models.category import oracles
from tests.models.category.plain_filter import plain_predictions

PAPER = defaults(ParticleFilter.parameters)
TWICE = np.tile(oracles.CORNERS, (2, 1))


def log_p(trials, model=None, effort=4, seed=0, **values):
    model = model or ParticleFilter()
    rng = np.random.default_rng(seed)
    return model.run_once(model.prepare(trials), PAPER | values, rng, effort)


def problems_of(trials):
    return sequence.prepare(trials).problems


def mean_predictions(problems, n_learners, label=1, model=None, **values):
    """P(this label) on each trial, averaged over learners."""
    model, rng, found = model or ParticleFilter(), np.random.default_rng(3), []
    values = PAPER | defaults(model.parameters) | {"determinism": 1, "repetition": 0} | values
    for problem in (p._replace(response=np.full_like(p.response, label)) for p in problems):
        learners = new_learners(problem, values, n_learners, MARGINAL)
        model.learn(problem, model.plan(problem), values, learners, draw_key(rng))
        found.append(learners.probability[:, 0])
    return np.concatenate(found)


def shown_twice(rule):
    return oracles.trial_table(TWICE, np.tile(oracles.RULES[rule], 2))


def kr_trials(condition, seed=0):
    return design("kr", np.random.default_rng(seed), condition=condition)


@pytest.mark.parametrize(
    ("rule", "probabilities", "total"),
    [
        ("first bit", [0.580881, 0.387703, 0.767272, 0.856692], -6.373784),
        ("xor", [0.580881, 0.409328, 0.596150, 0.679407], -9.914872),
        ("parity", [0.419119, 0.477286, 0.532200, 0.495113], -12.051729),
    ],
)
def test_ideal_bayes_gives_the_known_values(rule, probabilities, total):
    model = IdealBayes()
    found = model.log_p(model.prepare(shown_twice(rule)), PAPER)
    assert np.exp(found[[1, 4, 8, 15]]) == pytest.approx(probabilities, abs=1e-6)
    assert found.sum() == pytest.approx(total, abs=1e-5)


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 2)), max_size=12), st.floats(0.05, 10))
def test_ideal_bayes_equals_the_sum_over_all_trees(trials, leaf_prior):
    corners, labels = np.array([(0, 0), (7, 1), *trials]).T
    stimuli, model = oracles.CORNERS[corners], IdealBayes()
    exact = oracles.exact_predictions(
        stimuli, labels, leaf_prior=leaf_prior, n_labels=labels.max() + 1
    )
    data = model.prepare(oracles.trial_table(stimuli, labels, np.ones(len(labels))))
    found = model.log_p(data, PAPER | {"leaf_prior": leaf_prior})
    assert np.exp(found) == pytest.approx(exact[:, 1], rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("general_trees", [False, True])
def test_with_three_categories_the_filter_approaches_the_exact_posterior(
    general_trees, monkeypatch
):
    monkeypatch.setattr(table, "suits", lambda problem: not general_trees)
    labels = np.tile([0, 0, 0, 1, 2, 2, 1, 2], 2)
    exact = oracles.exact_predictions(TWICE, labels, n_labels=3)[:, 2]
    problems = problems_of(oracles.trial_table(TWICE, labels))
    few, many = (
        np.abs(mean_predictions(problems, 1, 2, n_particles=n) - exact).max() for n in (10, 10_000)
    )
    assert many < 0.015 < few


def nominal_trials():
    stimuli = np.array(
        [(0, 0), (1, 1), (2, 0), (3, 1), (1, 0), (2, 1), (0, 1), (3, 0), (1, 1), (2, 0)]
    )
    labels = np.array([0, 1, 2, 0, 1, 0, 0, 2, 1, 2])
    trials = oracles.trial_table(stimuli, labels)
    shapes = np.array(["star", "circle", "square", "cross"])
    return stimuli, labels, trials.assign(feature_0=shapes[stimuli[:, 0]])


@pytest.mark.slow
def test_with_a_nominal_feature_the_filter_approaches_the_exact_posterior():
    stimuli, labels, trials = nominal_trials()
    evidence = [
        1,
        *(oracles.nominal_evidence(stimuli[:n], labels[:n], (4, 2), 3) for n in range(1, 11)),
    ]
    found = log_p(trials, n_particles=10_000, effort=0.1, n_moves=3, likelihood="marginal")
    assert found == pytest.approx(np.diff(np.log(evidence)), abs=0.01)


@pytest.mark.parametrize("model", [ParticleFilter(), NoResampling(), NoRejuvenation()])
@pytest.mark.parametrize("scheme", ["multinomial", "systematic"])
def test_the_filter_approaches_the_exact_posterior(model, scheme):
    trials, n_learners = shown_twice("xor"), 20
    exact = np.exp(IdealBayes().log_p(IdealBayes().prepare(trials.assign(response=1.0)), PAPER))

    def gap(n_particles):
        """The typical distance of one learner's predictions from the exact ones."""
        values = {"n_particles": n_particles, "resampling": scheme, **model.constants}
        each = mean_predictions(problems_of(trials) * n_learners, 1, **values)
        return np.sqrt(np.mean((each.reshape(n_learners, -1) - exact) ** 2))

    assert gap(1) > gap(100) > 5 * gap(10_000)  # in the limit, the gap goes as 1 / sqrt(L)
    assert gap(10_000) < 0.01  # 16 resamplings with no move leave 0.2 x sqrt(16 / L)


@pytest.mark.slow
@pytest.mark.parametrize("general_trees", [False, True])
@pytest.mark.parametrize(
    "more",
    [{}, {"forgetting": 0.1, "repetition": 0.2}, {"forgetting": 0.6}, {"n_moves": 0.4}],
    ids=str,
)
def test_one_particle_agrees_with_the_hidden_markov_model(general_trees, more, monkeypatch):
    monkeypatch.setattr(table, "suits", lambda problem: not general_trees)
    rng, values = (
        np.random.default_rng(4),
        {"leaf_prior": 0.5, "determinism": 3, "lapse": 0.1} | more,
    )
    corners = rng.integers(8, size=60)
    stimuli, labels = oracles.CORNERS[corners], oracles.RULES["xor"][corners]
    data = SingleParticle().prepare(oracles.trial_table(stimuli, labels))
    responses = SingleParticle().simulate(data, PAPER | values, rng)
    exact = oracles.single_particle_log_p(stimuli, labels, responses, **values)
    trials = oracles.trial_table(stimuli, labels, responses)
    found = log_p(trials, SingleParticle(), 64, **values)
    assert found == pytest.approx(exact, abs=0.04)
    assert found.sum() == pytest.approx(exact.sum(), abs=0.1)


@pytest.mark.parametrize("task", ["shj", "kr"])
def test_without_its_additions_the_forgetful_filter_is_the_filter_draw_for_draw(task):
    params = {
        "n_particles": (1, 8),
        "forgetting": 0,
        "repetition": 0,
        "lapse": 0.1,
        "determinism": 2,
    }
    plain, forgetful = (
        fitwm.simulate(name, task=task, n=2, params=params)
        for name in ("particle_filter", "forgetful_filter")
    )
    pd.testing.assert_frame_equal(plain, forgetful)
    trials = fitwm.read(plain).query("participant == 'sim001'").replace({"A": 0.0, "B": 1.0})
    scores = [
        log_p(trials, model, 0.2, lapse=0.1) for model in (ParticleFilter(), ForgetfulFilter())
    ]
    assert (scores[0] == scores[1]).all()


@pytest.mark.slow
@pytest.mark.parametrize("n_particles", [2, 12])
def test_the_two_tree_representations_agree(n_particles, monkeypatch):
    problems = problems_of(pd.concat([shown_twice("parity")] * 3))
    tabled = mean_predictions(problems, 8000, n_particles=n_particles)
    monkeypatch.setattr(table, "suits", lambda problem: False)
    general = mean_predictions(problems, 8000, n_particles=n_particles)
    assert general == pytest.approx(tabled, abs=0.012)


@pytest.mark.slow
@pytest.mark.parametrize("forgetting", [0, 0.15])
def test_the_kernel_agrees_with_plain_python_through_a_switch(forgetting):
    trials = kr_trials("KP-first")
    [problem] = problems_of(pd.concat([trials.head(30), trials.tail(60)]))
    plain = np.array(
        [plain_predictions(problem, 4, seed=seed, forgetting=forgetting) for seed in range(400)]
    )
    error = mean_predictions([problem], 20_000, n_particles=4, forgetting=forgetting) - plain.mean(
        axis=0
    )
    assert np.all(np.abs(error) <= 4 * plain.std(axis=0) / 20 + 1e-6)


@pytest.mark.slow
def test_a_switch_reweights_to_the_exact_new_posterior():
    trials = pd.concat([shown_twice("xor").head(6), shown_twice("xor").assign(category=np.nan)])
    trials["instruction"] = ["0"] * 10 + ["2"] * 6 + ["1"] * 6
    exact = IdealBayes().log_p(IdealBayes().prepare(trials), PAPER)
    assert log_p(trials, n_particles=10_000) == pytest.approx(exact, abs=0.01)


def recoded(problem, feature):
    """Flip a feature after `prepare`, which would otherwise undo a binary flip."""
    stimuli = problem.stimuli.copy()
    stimuli[:, feature] = 1 - stimuli[:, feature]
    return problem._replace(stimuli=stimuli)


@pytest.mark.slow
@pytest.mark.parametrize("feature", range(3))
def test_mirroring_any_feature_leaves_learning_and_the_switch_unchanged(feature):
    [problem] = problems_of(kr_trials("CI-first").iloc[160:])
    as_coded, mirrored = (
        mean_predictions([p], 6000, n_particles=6, resampling="systematic")
        for p in (problem, recoded(problem, feature))
    )
    assert mirrored == pytest.approx(as_coded, abs=0.02)


@pytest.mark.parametrize("task", ["shj", "kr"])
def test_recoding_changes_a_likelihood_only_within_monte_carlo_error(task):
    trials, model = design(task, np.random.default_rng(5)).head(120), ParticleFilter()
    values = {"n_particles": 3, "determinism": 2.0, "lapse": 0.1}
    rng = np.random.default_rng(6)
    trials["response"] = model.simulate(model.prepare(trials), PAPER | values, rng)
    features = list(trials.filter(like="feature_"))
    variants = [
        trials[list(trials)[::-1]],
        trials.assign(category=1 - trials["category"], response=1 - trials["response"]),
        trials.assign(**{name: 7 - 250 * trials[name] for name in features}),
    ]
    usual = [log_p(trials, seed=seed, effort=2, **values).sum() for seed in range(8)]
    for seed, variant in enumerate(variants):
        found = log_p(variant, seed=10 + seed, effort=8, **values).sum()
        assert found == pytest.approx(np.mean(usual), abs=3 * np.std(usual))


@pytest.mark.parametrize("n_particles", [1, 3])
def test_the_sequential_likelihood_is_the_simulators_distribution(n_particles):
    stimuli, labels = oracles.CORNERS[[0, 7, 1, 1]], [0, 1, 1, np.nan]
    values = {"n_particles": n_particles, "leaf_prior": 0.2, "determinism": 2, "lapse": 0.05}
    values |= {"forgetting": 0.2, "repetition": 0.2}
    model, rng = ParticleFilter(), np.random.default_rng(7)
    data = model.prepare(oracles.trial_table(stimuli, labels))
    runs = np.array([model.simulate(data, PAPER | values, rng) for _ in range(4000)])
    patterns = [[number >> bit & 1 for bit in range(4)] for number in range(16)]
    chances = np.exp(
        [
            log_p(oracles.trial_table(stimuli, labels, p), effort=64, **values).sum()
            for p in patterns
        ]
    )
    assert chances.sum() == pytest.approx(1, abs=0.01)
    counts = np.bincount((runs @ 2 ** np.arange(4)).astype(int), minlength=16)
    assert chisquare(counts, chances / chances.sum() * len(runs)).pvalue > 0.001


def test_a_time_out_is_learned_from_but_not_scored():
    trials = shown_twice("first bit")
    timed_out = trials.assign(response=trials["response"].mask(trials.index == 1))
    answered, found = (log_p(t, likelihood="marginal") for t in (trials, timed_out))
    assert found[1] == 0
    assert np.delete(found, 1) == pytest.approx(np.delete(answered, 1))


def test_type_one_is_easiest_type_six_hardest_and_more_particles_err_less():
    trials = design("shj", np.random.default_rng(8))
    labels = pd.Series(np.concatenate([problem.label for problem in problems_of(trials)]))
    errors = {
        n: (labels - mean_predictions(problems_of(trials), 300, n_particles=n))
        .abs()
        .groupby(trials["type"])
        .mean()
        for n in (1, 100)
    }
    for by_type in errors.values():
        assert (by_type.argmin(), by_type.argmax()) == (0, 5)
    assert (errors[100] < errors[1]).all()


@given(st.lists(st.floats(1e-6, 1), min_size=1, max_size=30), st.floats(0.001, 0.999))
def test_systematic_resampling_gives_each_index_its_share_to_within_one(weights, u):
    weights, chosen = np.array(weights), np.empty(len(weights), np.uint32)
    resampling.systematic_draws(weights, u, chosen)
    counts = np.bincount(chosen, minlength=len(weights))
    assert np.abs(counts - weights / weights.sum() * len(weights)).max() < 1 + 1e-9


@pytest.mark.parametrize("n_particles", [2, resampling.FEW_PARTICLES, resampling.FEW_PARTICLES + 1])
def test_multinomial_resampling_draws_independently_in_proportion_to_the_weights(n_particles):
    n, weights = 40_000, np.resize(np.float32([1, 0.05, 0.4, 0.2]), n_particles)
    particles = resampling.new_particles(n_particles, n)
    new = particles.trees
    new[:], particles.weights[:] = np.arange(n_particles)[:, None], weights[:, None]
    resampling.resample(particles, resampling.MULTINOMIAL, draw_key(np.random.default_rng(9)))
    pairs = np.outer(weights, weights).ravel().astype(float)
    found = np.bincount(n_particles * new[0] + new[-1])
    assert chisquare(found, n * pairs / pairs.sum()).pvalue > 0.001


@given(st.integers(0, 2**32), st.integers(0, 5), st.sampled_from([0.0, 1.0]), st.integers(2, 9))
def test_any_mix_of_features_gives_probabilities(seed, n_features, split_beta, n_levels):
    rng = np.random.default_rng(seed)
    stimuli = rng.integers(rng.integers(1, n_levels, n_features) + 1, size=(300, n_features))
    trials = oracles.trial_table(
        stimuli, rng.choice([0, 1, np.nan], 300), rng.integers(2, size=300)
    )
    found = log_p(trials, effort=0.01, split_beta=split_beta, leaf_prior=0.01, determinism=20)
    assert np.isfinite(found).all()
    assert (found <= 1e-6).all()


@pytest.mark.slow
@pytest.mark.parametrize("condition", ["CI-first", "KP-first"])
def test_more_particles_restructure_more(condition):
    def shift(n_particles):
        params = {"n_particles": n_particles, "resampling": "systematic"}
        options = {"task": "kr", "condition": condition, "n": 60, "probabilities": True}
        trials = fitwm.simulate("particle_filter", params=params, **options)
        return fitwm.context_sensitivity(trials, probabilities=True)["shift"].iloc[-1]

    assert shift(1) == pytest.approx(0, abs=1e-6)
    assert 0 < shift(10) < shift(100) - 0.1


def test_runs_made_together_are_independent_and_unbiased():
    rng, values = np.random.default_rng(10), {"leaf_prior": 0.3, "determinism": 3, "lapse": 0.1}
    corners, model = rng.integers(8, size=24), SingleParticle()
    stimuli, labels = oracles.CORNERS[corners], oracles.RULES["xor"][corners]
    data = model.prepare(oracles.trial_table(stimuli, labels))
    responses = model.simulate(data, PAPER | values, rng)
    exact = oracles.single_particle_log_p(stimuli, labels, responses, **values).sum()
    data = model.prepare(oracles.trial_table(stimuli, labels, responses))
    ratios = np.exp(model.runs(data, PAPER | values, rng, 0.1, 2001).sum(axis=1) - exact)
    assert len(ratios) == 2001
    assert ratios.mean() == pytest.approx(1, abs=4 * ratios.std() / np.sqrt(len(ratios)))
    assert abs(np.corrcoef(ratios[1:], ratios[:-1])[0, 1]) < 0.08
