"""Cross-validation: fit without some trials, then score those."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.fitting.ladder_search import search_ladder
from fitwm.fitting.likelihood import FOLDS, HELD_OUT, PILOT, Likelihood
from fitwm.fitting.scoring import Score, Scorer


def held_out_folds(likelihood: Likelihood) -> list[NDArray[np.bool_]]:
    """The trials held out in each fold. They do not depend on the model."""
    table, n_folds = likelihood.table, likelihood.spec.folds
    if likelihood.model.task == "colour":
        cells = [table[name].to_numpy() for name in ("set_size", "cue") if name in table]
        shuffle = likelihood.rng(FOLDS).random(len(table))
        order = np.lexsort([shuffle, *(pd.factorize(cell)[0] for cell in cells), likelihood.scored])
        fold = np.argsort(order) % n_folds
    elif table["problem"].nunique() > 1:
        fold = pd.factorize(table["problem"])[0] % n_folds
    else:
        return [np.cumsum(likelihood.scored) > likelihood.scored.sum() / 2]
    return [fold == index for index in np.unique(fold)]


def cross_validate(likelihood: Likelihood) -> Score:
    """`log_p` is NaN on trials that are never held out."""
    spec, table = likelihood.spec, likelihood.table
    log_p, variance = np.full(len(table), np.nan), 0.0
    folds = held_out_folds(likelihood)
    for held in folds:
        if not (likelihood.scored & ~held).any():
            continue
        if len(folds) == 1:
            # Later trials of a problem are predicted from the whole history before them, and
            # stay in the training table unanswered so that the features keep their scale.
            training = table.assign(response=table["response"].mask(held))
            test, kept = likelihood, held
        else:
            training, test, kept = table[~held], Likelihood(spec, table[held]), held[held]
        rungs = search_ladder(Likelihood(spec, training))
        estimates = max(rungs, key=lambda rung: rung.log_lik).estimates
        scorer = Scorer(test, estimates, kept)
        result = scorer.final(HELD_OUT, scorer.pilot(PILOT))
        log_p[held] = result.log_p[kept]
        variance += result.se**2
    return Score(np.where(likelihood.scored, log_p, np.nan), float(np.sqrt(variance)))
