import json

import numpy as np
import pytest

from fitwm.errors import InputError
from fitwm.inference.specification import specify
from fitwm.tasks.designs import design
from fitwm.tasks.trials import Reading, Trials


def trials_of(task):
    table = design(task, np.random.default_rng(0)).assign(participant="p", row=1, response=0.0)
    return Trials("category", table, Reading("simulated"))


SHJ = trials_of("shj")


def test_a_number_fixes_and_bounds_free_in_every_model_that_has_the_name():
    params = {"lapse": "0.02", "split_beta": (0, 2), "n_particles": (3, 300)}
    filtered, ideal = (
        s.describe() for s in specify(["particle_filter", "ideal_bayes"], SHJ, params=params)
    )
    assert filtered["ladder"] == [3, 4, 8, 16, 32, 64, 100, 256, 300]
    for described in json.loads(json.dumps([filtered, ideal])):
        assert described["fixed"]["lapse"] == 0.02
        assert described["free"]["split_beta"] == [0, 2]


def test_the_default_models_are_those_that_the_trials_allow():
    assert "ideal_bayes" in [spec.label for spec in specify(None, SHJ)]
    assert "ideal_bayes" not in [spec.label for spec in specify(None, trials_of("kr"))]


def test_labels_stay_distinct():
    assert [s.label for s in specify("alcove", SHJ, label="x")] == ["x"]
    assert [s.label for s in specify(["alcove", "gcm"], SHJ, label="x")] == [
        "alcove (x)",
        "gcm (x)",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "particle_fliter"}, "Did you mean 'particle_filter'"),
        ({"models": "mixture2"}, "model of colour trials"),
        ({"params": {"laps": 0}}, "No chosen model has a parameter 'laps'"),
        ({"params": {"lapse": 2}}, "between 0 and 1"),
        ({"params": {"lapse": float("nan")}}, "between 0 and 1"),
        ({"params": {"lapse": (0.5, 0.1)}}, "backwards"),
        ({"params": {"n_particles": 2.5}}, "whole number"),
        ({"params": {"n_particles": 10**9}}, "between 1 and 10000"),
        ({"params": {"n_moves": (1, 5)}}, "setting"),
        ({"params": {"resampling": "best"}}, "one of multinomial"),
        ({"params": {"lapse": 0.1}, "share": "lapse"}, "is fixed"),
        ({"vary": {"leaf_prior": "block"}}, "within a learning problem"),
        ({"vary": {"lapse": "mood"}}, "no such column"),
        ({"vary": {"n_particles": "type"}}, "--by type"),
        ({"ladder": [4]}, "two rungs"),
        ({"seed": -1, "effort": 0}, "2 problems"),
    ],
)
def test_bad_choices_are_refused_with_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        specify(**{"models": "particle_filter", "trials": SHJ} | options)
