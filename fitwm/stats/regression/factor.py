"""The common factor of several scores: score j = mean + loading j x factor + its own error."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.models.contract import Floats

N_WARM, N_DRAWS = 300, 2000
FEWEST_SCORES, FEWEST_PEOPLE = 3, 10


class Factor(NamedTuple):
    people: pd.DataFrame  # participant x plausible value, with an SD of 1 in the population
    loadings: pd.DataFrame  # draw x score, as correlations with the factor


def common_factor(scores: pd.DataFrame, covariates: pd.DataFrame, seed: int) -> Factor:
    """By Gibbs sampling. Someone who lacks some scores is measured less well, and is kept.

    The factor's mean may depend on the `covariates`, or adjusting for them later would be biased.
    """
    if constant := [name for name in scores if scores[name].nunique() < 2]:
        raise InputError(f"Everyone has the same {constant[0]}. Choose the others with --score.")
    scores = scores.dropna(how="all")
    if scores.shape[1] < FEWEST_SCORES or len(scores) < FEWEST_PEOPLE:
        raise InputError(
            f"A factor needs {FEWEST_SCORES} scores and {FEWEST_PEOPLE} people, and there are "
            f"{scores.shape[1]} and {len(scores)}. Use --composite."
        )
    y, z = _standard(scores), _standard(covariates.reindex(scores.index))
    known, rng = scores.notna().to_numpy(float), np.random.default_rng(seed)
    factor = y @ np.linalg.svd(y, full_matrices=False)[2][0] / np.sqrt(y.shape[1])
    noise, people, loadings = np.full(y.shape[1], 0.5), [], []
    to_slopes = np.linalg.inv(z.T @ z + np.eye(z.shape[1]))
    for _ in range(N_WARM + N_DRAWS):
        precision = factor**2 @ known / noise + 1
        loading = (
            factor @ y / noise + np.sqrt(precision) * rng.standard_normal(len(noise))
        ) / precision
        misfit = (known * (y - np.outer(factor, loading)) ** 2).sum(axis=0)
        noise = (0.2 + misfit / 2) / rng.gamma(1 + known.sum(axis=0) / 2)
        slopes = to_slopes @ z.T @ factor + np.linalg.cholesky(to_slopes) @ rng.standard_normal(
            z.shape[1]
        )
        precision = known @ (loading**2 / noise) + 1
        factor = (
            y @ (loading / noise) + z @ slopes + np.sqrt(precision) * rng.standard_normal(len(y))
        )
        factor /= precision
        spread = np.sqrt(1 + (z @ slopes).var())
        people.append(factor / spread)
        loadings.append(loading * spread / np.sqrt((loading * spread) ** 2 + noise))
    kept, values = np.array(loadings[N_WARM:]), np.array(people[N_WARM:])
    # A factor and its negative fit alike. It is turned so that the loadings sum to more than 0.
    sign = np.sign(kept @ kept[0])[:, None]
    sign *= np.sign((sign * kept).sum())
    return Factor(
        pd.DataFrame((sign * values)[::10].T, scores.index),
        pd.DataFrame(sign * kept, columns=scores.columns),
    )


def _standard(table: pd.DataFrame) -> Floats:
    return ((table - table.mean()) / table.std(ddof=0)).fillna(0).to_numpy(float)
