"""The 5-4 structure of Medin and Schaffer (1978): nine training items, and seven new ones."""

import numpy as np
import pandas as pd

from fitwm.errors import require_count
from fitwm.limits import MAX_TRIALS_PER_PROBLEM

ITEMS = {
    **{"A1": "1110", "A2": "1010", "A3": "1011", "A4": "1101", "A5": "0111"},
    **{"B1": "1100", "B2": "0110", "B3": "0001", "B4": "0000"},
    **{
        "T1": "1001",
        "T2": "1000",
        "T3": "1111",
        "T4": "0010",
        "T5": "0101",
        "T6": "0011",
        "T7": "0100",
    },
}
N_TRAINED = 9


def design(rng: np.random.Generator, *, blocks: int = 16, transfer_blocks: int = 3) -> pd.DataFrame:
    """Blocks of the nine with feedback, and then blocks of all sixteen without."""
    require_count("blocks", blocks, most=MAX_TRIALS_PER_PROBLEM // 2 // N_TRAINED)
    require_count("transfer_blocks", transfer_blocks, 0, MAX_TRIALS_PER_PROBLEM // 2 // len(ITEMS))
    sizes = [N_TRAINED] * blocks + [len(ITEMS)] * transfer_blocks
    shown = np.concatenate([rng.permutation(size) for size in sizes])
    block = np.repeat(np.arange(1, len(sizes) + 1), sizes)
    features = np.array([list(code) for code in ITEMS.values()], float)[shown]
    return pd.DataFrame(
        {
            "problem": "1",
            "phase": np.where(block > blocks, "transfer", "training"),
            "block": block,
            "trial": np.concatenate([np.arange(1, size + 1) for size in sizes]),
            **{f"feature_{k + 1}": values for k, values in enumerate(features.T)},
            "category": np.where(block > blocks, np.nan, shown >= 5),
        }
    )
