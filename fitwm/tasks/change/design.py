"""A change-detection experiment to simulate on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fitwm.errors import InputError, require_count
from fitwm.limits import MAX_SET_SIZE, MAX_TRIALS_PER_PERSON
from fitwm.tasks.change.checks import PROBES
from fitwm.wording import in_prose


def design(
    rng: np.random.Generator,
    *,
    set_sizes: int | Sequence[int] = (2, 4, 6, 8),
    n_trials: int = 240,
    probe: str = "single",
) -> pd.DataFrame:
    """One person's trials in random order. At each set size, half have a change."""
    sizes = np.atleast_1d(np.array(set_sizes, dtype=object)).tolist() or [None]
    for size in sizes:
        require_count("Each of set_sizes", size, most=MAX_SET_SIZE)
    require_count("n_trials", n_trials, least=2, most=MAX_TRIALS_PER_PERSON)
    if probe not in PROBES:
        raise InputError(f"probe must be {in_prose(PROBES, 'or')}, not {probe!r}.")
    size, change = np.divmod(rng.permutation(n_trials) % (2 * len(sizes)), 2)
    return pd.DataFrame(
        {"set_size": np.array(sizes)[size], "change": change.astype(float), "probe": probe}
    )
