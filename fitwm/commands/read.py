"""`read`: any data as a DataFrame in the standard columns."""

from typing import Any

import pandas as pd

from fitwm.data.read import read_trials
from fitwm.data.standard import to_standard


def read(data: Any, **reading: Any) -> pd.DataFrame:
    """The checked trials, in their own labels and unit, to filter or add columns to and fit.

    The arguments are those of `check`.
    """
    return to_standard(read_trials(data, **reading))
