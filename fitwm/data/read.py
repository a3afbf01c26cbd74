"""Any source of trials, read and checked."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fitwm.data import named
from fitwm.data.category import read_category
from fitwm.data.cells import natural_type
from fitwm.data.colour import read_colour
from fitwm.data.columns import detect_task, refuse_absent, rename
from fitwm.data.fillers import adopt_psychopy_keys, leave_out_fillers
from fitwm.data.non_targets import READINGS
from fitwm.data.order import seen_order
from fitwm.data.participants import leave_out_totals, note_lookalikes, read_participants
from fitwm.data.scores import read_scores
from fitwm.data.sheet import Sheet
from fitwm.data.sources import Codes, Source, load_sheet
from fitwm.data.trials import OUTCOME, Reading, Task, Trials, feature_columns, numbered_columns
from fitwm.errors import InputError
from fitwm.limits import MAX_TRIALS_PER_PERSON

CHOICES = {"unit": ("degrees", "radians"), "period": (180, 360), "non-targets": tuple(READINGS)}


def read_trials(
    source: Source | Trials,
    *,
    columns: Mapping[str, str] | None = None,
    missing: Codes = (),
    unit: Any = None,
    period: int | None = None,
    non_targets: str | None = None,
    encoding: str | None = None,
    responses: Mapping[Any, Any] | None = None,
) -> Trials:
    """Read a file, folder, glob, named data set or DataFrame, or raise `InputError`.

    columns      {standard name: the source's name}, for headers that are not recognised
    missing      codes that mean no value, such as 999
    unit         degrees or radians; detected if not given
    period       360, or 180 for orientations
    non_targets  absolute, relative or from-response
    encoding     of a text file, if it is not UTF-8
    responses    {response code: category label}
    """
    if isinstance(source, Trials):
        return source
    _check_choices(unit, period, non_targets)
    for name, pairs in {"columns": columns, "responses": responses}.items():
        if pairs and not isinstance(pairs, Mapping):
            raise InputError(f"{name} must be a dict, not {pairs!r}.")
    if named.is_named(source):
        return _read_named(str(source))
    sheet = load_sheet(source, ("category", "colour"), columns or {}, missing, encoding)
    return _check(sheet, columns or {}, unit, period, non_targets, responses or {})


def _check_choices(*given: object) -> None:
    problems = [
        f"--{option} must be {' or '.join(map(str, allowed))}, not {value!r}."
        for (option, allowed), value in zip(CHOICES.items(), given, strict=True)
        if value is not None and value not in allowed
    ]
    if problems:
        raise InputError(*problems)


def _read_named(name: str) -> Trials:
    dataset = named.DATASETS[name]
    frame = named.load_trials(name)
    sheet = Sheet(frame, name, notes=list(dataset.notes))
    if "left_out" in sheet:
        for reason in sheet.frame["left_out"].dropna().unique():
            sheet.leave_out((sheet.frame["left_out"] == reason).to_numpy(), reason)
        sheet.frame = sheet.frame.drop(columns="left_out")
    trials = _check(sheet, {}, None, dataset.period, dataset.non_targets, {})
    return replace(
        trials,
        reading=replace(trials.reading, citation=dataset.citation),
        scores=read_scores(name) if dataset.scores else None,
    )


def _check(
    sheet: Sheet,
    mapping: Mapping[str, str],
    unit: Any,
    period: int | None,
    non_targets: str | None,
    responses: Mapping[Any, Any],
) -> Trials:
    task = _keep_trials(sheet, mapping)
    person = _put_in_order(sheet, task)
    how: dict[str, Any]
    if task == "category":
        checked, labels = read_category(sheet, person, responses)
        how = {"labels": labels}
    else:
        checked, scale = read_colour(sheet, unit, period, non_targets)
        how = {"unit": scale.unit, "period": scale.period}
    if not sheet.problems and np.isnan(checked[OUTCOME[task]]).all():
        sheet.refuse("no trial has a response. Check the response column and --missing.")
    sheet.raise_problems()
    reading = Reading(sheet.source, tuple(sheet.notes), tuple(sheet.left_out), **how)
    return Trials(task, _table(sheet, checked), reading)


def _keep_trials(sheet: Sheet, mapping: Mapping[str, str]) -> Task:
    """Name the columns and drop the rows that are not trials."""
    task = detect_task(sheet, mapping)
    rename(sheet, task or "colour", mapping)
    absent = [] if "participant" in sheet else ["`participant`"]
    if task == "category":
        stimulus = feature_columns(sheet.frame)
        if not stimulus and "stimulus" not in sheet:
            absent.append("`feature_<name>` (or `stimulus` codes such as 010)")
        if "category" in sheet:
            stimulus.append("category")
        else:
            absent.append("`category`")
        adopt_psychopy_keys(sheet, stimulus)
        outcome = "response" if "response" in sheet else "correct"
        absent += [] if outcome in sheet else ["`response` (or `correct`)"]
    else:
        stimulus = [name for name in ("target", "set_size") if name in sheet]
        stimulus += numbered_columns(sheet.frame, "non_target")
        lacking = [f"`{name}`" for name in ("target", "response") if name not in sheet]
        outcome = "error" if lacking else "response"
        if outcome not in sheet:
            absent.append(f"{' and '.join(lacking)} (or `error`)")
            if task is None:
                absent[-1] += " for colour data, or `feature_<name>` and `category` for categories"
    refuse_absent(sheet, absent)
    if absent or task is None:
        raise InputError(*sheet.problems)
    leave_out_totals(sheet)
    leave_out_fillers(sheet, stimulus, outcome)
    if sheet.frame.empty:
        sheet.refuse("no row holds a trial with a stimulus and a response.")
        sheet.raise_problems()
    return task


def _put_in_order(sheet: Sheet, task: Task) -> np.ndarray:
    """Sort the sheet, and number its people in order of appearance."""
    sheet.frame["participant"] = read_participants(sheet)
    person, names = pd.factorize(sheet.frame["participant"])
    note_lookalikes(sheet, names)
    sheet.refuse_cells(
        "participant",
        (np.bincount(person) > MAX_TRIALS_PER_PERSON)[person],
        f"has someone with more than the limit of {MAX_TRIALS_PER_PERSON:,} trials",
        "Check that this column tells people apart.",
    )
    has_problems = task == "category" and "problem" in sheet
    problem = pd.factorize(sheet.text("problem"))[0] if has_problems else None
    order = seen_order(sheet, person, problem)
    if (np.diff(order) != 1).any():
        sheet.frame = sheet.frame.iloc[order]
    return person[order]


def _table(sheet: Sheet, checked: dict[str, Any]) -> pd.DataFrame:
    frame = sheet.frame
    table = {"participant": frame["participant"], "row": frame.index.to_numpy(), **checked}
    for name in frame.columns:
        # The user's own columns must not pass for checked ones.
        reserved = re.fullmatch(r"row|(offset|distance)_\d+", name)
        if reserved or (name not in table and not name.startswith("feature_")):
            table[f"{name}_input" if reserved else name] = natural_type(frame[name])
    return pd.DataFrame(table, index=frame.index).reset_index(drop=True)
