"""Where a rule on one feature has its boundary, for models whose authors set that by hand."""

import numpy as np

from fitwm.models.contract import Floats


def best_cut(positions: Floats, taught: Floats) -> float:
    """The cut that sorts the training trials best; of several, the nearest to the middle."""
    levels, low, total = np.unique(positions), np.zeros(taught.shape[1]), taught.sum(axis=0)
    by_level = np.zeros((len(levels), taught.shape[1]))
    for item, position in enumerate(positions):
        for label in range(len(total)):
            by_level[np.searchsorted(levels, position), label] += taught[item, label]
    best, most = 0.5, -np.inf
    for level in range(len(levels) - 1):
        low += by_level[level]
        cut = (levels[level] + levels[level + 1]) / 2
        merit = low.max() + (total - low).max() - abs(cut - 0.5)
        if merit > most:
            best, most = cut, merit
    return best
