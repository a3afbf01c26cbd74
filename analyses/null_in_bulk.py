"""Hundreds of null cohorts at once, with each person's likelihood replaced by a normal curve.

The curve is as wide as the model's information says for the typical person. The design, the priors
and the draws of the SDs are fitwm's own, with a cohort in the place of each chain.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from analyses.null_cohorts import DETECTION, RECALL, TASKS, SetUp, trials_of
from fitwm.design.design import Design
from fitwm.design.hierarchy import Hierarchy
from fitwm.design.layout import Layout
from fitwm.design.specification import specify
from fitwm.design.units import split_into_units
from fitwm.inference.posterior import ENDS, Posterior
from fitwm.inference.sampler import population
from fitwm.inference.sampler.normal import Normal, times
from fitwm.inference.sampler.state import Draws
from fitwm.stats.regression.estimates import Estimates
from fitwm.stats.regression.people import correlated, gather, with_columns
from fitwm.tasks.reading.read import read_trials

N_WARM, N_KEPT, THIN = 200, 600, 2
LEAST_INFORMATION = 1e-3  # below the smallest set size, only K times attention is measured at all


def information(chances: Callable[[np.ndarray], np.ndarray], n: int, x: np.ndarray) -> np.ndarray:
    slopes = np.array([(chances(x + step) - chances(x)).ravel() for step in 1e-6 * np.eye(len(x))])
    return n * slopes / chances(x).ravel() @ slopes.T / 1e-12 + LEAST_INFORMATION * np.eye(len(x))


def designs_of(set_up: SetUp, people: pd.DataFrame, rng: np.random.Generator) -> list[Design]:
    designs, tables = [], trials_of(rng, set_up.truth(rng, people["score"]), people["participant"])
    for table, (model, *_) in zip(tables, TASKS, strict=False):
        trials = read_trials(table, None, **({} if designs else {"period": 360}))
        [spec] = specify(model, trials, vary={} if designs else set_up.vary)
        designs.append(Design(spec, trials, split_into_units(trials, ())))
    known = gather(
        designs[0].trials, people, groups=["group"] if set_up.question == "group" else []
    )
    if set_up.question in ("condition", "fit"):
        return designs
    design = with_columns(designs[0], known.groups if set_up.question == "group" else known.scores)
    return [correlated(design) if set_up.question == "contrast" else design]


def sample(
    rng: np.random.Generator, hierarchy: Hierarchy, seen: np.ndarray, error: np.ndarray
) -> Draws:
    """`seen` is cohorts x people x their coefficients, as measured with this covariance.

    There may be one for each person.
    """
    n, prior, sharpness = len(seen), population.CovariancePrior(hierarchy), np.linalg.inv(error)
    first = np.tile(np.diag(hierarchy.scale[hierarchy.term] ** 2), (n, 1, 1))
    nothing, predictors, kept = np.empty((n, 0)), hierarchy.predictors[None], []
    draws = Draws(seen, nothing, first, np.zeros((n, len(hierarchy.widened))), nothing, nothing)
    for sweep in range(N_WARM + N_KEPT * THIN):
        precision = draws.precisions(hierarchy)
        # With the people averaged out, the means move freely even where an SD is near 0.
        own = Normal.of(precision + sharpness)
        weights = precision @ np.linalg.solve(precision + sharpness, sharpness)
        curvature = population.summed_curvature(hierarchy, predictors, weights)
        pull = population.summed(hierarchy, predictors, times(weights, seen))
        normal = Normal.of(curvature + np.diag(hierarchy.sd**-2))
        draws = draws._replace(
            coefficients=normal.draw(rng, pull + hierarchy.mean / hierarchy.sd**2)
        )
        pull = times(precision, draws.means(hierarchy)) + times(sharpness, seen)
        draws = draws._replace(people=own.draw(rng, pull))
        if len(hierarchy.widened):
            draws = population.draw_widths(rng, draws, hierarchy)
        draws = population.draw_covariance(rng, draws, hierarchy, prior)
        if sweep >= N_WARM and not sweep % THIN:
            kept.append(draws._replace(people=nothing))
    return Draws.in_turn(kept)


def absent_effect(question: str, fits: list[Estimates], score_sd: float) -> np.ndarray:
    fit, (first, second, *_) = fits[0], fits[0].fitted
    if question == "fit":
        theirs = fits[1].loadings(next(iter(fits[1].fitted)))
        return fit.posterior.covariance(fit.loadings(first), theirs)
    if question == "score":
        return fit.slope(first, "score")
    if question == "contrast":
        odds = [fit.slope(one, "score") * score_sd / fit.sd(one) for one in (first, second)]
        return np.subtract(*(own / np.hypot(own, 1) for own in odds))
    return fit.mean(second) - fit.mean(first)


def tested_in_bulk(set_up: SetUp, n_cohorts: int, seed: list[int]) -> pd.DataFrame:
    """Each cohort's `low` and `high`. The cohorts share their scores, and nothing else."""
    rng = np.random.default_rng(seed)
    people = set_up.people(rng)
    layout = Layout(designs := designs_of(set_up, people, rng))
    typical = [np.repeat(RECALL, [len(set_up.kappa), 1]), DETECTION][: len(designs)]
    parts = (information(*task[1:], x) for task, x in zip(TASKS, typical, strict=False))
    error = np.linalg.inv(block_diag(*parts))
    truth = np.array([np.hstack(set_up.truth(rng, people["score"])) for _ in range(n_cohorts)])
    measured = truth + rng.multivariate_normal(np.zeros(len(error)), error, truth.shape[:2])
    to_columns = np.vstack([layout.to_columns(one, one.units[:1]).toarray() for one in designs])
    back = np.linalg.inv(to_columns[:, : layout.n_own])
    posterior = Posterior(
        layout, sample(rng, layout.hierarchy, measured @ back.T, back @ error @ back.T)
    )
    fits = [Estimates(design, posterior) for design in designs]
    draws = posterior.by_chain(absent_effect(set_up.question, fits, people["score"].std()))
    return pd.DataFrame(np.quantile(draws, ENDS, axis=1).T, columns=["low", "high"])
