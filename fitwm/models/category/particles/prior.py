"""The prior over classification trees: Equations 2-5 of Lloyd et al. (2017)."""

import numpy as np

from fitwm.models.category.sequence import ABSENT, is_instructed
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values

TREE_PARAMETERS = (
    Parameter(
        "leaf_prior",
        "each label's count in a leaf's Dirichlet prior; larger values learn more slowly",
        1.0,
        (0.01, 1000.0),
        limits=(1e-4, 1e4),
        usual=(0.2, 3.0),
        prior=(1.0, 2.5),
        log=True,
    ),
    Parameter(
        "split_alpha",
        "prior probability of splitting the root",
        0.95,
        (0.05, 0.99),
        free=False,
        limits=(0.001, 0.999),
    ),
    Parameter(
        "split_beta",
        "how fast the probability of a split falls with depth",
        1.0,
        (0.5, 4.0),
        free=False,
        limits=(0.0, 10.0),
    ),
    Parameter(
        "instruction_bias",
        "prior probability that the root splits on the instructed feature",
        0.9,
        (0.34, 0.99),
        free=False,
        limits=(0.001, 0.999),
        affects=is_instructed,
    ),
)


# Fits often have two peaks: bold beliefs that are matched, and faint ones that are maximised.
LEAF_PRIOR_REGIONS = [
    {"leaf_prior": (0.0, 3.0)},
    {"leaf_prior": (3.0, np.inf), "determinism": (2.0, np.inf)},
]


def split_probability(depth: Floats, values: Values) -> Floats:
    """Eq. 2. A node with no feature left is a leaf whatever its depth."""
    return values["split_alpha"] / (1 + depth) ** values["split_beta"]


def root_probabilities(values: Values, n_features: int) -> Floats:
    """Eqs. 3 and 5: instruction x root feature. Row `ABSENT` is for no instruction."""
    bias = values["instruction_bias"]
    table = np.full((n_features + 1, n_features, *np.shape(bias)), 1 / max(n_features, 1))
    if n_features > 1:
        table[:ABSENT] = (1 - bias) / (n_features - 1)
        table[np.diag_indices(n_features)] = bias
    return table
