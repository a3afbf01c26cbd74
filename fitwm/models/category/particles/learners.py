"""Weighting simulated learners by a person's responses: the outer sequential Monte Carlo."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitwm.models.category.particles.resampling import Numbers, Weights
from fitwm.models.category.response import response_probability
from fitwm.models.compiled import bare_step
from fitwm.models.contract import Floats
from fitwm.models.kernel_math import exp32, log32


class Rule(NamedTuple):
    determinism: Weights  # one value a trial
    lapse: Weights


class History(NamedTuple):
    """What a run leaves behind for a replay. With one row, each trial overwrites the last."""

    doubt: Weights  # trial x learner: the log odds against the response
    parent: Numbers  # trial x learner, written only where `resampled`
    resampled: NDArray[np.bool_]
    credit: Floats  # each learner's weight, to a mean of 1

    @classmethod
    def empty(cls, n_rows: int, n_learners: int) -> "History":
        shape = (n_rows, n_learners)
        return cls(
            np.empty(shape, np.float32),
            np.empty(shape, np.uint32),
            np.empty(n_rows, bool),
            np.ones(n_learners),
        )


@bare_step
def log_odds(against: Weights, towards: Weights, doubt: Weights) -> None:
    for learner in range(len(doubt)):
        doubt[learner] = log32(against[learner] / towards[learner])


@bare_step
def respond(doubt: Weights, rule: Rule, trial: int, chance: Weights) -> None:
    """Each learner's probability of giving the response."""
    determinism, lapse = rule.determinism[trial], rule.lapse[trial]
    for learner in range(len(chance)):
        chance[learner] = response_probability(exp32(determinism * doubt[learner]), lapse)


@bare_step
def weighted_mean(credit: Floats, chance: Weights) -> float:
    total = 0.0
    for learner in range(len(credit)):
        total += credit[learner] * chance[learner]
    return total / len(credit)


@bare_step
def give_credit(credit: Floats, chance: Weights, mean: float) -> float:
    """Weight the learners by the response, to a mean of 1; return the share still effective."""
    squares = 0.0
    for learner in range(len(credit)):
        credit[learner] = max(credit[learner] * chance[learner] / mean, 1e-100)
        squares += credit[learner] ** 2
    return len(credit) / squares
