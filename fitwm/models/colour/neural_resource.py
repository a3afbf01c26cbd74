"""The neural resource model: an item is held as a few noisy samples, and their mean is reported.

An item gets m ~ Poisson(gamma / N) von Mises samples of concentration kappa; none means a guess.
With r the length of a walk of m unit steps in uniform directions, the error x has density

    E[exp(kappa r cos x)] / (2 pi I0(kappa)^m)

That expectation is tabulated once for each m. It follows from E[J0(u r)] = J0(u)^m.
"""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy.special import gammaln, i0e, i1e, j0, logsumexp

from fitwm.models.colour.recalls import Cells
from fitwm.models.colour.rival import BIAS, CUE_WEIGHT, KAPPA, target_load
from fitwm.models.colour.tabulated import (
    ANGLES,
    SWAPS,
    Tabulated,
    distinct,
    tabulated_shares,
    to_density,
)
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values

_SHARPEST = 200.0
_LADDER = (*range(1, 9), 10, 12, 16, 22, 30, 42, 60)


class NeuralResource(Tabulated):
    name = "neural_resource"
    summary = "Gamma noisy samples, shared out at random among the items"
    citation = (
        "Schneegans, S., Taylor, R., & Bays, P. M. (2020). Stochastic sampling provides a "
        "unifying account of visual working memory limits. Proceedings of the National Academy "
        "of Sciences, 117, 20959-20968."
    )
    departures = (
        "Swaps grew as a power of the number of non-targets, whatever their locations. Any "
        "effect of a cue is ours."
    )
    parameters = (
        Parameter(
            "gamma", "The mean number of samples, over all items", 6.0, (1, _LADDER[-1]),
            limits=(1, 200), log=True, ladder=_LADDER, is_whole=False, per_trial=True,
            prior=(8.0, 0.9),
        ),
        replace(
            KAPPA, description="Concentration of one sample", default=5.0, bounds=(0.1, _SHARPEST),
            limits=None, usual=(2.0, 8.0), prior=(4.0, 0.9),
        ),
        *SWAPS,
        CUE_WEIGHT,
        BIAS,
    )  # fmt: skip
    derived = tabulated_shares(("gamma",), lambda *given: np.exp(-_mean_count(*given)))

    @staticmethod
    def log_noise(cells: Cells, values: Values) -> Floats:
        mean, kappa = _mean_count(cells, values)[..., None], np.atleast_1d(values["kappa"])
        counts = np.arange(16 * np.ceil((mean.max() + 6 * mean.max() ** 0.5 + 4) / 16))
        chances = np.exp(counts * np.log(mean) - mean - gammaln(counts + 1))
        density = np.empty((*np.broadcast_shapes(mean.shape[:-1], kappa.shape), len(ANGLES)))
        firsts, kind = distinct(np.zeros(kappa.shape[-1], int), [kappa])
        for index, first in enumerate(firsts):
            own = np.broadcast_to(kind == index, len(cells.cue))
            each = _given_count(kappa[..., first, None], counts)
            density[..., own, :] = chances[..., own, :] @ each.mT
        return to_density(np.log(density))

    def draw_noise(self, trials: Cells, values: Values, rng: np.random.Generator) -> Floats:
        counts = rng.poisson(_mean_count(trials, values))
        samples = rng.vonmises(0, np.broadcast_to(values["kappa"], len(counts)).repeat(counts))
        trial = np.repeat(np.arange(len(counts)), counts)
        sums = (np.bincount(trial, part(samples), len(counts)) for part in (np.sin, np.cos))
        return np.where(counts, np.arctan2(*sums), rng.uniform(-np.pi, np.pi, len(counts)))


def _mean_count(cells: Cells, values: Values) -> Floats:
    return values["gamma"] / target_load(cells, values["cue_weight"])


def _given_count(kappa: Floats, counts: Floats) -> Floats:
    """[Draw x] ANGLES x count: the density of the error, less its constant."""
    tilt = kappa * np.cos(ANGLES)
    exponent = _growth(tilt) - kappa - np.log(i0e(kappa))
    log_each = _walks(len(counts))(np.arcsinh(tilt)) + exponent[..., None] * counts
    return np.exp(np.maximum(log_each, -200))


def _growth(tilt: Floats) -> Floats:
    """Roughly how much each step adds to log E[exp(tilt r)]. The rest is smooth, and small."""
    return np.logaddexp(0, 2 * tilt) / 2


@cache
def _walks(n_counts: int) -> Any:
    """A spline from asinh(t) to log E[exp(t r)] - m growth(t), for each m."""
    from scipy.interpolate import CubicSpline

    places = np.linspace(0, np.arcsinh(_SHARPEST), 121)[1:]
    t, m = np.sinh(places)[:, None], np.arange(n_counts)
    # E[exp(-t r)], by a Hankel transform whose nodes crowd near 0.
    v = np.arange(-12, 1000, 0.25)
    u = np.logaddexp(0, v)
    weights = t * u / (t**2 + u**2) ** 1.5 * 0.25 / (1 + np.exp(-v))
    falling = np.maximum(weights @ j0(u)[:, None] ** m, 1e-300)
    falling[:, 0], falling[:, 1:2] = 1, np.exp(-t)
    # E[cosh(t r)] is the slope in t of t x the integral over a of E[I0(t r cos a)] cos a.
    nodes, widths = np.polynomial.legendre.leggauss(64)
    a, widths = np.pi / 2 * ((nodes + 1) / 2) ** 3, widths * 3 * np.pi / 4 * ((nodes + 1) / 2) ** 2
    z = (t * np.cos(a))[..., None]
    terms = m * (z + np.log(i0e(z))) + np.log1p(m * z * i1e(z) / i0e(z))
    log_cosh = logsumexp(terms, axis=1, b=(widths * np.cos(a))[:, None])
    rising = log_cosh + np.log(2 - falling * np.exp(-log_cosh))
    places = np.r_[-places[::-1], 0, places]
    logs = np.vstack([np.log(falling[::-1]), np.zeros(n_counts), rising])
    return CubicSpline(places, logs - np.outer(_growth(np.sinh(places)), m))
