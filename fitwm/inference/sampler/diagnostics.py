"""Whether chains have run long enough (Vehtari, Gelman, Simpson, Carpenter & Bürkner, 2021).

Arrays are chains x draws x quantities.
"""

import numpy as np
from scipy.special import ndtri

from fitwm.models.contract import Floats


def _halves(chains: Floats) -> Floats:
    half = chains.shape[1] // 2
    return np.concatenate([chains[:, :half], chains[:, -half:]])


def _by_rank(chains: Floats) -> Floats:
    """Each draw's normal score. Equal draws, as from a chain that sticks, get the same one."""
    flat = chains.reshape(-1, chains.shape[2]).T
    ordered, ranks = np.sort(flat, axis=1), np.empty(flat.shape)
    for own, sorted_own, out in zip(flat, ordered, ranks, strict=True):
        out[:] = sum(np.searchsorted(sorted_own, own, side) for side in ("left", "right")) / 2
    return ndtri((ranks.T + 1 / 8) / (flat.shape[1] + 1 / 4)).reshape(chains.shape)


def _variances(halves: Floats) -> tuple[Floats, Floats]:
    """Within chains, and in all."""
    n, within = halves.shape[1], halves.var(axis=1, ddof=1).mean(axis=0) + 1e-30
    return within, within * (n - 1) / n + halves.mean(axis=1).var(axis=0, ddof=1)


def effective_draws(chains: Floats) -> Floats:
    """For a mean, by Geyer's initial monotone sequence."""
    halves = _halves(chains)
    n, (within, whole) = halves.shape[1], _variances(halves)
    spectrum = np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * n, axis=1)
    covariances = np.fft.irfft((np.abs(spectrum) ** 2).mean(axis=0), axis=0)[: n - n % 2] / n
    correlations = 1 - (within - covariances) / whole
    correlations[0] = 1
    pairs = np.minimum.accumulate(correlations[::2] + correlations[1::2], axis=0).clip(min=0)
    return len(halves) * n / np.maximum(2 * pairs.sum(axis=0) - 1, 0.5)


def diagnose(chains: Floats) -> tuple[Floats, Floats]:
    """Rank-normalised R-hat, and the effective draws: the fewer of the bulk's and the tails'."""
    bulk = _by_rank(chains)
    folded = _by_rank(np.abs(chains - np.median(chains, axis=(0, 1))))
    r_hats = [
        np.sqrt(whole / within) for within, whole in map(_variances, map(_halves, (bulk, folded)))
    ]
    tails = (1.0 * (bulk < ndtri(share)) for share in (0.05, 0.95))
    return np.max(r_hats, axis=0), np.min(list(map(effective_draws, (bulk, *tails))), axis=0)
