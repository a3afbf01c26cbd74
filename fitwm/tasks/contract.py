"""What a task owns. Nothing outside its folder asks which task it has."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.tables.cells import Codes, Floats, Mask
from fitwm.tables.columns import Vocabulary
from fitwm.tables.sheet import Sheet
from fitwm.tasks.behaviour import Behaviour
from fitwm.tasks.trials import Trials

# Patterns for a header in its plain spelling, less the underscores.
PARTICIPANT = {
    "participant": "(participant|subject|subj|sub|ppt|pp)"
    "(id|privateid|publicid|nr|no|num|number|code)?|p?id"
}
COUNTERS = {name: f"{name}(nr|no|num|number)" for name in ("session", "block", "trial")}
SET_SIZE = {"set_size": "nitems|numitems|ss"}
# A pattern for the plain headers that say which group a person is in.
GROUP_HEADER = r"(\w*_|age)?(group|grp|gruppe|cohort|arm)|site|lab|exp|experiment|study|sex|gender"
GITHUB = "https://raw.githubusercontent.com"
ABOVE_CHANCE_Z = 2.326  # one-sided p = .01


class Needs(NamedTuple):
    """The columns that show a row's stimulus, the one that answers it, and any that are lacking."""

    stimulus: list[str]
    answer: str
    absent: list[str]


class BuiltInDesign(NamedTuple):
    """Trials to simulate on.

    build    Given random numbers and options, one person's checked table without the outcomes.
    rotate   The values of options that people take in turn, unless the user sets them.
    caveat   Added to the source of whatever is simulated on it.
    """

    build: Callable[..., pd.DataFrame]
    rotate: Mapping[str, Sequence[Any]] = {}
    caveat: str = ""


@dataclass(frozen=True)
class Dataset:
    """A public data set. `files` is a pattern for its trial files, found online under `address`.

    Their hashes are in the task's `datasets.sha256`. `layout` gives the standard columns, with each
    row in its original place, and in `left_out` any reason to leave it out.
    """

    description: str
    people: int
    trials: int
    citation: str
    licence: str
    address: str | Mapping[str, str]  # one folder, or each file's
    files: str
    layout: Callable[..., pd.DataFrame]
    scores: tuple[str, Callable[[Path], pd.DataFrame]] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


class Task(ABC):
    """outcome      The checked column that models predict. It is NaN on a time-out.
    sequence     The column within whose values each trial depends on those before, if any does.
    answer_key   The checked column that holds the right outcome, if outcomes are choices.
    vocabulary   The input's standard columns.
    options      The task's own reading options.
    acceptable   What its checks find implausible, for `--accept`.
    checked      A pattern for the names of the columns that `check` makes.
    labelled     A pattern for the standard columns that hold the user's own labels.
    carried      The standard columns that reach the checked table as they are.
    conditions   The columns that usually tell conditions apart, the main one first.
    orders       For checked columns whose levels are our own words, their order.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    outcome: ClassVar[str]
    sequence: ClassVar[str | None] = None
    answer_key: ClassVar[str | None] = None
    vocabulary: ClassVar[Vocabulary]
    options: ClassVar[tuple[str, ...]] = ()
    acceptable: ClassVar[tuple[str, ...]] = ()
    checked: ClassVar[str]
    labelled: ClassVar[str] = ""
    carried: ClassVar[tuple[str, ...]] = tuple(COUNTERS)
    conditions: ClassVar[tuple[str, ...]]
    orders: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    designs: ClassVar[Mapping[str, BuiltInDesign]]
    datasets: ClassVar[Mapping[str, Dataset]]

    @abstractmethod
    def claim(self, names: set[str], options: Mapping[str, Any]) -> int:
        """How surely a table with these standard columns is this task's, from 0 (not) to 5."""

    @abstractmethod
    def needs(self, sheet: Sheet, options: Mapping[str, Any]) -> Needs:
        """Fill in the standard columns that follow from others, and say which ones matter."""

    @abstractmethod
    def check(
        self, sheet: Sheet, person: Codes, options: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The checked columns of a sheet of trials in order, and any fields of its `Reading`."""

    @abstractmethod
    def to_standard(self, trials: Trials) -> pd.DataFrame:
        """A table in the user's labels and unit that reads as the same trials."""

    @abstractmethod
    def contents(self, table: pd.DataFrame) -> pd.DataFrame:
        """Each trial's stimulus and outcome as numbers, which are equal if the trials are."""

    @abstractmethod
    def facts(self, trials: Trials) -> dict[str, str]:
        """Lines for the overview that `check` prints."""

    @abstractmethod
    def performance(self, trials: Trials, groups: Codes) -> pd.DataFrame:
        """A row of model-free measures for each group of trials, the main measure first."""

    @abstractmethod
    def against_chance(self, table: pd.DataFrame) -> Floats:
        """A score for each trial that has mean 0 and variance 1 for someone who guesses."""

    @abstractmethod
    def behaviour(self, trials: Trials, split: Sequence[str]) -> Behaviour:
        """The statistics that a model of these trials should reproduce, by the `split` columns."""

    def blanks(self, sheet: Sheet, options: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
        """How columns spell no value, for those in which a usual spelling means something else."""
        return {}

    def expand(self, sheet: Sheet, options: Mapping[str, Any]) -> bool:
        """If rows stand for several trials each, give every trial a row, and return True."""
        return False

    def is_checked(self, column: str) -> bool:
        return bool(re.fullmatch(self.checked, column))

    def labels_for(self, table: pd.DataFrame) -> tuple[str, ...]:
        """What a design's response options are called."""
        return ("A", "B")

    def capacity_refusal(self, table: pd.DataFrame) -> str | None:
        """Why these trials cannot measure a capacity, if they cannot."""
        return None

    def flags(self, table: pd.DataFrame) -> list[str]:
        """Model-free reasons to doubt that one person did the task."""
        outcome, scores = table[self.outcome], self.against_chance(table)
        scores = scores[~np.isnan(scores)]
        at_chance = len(scores) > 0 and scores.sum() < ABOVE_CHANCE_Z * np.sqrt(len(scores))
        is_constant = self.answer_key is not None and outcome.nunique() == 1
        applies = {"constant_response": is_constant, "at_chance": at_chance}
        return [flag for flag in applies if applies[flag]]

    def folds(self, table: pd.DataFrame, n_folds: int, rng: np.random.Generator) -> list[Mask]:
        """The trials held out in each fold: at random, balanced over the usual conditions."""
        cells = [pd.factorize(table[name])[0] for name in self.conditions if name in table]
        order = np.lexsort([rng.random(len(table)), *cells, table[self.outcome].notna()])
        fold = np.argsort(order) % n_folds
        return [fold == index for index in np.unique(fold)]

    def halves(self, table: pd.DataFrame, factors: Sequence[str]) -> Codes:
        """0 or 1 for each trial of a cohort: alternate trials within each person's conditions."""
        cells = ["participant", *(c for c in (*self.conditions, *factors) if c in table)]
        order = table.sort_values(list(dict.fromkeys(cells)), kind="stable").index
        return pd.Series(np.arange(len(table)) % 2, order)[table.index].to_numpy()

    def resized(self, table: pd.DataFrame, n_trials: int) -> pd.DataFrame:
        """One person's design, thinned evenly or with trials repeated."""
        cells = [pd.factorize(table[name])[0] for name in self.conditions if name in table]
        order = np.lexsort([np.arange(len(table)), *cells])
        return table.iloc[np.sort(order[np.arange(n_trials) * len(table) // n_trials])]

    def counterbalanced(self, table: pd.DataFrame, number: int) -> pd.DataFrame:
        """One person's design, in the arrangement for their number. A random order needs none."""
        return table

    def describe_folds(self, table: pd.DataFrame, n_folds: int) -> str:
        return f"each of {n_folds} random folds of trials"

    def stop_at_criterion(self, table: pd.DataFrame, perfect_blocks: int) -> pd.DataFrame:
        raise InputError(f"A stopping criterion ends learning problems, and {self.title} has none.")
