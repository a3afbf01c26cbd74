"""ALCOVE (Kruschke, 1992): exemplars, with associations and attention learned from errors.

Exemplar j is activated by h_j = exp(-c sum_i alpha_i |e_ji - x_i|), and the output for a category
is sum_j w_j h_j. Both w and the attention alpha descend the squared error against a "humble"
teacher, which does not correct an output beyond +-1. The two categories' outputs stay exact
opposites, so only one is kept.
"""

import numpy as np

from fitwm.models.category.rival import HABITS, SPECIFICITY, Rival, determinism
from fitwm.models.category.sequence import ABSENT, Problem
from fitwm.models.compiled import kernel
from fitwm.models.contract import Floats, Parameter, Values


@kernel
def _evidence(problem: Problem, specificity: float, rate: float, attention_rate: float) -> Floats:
    stimuli = problem.stimuli
    n_stimuli, n_features = stimuli.shape
    trained = np.zeros(n_stimuli, np.bool_)
    for trial, shown in enumerate(problem.stimulus):
        trained[shown] |= problem.label[trial] != ABSENT
    attention = np.full(n_features, 1 / max(n_features, 1))
    weights, activation = np.zeros(n_stimuli), np.zeros(n_stimuli)
    evidence = np.empty(len(problem.label))
    for trial, shown in enumerate(problem.stimulus):
        output = 0.0
        for j in range(n_stimuli):
            if trained[j]:
                distance = 0.0
                for i in range(n_features):
                    distance += attention[i] * abs(stimuli[j, i] - stimuli[shown, i])
                activation[j] = np.exp(-specificity * distance)
                output += weights[j] * activation[j]
        evidence[trial] = 2 * output
        sign = 2 * problem.label[trial] - 1
        if problem.label[trial] == ABSENT or sign * output >= 1:
            continue
        error = sign - output
        for j in range(n_stimuli):
            blame = 2 * attention_rate * specificity * error * weights[j] * activation[j]
            for i in range(n_features):
                attention[i] -= blame * abs(stimuli[j, i] - stimuli[shown, i])
            weights[j] += rate * error * activation[j]
        for i in range(n_features):
            attention[i] = max(attention[i], 0.0)
    return evidence


class Alcove(Rival):
    name = "alcove"
    summary = "An exemplar network that learns associations and attention from errors"
    citation = (
        "Kruschke, J. K. (1992). ALCOVE: An exemplar-based connectionist model of category "
        "learning. Psychological Review, 99, 22-44."
    )
    parameters = (
        SPECIFICITY,
        Parameter("learning_rate", "of the associations", 0.1, (0.001, 2.0), log=True),
        Parameter("attention_rate", "of the attention", 0.1, (0.0, 10.0), log=True, offset=0.001),
        determinism(2.0),
        *HABITS,
    )
    n_starts = 16

    def evidence(self, problem: Problem, values: Values) -> Floats:
        names = ("specificity", "learning_rate", "attention_rate")
        return _evidence(problem, *(float(values[name]) for name in names))
