"""The columns that a checked table of category trials adds.

problem         text; a person's problems are contiguous, and each starts learning afresh
feature_<name>  a number, which is 0 or 1 if the feature has two values in the whole data
category        the label's code (0, 1, ...), or NaN on a trial without feedback
response        likewise, or NaN on a time-out
instruction     optional: the <name> that the instructions in force point to, or missing
ideal_kp        optional: the answer of an ideal knowledge-partitioning strategy
"""

import pandas as pd


def feature_columns(table: pd.DataFrame) -> list[str]:
    return [column for column in table.columns if column.startswith("feature_")]
