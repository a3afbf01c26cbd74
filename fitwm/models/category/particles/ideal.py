"""The exact posterior over trees: what the particle filter tends to as L grows.

With binary features, a node's region is a cell that fixes some features and leaves the rest
open. The evidence Z of a cell, summed over every subtree that could stand there, is

    Z(cell) = (1 - p_split) x leaf(cell) + p_split x sum over open j of p(j) Z(low j) Z(high j)

and a prediction averages the leaf's and the children's, weighted by their terms in that sum.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fitwm.compiled import kernel
from fitwm.kernel_math import count_bits
from fitwm.models.category.particles.model import ParticleFilter
from fitwm.models.category.particles.prior import (
    LEAF_PRIOR_REGIONS,
    TREE_PARAMETERS,
    root_probabilities,
    split_probability,
)
from fitwm.models.category.response import DETERMINISM
from fitwm.models.category.rival import HABITS, Rival
from fitwm.models.category.sequence import ABSENT, Problem, values_by_problem
from fitwm.models.lanes import LOG2_E, LaneArray, as_lanes, empty_lanes, exp2, in_lanes, log2
from fitwm.models.parameters import Bounds, Values

MAX_FEATURES = 8  # 6,561 cells


class _Posterior(NamedTuple):
    """A cell's options are a split on each feature and, last, a leaf."""

    leaf_prior: LaneArray
    split: LaneArray  # by depth
    root: LaneArray  # instruction x feature
    log_lik: LaneArray  # cell x option: log2, less that of the cell as a whole
    belief: LaneArray  # (features fixed, or last the leaf) x label
    evidence: LaneArray  # trial x label


@kernel
def _learn(problem: Problem, posterior: _Posterior) -> None:
    priors, split, root, log_lik, belief, evidence = as_lanes(posterior)
    n_features, leaf_prior, leaf = len(problem.n_values), priors[0], belief[-1]
    counts = np.zeros((len(log_lik), problem.n_labels + 1), np.float32)
    # The cells that hold the stimulus, indexed by the set of features that each fixes.
    cells = np.zeros(2**n_features, np.int64)
    for trial, label in enumerate(problem.label):
        for j in range(n_features):  # a cell's base-3 digits: open, 0 or 1
            digit = (1 + int(problem.stimuli[problem.stimulus[trial], j])) * 3**j
            for fixed in range(1 << j):
                cells[fixed + (1 << j)] = cells[fixed] + digit
        for fixed in range(len(cells) - 1, -1, -1):
            cell, depth = cells[fixed], count_bits(np.uint64(fixed))
            p_split = split[depth] * (depth < n_features)
            total = (1.0 - p_split) * exp2(log_lik[cell, n_features])
            share = 1.0 / (counts[cell, -1] + problem.n_labels * leaf_prior)
            for k in range(problem.n_labels):
                leaf[k] = (counts[cell, k] + leaf_prior) * share
                belief[fixed, k] = total * leaf[k]
            for j in range(n_features):
                if not fixed >> j & 1:
                    p_feature = (
                        in_lanes(1 / (n_features - depth))
                        if depth
                        else root[problem.instruction[trial], j]
                    )
                    weight = p_split * p_feature * exp2(log_lik[cell, j])
                    total += weight
                    for k in range(problem.n_labels):
                        belief[fixed, k] += weight * belief[fixed | 1 << j, k]
            for k in range(problem.n_labels):
                belief[fixed, k] /= total
            if label != ABSENT:
                log_lik[cell, n_features] += log2(leaf[label] / belief[fixed, label])
                for j in range(n_features):
                    if not fixed >> j & 1:
                        log_lik[cell, j] += log2(
                            belief[fixed | 1 << j, label] / belief[fixed, label]
                        )
                counts[cell, label] += 1
                counts[cell, -1] += 1
        for k in range(problem.n_labels):
            evidence[trial, k] = log2(belief[0, k] * problem.n_labels) * (1 / LOG2_E)


class IdealBayes(Rival):
    name = "ideal_bayes"
    title = "Ideal Bayes"
    summary = "The exact posterior over the same trees, with no capacity limit"
    citation = ParticleFilter.citation
    departures = "It is the limit of the cited filter, with our response rule and repetition."
    parameters = (*TREE_PARAMETERS, DETERMINISM, *HABITS)
    version = 2

    def refusal(self, table: pd.DataFrame) -> str | None:
        n_values = values_by_problem(table)[1]
        if (n_values > 2).any(axis=None) or (n_values == 2).sum(axis=1).max() > MAX_FEATURES:
            return f"it is exact only for up to {MAX_FEATURES} features with two values each"
        return None

    def regions(self, table: pd.DataFrame) -> list[dict[str, Bounds]]:
        return LEAF_PRIOR_REGIONS

    def evidence(self, problem: Problem, plan: None, values: Values) -> LaneArray:
        n_features = len(problem.n_values)
        posterior = _Posterior(
            values["leaf_prior"][None],
            split_probability(np.arange(n_features + 1.0)[:, None], values).astype(np.float32),
            root_probabilities(values, n_features).astype(np.float32),
            empty_lanes(3**n_features, n_features + 1),
            empty_lanes(2**n_features + 1, problem.n_labels),
            empty_lanes(len(problem.label), problem.n_labels),
        )
        posterior.log_lik[:] = 0
        _learn(problem, posterior)
        return posterior.evidence[None]
