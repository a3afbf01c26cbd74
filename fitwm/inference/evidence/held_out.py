"""Held-out trials, scored by the posterior predictive given the person's other trials."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from fitwm.design.coded import Coded
from fitwm.inference.emulator.evaluations import evaluate, usual_effort
from fitwm.inference.gaussian import Gaussian, normalised
from fitwm.inference.importance import Importance, aim_for
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.maximum.scoring import Score, score_at
from fitwm.inference.proposal import fit_proposal
from fitwm.models.contract import Floats


def cross_validate(coded: Coded, draws: Floats, prior: Gaussian | None) -> Score:
    rng, folds = Likelihood(coded).rng(Stream.FOLDS), []
    rows = np.flatnonzero(coded.is_own)
    for held in coded.spec.task.folds(coded.table.iloc[rows], coded.spec.folds, rng):
        folds.append(np.isin(np.arange(len(coded.table)), rows[held]))
    return score_held_out(coded, draws, prior, folds)


def score_held_out(coded: Coded, draws: Floats, prior: Gaussian | None, folds: Sequence[np.ndarray]) -> Score:
    """A fold's score is the evidence of all the trials over that of the rest.

    The posterior's `draws` only say where to start. The `prior` owes nothing to this person; without
    one, the declared prior serves. `log_p` is NaN on trials that are never held out.
    """
    likelihood = Likelihood(coded)
    rng, held_ever = likelihood.rng(Stream.HELD_OUT), np.any(folds, axis=0) & coded.scored
    seen = None if likelihood.is_exact else evaluate(likelihood, draws[:8], rng, usual_effort(None))
    noise, effort = (0.0, 1.0) if seen is None else (seen.noise, usual_effort(seen))
    if not coded.columns:
        whole = score_at(likelihood, np.empty(0), Stream.HELD_OUT, noise)
        return Score(np.where(held_ever, whole.log_p, np.nan), whole.se)
    prior = prior or likelihood.prior
    log_p, variance = np.full(len(held_ever), np.nan), noise / 2 * likelihood.reuses_simulations
    for columns, block in likelihood.blocks():
        # The blocks are independent given the data, but for what the prior ties together.
        start, rows = draws[:, columns], block.rows

        def by_trial(x: Floats, block: Likelihood = block) -> Floats:
            return np.maximum(block.log_p(x, rng, effort), -1e30).astype(np.float32)

        found = Importance(by_trial, prior.marginal(columns), fit_proposal(start, 0 * start[:, 0]), aim_for(block), rng)
        own, everything = [held[rows] for held in folds if held[rows].any()], np.ones(len(rows), bool)
        for kept in (everything, *(~held for held in own)):
            found.fill(kept)
        difference = np.zeros(len(found.x))
        for held in own:
            rest = found.log_weights(~held)
            running = logsumexp(rest[:, None] + found.log_lik[:, held].cumsum(axis=1, dtype=float), axis=0)
            log_p[rows[held]] = np.diff(running, prepend=logsumexp(rest))
            difference += normalised(found.log_weights(everything)) - normalised(rest)
        variance += float(difference @ difference)
    return Score(np.where(held_ever, log_p, np.nan), float(np.sqrt(variance)))
