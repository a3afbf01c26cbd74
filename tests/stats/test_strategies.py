"""Inferred rules against those that simulated learners really held."""

import numpy as np
import pytest

import fitwm
from fitwm.models.category.learners import SIMULATED, new_learners
from fitwm.models.category.particles.filter import Trail
from fitwm.models.category.particles.rules import describe_rules
from fitwm.models.parameters import defaults
from fitwm.models.registry import get_model
from fitwm.tasks.designs import design
from fitwm.tasks.trials import Reading

QUIET = {"jobs": 1, "progress": False}


def watched(model, table, values, rng):
    """One simulated learner's responses, and the rule that it held on each trial."""
    data = model.prepare(table)
    [(problem, plan, _)] = model.problems(data, values)
    learner, trail = (
        new_learners(problem, values, 1, SIMULATED),
        Trail.of(np.zeros((len(table), 1), np.uint32)),
    )
    rng.random(out=learner.draws)
    model.learn(problem, plan, values, learner, rng.integers(2**64, dtype=np.uint64), trail)
    truth = describe_rules(problem, data.trials.codings[0], [trail.trees], Reading("simulated"))
    return data.trials.codings[0].labels[learner.response], truth


def answers(rule, table):
    """What a rule in words says to each of the stimuli."""
    *clauses, otherwise = rule.split("; ")
    stimuli = table.filter(like="feature_").drop_duplicates().to_dict("records")

    def holds(conditions, stimulus):
        return all(stimulus[c.split()[0]] == float(c.split()[2]) for c in conditions.split(" and "))

    return [
        next(
            (
                c.split()[0]
                for c in clauses
                if any(holds(p, x) for p in c.split(" if ", 1)[1].split(", or if "))
            ),
            otherwise.split()[-1],
        )
        for x in stimuli
    ]


@pytest.mark.slow
@pytest.mark.parametrize("n_particles", [1, 3])
def test_the_inferred_rule_is_the_true_one_as_often_as_its_probability_says(n_particles):
    model, rng, stated, right, uses = (
        get_model("forgetful_filter"),
        np.random.default_rng(0),
        [],
        [],
        [],
    )
    values = defaults(model.parameters) | {
        "n_particles": n_particles,
        "determinism": 3,
        "lapse": 0.05,
    }
    for person in range(90):
        table = design("shj", rng, types=person % 6 + 1, blocks=3)
        table["response"], truth = watched(model, table, values, rng)
        found = model.strategies(model.prepare(table), [values] * 16, rng, Reading("simulated"))
        right += [
            answers(a, table) == answers(b, table)
            for a, b in zip(found["rule"], truth["rule"], strict=True)
        ]
        stated += list(found["p_rule"])
        uses += zip(found["uses_1"], truth["uses_1"], strict=True)
    for claims, outcomes in (np.array(stated), np.array(right)), np.array(uses).T:
        for band in (claims < 0.5, claims >= 0.5):
            assert outcomes[band].mean() == pytest.approx(claims[band].mean(), abs=0.08)


@pytest.fixture(scope="module")
def switcher():
    """The relevant feature changes after trial 48, and the person follows four trials later."""
    table = design("shj", np.random.default_rng(1), types=1, blocks=6)
    is_early = table.index < 48
    table["category"] = np.where(is_early, table["feature_1"], table["feature_2"])
    table["response"] = np.where(table.index < 52, table["feature_1"], table["feature_2"])
    table = table.rename(columns={"feature_1": "feature_size", "feature_2": "feature_shade"})
    table["feature_size"] = np.where(table["feature_size"], "large", "small")
    trials = table.assign(participant="p").replace(
        {"category": {0: "A", 1: "B"}, "response": {0: "A", 1: "B"}}
    )
    return fitwm.fit(
        trials,
        ["forgetful_filter", "alcove", "gcm", "guessing"],
        ladder=[1, 2, 4],
        effort=0.3,
        **QUIET,
    )


@pytest.mark.slow
def test_a_person_who_switches_rules_is_seen_to_within_a_few_trials(switcher, tmp_path):
    table = fitwm.strategies(
        switcher, models="forgetful_filter", figure=tmp_path / "rules.png", **QUIET
    )
    assert table["row"].tolist() == list(range(1, 97))
    assert table["rule"][40] in (
        "A if size is small; otherwise B",
        "B if size is large; otherwise A",
    )
    assert table["rule"].iloc[-1] == "A if shade is 0; otherwise B"
    learnt = table.iloc[16:]  # in the first trials no rule leads
    assert 48 <= (learnt["uses_shade"] > 0.5).idxmax() <= 58
    assert (tmp_path / "rules.png").stat().st_size > 10_000


def test_exemplar_models_give_attention(switcher):
    table = fitwm.strategies(switcher, models=["alcove", "gcm"], **QUIET)
    assert table["rule"].isna().all()
    assert table.filter(like="uses_").sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-4)
    gcm, alcove = (table[table["label"] == name] for name in ("gcm", "alcove"))
    assert gcm["uses_3"].max() < min(gcm["uses_size"].min(), gcm["uses_shade"].min())
    assert alcove["uses_size"].iloc[47] > alcove["uses_size"].iloc[0]
    with pytest.raises(fitwm.InputError, match="rules or attention"):
        fitwm.strategies(switcher, models="guessing")
