"""The steps from a sheet to one task's checked trials."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fitwm.limits import MAX_TRIALS_PER_PERSON
from fitwm.tables.cells import BLANKS_AND_NONE, Codes, distinct, natural_type
from fitwm.tables.columns import refuse_absent, rename
from fitwm.tables.edits import apply_options, meets, refuse_spreadsheet_errors
from fitwm.tables.levels import apply_value_labels, level_orders
from fitwm.tables.options import flag_of
from fitwm.tables.sheet import Sheet
from fitwm.tasks.contract import COUNTERS, Needs, Task
from fitwm.tasks.reading import participants
from fitwm.tasks.reading.duplicates import refuse_duplicates, refuse_shared_names
from fitwm.tasks.reading.fillers import leave_out_fillers, refuse_practice
from fitwm.tasks.reading.lists import answer_if_unanswered
from fitwm.tasks.reading.order import seen_order
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Reading, Trials
from fitwm.wording import listing, option


def check_sheet(
    sheet: Sheet, task: Task, options: Mapping[str, Any], may_be_list: bool = False
) -> Trials:
    """`options` are the task's own; those on rows and cells are the sheet's."""
    needs = _name_columns(sheet, task, options, may_be_list)
    _keep_trials(sheet, task, needs)
    parts = _account_of_parts(sheet)
    is_expanded = task.expand(sheet, options)
    person = _put_in_order(sheet, task)
    refuse_shared_names(sheet, person, bool(task.sequence))
    participants.refuse_reused_names(sheet, person, task.sequence)
    checked, how = task.check(sheet, person, options)
    if not sheet.problems and np.isnan(checked[task.outcome]).all():
        sheet.refuse("no trial has a response. Check the response column and --missing.")
    table, names = _table(sheet, task, checked)
    if is_expanded:
        table["row"] = np.argsort(np.argsort(table["row"].to_numpy(), kind="stable")) + 1
    else:
        right = checked[task.answer_key] if task.answer_key else None
        refuse_duplicates(sheet, person, task.contents(table), checked[task.outcome], right)
    sheet.raise_problems()
    usual = {column: order for column, order in task.orders.items() if column in table}
    orders = usual | dict(level_orders(sheet, {old: table[new] for old, new in names.items()}))
    sheet.raise_problems()
    reading = Reading(
        sheet.source,
        tuple(sheet.notes),
        tuple(sheet.left_out),
        parts,
        orders=tuple(orders.items()),
        named=tuple(new for old, new in names.items() if sheet.is_named(old)),
        **how,
    )
    return Trials(task.name, table, reading)


def _standard_columns(sheet: Sheet, task: Task) -> list[str]:
    return [column for column in sheet.frame if task.vocabulary.name(column) == column]


def _name_columns(sheet: Sheet, task: Task, options: Mapping[str, Any], may_be_list: bool) -> Needs:
    """Give the columns their standard names, apply the options, and refuse if any is lacking."""
    rename(sheet, task.vocabulary, participants.combine_columns(sheet, sheet.options.columns))
    known = _standard_columns(sheet, task)
    if "participant" not in sheet:
        participants.name_after_origins(sheet, known)
    if sheet.options.named_columns and not sheet.problems:
        _declare_blanks(sheet, task, options)
        apply_options(sheet)
    _declare_blanks(sheet, task, options)
    if may_be_list:
        answer_if_unanswered(sheet, task)
    needs = task.needs(sheet, options)
    absent = needs.absent if "participant" in sheet else ["`participant`", *needs.absent]
    if absent and not task.claim(set(known), options):
        absent = [f"the columns of a task ({listing(t.title for t in TASKS.values())})"]
    refuse_absent(sheet, absent)
    sheet.raise_problems()
    for name in (name for name in options if name not in task.options):
        sheet.refuse(f"{flag_of(name)} does not apply to {task.title}. Leave it out.")
    if set(known) != set(_standard_columns(sheet, task)):
        _declare_blanks(sheet, task, options)
    return needs


def _declare_blanks(sheet: Sheet, task: Task, options: Mapping[str, Any]) -> None:
    """`None` is no value in a standard column, unless that holds the user's own labels."""
    closed = [c for c in _standard_columns(sheet, task) if not re.fullmatch(task.labelled, c)]
    sheet.blanks = dict.fromkeys(closed, BLANKS_AND_NONE)
    sheet.blanks |= task.blanks(sheet, options)


def _keep_trials(sheet: Sheet, task: Task, needs: Needs) -> None:
    """Drop the rows that are not trials, and empty the answers of time-outs."""
    known = _standard_columns(sheet, task)
    participants.leave_out_totals(sheet)
    leave_out_fillers(sheet, needs, bool(task.sequence))
    if sheet.frame.empty:
        sheet.refuse("no row holds a trial with a stimulus and a response.")
        sheet.raise_problems()
    refuse_spreadsheet_errors(sheet, known)
    for condition in sheet.options.time_outs:
        late = meets(sheet, condition, "--time-outs")
        sheet.frame[needs.answer] = sheet.frame[needs.answer].mask(late)
        sheet.notes.append(f"{late.sum():,} time-outs by {option('--time-outs', condition)}.")
    for column in sheet.frame.columns.difference(known) if sheet.factors else ():
        apply_value_labels(sheet, column)
    refuse_practice(sheet, [c for c in known if c not in (*COUNTERS, task.sequence, "stimulus")])
    sheet.raise_problems()


def _account_of_parts(sheet: Sheet) -> tuple[tuple[str, int, int, str], ...]:
    used = np.bincount(sheet.part_of(sheet.frame.index), minlength=len(sheet.parts))
    return tuple((p.name, p.rows, int(used[k]), p.skipped) for k, p in enumerate(sheet.parts))


def _put_in_order(sheet: Sheet, task: Task) -> Codes:
    """Sort the sheet, and number its people in order of appearance."""
    person, names = participants.read_participants(sheet)
    participants.note_lookalikes(sheet, names)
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


def _table(
    sheet: Sheet, task: Task, checked: dict[str, Any]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The checked and the carried columns, and what each column of the sheet is called there."""
    frame, known = sheet.frame, _standard_columns(sheet, task)
    table = {"participant": frame["participant"], "row": frame.index.to_numpy(), **checked}
    names = {column: column for column in known if column in table}
    for column in frame:
        if column not in known or column in task.carried:
            # The user's own columns must not pass for checked ones.
            is_taken = column == "row" or task.is_checked(column)
            names[column] = f"{column}_input" if is_taken else column
            missing = [] if column in known else sheet.options.codes
            table[names[column]] = natural_type(frame[column], missing)
    return pd.DataFrame(table, index=frame.index, copy=False).reset_index(drop=True), names
