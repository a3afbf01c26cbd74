"""Working memory as sparse Gaussian processes that share R inducing points.

In `svgp` each item is a function on the colour wheel, learned from noisy samples of it, and all are
held at the same R inducing points Z. In `svgp_joint` one function of location and colour holds
every item, so that they compete for the points. Encoding moves Z to where it serves the items best.
An item's weight (1/N, or its adaptive weight during maintenance) tempers its data against the
prior. A trial's likelihood is the response's density under `recall`'s rule, averaged over
simulations of that very display.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import ClassVar, NamedTuple, get_type_hints

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.models.colour.recalls import (
    UNIFORM,
    Recalls,
    has_locations,
    missing_locations,
    missing_non_targets,
)
from fitwm.models.colour.svgp import compiled_engine
from fitwm.models.colour.svgp.displays import Group, group_displays
from fitwm.models.colour.svgp.parameters import ADAPTATION, ENGINE, JOINT, READOUT, SEPARATE
from fitwm.models.colour.svgp.recall import (
    Densities,
    Responses,
    Rule,
    draw_responses,
    normalise,
    response_density,
)
from fitwm.models.colour.svgp.simulation import (
    Displays,
    Draws,
    Memory,
    Settings,
    Singles,
    deal_points,
    draw,
)
from fitwm.models.contract import Floats, SimulatedModel
from fitwm.models.lanes import N_LANES, to_lanes
from fitwm.models.parameters import Parameter, Values, defaults
from fitwm.tasks.colour.columns import wrap

Engine = Callable[[Displays, Draws, Settings], Memory]

_MAX_BYTES = 2e9
_MAX_POOL_ROWS = 2**13
_SETTING_TYPES = dict(list(get_type_hints(Settings).items())[2:])
_EVEN_LANES = np.full(N_LANES, 1 / N_LANES, np.float32)


class Data(NamedTuple):
    recalls: Recalls
    groups: list[Group]
    has_cue_column: bool


class Svgp(SimulatedModel):
    name = "svgp"
    title = "SVGP"
    task = "colour"
    summary = "Sparse variational Gaussian processes that share R inducing points"
    citation = (
        "Gong, Belledonne & Yildirim, An algorithmic model of working memory based on sparse "
        "variational Gaussian processes"
    )
    parameters: ClassVar[tuple[Parameter, ...]] = (*SEPARATE, *ADAPTATION, ENGINE)
    departures = (
        "Each item had its own function, and they shared only the inducing points' places. The "
        "rule of recall and the likelihood are ours."
    )
    max_effort = 4.0
    independent_trials = True
    follows_cues = True
    is_joint = False

    def refusal(self, table: pd.DataFrame) -> str | None:
        if reason := missing_non_targets(table):
            return reason
        if has_locations(table).any() and (reason := missing_locations(table)):
            return f"{reason}; give them all, or none"
        recalls = Recalls.from_table(table)
        unnamed = (recalls.cue < 0) & (recalls.sum_items(recalls.is_cued) == 0)
        if unnamed.any():
            return f"{unnamed.sum()} trials have an invalid cue but no non-target as cued_item"
        return None

    def check(self, values: Values) -> None:
        load_engine(values["engine"])

    def prepare(self, table: pd.DataFrame) -> Data:
        recalls = Recalls.from_table(table)
        return Data(
            recalls,
            group_displays(recalls, bool(self.is_joint and recalls.distance.any())),
            "cue" in table,
        )

    def readout_parameters(self, values: Values) -> frozenset[str]:
        return frozenset(parameter.name for parameter in READOUT)

    def run(
        self, data: Data, values: Values, rng: np.random.Generator, effort: float
    ) -> Callable[[Values], Floats]:
        recalls, settings = data.recalls, settings_from(values, data.has_cue_column)
        draws = draw(rng, settings, recalls.set_size.max(), stratified=True)
        # A display shown on many trials deserves more simulations, though not a block for each.
        blocks = [
            np.rint(effort * np.sqrt(np.diff(group.starts))).clip(1).astype(int)
            for group in data.groups
        ]
        _check_size(
            sum(g.items.shape[1] * n.sum() for g, n in zip(data.groups, blocks, strict=True)),
            settings,
        )
        memories, layouts = [], []
        for group, n_blocks in zip(data.groups, blocks, strict=True):
            points = group.points.repeat(n_blocks, axis=0)[..., None].repeat(N_LANES, axis=3)
            memory, chance = self._remember(group, points, draws, settings, values, rng, True)
            memories.append(memory)
            layouts.append((np.r_[0, n_blocks.cumsum()], chance[None]))

        # The costly part, which finite differences in the other parameters can reuse.
        @lru_cache(maxsize=3)
        def normalised(rule: Rule) -> list[Densities]:
            return [normalise(memory, rule) for memory in memories]

        def log_p(readout: Values) -> Floats:
            rule, match = rule_from(readout, settings), _probe_match(recalls, readout)
            density = np.empty(len(recalls.error))
            parts = zip(data.groups, memories, normalised(rule), layouts, strict=True)
            for group, memory, densities, (first_block, chance) in parts:
                errors = group.mirror * (recalls.error - readout["bias"])[group.trials]
                given = Responses(first_block, group.starts, np.cos(errors), np.sin(errors), chance)
                density[group.trials] = response_density(
                    memory, rule, densities, given, match[group.items]
                )
            return recalls.log_density(density + readout["lapse"] * (UNIFORM - density))

        return log_p

    def simulate(self, data: Data, values: Values, rng: np.random.Generator) -> Floats:
        recalls, settings = data.recalls, settings_from(values, data.has_cue_column)
        rule, match = rule_from(values, settings), _probe_match(recalls, values)
        errors, largest = np.empty(len(recalls.error)), recalls.set_size.max()
        n_rows = max(group.items.size for group in data.groups) // N_LANES + largest
        n_rows = min(n_rows * max(settings.maintenance_steps, 1), _MAX_POOL_ROWS)
        for group in data.groups:
            # Each trial is one simulation, so a block holds 16 different trials.
            points = to_lanes(group.points.repeat(np.diff(group.starts), axis=0))
            draws = draw(rng, settings, largest, stratified=False, n_rows=n_rows)
            memory, _ = self._remember(group, points, draws, settings, values, rng, False)
            errors[group.trials] = group.mirror * draw_responses(
                memory, rule, match[group.items], rng
            )
        lapsed = rng.random(len(errors)) < values["lapse"]
        return wrap(
            np.where(lapsed, rng.uniform(-np.pi, np.pi, len(errors)), errors + values["bias"])
        )

    def _remember(
        self,
        group: Group,
        points: Floats,
        draws: Draws,
        settings: Settings,
        values: Values,
        rng: np.random.Generator,
        stratified: bool,
    ) -> tuple[Memory, Singles]:
        """Also gives each lane's probability."""
        (n_blocks, n_items, n_sides, _), chance = points.shape, _EVEN_LANES
        if self.is_joint:
            start, chance = deal_points(
                rng, settings, n_items, stratified, min(n_blocks, len(draws.start))
            )
            draws = draws._replace(start=start)
        if self.is_joint and n_sides == 1:  # the items stand evenly, in a random order
            places = np.arange(n_items)[:, None, None] * (2 * np.pi / n_items) + 0 * points
            places[:, 1:] = rng.permuted(places[:, 1:], axis=1)
            points = np.concatenate([points, places], axis=2)
        displays = Displays(
            np.ascontiguousarray(points, np.float32), group.cued if self.follows_cues else -1
        )
        return load_engine(values["engine"])(displays, draws, settings), chance


class SvgpEqualWeights(Svgp):
    name = "svgp_equal_weights"
    title = "SVGP, equal weights"
    by_default = False
    summary = "The SVGP with every item rehearsed equally, whatever the cue"
    parameters = (*SEPARATE, ENGINE)
    follows_cues = False


class SvgpJoint(Svgp):
    name = "svgp_joint"
    title = "Joint SVGP"
    summary = "One sparse Gaussian process over location and colour, with R inducing points in all"
    departures = (
        "The inducing points started on samples of items drawn at random. The rule of recall and "
        "the likelihood are ours."
    )
    parameters = (*JOINT, ENGINE)
    is_joint = True


def load_engine(name: str) -> Engine:
    if name == "compiled":
        return compiled_engine.remember
    try:
        from fitwm.models.colour.svgp import torch_engine
    except ImportError as error:
        raise InputError(
            f"The torch engine needs torch and gpytorch ({error}). "
            "Install them with pip install 'fitwm[torch]', or use the compiled engine."
        ) from None
    return torch_engine.remember


def settings_from(values: Values, has_cue_column: bool) -> Settings:
    values = {**defaults(ADAPTATION), **values}
    if not {"on": True, "off": False, "auto": has_cue_column}[values["maintenance"]]:
        values["maintenance_steps"] = 0
    kappas, sds = (
        tuple(float(values[name]) for name in names if name in values)
        for names in (("kernel_kappa", "location_kappa"), ("sensory_sd", "location_sd"))
    )
    return Settings(
        kappas, sds, **{name: kind(values[name]) for name, kind in _SETTING_TYPES.items()}
    )


def rule_from(values: Values, settings: Settings) -> Rule:
    """The reference is the strength that one item would reach from samples without spread."""
    shrinkage = settings.n_samples / (settings.n_samples + settings.noise_variance)
    return Rule(
        float(values["gain"]),
        float(values["certainty_power"]),
        settings.bump_height * shrinkage,
        settings.kappas[0],
    )


def _check_size(n_item_blocks: int, settings: Settings) -> None:
    n_bytes = 4 * N_LANES * int(n_item_blocks) * (settings.n_inducing + 2)
    if n_bytes > _MAX_BYTES:
        raise InputError(
            f"The simulations of one person would take {n_bytes / 1e9:.1f} GB, and the limit is "
            f"{_MAX_BYTES / 1e9:.0f}. Lower the effort, n_inducing or the number of trials."
        )


def _probe_match(recalls: Recalls, values: Values) -> Floats:
    """Each item's match to the probe, against the target's. More items are harder to tell apart."""
    nearness = np.exp(-values["distance_falloff"] * recalls.distance)
    set_size = recalls.set_size[recalls.trial]
    return np.where(recalls.is_target, 1.0, values["confusion"] * set_size * nearness)
