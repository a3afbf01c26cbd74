"""Reasons to read a person's estimates with care."""

import numpy as np
import pandas as pd

from fitwm.data.trials import OUTCOME, Task
from fitwm.fitting.profile import CapacityEstimate

ABOVE_CHANCE_Z = 2.326  # one-sided p = .01
NOISY_SE = 1.0


def response_flags(table: pd.DataFrame, task: Task) -> list[str]:
    """Model-free: accuracy against a coin, or the errors' V test against a uniform guess."""
    outcome = table[OUTCOME[task]].to_numpy(float)
    if task == "category":
        flags = ["constant_response"] if np.nanmin(outcome) == np.nanmax(outcome) else []
        evidence = 1 - 2 * np.abs(outcome - table["category"].to_numpy(float))
    else:
        flags, evidence = [], np.sqrt(2) * np.cos(outcome)
    evidence = evidence[~np.isnan(evidence)]
    if len(evidence) and evidence.sum() < ABOVE_CHANCE_Z * np.sqrt(len(evidence)):
        flags.append("at_chance")
    return flags


def capacity_flags(
    name: str, best: float, estimate: CapacityEstimate, ladder: tuple[int, ...]
) -> list[str]:
    flags = [f"at_bound:{name}"] if best in (ladder[0], ladder[-1]) else []
    if estimate.high == ladder[-1]:
        flags.append("flat_profile" if estimate.low == ladder[0] else "lower_bound_only")
    return flags
