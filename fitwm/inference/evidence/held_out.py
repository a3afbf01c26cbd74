"""Held-out trials, scored by the posterior predictive given the person's other trials."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from fitwm.design.coded import Coded
from fitwm.inference.emulator.evaluations import evaluate, usual_effort
from fitwm.inference.gaussian import Gaussian, moments, normalised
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
    score = score_held_out(coded, draws, prior, folds)
    return score._replace(log_p=score.log_p[rows])


def score_held_out(
    coded: Coded, draws: Floats, prior: Gaussian | None, folds: Sequence[np.ndarray]
) -> Score:
    """A fold's score is the evidence of all the trials over that of the rest.

    `draws` only say where to start. The `prior` owes nothing to this person; without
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
    blocks = list(likelihood.blocks())
    pools = [
        _first_draws(block, draws[:, columns], prior.marginal(columns), rng, effort)
        for columns, block in blocks
    ]
    # The prior ties the blocks together, so each also learns from the trials kept in the others.
    information = np.zeros((len(prior.mean), len(prior.mean) + 1))
    for (columns, block), found in zip(blocks, pools, strict=True):
        held = np.array([own[block.rows] for own in folds])[:, block.scored]
        information[np.ix_(columns, [*columns, -1])] = (1 - held.mean()) * _information(found)
    for (columns, block), found in zip(blocks, pools, strict=True):
        others = information * ~np.isin(np.arange(len(information)), columns)[:, None]
        found.prior, rows = _updated(prior, others).marginal(columns), block.rows
        own, everything = (
            [held[rows] for held in folds if held[rows].any()],
            np.ones(len(rows), bool),
        )
        for kept in (everything, *(~held for held in own)):
            found.fill(kept)
        difference = np.zeros(len(found.x))
        for held in own:
            rest = found.log_weights(~held)
            running = logsumexp(
                rest[:, None] + found.log_lik[:, held].cumsum(axis=1, dtype=float), axis=0
            )
            log_p[rows[held]] = np.diff(running, prepend=logsumexp(rest))
            difference += normalised(found.log_weights(everything)) - normalised(rest)
        variance += float(difference @ difference)
    return Score(np.where(held_ever, log_p, np.nan), float(np.sqrt(variance)))


def _first_draws(
    block: Likelihood, start: Floats, prior: Gaussian, rng: np.random.Generator, effort: float
) -> Importance:
    def by_trial(x: Floats) -> Floats:
        return np.maximum(block.log_p(x, rng, effort), -1e30).astype(np.float32)

    found = Importance(by_trial, prior, fit_proposal(start, 0 * start[:, 0]), aim_for(block), rng)
    return found.fill(np.ones(len(block.rows), bool))


def _information(found: Importance) -> Floats:
    """A block's likelihood as a normal curve: its precision, and beside it that times its mean."""
    posterior = moments(found.x, normalised(found.log_weights(True)))
    after, before = np.linalg.pinv(posterior.covariance), np.linalg.inv(found.prior.covariance)
    values, axes = np.linalg.eigh(after - before)
    precision = axes * values.clip(0) @ axes.T
    return np.column_stack(
        [precision, (precision + before) @ posterior.mean - before @ found.prior.mean]
    )


def _updated(prior: Gaussian, information: Floats) -> Gaussian:
    covariance = np.linalg.inv((precision := np.linalg.inv(prior.covariance)) + information[:, :-1])
    return Gaussian(covariance @ (precision @ prior.mean + information[:, -1]), covariance)
