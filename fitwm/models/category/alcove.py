"""ALCOVE (Kruschke, 1992): exemplars, with associations and attention learned from errors.

Exemplar j is activated by h_j = exp(-c sum_i alpha_i |e_ji - x_i|), and the output for category k
is sum_j w_kj h_j. Both w and the attention alpha descend the squared error against a "humble"
teacher, which does not correct an output beyond +-1. Two values of a nominal feature are 1 apart.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fitwm.compiled import kernel
from fitwm.models.category.rival import HABITS, SPECIFICITY, Rival, determinism
from fitwm.models.category.sequence import ABSENT, Problem
from fitwm.models.contract import Floats
from fitwm.models.lanes import LOG2_E, LaneArray, as_lanes, empty_lanes, exp2, in_lanes
from fitwm.models.parameters import Parameter, Values
from fitwm.tasks.category.columns import feature_columns

LARGEST = 1e6  # rates that make the network diverge must still give numbers
SEARCH_WORK = 10**6  # starts x trials x exemplars; tasks with few stimuli stay far below it


class _Network(NamedTuple):
    weights: LaneArray  # label x exemplar
    activation: LaneArray
    blame: LaneArray
    attention: LaneArray  # (trial + 1) x feature
    output: LaneArray  # trial x label


@kernel
def _learn(
    problem: Problem, exemplars: np.ndarray, all_rates: np.ndarray, network: _Network
) -> None:
    """`exemplars` is feature x exemplar."""
    weights, activation, blame, attention, output = as_lanes(network)
    rates, gaps = as_lanes(all_rates), np.empty_like(exemplars)
    specificity, rate, attention_rate = rates[0], rates[1], rates[2]
    n_features, n_exemplars = exemplars.shape
    for trial, shown in enumerate(problem.stimulus):
        for i in range(n_features):
            value = np.float32(problem.stimuli[shown, i])
            pull = -specificity * LOG2_E * attention[trial, i]
            for j in range(n_exemplars):
                gaps[i, j] = min(abs(exemplars[i, j] - value), np.float32(1))
            for j in range(n_exemplars):
                activation[j] = pull * gaps[i, j] + (activation[j] if i else in_lanes(0.0))
        for j in range(n_exemplars):
            activation[j] = exp2(max(activation[j], -60.0) if n_features else in_lanes(0.0))
            blame[j] = 0.0
        for label in range(len(weights)):
            total = in_lanes(0.0)
            for j in range(n_exemplars):
                total += weights[label, j] * activation[j]
            output[trial, label] = total = max(min(total, LARGEST), -LARGEST)
            if problem.label[trial] != ABSENT:
                error = (
                    max(1.0 - total, 0.0)
                    if label == problem.label[trial]
                    else min(-1.0 - total, 0.0)
                )
                for j in range(n_exemplars):
                    signal = error * activation[j]
                    blame[j] += signal * weights[label, j]
                    weights[label, j] += rate * signal
        for i in range(n_features):
            slope = in_lanes(0.0)
            for j in range(n_exemplars):
                slope += blame[j] * gaps[i, j]
            moved = attention[trial, i] - attention_rate * specificity * slope
            attention[trial + 1, i] = min(max(moved, 0.0), LARGEST)


class Alcove(Rival):
    name = "alcove"
    title = "ALCOVE"
    summary = "An exemplar network that learns associations and attention from errors"
    citation = (
        "Kruschke, J. K. (1992). ALCOVE: An exemplar-based connectionist model of category "
        "learning. Psychological Review, 99, 22-44."
    )
    departures = (
        "Similarity fell exponentially with city-block distance, on features scaled to their "
        "range. We added a lapse, and a tendency to repeat the last response to a stimulus."
    )
    parameters = (
        SPECIFICITY,
        Parameter(
            "learning_rate", "of the associations", 0.1, (0.001, 2.0), log=True, prior=(0.1, 1.2)
        ),
        Parameter(
            "attention_rate",
            "of the attention",
            0.1,
            (0.0, 10.0),
            log=True,
            offset=0.001,
            prior=(0.03, 2.0),
        ),
        determinism(2.0),
        *HABITS,
    )
    version = 2
    has_strategies = True
    n_starts = 16

    def starts_for(self, table: pd.DataFrame) -> int:
        problems = table.groupby("problem")[feature_columns(table)]
        work = sum(len(own) * len(own.drop_duplicates()) for _, own in problems)
        return int(np.clip(SEARCH_WORK // work, 2, self.n_starts))

    def plan(self, problem: Problem) -> np.ndarray:
        trained = np.unique(problem.stimulus[problem.label != ABSENT])
        return np.ascontiguousarray(problem.stimuli[trained].T, np.float32)

    def _run(self, problem: Problem, exemplars: np.ndarray, values: Values) -> _Network:
        (n_features, n_exemplars), n_trials = exemplars.shape, len(problem.label)
        state = empty_lanes(problem.n_labels + 2, n_exemplars)
        state[:], attention = 0, empty_lanes(n_trials + 1, n_features)
        attention[0] = 1 / max(n_features, 1)
        network = _Network(
            state[2:], state[0], state[1], attention, empty_lanes(n_trials, problem.n_labels)
        )
        rates = np.array(
            [values[name] for name in ("specificity", "learning_rate", "attention_rate")]
        )
        _learn(problem, exemplars, rates, network)
        return network

    def evidence(self, problem: Problem, plan: np.ndarray, values: Values) -> LaneArray:
        return self._run(problem, plan, values).output[None]

    def attention(self, problem: Problem, plan: np.ndarray, values: Values, held: Floats) -> Floats:
        strengths = self._run(problem, plan, values).attention[:-1] + 1e-12
        return strengths / strengths.sum(axis=1, keepdims=True)
