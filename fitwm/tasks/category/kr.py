"""Knowledge restructuring (KR), on reconstructed stimuli.

The stimuli of Sewell & Lewandowsky (2012) are not public. Those in `kr_reconstruction.csv` are
invented to fit the description in Lloyd et al. (2017), and every table made from them says so.

Training can be mastered by first splitting on bar position (context-insensitive, CI) or on
context (knowledge partitioning, KP). The two strategies part only on the transfer stimuli.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from fitwm.errors import InputError, require_count
from fitwm.limits import MAX_TRIALS_PER_PROBLEM

# The feature that the instructions point to at first, and after the change.
INSTRUCTIONS = {"CI-first": ("bar_position", "context"), "KP-first": ("context", "bar_position")}
FEATURES = ("bar_position", "height", "context")
CODES = {"A": 0.0, "B": 1.0}


@cache
def _stimuli() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("kr_reconstruction.csv"))


def design(
    rng: np.random.Generator, *, condition: str | None = None, blocks: int = 6
) -> pd.DataFrame:
    """Training, transfer test 1, a change of instruction, and transfer test 2.

    Without a `condition`, it is CI-first or KP-first at random. `test` is empty in training.
    """
    asked = rng.choice(list(INSTRUCTIONS)) if condition is None else condition
    chosen = next((name for name in INSTRUCTIONS if name.lower() == str(asked).lower()), None)
    if chosen is None:
        raise InputError(f"condition must be CI-first or KP-first, not {condition!r}.")
    stimuli = _stimuli()
    training, transfer = (np.flatnonzero(stimuli["set"] == name) for name in ("train", "transfer"))
    require_count(
        "blocks", blocks, most=(MAX_TRIALS_PER_PROBLEM - 2 * len(transfer)) // len(training)
    )
    orders = [rng.permutation(rows) for rows in [training] * blocks + [transfer] * 2]
    shown = stimuli.iloc[np.concatenate(orders)].reset_index(drop=True)
    block = np.repeat(np.arange(1, blocks + 3), [len(order) for order in orders])
    first, second = INSTRUCTIONS[chosen]
    return pd.DataFrame(
        {
            "problem": "1",
            "condition": chosen,
            "stimuli": "reconstruction",
            "phase": np.where(block > blocks, "transfer", "training"),
            "test": np.where(block > blocks, block - blocks, np.nan),
            "block": block,
            "trial": np.concatenate([np.arange(1, len(order) + 1) for order in orders]),
            "instruction": np.where(block == blocks + 2, second, first),
            **{f"feature_{name}": shown[name].astype(float) for name in FEATURES},
            "category": shown["category"].map(CODES),
            "ideal_kp": shown["ideal_kp"].map(CODES),
        }
    )
