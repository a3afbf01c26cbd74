"""A person's category trials as arrays, one set for each learning problem."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.models.contract import Floats
from fitwm.tasks.category.columns import feature_columns, options_of

Indices = NDArray[np.int64]

ABSENT = -1  # no feedback, no response, or no instruction
CONTINUOUS = 0


class Problem(NamedTuple):
    """`stimuli` holds the distinct stimuli; the last five fields have one entry a trial.

    Continuous features are rescaled to 0-1. Other features' values, and the labels, are numbered in
    order of appearance, so that recoding a file leaves even the random draws unchanged.
    """

    stimuli: Floats  # stimulus x feature
    n_values: Indices  # for each feature, or CONTINUOUS
    n_labels: int
    stimulus: Indices  # row of `stimuli`
    label: Indices
    response: Indices
    last_response: Indices  # to the same stimulus
    instruction: Indices  # the feature pointed to


class Coding(NamedTuple):
    """What a problem's numbers stand for in the table.

    values    For each feature, the table's value at each number, or at 0 and 1 if it is continuous.
    previous  For each trial, the last answered one with the same stimulus.
    """

    rows: slice
    features: list[str]
    values: list[np.ndarray]
    labels: Floats
    previous: Indices


class Sequence(NamedTuple):
    problems: list[Problem]
    codings: list[Coding]
    features: list[str]
    answered: NDArray[np.bool_]


def prepare(table: pd.DataFrame) -> Sequence:
    """The table's problems in order, so that their trials laid end to end are its rows."""
    if "response" not in table:
        table = table.assign(response=table["category"].ffill().bfill())
    names = [*feature_columns(table), "category", "response", "instruction"]
    columns = {name: table[name].to_numpy() for name in names if name in table}
    edges = np.r_[0, np.bincount(pd.factorize(table["problem"])[0]).cumsum()].tolist()
    parts = [
        _problem({name: values[start:end] for name, values in columns.items()}, slice(start, end))
        for start, end in pairwise(edges)
    ]
    problems, codings = map(list, zip(*parts, strict=True))
    return Sequence(
        problems, codings, feature_columns(table), ~np.isnan(columns["response"].astype(float))
    )


def is_instructed(table: pd.DataFrame) -> bool:
    return "instruction" in table and bool(table["instruction"].notna().any())


def values_by_problem(table: pd.DataFrame) -> tuple[int, pd.DataFrame]:
    """The most labels in any problem, and each feature's number of values in each."""
    problems = table.groupby([column for column in ("participant", "problem") if column in table])
    labels = problems[[column for column in ("category", "response") if column in table]]
    n_labels = max(pd.Series(own.to_numpy().ravel()).nunique() for _, own in labels)
    return n_labels, problems[feature_columns(table)].nunique()


def _problem(columns: dict[str, np.ndarray], rows: slice) -> tuple[Problem, Coding]:
    names, coded, n_values, values = [], [], [], []
    for name in (name for name in columns if name.startswith("feature_")):
        codes, levels = pd.factorize(column := columns[name], use_na_sentinel=False)
        if len(levels) > 1:
            is_continuous = len(levels) > 2 and column.dtype.kind in "fiu"
            names.append(name)
            coded.append((column - column.min()) / np.ptp(column) if is_continuous else codes)
            n_values.append(CONTINUOUS if is_continuous else len(levels))
            values.append(np.array([column.min(), column.max()]) if is_continuous else levels)
    category, response = (columns[name].astype(float) for name in ("category", "response"))
    features = np.array(coded, float).reshape(len(names), len(category)).T
    stimuli, stimulus = np.unique(features, axis=0, return_inverse=True)
    stimulus, labels = stimulus.ravel(), options_of(category, response)
    label, answer = (pd.Index(labels).get_indexer(column) for column in (category, response))
    previous, last = np.empty(len(label), np.int64), [ABSENT] * len(stimuli)
    for trial, (shown, given) in enumerate(zip(stimulus.tolist(), answer.tolist(), strict=True)):
        previous[trial] = last[shown]
        last[shown] = last[shown] if given == ABSENT else trial
    instruction = np.full(len(label), ABSENT)
    for index, name in enumerate(names if "instruction" in columns else ()):
        instruction[columns["instruction"] == name.removeprefix("feature_")] = index
    problem = Problem(
        np.ascontiguousarray(stimuli),
        np.array(n_values, np.int64),
        len(labels),
        stimulus,
        label,
        answer,
        np.where(previous == ABSENT, ABSENT, answer[previous]),
        instruction,
    )
    return problem, Coding(rows, names, values, labels, previous)


class Units(NamedTuple):
    """Each nominal feature as a 0/1 unit for each of its values, and any other as one unit."""

    values: Floats  # stimulus x unit
    feature: Indices  # of each unit
    first: Indices  # of each feature's units, and the end of the last


def units_of(problem: Problem) -> Units:
    widths = np.where(problem.n_values > 2, problem.n_values, 1)
    first, feature = np.r_[0, widths.cumsum()], np.repeat(np.arange(len(widths)), widths)
    values = problem.stimuli[:, feature]
    is_value = values == np.arange(len(feature)) - first[feature]
    return Units(
        np.ascontiguousarray(np.where(widths[feature] > 1, is_value, values)), feature, first
    )


def times_taught(problem: Problem) -> Floats:
    """Stimulus x label: how often that feedback is given."""
    counts = np.zeros((len(problem.stimuli), problem.n_labels + 1))
    np.add.at(counts, (problem.stimulus, problem.label), 1)
    return counts[:, :ABSENT].copy()


class Exemplars(NamedTuple):
    """The distinct pairs of stimulus and label: by label, and then in order of appearance."""

    stimulus: Indices
    first: Indices  # of each label's, and the end of the last
    of_trial: Indices  # ABSENT without feedback


def exemplars_of(problem: Problem) -> Exemplars:
    taught = problem.label != ABSENT
    codes, pairs = pd.factorize((problem.label * len(problem.stimuli) + problem.stimulus)[taught])
    label, stimulus = np.divmod(pairs, len(problem.stimuli))
    order, of_trial = np.argsort(label, kind="stable"), np.full(len(taught), ABSENT)
    of_trial[taught] = np.argsort(order)[codes]
    return Exemplars(
        stimulus[order], np.searchsorted(label[order], np.arange(problem.n_labels + 1)), of_trial
    )
