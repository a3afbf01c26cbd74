"""Models that give the noise on one item as a table. Motor noise, swaps and bias are added here."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.fft import dct, idct

from fitwm.compiled import kernel
from fitwm.kernel_math import random_bits
from fitwm.models.colour.derived import OfCells, circular_sd, shares
from fitwm.models.colour.recalls import Cells, Indices, Items, Recalls, lists_non_targets
from fitwm.models.colour.rival import ColourRival
from fitwm.models.contract import Floats
from fitwm.models.parameters import Derived, Effect, Parameter, Values
from fitwm.tasks.colour.columns import wrap

# The noise is even, so half the circle is enough.
ANGLES = np.radians(np.arange(181.0))
CELLS = np.r_[1, np.full(179, 2), 1] * ANGLES[1]  # how much of the whole circle each stands for
ROUNDING = 1e-13  # of a density that has been through a cosine transform
_TABLES_AT_ONCE = 1024

MOTOR_SD = Parameter(
    "motor_sd", "SD of the noise in making a response, in radians", 0.1, (0.0, 1.0),
    limits=(0.0, 10.0), log=True, offset=0.05, usual=(0.05, 0.15), per_trial=True,
    prior=(0.1, 0.8), off=0.0,
)  # fmt: skip
SWAPS = (
    Parameter(
        "swap_rate", "Chance of reporting the non-target at set size 2", 0.03, (0.0, 1.0),
        log=True, offset=0.02, usual=(0.005, 0.1), per_trial=True, affects=lists_non_targets,
        prior=(0.03, 1.5), off=0.0,
    ),
    Parameter(
        "swap_power", "Swaps grow as the number of non-targets to this power", 1.0, (0.0, 4.0),
        usual=(0.8, 1.8), per_trial=True, prior=(1.2, 0.6),
        effect=Effect("set_size", 1.0, ("swap_rate",)), off=1.0,
        only_if=lambda held: held.get("swap_rate") != 0,
        affects=lambda table: table["set_size"][lists_non_targets(table)].nunique() > 1,
    ),
)  # fmt: skip


class Tabulated(ColourRival):
    """One table serves all the trials that have the same set size, cue and values."""

    is_costly = True
    _ABSENT: ClassVar[Values] = {"motor_sd": 0.0, "swap_rate": 0.0, "swap_power": 1.0}

    @staticmethod
    @abstractmethod
    def log_noise(cells: Cells, values: Values) -> Floats:
        """[Draw x] cell x ANGLES: the log density of an error from the reported item."""

    @abstractmethod
    def draw_noise(self, trials: Cells, values: Values, rng: np.random.Generator) -> Floats:
        """One such error for each trial."""

    def log_p(self, data: Recalls, values: Values) -> Floats:
        values = {**self._ABSENT, **values}
        draws = max(np.shape(value)[:-1] for value in values.values())
        density = np.empty((*(draws or (1,)), len(data.error)))
        shifts = _grid(self.shift(data, values))
        values.pop("bias", None)
        for trials, cell, cells, own in _alike(data, values, len(density)):
            table = _blurred(self.log_noise(cells, own), np.asarray(own["motor_sd"]))
            _mix(
                np.ascontiguousarray(table).reshape(-1, *table.shape[-2:]),
                (_grid(_swap_chance(cells, own)), _grid(own["cue_weight"]), shifts),
                data.items,
                trials,
                cell,
                density,
            )
        return data.log_density(density.reshape(*draws, -1))

    def simulate(self, data: Recalls, values: Values, rng: np.random.Generator) -> Floats:
        values = {**self._ABSENT, **values}
        swap, others = _swap_chance(data.cells, values), np.maximum(data.set_size - 1, 1)
        odds = np.where(data.is_target, (1 - swap)[data.trial], (swap / others)[data.trial])
        odds *= data.for_items(values["cue_weight"]) ** data.is_cued
        reported = data.offset[data.choose_items(odds, rng)]
        motor = self.shift(data, values) + values["motor_sd"] * rng.standard_normal(len(reported))
        return wrap(reported + self.draw_noise(data.cells, values, rng) + motor)


def tabulated_sd(
    needs: tuple[str, ...], log_noise: OfCells, guess: OfCells | None = None
) -> Derived:
    """Guesses add nothing to the mean cosine, and motor noise damps it."""

    def resultant(cells: Cells, values: Values) -> Floats:
        arrays = {name: value for name, value in values.items() if np.ndim(value)}
        sizes, *columns = np.broadcast_arrays(cells.set_size, *arrays.values())
        mean_cos = np.empty(sizes.size)
        for start in range(0, sizes.size, _TABLES_AT_ONCE):
            part = slice(start, start + _TABLES_AT_ONCE)
            own = {name: c.flat[part][:, None] for name, c in zip(arrays, columns, strict=True)}
            table = log_noise(Cells(sizes.flat[part][:, None], cells.cue), {**values, **own})
            weights = np.exp(table[:, 0]) * CELLS
            mean_cos[part] = weights @ np.cos(ANGLES) / weights.sum(axis=1)
        stored = np.maximum(1 - guess(cells, values), 1e-300) if guess else 1.0
        damping = np.exp(-0.5 * values.get("motor_sd", 0.0) ** 2)
        return mean_cos.reshape(sizes.shape) * damping / stored

    return circular_sd((*needs, "set_size"), resultant)


def tabulated_shares(
    needs: tuple[str, ...] = (), guess: OfCells | None = None
) -> tuple[Derived, ...]:
    """A swap to an item that is not held is a guess."""

    def swap(cells: Cells, values: Values) -> Floats:
        return _swap_chance(cells, values) * (1 - guess(cells, values) if guess else 1.0)

    return shares((*needs, "swap_rate", "swap_power", "set_size"), guess, swap)


def to_density(log_height: Floats) -> Floats:
    """Normalised as `_mix` will interpolate it, since a peak may be narrower than a step."""
    wide = np.concatenate([log_height[..., 1:2], log_height, log_height[..., -2:-1]], axis=-1)
    halfway = (9 * (wide[..., 1:-2] + wide[..., 2:-1]) - wide[..., :-3] - wide[..., 3:]) / 16
    total = np.exp(log_height) @ CELLS / 2 + np.exp(halfway).sum(axis=-1) * ANGLES[1]
    return log_height - np.log(total)[..., None]


def distinct(keys: Indices, values: list[Any]) -> tuple[Indices, Indices]:
    """The first of each distinct combination of a key and these values, and which one each has.

    The values have the keys' length on their last axis. They are compared by a 64-bit hash.
    """
    hashes = keys.astype(np.uint64)
    for value in values:
        _stir(hashes, np.require(np.atleast_2d(value), float, ["C", "W"]).view(np.uint64))
    which = pd.factorize(hashes)[0]
    return np.flatnonzero(np.diff(np.maximum.accumulate(which), prepend=-1)), which


@kernel
def _stir(hashes: np.ndarray, rows: np.ndarray) -> None:
    for row in rows:
        for k in range(len(hashes)):
            hashes[k] = random_bits(hashes[k] + np.uint64(1)) ^ row[k]


def _alike(
    data: Recalls, values: Values, n_draws: int
) -> Iterator[tuple[Indices, Indices, Cells, Values]]:
    """A few cells at a time: their trials, each trial's cell, the cells, and their values."""
    varied = {name: value for name, value in values.items() if np.shape(value)[-1:] > (1,)}
    firsts, cell = distinct(data.condition, list(varied.values()))
    step, order = max(_TABLES_AT_ONCE // n_draws, 16), np.argsort(cell, kind="stable")
    edges = np.searchsorted(cell[order], np.arange(0, len(firsts) + step, step))
    for k, start in enumerate(range(0, len(firsts), step)):
        first, trials = firsts[start : start + step], order[edges[k] : edges[k + 1]]
        own = {**values, **{name: _narrowed(value[..., first]) for name, value in varied.items()}}
        own |= {name: value.astype(float) for name, value in own.items() if np.ndim(value)}
        yield trials, cell[trials] - start, Cells(data.set_size[first], data.cue[first]), own


def _narrowed(value: Floats) -> Floats:
    """What is the same in every cell need be worked with only once."""
    return value[..., :1] if (value == value[..., :1]).all() else value


def _grid(value: Any) -> Floats:
    return np.require(np.atleast_2d(value), float, ["C", "W"])


def _swap_chance(cells: Cells, values: Values) -> Floats:
    """1 - (1 - swap_rate)^((N - 1)^swap_power)"""
    exposure = np.maximum(cells.set_size - 1.0, 1) ** values["swap_power"] * (cells.set_size > 1)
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
    values: tuple[Floats, Floats, Floats],
    items: Items,
    trials: Indices,
    cells: Indices,
    out: Floats,
) -> None:
    """Draw x trial: each item's density, by cubic interpolation, times its chance of report."""
    (swaps, cue_weights, shifts), last = values, tables.shape[2] - 1
    for draw in range(len(out)):
        own = tables[draw % len(tables)]
        swap, cue_weight = swaps[draw % len(swaps)], cue_weights[draw % len(cue_weights)]
        shift = shifts[draw % len(shifts)]
        for index, trial in enumerate(trials):
            k, first, density, total = cells[index], items.first[trial], 0.0, 1e-300
            weight, bias = (
                cue_weight[min(k, len(cue_weight) - 1)],
                shift[min(trial, len(shift) - 1)],
            )
            each = swap[k] / max(items.set_size[trial] - 1, 1)
            for item in range(first, first + (items.n_items[trial] if each else 1)):
                odds = 1 - swap[k] + 1e-200 if item == first else each
                odds *= weight if items.is_cued[item] else 1.0
                turns = (items.gap[item] - bias) / (2 * np.pi)
                place = 2 * last * abs(turns - np.rint(turns))
                at = int(place) if place < last else last - 1
                a, b, c = own[k, abs(at - 1)], own[k, at], own[k, at + 1]
                d, t = own[k, last - abs(last - at - 2)], place - at
                bend = 2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)
                density += odds * np.exp(b + t / 2 * (c - a + t * bend))
                total += odds
            out[draw, trial] = density / total
