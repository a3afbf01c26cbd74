"""Rule-based and information-integration structures, as in Ashby and Maddox (2005).

Two categories are long, thin normal clouds in a plane. In the first, one feature tells them apart.
The second is the same turned by 45 degrees, so that no rule on one feature does well.
"""

import numpy as np
import pandas as pd

from fitwm.errors import require_count
from fitwm.limits import MAX_TRIALS_PER_PROBLEM

BLOCK_LENGTH = 50
# On features that run from about 0 to 100. The best boundary is right 99% of the time.
CENTRE, SEPARATION, ACROSS_SD, ALONG_SD = 50.0, 20.0, 4.0, 16.0


def rule_based(rng: np.random.Generator, *, blocks: int = 8) -> pd.DataFrame:
    return _turned(rng, blocks, 0.0)


def information_integration(rng: np.random.Generator, *, blocks: int = 8) -> pd.DataFrame:
    return _turned(rng, blocks, np.pi / 4)


def _turned(rng: np.random.Generator, blocks: int, angle: float) -> pd.DataFrame:
    require_count("blocks", blocks, most=MAX_TRIALS_PER_PROBLEM // BLOCK_LENGTH)
    category = rng.permuted(np.tile(np.arange(BLOCK_LENGTH) % 2, (blocks, 1)), axis=1).ravel()
    across = rng.normal((category - 0.5) * SEPARATION, ACROSS_SD)
    point = (across + 1j * rng.normal(0, ALONG_SD, len(category))) * np.exp(1j * angle)
    block, trial = np.divmod(np.arange(len(category)), BLOCK_LENGTH)
    return pd.DataFrame(
        {
            "problem": "1",
            "block": block + 1,
            "trial": trial + 1,
            "feature_x": (CENTRE + point.real).round(2),
            "feature_y": (CENTRE + point.imag).round(2),
            "category": category.astype(float),
        }
    )
