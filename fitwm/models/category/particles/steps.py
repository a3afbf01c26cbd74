"""The filter's steps that a variant can replace, and what they are given. All are plain NumPy."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from fitwm.compiled import kernel
from fitwm.errors import InputError
from fitwm.models.category.learners import on_each_trial
from fitwm.models.category.particles.filter import LEAST_BELIEF, Beliefs
from fitwm.models.category.particles.forest import MAX_NODES
from fitwm.models.category.resampling import Weights
from fitwm.models.category.sequence import ABSENT, Indices, Problem
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values

MOST_MOVES = 10_000
SUREST_SPLIT = 0.999  # if every node split, no tree would ever be finished


def _has_probes(table: pd.DataFrame) -> bool:
    return bool(table["category"].isna().any())


ERROR_MOVES = Parameter(
    "error_moves", "multiplies the rate of moves after the person's own error", 1.0, (0.1, 100.0),
    free=False, limits=(0.0, 100.0), usual=(2.0, 20.0), log=True, prior=(3.0, 1.5), off=1.0,
)  # fmt: skip
PROBE_MOVES = Parameter(
    "probe_moves", "multiplies the rate of moves on a trial without feedback", 0.0, (0.0, 4.0),
    free=False, limits=(0.0, 100.0), usual=(0.05, 1.0), log=True, offset=0.01, prior=(0.2, 1.5),
    off=0.0, affects=_has_probes,
)  # fmt: skip
EXCEPTIONS = Parameter(
    "exceptions", "probability of answering from memory of this very stimulus", 0.0, (0.0, 0.99),
    free=False, limits=(0.0, 1.0), usual=(0.05, 0.4), prior=(0.15, 1.5), off=0.0,
)  # fmt: skip


class Outcomes(NamedTuple):
    """A problem's trials. `error` has two rows, for a right response and for a wrong one."""

    number: Indices  # from 0, within the problem
    feedback: NDArray[np.bool_]
    error: NDArray[np.bool_]


class Trees:
    """What many simulated learners' trees say about the present stimulus."""

    def __init__(self, beliefs: Beliefs, weights: Weights) -> None:
        self._beliefs, self._weights = beliefs.each, weights
        self.choice = beliefs.choice.T  # learner x label: `belief`, sharpened by `determinism`

    @property
    def beliefs(self) -> Weights:
        """Learner x tree x label."""
        return np.maximum(self._beliefs.reshape(-1, *self._weights.shape).T, LEAST_BELIEF)

    @property
    def weights(self) -> Weights:
        """Learner x tree. Each learner's sum to 1."""
        return (self._weights / self._weights.sum(axis=0)).T

    @property
    def belief(self) -> Weights:
        """Learner x label: the weighted mean over trees (Eq. 10)."""
        return (self.weights[..., None] * self.beliefs).sum(axis=1)


class Memory(NamedTuple):
    """The present trial, and what the stimulus would bring to mind if it had a leaf to itself."""

    number: int
    stimulus: Floats
    counts: Floats  # faded, of each label
    choice: Weights


def moves(trials: Outcomes, values: Values) -> Any:
    """The mean number of moves that each tree makes after a trial."""
    with_feedback = np.where(trials.error, values["error_moves"], 1)
    return values["n_moves"] * np.where(trials.feedback, with_feedback, values["probe_moves"])


def readout(trees: Trees, trial: Memory, values: Values) -> Any:
    """Learner x label: the chance of each response, before any lapse or repetition."""
    return (1 - values["exceptions"]) * trees.choice + values["exceptions"] * trial.choice


def _checked(step: str, found: Any, shape: tuple[int, ...], most: float, each: str) -> Floats:
    numbers = np.empty(shape)
    try:
        numbers[:] = found
    except TypeError, ValueError:
        numbers[:] = np.nan
    if not 0 <= numbers.min() <= numbers.max() <= most:
        raise InputError(f"The step {step} must give a number from 0 to {most:,} for each {each}.")
    return numbers


def split_table(step: Callable[..., Any], values: Values) -> Floats:
    """By depth."""
    depth = np.arange(MAX_NODES + 1.0)
    return np.minimum(_checked("prior", step(depth, values), depth.shape, 1, "depth"), SUREST_SPLIT)


def move_table(step: Callable[..., Any], problem: Problem, values: Values) -> Floats:
    """(Right, wrong) x trial. Both are needed, since a simulated learner makes its own errors."""
    feedback = problem.label != ABSENT
    trials = Outcomes(np.arange(len(feedback)), feedback, feedback & np.array([[False], [True]]))
    return _checked("moves", step(trials, values), trials.error.shape, MOST_MOVES, "trial")


@kernel
def _own_counts(problem: Problem, retention: float) -> Floats:
    counts = np.zeros((len(problem.stimuli), problem.n_labels))
    found = np.empty((len(problem.label), problem.n_labels))
    for trial, shown in enumerate(problem.stimulus):
        found[trial] = counts[shown]
        if problem.label[trial] != ABSENT:
            counts *= retention
            counts[shown, problem.label[trial]] += 1
    return found


def read_out(
    step: Callable[..., Any],
    pauses: Iterable[Weights],
    beliefs: Beliefs,
    problem: Problem,
    values: Values,
) -> None:
    """Run the step each time that the filter pauses, and leave its answer in `beliefs.choice`."""
    counts = _own_counts(problem, 1.0 - values["forgetting"])
    evidence = beliefs.determinism[:, None] * np.log(counts + values["leaf_prior"])
    choice, stimuli = (
        softmax(evidence, axis=1).astype(np.float32),
        problem.stimuli[problem.stimulus],
    )
    trials = map(Memory, range(len(counts)), stimuli, counts, choice, strict=False)
    for weights, trial, own in zip(pauses, trials, on_each_trial(values, len(counts)), strict=True):
        trees = Trees(beliefs, weights)
        found = step(trees, trial, own)
        try:
            trees.choice[:] = found
        except TypeError, ValueError:
            raise InputError("The step readout must give an array of learners x labels.") from None
