"""The rational model against its exact posterior, and COVIS against its published signature."""

import numpy as np
import pytest

import fitwm
from fitwm.models.parameters import defaults
from fitwm.models.registry import get_model
from tests.models.category import oracles

LABELS = np.array([0, 1, 0, 2, 1, 0, 2])


@pytest.mark.parametrize(
    "stimuli",
    [
        oracles.CORNERS[[0, 7, 1, 2, 7, 0, 6]],
        np.c_[[0, 1, 0.1, 0.55, 0.9, 0.2, 0.5], [0, 1, 0, 0, 1, 1, 0]],
    ],
    ids=["binary", "continuous"],
)
def test_the_rational_model_approaches_the_sum_over_partitions(stimuli):
    values, exact = {"coupling": 0.4, "feature_prior": 0.7, "label_prior": 0.3}, []
    for n in range(3, len(LABELS) + 1):
        each = [
            oracles.partition_evidence(stimuli[:n], [*LABELS[: n - 1], k], 3, **values)
            for k in range(3)
        ]
        exact.append(each[LABELS[n - 1]] / sum(each))
    model = get_model("rmc")
    data = model.prepare(oracles.trial_table(stimuli, LABELS))

    def gap(n_particles):
        own = (
            defaults(model.parameters)
            | values
            | {"n_particles": n_particles, "likelihood": "marginal"}
        )
        return np.abs(
            np.exp(model.run_once(data, own, np.random.default_rng(0), 1))[2:] - exact
        ).max()

    assert gap(2000) < min(0.004, gap(1))


def accuracy(task, by="problem", **params):
    params = {"determinism": 20, **params}
    trials = fitwm.simulate("covis", task=task, n=60, params=params)
    return (trials["response"] == trials["category"]).groupby(trials[by]).mean()


@pytest.mark.slow
def test_covis_learns_type_one_fastest():
    by_type = accuracy("shj", "type")
    assert by_type[1] > by_type.drop(1).max() + 0.1
    assert by_type.min() > 0.52


@pytest.mark.slow
def test_a_weaker_rule_system_hurts_rule_based_learning_more():
    weak = {"perseveration": 20, "selection": 0.5}
    rule_based, integration = (
        (accuracy(task) - accuracy(task, **weak)).item() for task in ("rb", "ii")
    )
    assert rule_based > max(integration, 0) + 0.02


def test_covis_has_a_rule_for_a_boundary_that_is_off_centre():
    stimuli, model = np.random.default_rng(0).random((200, 2)), get_model("covis")
    labels = stimuli[:, 0] > 0.8
    rules_alone = {"trust_loss": 0, "determinism": 50, "likelihood": "marginal"}
    data, values = model.prepare(oracles.trial_table(stimuli, labels)), defaults(model.parameters)
    log_p = model.run_once(data, values | rules_alone, np.random.default_rng(0), 1)
    assert np.exp(log_p[100:]).mean() > 0.85  # a cut at the middle gets 0.7 right


def test_covis_is_refused_for_three_categories_by_name():
    trials = oracles.trial_table(oracles.CORNERS, [0, 1, 2, 0, 1, 2, 0, 1]).assign(participant="p")
    with pytest.raises(fitwm.InputError, match=r"covis cannot be used.*two categories"):
        fitwm.fit(trials, "covis", progress=False)
