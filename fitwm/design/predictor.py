"""From coefficients to a parameter's values on its scale, in some rows of a design."""

from collections.abc import Sequence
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
    steps: NDArray[np.intp]  # rows x steps, into the coefficients
    taken: Floats  # rows x steps

    def reached(self, x: Floats) -> tuple[Floats, Floats]:
        """Rows x draws, and the total that it is a share of."""
        sizes = -log_ndtr(x)
        total, taken = (self._summing(weights, len(x)) @ sizes for weights in (1.0, self.taken))
        return taken / total, total

    def slopes(self, x: Floats, by_row: Floats) -> Floats:
        """From a function's slopes on `reached`, to those on the steps' coefficients."""
        (reached, total), growth = self.reached(x), -np.exp(-(x**2) / 2 - log_ndtr(x))
        every, taken = (self._summing(weights, len(x)).T for weights in (1.0, self.taken))
        on_sizes = taken @ (by_row / total) - every @ (by_row * reached / total)
        return np.where(on_sizes == 0, 0, on_sizes * growth / np.sqrt(2 * np.pi))

    def _summing(self, weights: Any, size: int) -> Any:
        n_rows, n_steps = self.steps.shape
        values = np.broadcast_to(weights, self.steps.shape).ravel()
        starts = np.arange(n_rows + 1) * n_steps
        return sparse.csr_array((values, self.steps.ravel(), starts), (n_rows, size))


class Predictor(NamedTuple):
    """It takes coefficients x draws, and gives rows x draws."""

    matrix: Any
    ramps: tuple[Ramp, ...] = ()

    def __call__(self, x: Floats) -> Floats:
        found = self.matrix @ x
        for ramp in self.ramps:
            found += ramp.matrix @ x * ramp.reached(x)[0]
        return found

    def slopes(self, x: Floats, by_row: Floats) -> Floats:
        """The chain rule: from a function's slopes on the rows, to those on the coefficients."""
        found = self.matrix.T @ by_row
        for ramp in self.ramps:
            found += ramp.matrix.T @ (by_row * ramp.reached(x)[0])
            found += ramp.slopes(x, by_row * (ramp.matrix @ x))
        return found

    def only(self, rows: NDArray[np.bool_]) -> Predictor:
        """The other rows depend on nothing."""
        ramps = (ramp._replace(matrix=ramp.matrix * rows[:, None]) for ramp in self.ramps)
        return Predictor(self.matrix * rows[:, None], tuple(ramps))

    @classmethod
    def stacked(cls, parts: Sequence[Predictor]) -> Predictor:
        """The rows of dense parts that have the same coefficients."""
        same = zip(*(part.ramps for part in parts), strict=True)
        ramps = (Ramp(*map(np.vstack, zip(*ramp, strict=True))) for ramp in same)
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
                np.vstack([ramp.taken for ramp in same]),
            )
            for same in zip(*(part.ramps for part in parts), strict=True)
        )
        return cls(sparse.block_diag([part.matrix for part in parts], "csr"), tuple(ramps))
