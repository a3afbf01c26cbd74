from collections import Counter
from itertools import combinations, permutations, product

import numpy as np
import pytest

from fitwm.errors import InputError
from fitwm.tasks.category import stopping
from fitwm.tasks.designs import design
from fitwm.tasks.reading.read import read_trials

CUBE = list(product((0, 1), repeat=3))


def structure(members):
    """A four-four split, up to the order and coding of features and the naming of categories."""
    return min(
        tuple(sorted(tuple(stimulus[k] ^ flip[k] for k in order) for stimulus in side))
        for side in (members, set(CUBE) - set(members))
        for order in permutations(range(3))
        for flip in CUBE
    )


def structures(table):
    stimuli = table.query("category == 0").filter(like="feature_").astype(int)
    return {
        kind: structure(set(map(tuple, rows.drop_duplicates().to_numpy())))
        for kind, rows in stimuli.groupby(table["type"])
    }


def test_the_six_types_are_the_six_ways_to_halve_a_cube():
    ways = Counter(map(structure, combinations(CUBE, 4)))
    ours = structures(design("shj", np.random.default_rng(0), blocks=1))
    # Of the 70 splits, Shepard, Hovland & Jenkins count these many of each type.
    assert [ways[ours[kind]] for kind in range(1, 7)] == [6, 6, 24, 8, 24, 2]
    assert len(set(ours.values())) == len(ways) == 6


def test_the_types_are_those_that_people_learned(public_data):
    ours = structures(design("shj", np.random.default_rng(0), blocks=1))
    for name in ("nosofsky1994", "lewandowsky2011"):
        assert structures(read_trials(name).table) == ours


def test_each_half_block_shows_every_stimulus_once():
    table = design("shj", np.random.default_rng(1), types=(6, 2), blocks=3)
    codes = (table.filter(like="feature_") @ [4, 2, 1]).to_numpy().reshape(-1, 8)
    assert (np.sort(codes) == np.arange(8)).all()
    assert table["problem"].tolist() == ["6"] * 48 + ["2"] * 48
    assert table.equals(design("shj", np.random.default_rng(1), types=(6, 2), blocks=3))


def test_a_problem_stops_after_perfect_blocks_in_a_row():
    table = design("shj", np.random.default_rng(0), types=(1, 2), blocks=6)
    slip = (table["type"] == 2) & (table["block"] == 2) & (table["trial"] == 9)
    table["response"] = table["category"].mask(slip)
    assert stopping.stop_at_criterion(table, 2).groupby("type")["block"].max().tolist() == [2, 4]


@pytest.mark.parametrize(
    ("condition", "instructions"),
    [("CI-first", ["bar_position", "context"]), ("kp-first", ["context", "bar_position"])],
)
def test_kr_changes_the_instruction_between_two_equal_tests(condition, instructions):
    table = design("kr", np.random.default_rng(0), condition=condition, blocks=2)
    assert (table["stimuli"] == "reconstruction").all()
    assert table["category"].isna().equals(table["test"].notna())
    assert table.groupby("test")["instruction"].first().tolist() == instructions
    first, second = (
        rows.filter(like="feature_").value_counts() for _, rows in table.groupby("test")
    )
    assert first.sort_index().equals(second.sort_index())


def test_kr_context_is_no_cue_by_itself_but_matters_to_the_partitioning_strategy():
    table = design("kr", np.random.default_rng(0), blocks=1)
    training = table.dropna(subset="category")
    assert training["ideal_kp"].equals(training["category"])
    assert training.groupby("feature_context")["category"].mean().tolist() == [0.5, 0.5]
    pairs = table.query("test == 1").groupby(["feature_bar_position", "feature_height"])
    assert (pairs["feature_context"].nunique() == 2).all()
    assert (pairs["ideal_kp"].nunique() == 2).any()


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("stroop", {}),
        ("shj", {"rng": 1}),
        ("shj", {"types": 7}),
        ("shj", {"types": (1, 1)}),
        ("shj", {"types": [[1, 2]]}),
        ("shj", {"blocks": 0}),
        ("kr", {"blocks": 10**9}),
        ("kr", {"condition": "both"}),
    ],
)
def test_bad_options_are_refused(task, options):
    with pytest.raises(InputError, match=next(iter(options), task)):
        design(task, np.random.default_rng(0), **options)
