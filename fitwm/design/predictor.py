"""From coefficients to a parameter's values on its scale, in some rows of a design."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import log_ndtr

from fitwm.models.contract import Floats


class Ramp(NamedTuple):
    """A monotonic variable: the rise `matrix @ x`, times the share of it that a row has reached.

    Each step has a standard normal coefficient. Those become exponential numbers, whose shares are
    then uniform (Dirichlet), as in brms.
    """

    matrix: Any
    steps: NDArray[np.intp]  # sets of steps x steps, into the coefficients
    taken: Any  # rows x the steps of all the sets

    def _shares(self, x: Floats) -> tuple[Floats, Floats]:
        """Sets x steps x draws, and the totals that they are shares of."""
        sizes = -log_ndtr(x[self.steps])
        return sizes / (total := sizes.sum(axis=1, keepdims=True)), total

    def reached(self, x: Floats) -> Floats:
        return self.taken @ self._shares(x)[0].reshape(self.steps.size, -1)

    def slopes(self, x: Floats, by_row: Floats) -> Floats:
        """From a function's slopes on `reached`, to those on the steps' coefficients."""
        (shares, total), own = self._shares(x), x[self.steps]
        on_shares = (self.taken.T @ by_row).reshape(*self.steps.shape, -1)
        on_sizes = (on_shares - (shares * on_shares).sum(axis=1, keepdims=True)) / total
        return -on_sizes * np.exp(-(own**2) / 2 - log_ndtr(own)) / np.sqrt(2 * np.pi)


@dataclass(frozen=True)
class Predictor:
    """It takes coefficients x draws, and gives rows x draws."""

    matrix: Any
    ramps: tuple[Ramp, ...] = ()

    @cached_property
    def _transposed(self) -> Any:
        return self.matrix.T

    def __call__(self, x: Floats) -> Floats:
        found = self.matrix @ x
        for ramp in self.ramps:
            found += ramp.matrix @ x * ramp.reached(x)
        return found

    def slopes(self, x: Floats, by_row: Floats) -> Floats:
        """The chain rule: from a function's slopes on the rows, to those on the coefficients."""
        found = self._transposed @ by_row
        for ramp in self.ramps:
            found += ramp.matrix.T @ (by_row * ramp.reached(x))
            found[ramp.steps] += ramp.slopes(x, by_row * (ramp.matrix @ x))
        return found

    def only(self, rows: NDArray[np.bool_]) -> Predictor:
        """The other rows depend on nothing."""
        ramps = (ramp._replace(matrix=ramp.matrix * rows[:, None]) for ramp in self.ramps)
        return Predictor(self.matrix * rows[:, None], tuple(ramps))

    @classmethod
    def stacked(cls, parts: Sequence[Predictor]) -> Predictor:
        """The rows of dense parts that have the same coefficients."""
        same = zip(*(part.ramps for part in parts), strict=True)
        ramps = (
            Ramp(
                np.vstack([r.matrix for r in own]), own[0].steps, np.vstack([r.taken for r in own])
            )
            for own in same
        )
        return cls(np.vstack([part.matrix for part in parts]), tuple(ramps))

    def moved(self, places: NDArray[np.intp], size: int) -> Predictor:
        """For `size` coefficients, among which its own are at these places, or at -1 if unused."""

        def spread(matrix: Floats) -> Any:
            rows, columns = np.nonzero(matrix)
            starts = np.searchsorted(rows, np.arange(len(matrix) + 1))
            parts = matrix[rows, columns], places[columns], starts
            return sparse.csr_array(parts, shape=(len(matrix), size))

        ramps = (Ramp(spread(r.matrix), places[r.steps], r.taken) for r in self.ramps)
        return Predictor(spread(self.matrix), tuple(ramps))

    @classmethod
    def side_by_side(cls, parts: Sequence[Predictor]) -> Predictor:
        """Each part with rows and coefficients of its own."""
        starts = np.cumsum([0, *(part.matrix.shape[1] for part in parts)])
        ramps = (
            Ramp(
                sparse.block_diag([ramp.matrix for ramp in same], "csr"),
                np.vstack([ramp.steps + start for ramp, start in zip(same, starts, strict=False)]),
                sparse.block_diag([sparse.csr_array(ramp.taken) for ramp in same], "csr"),
            )
            for same in zip(*(part.ramps for part in parts), strict=True)
        )
        return cls(sparse.block_diag([part.matrix for part in parts], "csr"), tuple(ramps))
