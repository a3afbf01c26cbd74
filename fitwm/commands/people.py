"""The scores and the people that a command which reads a fit is to use."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from fitwm.commands.arguments import FilePath, scores_for
from fitwm.errors import InputError
from fitwm.results.results import Results
from fitwm.running.progress import Progress
from fitwm.tables.columns import positions_of
from fitwm.tables.options import Condition, conditions, flag_of
from fitwm.tasks.reading.scores import with_scores
from fitwm.tasks.reading.selection import people_where, value_by_person
from fitwm.tasks.trials import Trials

_ABOUT_A_FILE = ("accept", "sheet", "header", "file_name", "encoding")


class Chosen(NamedTuple):
    """Text among the `scores` is ordered categories. `people` is None if everyone is."""

    scores: pd.DataFrame | None
    people: list[str] | None


def choose_people(
    runs: Sequence[Results],
    file: FilePath | pd.DataFrame | None,
    reading: dict[str, Any],
    progress: bool,
) -> Chosen:
    """The reading options apply to the file or, without one, to the stored scores."""
    reading = dict(reading)
    where, trials = conditions(reading.pop("where", None)), _together(runs)
    if file is None and (idle := [name for name in _ABOUT_A_FILE if reading.get(name)]):
        raise InputError(f"{flag_of(idle[0])} is about a file. Give the file with --wmc.")
    if file is None and trials.scores is not None and not trials.scores["participant"].is_unique:
        raise InputError("These fits were given different scores. Choose the scores with --wmc.")
    of_file = [] if file is None else [one for one in where if not _describes_people(one, trials)]
    trials = with_scores(trials, file, **reading, where=of_file)
    people = people_where(trials, [one for one in where if one not in of_file]) if where else None
    if (scores := trials.scores) is None:
        return Chosen(None, people)
    if people is not None and of_file:
        people = [name for name in people if name in set(scores["participant"])]
    is_reported = progress and file is not None and not of_file
    scores = scores_for(scores, trials.table["participant"], Progress(is_reported))
    alone = replace(trials, table=trials.table[["participant"]])
    text = scores.select_dtypes(exclude="number").columns.drop("participant")
    ordered = {name: pd.CategoricalDtype(alone.levels(name), ordered=True) for name in text}
    return Chosen(scores.astype(ordered), people)


def refuse_idle_scores(file: Any, reading: dict[str, Any], groups: Sequence[str]) -> None:
    """For a command in which scores only form groups, or choose people."""
    given = [name for name, value in {"wmc": file is not None, **reading}.items() if value]
    if given and not (groups or reading.get("where")):
        raise InputError(f"{flag_of(given[0])} is about the groups, so name one with --group COL.")


def _describes_people(condition: Condition, trials: Trials) -> bool:
    """Whether it is about the trials' people. Any other chooses rows of the file."""
    names = list(trials.table)
    found = (value_by_person(trials.table, names[k]) for k in positions_of(condition.column, names))
    return any(values is not None and values.nunique() > 1 for values in found)


def _together(runs: Sequence[Results]) -> Trials:
    """The runs' trials, as far as they describe people."""
    first, *others = (run.data for run in runs)
    if not others:
        return first
    stored = [run.data.scores for run in runs if run.data.scores is not None]
    scores = pd.concat(stored, ignore_index=True).drop_duplicates() if stored else None
    table = pd.concat([run.data.table for run in runs], ignore_index=True)
    return replace(first, table=table, scores=scores)
