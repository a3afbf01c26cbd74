"""Context sensitivity (CS) in the transfer tests of a knowledge-restructuring task.

CS is the mean difference in P(response) between the two contexts, over the positions where the
ideal knowledge-partitioning (KP) answer depends on context. It is signed so that ideal KP scores
1, and any strategy that ignores context scores 0.
"""

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.tasks.category.columns import feature_columns

SWITCH_THRESHOLD = 0.5  # Lloyd et al. (2017), Figure 4
TEST = ["participant", "problem", "test"]


def context_sensitivity(
    table: pd.DataFrame, *, outcome: str = "response", context: str | None = None
) -> pd.DataFrame:
    """One row per person and test of a checked table that has `ideal_kp`.

    A test is a run of trials without feedback under one instruction. `outcome` is the column of
    responses, or of a model's P(response is 1). `context` names the context feature: by default
    `context`, or else the only binary feature.

    `change` is CS minus that of the test before. Where the instruction changed in between to or
    from the context feature, `shift` is the change in the instructed direction, and `switched`
    is 1 if it is above 0.5. `condition` is the first test's strategy, KP-first or CI-first.
    """
    feature = _context_feature(table, context)
    transfer = _number_tests(table)
    place = [column for column in feature_columns(table) if column != feature]
    cells = transfer.groupby([*TEST, *place, feature])[[outcome, "ideal_kp"]].mean()
    cells = cells.unstack(feature).reindex(
        columns=pd.MultiIndex.from_product([[outcome, "ideal_kp"], [0, 1]])
    )
    direction = cells["ideal_kp", 0] - cells["ideal_kp", 1]
    signed = ((cells[outcome, 0] - cells[outcome, 1]) * direction).where(direction.abs() == 1)

    tests = transfer.groupby(TEST, sort=False)[["instruction"]].first()
    tests = tests.join(signed.groupby(TEST).agg(n_positions="count", cs="mean")).reset_index()
    told_kp = (tests["instruction"] == feature.removeprefix("feature_")).astype(float)
    told_kp = told_kp.where(tests["instruction"].notna())
    learner = [tests["participant"], tests["problem"]]
    first = told_kp.groupby(learner).transform("first", skipna=False)
    tests.insert(2, "condition", first.map({1.0: "KP-first", 0.0: "CI-first"}))
    tests["change"] = tests["cs"].groupby(learner).diff()
    tests["shift"] = tests["change"] * told_kp.groupby(learner).diff().replace(0, np.nan)
    tests["switched"] = (tests["shift"] > SWITCH_THRESHOLD + 1e-9).astype(float)
    tests["switched"] = tests["switched"].where(tests["shift"].notna())
    return tests


def summarise_sensitivity(tests: pd.DataFrame) -> pd.DataFrame:
    """Means over people with standard errors, by source (if any), condition and test."""
    keys = [key for key in ("source", "condition", "test") if key in tests]
    summary = tests.groupby(keys, sort=False, dropna=False).agg(
        n=("cs", "count"),
        cs=("cs", "mean"),
        cs_se=("cs", "sem"),
        shift=("shift", "mean"),
        shift_se=("shift", "sem"),
        p_switch=("switched", "mean"),
        p_switch_se=("switched", "sem"),
    )
    return summary.reset_index()


def _context_feature(table: pd.DataFrame, context: str | None) -> str:
    if (
        not {"ideal_kp", "category"} <= set(table)
        or table.loc[table["category"].isna(), "ideal_kp"].isna().all()
    ):
        raise InputError(
            "Context sensitivity needs transfer trials (an empty `category`) and a column "
            "`ideal_kp` with the answer of an ideal knowledge-partitioning strategy to each."
        )
    if table["category"].max() > 1:
        raise InputError("Context sensitivity is defined for two categories.")
    binary = [column for column in feature_columns(table) if table[column].isin([0, 1]).all()]
    named = f"feature_{(context or 'context').removeprefix('feature_')}"
    if named in binary:
        return named
    if context is None and len(binary) == 1:
        return binary[0]
    names = ", ".join(column.removeprefix("feature_") for column in binary) or "none"
    raise InputError(f"Name the context feature with --context. Features with two values: {names}.")


def _number_tests(table: pd.DataFrame) -> pd.DataFrame:
    """The trials without feedback, with their test's number within its problem."""
    if "instruction" not in table:
        table = table.assign(instruction=None)
    is_transfer = table["category"].isna()
    state = table[["participant", "problem", "instruction"]].astype(object).fillna("")
    starts = is_transfer & (
        state.ne(state.shift()).any(axis=1) | ~is_transfer.shift(fill_value=False)
    )
    test = starts.groupby([table["participant"], table["problem"]]).cumsum()
    return table.assign(test=test)[is_transfer]
