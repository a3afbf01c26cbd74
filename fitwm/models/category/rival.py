"""What the closed-form learners share: a lapse, and a habit of repeating one's last response.

Such a learner sees only stimuli and labels, so it cannot tell that a person keeps making the same
error. The sequential filter can. `repetition` evens that out: with that probability, the person
gives the response that they last gave to the same stimulus in the same problem.
"""

import inspect
from abc import abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.models.category import sequence
from fitwm.models.category.response import LAPSE, response_probability
from fitwm.models.category.sequence import ABSENT, Problem
from fitwm.models.contract import ExactModel, Floats, Parameter, Values

_response_probability = inspect.unwrap(response_probability)  # uncompiled, for whole arrays

HABITS = (
    LAPSE,
    Parameter(
        "repetition",
        "probability of repeating the last response to the same stimulus",
        0.0,
        (0.0, 0.99),
        free=False,
        limits=(0.0, 1.0),
        per_trial=True,
    ),
)
SPECIFICITY = Parameter(
    "specificity", "c: how fast similarity falls with distance", 6.0, (0.1, 100.0), log=True
)


def determinism(default: float) -> Parameter:
    description = "scales the evidence into the response's log odds"
    return Parameter(
        "determinism", description, default, (0.1, 200), limits=(0, 1e4), log=True, per_trial=True
    )


class History(NamedTuple):
    evidence: Callable[..., Floats]  # on every trial, given the learning parameters by name
    response: NDArray[np.int64]
    previous: NDArray[np.int64]  # the last answered trial with the same stimulus, or ABSENT


class Rival(ExactModel):
    task = "category"

    @abstractmethod
    def evidence(self, problem: Problem, values: Values) -> Floats:
        """Each trial's evidence for label 1; times `determinism`, it is the response's log odds."""

    def prepare(self, table: pd.DataFrame) -> History:
        problems = sequence.prepare(table)
        response = np.concatenate([problem.response for problem in problems])
        shown = [(n, stimulus) for n, p in enumerate(problems) for stimulus in p.stimulus.tolist()]
        answered = (response != ABSENT) | ("response" not in table)
        previous, last = np.empty(len(shown), np.int64), dict[tuple[int, int], int]()
        for trial, stimulus in enumerate(shown):
            previous[trial] = last.get(stimulus, ABSENT)
            if answered[trial]:
                last[stimulus] = trial

        # Finite differences in the response parameters leave the learning as it was.
        @lru_cache(maxsize=8)
        def evidence(**learning: float) -> Floats:
            return np.concatenate([self.evidence(problem, learning) for problem in problems])

        return History(evidence, response, previous)

    def _chance(self, data: History, values: Values, response: NDArray[np.int64] | int) -> Floats:
        evidence = data.evidence(
            **{p.name: values[p.name] for p in self.parameters if not p.per_trial}
        )
        against = (1 - 2 * response) * values["determinism"] * evidence
        # Learning rates that make a network diverge leave it no evidence.
        against = np.where(np.isnan(against), 0, np.minimum(against, 700))
        return _response_probability(np.exp(against), np.float64(values["lapse"]))

    def log_p(self, data: History, values: Values) -> Floats:
        chance = self._chance(data, values, data.response)
        repeated = data.response == data.response[data.previous]
        chance += values["repetition"] * (data.previous != ABSENT) * (repeated - chance)
        with np.errstate(divide="ignore"):  # a repetition of 1 rules some responses out
            return np.log(np.where(data.response == ABSENT, 1, chance))

    def simulate(self, data: History, values: Values, rng: np.random.Generator) -> Floats:
        chance = self._chance(data, values, 1)
        responses = (rng.random(len(chance)) < chance).astype(float)
        repeats = (rng.random(len(chance)) < values["repetition"]) & (data.previous != ABSENT)
        for trial in np.flatnonzero(repeats):
            responses[trial] = responses[data.previous[trial]]
        return responses

    def expect(self, data: History, values: Values, rng: np.random.Generator) -> Floats:
        last = self.simulate(data, values, rng)[data.previous]
        chance = self._chance(data, values, 1)
        return chance + values["repetition"] * (data.previous != ABSENT) * (last - chance)
