"""SUSTAIN (Love, Medin & Gureckis, 2004): a new cluster is recruited after each surprise.

A cluster's activation is sum_i lambda_i^r exp(-lambda_i mu_i) / sum_i lambda_i^r, where mu_i is its
distance from the stimulus on feature i. The most active cluster wins, is inhibited by the rest,
and alone drives the response. If its label is wrong, a new cluster is centred on the stimulus.
The winner then moves toward the stimulus and strengthens its weight, and the tunings lambda adapt.
A cluster is only ever taught its own label, so its weight to the other stays 0.
"""

import numpy as np

from fitwm.models.category.rival import HABITS, Rival, determinism
from fitwm.models.category.sequence import ABSENT, Problem
from fitwm.models.compiled import bare_step, kernel
from fitwm.models.contract import Floats, Parameter, Values

TIE = 1e-12  # the older cluster wins, whatever the rounding


@bare_step
def _compete(
    centres: Floats, stimulus: Floats, tuning: Floats, shares: Floats, competition: float
) -> tuple[int, float, float]:
    """The most active cluster, its activation, and the sum of all activations^competition."""
    winner, highest, total = 0, 0.0, 0.0
    for j in range(len(centres)):
        activation = 0.0
        for i in range(len(stimulus)):
            activation += shares[i] * np.exp(-tuning[i] * abs(centres[j, i] - stimulus[i]))
        total += activation**competition
        if activation > highest + TIE:
            winner, highest = j, activation
    return winner, highest, total


@kernel
def _evidence(problem: Problem, focus: float, competition: float, rate: float) -> Floats:
    n_trials, n_features = len(problem.label), problem.stimuli.shape[1]
    centres, labels = np.empty((n_trials, n_features)), np.empty(n_trials, np.int64)
    weights, evidence = np.zeros(n_trials), np.zeros(n_trials)
    tuning, shares, n_clusters = np.ones(n_features), np.empty(n_features), 0
    for trial, label in enumerate(problem.label):
        stimulus = problem.stimuli[problem.stimulus[trial]]
        for i in range(n_features):
            shares[i] = tuning[i] ** focus
        shares /= shares.sum()
        winner, highest, total = _compete(
            centres[:n_clusters], stimulus, tuning, shares, competition
        )
        output = highest ** (competition + 1) / total if total > 0 else 0.0
        if n_clusters:
            evidence[trial] = (2 * labels[winner] - 1) * weights[winner] * output
        if label == ABSENT:
            continue
        if n_clusters == 0 or labels[winner] != label:
            winner, output = n_clusters, 1 / (total + 1)  # its activation is 1
            for i in range(n_features):
                centres[winner, i] = stimulus[i]
            labels[winner], n_clusters = label, n_clusters + 1
        weights[winner] += rate * max(1 - weights[winner] * output, 0.0) * output
        for i in range(n_features):
            mismatch = tuning[i] * abs(stimulus[i] - centres[winner, i])
            tuning[i] += rate * np.exp(-mismatch) * (1 - mismatch)
            centres[winner, i] += rate * (stimulus[i] - centres[winner, i])
    return evidence


class Sustain(Rival):
    name = "sustain"
    summary = "Clusters that are recruited after errors and compete to respond"
    citation = (
        "Love, B. C., Medin, D. L., & Gureckis, T. M. (2004). SUSTAIN: A network model of "
        "category learning. Psychological Review, 111, 309-332."
    )
    parameters = (
        Parameter(
            "focus", "r: how far attention follows tuning", 9.0, (0.0, 30.0), log=True, offset=0.5
        ),
        Parameter(
            "competition",
            "beta: how little the winner is inhibited",
            1.25,
            (0.0, 30.0),
            log=True,
            offset=0.5,
        ),
        Parameter("learning_rate", "of weights, centres and tuning", 0.09, (0.001, 1.0), log=True),
        determinism(17.0),
        *HABITS,
    )
    n_starts = 6

    def evidence(self, problem: Problem, values: Values) -> Floats:
        names = ("focus", "competition", "learning_rate")
        return _evidence(problem, *(float(values[name]) for name in names))
