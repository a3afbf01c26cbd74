"""RULEX and ATRIUM: cases worked by hand, the published equations, and the published signatures."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

import fitwm
from fitwm.models.parameters import defaults
from fitwm.models.registry import get_model
from tests.models.category.oracles import CORNERS, RULES, trial_table


def rulex_accuracy(stimuli, labels, **values):
    model = get_model("rulex")
    values = defaults(model.parameters) | {"lapse": 0, "likelihood": "marginal"} | values
    data = model.prepare(trial_table(stimuli, labels))
    return np.exp(model.run_once(data, values, np.random.default_rng(0), 8))


@pytest.mark.slow
def test_rulex_keeps_a_feature_until_it_fails():
    # Trial 1 sets a rule on one of three features, and one of those is right on trial 2. The
    # others are dropped, and their successors have no answer yet.
    found = rulex_accuracy(CORNERS[[0, 4, 7]], [0, 1, 1])
    assert found == pytest.approx([1 / 2, 1 / 3, 1 / 3 + 2 / 3 / 2], abs=0.02)


def test_rulex_stores_exceptions_only_as_far_as_memory_allows():
    stimuli, labels = np.tile(CORNERS, (20, 1)), np.tile(RULES["parity"], 20)
    perfect = rulex_accuracy(stimuli, labels, storage=1, retention=1)[-8:]
    assert perfect == pytest.approx(1)
    # With room for one, it knows one stimulus, and guesses at the other seven.
    one = rulex_accuracy(stimuli, labels, storage=1, retention=0, criterion=1)[-8:]
    assert one.mean() == pytest.approx((1 + 7 / 2) / 8, abs=1e-4)


def test_rulex_orders_the_shj_types_as_published():
    trials = fitwm.simulate("rulex", task="shj", n=60)
    errors = (trials["response"] != trials["category"]).groupby(trials["type"]).mean()
    middle = errors.loc[3:5]
    assert errors[1] < errors[2] < middle.min() <= middle.max() < errors[6]
    assert np.ptp(middle) < min(middle.min() - errors[2], errors[6] - middle.max())


def test_rulex_is_refused_for_continuous_features():
    with pytest.raises(fitwm.InputError, match=r"rulex cannot be used.*two values each"):
        fitwm.fit(fitwm.simulate("guessing", task="rb", n=1), "rulex", progress=False)


def atrium_as_published(positions, labels, boundary, v):
    """One rule module and a logistic gate. A softmax of two moves twice as fast."""
    exemplars, attention = np.unique(positions), 1.0
    rule, weights, gates = np.zeros((2, 2)), np.zeros((2, len(exemplars))), 0 * exemplars
    for x, label in zip(positions, labels, strict=True):
        high, gaps = expit(v["rule_gain"] * (x - boundary)), np.abs(exemplars - x)
        sides, hidden = np.array([1 - high, high]), np.exp(-v["specificity"] * attention * gaps)
        outputs, gate = np.array([rule @ sides, weights @ hidden]), gates @ hidden + v["gate_bias"]
        shares = expit([-gate, gate])
        yield shares @ softmax(v["decisiveness"] * outputs, axis=1)[:, 1]
        is_right = np.arange(2) == label
        errors = np.where(is_right, np.maximum(outputs, 1), np.minimum(outputs, -1)) - outputs
        accuracy = np.exp(-0.5 * (errors**2).sum(axis=1))
        signals = errors * (shares * accuracy / (shares @ accuracy))[:, None]
        slope = (signals[1] @ weights * hidden * v["specificity"]) @ gaps
        attention = max(attention - v["attention_rate"] * slope, 0)
        rule += v["rule_rate"] * np.outer(signals[0], sides)
        weights += v["learning_rate"] * np.outer(signals[1], hidden)
        gain = shares.prod() * (accuracy[1] - accuracy[0]) / (shares @ accuracy)
        gates += 2 * v["gate_rate"] * gain * hidden


def test_atrium_follows_its_equations():
    levels, model = np.tile(np.random.default_rng(0).permutation(11), 12), get_model("atrium")
    labels, values = (levels > 6) ^ (levels == 2), defaults(model.parameters)
    data = model.prepare(trial_table(levels[:, None], labels, np.ones(len(levels))))
    expected = list(atrium_as_published(levels / 10, labels, 0.65, values))
    assert np.exp(model.log_p(data, values)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("condition", "first"), [("KP-first", 1), ("CI-first", 0)])
def test_atrium_partitions_knowledge_when_it_attends_to_context(condition, first):
    trials = fitwm.simulate("atrium", task="kr", condition=condition, n=5, probabilities=True)
    found = fitwm.context_sensitivity(trials, probabilities=True)["cs"]
    assert found.tolist() == pytest.approx([first, 1 - first], abs=0.15)


@pytest.mark.parametrize("name", ["rulex", "atrium"])
@given(seed=st.integers(0, 1000), n_features=st.integers(0, 5), feedback=st.sampled_from([0, 0.8]))
def test_any_trials_and_values_give_probabilities(name, seed, n_features, feedback):
    rng, model = np.random.default_rng(seed), get_model(name)
    stimuli = rng.integers(2 if name == "rulex" else 5, size=(100, n_features))
    labels = np.where(rng.random(100) < feedback, rng.integers(2, size=100), np.nan)
    data = model.prepare(trial_table(stimuli, labels, rng.integers(2, size=100)))
    values = defaults(model.parameters)
    values |= {p.name: rng.uniform(*p.bounds) for p in model.parameters if p.bounds}
    found = model.run_once(data, values, rng, 0.1) if name == "rulex" else model.log_p(data, values)
    assert np.isfinite(found).all()
    assert (found <= 1e-6).all()
