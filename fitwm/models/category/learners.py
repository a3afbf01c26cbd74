"""The likelihood of a learner with hidden states, by an outer sequential Monte Carlo.

A person is one such learner. Many are simulated on the same feedback, weighted by the person's
responses so far, and resampled when their weights grow uneven. The marginal likelihood and the
simulator leave them unweighted. A model's kernel fills in `support`, calls `weigh`, learns, and
copies each learner's state from its ancestor if `weigh` said so.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.compiled import bare_step
from fitwm.kernel_math import draw_key, exp32, f32, high_uniform, log32, random_bits, u64
from fitwm.models.category import sequence
from fitwm.models.category.resampling import Numbers, Weights, systematic_draws
from fitwm.models.category.response import respond, response_probability
from fitwm.models.category.sequence import ABSENT, Problem, Sequence
from fitwm.models.contract import Floats, LikelihoodKind, SimulatedModel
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


@bare_step
def _fill_chance(learners: Learners, trial: int, response: int, last: int) -> None:
    """Each learner's `chance` of this response."""
    support, chance, rule = learners.support, learners.chance, learners.rule
    determinism, lapse, repetition = rule[0, trial], rule[1, trial], rule[2, trial]
    chance[:] = 0
    for label in range(len(support)):
        if label != response:
            other, given = support[label], support[response]
            for n in range(len(chance)):
                chance[n] += exp32(min(determinism * log32(other[n] / given[n]), f32(80)))
    for n in range(len(chance)):
        chance[n] = response_probability(chance[n], len(support), lapse, repetition, response, last)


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
    """Score this trial's response. Return whether any learners were resampled."""
    response, probability = problem.response[trial], learners.probability[trial]
    if learners.mode == SIMULATED:
        for label in range(problem.n_labels):
            _fill_chance(learners, trial, label, ABSENT)
            probability[label] = learners.chance[0]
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
        else:
            for n in range(len(chosen)):
                chosen[n] = start + n
    return resampled


def new_learners(
    problem: Problem, rule: Weights, n: int, mode: int, n_runs: int = 1, n_rows: int = 1
) -> Learners:
    """n learners for each run."""
    ancestors = np.empty((n_rows, n * n_runs), np.uint32)
    ancestors[:] = np.arange(n * n_runs)
    return Learners(
        mode,
        rule,
        np.empty((problem.n_labels, n * n_runs), f32),
        np.ones(n * n_runs, f32),
        np.empty(n * n_runs, f32),
        ancestors,
        np.ones((len(problem.label), problem.n_labels if mode == SIMULATED else n_runs)),
    )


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


class HiddenLearner(SimulatedModel):
    task = "category"
    independent_trials = True
    min_effort = 0.1
    # What a variant holds constant, out of the reach of the user's settings.
    constants: ClassVar[Values] = {}

    @abstractmethod
    def plan(self, problem: Problem) -> Any: ...

    @abstractmethod
    def learn(
        self, problem: Problem, plan: Any, values: Values, learners: Learners, key: np.uint64
    ) -> None:
        """Run the learners through the problem."""

    def n_learners(self, values: Values, effort: float) -> int:
        """Learners with more particles are more alike, so fewer are needed. Whole vectors of 16."""
        return 16 * max(1, round(effort * 64 / values.get("n_particles", 1) ** 0.75))

    def prepare(self, table: pd.DataFrame) -> Prepared:
        trials = sequence.prepare(table)
        return Prepared(trials, [self.plan(problem) for problem in trials.problems])

    def likelihood_kind(self, values: Values) -> LikelihoodKind:
        return values["likelihood"]

    def problems(self, data: Prepared, values: Values) -> Iterator[tuple[Problem, Any, Weights]]:
        """Each problem with its plan and its response rule."""
        rule = np.empty((len(RULE), len(data.trials.answered)), f32)
        for row, name in zip(rule, RULE, strict=True):
            row[:] = values[name]
        for problem, coding, plan in zip(*data.trials[:2], data.plans, strict=True):
            yield problem, plan, rule[:, coding.rows].copy()

    def probabilities(
        self,
        data: Prepared,
        values: Values,
        rng: np.random.Generator,
        n: int,
        mode: int,
        n_runs: int = 1,
    ) -> list[Floats]:
        found = []
        for problem, plan, rule in self.problems(data, values := {**values, **self.constants}):
            learners = new_learners(problem, rule, n, mode, n_runs)
            self.learn(problem, plan, values, learners, draw_key(rng))
            found.append(learners.probability)
        return found

    def runs(
        self, data: Prepared, values: Values, rng: np.random.Generator, effort: float, n: int
    ) -> Floats:
        size = self.n_learners({**values, **self.constants}, effort)
        mode = SEQUENTIAL if values["likelihood"] == "sequential" else MARGINAL
        step = max(MOST_AT_ONCE // (size * int(values.get("n_particles", 1))), 1)
        batches = [
            np.concatenate(self.probabilities(data, values, rng, size, mode, min(step, n - done)))
            for done in range(0, n, step)
        ]
        return np.log(np.hstack(batches).T)

    def run(
        self, data: Prepared, values: Values, rng: np.random.Generator, effort: float
    ) -> Callable[[Values], Floats]:
        log_p = self.runs(data, values, rng, effort, 1)[0]
        return lambda _: log_p

    def simulate(self, data: Prepared, values: Values, rng: np.random.Generator) -> Floats:
        return respond(
            data.trials, self.probabilities(data, values, rng, 1, SIMULATED), values, rng
        )[0]

    def expect(self, data: Prepared, values: Values, rng: np.random.Generator) -> Floats:
        return respond(
            data.trials, self.probabilities(data, values, rng, 1, SIMULATED), values, rng
        )[1]
