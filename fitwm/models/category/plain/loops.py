"""The loops over a plain learner's trials. The same code runs compiled, or as it stands."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitwm.compiled import kernel
from fitwm.errors import InputError
from fitwm.models.category.learners import Learners, weigh
from fitwm.models.category.response import response_probability
from fitwm.models.category.sequence import ABSENT, Indices, Problem, times_taught, units_of
from fitwm.models.contract import Floats

Step = Callable[..., Any]

LEAST_LOG_ODDS = -40.0


class Layout(NamedTuple):
    """What `start` is told of a problem. A nominal feature has a 0/1 column for each value."""

    n_labels: int
    n_trials: int
    stimuli: Floats  # distinct stimulus x column, from 0 to 1
    feature: Indices  # of each column
    taught: Floats  # stimulus x label: how often that feedback will be given


class Shown(NamedTuple):
    """A trial before the response."""

    number: int
    stimulus: Floats
    item: int  # its row of `stimuli`
    instruction: int  # the feature pointed to, or -1


class Answered(NamedTuple):
    """The same trial after it. `label` and `response` are -1 where there was none."""

    number: int
    stimulus: Floats
    item: int
    instruction: int
    response: int
    label: int
    target: Floats  # 1 for the right label, and 0 for the others


class Plan(NamedTuple):
    layout: Layout
    targets: Floats  # by label; row `ABSENT` is all 0


def plan(problem: Problem) -> Plan:
    units, targets = units_of(problem), np.eye(problem.n_labels + 1, problem.n_labels)
    taught = times_taught(problem)
    layout = Layout(problem.n_labels, len(problem.label), units.values, units.feature, taught)
    return Plan(layout, targets)


def read_only(plan: Plan) -> Plan:
    """So that no learner can spoil the next one's trials. Pickling would undo it."""
    for array in *plan.layout[2:], plan.targets:
        array.flags.writeable = False
    return plan


def _shown(problem: Problem, plan: Plan, trial: int) -> Shown:
    item = problem.stimulus[trial]
    return Shown(trial, plan.layout.stimuli[item], item, problem.instruction[trial])


def _answered(shown: Shown, response: int, label: int, plan: Plan) -> Answered:
    number, stimulus, item, instruction = shown
    return Answered(number, stimulus, item, instruction, response, label, plan.targets[label])


def _kept(state: Any) -> Any:
    if state is None:
        raise InputError("start and update must return the state.")
    return state


def _fill_odds(evidence: Any, determinism: float, odds: Any) -> None:
    """Each label's odds against the likeliest. Infinite evidence is allowed, and NaN spreads."""
    if np.isscalar(evidence) or len(evidence) != len(odds):
        raise InputError("predict must return one number for each label.")
    most = evidence[0]
    for label in range(1, len(odds)):
        most = max(most, evidence[label])
    for label in range(len(odds)):
        if evidence[label] == most or determinism == 0:
            odds[label] = 1.0
        else:
            gap = determinism * (evidence[label] - most)
            odds[label] = np.exp(LEAST_LOG_ODDS if gap < LEAST_LOG_ODDS else gap)


def scorer(start: Step, predict: Step, update: Step, learns_always: bool) -> Step:
    def score(problem: Problem, plan: Plan, values: Any, chance: Floats) -> None:
        """Each response's `chance`, as draws x trials. `values` is draws x (trials, or 1)."""
        odds, varies = np.empty(problem.n_labels), values.shape[1] > 1
        for draw in range(len(values)):
            state = _kept(start(plan.layout, values[draw, 0], None))
            for trial in range(len(problem.label)):
                own, shown = values[draw, trial * varies], _shown(problem, plan, trial)
                response, label = problem.response[trial], problem.label[trial]
                _fill_odds(predict(state, shown, own, None), own["determinism"], odds)
                if response != ABSENT:
                    against = 0.0
                    for other in range(len(odds)):
                        against += odds[other] if other != response else 0.0
                    chance[draw, trial] = response_probability(
                        against / odds[response],
                        len(odds),
                        own["lapse"],
                        own["repetition"],
                        response,
                        problem.last_response[trial],
                    )
                if label != ABSENT or learns_always:
                    state = _kept(update(state, _answered(shown, response, label, plan), own, None))

    return score


@kernel
def _weigh(learners: Learners, problem: Problem, trial: int, key: np.uint64) -> bool:
    has_failed = np.isnan(learners.support.sum())
    resampled = weigh(learners, problem, trial, key)
    if has_failed:
        learners.probability[trial] = np.nan
    return resampled


def follower(start: Step, predict: Step, update: Step, learns_always: bool) -> Step:
    def follow(
        problem: Problem,
        plan: Plan,
        values: Any,
        learners: Learners,
        keys: NDArray[np.uint64],
        rng: np.random.Generator,
    ) -> None:
        """Run many learners side by side. `values` has a record for each trial, or one for all."""
        states, varies = [], len(values) > 1
        for _ in range(len(learners.weight)):
            state = _kept(start(plan.layout, values[0], rng))
            if problem.n_labels < 0:  # never: it lets the compiler see that a 0 may become a 0.5
                state = update(
                    state, _answered(_shown(problem, plan, 0), 0, 0, plan), values[0], rng
                )
            states.append(deepcopy(state))
        for trial in range(len(problem.label)):
            own, shown = values[trial * varies], _shown(problem, plan, trial)
            for n in range(len(states)):
                evidence = predict(states[n], shown, own, rng)
                _fill_odds(evidence, own["determinism"], learners.support[:, n])
            if _weigh(learners, problem, trial, keys[trial]):
                # Ancestors are in order, so only a learner's second and later heirs need a copy.
                ancestors, former = learners.ancestors[0], states.copy()
                for n in range(len(states)):
                    is_twin = n > 0 and ancestors[n] == ancestors[n - 1]
                    states[n] = deepcopy(former[ancestors[n]]) if is_twin else former[ancestors[n]]
            if problem.label[trial] != ABSENT or learns_always:
                answered = _answered(shown, learners.response[trial], problem.label[trial], plan)
                for n in range(len(states)):
                    states[n] = _kept(update(states[n], answered, own, rng))

    return follow
