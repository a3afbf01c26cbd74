from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitwm
from fitwm import InputError
from fitwm.commands.cohorts import trials_of_task, with_length
from fitwm.tasks.category import rule_probe
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.registry import DESIGNS, TASKS

MODELS = {"category": "guessing", "colour": "mixture2", "change": "fixed_capacity"}


def lists(folder):
    return {f.name: pd.read_csv(f, dtype=str) for f in sorted(folder.glob("*.csv"))}


def answers(table, rng):
    """Mostly right, as text."""
    if "target" in table:
        errors = rng.normal(0, 20, len(table))
        return ((table["target"].astype(float) + errors) % 360).round(1).astype(str)
    right = table["category" if "category" in table else "change"]
    guesses = rng.choice(right.dropna().unique(), len(table))
    return right.where(right.notna() & (rng.random(len(table)) < 0.7), guesses)


def as_psychopy(table, rng):
    """It writes None for an empty condition, and rows for the screens outside the loop."""
    name = "response" if "target" in table else "key_resp.keys"
    loop = {"trials.thisN": table.index.astype(str), name: answers(table, rng)}
    rows = pd.concat([pd.DataFrame({"intro.started": [0.1]}), table.fillna("None").assign(**loop)])
    return rows.assign(participant=table["participant"][0], psychopyVersion="2025.1.1")


def as_jspsych(table, rng):
    """Each trial follows a fixation screen, and every row has the participant."""
    trials = table.assign(response=answers(table, rng), stimulus="<img src='a.png'>", rt=512)
    fixations = pd.DataFrame({"stimulus": "+", "response": "null"}, table.index)
    rows = pd.concat([fixations, trials]).sort_index(kind="stable")
    about = {"trial_type": "html-keyboard-response", "trial_index": range(len(rows))}
    return rows.assign(participant=table["participant"][0], **about)


@pytest.mark.parametrize("name", DESIGNS)
def test_lists_can_be_simulated_on_and_what_experiments_save_reads_back(tmp_path, name):
    task, rng = DESIGNS[name][0], np.random.default_rng(0)
    fitwm.design(name, n=2, out=tmp_path / "lists")
    wanted = trials_of_task(name, 2, 1, {}, for_real_people=True).table
    wanted = task.contents(wanted).drop(columns=task.outcome)
    simulated = fitwm.simulate(MODELS[task.name], like=tmp_path / "lists")
    assert simulated["response"].notna().all()
    sources = [simulated]
    for save in as_psychopy, as_jspsych:
        sources.append(folder := tmp_path / save.__name__)
        folder.mkdir()
        for file, table in lists(tmp_path / "lists").items():
            assert all(map(str.isidentifier, table.columns))
            save(table, rng).to_csv(folder / file, index=False)
    for source in sources:
        found = TASKS[task.name].contents(read_trials(source).table)
        assert found[wanted.columns].to_numpy(float) == pytest.approx(
            wanted.to_numpy(float), abs=1 if "target" in wanted else 1e-6, nan_ok=True
        )


def test_problems_labels_and_features_are_balanced():
    table = fitwm.design("shj", n=12, blocks=1)
    orders = table.groupby("participant")["problem"].unique().tolist()
    for counted in (enumerate, pairwise):
        counts = pd.Series([pair for order in orders for pair in counted(order)]).value_counts()
        assert set(counts) == {2}
    first = table[table["problem"] == "1"].astype({"category": int}).groupby("participant")
    rules = first.apply(lambda own: own.filter(like="feature").corrwith(own["category"])).round()
    assert rules.value_counts().tolist() == [2] * 6


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(2, 4), st.integers(1, 3), st.sampled_from(rule_probe.SHIFTS), st.integers(0, 99))
def test_the_taught_pair_is_ambiguous_and_the_probes_are_new(features, rounds, shift, seed):
    options = {"features": features, "rounds": rounds, "shift": shift, "probed": "new"}
    table = rule_probe.design(np.random.default_rng(seed), n_trials=100, **options)
    assert 100 - len(table) < len(table) / table["problem"].nunique()
    for _, problem in table.groupby("problem"):
        for block, own in problem.groupby("block"):
            taught = problem[(problem["block"] <= block) & problem["category"].notna()]
            agrees = taught.filter(like="feature").eq(taught["category"], axis=0).mean()
            left = {"none": features, "narrow": max(features - block + 1, 1), "reverse": 0}[shift]
            assert agrees.isin([0, 1]).sum() == (left if block > 1 else features)
            kinds = own.groupby(list(own.filter(like="feature")))["phase"].nunique()
            assert set(kinds) == {1}


def test_a_task_of_many_problems_changes_length_by_whole_problems():
    template = trials_of_task("rule_probe", 1, 1, {"taught": 2, "probes": 6, "rounds": 3})
    for n_trials in 240, 960:
        sizes = with_length(template, n_trials).table.groupby("problem").size()
        assert sizes.tolist() == [24] * (n_trials // 24)


def test_a_users_own_list_needs_no_participant_and_names_what_it_lacks(tmp_path):
    own = pd.DataFrame({"SetSize": [2, 4, 6] * 8, "change": ["yes", "no"] * 12, "probe": "single"})
    own.to_csv(file := tmp_path / "conditions.csv", index=False)
    trials = fitwm.simulate("fixed_capacity", like=file, n=3)
    assert trials["set_size"].tolist() == [2, 4, 6] * 24
    own.drop(columns="SetSize").to_csv(file, index=False)
    with pytest.raises(InputError, match=r"needed but absent: `set_size`\."):
        fitwm.simulate("fixed_capacity", like=file)
    fitwm.design("rule_probe", n=1).drop(columns="category").to_csv(file, index=False)
    with pytest.raises(InputError, match=r"needed but absent: `category`\."):
        fitwm.recover("guessing", like=file)


def test_lists_that_people_may_have_seen_are_not_replaced_unasked(run, tmp_path):
    command = "design --task change --design n_trials=8 --out lists"
    assert "3 lists of 8 trials" in run(f"{command} --n 3").output
    before = lists(tmp_path / "lists")
    assert "other lists" in run(f"{command} --n 3 --seed 2").output
    assert "also holds p003.csv" in run(f"{command} --n 2").output
    assert run(f"{command} --n 5").exit_code == 0
    assert all(lists(tmp_path / "lists")[name].equals(table) for name, table in before.items())
    assert run(f"{command} --n 5 --seed 2 --overwrite").exit_code == 0
