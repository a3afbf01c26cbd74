"""A person's category trials as arrays, one set for each learning problem."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.models.contract import Floats
from fitwm.tasks.category.columns import feature_columns

ABSENT = -1  # no feedback, no response, or no instruction


class Problem(NamedTuple):
    """`stimuli` holds the distinct stimuli; the last four fields have one entry a trial."""

    stimuli: Floats  # stimulus x feature, each feature rescaled to 0-1
    binary: NDArray[np.bool_]  # for each feature
    stimulus: NDArray[np.int64]  # row of `stimuli`
    label: NDArray[np.int64]
    response: NDArray[np.int64]
    instruction: NDArray[np.int64]  # the feature pointed to


def prepare(table: pd.DataFrame) -> list[Problem]:
    """The table's problems in order, so that their trials laid end to end are its rows."""
    return [_problem(rows) for _, rows in table.groupby("problem", sort=False)]


def _problem(rows: pd.DataFrame) -> Problem:
    names = [name for name in feature_columns(rows) if rows[name].nunique() > 1]
    features = rows[names].to_numpy(dtype=float)
    features = (features - features.min(axis=0)) / np.ptp(features, axis=0)
    binary = np.asarray(np.isin(features, (0, 1)).all(axis=0))
    # Code the first stimulus as 0, so that recoding leaves even the random draws unchanged.
    features[:, binary] = features[:, binary] != features[0, binary]
    stimuli, stimulus = np.unique(features, axis=0, return_inverse=True)
    instruction = np.full(len(rows), ABSENT)
    if "instruction" in rows:
        for index, name in enumerate(names):
            instruction[rows["instruction"].isin([name.removeprefix("feature_")])] = index
    return Problem(
        np.ascontiguousarray(stimuli),
        binary,
        stimulus.ravel(),
        _codes(rows["category"]),
        _codes(rows["response"]) if "response" in rows else np.full(len(rows), ABSENT),
        instruction,
    )


def _codes(column: pd.Series) -> NDArray[np.int64]:
    return np.nan_to_num(column.to_numpy(dtype=float), nan=ABSENT).astype(np.int64)
