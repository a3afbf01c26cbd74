"""The columns that a checked table of category trials adds.

problem         text; a person's problems are contiguous, and each starts learning afresh
feature_<name>  a number, which is 0 or 1 if the feature has two values; or text, if it is nominal
category        the label's code (0, 1, ...), or NaN on a trial without feedback
response        likewise, or NaN on a time-out
instruction     optional: the <name> that the instructions in force point to, or missing
ideal_kp        optional: the answer of an ideal knowledge-partitioning strategy
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fitwm.limits import MAX_CATEGORIES


def feature_columns(table: pd.DataFrame) -> list[str]:
    return [column for column in table.columns if column.startswith("feature_")]


def options_of(category: np.ndarray, response: np.ndarray) -> np.ndarray:
    """The labels that one person's problem offers, in order of appearance: two at least."""
    seen = pd.unique(np.r_[category, response])
    seen = seen[~np.isnan(seen)]
    return pd.unique(np.r_[seen, 0.0, 1.0])[: max(len(seen), 2)]


def chance_level(problem: np.ndarray, category: ArrayLike, response: ArrayLike) -> np.ndarray:
    """For each trial, 1 over the number of labels in its problem. `problem` counts from 0."""
    seen = np.zeros((problem.max() + 1, MAX_CATEGORIES + 1), bool)
    for codes in category, response:
        seen[problem, np.nan_to_num(np.asarray(codes, float), nan=MAX_CATEGORIES).astype(int)] = (
            True
        )
    return 1 / np.maximum(seen[:, :-1].sum(axis=1), 2)[problem]
