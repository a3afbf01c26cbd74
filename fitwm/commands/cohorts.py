"""What `simulate` and `recover` share: the trials to answer, and the people who answer them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from fitwm import tasks
from fitwm.data.read import read_trials
from fitwm.data.trials import OUTCOME, Reading, Task, Trials
from fitwm.errors import InputError
from fitwm.fitting.simulation import TRUE, stream
from fitwm.fitting.specification import Specification
from fitwm.limits import MAX_ROWS
from fitwm.models.contract import Bounds

READING_OPTIONS = ("columns", "missing", "unit", "period", "non_targets", "encoding", "responses")
# These describe the real responses, which a simulation replaces.
_ABOUT_RESPONSES = (
    "p_response",
    "correct",
    "accuracy",
    "acc",
    "rt",
    "response_time",
    "reaction_time",
)


def require_count(flag: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{flag} must be a whole number, {least} or more, not {value!r}.")


def trials_to_answer(
    task: str | None,
    like: Any,
    n: int | None,
    default_n: int,
    seed: int,
    options: Mapping[str, Any],
) -> Trials:
    """`n` people's trials, from a built-in task or from data. Their outcomes mean nothing."""
    if (task is None) == (like is None):
        raise InputError(f"Give either --task ({', '.join(tasks.TASKS)}) or --like DATA.")
    require_count("--seed", seed, least=0)
    if n is not None:
        require_count("--n", n)
    design = {**(options.get("design") or {}), **options}
    design.pop("design", None)
    if task is not None:
        return _from_task(task, n or default_n, seed, design)
    if unused := [name for name in design if name not in READING_OPTIONS]:
        raise InputError(f"--like keeps the trials as they are, so {unused[0]} does not apply.")
    return _from_data(read_trials(like, **{k: options[k] for k in design if k in options}), n)


def _from_task(task: str, n: int, seed: int, design: Mapping[str, Any]) -> Trials:
    kind: Task = "colour" if task == "colour" else "category"

    def person(number: int) -> pd.DataFrame:
        balanced = {"condition": ("CI-first", "KP-first")[number % 2]} if task == "kr" else {}
        return tasks.design(task, stream(seed, "design", number), **(balanced | dict(design)))

    _require_size(n * len(person(0)))
    source = f"simulated {task} task"
    if task == "kr":
        source += ", on a reconstruction of the unpublished stimuli"
    table = _numbered([person(number) for number in range(n)])
    return Trials(kind, table.assign(**{OUTCOME[kind]: 0.0}), Reading(source))


def _from_data(trials: Trials, n: int | None) -> Trials:
    stale = [c for c in trials.table if c.startswith(TRUE) or c.lower() in _ABOUT_RESPONSES]
    table = trials.table.drop(columns=stale)
    if n is not None:
        people = [part for _, part in table.groupby("participant", sort=False)]
        _require_size(n * len(table) // len(people))
        table = _numbered([part for part, _ in zip(cycle(people), range(n), strict=False)])
    source = "simulated responses to given trials"
    if "stimuli" in table and (table["stimuli"] == "reconstruction").any():
        source += ", on a reconstruction of the unpublished stimuli"
    reading = replace(trials.reading, source=source, notes=(), left_out=())
    return Trials(trials.task, table, reading)


def _require_size(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise InputError(f"That is {n_rows:,} trials, and the limit is {MAX_ROWS:,}. Lower --n.")


def _numbered(people: Sequence[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(people, ignore_index=True).drop(
        columns=["participant", "row"], errors="ignore"
    )
    names = [f"sim{number:03}" for number in range(1, len(people) + 1)]
    table.insert(0, "participant", np.repeat(names, [len(person) for person in people]))
    table.insert(1, "row", np.arange(1, len(table) + 1))
    return table


def given_ranges(spec: Specification, params: Mapping[str, Any]) -> dict[str, Bounds]:
    """The parameters for which the user gave a range, with their checked bounds."""
    return {p.name: p.bounds for p in spec.free if p.name in params and p.bounds}
