"""Plain learners: their likelihoods against sums by hand, compiled and not, and their faults."""

import pickle
from itertools import product

import cloudpickle
import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import chisquare

import fitwm
from fitwm.models.parameters import defaults
from fitwm.models.registry import get_model
from tests.models.category.oracles import CORNERS, trial_table

ITEMS = [0, 7, 1, 0, 6, 7]
LABELS = np.array([0, 1, 0, np.nan, 1, 1])
RESPONSES = np.array([0, 0, np.nan, 1, 1, 0])
RULE = {"determinism": 1.5, "lapse": 0.1, "repetition": 0.2}
GAIN = 2.0


def centred(stimulus):
    return GAIN * (stimulus - 0.5)


class Delta(fitwm.Learner):
    name, summary = "delta", "The delta rule"
    parameters = (fitwm.Parameter("rate", "of learning", 0.2, (0.01, 1), per_trial=True),)

    def start(self, problem, values):
        return np.zeros((problem.n_labels, 3))

    def predict(self, weights, trial, values):
        return weights @ centred(trial.stimulus)

    def update(self, weights, trial, values):
        error = trial.target - self.predict(weights, trial, values)
        return weights + values["rate"] * np.outer(error, centred(trial.stimulus))


class Shifter(fitwm.Learner):
    """Holds one feature, and draws another after its own error."""

    name, summary = "shifter", "Win-stay, lose-shift"

    def start(self, problem, values, rng):
        return np.full(1, rng.choice(3)), 1

    def predict(self, guess, trial, values):
        feature, confidence = guess
        return 0.0, confidence * (2 * trial.stimulus[feature[0]] - 1)

    def update(self, guess, trial, values, rng):
        feature, confidence = guess
        if trial.response != trial.label:
            feature[0] = rng.choice(np.arange(3), p=softmax(np.arange(3.0)))
        return feature, confidence + expit(0.0)


def plain(model, **body):
    return type("Plain", (model,), {"is_compiled": False, **body})


def prepared(model, responses=RESPONSES, **values):
    model, n = get_model(model), len(responses)
    data = model.prepare(trial_table(CORNERS[ITEMS[:n]], LABELS[:n], responses))
    return model, data, defaults(model.parameters) | RULE | values


def log_p(model, responses=RESPONSES, **values):
    model, data, values = prepared(model, responses, **values)
    return model.log_p(data, values)


def chance(evidence, trial, responses):
    response = int(responses[trial])
    fresh = 0.05 + 0.9 * softmax(1.5 * np.asarray(evidence))[response]
    earlier = [responses[t] for t in range(trial) if ITEMS[t] == ITEMS[trial]]
    return 0.8 * fresh + 0.2 * (earlier[-1] == response) if earlier else fresh


def delta_by_hand(rates, gain=2.0):
    weights = np.zeros((2, 3))
    for trial, (label, rate) in enumerate(zip(LABELS, np.broadcast_to(rates, 6), strict=True)):
        x = gain * (CORNERS[ITEMS[trial]] - 0.5)
        yield 1 if np.isnan(RESPONSES[trial]) else chance(weights @ x, trial, RESPONSES)
        if not np.isnan(label):
            weights += rate * np.outer(np.eye(2)[int(label)] - weights @ x, x)


def shifter_by_hand(responses):
    held, confidence = np.full(3, 1 / 3), 1.0
    for trial, (response, label) in enumerate(zip(responses, LABELS, strict=False)):
        leans = confidence * (2 * CORNERS[ITEMS[trial]] - 1)
        if not np.isnan(response):
            held = held * [chance([0, lean], trial, responses) for lean in leans]
        if not np.isnan(label):
            held = held if response == label else held.sum() * softmax([0, 1, 2])
            confidence += 0.5
    return held.sum()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", [Delta, plain(Delta)])
def test_a_determined_learner_has_its_exact_likelihood(model):
    assert issubclass(model, fitwm.ExactModel)
    for rates in 0.3, np.linspace(0.1, 0.6, 6):
        assert np.exp(log_p(model, rate=rates)) == pytest.approx(list(delta_by_hand(rates)))
    together = np.exp(log_p(model, rate=np.array([[0.1], [0.4]])))
    assert together == pytest.approx(np.array([list(delta_by_hand(r)) for r in (0.1, 0.4)]))


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_a_random_learner_has_its_hidden_markov_likelihood_whether_compiled_or_not():
    def runs(model, effort):
        model, data, values = prepared(model, determinism=1.5)
        return model.runs(data, values, np.random.default_rng(0), effort, 2)

    assert issubclass(Shifter, fitwm.SimulatedModel)
    assert np.exp(runs(Shifter, 32).sum(axis=1)) == pytest.approx(
        shifter_by_hand(RESPONSES), rel=0.03
    )
    assert runs(Shifter, 0.1) == pytest.approx(runs(plain(Shifter), 0.1), abs=1e-5)


def test_resampled_learners_do_not_share_their_state():
    class Sticky(Shifter):
        def update(self, guess, trial, values, rng):
            guess[0][0] = (guess[0][0] + 1) % 3
            return guess

    # Only one of the three learners gives these responses, so the others are resampled away.
    model = get_model(Sticky)
    stimuli = np.r_[[[0, 0, 0]], np.eye(3)[[0, 1, 2, 0, 1, 2]]]
    data = model.prepare(trial_table(stimuli, [0] + [1] * 6))
    values = defaults(model.parameters) | {"determinism": 30}
    found = np.exp(model.run_once(data, values, np.random.default_rng(0), 2))
    assert found == pytest.approx([1, 1 / 3, 1, 1, 1, 1, 1], abs=0.03)


def test_a_simulated_learner_learns_from_its_own_responses():
    model, data, values = prepared(Shifter, np.zeros(4))
    rng, patterns = np.random.default_rng(0), list(product((0.0, 1.0), repeat=4))
    drawn = [patterns.index(tuple(model.simulate(data, values, rng))) for _ in range(2000)]
    expected = [2000 * shifter_by_hand(pattern) for pattern in patterns]
    assert chisquare(np.bincount(drawn, minlength=16), expected).pvalue > 0.001


@pytest.mark.slow
def test_an_edited_constant_is_not_answered_from_the_cache(monkeypatch):
    log_p(model := Delta())
    monkeypatch.setitem(globals(), "GAIN", 3.0)
    assert np.exp(log_p(model)) == pytest.approx(list(delta_by_hand(0.2, gain=3)))


def test_a_learner_is_sent_by_value_and_has_variants():
    variant = Delta.variant("sure", drop="lapse", fix={"rate": 0.1})
    assert [p.name for p in variant.parameters if p.is_free] == ["determinism", "repetition"]
    assert variant.batched and variant.independent_trials

    class Local(fitwm.Learner):
        name, summary, parameters = "local", "The same", Delta.parameters[0]
        start, predict, update = Delta.start, Delta.predict, Delta.update

    assert (log_p(pickle.loads(cloudpickle.dumps(Local))) == log_p(Delta)).all()


def test_what_cannot_be_compiled_runs_as_it_is_with_a_warning():
    class Awkward(Delta):
        def start(self, problem, values):
            return np.zeros((2, len(pickle.dumps(0)) * 0 + 3))

    with pytest.warns(UserWarning, match=r"(?s)plain Python.*test_learner.py, line \d+"):
        assert log_p(Awkward) == pytest.approx(log_p(Delta))


def test_an_index_out_of_range_is_reported_on_its_line():
    class Careless(Delta):
        def predict(self, weights, trial, values):
            return weights[:, trial.item]

        def update(self, weights, trial, values):
            return weights

    with pytest.raises(IndexError) as caught:
        log_p(Careless)
    assert "trial.item" in str(caught.traceback[-1].statement)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"update": lambda self, weights, trial, values: None}, "must return the state"),
        ({"predict": lambda self, weights, trial, values: np.zeros(3)}, "for each label"),
        ({"predict": lambda self, weights, trial, values: 0.5}, "for each label"),
        ({"predict": lambda *_: np.random.default_rng().random(2)}, "add a last argument"),
        ({"start": lambda self, problem, values, rng: 0}, "takes rng"),
    ],
)
def test_a_faulty_learner_is_told_why(body, message):
    with pytest.raises(fitwm.InputError, match=message):
        log_p(plain(Delta, **body))


@pytest.mark.parametrize("base", [Delta, Shifter])
@pytest.mark.parametrize("evidence", [(np.nan, 0.0), (0.0, np.nan)])
def test_evidence_that_is_nan_is_never_taken_for_a_number(base, evidence):
    model, data, values = prepared(plain(base, predict=lambda *_: evidence))
    rng = np.random.default_rng(0)
    found = model.log_p(data, values) if base is Delta else model.run_once(data, values, rng, 0.1)
    assert np.isnan(found[0])
    with pytest.raises(fitwm.InputError, match="NaN"):
        model.simulate(data, values, rng)
