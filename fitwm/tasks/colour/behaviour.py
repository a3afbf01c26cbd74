"""The size and the distribution of recall errors, round the target and round the non-targets."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fitwm.tables.cells import Floats
from fitwm.tasks.behaviour import Behaviour, Chart, Measured, cells, means_by
from fitwm.tasks.colour.columns import wrap
from fitwm.tasks.trials import Trials, numbered_columns

# Odd, so that one bin is centred on no error.
ERROR_BINS, NON_TARGET_BINS = 25, 9


class Errors(Behaviour):
    def __init__(self, trials: Trials, split: Sequence[str]) -> None:
        self.split = [column for column in split if column != "set_size"]
        self.scale, unit = trials.reading.units_per_radian, trials.reading.unit
        density = f"Density (per {unit.removesuffix('s')})"
        self.charts = {
            "error": Chart("Recall Error", "Set size", f"Mean absolute error ({unit})"),
            "error distribution": Chart(
                "Error Distributions", f"Response \N{MINUS SIGN} target ({unit})", density, "bins"
            ),
            "non-target distribution": Chart(
                "Responses Round the Non-Targets",
                f"Response \N{MINUS SIGN} non-target ({unit})",
                density,
                "bins",
                "A peak at 0 shows swaps.",
            ),
        }

    def measure(self, table: pd.DataFrame, outcomes: Floats) -> Iterator[Measured]:
        sizes = table["set_size"].to_numpy()
        offsets = table[numbered_columns(table, "offset")].to_numpy(float)
        for condition, rows in cells(table, self.split):
            sized = np.abs(outcomes[:, rows]) * self.scale
            yield Measured("error", condition, *means_by(sizes[rows], sized))
        for condition, rows in cells(table, ["set_size", *self.split]):
            errors = outcomes[:, rows]
            yield Measured("error distribution", condition, *self._density(errors, ERROR_BINS))
            trial, slot = np.nonzero(~np.isnan(offsets[rows]))
            if len(trial):
                around = errors[:, trial] - offsets[rows][trial, slot]
                density = self._density(around, NON_TARGET_BINS)
                yield Measured("non-target distribution", condition, *density)

    def _density(self, angles: Floats, n_bins: int) -> tuple[list[float], Floats]:
        width = 2 * np.pi / n_bins
        bins = np.nan_to_num((wrap(angles) + np.pi) // width % n_bins, nan=n_bins).astype(int)
        bins += (n_bins + 1) * np.arange(len(angles))[:, None]
        counts = np.bincount(bins.ravel(), minlength=len(angles) * (n_bins + 1))
        counts = counts.reshape(len(angles), -1)[:, :-1]
        with np.errstate(invalid="ignore"):
            density = counts / counts.sum(axis=1, keepdims=True) / (width * self.scale)
        return ((np.arange(n_bins) - n_bins // 2) * width * self.scale).tolist(), density
