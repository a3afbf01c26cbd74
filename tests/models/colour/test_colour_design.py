import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitwm.errors import InputError
from fitwm.tasks.colour.design import design
from fitwm.tasks.trials import numbered_columns


def test_the_default_is_a_hundred_trials_at_each_of_eight_set_sizes():
    table = design(np.random.default_rng(0))
    assert table["set_size"].value_counts().to_dict() == dict.fromkeys(range(1, 9), 100)
    assert "cue" not in table and "distance_1" not in table


@given(st.lists(st.integers(1, 32), min_size=1, max_size=4), st.integers(1, 60))
def test_every_trial_shows_its_set_size(set_sizes, n_trials):
    options = {"set_sizes": set_sizes, "n_trials": n_trials, "cues": True, "locations": True}
    table = design(np.random.default_rng(0), **options)
    assert len(table) == n_trials
    for stem in "offset", "distance":
        assert (table[numbered_columns(table, stem)].count(axis=1) == table["set_size"] - 1).all()
    assert not (table[numbered_columns(table, "distance")] < 0.1).any(axis=None)
    assert (table["cued_item"].notna() == (table["cue"] == "invalid")).all()
    assert not (table["cued_item"] >= table["set_size"]).any()


@pytest.mark.parametrize(
    "options",
    [
        {"set_sizes": 0},
        {"set_sizes": [2.5]},
        {"set_sizes": "many"},
        {"set_sizes": []},
        {"n_trials": 10**9},
        {"cues": "retro"},
        {"cues": "invalid", "set_sizes": 1},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        design(np.random.default_rng(0), **options)
