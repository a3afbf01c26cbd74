"""The exact posterior over trees: what the particle filter tends to as L grows.

With binary features, a node's region is a cell that fixes some features and leaves the rest
open. The evidence Z of a cell, summed over every subtree that could stand there, is

    Z(cell) = (1 - p_split) x leaf(cell) + p_split x sum over open j of p(j) Z(low j) Z(high j)

and a prediction averages the leaf's and the children's, weighted by their terms in that sum.
"""

import numpy as np
import pandas as pd

from fitwm.models.category.particles.model import ParticleFilter
from fitwm.models.category.particles.prior import (
    LEAF_PRIOR_REGIONS,
    TREE_PARAMETERS,
    root_probabilities,
    split_probabilities,
)
from fitwm.models.category.response import DETERMINISM
from fitwm.models.category.rival import HABITS, Rival
from fitwm.models.category.sequence import ABSENT, Problem
from fitwm.models.compiled import kernel
from fitwm.models.contract import Bounds, Floats, Values
from fitwm.models.kernel_math import count_bits
from fitwm.tasks.category.columns import feature_columns

MAX_FEATURES = 8  # 6,561 cells


@kernel
def exact_beliefs(problem: Problem, leaf_prior: float, split: Floats, root: Floats) -> Floats:
    """Trial x label: the posterior predictive probability before that trial's feedback."""
    n_features = len(problem.binary)
    place = 3 ** np.arange(n_features)  # a cell's base-3 digits: open, 0 or 1
    counts = np.full((3**n_features, 2), leaf_prior)
    log_leaf, log_evidence = np.zeros(3**n_features), np.zeros(3**n_features)
    # The cells that hold the stimulus, indexed by the set of features that each fixes.
    cells, belief = np.zeros(2**n_features, np.int64), np.empty((2**n_features, 2))
    beliefs = np.empty((len(problem.label), 2))
    terms = np.empty(n_features + 1)
    for trial, label in enumerate(problem.label):
        for j in range(n_features):
            digit = 1 + int(problem.stimuli[problem.stimulus[trial], j])
            for fixed in range(2**j):
                cells[fixed + 2**j] = cells[fixed] + digit * place[j]
        for fixed in range(len(cells) - 1, -1, -1):
            cell, depth = cells[fixed], count_bits(np.uint64(fixed))
            p_split = split[depth] if depth < n_features else 0.0
            # The root's evidence depends on the instruction, so scale by the largest term.
            largest = terms[n_features] = log_leaf[cell]
            for j in range(n_features):
                if not fixed >> j & 1:
                    terms[j] = log_evidence[cell + place[j]] + log_evidence[cell + 2 * place[j]]
                    largest = max(largest, terms[j])
            weight = (1 - p_split) * np.exp(log_leaf[cell] - largest)
            weight /= counts[cell, 0] + counts[cell, 1]
            zero, one = weight * counts[cell, 0], weight * counts[cell, 1]
            for j in range(n_features):
                if not fixed >> j & 1:
                    p_feature = 1 / (n_features - depth)
                    if depth == 0:
                        p_feature = root[problem.instruction[trial], j]
                    weight = p_split * p_feature * np.exp(terms[j] - largest)
                    zero += weight * belief[fixed | 1 << j, 0]
                    one += weight * belief[fixed | 1 << j, 1]
            belief[fixed, 0], belief[fixed, 1] = zero / (zero + one), one / (zero + one)
        beliefs[trial, 0], beliefs[trial, 1] = belief[0, 0], belief[0, 1]
        if label != ABSENT:
            for fixed, cell in enumerate(cells):
                log_evidence[cell] += np.log(belief[fixed, label])
                log_leaf[cell] += np.log(counts[cell, label] / (counts[cell, 0] + counts[cell, 1]))
                counts[cell, label] += 1
    return beliefs


class IdealBayes(Rival):
    name = "ideal_bayes"
    summary = "The exact posterior over the same trees, with no capacity limit"
    citation = ParticleFilter.citation
    parameters = (*TREE_PARAMETERS, DETERMINISM, *HABITS)

    def refusal(self, table: pd.DataFrame) -> str | None:
        problems = [column for column in ("participant", "problem") if column in table]
        n_values = table.groupby(problems)[feature_columns(table)].nunique()
        if (n_values > 2).any(axis=None) or (n_values == 2).sum(axis=1).max() > MAX_FEATURES:
            return f"it is exact only for up to {MAX_FEATURES} features with two values each"
        return None

    def regions(self, table: pd.DataFrame) -> list[dict[str, Bounds]]:
        return LEAF_PRIOR_REGIONS

    def evidence(self, problem: Problem, values: Values) -> Floats:
        split = split_probabilities(values, MAX_FEATURES)
        root = root_probabilities(values, len(problem.binary))
        zero, one = exact_beliefs(problem, float(values["leaf_prior"]), split, root).T
        return np.log(one / zero)
