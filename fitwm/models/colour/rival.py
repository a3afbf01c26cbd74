"""What the colour models have in common: noise, bias and the effect of a cue."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import i0e

from fitwm.compiled import step
from fitwm.models.batches import Real
from fitwm.models.colour.recalls import Cells, Items, Mask, Recalls, has_cue
from fitwm.models.contract import ExactModel, Floats, Model
from fitwm.models.parameters import Bounds, Effect, Parameter, Values
from fitwm.tasks.colour.columns import wrap

KAPPA = Parameter(
    "kappa", "Concentration of the von Mises noise on a remembered colour", 10.0, (0.05, 500.0),
    limits=(0.0, 1e6), usual=(4.0, 25.0), log=True, per_trial=True, prior=(10.0, 1.0),
)  # fmt: skip
CUE_WEIGHT = Parameter(
    "cue_weight", "How many uncued items a cued one counts for; 1 is no effect", 1.5, (0.2, 30.0),
    limits=(1e-3, 1e3), log=True, per_trial=True, affects=has_cue, usual=(1.1, 2.5),
    prior=(1.5, 0.8), effect=Effect("cue", 1.0), off=1.0,
)  # fmt: skip
BIAS = Parameter(
    "bias", "A constant added to every response, in radians", 0.0, (-1.0, 1.0), free=False,
    limits=(-np.pi, np.pi), usual=(-0.1, 0.1), per_trial=True, prior=(0.0, 0.15), off=0.0,
)  # fmt: skip


def power_of(amount: str, default: float, usual: Bounds) -> Parameter:
    return Parameter(
        "power", "Memory falls as set size to the minus this power", default, (0.0, 4.0),
        limits=(-4.0, 8.0), usual=usual, per_trial=True, prior=(default, 0.6),
        affects=lambda table: table["set_size"].nunique() > 1,
        effect=Effect("set_size", default, (amount,)), off=0.0,
    )  # fmt: skip


class ColourModel(Model):
    task: ClassVar[str] = "colour"
    steps: ClassVar[tuple[str, ...]] = ("shift",)
    independent_trials = True

    @staticmethod
    def shift(trials: Recalls, values: Values) -> Any:
        """The radians that are added to each response."""
        return values["bias"]


class ColourRival(ColourModel, ExactModel):
    batched = True

    def prepare(self, table: pd.DataFrame) -> Any:
        return Recalls.from_table(table)


def log_von_mises(kappa: Floats, angles: Floats) -> Floats:
    """With the angles on a new last axis."""
    return kappa[..., None] * (np.cos(angles) - 1) - np.log(2 * np.pi * i0e(kappa))[..., None]


@step
def closeness(items: Items, item: int, cos: Real, sin: Real) -> Real:
    """cos(response - shift - colour) - 1, given the shift's cosine and sine."""
    return items.closeness[item] * cos + (items.sin[item] * sin + (cos - 1.0))


def target_load(cells: Cells, cue_weight: Any) -> Floats:
    """1 over the target's share of memory: the set size, if there is no cue."""
    if not np.any(cells.cue):
        return np.asarray(cells.set_size, float)
    total = cells.set_size + (cue_weight - 1) * (cells.cue != 0)
    return total / np.where(cells.cue > 0, cue_weight, 1)


def power_law(cells: Cells, values: Values) -> Floats:
    """Memory in each cell, relative to one item alone.

    With a single set size the power is not fitted, and the amount at set size 1 is an
    extrapolation at its default.
    """
    return target_load(cells, values["cue_weight"]) ** -np.asarray(values["power"], float)


def draw_errors(centre: Any, kappa: Any, guessed: Mask, rng: np.random.Generator) -> Floats:
    """Von Mises noise about each centre, or a uniform guess."""
    return wrap(centre + rng.vonmises(0, np.where(guessed, 0.0, kappa)))
