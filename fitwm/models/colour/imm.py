"""Interference: the probed location activates the colours of items near it.

    activation(x) = sum_k (c exp(-distance_falloff D_k) + item_noise) VM(x - offset_k; kappa)
                    + background_noise N / 2 pi

with c = N^-power; the published model has a power of 0. One item is in the focus of attention.
When that is the target, only its own binding is active, with concentration `focus_kappa`, and both
noises are multiplied by `focus_noise`. A cued item is `cue_weight` times as likely to be in the
focus, and is bound that much more strongly to its location.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from fitwm.compiled import kernel
from fitwm.models.batches import Laid, finite_log, load, score, store, von_mises_peak, width
from fitwm.models.colour.derived import KAPPA_SD
from fitwm.models.colour.recalls import (
    UNIFORM,
    Items,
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
    closeness,
    draw_errors,
    power_of,
    target_load,
)
from fitwm.models.contract import Floats
from fitwm.models.lanes import cos_sin
from fitwm.models.parameters import Parameter, Values

_NOISE = Parameter(
    "background_noise", "Uniform activation per item", 0.1, (0.0, 20.0),
    log=True, offset=0.01, per_trial=True, prior=(0.05, 1.5), off=0.0,
)  # fmt: skip
_SCORED = (
    *("kappa", "focus_kappa", "background_noise", "item_noise"),
    *("distance_falloff", "focus_noise", "power", "cue_weight"),
)


class Interference(ColourRival):
    name = "imm"
    title = "Interference"
    summary = "Interference from items at nearby locations, with a focus of attention"
    citation = (
        "Oberauer, K., & Lin, H.-Y. (2017). An interference model of visual working memory. "
        "Psychological Review, 124, 21-59."
    )
    departures = (
        "The bindings weakened as a power of the set size, and distances were in radians. A cued "
        "item was likelier to be in the focus and was bound more strongly, by one weight of "
        "ours."
    )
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
            (0.05, 30.0), limits=(0.0, 1000.0), log=True, per_trial=True,
            affects=has_non_targets, prior=(4.0, 1.0),
        ),
        Parameter(
            "focus_noise", "Share of the noise left in the focus", 0.2, (0.0, 1.0),
            log=True, offset=0.05, per_trial=True, affects=has_non_targets, prior=(0.2, 1.5),
        ),
        power_of("item_noise", 0.2, (0.4, 1.2)),
        CUE_WEIGHT,
        BIAS,
        Parameter(
            "in_focus", "What has the focus's concentration: the target's binding, or everything",
            "target", choices=("target", "everything"),
        ),
    )  # fmt: skip
    derived = (KAPPA_SD._replace(description="Circular SD outside the focus, in radians"),)
    version = 2

    def refusal(self, table: pd.DataFrame) -> str | None:
        return missing_non_targets(table) or missing_locations(table)

    def log_p(self, data: Recalls, values: Values) -> Floats:
        given = data.items, values["in_focus"] == "everything"
        scored = (values[name] for name in _SCORED)
        return score(_log_density, len(data.error), given, self.shift(data, values), *scored)

    def simulate(self, data: Recalls, values: Values, rng: np.random.Generator) -> Floats:
        size, is_whole = data.set_size, values["in_focus"] == "everything"
        in_focus = rng.random(len(size)) * target_load(data.cells, values["cue_weight"]) < 1
        quiet = np.where(in_focus, values["focus_noise"], 1.0)
        binding = np.exp(-data.for_items(values["distance_falloff"]) * data.distance)
        binding *= (size ** -np.asarray(values["power"], float))[data.trial]
        binding *= data.for_items(values["cue_weight"]) ** (data.is_cued & (size > 1)[data.trial])
        binding *= is_whole | data.is_target | ~in_focus[data.trial]
        activation = binding + (quiet * values["item_noise"])[data.trial]
        item = data.choose_items(activation, rng)
        is_bound = rng.random(len(size)) * activation[item] < binding[item]
        kappa = np.where(in_focus & (is_whole | is_bound), values["focus_kappa"], values["kappa"])
        background = quiet * size * values["background_noise"]
        guessed = rng.random(len(size)) * (data.sum_items(activation) + background) < background
        return draw_errors(data.offset[item] + self.shift(data, values), kappa, guessed, rng)


@kernel
def _log_density(given: tuple[Items, bool], values: tuple[Laid, ...], out: Laid) -> None:
    (items, is_whole), (shifts, kappas, focus_kappas, backgrounds, item_noises) = given, values[:5]
    falloffs, focus_noises, powers, cue_weights = values[5:]
    for trial in range(len(out)):
        first, size, cue = items.first[trial], items.set_size[trial], items.cue[trial]
        log_size = math.log(size)
        for draw in range(0, out.shape[1], width(out)):
            kappa, focus_kappa = load(kappas, trial, draw), load(focus_kappas, trial, draw)
            item_noise, falloff = load(item_noises, trial, draw), load(falloffs, trial, draw)
            quiet, cue_weight = load(focus_noises, trial, draw), load(cue_weights, trial, draw)
            peak, focus_peak = von_mises_peak(kappa), von_mises_peak(focus_kappa)
            cos, sin = cos_sin(load(shifts, trial, draw))
            log_strength = -load(powers, trial, draw) * log_size
            # Each state's activation at the response, and its sum over all colours.
            background = load(backgrounds, trial, draw) * size
            outside, outside_sum = background * UNIFORM, background + item_noise * size
            inside, inside_sum = quiet * outside, quiet * outside_sum
            for item in range(first, first + items.n_items[trial]):
                near = closeness(items, item, cos, sin)
                binding = math.exp(log_strength - falloff * items.distance[item])
                if items.is_cued[item] and size > 1:
                    binding *= cue_weight
                ordinary = blurred = peak * math.exp(kappa * near)
                outside += (binding + item_noise) * ordinary
                outside_sum += binding
                if is_whole or item == first:
                    sharp = focus_peak * math.exp(focus_kappa * near)
                    blurred = sharp if is_whole else ordinary
                    inside += binding * sharp
                    inside_sum += binding
                inside += quiet * item_noise * blurred
            focus = (cue_weight if cue > 0 else 1.0) / (size - 1 + (cue_weight if cue else 1.0))
            density = focus * inside / inside_sum + (1.0 - focus) * outside / outside_sum
            store(out, trial, draw, finite_log(density) if items.answered[trial] else 0.0)
