"""Whole problems: their order from person to person, and how many there are."""

import numpy as np
import pandas as pd

from fitwm.tasks.category.columns import feature_columns

MANY_PROBLEMS = 8  # beyond this, they are repeats of one kind and not conditions


def counterbalanced(table: pd.DataFrame, number: int) -> pd.DataFrame:
    """For person `number`, from 0: the problems follow a row of a balanced Latin square.

    Alternate people have the two labels swapped, and numbered features take each other's roles in
    turn. Both skip a step now and then, so that neither goes with one order of the problems.
    """
    problems = list(table.groupby("problem", sort=False).indices.values())
    order, period = _williams_row(len(problems), number), np.lcm(len(problems), 2)
    table = table.iloc[np.concatenate([problems[k] for k in order])].reset_index(drop=True)
    if (number + number // period) % 2:
        table = table.assign(**{c: 1 - table[c] for c in ("category", "ideal_kp") if c in table})
    names = [name for name in feature_columns(table) if name.removeprefix("feature_").isdigit()]
    turn = number // 2 + number // (2 * period)
    moved = dict(zip(names, np.roll(names, turn).tolist(), strict=True))
    return table.rename(columns=moved)[table.columns]


def _williams_row(n: int, number: int) -> np.ndarray:
    """Over n rows, or 2n if n is odd, each item has every place and follows every other."""
    steps = np.arange(n)
    row = (np.where(steps % 2, (steps + 1) // 2, -(steps // 2)) + number) % n
    return row[::-1] if n % 2 and number // n % 2 else row


def whole_problems(table: pd.DataFrame, n_trials: int) -> pd.DataFrame:
    """The first problems, or all of them and some again, to about this many trials."""
    problems = list(table.groupby("problem", sort=False).indices.values())
    n = max(round(n_trials * len(problems) / len(table)), 1)
    chosen = [problems[k % len(problems)] for k in range(n)]
    numbers = np.repeat(np.arange(1, n + 1), list(map(len, chosen)))
    return table.iloc[np.concatenate(chosen)].assign(problem=numbers.astype(str))
