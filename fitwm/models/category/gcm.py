"""The generalized context model (Nosofsky, 1986), with forgetting.

A category's support is the summed similarity exp(-c sum_i w_i |e_i - x_i|) of its past exemplars,
each faded by exp(-forgetting) for every feedback trial since, plus a constant background. The
attention weights w sum to 1, and each problem has its own. They are integrated out, so they cost
no parameter.
"""

import numpy as np

from fitwm.compiled import kernel, step
from fitwm.models.category.rival import (
    ATTENTION,
    DECAY,
    HABITS,
    SPECIFICITY,
    Attending,
    determinism,
    weightings,
)
from fitwm.models.category.sequence import ABSENT, Exemplars, Problem, exemplars_of
from fitwm.models.contract import Floats
from fitwm.models.lanes import LOG2_E, LaneArray, as_lanes, empty_lanes, exp2, in_lanes, log2
from fitwm.models.parameters import Parameter, Values

MOST_REMEMBERED = 2048  # similarities, which must stay in the processor's cache to pay


@step
def _similarities(
    coordinates: np.ndarray,
    stimulus: Floats,
    weights: Floats,
    decay: LaneArray,
    distance: np.ndarray,
    out: LaneArray,
) -> None:
    distance[:] = 0
    for i in range(len(weights)):
        if weights[i] > 0:
            weight, value, own = np.float32(weights[i]), np.float32(stimulus[i]), coordinates[i]
            for j in range(len(distance)):
                distance[j] += weight * min(abs(own[j] - value), np.float32(1))
    for j in range(len(distance)):
        out[j] = exp2(max(decay * distance[j], -60.0))


@kernel
def _evidence(
    problem: Problem,
    exemplars: Exemplars,
    coordinates: np.ndarray,
    weightings: Floats,
    all_values: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """`work` has a row for the traces, and one for each stimulus's similarities or one for all."""
    values, rows, evidence = as_lanes(all_values), as_lanes(work), as_lanes(out)
    decay, retention, background = -LOG2_E * values[0], exp2(-LOG2_E * values[1]), values[2]
    traces, distance = rows[-1], np.empty(rows.shape[1], np.float32)
    remembers = len(rows) > len(problem.stimuli)
    for k, weights in enumerate(weightings):
        for j in range(len(traces)):
            traces[j] = 0.0
        for shown in range(len(problem.stimuli) * remembers):
            _similarities(
                coordinates, problem.stimuli[shown], weights, decay, distance, rows[shown]
            )
        seen = exemplars.first[:-1].copy()
        for trial, shown in enumerate(problem.stimulus):
            similarity, taught = rows[shown * remembers], exemplars.of_trial[trial]
            fade = retention if taught != ABSENT else in_lanes(1.0)
            for label in range(problem.n_labels):
                start, end, support = exemplars.first[label], seen[label], background
                if not remembers:
                    known = coordinates[:, start:end]
                    _similarities(
                        known,
                        problem.stimuli[shown],
                        weights,
                        decay,
                        distance[start:end],
                        similarity[start:end],
                    )
                for j in range(np.uint64(start), np.uint64(end)):
                    support += similarity[j] * traces[j]
                    traces[j] = max(traces[j] * fade, 1e-15)
                evidence[k, trial, label] = log2(support) * (1 / LOG2_E)
            if taught != ABSENT:
                traces[taught] += 1.0
                seen[problem.label[trial]] = max(seen[problem.label[trial]], taught + 1)


class Gcm(Attending):
    name = "gcm"
    title = "GCM"
    summary = "Summed similarity to past exemplars, which fade, with attention to each feature"
    citation = (
        "Nosofsky, R. M. (1986). Attention, similarity, and the identification-categorization "
        "relationship. Journal of Experimental Psychology: General, 115, 39-57.\n"
        "Ashby, F. G., & Maddox, W. T. (1993). Relations between prototype, exemplar, and decision "
        "bound models of categorization. Journal of Mathematical Psychology, 37, 372-400.\n"
        "Nosofsky, R. M., Kruschke, J. K., & McKinley, S. C. (1992). Combining exemplar-based "
        "category representations and connectionist learning rules. Journal of Experimental "
        "Psychology: Learning, Memory, and Cognition, 18, 211-233."
    )
    departures = (
        "Similarity fell exponentially with city-block distance, and there was no bias toward a "
        "category. Attention was integrated over an even grid in each problem, and not fitted. The "
        "response exponent follows Ashby and Maddox (1993), and forgetting and the background "
        "follow Nosofsky et al. (1992). We added a lapse, and a tendency to repeat the last "
        "response to a stimulus."
    )
    parameters = (
        SPECIFICITY,
        DECAY,
        Parameter(
            "background", "support that each category starts with", 1.0, (0.001, 100.0),
            log=True, prior=(1.0, 2.0),
        ),
        determinism(2.0),
        *HABITS,
        ATTENTION,
    )  # fmt: skip
    version = 2

    def plan(self, problem: Problem) -> tuple[Exemplars, np.ndarray]:
        exemplars = exemplars_of(problem)
        return exemplars, np.ascontiguousarray(problem.stimuli[exemplars.stimulus].T, np.float32)

    def evidence(
        self, problem: Problem, plan: tuple[Exemplars, np.ndarray], values: Values
    ) -> LaneArray:
        weights, n_stimuli = (
            weightings(len(problem.n_values), values["attention"]),
            len(problem.stimuli),
        )
        n_exemplars = len(plan[0].stimulus)
        work = empty_lanes(
            1 + (n_stimuli if n_stimuli * n_exemplars <= MOST_REMEMBERED else 1), n_exemplars
        )
        out = empty_lanes(len(weights), len(problem.label), problem.n_labels)
        own = np.array([values[name] for name in ("specificity", "forgetting", "background")])
        _evidence(problem, *plan, weights, own, work, out)
        return out
