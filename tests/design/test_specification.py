import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitwm.design.recorded import respecify
from fitwm.design.specification import Specification, specify
from fitwm.errors import InputError
from fitwm.models.parameters import Parameter
from fitwm.models.registry import all_models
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
        ({"params": {"resampling": (1, 5)}}, "setting"),
        ({"params": {"resampling": "best"}}, "one of multinomial"),
        ({"params": {"lapse": 0.1}, "share": "lapse"}, "is fixed"),
        ({"vary": {"lapse": "mood"}}, "no such column"),
        ({"priors": {"lapse": (2, 1)}}, "median between"),
        ({"priors": {"lapse": 0.1}}, "a median and an SD"),
        ({"priors": {"split_beta": (1, 1)}}, "not fitted"),
        ({"population": "loose"}, "correlated or independent"),
        ({"ladder": [4]}, "two rungs"),
        ({"seed": -1, "effort": 0}, "2 problems"),
    ],
)
def test_bad_choices_are_refused_with_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        specify(**{"models": "particle_filter", "trials": SHJ} | options)


@pytest.mark.parametrize("model", all_models(), ids=lambda model: model.name)
def test_a_specification_is_rebuilt_from_its_description(model):
    spec = Specification(model, model.name, model.parameters)
    again = respecify(json.loads(json.dumps(spec.describe())), model)
    assert again.values() | {p.name: p.default for p in spec.free} == spec.values()
    for name, axis in spec.axes.items():
        assert again.axes[name][:4] == axis[:4]
        assert again.axes[name][4:] == pytest.approx(axis[4:])


@given(st.floats(-5, 5).map(lambda x: round(x, 2)), st.floats(0.01, 100), st.booleans())
def test_a_parameter_without_a_prior_gets_a_weak_one_inside_its_bounds(low, width, log):
    axis = Parameter("x", "", low, (low, low + width), log=log and low > 0).axis
    assert low < axis.natural(axis.mean) < low + width
    assert (
        axis.natural(axis.mean + 2.5 * axis.sd) - axis.natural(axis.mean - 2.5 * axis.sd)
        > width / 10
    )
