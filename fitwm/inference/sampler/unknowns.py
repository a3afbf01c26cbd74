"""Predictors that some people lack, and a factor that scores only measure, drawn with the rest."""

import numpy as np

from fitwm.design.hierarchy import Hierarchy, Unknowns
from fitwm.inference.sampler.normal import Normal, times
from fitwm.inference.sampler.state import Draws
from fitwm.models.contract import Floats

KNOWN = 1e10  # the precision of a value that was observed


def first_values(unknowns: Unknowns) -> Floats:
    values = np.nan_to_num(unknowns.values)
    if unknowns.indicators is not None:
        scores = np.nan_to_num(unknowns.indicators)
        first = np.linalg.svd(scores, full_matrices=False)[2][0]
        values[:, 0] = scores @ first * np.sign(first.sum()) / np.sqrt(len(first))
    return values


def predict_values(
    values: Floats, unknowns: Unknowns, rng: np.random.Generator | None = None
) -> tuple[Floats, Floats]:
    """Their means and their precision: each has a regression on the known ones and those before.

    The regressions are drawn from their posteriors or, without `rng`, are the likeliest. A factor
    has no mean of its own, and a variance of 1.
    """
    n_chains, n_people, size = values.shape
    known = np.broadcast_to(unknowns.known, (n_chains, *unknowns.known.shape))
    root, centres = np.zeros((n_chains, size, size)), np.empty_like(values)
    for j in range(size):
        is_factor, y = unknowns.indicators is not None and not j, values[..., j]
        x = np.concatenate([known[..., int(is_factor) :], values[..., :j]], axis=2)
        normal = Normal.of(x.mT @ x + np.eye(x.shape[2]))
        slopes = normal.solve(times(x.mT, y))
        misfit = (y * (y - times(x, slopes))).sum(axis=1, keepdims=True) + 1
        count = rng.chisquare(n_people + 1, misfit.shape) if rng else n_people
        sd = np.ones_like(misfit) if is_factor else np.sqrt(misfit / count)
        slopes += sd * normal.spread(rng.standard_normal(slopes.shape)) if rng else 0
        n_known = x.shape[2] - j
        root[:, j, : j + 1] = np.hstack([-slopes[:, n_known:], sd**0]) / sd
        centres[..., j] = times(x[..., :n_known], slopes[:, :n_known]) / sd
    return centres @ np.linalg.inv(root).mT, root.mT @ root


def draw_values(rng: np.random.Generator, draws: Draws, hierarchy: Hierarchy) -> Draws:
    unknowns = hierarchy.unknowns
    assert unknowns is not None
    means, precision = predict_values(draws.values, unknowns, rng)
    is_known, slopes = ~np.isnan(unknowns.values), hierarchy.slopes(draws.coefficients)
    effects = unknowns.effects @ slopes[:, None]
    weighted = effects @ draws.precisions(hierarchy)
    pull = means @ precision + times(weighted, draws.people - hierarchy.predictors @ slopes)
    pull += KNOWN * np.nan_to_num(unknowns.values)
    precision = (
        precision[:, None]
        + weighted @ effects.mT
        + KNOWN * is_known[..., None] * np.eye(is_known.shape[1])
    )
    loadings = draws.loadings
    if unknowns.indicators is not None:
        loadings, information, evidence = _measure(rng, draws.values[..., 0], unknowns.indicators)
        precision[..., 0, 0] += information
        pull[..., 0] += evidence
    values = np.where(is_known, unknowns.values, Normal.of(precision).draw(rng, pull))
    return draws._replace(values=values, loadings=loadings)


def _measure(rng: np.random.Generator, factor: Floats, scores: Floats) -> tuple[Floats, ...]:
    """Score j is loading j times the factor, plus its own error. Gives the loadings, as
    correlations, and the precision and the pull that the scores put on each person's factor."""
    has, scores = 1.0 * ~np.isnan(scores), np.nan_to_num(scores)
    squares, products = factor**2 @ has + 1, factor @ scores
    misfit = (scores**2).sum(axis=0) - products**2 / squares
    noise = (0.2 + misfit / 2) / rng.gamma(1 + has.sum(axis=0) / 2, size=misfit.shape)
    loading = products / squares + np.sqrt(noise / squares) * rng.standard_normal(noise.shape)
    scaled = loading * factor.std(axis=1, keepdims=True)
    return (
        scaled / np.sqrt(scaled**2 + noise),
        loading**2 / noise @ has.T,
        loading / noise @ scores.T,
    )
