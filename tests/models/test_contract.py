"""What every model of every task must do. A new model or task is tested without being named."""

import pickle
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare

import fitwm
from fitwm.models.contract import ExactModel
from fitwm.models.parameters import defaults
from fitwm.models.registry import all_models
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.registry import TASKS

pytestmark = pytest.mark.parametrize("model", all_models(), ids=lambda model: model.name)
N_BINS = 12


@cache
def people(model):
    """The model's own responses on its task's first design, with every extra that it may need."""
    name = next(iter(TASKS[model.task].designs))
    for options in ({}, {"locations": True}):
        try:
            return fitwm.simulate(model, task=name, n=1, **options).head(96)
        except fitwm.InputError:
            continue


def log_p(model, table, effort=1.0):
    data, values = model.prepare(table), defaults(model.parameters)
    if isinstance(model, ExactModel):
        return model.log_p(data, values)
    return model.run_once(data, values, np.random.default_rng(0), effort)


def cases(model):
    """A few trials, the probability of every outcome that they can have, and a way to count one."""
    task, table = TASKS[model.task], read_trials(people(model)).table
    if task.answer_key is None:
        angles = (np.arange(30 * N_BINS) + 0.5) * 2 * np.pi / (30 * N_BINS) - np.pi
        trial = table.loc[[table["set_size"].eq(3).idxmax()]]
        many = trial.loc[trial.index.repeat(len(angles))].assign(**{task.outcome: angles})
        density = np.exp(log_p(model, many, effort=4))
        mass = density.reshape(N_BINS, -1).mean(axis=1) * 2 * np.pi / N_BINS
        return trial, mass, lambda errors: int((errors[0] + np.pi) / (2 * np.pi) * N_BINS)
    trials = table.iloc[[table[task.answer_key].idxmin(), table[task.answer_key].idxmax()] * 2]
    patterns = list(product((0.0, 1.0), repeat=len(trials)))
    mass = [np.exp(log_p(model, trials.assign(**{task.outcome: p}), 16).sum()) for p in patterns]
    return trials, np.array(mass), lambda responses: patterns.index(tuple(responses))


def test_probabilities_sum_to_one_and_agree_with_the_simulator(model):
    trials, mass, index = cases(model)
    assert mass.sum() == pytest.approx(1, abs=1e-3 if isinstance(model, ExactModel) else 0.02)
    data, rng = model.prepare(trials), np.random.default_rng(1)
    drawn = [index(model.simulate(data, defaults(model.parameters), rng)) for _ in range(1000)]
    counts, expected = np.bincount(drawn, minlength=len(mass)), 1000 * mass / mass.sum()
    groups = np.where(expected < 5, expected.argmin(), np.arange(len(mass)))
    counts, expected = (pd.Series(x).groupby(groups).sum() for x in (counts, expected + 1e-9))
    assert chisquare(counts, expected, sum_check=False).pvalue > 1e-4


def test_how_a_file_is_coded_changes_nothing(model):
    typed = people(model)
    recoded = typed.rename(columns=str.upper).replace({"A": "z", "B": "y"})
    for column in recoded.filter(regex="^FEATURE"):
        recoded[column] = 7 - 3 * recoded[column]
    for column in recoded.filter(
        regex=r"^(TARGET|NON_TARGET_\d+)$|^RESPONSE$" * ("target" in typed) or "^$"
    ):
        recoded[column] = np.radians((recoded[column] + 133) % 360)
    recoded = recoded.replace({"same": 0, "change": 1})
    scores = [log_p(model, read_trials(table).table) for table in (typed, recoded)]
    assert scores[1] == pytest.approx(scores[0], abs=2e-3)


def test_a_time_out_scores_nothing(model):
    table, outcome = read_trials(people(model)).table, TASKS[model.task].outcome
    late = np.arange(len(table)) % 5 == 0
    scores = log_p(model, table.assign(**{outcome: table[outcome].mask(late)}))
    assert (scores[late] == 0).all()
    assert np.isfinite(scores).all()
    assert scores[~late].any()


def test_it_pickles(model):
    table = read_trials(people(model)).table
    assert (log_p(pickle.loads(pickle.dumps(model)), table) == log_p(model, table)).all()


def test_a_batch_of_draws_gives_each_ones_own_likelihood(model):
    if not getattr(model, "batched", False):
        pytest.skip("it takes one set of values at a time")
    data, values = model.prepare(read_trials(people(model)).table), defaults(model.parameters)
    rng = np.random.default_rng(0)
    for chosen in [model.parameters, *([p] for p in model.parameters)]:
        axes = {p.name: p.axis for p in chosen if p.bounds}
        draws = {name: a.value(rng.normal(a.mean, a.sd / 2, (3, 1))) for name, a in axes.items()}
        each = [
            model.log_p(data, values | {n: v[k, 0] for n, v in draws.items()}) for k in range(3)
        ]
        together = np.broadcast_to(model.log_p(data, values | draws), np.shape(each))
        assert together == pytest.approx(np.array(each), abs=1e-6), list(axes)
