"""What the closed-form learners share. Their kernels take 16 sets of values at a time, as lanes.

Such a learner sees only stimuli and labels, so it cannot tell that a person keeps making the same
error, as a learner with hidden states can. `repetition` evens that out.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from collections.abc import Sequence as Several
from dataclasses import replace
from functools import cache
from itertools import combinations_with_replacement
from math import comb
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from fitwm.compiled import kernel, step
from fitwm.models.category import sequence
from fitwm.models.category.learners import RULE, Prepared
from fitwm.models.category.response import (
    DETERMINISM,
    LAPSE,
    REPETITION,
    respond,
    response_probability,
)
from fitwm.models.category.sequence import ABSENT, Problem
from fitwm.models.contract import ExactModel, Floats
from fitwm.models.lanes import LOG2_E, N_LANES, LaneArray, Lanes, as_lanes, exp2, in_lanes, to_lanes
from fitwm.models.parameters import Parameter, Values
from fitwm.tasks.trials import Reading

HABITS = (LAPSE, REPETITION)
SPECIFICITY = Parameter(
    "specificity", "c: how fast similarity falls with distance", 6.0, (0.1, 100.0),
    log=True, prior=(6.0, 1.2),
)  # fmt: skip
DECAY = Parameter(
    "forgetting", "decay per trial", 0.01, (0.0, 3.0), log=True, offset=0.001, prior=(0.03, 1.5)
)
ATTENTION = Parameter(
    "attention", "free in each problem, or equal", "free", choices=("free", "equal")
)
MOST_WEIGHTINGS = 60


def determinism(default: float) -> Parameter:
    description = "scales the evidence into the response's log odds"
    return replace(
        DETERMINISM,
        description=description,
        default=default,
        bounds=(0.1, 200.0),
        usual=None,
        prior=(default, 1.2),
    )


@cache
def weightings(n_features: int, kind: str) -> Floats:
    """Ways to share attention: an even grid, as fine as is quick, and equal shares."""
    equal = np.full((1, n_features), 1 / max(n_features, 1))
    if kind == "equal" or n_features < 2:
        return equal
    steps = max([2, *(n for n in range(2, 13) if comb(n + n_features - 1, n) <= MOST_WEIGHTINGS)])
    shares = combinations_with_replacement(range(n_features), steps)
    grid = np.array([np.bincount(share, minlength=n_features) for share in shares]) / steps
    return grid if steps % n_features == 0 else np.r_[grid, equal]


class Rival(ExactModel):
    """A model may have several hypotheses about a problem, such as where attention lies.

    The person holds one throughout, and all are equally likely beforehand.
    """

    task = "category"
    batched = is_single_precision = is_costly = independent_trials = True
    constants: ClassVar[Values] = {}

    def plan(self, problem: Problem) -> Any:
        return None

    @abstractmethod
    def evidence(self, problem: Problem, plan: Any, values: Values) -> LaneArray:
        """Hypothesis x trial x label. Times `determinism`, it is the label's log odds.

        Each number among the values is an array of 16.
        """

    def attention(self, problem: Problem, plan: Any, values: Values, held: Floats) -> Floats:
        """Trial x feature x lane. `held` is each hypothesis's probability in each lane."""
        raise NotImplementedError

    def prepare(self, table: pd.DataFrame) -> Prepared:
        trials = sequence.prepare(table)
        return Prepared(trials, [self.plan(problem) for problem in trials.problems])

    def _groups(
        self, data: Prepared, values: Values
    ) -> Iterator[tuple[int, dict[str, Any], LaneArray]]:
        """For each 16 draws: how many there are, the values, and the rule as RULE x trial."""
        values = {**values, **self.constants}
        n_draws = max((len(value) for value in values.values() if np.ndim(value) == 2), default=1)
        numbers = [
            name
            for name, value in values.items()
            if name not in RULE and not isinstance(value, str)
        ]
        learning = np.empty((n_draws, len(numbers)))
        for k, name in enumerate(numbers):
            learning[:, k : k + 1] = values[name]
        rule = np.empty(
            (n_draws, len(RULE), max(np.shape(values[name])[-1:] or (1,) for name in RULE)[0])
        )
        for k, name in enumerate(RULE):
            rule[:, k] = values[name]
        for start, own, its_rule in zip(
            range(0, n_draws, N_LANES), to_lanes(learning), to_lanes(rule), strict=True
        ):
            yield (
                min(n_draws - start, N_LANES),
                values | dict(zip(numbers, own, strict=True)),
                its_rule,
            )

    def log_p(self, data: Prepared, values: Values) -> Floats:
        groups = []
        for n_used, own, rule in self._groups(data, values):
            chance = np.empty((len(data.trials.answered), N_LANES), np.float32)
            for problem, coding, plan in zip(*data.trials[:2], data.plans, strict=True):
                evidence = self.evidence(problem, plan, own)
                held = np.ones((len(evidence), N_LANES), np.float32)
                _score(evidence, problem, rule, coding.rows.start, held, chance[coding.rows])
            groups.append(chance.T[:n_used])
        with np.errstate(divide="ignore"):  # a repetition of 1 rules some responses out
            log_p = np.log(np.concatenate(groups)).astype(float)
        return log_p if any(np.ndim(value) == 2 for value in values.values()) else log_p[0]

    def _respond(
        self, data: Prepared, values: Values, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        [(_, own, rule)], chances = self._groups(data, values), []
        for problem, coding, plan in zip(*data.trials[:2], data.plans, strict=True):
            evidence = self.evidence(problem, plan, own)
            chance = np.empty(evidence.shape[1:], np.float32)
            _choose(evidence[rng.integers(len(evidence))], rule, coding.rows.start, chance)
            chances.append(chance[..., 0].astype(float))
        return respond(data.trials, chances, values, rng)

    def simulate(self, data: Prepared, values: Values, rng: np.random.Generator) -> Floats:
        return self._respond(data, values, rng)[0]

    def expect(self, data: Prepared, values: Values, rng: np.random.Generator) -> Floats:
        return self._respond(data, values, rng)[1]

    def strategies(
        self, data: Prepared, draws: Several[Values], rng: np.random.Generator, reading: Reading
    ) -> pd.DataFrame:
        uses = pd.DataFrame(0.0, range(len(data.trials.answered)), data.trials.features)
        for n_used, own, rule in self._groups(data, _side_by_side(draws)):
            for problem, coding, plan in zip(*data.trials[:2], data.plans, strict=True):
                evidence = self.evidence(problem, plan, own)
                held = np.ones((len(evidence), N_LANES), np.float32)
                _score(
                    evidence,
                    problem,
                    rule,
                    coding.rows.start,
                    held,
                    np.empty(evidence.shape[1::2], np.float32),
                )
                shares = self.attention(problem, plan, own, held / held.sum(axis=0, dtype=float))
                columns = uses.columns.get_indexer(coding.features)
                uses.iloc[coding.rows, columns] += shares[..., :n_used].sum(axis=2) / len(draws)
        return uses.rename(columns=lambda name: name.replace("feature_", "uses_", 1))


def _side_by_side(draws: Several[Values]) -> Mapping[str, Any]:
    return {
        name: first
        if isinstance(first, str)
        else np.reshape([draw[name] for draw in draws], (len(draws), -1))
        for name, first in draws[0].items()
    }


@step
def _chance(evidence: LaneArray, rule: LaneArray, trial: int, response: int, last: int) -> Lanes:
    trial *= rule.shape[1] > 1
    odds_against = in_lanes(0.0)
    for label in range(len(evidence)):
        if label != response:
            lead = rule[0, trial] * LOG2_E * (evidence[label] - evidence[response])
            odds_against += exp2(min(lead, 120.0))
    return response_probability(
        odds_against, len(evidence), rule[1, trial], rule[2, trial], response, last
    )


@kernel
def _score(
    all_evidence: np.ndarray,
    problem: Problem,
    all_rule: np.ndarray,
    start: int,
    all_held: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each response's probability given those before. `held` follows the hypotheses' weights."""
    evidence, rule, held, found = (
        as_lanes(all_evidence),
        as_lanes(all_rule),
        as_lanes(all_held),
        as_lanes(out),
    )
    total = in_lanes(len(held))
    for trial, response in enumerate(problem.response):
        found[trial] = 1.0
        if response != ABSENT:
            scale, total = 1.0 / max(total, 1e-30), in_lanes(0.0)
            for k in range(len(held)):
                chance = _chance(
                    evidence[k, trial], rule, start + trial, response, problem.last_response[trial]
                )
                held[k] = max(held[k] * scale, 1e-25) * max(chance, 1e-12)
                total += held[k]
            found[trial] = total


@kernel
def _choose(all_evidence: np.ndarray, all_rule: np.ndarray, start: int, out: np.ndarray) -> None:
    evidence, rule, chance = as_lanes(all_evidence), as_lanes(all_rule), as_lanes(out)
    for trial in range(len(evidence)):
        for label in range(evidence.shape[1]):
            chance[trial, label] = _chance(evidence[trial], rule, start + trial, label, ABSENT)


class Attending(Rival):
    """Its hypotheses are the `weightings` of attention, which stay the same within a problem."""

    has_strategies = True

    def attention(self, problem: Problem, plan: Any, values: Values, held: Floats) -> Floats:
        shares = weightings(len(problem.n_values), values["attention"]).T @ held
        return np.broadcast_to(shares, (len(problem.label), *shares.shape))
