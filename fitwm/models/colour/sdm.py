"""Signal discrimination: an item activates nearby colours, and the most active after noise wins.

    p(x) is proportional to exp(c sqrt(kappa / 2 pi) exp(kappa (cos x - 1)))

with c = strength x N^-power. On a swap, x is measured from a non-target.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from fitwm.models.colour.recalls import Cells, missing_non_targets
from fitwm.models.colour.rival import BIAS, CUE_WEIGHT, KAPPA, power_law, power_of
from fitwm.models.colour.tabulated import (
    ANGLES,
    SWAPS,
    Tabulated,
    distinct,
    tabulated_sd,
    tabulated_shares,
    to_density,
)
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values

_FINE = np.linspace(-np.pi, np.pi, 1440, endpoint=False)


class SignalDiscrimination(Tabulated):
    name = "sdm"
    title = "Signal discrimination"
    summary = "Signal discrimination, with strength that falls as a power of set size, and swaps"
    citation = (
        "Oberauer, K. (2023). Measurement models for visual working memory: A factorial model "
        "comparison. Psychological Review, 130, 841-852."
    )
    departures = (
        "Strength was a power of the set size, and not free at each. Non-targets did not add to "
        "the activation, but were reported in place of the target on some trials, whose share "
        "grew as a power of their number. Any effect of a cue is ours."
    )
    parameters = (
        Parameter(
            "strength", "Memory strength c at set size 1", 8.0, (0.05, 100.0),
            log=True, usual=(6.0, 20.0), per_trial=True, prior=(10.0, 1.0),
        ),
        replace(
            KAPPA, description="Concentration of the activation about an item", default=3.0,
            bounds=(0.1, 50.0), limits=None, usual=(1.8, 3.6), prior=(3.0, 0.8),
        ),
        power_of("strength", 0.5, (0.3, 0.8)),
        *SWAPS,
        CUE_WEIGHT,
        BIAS,
    )  # fmt: skip
    version = 2

    def refusal(self, table: pd.DataFrame) -> str | None:
        return missing_non_targets(table)

    @staticmethod
    def log_noise(cells: Cells, values: Values) -> Floats:
        return to_density(_activation(_height(cells, values), values["kappa"], ANGLES))

    derived = (tabulated_sd(("strength", "kappa", "power"), log_noise), *tabulated_shares())

    def draw_noise(self, trials: Cells, values: Values, rng: np.random.Generator) -> Floats:
        height, kappa = np.broadcast_arrays(_height(trials, values), values["kappa"])
        firsts, cell = distinct(trials.set_size, [height, kappa])
        noise = (_FINE[1] - _FINE[0]) * (rng.random(len(cell)) - 0.5)
        for index, first in enumerate(firsts):
            weights, own = np.exp(_activation(height[first], kappa[first], _FINE)), cell == index
            noise[own] += rng.choice(_FINE, own.sum(), p=weights / weights.sum())
        return noise


def _height(cells: Cells, values: Values) -> Floats:
    return values["strength"] * np.sqrt(values["kappa"] / (2 * np.pi)) * power_law(cells, values)


def _activation(height: Floats, kappa: Floats, angles: Floats) -> Floats:
    """Less its peak."""
    return height[..., None] * np.expm1(np.asarray(kappa)[..., None] * (np.cos(angles) - 1))
