"""Cross-validation: fit without some trials, then score those."""

import numpy as np

from fitwm.inference.ladder_search import search_ladder
from fitwm.inference.likelihood import FOLDS, HELD_OUT, PILOT, Likelihood
from fitwm.inference.scoring import Score, Scorer


def cross_validate(likelihood: Likelihood) -> Score:
    """`log_p` is NaN on trials that are never held out."""
    spec, table = likelihood.spec, likelihood.table
    log_p, variance = np.full(len(table), np.nan), 0.0
    folds = spec.task.folds(table, spec.folds, likelihood.rng(FOLDS))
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
