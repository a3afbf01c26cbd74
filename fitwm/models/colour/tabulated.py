"""Models that give the noise on one item as a table. Motor noise, swaps and bias are added here."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from scipy.fft import dct, idct

from fitwm.compiled import kernel
from fitwm.models.colour.recalls import Indices, Mask, Recalls, lists_non_targets
from fitwm.models.colour.rival import ColourRival
from fitwm.models.contract import Floats
from fitwm.models.parameters import Effect, Parameter, Values
from fitwm.tasks.colour.columns import wrap

# The noise is even, so half the circle is enough.
ANGLES = np.radians(np.arange(181.0))
CELLS = np.r_[1, np.full(179, 2), 1] * ANGLES[1]  # how much of the whole circle each stands for
ROUNDING = 1e-13  # of a density that has been through a cosine transform

MOTOR_SD = Parameter(
    "motor_sd", "SD of the noise in making a response, in radians", 0.1, (0.0, 1.0),
    limits=(0.0, 10.0), log=True, offset=0.05, usual=(0.05, 0.15), prior=(0.1, 0.8),
)  # fmt: skip
SWAPS = (
    Parameter(
        "swap_rate", "Chance of reporting the non-target at set size 2", 0.03, (0.0, 1.0),
        log=True, offset=0.02, usual=(0.005, 0.1), affects=lists_non_targets, prior=(0.03, 1.5),
    ),
    Parameter(
        "swap_power", "Swaps grow as the number of non-targets to this power", 1.0, (0.0, 4.0),
        usual=(0.8, 1.8), prior=(1.2, 0.6), effect=Effect("set_size", 1.0, ("swap_rate",)),
        affects=lambda table: table["set_size"][lists_non_targets(table)].nunique() > 1,
    ),
)  # fmt: skip


class Tabulated(ColourRival):
    _ABSENT: ClassVar[Values] = {"motor_sd": 0.0, "swap_rate": 0.0, "swap_power": 1.0}

    @abstractmethod
    def log_noise(self, data: Recalls, values: Values) -> Floats:
        """[Draw x] condition x ANGLES: the log density of an error from the reported item."""

    @abstractmethod
    def draw_noise(self, data: Recalls, values: Values, rng: np.random.Generator) -> Floats:
        """One such error for each trial."""

    def log_p(self, data: Recalls, values: Values) -> Floats:
        values = {**self._ABSENT, **values}
        draws = max(np.shape(value)[:1] for value in values.values())
        table = _blurred(self.log_noise(data, values), np.asarray(values["motor_sd"]))
        rows = (int(np.prod(draws)), len(data.cue))
        density = _mix(
            table.reshape(-1, *table.shape[-2:]),
            np.zeros(rows) + _swap_chance(data, values),
            np.zeros((rows[0], 2)) + np.hstack(np.broadcast_arrays(*_cue_and_bias(values))),
            *(data.gap, data.trial, data.item_condition, data.is_target, data.is_cued),
            data.set_size,
        )
        return data.log_density(density.reshape(*draws, -1))

    def simulate(self, data: Recalls, values: Values, rng: np.random.Generator) -> Floats:
        values = {**self._ABSENT, **values}
        swap, others = _swap_chance(data, values), np.maximum(data.set_size - 1, 1)
        odds = np.where(
            data.is_target, *np.array([1 - swap, swap / others])[:, data.item_condition]
        )
        reported = data.choose_items(odds * values["cue_weight"] ** data.is_cued, rng)
        motor = values["bias"] + values["motor_sd"] * rng.standard_normal(len(reported))
        return wrap(data.offset[reported] + self.draw_noise(data, values, rng) + motor)


def to_density(log_height: Floats) -> Floats:
    """Normalised as `_mix` will interpolate it, since a peak may be narrower than a step."""
    wide = np.concatenate([log_height[..., 1:2], log_height, log_height[..., -2:-1]], axis=-1)
    halfway = (9 * (wide[..., 1:-2] + wide[..., 2:-1]) - wide[..., :-3] - wide[..., 3:]) / 16
    total = np.exp(log_height) @ CELLS / 2 + np.exp(halfway).sum(axis=-1) * ANGLES[1]
    return log_height - np.log(total)[..., None]


def _cue_and_bias(values: Values) -> tuple[Floats, Floats]:
    return np.reshape(values["cue_weight"], (-1, 1)), np.reshape(values["bias"], (-1, 1))


def _swap_chance(data: Recalls, values: Values) -> Floats:
    """In each condition, 1 - (1 - swap_rate)^((N - 1)^swap_power)."""
    exposure = np.maximum(data.set_size - 1.0, 1) ** values["swap_power"] * (data.set_size > 1)
    return 1 - (1 - values["swap_rate"]) ** exposure


def _blurred(log_density: Floats, sd: Floats) -> Floats:
    """Convolved with a wrapped normal, which damps each harmonic."""
    if not sd.any():
        return log_density
    damping = np.exp(-0.5 * (sd[..., None] * np.arange(len(ANGLES))) ** 2)
    density = idct(dct(np.exp(np.maximum(log_density, -60)), 1) * damping, 1)
    return np.log(np.maximum(density, 0) + ROUNDING)


@kernel
def _mix(
    tables: Floats,
    swap: Floats,
    cue_and_bias: Floats,
    gap: Floats,
    trial: Indices,
    condition: Indices,
    is_target: Mask,
    is_cued: Mask,
    set_size: Indices,
) -> Floats:
    """Draw x trial: each item's density, by cubic interpolation, times its chance of report."""
    last = tables.shape[2] - 1
    density, total = np.zeros((len(swap), trial.max() + 1)), np.empty(trial.max() + 1)
    for draw in range(len(swap)):
        total[:], cue_weight, bias = 1e-300, cue_and_bias[draw, 0], cue_and_bias[draw, 1]
        own = tables[draw % len(tables)]
        for item, k in enumerate(condition):
            odds = (
                1 - swap[draw, k] + 1e-200 if is_target[item] else swap[draw, k] / (set_size[k] - 1)
            )
            odds *= cue_weight if is_cued[item] else 1.0
            if odds > 0:
                turns = (gap[item] - bias) / (2 * np.pi)
                place = 2 * last * abs(turns - np.rint(turns))
                at = min(int(place), last - 1)
                a, b, c = own[k, abs(at - 1)], own[k, at], own[k, at + 1]
                d, t = own[k, last - abs(last - at - 2)], place - at
                bend = 2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)
                density[draw, trial[item]] += odds * np.exp(b + t / 2 * (c - a + t * bend))
                total[trial[item]] += odds
        for t in range(len(total)):
            density[draw, t] /= total[t]
    return density
