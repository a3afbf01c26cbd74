"""Each rival against its published equations, written out in full with NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import chisquare

import fitwm
from fitwm.models.parameters import defaults
from fitwm.models.registry import all_models, get_model
from fitwm.tasks.designs import design
from tests.models.category.oracles import CORNERS, trial_table


def gaps_between(exemplars, x):
    """Values of a nominal feature are coded 0, 1, 2, ..., and are all 1 apart."""
    return np.minimum(np.abs(exemplars - x), 1)


def alcove(stimuli, labels, v):
    exemplars, n_labels = np.unique(stimuli[~np.isnan(labels)], axis=0), int(np.nanmax(labels)) + 1
    weights, attention = np.zeros((n_labels, len(exemplars))), np.full(3, 1 / 3)
    for x, label in zip(stimuli, labels, strict=True):
        gaps = gaps_between(exemplars, x)
        hidden = np.exp(-v["specificity"] * gaps @ attention)
        output = weights @ hidden
        yield softmax(v["determinism"] * output)[1]
        if not np.isnan(label):
            is_right = np.arange(n_labels) == label
            teacher = np.where(is_right, np.maximum(output, 1), np.minimum(output, -1))
            slope = ((teacher - output) @ weights * hidden * v["specificity"]) @ gaps
            attention = np.maximum(attention - v["attention_rate"] * slope, 0)
            weights += v["learning_rate"] * np.outer(teacher - output, hidden)


def faded(stimuli, labels, v):
    """For each trial: the stimulus, the exemplars so far, and their strengths in each category."""
    for trial, x in enumerate(stimuli):
        seen = np.flatnonzero(~np.isnan(labels[:trial]))
        member = labels[seen] == np.arange(np.nanmax(labels) + 1)[:, None]
        yield x, stimuli[seen], member * np.exp(-v["forgetting"] * np.arange(len(seen))[::-1])


def gcm(stimuli, labels, v, attention=(1 / 3,) * 3):
    for x, exemplars, strengths in faded(stimuli, labels, v):
        similarity = np.exp(-v["specificity"] * gaps_between(exemplars, x) @ attention)
        yield softmax(v["determinism"] * np.log(v["background"] + strengths @ similarity))[1]


def prototype(stimuli, labels, v):
    for x, exemplars, strengths in faded(stimuli, labels, v):
        means = (strengths @ exemplars + v["background"] / 2) / (
            strengths.sum(1) + v["background"]
        )[:, None]
        yield softmax(-v["specificity"] * np.abs(means - x).mean(axis=1))[1]


def sustain(stimuli, labels, v):
    centres, weights, tuning, rate = (
        np.empty((0, 3)),
        np.empty((0, int(np.nanmax(labels)) + 1)),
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
        yield softmax(v["determinism"] * respond(x)[2])[1] if len(centres) else 1 / weights.shape[1]
        if np.isnan(label):
            continue
        if not len(centres) or respond(x)[2].argmax() != label:
            centres, weights = np.vstack([centres, x]), np.pad(weights, ((0, 1), (0, 0)))
        winner, out, output = respond(x)
        teacher = np.where(
            np.arange(len(output)) == label, np.maximum(output, 1), np.minimum(output, 0)
        )
        weights[winner] += rate * (teacher - output) * out
        mismatch = tuning * np.abs(centres[winner] - x)
        tuning = tuning + rate * np.exp(-mismatch) * (1 - mismatch)
        centres[winner] += rate * (x - centres[winner])


EQUATIONS = {"alcove": alcove, "gcm": gcm, "sustain": sustain, "prototype": prototype}
RIVALS = [*EQUATIONS, "ideal_bayes"]


def defaults_of(name):
    return defaults(get_model(name).parameters) | {"attention": "equal"}


def log_p(name, trials, **values):
    model = get_model(name)
    return model.log_p(model.prepare(trials), defaults_of(name) | values)


def scaled(trials):
    features = trials.filter(like="feature_")
    return ((features - features.min()) / (features.max() - features.min())).to_numpy()


@pytest.mark.parametrize("name", EQUATIONS)
@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize(("task", "options"), [("shj", {"types": 4}), ("kr", {"blocks": 2})])
def test_a_rival_follows_its_equations(name, n_labels, task, options):
    trials = design(task, np.random.default_rng(0), **options).assign(response=1.0)
    stimuli = scaled(trials)
    trials["category"] *= 1 + (n_labels == 3) * (stimuli[:, 0] > 0.5)
    expected = list(EQUATIONS[name](stimuli, trials["category"].to_numpy(), defaults_of(name)))
    assert np.exp(log_p(name, trials)) == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("name", ["alcove", "gcm"])
def test_the_values_of_a_nominal_feature_are_equally_far_apart(name):
    rng = np.random.default_rng(0)
    stimuli = rng.integers((4, 2, 2), size=(80, 3))
    labels = (stimuli[:, 0] % 2 + stimuli[:, 1]).astype(float)
    trials = trial_table(stimuli, labels, np.ones(80)).assign(
        feature_0=np.array([*"wxyz"])[stimuli[:, 0]]
    )
    expected = list(EQUATIONS[name](stimuli, labels, defaults_of(name)))
    assert np.exp(log_p(name, trials)) == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize(
    "model", [m for m in all_models() if m.task == "category"], ids=lambda m: m.name
)
def test_renaming_a_nominal_features_values_changes_nothing(model):
    rng = np.random.default_rng(0)
    stimuli = rng.integers((3, 2), size=(60, 2))
    trials = trial_table(stimuli, stimuli.sum(axis=1) % 2, rng.integers(2, size=60))
    names = ["circle", "square", "triangle"], ["z", "a", "m"]
    tables = [trials.assign(feature_0=np.array(own)[stimuli[:, 0]]) for own in names]
    if model.name in ("covis", "ideal_bayes", "rulex"):
        assert model.refusal(tables[0])
        return
    values = defaults(model.parameters)
    first, second = (
        model.log_p(data, values)
        if isinstance(model, fitwm.ExactModel)
        else model.run_once(data, values, np.random.default_rng(0), 0.2)
        for data in map(model.prepare, tables)
    )
    assert (first == second).all()


def test_the_gcm_averages_each_problems_likelihood_over_attention():
    trials = design("shj", np.random.default_rng(0), types=1, blocks=2).assign(response=1.0)
    shares = [(a / 9, b / 9, (9 - a - b) / 9) for a in range(10) for b in range(10 - a)]
    labels = trials["category"].to_numpy()
    each = [np.prod(list(gcm(scaled(trials), labels, defaults_of("gcm"), w))) for w in shares]
    assert log_p("gcm", trials, attention="free").sum() == pytest.approx(
        np.log(np.mean(each)), abs=1e-3
    )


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
        log_p(name, trials, repetition=0.2), abs=1e-5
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
    assert chisquare(counts, chances * len(runs), sum_check=False).pvalue > 0.001
    expected = [model.expect(data, defaults_of(name) | values, rng) for _ in range(500)]
    assert np.mean(expected, axis=0) == pytest.approx(chances @ patterns, abs=0.03)


def test_guessing_scores_every_answered_trial_at_one_half():
    trials = trial_table(CORNERS[:3], [0, 1, 0], [1, np.nan, 0]).assign(participant="p")
    fit = fitwm.fit(trials, "guessing", progress=False).fits.iloc[0]
    assert (fit["n_trials"], fit["n_params"]) == (2, 0)
    assert fit["log_lik"] == pytest.approx(2 * np.log(0.5))


def test_alcove_is_searched_less_widely_only_where_stimuli_are_many():
    rng, model = np.random.default_rng(0), get_model("alcove")
    few, many = design("shj", rng), design("ii", rng, blocks=20)
    assert (model.starts_for(few), model.starts_for(many)) == (16, 2)
