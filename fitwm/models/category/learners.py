"""The likelihood of a learner with hidden states, by an outer sequential Monte Carlo.

A person is one such learner. Many are simulated on the same feedback, weighted by the person's
responses so far, and resampled when their weights grow uneven. The marginal likelihood and the
simulator leave them unweighted. A model's kernel fills in `support`, calls `weigh`, learns, and
copies each learner's state from its ancestor if `weigh` said so.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.compiled import bare_step
from fitwm.kernel_math import draw_key, exp32, f32, high_uniform, log32, random_bits, u64
from fitwm.models.category import sequence
from fitwm.models.category.resampling import Numbers, Weights, systematic_draws
from fitwm.models.category.response import draw_response, in_codes, response_probability
from fitwm.models.category.sequence import ABSENT, Indices, Problem, Sequence
from fitwm.models.contract import Floats, LikelihoodKind, Model, SimulatedModel
from fitwm.models.parameters import Parameter, Values

LIKELIHOOD = Parameter(
    "likelihood",
    "sequential conditions on earlier responses; marginal is a pseudo-likelihood",
    "sequential",
    choices=("sequential", "marginal"),
)
SEQUENTIAL, MARGINAL, SIMULATED = range(3)
RULE = ("determinism", "lapse", "repetition")
MOST_AT_ONCE = 2048  # particles; beyond this, runs have little to share and crowd the cache


class Learners(NamedTuple):
    """Independent runs lie end to end, so that they share what a kernel does once a trial.

    With one row of `ancestors`, each resampling overwrites the last.
    """

    mode: int
    rule: Weights  # RULE x trial
    support: Weights  # label x learner, above 0
    weight: Weights  # to a mean of 1 in each run
    chance: Weights
    ancestors: Numbers  # trial x learner
    probability: Floats  # trial x run: of the response; or if SIMULATED, trial x label
    response: Indices  # the person's; or if SIMULATED, the one learner's own, once it is drawn
    last_response: Indices  # if SIMULATED, to each stimulus
    draws: Floats  # if SIMULATED, a uniform number for each trial


@bare_step
def odds_against(support: Weights, determinism: np.float32, response: int, odds: Weights) -> None:
    odds[:] = 0
    for label in range(len(support)):
        if label != response:
            other, given = support[label], support[response]
            for n in range(len(odds)):
                odds[n] += exp32(min(determinism * log32(other[n] / given[n]), f32(80)))


@bare_step
def _fill_chance(learners: Learners, trial: int, response: int, last: int) -> None:
    """Each learner's `chance` of this response."""
    support, chance, rule = learners.support, learners.chance, learners.rule
    lapse, repetition = rule[1, trial], rule[2, trial]
    odds_against(support, rule[0, trial], response, chance)
    for n in range(len(chance)):
        chance[n] = response_probability(chance[n], len(support), lapse, repetition, response, last)


@bare_step
def _respond(learners: Learners, problem: Problem, trial: int) -> None:
    chances, shown = learners.probability[trial], problem.stimulus[trial]
    for label in range(problem.n_labels):
        _fill_chance(learners, trial, label, ABSENT)
        chances[label] = learners.chance[0]
    learners.response[trial] = draw_response(
        chances, learners.last_response[shown], learners.rule[2, trial], learners.draws[trial]
    )
    if problem.response[trial] != ABSENT:
        learners.last_response[shown] = learners.response[trial]


@bare_step
def _reweigh(weight: Weights, chance: Weights, mean: float) -> bool:
    """Return whether no more than half of the run's learners are still effective."""
    squares, scale = f32(0), f32(1 / max(mean, 1e-36))
    for n in range(len(weight)):
        weight[n] = max(weight[n] * (chance[n] * scale), f32(1e-18))
        squares += weight[n] * weight[n]
    return bool(squares >= 2 * len(weight))


@bare_step
def weigh(learners: Learners, problem: Problem, trial: int, key: np.uint64) -> bool:
    """Score this trial's response, or draw one. Return whether any learners were resampled."""
    response, probability = problem.response[trial], learners.probability[trial]
    if learners.mode == SIMULATED:
        _respond(learners, problem, trial)
    if learners.mode == SIMULATED or response == ABSENT:
        return False
    _fill_chance(learners, trial, response, problem.last_response[trial])
    ancestors, resampled = learners.ancestors[trial % len(learners.ancestors)], False
    size = len(ancestors) // len(probability)
    for run in range(len(probability)):
        start, end, total = run * size, (run + 1) * size, f32(0)
        weight, chance = learners.weight[start:end], learners.chance[start:end]
        for n in range(len(weight)):
            total += weight[n] * chance[n]
        probability[run] = max(float(total) / size, 1e-300)
        chosen = ancestors[start:end]
        if learners.mode == SEQUENTIAL and _reweigh(weight, chance, probability[run]):
            systematic_draws(weight, high_uniform(random_bits(~key + u64(run))), chosen)
            weight[:], resampled = 1, True
            for n in range(len(chosen)):
                chosen[n] += start
        elif len(probability) > 1:  # another run may be resampled
            for n in range(len(chosen)):
                chosen[n] = start + n
    return resampled


def new_learners(
    problem: Problem, values: Values, n: int, mode: int, n_runs: int = 1, n_rows: int = 1
) -> Learners:
    """n learners for each run."""
    n_trials, ancestors = len(problem.label), np.empty((n_rows, n * n_runs), np.uint32)
    ancestors[:], rule = np.arange(n * n_runs), np.empty((len(RULE), n_trials), f32)
    for row, name in enumerate(RULE):
        rule[row] = values[name]
    return Learners(
        mode,
        rule,
        np.empty((problem.n_labels, n * n_runs), f32),
        np.ones(n * n_runs, f32),
        np.empty(n * n_runs, f32),
        ancestors,
        np.ones((n_trials, problem.n_labels if mode == SIMULATED else n_runs)),
        problem.response.copy(),
        np.full(len(problem.stimuli), ABSENT),
        np.empty(n_trials),
    )


def take_determinism(learners: Learners) -> Weights:
    """Each trial's, for a model that applies it by itself. `weigh` then leaves it out."""
    determinism, learners.rule[0] = learners.rule[0].copy(), 1
    return determinism


def on_each_trial(values: Values, n_trials: int) -> Iterable[Values]:
    varying = [name for name, value in values.items() if np.ndim(value)]
    if not varying:
        return repeat(values, n_trials)
    rows = zip(*(np.broadcast_to(values[name], n_trials) for name in varying), strict=True)
    return ({**values, **dict(zip(varying, row, strict=True))} for row in rows)


def lineages(learners: Learners, n: int, rng: np.random.Generator) -> NDArray[np.uint32]:
    """Trial x line: the ancestors of n final learners, drawn by how well they fit the person."""
    line = np.empty(n, np.uint32)
    systematic_draws(learners.weight, f32(rng.random()), line)
    lines = [line := ancestors[line] for ancestors in learners.ancestors[::-1]]
    return np.array(lines[::-1])


class Prepared(NamedTuple):
    """`plans` are what the model works out once for each problem."""

    trials: Sequence
    plans: list[Any]


class Stepwise(Model):
    """A model whose kernel calls `weigh`, and so can learn from its own responses."""

    task = "category"
    independent_trials = True
    # What a variant holds constant, out of the reach of the user's settings.
    constants: ClassVar[Values] = {}

    @abstractmethod
    def plan(self, problem: Problem) -> Any: ...

    @abstractmethod
    def learn(
        self, problem: Problem, plan: Any, values: Values, learners: Learners, key: np.uint64
    ) -> None:
        """Run the learners through the problem."""

    def prepare(self, table: pd.DataFrame) -> Prepared:
        trials = sequence.prepare(table)
        return Prepared(trials, [self.plan(problem) for problem in trials.problems])

    def problems(self, data: Prepared, values: Values) -> Iterator[tuple[Problem, Any, Values]]:
        """Each problem with its plan, and its own trials' values."""
        values = {**values, **self.constants}
        varying = [name for name, value in values.items() if isinstance(value, np.ndarray)]
        varying = [name for name in varying if values[name].shape[-1:] > (1,)]
        for problem, coding, plan in zip(*data.trials[:2], data.plans, strict=True):
            yield problem, plan, values | {name: values[name][..., coding.rows] for name in varying}

    def _respond(
        self, data: Prepared, values: Values, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        keys, responses, chances = [draw_key(rng) for _ in data.plans], [], []
        for (problem, plan, own), key in zip(self.problems(data, values), keys, strict=True):
            learner = new_learners(problem, own, 1, SIMULATED)
            rng.random(out=learner.draws)
            self.learn(problem, plan, own, learner, key)
            responses.append(learner.response)
            chances.append(learner.probability)
        return in_codes(data.trials, responses, chances)

    def simulate(self, data: Prepared, values: Values, rng: np.random.Generator) -> Floats:
        return self._respond(data, values, rng)[0]

    def expect(self, data: Prepared, values: Values, rng: np.random.Generator) -> Floats:
        return self._respond(data, values, rng)[1]


class HiddenLearner(Stepwise, SimulatedModel):
    min_effort = 0.1

    def n_learners(self, values: Values, effort: float) -> int:
        """In whole vectors of 16. Error is least for its cost if they fall as that cost's root."""
        return 16 * max(1, round(effort * 48 / values.get("n_particles", 1) ** 0.5))

    def likelihood_kind(self, values: Values) -> LikelihoodKind:
        return values["likelihood"]

    def runs(
        self, data: Prepared, values: Values, rng: np.random.Generator, effort: float, n: int
    ) -> Floats:
        mode, found = SEQUENTIAL if values["likelihood"] == "sequential" else MARGINAL, []
        for problem, plan, own in self.problems(data, values):
            size, batches = self.n_learners(own, effort), []
            step = max(MOST_AT_ONCE // (size * int(own.get("n_particles", 1))), 1)
            for done in range(0, n, step):
                learners = new_learners(problem, own, size, mode, min(step, n - done))
                self.learn(problem, plan, own, learners, draw_key(rng))
                batches.append(learners.probability.T)
            found.append(np.concatenate(batches))
        return np.log(np.concatenate(found, axis=1))

    def run(
        self, data: Prepared, values: Values, rng: np.random.Generator, effort: float
    ) -> Callable[[Values], Floats]:
        log_p = self.runs(data, values, rng, effort, 1)[0]
        return lambda _: log_p
