"""What a profile of log-likelihoods over the capacity ladder says about one person."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator
from scipy.special import softmax

from fitwm.models.contract import Floats

INTERVAL_DROP = 1.92  # half the 95% point of chi-square with one degree of freedom
LARGEST_DROP = 500.0  # nats; a rung this far below the best has no weight, and may be impossible


class CapacityEstimate(NamedTuple):
    mean: float
    low: int
    high: int


def rung_edges(ladder: ArrayLike) -> Floats:
    """Where each rung's share of log capacity begins and ends: halfway to its neighbours."""
    rungs = np.log(np.asarray(ladder, dtype=float))
    padded = np.r_[2 * rungs[0] - rungs[1], rungs, 2 * rungs[-1] - rungs[-2]]
    return (padded[:-1] + padded[1:]) / 2


def estimate_capacity(ladder: ArrayLike, log_lik: Floats, log_lik_se: Floats) -> CapacityEstimate:
    """The geometric posterior mean under a log-uniform prior, and a 95% interval.

    The interval spans the whole numbers whose interpolated profile lies within 1.92 of the
    best, a drop that widens with the Monte Carlo error of the two values compared.
    """
    rungs, log_lik = np.asarray(ladder), np.fmax(log_lik, log_lik.max() - LARGEST_DROP)
    weights = softmax(log_lik + np.log(np.diff(rung_edges(rungs))))
    whole = np.arange(rungs[0], rungs[-1] + 1)
    profile = PchipInterpolator(np.log(rungs), log_lik)(np.log(whole))
    error = np.interp(np.log(whole), np.log(rungs), log_lik_se)
    best = profile.argmax()
    inside = whole[profile[best] - profile <= INTERVAL_DROP + np.hypot(error, error[best])]
    mean = np.clip(np.exp(weights @ np.log(rungs)), inside[0], inside[-1])
    return CapacityEstimate(float(mean), int(inside[0]), int(inside[-1]))


def capacity_flags(
    name: str, best: float, estimate: CapacityEstimate, ladder: tuple[int, ...]
) -> list[str]:
    flags = [f"at_bound:{name}"] if best in (ladder[0], ladder[-1]) else []
    if estimate.high == ladder[-1]:
        flags.append("flat_profile" if estimate.low == ladder[0] else "lower_bound_only")
    return flags
