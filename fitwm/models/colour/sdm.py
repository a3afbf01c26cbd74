"""Signal discrimination: an item activates nearby colours, and the most active after noise wins.

    p(x) is proportional to exp(c sqrt(kappa / 2 pi) exp(kappa (cos x - 1)))

with c = strength x N^-power. On a swap, x is measured from a non-target.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from fitwm.models.colour.recalls import Recalls, missing_non_targets
from fitwm.models.colour.rival import (
    CUE_WEIGHT,
    KAPPA,
    POWER,
    SWAP_POWER,
    SWAP_RATE,
    ColourRival,
    power_law,
    report_chances,
)
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values
from fitwm.tasks.colour.columns import wrap

# The density is even, so half the circle is enough.
_CELL = np.pi / 256
_GRID = np.arange(_CELL / 2, np.pi, _CELL)
_GRID_CLOSENESS = np.cos(_GRID) - 1


class SignalDiscrimination(ColourRival):
    name = "sdm"
    summary = "Signal discrimination, with strength that falls as a power of set size, and swaps"
    citation = "Oberauer (2023), Psychological Review 130, 841-852"
    parameters = (
        Parameter(
            "strength",
            "Memory strength c at set size 1",
            8.0,
            (0.05, 100.0),
            log=True,
            usual=(6.0, 20.0),
        ),
        replace(
            KAPPA,
            description="Concentration of the activation about an item",
            default=3.0,
            bounds=(0.1, 50.0),
            limits=None,
            usual=(1.8, 3.6),
        ),
        replace(POWER, default=0.5, usual=(0.3, 0.8)),
        SWAP_RATE,
        SWAP_POWER,
        CUE_WEIGHT,
    )

    def refusal(self, table: pd.DataFrame) -> str | None:
        return missing_non_targets(table)

    def log_p(self, data: Recalls, values: Values) -> Floats:
        height, on_grid = _activation(data, values)
        peak = 1 / (2 * _CELL * on_grid.sum(axis=1))
        drop = np.exp(values["kappa"] * data.closeness) - 1
        density = peak[data.item_condition] * np.exp(height[data.item_condition] * drop)
        return data.log_density(data.sum_items(report_chances(data, values) * density))

    def simulate(self, data: Recalls, values: Values, rng: np.random.Generator) -> Floats:
        noise = rng.uniform(-_CELL / 2, _CELL / 2, len(data.error))
        for condition, weights in enumerate(_activation(data, values)[1]):
            trials = data.condition == condition
            noise[trials] += rng.choice(_GRID, trials.sum(), p=weights / weights.sum())
        reported = data.choose_items(report_chances(data, values), rng)
        return wrap(data.offset[reported] + noise * rng.choice([-1, 1], len(noise)))


def _activation(data: Recalls, values: Values) -> tuple[Floats, Floats]:
    """In each condition, the activation's height, and the density on the grid over its peak."""
    height = values["strength"] * np.sqrt(values["kappa"] / (2 * np.pi)) * power_law(data, values)
    drop = np.exp(values["kappa"] * _GRID_CLOSENESS) - 1
    return height, np.exp(height[:, None] * drop)
