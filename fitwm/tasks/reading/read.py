"""Any source of trials, read and checked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.limits import MAX_TRIALS_PER_PERSON
from fitwm.tables.cells import Codes, distinct, natural_type
from fitwm.tables.columns import plain, refuse_absent, rename
from fitwm.tables.edits import apply_options, refuse_spreadsheet_errors
from fitwm.tables.options import TABLE_OPTIONS, TableOptions
from fitwm.tables.sheet import Sheet
from fitwm.tables.sources import Source, Wanted, load_sheet
from fitwm.tasks.contract import COUNTERS, Task
from fitwm.tasks.reading import named
from fitwm.tasks.reading.duplicates import refuse_duplicates, refuse_shared_names
from fitwm.tasks.reading.fillers import leave_out_fillers, refuse_practice
from fitwm.tasks.reading.order import seen_order
from fitwm.tasks.reading.participants import (
    leave_out_totals,
    name_after_origins,
    note_lookalikes,
    read_participants,
)
from fitwm.tasks.reading.scores import read_scores
from fitwm.tasks.registry import DATASETS, TASKS
from fitwm.tasks.trials import Reading, Trials
from fitwm.wording import listing

TASK_OPTIONS = tuple(dict.fromkeys(name for task in TASKS.values() for name in task.options))
READING_OPTIONS = (*TABLE_OPTIONS, *TASK_OPTIONS)
DOUBTS = sorted(
    {"duplicates", "practice", "screens", "sessions", "codes"}.union(
        *(task.doubts for task in TASKS.values())
    )
)


def read_trials(source: Source | Trials, **given: Any) -> Trials:
    """Read a file, folder, glob, named data set or DataFrame. `fitwm.check` lists the options."""
    if unknown := [name for name in given if name not in READING_OPTIONS]:
        raise InputError(f"There is no option {unknown[0]!r}. See `help(fitwm.check)`.")
    options = TableOptions.of(**{k: v for k, v in given.items() if k in TABLE_OPTIONS})
    own = {k: v for k, v in given.items() if k in TASK_OPTIONS and v is not None}
    if unknown := [kind for kind in options.accept if kind not in DOUBTS]:
        raise InputError(f"--accept takes {', '.join(DOUBTS)}, not {unknown[0]!r}.")
    if isinstance(source, Trials):
        return source
    if named.is_named(source):
        return _read_named(str(source), options)
    mapped = set(map(plain, options.columns.values()))

    def is_name(cell: str) -> bool:
        return plain(cell) in mapped or any(t.vocabulary.name(cell) for t in TASKS.values())

    def suffices(headers: Sequence[str]) -> bool:
        stated = [
            ours for ours, theirs in options.columns.items() if plain(theirs) in map(plain, headers)
        ]
        return holds_trials([*headers, *stated, *options.constant], own)

    sheet = load_sheet(source, Wanted(is_name, suffices), options)
    ignored = set(map(plain, options.ignore)) | mapped
    headers = [header for header in sheet.frame.columns if plain(header) not in ignored]
    return _check(sheet, _claims([*headers, *options.columns], own)[0][1], own)


def holds_trials(headers: Sequence[str], options: Mapping[str, Any] = {}) -> bool:
    strength, task = _claims(headers, options)[0]
    names = {task.vocabulary.name(header) for header in headers}
    answered = names & {"response", "correct", task.outcome} or any(".keys" in h for h in headers)
    return bool(strength and answered)


def _claims(headers: Iterable[str], options: Mapping[str, Any]) -> list[tuple[int, Task]]:
    """The tasks, the likeliest first."""
    claims = [
        (task.claim({task.vocabulary.name(header) or "" for header in headers}, options), task)
        for task in TASKS.values()
    ]
    return sorted(claims, key=lambda claim: -claim[0])


def _read_named(name: str, options: TableOptions) -> Trials:
    """Its layout is known, so only the options that choose and change rows apply."""
    task, dataset = DATASETS[name]
    options = TableOptions(
        where=options.where, recode=options.recode, ignore=options.ignore, accept=tuple(DOUBTS)
    )
    sheet = Sheet(named.load_trials(name), name, options, notes=list(dataset.notes))
    if "left_out" in sheet:
        for reason in sheet.frame["left_out"].dropna().unique():
            sheet.leave_out((sheet.frame["left_out"] == reason).to_numpy(), reason)
        sheet.frame = sheet.frame.drop(columns="left_out")
    trials = _check(sheet, task, dataset.options)
    return replace(
        trials,
        reading=replace(trials.reading, citation=dataset.citation),
        scores=read_scores(name) if dataset.scores else None,
    )


def _check(sheet: Sheet, task: Task, options: Mapping[str, Any]) -> Trials:
    _keep_trials(sheet, task, options)
    person = _put_in_order(sheet, task)
    refuse_shared_names(sheet, person, bool(task.sequence))
    columns, how = task.check(sheet, person, options)
    if not sheet.problems and np.isnan(columns[task.outcome]).all():
        sheet.refuse("no trial has a response. Check the response column and --missing.")
    table = _table(sheet, task, columns)
    right = columns[task.answer_key] if task.answer_key else None
    refuse_duplicates(sheet, person, task.contents(table), columns[task.outcome], right)
    sheet.raise_problems()
    used = np.bincount(sheet.part_of(sheet.frame.index), minlength=len(sheet.parts))
    parts = [(p.name, p.rows, int(n), p.skipped) for p, n in zip(sheet.parts, used, strict=False)]
    account = (tuple(sheet.notes), tuple(sheet.left_out), tuple(parts))
    return Trials(task.name, table, Reading(sheet.source, *account, **how))


def _keep_trials(sheet: Sheet, task: Task, options: Mapping[str, Any]) -> None:
    """Name the columns and drop the rows that are not trials."""
    rename(sheet, task.vocabulary, sheet.options.columns)
    known = [column for column in sheet.frame if task.vocabulary.name(column) == column]
    if "participant" not in sheet:
        name_after_origins(sheet, known)
    if sheet.options.named_columns and not sheet.problems:
        apply_options(sheet)
    needs = task.needs(sheet, options)
    absent = ["`participant`"] * ("participant" not in sheet) + needs.absent
    if absent and not task.claim(set(known), options):
        absent = [f"the columns of a task ({listing(t.title for t in TASKS.values())})"]
    refuse_absent(sheet, absent)
    sheet.raise_problems()
    leave_out_totals(sheet)
    leave_out_fillers(sheet, needs, bool(task.sequence))
    if sheet.frame.empty:
        sheet.refuse("no row holds a trial with a stimulus and a response.")
    refuse_spreadsheet_errors(sheet, [c for c in {*known, needs.answer} if c in sheet])
    refuse_practice(sheet, [c for c in known if c not in (*COUNTERS, task.sequence, "stimulus")])
    sheet.raise_problems()


def _put_in_order(sheet: Sheet, task: Task) -> Codes:
    """Sort the sheet, and number its people in order of appearance."""
    person, names = read_participants(sheet)
    note_lookalikes(sheet, names)
    sheet.refuse_cells(
        "participant",
        (np.bincount(person) > MAX_TRIALS_PER_PERSON)[person],
        f"has someone with more than the limit of {MAX_TRIALS_PER_PERSON:,} trials",
        "Check that this column tells people apart.",
    )
    problem = distinct(sheet.frame[task.sequence])[0] if task.sequence in sheet.frame else None
    order = seen_order(sheet, person, problem)
    if (np.diff(order) != 1).any():
        sheet.frame = sheet.frame.iloc[order]
    return person[order]


def _table(sheet: Sheet, task: Task, checked: dict[str, Any]) -> pd.DataFrame:
    frame = sheet.frame
    table = {"participant": frame["participant"], "row": frame.index.to_numpy(), **checked}
    for name in frame.columns.drop("participant"):
        if task.vocabulary.name(name) != name or name in (*COUNTERS, "stimulus"):
            # The user's own columns must not pass for checked ones.
            reserved = name == "row" or task.is_checked(name)
            table[f"{name}_input" if reserved else name] = natural_type(frame[name])
    return pd.DataFrame(table, index=frame.index, copy=False).reset_index(drop=True)
