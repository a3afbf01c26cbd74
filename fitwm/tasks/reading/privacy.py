"""Which of a user's columns may be copied into results and simulated files."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath

import pandas as pd

from fitwm.tables.cells import is_numeric
from fitwm.tables.columns import plain
from fitwm.tasks.contract import COUNTERS
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials

MOST_LEVELS = 12  # of a column that passes for a condition
_PROVENANCE = ("source", "stimuli", "true_model")
_DESIGN = ("participant", "row", *COUNTERS, "type", "phase", "test", "stimuli")
# These describe the real responses, which a simulation replaces.
_ABOUT_RESPONSES = r"true_.*|(.*_)?(resp\w*|corr\w*|acc\w*|keys?|rt|error\w*|conf\w*|time)(_input)?"


def without_personal_columns(trials: Trials, named: Iterable[str]) -> Trials:
    """Without text that picks people out, unless an option `named` it, and without folders."""
    task, kept = TASKS[trials.task], set(map(plain, named))

    def safe(table: pd.DataFrame) -> pd.DataFrame:
        others = table.columns.difference(["participant", *_PROVENANCE, *COUNTERS])
        others = [c for c in others if plain(c) not in kept and not task.is_checked(c)]
        return table.drop(columns=[c for c in others if _is_personal(table, c)])

    reading = replace(trials.reading, source=PurePath(trials.reading.source).name or "a folder")
    scores = None if trials.scores is None else safe(trials.scores)
    return Trials(trials.task, safe(trials.table), reading, scores)


def _is_personal(table: pd.DataFrame, column: str) -> bool:
    """Text of which most values belong to one person each. Two may share an address."""
    if is_numeric(table[column]):
        return False
    owners = table.groupby(column)["participant"].nunique()
    if table["participant"].nunique() == 1:
        return not 1 < len(owners) <= min(MOST_LEVELS, len(table) / 2)
    return bool((owners == 1).mean() > 2 / 3)


def design_only(trials: Trials) -> pd.DataFrame:
    """The task's own columns, its usual conditions, and others that change within every person."""
    task, table = TASKS[trials.task], trials.table

    def is_condition(column: str) -> bool:
        if pd.Series([plain(column)]).str.fullmatch(_ABOUT_RESPONSES).item():
            return False
        varies = table.groupby("participant")[column].nunique().min() > 1
        is_few = table[column].nunique() <= MOST_LEVELS and not _is_personal(table, column)
        return bool(is_few and (varies or column in task.conditions))

    return table[[c for c in table if c in _DESIGN or task.is_checked(c) or is_condition(c)]]
