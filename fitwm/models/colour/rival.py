"""What the closed-form colour models have in common: noise, swaps and the effect of a cue."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import i0e

from fitwm.models.colour.recalls import UNIFORM, Mask, Recalls, has_cue, has_non_targets
from fitwm.models.contract import ExactModel, Floats
from fitwm.models.parameters import Parameter, Values
from fitwm.tasks.colour.columns import wrap

KAPPA = Parameter(
    "kappa",
    "Concentration of the von Mises noise on a remembered colour",
    10.0,
    (0.05, 500.0),
    limits=(0.0, 1e6),
    usual=(4.0, 25.0),
    log=True,
)
CUE_WEIGHT = Parameter(
    "cue_weight",
    "How many uncued items a cued one counts for; 1 is no effect",
    1.5,
    (0.2, 30.0),
    limits=(1e-3, 1e3),
    log=True,
    affects=has_cue,
    usual=(1.1, 2.5),
)
POWER = Parameter(
    "power",
    "Memory falls as set size to the minus this power",
    1.0,
    (0.0, 4.0),
    limits=(-4.0, 8.0),
    usual=(0.4, 1.2),
    affects=lambda table: table["set_size"].nunique() > 1,
)
SWAP_RATE = Parameter(
    "swap_rate",
    "Chance of reporting the non-target at set size 2",
    0.03,
    (0.0, 1.0),
    log=True,
    offset=0.02,
    usual=(0.005, 0.1),
    affects=has_non_targets,
)
SWAP_POWER = Parameter(
    "swap_power",
    "Swaps grow as the number of non-targets to this power",
    1.0,
    (0.0, 4.0),
    usual=(0.8, 1.8),
    affects=lambda table: table["set_size"][has_non_targets(table)].nunique() > 1,
)


class ColourRival(ExactModel):
    task: ClassVar[str] = "colour"

    def prepare(self, table: pd.DataFrame) -> Any:
        return Recalls.from_table(table)


def von_mises_peak(kappa: Any) -> Floats:
    """The density at the mean; elsewhere it is this times exp(kappa (cos(x) - 1))."""
    return UNIFORM / i0e(kappa)


def target_load(data: Recalls, cue_weight: float) -> Floats:
    """In each condition, 1 over the target's share of memory: the set size, if there is no cue."""
    if not data.has_cues:
        return data.set_size.astype(float)
    total = data.set_size + (cue_weight - 1) * (data.cue != 0)
    return total / np.where(data.cue > 0, cue_weight, 1)


def power_law(data: Recalls, values: Values) -> Floats:
    """Memory in each condition, relative to one item alone.

    With a single set size the power is not fitted, and the amount at set size 1 is an
    extrapolation at its default.
    """
    return target_load(data, values["cue_weight"]) ** -values["power"]


def report_chances(data: Recalls, values: Values) -> Floats:
    """For each item, the chance that it is the one reported. A cue multiplies its odds.

    The target's is (1 - swap_rate)^((N - 1)^swap_power), and the non-targets share the rest.
    """
    n_others = np.maximum(data.set_size - 1, 1)
    keep = (1 - values["swap_rate"]) ** (n_others ** values["swap_power"] * (data.set_size > 1))
    swap = (1 - keep) / n_others
    chances = np.where(data.is_target, keep[data.item_condition], swap[data.item_condition])
    if not data.has_cues:
        return chances
    chances[data.is_cued] *= values["cue_weight"]
    return chances / data.sum_items(chances)[data.trial]


def draw_errors(centre: Any, kappa: Any, guessed: Mask, rng: np.random.Generator) -> Floats:
    """Von Mises noise about each centre, or a uniform guess."""
    return wrap(centre + rng.vonmises(0, np.where(guessed, 0.0, kappa)))
