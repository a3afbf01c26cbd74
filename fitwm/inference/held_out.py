"""Held-out trials, scored by the posterior predictive given the person's other trials."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from fitwm.design.specification import Specification
from fitwm.inference.gaussian import Gaussian, normalised
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.noise import Noise
from fitwm.inference.population import Person
from fitwm.inference.posterior import fill, pool_round
from fitwm.inference.scoring import Score, score_at


def cross_validate(
    spec: Specification, table: pd.DataFrame, person: Person, priors: Sequence[Gaussian]
) -> Score:
    likelihood = Likelihood(spec, table)
    folds = spec.task.folds(table, spec.folds, likelihood.rng(Stream.FOLDS))
    return score_held_out(likelihood, folds, person, priors)


def score_held_out(
    likelihood: Likelihood, folds: Sequence[np.ndarray], person: Person, priors: Sequence[Gaussian]
) -> Score:
    """A fold's score is the evidence of all the trials over that of the rest.

    Each block has its pool, which only says where to start, and a prior that owes nothing to this
    person. `log_p` is NaN on trials that are never held out.
    """
    held_ever = np.any(folds, axis=0) & likelihood.scored
    if not likelihood.columns:
        whole = score_at(likelihood, {}, Stream.HELD_OUT, Noise.unknown(0))
        return Score(np.where(held_ever, whole.log_p, np.nan), whole.se)
    log_p, variance = np.full(len(held_ever), np.nan), 0.0
    for (rows, block), smoothed, prior in zip(likelihood.blocks, person, priors, strict=True):
        start = smoothed.draw(prior, block.rng(Stream.HELD_OUT), 256)
        pool = pool_round(block, start, prior, Stream.HELD_OUT, len(rows))
        own, everything = (
            [held[rows] for held in folds if held[rows].any()],
            np.ones(len(rows), bool),
        )
        for kept in (everything, *(~held for held in own)):
            pool = fill(pool, block, prior, kept, Stream.HELD_OUT)
        difference = np.zeros(len(pool.x))
        for held in own:
            rest = pool.log_weights(prior, ~held)
            running = logsumexp(
                rest[:, None] + pool.log_lik[:, held].cumsum(axis=1, dtype=float), axis=0
            )
            log_p[rows[held]] = np.diff(running, prepend=logsumexp(rest))
            difference += normalised(pool.log_weights(prior, everything)) - normalised(rest)
        variance += float(difference @ difference)
    return Score(np.where(held_ever, log_p, np.nan), float(np.sqrt(variance)))
