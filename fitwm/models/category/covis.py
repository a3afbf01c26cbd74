"""COVIS (Ashby, Alfonso-Reese, Turken & Waldron, 1998), as in Ashby, Paul & Maddox (2011).

A rule system tests one feature at a time, and may switch after an error. A procedural system links
sensory units to responses by dopamine. Whichever has more confidence times trust answers. Each
system learns from whether its own answer was right, so neither depends on the overt response.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fitwm.compiled import bare_step, kernel
from fitwm.kernel_math import STRIDE, exp32, f32, high_uniform, low_index, random_bits, u64
from fitwm.models.category.boundaries import best_cut
from fitwm.models.category.learners import LIKELIHOOD, HiddenLearner, Learners, weigh
from fitwm.models.category.resampling import Weights
from fitwm.models.category.response import LAPSE, REPETITION
from fitwm.models.category.rival import determinism
from fitwm.models.category.sequence import ABSENT, Problem, times_taught, values_by_problem
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values
from fitwm.tasks.category.columns import feature_columns

FIRST_SALIENCE, SALIENCE_GAIN, SALIENCE_LOSS = 0.25, 0.0025, 0.02
FIRST_TRUST, TRUST_GAIN = 0.99, 0.01
STRIATAL_NOISE, NMDA_THRESHOLD = 0.0125, 0.0022
BASE_DOPAMINE, REWARD_RATE, WEAKENING = 0.2, 0.025, 0.19 / 0.65
MOST_UNITS = 128
# A learner's rows: these, then each rule's salience, then each response's weights.
RULE, TRUST, EXPECTED_REWARD, WIDEST_GAP, FIRST_RULE = range(5)


class _Plan(NamedTuple):
    distances: Floats  # stimulus x sensory unit, squared
    leads: Floats  # stimulus x feature: how far above the rule's boundary, from -1 to 1


class _Settings(NamedTuple):
    perseveration: float
    selection: float
    rule_noise: float
    learning_rate: float
    trust_loss: float


@bare_step
def _normal(bits: np.uint64) -> np.float32:
    """The sum of four uniform numbers, scaled: near enough to normal, and it vectorises."""
    total = np.int32(0)
    for shift in range(0, 64, 16):
        total += np.int32(bits >> u64(shift) & u64(0xFFFF))
    return (f32(total) * f32(2**-16) - f32(2)) * f32(3**0.5)


@bare_step
def _switch_rule(state: Weights, n_rules: int, settings: _Settings, key: np.uint64) -> None:
    """Rules compete by salience, plus perseveration for this one and a Poisson bonus for any."""
    active, favoured = int(state[RULE]), low_index(random_bits(key), n_rules)
    left, term, bonus = np.float64(high_uniform(random_bits(key))), np.exp(-settings.selection), 0
    while left > term > 0:
        left, bonus = left - term, bonus + 1
        term *= settings.selection / bonus
    total = settings.perseveration + bonus
    for rule in range(n_rules):
        total += state[FIRST_RULE + rule]
    left = np.float64(high_uniform(random_bits(key + STRIDE))) * total
    for rule in range(n_rules):
        state[RULE] = rule if left >= 0 else state[RULE]
        left -= (
            state[FIRST_RULE + rule]
            + settings.perseveration * (rule == active)
            + bonus * (rule == favoured)
        )


@kernel
def _learn(
    problem: Problem,
    leads: Floats,
    sensed: Weights,
    settings: _Settings,
    learners: Learners,
    key: np.uint64,
) -> None:
    """`sensed` is stimulus x unit. Rule 2i says that high values of feature i are label 1."""
    n, n_rules, n_units = len(learners.weight), 2 * len(problem.n_values), sensed.shape[1]
    first_weight = FIRST_RULE + n_rules
    state, spare = (
        np.zeros((first_weight + 2 * n_units, n), f32),
        np.empty((first_weight + 2 * n_units, n), f32),
    )
    striatum, up, down = np.empty((2, n), f32), np.empty((2, n), f32), np.empty((2, n), f32)
    state[TRUST], state[FIRST_RULE:first_weight], state[WIDEST_GAP] = (
        FIRST_TRUST,
        FIRST_SALIENCE,
        1e-9,
    )
    for learner in range(n):
        state[RULE, learner] = low_index(random_bits(key + u64(learner) * STRIDE), n_rules)
    for row in range(first_weight, len(state)):
        key = random_bits(key + STRIDE)
        for learner in range(n):
            state[row, learner] = 0.001 + 0.0025 * high_uniform(
                random_bits(key + u64(learner) * STRIDE)
            )

    for trial, shown in enumerate(problem.stimulus):
        label, activation = problem.label[trial], sensed[shown]
        for response in range(2):
            key, own = random_bits(key + STRIDE), striatum[response]
            for learner in range(n):
                own[learner] = f32(STRIATAL_NOISE) * _normal(
                    random_bits(key + u64(learner) * STRIDE)
                )
            for unit in range(n_units):
                weights, level = state[first_weight + response * n_units + unit], activation[unit]
                for learner in range(n * (level > 0)):
                    own[learner] += weights[learner] * level
        key = random_bits(key + STRIDE)
        for learner in range(n):
            bits, own = random_bits(key + u64(learner) * STRIDE), state[:, learner]
            rule = int(own[RULE])
            lead = leads[shown, rule >> 1] * (1 - 2 * (rule & 1))
            explicit = lead + settings.rule_noise * _normal(bits)
            gap = striatum[1, learner] - striatum[0, learner]
            own[WIDEST_GAP] = max(own[WIDEST_GAP], abs(gap))
            procedural = gap / own[WIDEST_GAP]
            by_rule = own[TRUST] * abs(lead) > (1 - own[TRUST]) * abs(procedural)
            learners.support[0, learner] = 1
            learners.support[1, learner] = explicit if by_rule else procedural
            if label == ABSENT:
                continue
            if (explicit > 0) == label:
                own[FIRST_RULE + rule] += SALIENCE_GAIN
                own[TRUST] += TRUST_GAIN * (1 - own[TRUST])
            else:
                own[FIRST_RULE + rule] = max(own[FIRST_RULE + rule] - SALIENCE_LOSS, 0)
                own[TRUST] -= settings.trust_loss * own[TRUST]
                _switch_rule(own, n_rules, settings, bits)
            winner = int(gap > 0)
            surprise = (1 if winner == label else -1) - own[EXPECTED_REWARD]
            own[EXPECTED_REWARD] += REWARD_RATE * surprise
            dopamine = min(max(0.8 * surprise + BASE_DOPAMINE, 0), 1) - BASE_DOPAMINE
            change = (
                settings.learning_rate
                * max(striatum[winner, learner] - NMDA_THRESHOLD, 0)
                * dopamine
            )
            up[winner, learner], down[winner, learner] = (
                min(max(change, 0), 1),
                min(max(-WEAKENING * change, 0), 1),
            )
            up[1 - winner, learner] = down[1 - winner, learner] = 0
        for learner in range(n):
            learners.support[1, learner] = exp32(learners.support[1, learner])

        for response in range(2 * (label != ABSENT)):
            gain, loss = up[response], down[response]
            for unit in range(n_units):
                weights, level = state[first_weight + response * n_units + unit], activation[unit]
                for learner in range(n * (level > 0)):
                    weight = weights[learner]
                    weights[learner] += level * (
                        gain[learner] * (f32(1) - weight) - loss[learner] * weight
                    )
        if weigh(learners, problem, trial, random_bits(key - STRIDE)):
            ancestors = learners.ancestors[trial % len(learners.ancestors)]
            for row in range(len(state)):
                for learner in range(n):
                    spare[row, learner] = state[row, ancestors[learner]]
            state, spare = spare, state


class Covis(HiddenLearner):
    name = "covis"
    title = "COVIS"
    by_default = False
    summary = "A rule system that switches after errors, competing with a procedural system"
    citation = (
        "Ashby, F. G., Paul, E. J., & Maddox, W. T. (2011). COVIS. In E. M. Pothos & A. J. Wills "
        "(Eds.), Formal approaches in categorization (pp. 65-87). Cambridge University Press.\n"
        "Ashby, F. G., Alfonso-Reese, L. A., Turken, A. U., & Waldron, E. M. (1998). A "
        "neuropsychological theory of multiple systems in category learning. Psychological Review, "
        "105, 442-481."
    )
    departures = (
        "The theory is that of Ashby et al. (1998). Rules cut one feature, either way round, where "
        "that sorted the training trials best. Every stimulus gave the sensory units the same "
        "total drive. Only the winning striatal unit learned, and weights did not decay below the "
        "NMDA threshold. The response's log odds were in proportion to the answering system's "
        "output, with a lapse and a tendency to repeat the last response to a stimulus."
    )
    version = 2
    parameters = (
        Parameter(
            "perseveration", "gamma: the weight of staying with a rule that failed", 1.0,
            (0.01, 100.0), limits=(0.0, 1e4), usual=(0.5, 5.0), log=True, prior=(1.0, 1.5),
        ),
        Parameter(
            "selection", "lambda: the mean weight of trying a random rule", 5.0, (0.05, 50.0),
            free=False, limits=(0.0, 100.0), log=True, prior=(5.0, 1.5),
        ),
        Parameter(
            "rule_noise", "SD of the rule's criterion, in half ranges", 0.05, (0.005, 2.0),
            free=False, limits=(0.0, 10.0), log=True, prior=(0.1, 1.2),
        ),
        Parameter(
            "learning_rate", "of the procedural weights", 0.65, (0.02, 30.0),
            usual=(0.5, 3.0), log=True, prior=(1.5, 1.2),
        ),
        Parameter(
            "specificity", "how fast a sensory unit's response falls with distance", 10.0,
            (0.3, 300.0), usual=(4.0, 20.0), log=True, prior=(10.0, 1.2),
        ),
        Parameter(
            "trust_loss", "share of the trust in rules that an error costs", 0.04, (0.001, 0.99),
            usual=(0.04, 0.3), log=True, prior=(0.1, 1.2),
        ),
        determinism(5.0),
        LAPSE,
        REPETITION,
        LIKELIHOOD,
    )  # fmt: skip

    def refusal(self, table: pd.DataFrame) -> str | None:
        n_labels, n_values = values_by_problem(table)
        if n_labels > 2:
            return "its rules and its competition are published only for two categories"
        if (
            n_values[table[feature_columns(table)].select_dtypes(exclude="number").columns] > 2
        ).any(axis=None):
            return "its rules cut a feature in two, and a nominal feature has no order to cut"
        return "its rules need a feature that varies" if (n_values < 2).all(axis=1).any() else None

    def plan(self, problem: Problem) -> _Plan:
        """The sensory units lie on stimuli spread through the training."""
        taught = pd.unique(problem.stimulus[problem.label != ABSENT])
        units = problem.stimuli[taught[:: max(-(-len(taught) // MOST_UNITS), 1)]]
        counts = times_taught(problem)[taught]
        cuts = np.array([best_cut(positions, counts) for positions in problem.stimuli[taught].T])
        return _Plan(
            ((problem.stimuli[:, None] - units) ** 2).sum(axis=2),
            (problem.stimuli - cuts) / np.maximum(cuts, 1 - cuts),
        )

    def learn(
        self, problem: Problem, plan: _Plan, values: Values, learners: Learners, key: np.uint64
    ) -> None:
        # Each stimulus gives the same total drive, however many units lie near it.
        nearest = plan.distances.min(axis=1, keepdims=True, initial=np.inf)
        sensed = np.exp(-values["specificity"] * (plan.distances - nearest))
        sensed = (sensed * (sensed > 1e-4) / np.linalg.norm(sensed, axis=1, keepdims=True)).astype(
            f32
        )
        _learn(
            problem,
            plan.leads,
            sensed,
            _Settings(*(float(values[name]) for name in _Settings._fields)),
            learners,
            key,
        )
