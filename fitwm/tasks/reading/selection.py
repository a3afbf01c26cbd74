"""Choosing among trials and people that have already been read."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from fitwm.errors import InputError
from fitwm.tables.cells import Mask, as_labels, as_text
from fitwm.tables.columns import positions_of
from fitwm.tables.edits import keep_rows
from fitwm.tables.options import Condition
from fitwm.tables.sheet import Sheet
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials
from fitwm.wording import listing, option


def rows_where(trials: Trials, conditions: Sequence[Condition]) -> Mask:
    """Values are those of the standard table, in the user's own labels and unit, or the scores'."""
    table = TASKS[trials.task].to_standard(trials).reset_index(drop=True)
    columns = _columns_named(trials, table, conditions)
    people = person_columns(trials, [column for column in columns if column not in table])
    return _meet(table.join(people, on="participant"), conditions, "the fitted trials")


def people_where(trials: Trials, conditions: Sequence[Condition]) -> list[str]:
    """The people whom the conditions select, in the order of the trials.

    A condition names `participant`, a column of the scores, or one that is constant within people.
    """
    people = person_columns(trials, _columns_named(trials, trials.table, conditions))
    return list(people.index[_meet(people.reset_index(), conditions, "the fitted people")])


def person_columns(trials: Trials, columns: Iterable[str]) -> pd.DataFrame:
    """By participant, columns of the scores or of the trials. In both, they must agree."""
    people = pd.Index(trials.table["participant"].unique(), name="participant")
    scores = pd.DataFrame() if trials.scores is None else trials.scores.set_index("participant")
    found = pd.DataFrame(index=people)
    for column in (column for column in columns if column != "participant"):
        own = value_by_person(trials.table, column) if column in trials.table else None
        if column in scores:
            scored = scores[column].reindex(people)
            found[column] = scored if own is None else _agreed(column, own, scored)
        elif own is not None:
            found[column] = own
        elif column in trials.table:
            raise InputError(
                f"The column `{column}` changes within a person, so it does not describe people. "
                "To choose or split trials, give --where or --by to `fit`."
            )
        else:
            raise InputError(trials.why_absent(column))
    return found


def value_by_person(table: pd.DataFrame, column: str) -> pd.Series | None:
    """Each person's value of a column of the trials; None if someone has several."""
    values = table.groupby("participant", sort=False)[column]
    return values.first() if values.nunique().max() <= 1 else None


def _agreed(column: str, own: pd.Series, scored: pd.Series) -> pd.Series:
    in_trials, in_scores = as_text(own), as_text(scored)
    differ = own.notna() & scored.notna() & (as_labels(in_trials) != as_labels(in_scores))
    if differ.any():
        cases = (f"{p} ({in_trials[p]} and {in_scores[p]})" for p in own.index[differ])
        raise InputError(
            f"The trials and the scores disagree about `{column}` for {listing(cases)}. Correct "
            f"one of them, or go by the trials with {option('--ignore', column)}."
        )
    # The trials' spelling, so that Young and young are one group.
    spelled = dict(zip(as_labels(in_trials), own, strict=True))
    others = as_labels(in_scores).map(spelled).fillna(scored)
    return own.astype(object).fillna(others).infer_objects()


def only_people(trials: Trials, people: Iterable[str]) -> Trials:
    """Nothing of anyone else: no trial, no score, and no level that only they have."""
    chosen = trials.table["participant"].isin(list(people))
    table = trials.table if chosen.all() else trials.table[chosen].reset_index(drop=True)
    if (scores := trials.scores) is not None:
        scores = scores[scores["participant"].isin(table["participant"].unique())]
        scores = scores.reset_index(drop=True)
    fewer = replace(trials, table=table, scores=scores)
    orders = tuple(
        (column, tuple(fewer.levels(column)))
        for column, _ in trials.reading.orders
        if column in table or (scores is not None and column in scores)
    )
    return replace(fewer, reading=replace(trials.reading, orders=orders))


def _columns_named(
    trials: Trials, table: pd.DataFrame, conditions: Sequence[Condition]
) -> list[str]:
    known = [*table, *([] if trials.scores is None else trials.scores)]
    return [
        known[found[0]] if (found := positions_of(condition.column, known)) else condition.column
        for condition in conditions
    ]


def _meet(table: pd.DataFrame, conditions: Sequence[Condition], name: str) -> Mask:
    sheet = Sheet(table, name)
    keep_rows(sheet, conditions)
    # These values are known, so one that is excluded and does not occur is a slip.
    for note in sheet.notes:
        sheet.refuse(note)
    sheet.raise_problems()
    return table.index.isin(sheet.frame.index)
