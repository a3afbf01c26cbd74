"""The generalized context model (Nosofsky, 1986), with forgetting.

A category's support is the summed similarity exp(-c x mean |e - x|) of its past exemplars, each
faded by exp(-forgetting) for every feedback trial since, plus a constant background. The response
odds are the ratio of the two supports, to the power `determinism`. Attention is equal and fixed.
"""

import numpy as np

from fitwm.models.category.rival import HABITS, SPECIFICITY, Rival, determinism
from fitwm.models.category.sequence import ABSENT, Problem
from fitwm.models.compiled import kernel
from fitwm.models.contract import Floats, Parameter, Values


@kernel
def _evidence(problem: Problem, specificity: float, forgetting: float, background: float) -> Floats:
    stimuli, retention = problem.stimuli, np.exp(-forgetting)
    n_stimuli, n_features = stimuli.shape
    traces, evidence = np.zeros((n_stimuli, 2)), np.empty(len(problem.label))
    for trial, shown in enumerate(problem.stimulus):
        zero = one = background
        for j in range(n_stimuli):
            distance = 0.0
            for i in range(n_features):
                distance += abs(stimuli[j, i] - stimuli[shown, i])
            similarity = np.exp(-specificity * distance / max(n_features, 1))
            zero += similarity * traces[j, 0]
            one += similarity * traces[j, 1]
        evidence[trial] = np.log(one / zero)
        if problem.label[trial] != ABSENT:
            traces *= retention
            traces[shown, problem.label[trial]] += 1
    return evidence


class Gcm(Rival):
    name = "gcm"
    summary = "Summed similarity to past exemplars, which fade"
    citation = (
        "Nosofsky, R. M. (1986). Attention, similarity, and the identification-categorization "
        "relationship. Journal of Experimental Psychology: General, 115, 39-57."
    )
    parameters = (
        SPECIFICITY,
        Parameter("forgetting", "decay per trial", 0.01, (0.0, 3.0), log=True, offset=0.001),
        Parameter(
            "background", "support that each category starts with", 1.0, (0.001, 100.0), log=True
        ),
        determinism(2.0),
        *HABITS,
    )

    def evidence(self, problem: Problem, values: Values) -> Floats:
        names = ("specificity", "forgetting", "background")
        return _evidence(problem, *(float(values[name]) for name in names))
