"""Interference: the probed location activates the colours of items near it.

    activation(x) = sum_k (c exp(-distance_falloff D_k) + item_noise) VM(x - offset_k; kappa)
                    + background_noise N / 2 pi

with c = N^-power; the published model has a power of 0. One item is in the focus of attention.
When that is the target, the concentration is `focus_kappa` and both noises are multiplied by
`focus_noise`. A cued item is `cue_weight` times as likely to be in the focus, and is bound that
much more strongly to its location.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fitwm.models.colour.recalls import (
    UNIFORM,
    Recalls,
    has_non_targets,
    missing_locations,
    missing_non_targets,
)
from fitwm.models.colour.rival import (
    CUE_WEIGHT,
    KAPPA,
    POWER,
    ColourRival,
    draw_errors,
    target_load,
    von_mises_peak,
)
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values

_NOISE = Parameter(
    "background_noise", "Uniform activation per item", 0.1, (0.0, 20.0), log=True, offset=0.01
)


class _State(NamedTuple):
    """The target in the focus, or out of it. Activations are scaled to sum to its chance."""

    kappa: float
    items: Floats
    background: Floats


class Interference(ColourRival):
    name = "imm"
    summary = "Interference from items at nearby locations, with a focus of attention"
    citation = "Oberauer & Lin (2017), Psychological Review 124, 21-59"
    parameters = (
        replace(KAPPA, affects=has_non_targets, usual=(4.0, 10.0)),
        replace(
            KAPPA,
            name="focus_kappa",
            description="Concentration in the focus",
            default=20.0,
            usual=(12.0, 30.0),
        ),
        _NOISE,
        replace(
            _NOISE,
            name="item_noise",
            description="Activation of every item, wherever it was",
            default=0.05,
            affects=has_non_targets,
        ),
        Parameter(
            "distance_falloff",
            "Decay of the probe's reach, per radian of distance",
            3.0,
            (0.05, 30.0),
            limits=(0.0, 1000.0),
            log=True,
            affects=has_non_targets,
        ),
        Parameter(
            "focus_noise",
            "Share of the noise left in the focus",
            0.2,
            (0.0, 1.0),
            log=True,
            offset=0.05,
            affects=has_non_targets,
        ),
        replace(POWER, default=0.2),
        CUE_WEIGHT,
    )

    def refusal(self, table: pd.DataFrame) -> str | None:
        return missing_non_targets(table) or missing_locations(table)

    def log_p(self, data: Recalls, values: Values) -> Floats:
        density = np.zeros(len(data.error))
        for kappa, items, background in _states(data, values):
            recalled = data.sum_items(items * np.exp(kappa * data.closeness))
            density += von_mises_peak(kappa) * recalled + background * UNIFORM
        return data.log_density(density)

    def simulate(self, data: Recalls, values: Values, rng: np.random.Generator) -> Floats:
        errors = np.empty(len(data.error))
        left = rng.random(len(errors))
        for kappa, items, background in _states(data, values):
            centre = data.offset[data.choose_items(items, rng)]
            drawn = draw_errors(centre, kappa, left < background, rng)
            errors[left >= 0] = drawn[left >= 0]
            left -= background + data.sum_items(items)
        return errors


def _states(data: Recalls, values: Values) -> list[_State]:
    strength = (data.set_size ** -float(values["power"]))[data.item_condition]
    binding = strength * np.exp(-values["distance_falloff"] * data.distance)
    if data.has_cues:
        binding[data.is_cued & (data.set_size[data.item_condition] > 1)] *= values["cue_weight"]
    total_binding = data.sum_items(binding)
    set_size = data.set_size[data.condition]
    in_focus = 1 / target_load(data, values["cue_weight"])[data.condition]
    states = []
    for chance, kappa, noise in (
        (in_focus, values["focus_kappa"], values["focus_noise"]),
        (1 - in_focus, values["kappa"], 1.0),
    ):
        item, background = noise * values["item_noise"], noise * values["background_noise"]
        scale = chance / (total_binding + set_size * (item + background))
        states.append(
            _State(kappa, (binding + item) * scale[data.trial], background * set_size * scale)
        )
    return states
