"""`read`: any data as a DataFrame in the standard columns."""

from typing import Any

import pandas as pd

from fitwm.errors import InputError
from fitwm.tables.cells import is_numeric
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.registry import TASKS


def read(data: Any, **reading: Any) -> pd.DataFrame:
    """The checked trials, in their own labels and unit, to filter or add columns to and fit.

    The arguments are those of `check`, less `keep`. A factor whose levels have a stated or
    declared order is an ordered Categorical, so that a fit of the table keeps that order.
    """
    if reading.get("keep"):
        raise InputError(
            "`read` keeps every column. Give `keep` to `fit`, which stores the results."
        )
    trials = read_trials(data, **reading)
    task = TASKS[trials.task]
    table = task.to_standard(trials)
    for column, order in trials.reading.orders:
        if column not in table or order == task.orders.get(column):
            continue
        levels = trials.levels(column)
        if not is_numeric(table[column]) or levels != sorted(levels):
            spelled = dict(zip(trials.table[column], table[column], strict=True))
            table[column] = pd.Categorical(table[column], [spelled[v] for v in levels], True)
    return table
