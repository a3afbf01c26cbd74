"""Any source of trials, read and checked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.tables.cells import plain
from fitwm.tables.options import TABLE_OPTIONS, TableOptions, flag_of
from fitwm.tables.sources import Source, Wanted, load_sheet, sheet_of
from fitwm.tasks.contract import Task
from fitwm.tasks.reading import named
from fitwm.tasks.reading.scores import attach_scores, scores_beside, with_scores
from fitwm.tasks.reading.steps import check_sheet
from fitwm.tasks.registry import DATASETS, TASKS
from fitwm.tasks.trials import Trials
from fitwm.typed import as_list, split_commas

TASK_OPTIONS = tuple(dict.fromkeys(name for task in TASKS.values() for name in task.options))
READING_OPTIONS = (*TABLE_OPTIONS, *TASK_OPTIONS)
ACCEPTABLE = sorted(
    {"duplicates", "practice", "screens", "sessions", "people", "codes"}.union(
        *(task.acceptable for task in TASKS.values())
    )
)


def read_trials(
    source: Source | Trials,
    scores: Source | None = None,
    may_be_list: bool = False,
    /,
    **given: Any,
) -> Trials:
    """Read a file, folder, glob, named data set or DataFrame. `fitwm.check` lists the options.

    With `scores`, an option about a column goes to each of the two tables that has the column.
    If it `may_be_list` and has no responses, it is given some that mean nothing.
    """
    if unknown := [name for name in given if name not in READING_OPTIONS]:
        raise InputError(f"There is no option {unknown[0]!r}. See `help(fitwm.check)`.")
    given = {name: value for name, value in given.items() if _is_given(value)}
    options = TableOptions.of(**{k: v for k, v in given.items() if k in TABLE_OPTIONS})
    own = {name: value for name, value in given.items() if name in TASK_OPTIONS}
    if unknown := [kind for kind in options.accept if kind not in ACCEPTABLE]:
        raise InputError(f"--accept takes {', '.join(ACCEPTABLE)}, not {unknown[0]!r}.")
    if own.get("other_keys", "missing") != "missing":
        raise InputError(f"--other-keys must be missing, not {own['other_keys']!r}.")
    if isinstance(source, Trials):
        if scores is None and given:
            raise InputError(
                f"These trials are read already, so {flag_of(min(given))} is too late."
            )
        return source if scores is None else with_scores(source, scores, **given)
    if scores is None and named.is_named(source) and DATASETS[str(source)][1].scores:
        scores = source
    if scores is not None:
        people = scores_beside(scores, options)
        trials = _read(source, replace(options, shared_with=people.headers), own)
        return attach_scores(trials, people)
    if "stimuli" in own:  # that table shares the encoding
        options = replace(options, shared_with=frozenset())
    return _read(source, options, own, may_be_list)


def _is_given(value: Any) -> bool:
    return isinstance(value, pd.DataFrame) or (value is not False and bool(as_list(value)))


def _read(
    source: Source, options: TableOptions, own: Mapping[str, Any], may_be_list: bool = False
) -> Trials:
    if named.is_named(source):
        return _read_named(str(source), options, own)
    mapping = {ours: {plain(theirs)} for ours, theirs in options.columns.items()}
    if "participant" in mapping:
        mapping["participant"] |= set(map(plain, split_commas(options.columns["participant"])))
    mapped = set().union(*mapping.values())

    def is_name(cell: str) -> bool:
        return plain(cell) in mapped or any(t.vocabulary.name(cell) for t in TASKS.values())

    def suffices(headers: Sequence[str]) -> bool:
        stated = [ours for ours, theirs in mapping.items() if theirs & set(map(plain, headers))]
        stated += ["correct"] if may_be_list else []
        return _holds_trials([*headers, *stated, *options.constant, *options.file_name_fields], own)

    sheet = load_sheet(source, Wanted(is_name, suffices), options)
    ignored = set(map(plain, options.ignore)) | mapped
    headers = [header for header in sheet.frame.columns if plain(header) not in ignored]
    return check_sheet(
        sheet, _likeliest_task([*headers, *options.columns], own)[1], own, may_be_list
    )


def _holds_trials(headers: Sequence[str], options: Mapping[str, Any]) -> bool:
    strength, task = _likeliest_task(headers, options)
    names = {task.vocabulary.name(header) for header in headers}
    answers = {"response", "correct", "count", task.outcome}
    return bool(strength and (names & answers or any(".keys" in header for header in headers)))


def _likeliest_task(headers: Iterable[str], options: Mapping[str, Any]) -> tuple[int, Task]:
    claims = [
        (task.claim({task.vocabulary.name(header) or "" for header in headers}, options), task)
        for task in TASKS.values()
    ]
    return max(claims, key=lambda claim: claim[0])


def _read_named(name: str, options: TableOptions, own: Mapping[str, Any]) -> Trials:
    """Its layout is known and vouched for, so only the options on rows and cells apply."""
    task, dataset = DATASETS[name]
    for option, value in own.items():
        if option not in dataset.options or value != dataset.options[option]:
            raise InputError(f"{name}: its layout is known, so leave out {flag_of(option)}.")
    sheet = sheet_of(named.load_trials(name), name, replace(options, accept=tuple(ACCEPTABLE)))
    sheet.notes += dataset.notes
    if "left_out" in sheet:
        for reason in filter(None, sheet.text("left_out").unique()):
            sheet.leave_out(np.asarray(sheet.text("left_out") == reason), reason)
        sheet.frame = sheet.frame.drop(columns="left_out")
    trials = check_sheet(sheet, task, dataset.options)
    return replace(trials, reading=replace(trials.reading, citation=dataset.citation))
