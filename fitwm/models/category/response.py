"""From a belief about the label to a response.

P(A) = lapse / 2 + (1 - lapse) p^g / (p^g + (1 - p)^g), with g = `determinism`. The paper's
probability matching is g = 1 and no lapse.
"""

import numpy as np

from fitwm.models.compiled import step
from fitwm.models.contract import Parameter

DETERMINISM = Parameter(
    "determinism",
    "1 matches the believed probability; larger values maximise",
    1.0,
    (0.1, 2000.0),
    limits=(0.0, 1e4),
    usual=(1.0, 5.0),
    log=True,
    per_trial=True,
    # A larger leaf prior keeps beliefs nearer 1/2, which determinism must then undo.
    typical=lambda values: 1 + values["leaf_prior"],
)
LAPSE = Parameter(
    "lapse",
    "probability of a random response",
    0.0,
    (0.0, 0.99),
    limits=(0.0, 1.0),
    usual=(0.0, 0.2),
    log=True,
    offset=0.02,
    per_trial=True,
)


@step
def response_probability(odds_against: np.floating, lapse: np.floating) -> np.floating:
    """`odds_against` is ((1 - p) / p)^g, which callers raise in their own precision."""
    one = np.float32(1)
    return lapse * np.float32(0.5) + (one - lapse) / (one + odds_against)
