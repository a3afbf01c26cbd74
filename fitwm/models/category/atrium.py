"""ATRIUM (Erickson & Kruschke, 1998): rule modules and an exemplar module, under a gate.

A rule module has two units, for the two sides of a boundary on one feature. The exemplar module is
ALCOVE. The exemplars also drive a gate, which learns which module to trust where. Each module
learns in proportion to its share of the credit for the right answer.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from fitwm.models.category.boundaries import best_cut
from fitwm.models.category.plain.learner import Learner
from fitwm.models.category.plain.loops import Answered, Layout, Shown
from fitwm.models.category.rival import SPECIFICITY
from fitwm.models.category.sequence import ABSENT, Indices, is_instructed
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values

LARGEST = 1e6  # rates that make the network diverge must still give numbers


class Network(NamedTuple):
    """The modules are a rule for each column of the stimulus and, last, the exemplars."""

    exemplars: Floats  # column x exemplar
    feature: Indices  # of each column
    width: Floats  # of each column, so that two values of a nominal feature are 1 apart
    boundaries: Floats
    instruction: Indices  # the one in force
    attention: Floats
    rule_weights: Floats  # rule x label x (low side, high side)
    exemplar_weights: Floats  # label x exemplar
    gate_weights: Floats  # module x exemplar
    # What `predict` leaves for `update`:
    activation: Floats
    high: Floats  # each rule's unit for the high side
    outputs: Floats  # module x label
    gate: Floats


def _heed(network: Network, instruction: int, share: float) -> None:
    """A new instruction gives its feature this share of all the attention."""
    attention = network.attention
    if instruction != network.instruction[0] and instruction != ABSENT and len(attention) > 1:
        total = attention.sum()
        attention[:] = total * (1 - share) / (len(attention) - 1)
        attention[instruction] = total * share
    network.instruction[0] = instruction


def _normalise(log_odds: Floats) -> None:
    most, total = log_odds.max(), 0.0
    for k in range(len(log_odds)):
        log_odds[k] = np.exp(log_odds[k] - most)
        total += log_odds[k]
    for k in range(len(log_odds)):
        log_odds[k] /= total


def _activate(network: Network, stimulus: Floats, values: Values) -> None:
    activation, outputs, gate = network.activation, network.outputs, network.gate
    activation[:] = 0
    for i, value in enumerate(stimulus):
        pull = values["specificity"] * network.attention[network.feature[i]] * network.width[i]
        for j, position in enumerate(network.exemplars[i]):
            activation[j] -= pull * abs(position - value)
        network.high[i] = high = 1 / (
            1 + np.exp(values["rule_gain"] * (network.boundaries[i] - value))
        )
        for label, weights in enumerate(network.rule_weights[i]):
            outputs[i, label] = weights[0] * (1 - high) + weights[1] * high
    for j in range(len(activation)):
        activation[j] = np.exp(max(activation[j], -40.0))
    for label, weights in enumerate(network.exemplar_weights):
        outputs[-1, label] = min(max(weights @ activation, -LARGEST), LARGEST)
    for module, weights in enumerate(network.gate_weights):
        gate[module] = weights @ activation
    gate[-1] += values["gate_bias"]
    _normalise(gate)


def _error(output: Any, is_right: bool) -> float:
    """Against a humble teacher, which does not correct an output beyond +-1."""
    return max(1 - output, 0.0) if is_right else min(-1 - output, 0.0)


def _add(weights: Floats, rate: Any, activation: Floats) -> None:
    for j in range(len(weights)):
        weights[j] += rate * activation[j]


class Atrium(Learner):
    name = "atrium"
    title = "ATRIUM"
    by_default = False
    summary = "Rule modules and an exemplar module, under a gate that learns where to trust each"
    citation = (
        "Erickson, M. A., & Kruschke, J. K. (1998). Rules and exemplars in category learning. "
        "Journal of Experimental Psychology: General, 127, 107-140."
    )
    departures = (
        "Every feature had a rule module, with its boundary at the cut that sorted the training "
        "trials best, and the gate was a softmax over the modules. Teachers were 1 and -1, as in "
        "ALCOVE. An instruction moved attention to its feature. We added a lapse, and a tendency "
        "to repeat the last response to a stimulus."
    )
    parameters = (
        SPECIFICITY,
        Parameter(
            "rule_gain", "steepness of a rule's boundary, per range of its feature", 20.0,
            (1.0, 300.0), log=True, prior=(20.0, 1.2),
        ),
        Parameter(
            "rule_rate", "of the rules' weights", 0.3, (0.001, 1.9), log=True, prior=(0.3, 1.2)
        ),
        Parameter(
            "learning_rate", "of the exemplars' weights", 0.1, (0.001, 2.0), log=True,
            prior=(0.1, 1.2),
        ),
        Parameter("gate_rate", "of the gate", 0.5, (0.001, 20.0), log=True, prior=(0.5, 1.5)),
        Parameter(
            "attention_rate", "of the attention", 0.03, (0.0, 10.0), log=True, offset=0.001,
            prior=(0.03, 2.0),
        ),
        Parameter(
            "gate_bias", "log odds of the exemplars against a rule, at first", -1.0, (-8.0, 8.0),
            usual=(-2.0, 1.0), prior=(-1.0, 2.0),
        ),
        Parameter(
            "decisiveness", "phi: scales a module's outputs into log odds", 2.0, (0.1, 50.0),
            log=True, prior=(2.0, 1.0),
        ),
        Parameter(
            "instruction_bias", "share of the attention that an instruction gives its feature",
            0.9, (0.34, 0.99), limits=(0.0, 1.0), prior=(0.8, 1.2), affects=is_instructed,
        ),
    )  # fmt: skip
    # `decisiveness` does its work within each module.
    constants: ClassVar[Values] = {"determinism": 1.0}

    def start(self, problem: Layout, values: Values) -> Network:
        trained = np.flatnonzero(problem.taught.sum(axis=1))
        exemplars, taught = problem.stimuli[trained].T.copy(), problem.taught[trained]
        (n_rules, n_exemplars), widths = exemplars.shape, np.bincount(problem.feature)
        return Network(
            exemplars,
            problem.feature,
            np.array([0.5 if widths[feature] > 1 else 1.0 for feature in problem.feature]),
            np.array([best_cut(positions, taught) for positions in exemplars]),
            np.full(1, ABSENT),
            np.full(len(widths), 1 / max(len(widths), 1)),
            np.zeros((n_rules, problem.n_labels, 2)),
            np.zeros((problem.n_labels, n_exemplars)),
            np.zeros((n_rules + 1, n_exemplars)),
            np.zeros(n_exemplars),
            np.zeros(n_rules),
            np.zeros((n_rules + 1, problem.n_labels)),
            np.zeros(n_rules + 1),
        )

    def predict(self, network: Network, trial: Shown, values: Values) -> Floats:
        _heed(network, trial.instruction, values["instruction_bias"])
        _activate(network, trial.stimulus, values)
        choices = values["decisiveness"] * network.outputs
        for choice in choices:
            _normalise(choice)
        return np.log(network.gate @ choices + 1e-300)

    def update(self, network: Network, trial: Answered, values: Values) -> Network:
        activation, outputs, gate = network.activation, network.outputs, network.gate
        credit, blame = np.log(gate + 1e-300), np.zeros(len(activation))
        for module, label in np.ndindex(outputs.shape):
            credit[module] -= _error(outputs[module, label], label == trial.label) ** 2 / 2
        _normalise(credit)
        for module, label in np.ndindex(outputs.shape):
            signal = credit[module] * _error(outputs[module, label], label == trial.label)
            if module < len(network.high):
                weights, high = network.rule_weights[module, label], network.high[module]
                weights[0] += values["rule_rate"] * signal * (1 - high)
                weights[1] += values["rule_rate"] * signal * high
            else:
                _add(blame, signal, network.exemplar_weights[label])
                _add(network.exemplar_weights[label], values["learning_rate"] * signal, activation)
        for module, weights in enumerate(network.gate_weights):
            _add(weights, values["gate_rate"] * (credit[module] - gate[module]), activation)
        attention, rate = network.attention, values["attention_rate"] * values["specificity"]
        for i, value in enumerate(trial.stimulus):
            slope = 0.0
            for j, position in enumerate(network.exemplars[i]):
                slope += blame[j] * activation[j] * abs(position - value)
            attention[network.feature[i]] -= rate * network.width[i] * slope
        for feature in range(len(attention)):
            attention[feature] = min(max(attention[feature], 0.0), LARGEST)
        return network
