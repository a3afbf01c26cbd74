"""Slot models: K slots are dealt out among N items, and an item without one is guessed.

The target gets floor(K / N) slots, or one more with the chance that makes the mean K / N.
K need not be whole. A cue changes the target's share (see `target_load`).
"""

from itertools import pairwise
from typing import ClassVar

import numpy as np
import pandas as pd

from fitwm.models.colour.derived import KAPPA_SD, shares
from fitwm.models.colour.mixtures import Mixture, Rates
from fitwm.models.colour.recalls import Cells, Recalls
from fitwm.models.colour.references import FACTORIAL, MIXTUR, ZHANG_LUCK
from fitwm.models.colour.rival import (
    BIAS,
    CUE_WEIGHT,
    KAPPA,
    ColourRival,
    draw_errors,
    log_von_mises,
    target_load,
)
from fitwm.models.colour.tabulated import (
    ANGLES,
    MOTOR_SD,
    SWAPS,
    Tabulated,
    tabulated_sd,
    tabulated_shares,
)
from fitwm.models.contract import Floats
from fitwm.models.parameters import Bounds, Parameter, Values
from fitwm.tasks.registry import TASKS

_SEARCHED = (0.1, 12.0)
_LIMITS = (0.0, 1000.0)


def _share(cells: Cells, values: Values) -> Floats:
    """The target's mean number of slots, in the precision of the values."""
    slots = values["n_slots"]
    dtype = np.result_type(slots, 1.0)
    return slots / target_load(cells, values["cue_weight"]).astype(dtype)


def _empty_chance(cells: Cells, values: Values) -> Floats:
    return np.maximum(1 - _share(cells, values), 0)


class _SlotModel(ColourRival):
    parameters: ClassVar[tuple[Parameter, ...]] = (
        Parameter(
            "n_slots", "K, the mean number of slots", 3.0, _SEARCHED,
            limits=_LIMITS, usual=(1.5, 4.5), per_trial=True, scale="log", prior=(3.0, 0.8),
        ),
        KAPPA,
        CUE_WEIGHT,
        BIAS,
    )  # fmt: skip
    version = 2
    most_slots_per_item: float

    def refusal(self, table: pd.DataFrame) -> str | None:
        return TASKS[self.task].capacity_refusal(table)

    def regions(self, table: pd.DataFrame) -> list[dict[str, Bounds]]:
        """The likelihood has a kink wherever each item gets a whole number of slots."""
        counts = range(1, int(min(self.most_slots_per_item, _SEARCHED[1])) + 1)
        kinks = {float(size * count) for size in table["set_size"].unique() for count in counts}
        edges = sorted({*_LIMITS, *(kink for kink in kinks if kink < _SEARCHED[1])})
        return [{"n_slots": between} for between in pairwise(edges)]


class Slots(_SlotModel, Mixture):
    name = "slots"
    summary = "K slots, at most one for each item, all equally precise"
    citation = f"{ZHANG_LUCK}\n{MIXTUR}"
    departures = (
        "Spare slots were not used, and K could be fractional, as in Grange and Moore (2022). "
        "Any effect of a cue is ours."
    )
    derived = (KAPPA_SD, *shares(("n_slots", "set_size"), _empty_chance))
    most_slots_per_item = 1

    def rates(self, data: Recalls, values: Values) -> Rates:
        return Rates(_empty_chance(data.cells, values), 0.0, 1.0)


class SlotsAveraging(_SlotModel, Tabulated):
    name = "slots_averaging"
    title = "Slots and averaging"
    summary = "K slots; an item held in m of them has concentration m x kappa"
    citation = f"{ZHANG_LUCK}\n{MIXTUR}\n{FACTORIAL}"
    departures = (
        "As in Grange and Moore (2022), K could be fractional, and slots added their "
        "concentrations, where the paper divides the SD by the root of their number. Motor noise "
        "and swaps followed van den Berg, Awh and Ma (2014), but the motor noise was normal, and "
        "swaps grew as a power of the number of non-targets. Any effect of a cue is ours."
    )
    parameters = (*_SlotModel.parameters, MOTOR_SD, *SWAPS)
    most_slots_per_item = np.inf

    @staticmethod
    def log_noise(cells: Cells, values: Values) -> Floats:
        fewer, extra = np.divmod(_share(cells, values), 1)
        with np.errstate(divide="ignore"):
            sure, lucky = (
                np.log(chance)[..., None] + log_von_mises(count * values["kappa"], ANGLES)
                for count, chance in ((fewer, 1 - extra), (fewer + 1, extra))
            )
        return np.logaddexp(sure, lucky)

    derived = (
        tabulated_sd(("n_slots", "kappa", "motor_sd"), log_noise, _empty_chance),
        *tabulated_shares(("n_slots",), _empty_chance),
    )

    def draw_noise(self, trials: Cells, values: Values, rng: np.random.Generator) -> Floats:
        fewer, extra = np.divmod(_share(trials, values), 1)
        count = fewer + (rng.random(len(extra)) < extra)
        return draw_errors(0.0, count * values["kappa"], count == 0, rng)
