"""The prototype model: a stimulus goes with the category whose running mean it is nearest to.

A category's log support is -c sum_i w_i |x_i - mean_i|, with attention w as in the GCM. Each mean
starts in the middle of the space, as if from `background` exemplars there, and older exemplars
fade. A nominal feature's distance is the share of the category that has another value.
"""

from typing import ClassVar

import numpy as np

from fitwm.compiled import kernel
from fitwm.models.category.rival import (
    ATTENTION,
    DECAY,
    HABITS,
    SPECIFICITY,
    Attending,
    weightings,
)
from fitwm.models.category.sequence import ABSENT, Problem, Units, units_of
from fitwm.models.contract import Floats
from fitwm.models.lanes import LOG2_E, LaneArray, as_lanes, empty_lanes, exp2, in_lanes
from fitwm.models.parameters import Parameter, Values


@kernel
def _evidence(
    problem: Problem,
    units: Units,
    weightings: Floats,
    all_values: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """A label's row of `work` has its units' sums, then its count. The last is for distances."""
    values, sums, evidence = as_lanes(all_values), as_lanes(work), as_lanes(out)
    specificity, retention, background = values[0], exp2(-LOG2_E * values[1]), values[2]
    n_units, distance = len(units.feature), sums[-1]
    for trial, shown in enumerate(problem.stimulus):
        for label in range(problem.n_labels):
            share = 1.0 / (sums[label, n_units] + background)
            for i in range(weightings.shape[1]):
                width, distance[i] = units.first[i + 1] - units.first[i], 0.0
                for unit in range(units.first[i], units.first[i + 1]):
                    mean = (sums[label, unit] + background * (1 / max(width, 2))) * share
                    distance[i] += np.fabs(units.values[shown, unit] - mean) * (1 / min(width, 2))
            for k in range(len(weightings)):
                total = in_lanes(0.0)
                for i in range(weightings.shape[1]):
                    if weightings[k, i] > 0:
                        total += weightings[k, i] * distance[i]
                evidence[k, trial, label] = -specificity * total
            for unit in range((n_units + 1) * (problem.label[trial] != ABSENT)):
                added = (units.values[shown, unit] if unit < n_units else 1.0) * (
                    label == problem.label[trial]
                )
                sums[label, unit] = max(sums[label, unit] * retention, 1e-15) + added


class Prototype(Attending):
    name = "prototype"
    summary = "Similarity to each category's running mean, with attention to each feature"
    citation = (
        "Minda, J. P., & Smith, J. D. (2001). Prototypes in category learning: The effects of "
        "category size, category structure, and stimulus complexity. Journal of Experimental "
        "Psychology: Learning, Memory, and Cognition, 27, 775-799."
    )
    departures = (
        "Prototypes were learned, as running means of fading exemplars, and attention was "
        "integrated over an even grid in each problem. We added a lapse, and a tendency to repeat "
        "the last response to a stimulus."
    )
    parameters = (
        SPECIFICITY,
        DECAY,
        Parameter(
            "background", "weight of the neutral start, in exemplars", 2.0, (0.01, 100.0),
            log=True, prior=(2.0, 1.5),
        ),
        *HABITS,
        ATTENTION,
    )  # fmt: skip
    # It would only multiply the specificity.
    constants: ClassVar[Values] = {"determinism": 1.0}

    def plan(self, problem: Problem) -> Units:
        return units_of(problem)

    def evidence(self, problem: Problem, plan: Units, values: Values) -> LaneArray:
        weights = weightings(len(problem.n_values), values["attention"])
        work = empty_lanes(problem.n_labels + 1, len(plan.feature) + 1)
        work[:], out = 0, empty_lanes(len(weights), len(problem.label), problem.n_labels)
        own = np.array([values[name] for name in ("specificity", "forgetting", "background")])
        _evidence(problem, plan, weights, own, work, out)
        return out
