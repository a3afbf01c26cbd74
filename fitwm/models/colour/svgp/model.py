"""Working memory as sparse Gaussian processes that share R inducing points.

In `svgp` each item is a function on the colour wheel, learned from noisy samples of it, and all are
held at the same R inducing points Z. In `svgp_joint` one function of location and colour holds
every item, so that they compete for the points. Encoding moves Z to where it serves the items best.
An item's weight (1/N, or its adaptive weight during maintenance) tempers its data against the
prior. A trial's likelihood is the response's density under `recall`'s rule, averaged over
simulations of that very display.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any, ClassVar, NamedTuple, get_type_hints

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.models.colour.recalls import (
    UNIFORM,
    Indices,
    Recalls,
    has_locations,
    missing_locations,
    missing_non_targets,
)
from fitwm.models.colour.rival import ColourModel
from fitwm.models.colour.svgp import compiled_engine
from fitwm.models.colour.svgp.any_rule import AnyReadout, AnyRule
from fitwm.models.colour.svgp.displays import Group, group_displays
from fitwm.models.colour.svgp.parameters import ADAPTATION, ENGINE, JOINT, READOUT, SEPARATE
from fitwm.models.colour.svgp.readout import Readout, Simulated, plan_visits, rule_of
from fitwm.models.colour.svgp.recall import N_TERMS, draw_responses, select
from fitwm.models.colour.svgp.simulation import (
    Displays,
    Draws,
    Memory,
    Settings,
    Singles,
    deal_points,
    draw,
)
from fitwm.models.colour.svgp.steps import Steps, kernel, recall, weights
from fitwm.models.contract import Floats, SimulatedModel
from fitwm.models.lanes import N_LANES, to_lanes
from fitwm.models.parameters import Parameter, Values, defaults
from fitwm.tasks.colour.columns import wrap

_MAX_BYTES = 2e9
_MAX_POOL_ROWS = 2**13
_OUTSIDE_THE_RULE = ("confusion", "distance_falloff", "lapse", "bias")
_SETTING_TYPES = dict(list(get_type_hints(Settings).items())[2:])


class Data(NamedTuple):
    recalls: Recalls
    groups: list[Group]
    has_cue_column: bool


class Svgp(ColourModel, SimulatedModel):
    name = "svgp"
    title = "SVGP"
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
    version = 2
    min_effort = 0.5
    max_effort = 4.0
    follows_cues = True
    is_joint = False

    steps = ("kernel", "weights", "recall", "shift")
    kernel, weights, recall = staticmethod(kernel), staticmethod(weights), staticmethod(recall)
    safe_to_override = ColourModel.safe_to_override | {"kernel", "weights", "recall"}

    def __init_subclass__(cls, **options: Any) -> None:
        """Only torch simulates other steps, and only the usual recall takes values by trial."""
        super().__init_subclass__(**options)
        cls.parameters = tuple(
            replace(p, default="torch", choices=("torch",))
            if p.name == ENGINE.name and cls._replaces("kernel", "weights")
            else replace(p, per_trial=False)
            if p.name not in _OUTSIDE_THE_RULE and cls._replaces("kernel", "recall")
            else p
            for p in cls.parameters
        )

    @classmethod
    def _replaces(cls, *steps: str) -> bool:
        return any(getattr(cls, step) is not getattr(Svgp, step) for step in steps)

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
        if values["engine"] == "torch":
            _torch_engine()

    def prepare(self, table: pd.DataFrame) -> Data:
        recalls = Recalls.from_table(table)
        return Data(
            recalls,
            group_displays(recalls, bool(self.is_joint and recalls.distance.any())),
            "cue" in table,
        )

    def readout_parameters(self, values: Values) -> frozenset[str]:
        """A variant's new parameters are among them, unless its simulation may read them."""
        added = {p.name for p in self.parameters} - {p.name for p in (*JOINT, ENGINE)}
        names = {p.name for p in READOUT} | (
            set() if self._replaces("kernel", "weights") else added
        )
        return frozenset(p.name for p in self.parameters if p.name in names)

    def run(
        self, data: Data, values: Values, rng: np.random.Generator, effort: float
    ) -> Callable[[Values], Floats]:
        recalls, settings = data.recalls, settings_from(values, data.has_cue_column)
        simulate = partial(self._simulations, data, dict(values), int(rng.integers(2**63)), effort)
        readout = (
            AnyReadout(simulate(), recalls, own_rule)
            if (own_rule := self._own_rule(values, settings))
            else Readout(simulate, recalls, settings, self.shift(recalls, values))
        )

        def log_p(own: Values) -> Floats:
            density = readout(own, self.shift(recalls, own), _probe_match(recalls, own))
            return recalls.log_density(density + own["lapse"] * (UNIFORM - density))

        return log_p

    def _simulations(
        self, data: Data, values: Values, seed: int, effort: float
    ) -> Iterator[Simulated]:
        """In stratified sets, which at low effort are half a block long."""
        rng, settings = np.random.default_rng(seed), settings_from(values, data.has_cue_column)
        length = N_LANES if effort >= 1 else N_LANES // 2
        draws = draw(rng, settings, int(data.recalls.set_size.max()), length)
        # A display shown on many trials deserves more simulations, though not a set for each.
        sets = [
            np.rint(effort * N_LANES / length * np.sqrt(np.diff(group.starts))).clip(1).astype(int)
            for group in data.groups
        ]
        _check_size(data.groups, [length * n_sets for n_sets in sets], settings)
        for group, n_sets in zip(data.groups, sets, strict=True):
            points = to_lanes(group.points.repeat(length * n_sets, axis=0))
            memory, chance = self._remember(group, points, draws, settings, values, rng, length)
            yield Simulated(group, plan_visits(group, n_sets, length), memory, chance)

    def simulate(self, data: Data, values: Values, rng: np.random.Generator) -> Floats:
        recalls, settings = data.recalls, settings_from(values, data.has_cue_column)
        errors, largest = np.empty(len(recalls.error)), int(recalls.set_size.max())
        own_rule, match = self._own_rule(values, settings), _probe_match(recalls, values)
        n_rows = max(group.items.size for group in data.groups) // N_LANES + largest
        n_rows = min(n_rows * max(settings.maintenance_steps, 1), _MAX_POOL_ROWS)
        for group in data.groups:
            # Each trial is one simulation, so a block holds 16 different trials.
            points = to_lanes(group.points.repeat(np.diff(group.starts), axis=0))
            draws = draw(rng, settings, largest, n_strata=1, n_rows=n_rows)
            memory, _ = self._remember(group, points, draws, settings, values, rng, 1)
            chosen = select(memory, match[group.items], rng)
            if own_rule:
                drawn = own_rule.draw_responses(chosen, values, len(group.trials), rng)
            else:
                rule = rule_of(values, len(errors))[group.trials]
                drawn = draw_responses(chosen, settings.kappas[0], settings.alone, rule, rng)
            errors[group.trials] = group.mirror * drawn
        lapsed = rng.random(len(errors)) < values["lapse"]
        errors += self.shift(recalls, values)
        return wrap(np.where(lapsed, rng.uniform(-np.pi, np.pi, len(errors)), errors))

    def _own_rule(self, values: Values, settings: Settings) -> AnyRule | None:
        if self._replaces("kernel"):
            covariance = partial(_torch_engine().covariance, Steps(dict(values), self.kernel))
            return AnyRule(covariance, self.recall, settings.alone)
        if self._replaces("recall"):
            return AnyRule(partial(_von_mises, settings.kappas[0]), self.recall, settings.alone)
        return None

    def _remember(
        self,
        group: Group,
        points: Floats,
        draws: Draws,
        settings: Settings,
        values: Values,
        rng: np.random.Generator,
        n_strata: int,
    ) -> tuple[Memory, Singles]:
        """Also gives each lane's probability within its set."""
        n_blocks, n_items, n_sides, _ = points.shape
        chance = np.full(N_LANES, 1 / n_strata, np.float32)
        if self.is_joint:
            start, chance = deal_points(
                rng, settings, n_items, n_strata, min(n_blocks, len(draws.start))
            )
            draws = draws._replace(start=start)
        if self.is_joint and n_sides == 1:  # the items stand evenly, in a random order
            places = np.arange(n_items)[:, None, None] * (2 * np.pi / n_items) + 0 * points
            places[:, 1:] = rng.permuted(places[:, 1:], axis=1)
            points = np.concatenate([points, places], axis=2)
        displays = Displays(
            np.ascontiguousarray(points, np.float32), group.cued if self.follows_cues else -1
        )
        if values["engine"] == "compiled":
            return compiled_engine.remember(displays, draws, settings), chance
        steps = Steps({**defaults(ADAPTATION), **values}, self.kernel, self.weights)
        return _torch_engine().remember(displays, draws, settings, steps=steps), chance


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


def _torch_engine() -> ModuleType:
    try:
        from fitwm.models.colour.svgp import torch_engine
    except ImportError as error:
        raise InputError(
            f"The torch engine needs torch and gpytorch ({error}). "
            "Install them with pip install 'fitwm[torch]', or use the compiled engine."
        ) from None
    return torch_engine


def _von_mises(kappa: float, gaps: Singles) -> Singles:
    return np.exp(kappa * (np.cos(gaps) - 1))


def settings_from(values: Values, has_cue_column: bool) -> Settings:
    values = {**defaults(ADAPTATION), "kernel_kappa": np.nan, **values}  # a variant may drop them
    if not {"on": True, "off": False, "auto": has_cue_column}[values["maintenance"]]:
        values["maintenance_steps"] = 0
    kappas, sds = (
        tuple(float(values[name]) for name in names if name in values)
        for names in (("kernel_kappa", "location_kappa"), ("sensory_sd", "location_sd"))
    )
    return Settings(
        kappas, sds, **{name: kind(values[name]) for name, kind in _SETTING_TYPES.items()}
    )


def _check_size(groups: list[Group], n_simulations: list[Indices], settings: Settings) -> None:
    """Each simulated item has its coefficients, its table, and a height for each of its trials."""
    each = 4 * (settings.n_inducing + 4) + 2 * N_TERMS
    n_bytes = sum(
        group.items.shape[1] * int(counts @ (each + 4 * np.diff(group.starts)))
        for group, counts in zip(groups, n_simulations, strict=True)
    )
    if n_bytes > _MAX_BYTES:
        raise InputError(
            f"The simulations of one person would take {n_bytes / 1e9:.1f} GB, and the limit is "
            f"{_MAX_BYTES / 1e9:.0f}. Lower the effort, n_inducing or the number of trials."
        )


def _probe_match(recalls: Recalls, values: Values) -> Floats:
    """Each item's match to the probe, against the target's. More items are harder to tell apart."""
    nearness = np.exp(-recalls.for_items(values["distance_falloff"]) * recalls.distance)
    match = (values["confusion"] * recalls.set_size)[recalls.trial] * nearness
    match[recalls.items.first] = 1.0
    return match
