import re

import numpy as np
import pandas as pd
import pytest

import fitwm
from fitwm.models.parameters import defaults
from fitwm.models.registry import all_models
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.summary import summarise
from tests.reading.samples import assert_same, category_frame, refusal, write

FEATURES = ["feature_1", "feature_2", "feature_3"]


def relabel(frame, columns, labels):
    return frame.assign(**{name: frame[name].map(labels) for name in columns})


@pytest.mark.parametrize("labels", [(0, 1), (1, 2), (-1, 1), (" a", "B "), (False, True)])
def test_labels_in_any_coding(labels):
    frame = category_frame()
    coded = relabel(frame, ["category", "response"], dict(zip("AB", labels, strict=True)))
    assert_same(read_trials(coded), read_trials(frame))


@pytest.mark.parametrize("levels", [(1, 2), (-1, 1), ("large", "Small ")])
def test_binary_features_in_any_coding(levels):
    frame = category_frame()
    assert_same(read_trials(relabel(frame, FEATURES, dict(enumerate(levels)))), read_trials(frame))


def test_response_keys_need_their_mapping():
    frame = category_frame()
    keyed = relabel(frame, ["response"], {"A": "j", "B": "f"})
    assert "--response" in refusal(keyed)
    assert_same(read_trials(keyed, responses={"j": "A", "F": "b"}), read_trials(frame))


def test_responses_that_contradict_correct_are_refused():
    frame = category_frame()
    frame["correct"] = (frame["response"] == frame["category"]) ^ (frame["participant"] == "p2")
    assert "says the opposite of `correct`" in refusal(frame)


@pytest.mark.parametrize("kind", [int, bool])
def test_the_response_follows_from_correct(kind):
    frame = category_frame()
    marked = frame.assign(correct=(frame["response"] == frame["category"]).astype(kind))
    assert_same(read_trials(marked.drop(columns="response")), read_trials(frame))


@pytest.mark.parametrize("zeros_dropped", [False, True])
def test_stimulus_codes_give_one_feature_a_digit(tmp_path, zeros_dropped):
    frame = category_frame()
    codes = frame[FEATURES].astype(str).sum(axis=1)
    coded = frame.drop(columns=FEATURES).assign(stimulus=codes.map(int) if zeros_dropped else codes)
    coded.to_csv(tmp_path / "coded.csv", index=False)
    assert_same(read_trials(tmp_path / "coded.csv"), read_trials(frame))


def test_stimulus_numbers_are_not_a_feature():
    frame = category_frame()
    numbered = frame.drop(columns=FEATURES).assign(stimulus=frame[FEATURES] @ [4, 2, 1] + 1)
    assert "one digit for each feature" in refusal(numbered)


def test_a_time_out_is_kept_but_not_scored(tmp_path):
    lines = "participant,feature_x,category,response / p,0,A,A / p,1,B, / p,1,,B"
    trials = read_trials(write(tmp_path, lines))
    assert trials.table["response"].fillna(9).tolist() == [0, 9, 1]
    assert trials.table["category"].fillna(9).tolist() == [0, 1, 9]
    assert "3 (2 scored, 1 time-out" in summarise(trials).text()


def test_always_answering_one_label_leaves_two_categories():
    trials = read_trials(category_frame().assign(response="B"))
    assert trials.reading.labels == ("A", "B")
    assert (trials.table["response"] == 1).all()
    assert trials.table["category"].mean() == 0.5


@pytest.mark.parametrize(
    "counters", [["block", "trial"], ["trial"], ["block"], ["session", "trial"], []]
)
def test_restarting_counters_and_interleaved_people_keep_their_order(counters):
    frame = category_frame(types=(6, 1), blocks=3)
    frame["session"] = frame["problem"].map({"6": 1, "1": 2})
    frame = frame.drop(columns=[c for c in ("session", "block", "trial") if c not in counters])
    turn = frame.groupby("participant").cumcount()
    table = read_trials(frame.iloc[np.argsort(turn, kind="stable")]).table
    assert table[FEATURES].to_numpy().tolist() == frame[FEATURES].to_numpy().tolist()
    assert table["problem"].tolist() == frame["problem"].tolist()


def test_counters_put_shuffled_rows_back_in_order():
    frame = category_frame(blocks=11).query("participant == 'p1'").astype({"block": str})
    trials = read_trials(frame.sample(frac=1, random_state=0))
    assert_same(trials, read_trials(frame))
    assert "sorted" in summarise(trials).text(short=True)


def test_unmarked_problems_are_refused():
    frame = category_frame(types=(1, 2, 6), blocks=4).drop(columns="problem")
    assert "`problem` column" in refusal(frame)


@pytest.mark.parametrize("seed", range(5))
def test_probabilistic_feedback_is_one_problem(seed):
    frame = category_frame(blocks=12, seed=seed).drop(columns="problem")
    assert read_trials(frame.assign(category=frame["response"])).table["problem"].nunique() == 1


def test_a_stray_spelling_starts_no_new_problem():
    frame = category_frame(types=(1, 6))
    first = frame["problem"][0]
    decimal = frame["problem"].mask(frame.index == 0, f"{first}.0")
    assert_same(read_trials(frame.assign(problem=decimal)), read_trials(frame))
    assert "Name the problem" in refusal(frame.assign(problem=decimal.replace(f"{first}.0", "NaN")))


def test_interleaved_problems_are_refused():
    frame = category_frame().drop(columns=["block", "trial"])
    assert "keep each problem's trials together" in refusal(frame.assign(problem=frame.index % 2))


def many_labels(n_labels, n_rows=240):
    kind = np.arange(n_rows) % n_labels
    labels = np.array([f"c{k}" for k in range(n_labels)])[kind]
    return pd.DataFrame(
        {"participant": "p", "feature_x": kind * 1.5, "category": labels, "response": labels}
    )


def test_problems_may_have_different_numbers_of_categories():
    frame = pd.concat([many_labels(n).assign(problem=n) for n in (12, 3, 2)])
    fit = fitwm.fit(frame, "guessing", progress=False).fits.iloc[0]
    assert fit["log_lik"] == pytest.approx(-240 * np.log(12 * 3 * 2))
    frame.iloc[300, frame.columns.get_loc("response")] = "c7"
    assert "not one of its problem's categories" in refusal(frame)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (many_labels(13), r"`category` has 13 categories .* limit is 12: row 13"),
        (
            many_labels(4).replace({"response": {"c3": "x"}}),
            r"`response` has responses \(x\).* row 4 ",
        ),
        (many_labels(3).drop(columns="response").assign(correct=1), "which wrong one"),
        (
            many_labels(3).replace({"category": {"c2": "-1"}, "response": {"c2": "c0"}}),
            "nobody gave",
        ),
        (many_labels(2).assign(category=["c 0", *["c1", "c0"] * 119, "c1"]), "c 0"),
    ],
    ids=["13", "stray", "correct", "code", "slip"],
)
def test_what_is_no_label_is_refused(frame, message):
    assert re.search(message, refusal(frame))


def test_chance_is_one_in_as_many_as_there_are_categories():
    frame = many_labels(6, 600)
    guessed = np.random.default_rng(0).permutation(frame["response"])
    for share, flags in (0, "at_chance"), (0.2, ""):
        responses = np.where(frame.index < share * 600, frame["response"], guessed)
        assert (
            fitwm.fit(frame.assign(response=responses), "guessing", progress=False)
            .fits["flags"]
            .item()
            == flags
        )


def test_three_words_make_a_nominal_feature_and_a_slip_does_not():
    frame = many_labels(3).assign(feature_x=["Circle", "square ", "triangle"] * 80)
    trials = read_trials(frame)
    assert trials.table["feature_x"][:3].tolist() == ["circle", "square", "triangle"]
    assert "nominal, 3 values" in str(fitwm.check(frame))
    slip = many_labels(2).assign(feature_x=["circle", "square"] * 119 + ["cirlce", "square"])
    assert "rare value (cirlce)" in refusal(slip)
    assert read_trials(slip, accept="rare").table["feature_x"].nunique() == 3


def test_every_learner_beats_guessing_among_four_categories(public_data):
    columns = {
        "trial": "trial_id",
        "feature_1": "x1_true",
        "feature_2": "x2_true",
        "category": "cat_true",
    }
    table = read_trials(
        public_data / "four_categories" / "tbl_cat-treps-long-ri.rds", columns=columns
    ).table
    assert len(table) == 23_200
    first = table[table["participant"] == table["participant"].iloc[0]]
    for model in (m for m in all_models() if m.task == "category" and not m.refusal(first)):
        data, values = model.prepare(first), defaults(model.parameters) | {"lapse": 0.2}
        if isinstance(model, fitwm.ExactModel):
            total = model.log_p(data, values).sum()
        else:
            total = model.run_once(data, values, np.random.default_rng(0), 0.1).sum()
        gain = total - 400 * np.log(1 / 4)
        assert gain == pytest.approx(0) if model.name == "guessing" else gain > 20, model.name


def test_an_instruction_names_a_feature():
    frame = category_frame().rename(columns={"feature_1": "Feature Size"})
    table = read_trials(frame.assign(instruction=np.resize(["SIZE", ""], len(frame)))).table
    assert table["instruction"][:2].fillna("").tolist() == ["size", ""]
    assert "does not name a feature" in refusal(frame.assign(instruction="shape"))


def test_continuous_features_keep_their_values():
    frame = pd.DataFrame({"participant": 1, "feature_x": [0.5, 12, -3], "category": [1, 2, 1]})
    table = read_trials(frame.assign(response=1)).table
    assert table["feature_x"].tolist() == [0.5, 12, -3]


def test_a_running_trial_count_outranks_blocks_that_restart():
    frame = category_frame(blocks=3)
    running = frame.assign(trial=frame.index, block=frame["block"].replace(3, 1))
    assert_same(read_trials(running), read_trials(frame), ignore=["block", "trial"])


def test_reversed_keys_are_refused_unless_they_are_one_persons_mistake():
    frame = category_frame(blocks=6)
    assert "far below chance for p1, p2" in refusal(frame, responses={"A": "B", "B": "A"})
    cohort = pd.concat([frame.assign(participant=frame["participant"] + k) for k in "abc"])
    confused = relabel(frame[:96], ["response"], {"A": "B", "B": "A"})
    assert "below chance for p1." in summarise(read_trials(pd.concat([cohort, confused]))).text()
