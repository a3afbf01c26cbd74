"""Signal discrimination: an item activates nearby colours, and the most active after noise wins.

    p(x) is proportional to exp(c sqrt(kappa / 2 pi) exp(kappa (cos x - 1)))

with c = strength x N^-power. On a swap, x is measured from a non-target.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from fitwm.models.colour.recalls import Recalls, missing_non_targets
from fitwm.models.colour.rival import BIAS, CUE_WEIGHT, KAPPA, power_law, power_of
from fitwm.models.colour.tabulated import ANGLES, SWAPS, Tabulated, to_density
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values

_FINE = np.linspace(-np.pi, np.pi, 1440, endpoint=False)


class SignalDiscrimination(Tabulated):
    name = "sdm"
    title = "Signal discrimination"
    summary = "Signal discrimination, with strength that falls as a power of set size, and swaps"
    citation = "Oberauer (2023), Psychological Review 130, 841-852"
    departures = "Strength and swaps were powers of the set size, and not free at each."
    parameters = (
        Parameter(
            "strength", "Memory strength c at set size 1", 8.0, (0.05, 100.0),
            log=True, usual=(6.0, 20.0), prior=(10.0, 1.0),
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

    def log_noise(self, data: Recalls, values: Values) -> Floats:
        return to_density(_activation(data, values, ANGLES))

    def draw_noise(self, data: Recalls, values: Values, rng: np.random.Generator) -> Floats:
        noise = (_FINE[1] - _FINE[0]) * (rng.random(len(data.error)) - 0.5)
        for condition, weights in enumerate(np.exp(_activation(data, values, _FINE))):
            trials = data.condition == condition
            noise[trials] += rng.choice(_FINE, trials.sum(), p=weights / weights.sum())
        return noise


def _activation(data: Recalls, values: Values, angles: Floats) -> Floats:
    """In each condition, less its peak."""
    kappa = np.asarray(values["kappa"])
    height = values["strength"] * np.sqrt(kappa / (2 * np.pi)) * power_law(data, values)
    return height[..., None] * np.expm1(kappa[..., None] * (np.cos(angles) - 1))
