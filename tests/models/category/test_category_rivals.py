"""Each rival against its published equations, written out in full with NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import chisquare

import fitwm
from fitwm.models.parameters import defaults
from fitwm.models.registry import get_model
from fitwm.tasks.designs import design
from tests.models.category.oracles import CORNERS, trial_table


def alcove(stimuli, labels, v):
    exemplars = np.unique(stimuli[~np.isnan(labels)], axis=0)
    weights, attention = np.zeros((2, len(exemplars))), np.full(3, 1 / 3)
    for x, label in zip(stimuli, labels, strict=True):
        gaps = np.abs(exemplars - x)
        hidden = np.exp(-v["specificity"] * gaps @ attention)
        output = weights @ hidden
        yield softmax(v["determinism"] * output)[1]
        if not np.isnan(label):
            teacher = np.where(np.arange(2) == label, np.maximum(output, 1), np.minimum(output, -1))
            slope = ((teacher - output) @ weights * hidden * v["specificity"]) @ gaps
            attention = np.maximum(attention - v["attention_rate"] * slope, 0)
            weights += v["learning_rate"] * np.outer(teacher - output, hidden)


def gcm(stimuli, labels, v):
    memory = []
    for x, label in zip(stimuli, labels, strict=True):
        support = np.full(2, v["background"])
        for lag, (exemplar, its_label) in enumerate(reversed(memory)):
            distance = np.abs(exemplar - x).mean()
            support[its_label] += np.exp(-v["specificity"] * distance - v["forgetting"] * lag)
        yield support[1] ** v["determinism"] / (support ** v["determinism"]).sum()
        if not np.isnan(label):
            memory.append((x, int(label)))


def sustain(stimuli, labels, v):
    centres, weights, tuning, rate = (
        np.empty((0, 3)),
        np.empty((0, 2)),
        np.ones(3),
        v["learning_rate"],
    )

    def respond(x):
        attention = tuning ** v["focus"]
        active = np.exp(-tuning * np.abs(centres - x)) @ attention / attention.sum()
        winner = active.round(12).argmax()
        out = active[winner] ** (v["competition"] + 1) / (active ** v["competition"]).sum()
        return winner, out, weights[winner] * out

    for x, label in zip(stimuli, labels, strict=True):
        yield softmax(v["determinism"] * respond(x)[2])[1] if len(centres) else 0.5
        if np.isnan(label):
            continue
        if not len(centres) or respond(x)[2].argmax() != label:
            centres, weights = np.vstack([centres, x]), np.vstack([weights, [0, 0]])
        winner, out, output = respond(x)
        teacher = np.where(np.arange(2) == label, np.maximum(output, 1), np.minimum(output, 0))
        weights[winner] += rate * (teacher - output) * out
        mismatch = tuning * np.abs(centres[winner] - x)
        tuning = tuning + rate * np.exp(-mismatch) * (1 - mismatch)
        centres[winner] += rate * (x - centres[winner])


EQUATIONS = {"alcove": alcove, "gcm": gcm, "sustain": sustain}
RIVALS = [*EQUATIONS, "ideal_bayes"]


def defaults_of(name):
    return defaults(get_model(name).parameters)


def log_p(name, trials, **values):
    model = get_model(name)
    return model.log_p(model.prepare(trials), defaults_of(name) | values)


@pytest.mark.parametrize("name", EQUATIONS)
@pytest.mark.parametrize(("task", "options"), [("shj", {"types": 4}), ("kr", {"blocks": 2})])
def test_a_rival_follows_its_equations(name, task, options):
    trials = design(task, np.random.default_rng(0), **options).assign(response=1.0)
    features = trials.filter(like="feature_")
    stimuli = ((features - features.min()) / (features.max() - features.min())).to_numpy()
    expected = list(EQUATIONS[name](stimuli, trials["category"].to_numpy(), defaults_of(name)))
    assert np.exp(log_p(name, trials)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", RIVALS)
@given(seed=st.integers(0, 1000))
def test_recoding_and_reordering_change_nothing(name, seed):
    rng = np.random.default_rng(seed)
    trials = design("shj", rng, types=seed % 6 + 1, blocks=2)
    trials["response"] = rng.choice([0, 1, np.nan], len(trials))
    recoded = trials[list(trials)[::-1]].assign(
        category=1 - trials["category"],
        response=1 - trials["response"],
        feature_1=5 - 3 * trials["feature_1"],
    )
    assert log_p(name, recoded, repetition=0.2) == pytest.approx(
        log_p(name, trials, repetition=0.2)
    )


@pytest.mark.parametrize("name", RIVALS)
def test_the_simulator_agrees_with_the_likelihood(name):
    stimuli, labels = CORNERS[[0, 7, 0, 0]], [0, 1, 0, np.nan]
    values, model = {"repetition": 0.3, "lapse": 0.2}, get_model(name)
    data, rng = model.prepare(trial_table(stimuli, labels, [0] * 4)), np.random.default_rng(1)
    runs = np.array([model.simulate(data, defaults_of(name) | values, rng) for _ in range(3000)])
    patterns = [[number >> bit & 1 for bit in range(4)] for number in range(16)]
    chances = np.exp(
        [log_p(name, trial_table(stimuli, labels, p), **values).sum() for p in patterns]
    )
    counts = np.bincount((runs @ 2 ** np.arange(4)).astype(int), minlength=16)
    assert chisquare(counts, chances * len(runs)).pvalue > 0.001
    expected = [model.expect(data, defaults_of(name) | values, rng) for _ in range(500)]
    assert np.mean(expected, axis=0) == pytest.approx(chances @ patterns, abs=0.03)


def test_guessing_scores_every_answered_trial_at_one_half():
    trials = trial_table(CORNERS[:3], [0, 1, 0], [1, np.nan, 0]).assign(participant="p")
    fit = fitwm.fit(trials, "guessing", progress=False).fits.iloc[0]
    assert (fit["n_trials"], fit["n_params"]) == (2, 0)
    assert fit["log_lik"] == pytest.approx(2 * np.log(0.5))
