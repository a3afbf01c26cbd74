"""What every model of every task must do. A new model or task is tested without being named."""

import pickle
from functools import cache

import numpy as np
import pytest

import fitwm
from fitwm.models.contract import ExactModel
from fitwm.models.parameters import defaults
from fitwm.models.registry import all_models
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.registry import TASKS

pytestmark = pytest.mark.parametrize("model", all_models(), ids=lambda model: model.name)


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


@pytest.mark.slow
def test_it_keeps_the_contract(model):
    fitwm.check_model(model)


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


def test_it_pickles(model):
    table = read_trials(people(model)).table
    assert (log_p(pickle.loads(pickle.dumps(model)), table) == log_p(model, table)).all()
