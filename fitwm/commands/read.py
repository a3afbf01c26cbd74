"""`read`: any data as a DataFrame in the standard columns."""

from typing import Any

import pandas as pd

from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.registry import TASKS


def read(data: Any, **reading: Any) -> pd.DataFrame:
    """The checked trials, in their own labels and unit, to filter or add columns to and fit.

    The arguments are those of `check`.
    """
    trials = read_trials(data, **reading)
    return TASKS[trials.task].to_standard(trials)
