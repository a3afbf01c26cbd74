"""Whether Markov chains have run long enough. Arrays are chain x draw x quantity."""

import numpy as np

from fitwm.models.contract import Floats


def _halves(chains: Floats) -> Floats:
    half = chains.shape[1] // 2
    return np.concatenate([chains[:, :half], chains[:, -half:]])


def _variances(chains: Floats) -> tuple[Floats, Floats]:
    """Within chains, and in all."""
    n, within = chains.shape[1], chains.var(axis=1, ddof=1).mean(axis=0) + 1e-300
    return within, within * (n - 1) / n + chains.mean(axis=1).var(axis=0, ddof=1)


def r_hat(chains: Floats) -> Floats:
    """Split R-hat (Gelman et al., 2013). Above 1.05, the chains disagree."""
    within, whole = _variances(_halves(chains))
    return np.sqrt(whole / within)


def effective_draws(chains: Floats) -> Floats:
    """By Geyer's initial monotone sequence."""
    chains = _halves(chains)
    n, (within, whole) = chains.shape[1], _variances(chains)
    spectrum = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * n, axis=1)
    covariances = np.fft.irfft((np.abs(spectrum) ** 2).mean(axis=0), axis=0)[: n - n % 2] / n
    correlations = 1 - (within - covariances) / whole
    pairs = np.minimum.accumulate(correlations[::2] + correlations[1::2], axis=0).clip(min=0)
    return len(chains) * n / np.maximum(2 * pairs.sum(axis=0) - 1, 0.5)
