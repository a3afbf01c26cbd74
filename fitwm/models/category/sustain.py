"""SUSTAIN (Love, Medin & Gureckis, 2004): a new cluster is recruited after each surprise.

A cluster's activation is sum_i lambda_i^r exp(-lambda_i mu_i) / sum_i lambda_i^r, where mu_i is its
distance from the stimulus on feature i. The most active cluster wins, is inhibited by the rest,
and alone drives the response. If its label is wrong, a new cluster is centred on the stimulus.
The winner then moves toward the stimulus and strengthens its weight, and the tunings lambda adapt.
A cluster is only ever taught its own label, so its weights to the others stay 0.
"""

from typing import NamedTuple

import numpy as np

from fitwm.compiled import kernel, step
from fitwm.models.category.rival import HABITS, Rival, determinism
from fitwm.models.category.sequence import ABSENT, Problem, Units, units_of
from fitwm.models.contract import Floats
from fitwm.models.lanes import (
    LOG2_E,
    LaneArray,
    as_lanes,
    empty_lanes,
    equal,
    exp2,
    in_lanes,
    log2,
    sum_lanes,
)
from fitwm.models.parameters import Parameter, Values

TIE = 1 + 2e-6  # the older cluster wins, whatever the rounding


class _Network(NamedTuple):
    """Lanes recruit at different times. A slot that one has not filled has a label of -1 there."""

    centres: LaneArray  # cluster x unit
    labels: LaneArray
    weights: LaneArray
    tuning: LaneArray
    shares: LaneArray  # trial x feature
    output: LaneArray  # trial x label


@kernel
def _learn(problem: Problem, units: Units, all_values: np.ndarray, network: _Network) -> None:
    (centres, labels, weights, tuning, shares, output), values = (
        as_lanes(network),
        as_lanes(all_values),
    )
    focus, competition, rate = values[0], values[1], values[2]
    n_clusters, n_slots, zero = in_lanes(0.0), 0, in_lanes(0.0)
    for trial, label in enumerate(problem.label):
        stimulus, top, total = units.values[problem.stimulus[trial]], zero, zero
        for i in range(len(tuning)):
            top = max(top, tuning[i])
        for i in range(len(tuning)):
            shares[trial, i] = exp2(max(focus * log2(tuning[i] / top), -60.0))
            total += shares[trial, i]
        for i in range(len(tuning)):
            shares[trial, i] /= total

        winner, highest, its_label, its_weight, total = zero - 1.0, zero, zero - 1.0, zero, zero
        for j in range(n_slots):
            activation = in_lanes(1e-20)
            for i in range(len(tuning)):
                mismatch = tuning[i] * _distance(centres[j], stimulus, units, i)
                activation += shares[trial, i] * exp2(max(-LOG2_E * mismatch, -60.0))
            is_filled = n_clusters > j
            total += is_filled * exp2(competition * log2(activation))
            wins = is_filled * (activation > highest * TIE)
            winner, its_label = (
                winner + wins * (j - winner),
                its_label + wins * (labels[j] - its_label),
            )
            highest, its_weight = (
                max(highest, wins * activation),
                wins * weights[j] + (1.0 - wins) * its_weight,
            )
        out = highest * exp2(competition * log2(max(highest, 1e-20))) / max(total, 1e-30)
        for k in range(problem.n_labels):
            output[trial, k] = equal(its_label, k) * its_weight * out
        if label == ABSENT:
            continue

        stays = equal(its_label, label)
        winner = stays * winner + (1.0 - stays) * n_clusters
        out = stays * out + (1.0 - stays) / (total + 1.0)  # a new cluster's activation is 1
        n_clusters += 1.0 - stays
        n_slots += sum_lanes(n_clusters > n_slots) > 0
        for j in range(n_slots):
            won = equal(winner, j)
            if sum_lanes(won) == 0:
                continue
            labels[j] += won * (label - labels[j])
            weights[j] += won * rate * max(1.0 - weights[j] * out, 0.0) * out
            for i in range(len(tuning)):
                mismatch = stays * tuning[i] * _distance(centres[j], stimulus, units, i)
                tuning[i] += won * rate * exp2(max(-LOG2_E * mismatch, -60.0)) * (1.0 - mismatch)
            for unit in range(len(stimulus)):
                centres[j, unit] += (
                    won * (stays * rate + (1.0 - stays)) * (stimulus[unit] - centres[j, unit])
                )


@step
def _distance(centre: LaneArray, stimulus: Floats, units: Units, feature: int) -> LaneArray:
    start, end, total = units.first[feature], units.first[feature + 1], in_lanes(0.0)
    for unit in range(np.uint64(start), np.uint64(end)):
        total += np.fabs(centre[unit] - stimulus[unit])
    return total * (1.0 if end == start + 1 else 0.5)


class Sustain(Rival):
    name = "sustain"
    title = "SUSTAIN"
    summary = "Clusters that are recruited after errors and compete to respond"
    citation = (
        "Love, B. C., Medin, D. L., & Gureckis, T. M. (2004). SUSTAIN: A network model of "
        "category learning. Psychological Review, 111, 309-332."
    )
    departures = (
        "A continuous feature was one unit, scaled to its range, and nothing was learned without "
        "feedback. We added a lapse, and a tendency to repeat the last response to a stimulus."
    )
    parameters = (
        Parameter(
            "focus",
            "r: how far attention follows tuning",
            9.0,
            (0.0, 30.0),
            log=True,
            offset=0.5,
            prior=(4.0, 1.2),
        ),
        Parameter(
            "competition",
            "beta: how little the winner is inhibited",
            1.25,
            (0.0, 30.0),
            log=True,
            offset=0.5,
            prior=(2.0, 1.2),
        ),
        Parameter(
            "learning_rate",
            "of weights, centres and tuning",
            0.09,
            (0.001, 1.0),
            log=True,
            prior=(0.1, 1.2),
        ),
        determinism(17.0),
        *HABITS,
    )
    version = 2
    has_strategies = True
    n_starts = 6

    def plan(self, problem: Problem) -> Units:
        return units_of(problem)

    def _run(self, problem: Problem, units: Units, values: Values) -> _Network:
        n_trials, n_features = len(problem.label), len(problem.n_values)
        network = _Network(
            empty_lanes(n_trials, len(units.feature)),
            empty_lanes(n_trials),
            empty_lanes(n_trials),
            empty_lanes(n_features),
            empty_lanes(n_trials, n_features),
            empty_lanes(n_trials, problem.n_labels),
        )
        network.centres[:], network.labels[:], network.weights[:], network.tuning[:] = 0, -1, 0, 1
        own = np.array([values[name] for name in ("focus", "competition", "learning_rate")])
        _learn(problem, units, own, network)
        return network

    def evidence(self, problem: Problem, plan: Units, values: Values) -> LaneArray:
        return self._run(problem, plan, values).output[None]

    def attention(self, problem: Problem, plan: Units, values: Values, held: Floats) -> Floats:
        return self._run(problem, plan, values).shares
