"""Interference: the probed location activates the colours of items near it.

    activation(x) = sum_k (c exp(-distance_falloff D_k) + item_noise) VM(x - offset_k; kappa)
                    + background_noise N / 2 pi

with c = N^-power; the published model has a power of 0. One item is in the focus of attention.
When that is the target, only its own binding is active, with concentration `focus_kappa`, and both
noises are multiplied by `focus_noise`. A cued item is `cue_weight` times as likely to be in the
focus, and is bound that much more strongly to its location.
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
    BIAS,
    CUE_WEIGHT,
    KAPPA,
    ColourRival,
    draw_errors,
    power_of,
    target_load,
    von_mises_peak,
)
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values

_NOISE = Parameter(
    "background_noise", "Uniform activation per item", 0.1, (0.0, 20.0),
    log=True, offset=0.01, prior=(0.05, 1.5),
)  # fmt: skip


class _Chances(NamedTuple):
    """Of reporting each item with the ordinary and the focus's concentration, and of guessing."""

    ordinary: Floats
    focused: Floats
    guess: Floats


class Interference(ColourRival):
    name = "imm"
    title = "Interference"
    summary = "Interference from items at nearby locations, with a focus of attention"
    citation = "Oberauer & Lin (2017), Psychological Review 124, 21-59"
    departures = "We let the bindings weaken as a power of the set size."
    parameters = (
        replace(KAPPA, affects=has_non_targets, usual=(4.0, 10.0), prior=(7.0, 0.8)),
        replace(
            KAPPA, name="focus_kappa", description="Concentration in the focus", default=20.0,
            usual=(12.0, 30.0), prior=(20.0, 0.8),
        ),
        _NOISE,
        replace(
            _NOISE, name="item_noise", description="Activation of every item, wherever it was",
            default=0.05, affects=has_non_targets,
        ),
        Parameter(
            "distance_falloff", "Decay of the probe's reach, per radian of distance", 3.0,
            (0.05, 30.0),
            limits=(0.0, 1000.0), log=True, affects=has_non_targets, prior=(4.0, 1.0),
        ),
        Parameter(
            "focus_noise", "Share of the noise left in the focus", 0.2, (0.0, 1.0),
            log=True, offset=0.05, affects=has_non_targets, prior=(0.2, 1.5),
        ),
        power_of("item_noise", 0.2, (0.4, 1.2)),
        CUE_WEIGHT,
        BIAS,
        Parameter(
            "in_focus", "What has the focus's concentration: the target's binding, or everything",
            "target", choices=("target", "everything"),
        ),
    )  # fmt: skip
    version = 2

    def refusal(self, table: pd.DataFrame) -> str | None:
        return missing_non_targets(table) or missing_locations(table)

    def log_p(self, data: Recalls, values: Values) -> Floats:
        (*chances, guess), closeness = _chances(data, values), data.closeness(values["bias"])
        kappas = values["kappa"], values["focus_kappa"]
        recalled = sum(
            chance * von_mises_peak(kappa) * np.exp(kappa * closeness)
            for chance, kappa in zip(chances, kappas, strict=True)
        )
        return data.log_density(data.sum_items(np.asarray(recalled)) + guess * UNIFORM)

    def simulate(self, data: Recalls, values: Values, rng: np.random.Generator) -> Floats:
        ordinary, focused, guess = _chances(data, values)
        item = data.choose_items(ordinary + focused, rng)
        is_focused = rng.random(len(item)) * (ordinary + focused)[item] < focused[item]
        kappa = np.where(is_focused, values["focus_kappa"], values["kappa"])
        centre = data.offset[item] + values["bias"]
        return draw_errors(centre, kappa, rng.random(len(item)) < guess, rng)


def _chances(data: Recalls, values: Values) -> _Chances:
    size, item_noise, quiet = (
        data.set_size[data.condition],
        values["item_noise"],
        values["focus_noise"],
    )
    strength = (data.set_size ** -np.asarray(values["power"], float))[..., data.item_condition]
    binding = strength * np.exp(-values["distance_falloff"] * data.distance)
    if data.has_cues:
        binding = binding * values["cue_weight"] ** (data.is_cued & (size[data.trial] > 1))
    is_whole = values["in_focus"] == "everything"
    sharp = binding if is_whole else binding * data.is_target
    noise = size * (item_noise + values["background_noise"])
    focus = (1 / target_load(data, values["cue_weight"]))[..., data.condition]
    # Each state's chance, over its summed activation.
    inside = focus / (data.sum_items(sharp) + quiet * noise)
    outside = (1 - focus) / (data.sum_items(binding) + noise)
    leak = (inside * quiet * item_noise)[..., data.trial]
    return _Chances(
        outside[..., data.trial] * (binding + item_noise) + leak * (not is_whole),
        inside[..., data.trial] * sharp + leak * is_whole,
        (inside * quiet + outside) * size * values["background_noise"],
    )
