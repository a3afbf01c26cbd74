"""The likelihood under another response rule, from a run that has already been simulated.

A learner's trees follow the feedback, never the responses. So a few learners are drawn in
proportion to how well they explain the responses, and are weighted again by new rule / old rule.
That is importance sampling: unbiased for every rule, and precise near the one simulated.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitwm.models.category.particles.learners import (
    History,
    Rule,
    give_credit,
    respond,
    weighted_mean,
)
from fitwm.models.category.particles.resampling import Weights, systematic_draws
from fitwm.models.compiled import kernel
from fitwm.models.contract import Floats
from fitwm.models.kernel_math import STRIDE, f32, high_uniform, random_bits, u64

N_LINEAGES = 32


class Lineages(NamedTuple):
    doubt: Weights  # trial x lineage
    boost: Weights  # the run's probability of the response, over this lineage's


@kernel
def draw_lineages(
    history: History, probability: Floats, rule: Rule, sequential: bool, key: np.uint64
) -> Lineages:
    """Follow some final learners back through their ancestors; if marginal, draw on each trial."""
    shape = (len(probability), N_LINEAGES)
    doubt, boost = np.empty(shape, f32), np.empty(shape, f32)
    chosen, chance = np.empty(N_LINEAGES, np.uint32), np.empty(len(history.credit), f32)
    systematic_draws(history.credit, high_uniform(random_bits(key)), chosen)
    for trial in range(len(probability) - 1, -1, -1):
        if not sequential:
            respond(history.doubt[trial], rule, trial, chance)
            systematic_draws(chance, high_uniform(random_bits(key + u64(trial) * STRIDE)), chosen)
        elif history.resampled[trial]:
            for k in range(N_LINEAGES):
                chosen[k] = history.parent[trial, chosen[k]]
        for k in range(N_LINEAGES):
            doubt[trial, k] = history.doubt[trial, chosen[k]]
        respond(doubt[trial], rule, trial, boost[trial])
        for k in range(N_LINEAGES):
            boost[trial, k] = f32(probability[trial]) / boost[trial, k]
    return Lineages(doubt, boost)


@kernel
def replay(
    lineages: Lineages, rule: Rule, answered: NDArray[np.bool_], afresh: NDArray[np.bool_]
) -> Floats:
    """Each answered trial's probability, and 1 for the rest. `afresh` trials forget the weights."""
    probability = np.ones(len(answered))
    credit, chance = np.ones(N_LINEAGES), np.empty(N_LINEAGES, f32)
    for trial in range(len(answered)):
        if afresh[trial]:
            credit[:] = 1
        if answered[trial]:
            respond(lineages.doubt[trial], rule, trial, chance)
            for k in range(N_LINEAGES):
                chance[k] *= lineages.boost[trial, k]
            probability[trial] = max(weighted_mean(credit, chance), 1e-300)
            give_credit(credit, chance, probability[trial])
    return probability
