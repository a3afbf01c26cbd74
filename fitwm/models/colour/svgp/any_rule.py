"""Recall under a kernel or a rule of the user's own, in NumPy, on a grid of colours.

Between those colours the density runs straight, so it sums to 1 whatever the rule.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fitwm.models.colour.recalls import Recalls
from fitwm.models.colour.svgp.readout import Simulated
from fitwm.models.colour.svgp.recall import WEAKEST
from fitwm.models.colour.svgp.simulation import Memory, Singles
from fitwm.models.contract import Floats
from fitwm.models.lanes import N_LANES
from fitwm.models.parameters import Values

_N_COLOURS = 180
_SPACING = 2 * np.pi / _N_COLOURS
_COLOURS = (_SPACING * np.arange(_N_COLOURS)).astype(np.float32)


class AnyRule(NamedTuple):
    """`covariance` takes differences between colours."""

    covariance: Callable[[Singles], Singles]
    recall: Callable[[Any, Any, Values], Any]
    reference: float

    def densities(self, memory: Memory, values: Values) -> Singles:
        """Blocks x lanes x items x colours."""
        inducing, coefficients, lengths = (np.moveaxis(field, -1, 1) for field in memory[:3])
        mean = coefficients / self.reference @ self.covariance(inducing[..., None] - _COLOURS)
        strength = np.maximum(lengths, WEAKEST)[..., None] / self.reference
        log_height = self.recall(mean, strength, values)
        height = np.exp(log_height - log_height.max(axis=-1, keepdims=True))
        return height / (_SPACING * height.sum(axis=-1, keepdims=True))

    def draw_responses(
        self, chosen: Memory, values: Values, n: int, rng: np.random.Generator
    ) -> Floats:
        """From the first n simulations, which hold one item each."""
        below = self.densities(chosen, values).reshape(-1, _N_COLOURS)[:n].cumsum(axis=1)
        cells = (below < rng.random((n, 1)) * below[:, -1:]).sum(axis=1)
        return _SPACING * (cells + rng.triangular(-1, 0, 1, n))


class AnyReadout:
    """Called as a `Readout` is."""

    def __init__(self, simulated: Iterable[Simulated], recalls: Recalls, rule: AnyRule) -> None:
        self._simulated, self._recalls, self._rule = list(simulated), recalls, rule

    def __call__(self, values: Values, shift: Any, match: Floats) -> Floats:
        responses, lanes = self._recalls.error - shift, np.arange(N_LANES)
        found, rank = np.zeros(len(responses)), np.empty(len(responses), np.intp)
        for group, visits, memory, chance in self._simulated:
            rank[group.trials] = np.arange(len(group.trials))
            trials = visits.trials.repeat(N_LANES // 2, axis=1)
            shares = visits.shares.repeat(N_LANES // 2, axis=1)
            cell, past = np.divmod(group.mirror[rank[trials]] * responses[trials] / _SPACING, 1)
            block, densities = visits.row // visits.n_items, self._rule.densities(memory, values)
            before, after = (
                densities[block[:, None], lanes, :, (cell.astype(int) + k) % _N_COLOURS]
                for k in (0, 1)
            )
            odds = match[group.items][rank[trials]] * memory.weight[block].mT
            density = np.average(before + past[..., None] * (after - before), axis=2, weights=odds)
            found += np.bincount(trials.ravel(), (shares * chance * density).ravel(), len(found))
        return found
