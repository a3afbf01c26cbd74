"""The six problems of Shepard, Hovland & Jenkins (1961).

Eight stimuli on three binary features are split four and four. Type I needs one feature, Type II
two, Types III-V a rule with exceptions, and Type VI is parity.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fitwm.errors import InputError, require_count
from fitwm.limits import MAX_TRIALS_PER_PROBLEM

STIMULI = (np.arange(8)[:, None] >> np.array([2, 1, 0])) & 1
# The category of the stimuli 000, 001, ..., 111 in each type.
CATEGORIES = {
    1: (0, 0, 0, 0, 1, 1, 1, 1),
    2: (0, 0, 1, 1, 1, 1, 0, 0),
    3: (0, 0, 0, 1, 1, 0, 1, 1),
    4: (0, 0, 0, 1, 0, 1, 1, 1),
    5: (0, 0, 0, 1, 1, 1, 1, 0),
    6: (0, 1, 1, 0, 1, 0, 0, 1),
}
BLOCK_LENGTH = 16


def design(
    rng: np.random.Generator, *, types: int | Sequence[int] = (1, 2, 3, 4, 5, 6), blocks: int = 12
) -> pd.DataFrame:
    """One problem of each type. A block shows the eight stimuli in random order, twice over."""
    chosen = list(np.atleast_1d(np.array(types, dtype=object)))
    if not chosen or len({str(kind) for kind in chosen} & set("123456")) != len(chosen):
        raise InputError(f"types must be different numbers from 1 to 6, not {types!r}.")
    require_count("blocks", blocks, most=MAX_TRIALS_PER_PROBLEM // BLOCK_LENGTH)
    shown = rng.permuted(np.tile(np.arange(8), (2 * blocks * len(chosen), 1)), axis=1).ravel()
    problem, position = np.divmod(np.arange(len(shown)), blocks * BLOCK_LENGTH)
    kind = np.array(chosen, dtype=int)[problem]
    return pd.DataFrame(
        {
            "problem": kind.astype(str),
            "type": kind,
            "block": position // BLOCK_LENGTH + 1,
            "trial": position % BLOCK_LENGTH + 1,
            **{f"feature_{k + 1}": STIMULI[shown, k].astype(float) for k in range(3)},
            "category": np.array(list(CATEGORIES.values()), dtype=float)[kind - 1, shown],
        }
    )
