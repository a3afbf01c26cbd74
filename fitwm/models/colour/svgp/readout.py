"""One person's simulations, kept so that they can be scored at any values of the recall rule."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fitwm.models.colour.recalls import Indices, Recalls
from fitwm.models.colour.svgp import recall
from fitwm.models.colour.svgp.displays import Group
from fitwm.models.colour.svgp.recall import Shapes, Tables, Visits
from fitwm.models.colour.svgp.simulation import Memory, Settings, Singles
from fitwm.models.contract import Floats
from fitwm.models.lanes import N_LANES
from fitwm.models.parameters import Values


class Simulated(NamedTuple):
    """A group's simulations, which of them each trial has, and each lane's probability."""

    group: Group
    visits: Visits
    memory: Memory
    chance: Singles


def plan_visits(group: Group, n_sets: Indices, set_length: int) -> Visits:
    """For displays with these numbers of sets of simulations, each a block or half of one."""
    halves = np.arange(len(n_sets)).repeat(n_sets * 2 * set_length // N_LANES)
    padding = 0, len(halves) % 2
    n_trials = np.pad(np.diff(group.starts)[halves], padding).reshape(-1, 2)
    display = np.pad(halves, padding, "edge").reshape(-1, 2)
    n_visits = n_trials.max(axis=1)
    block = np.arange(len(display)).repeat(n_visits)
    turn = (np.arange(len(block)) - (n_visits.cumsum() - n_visits)[block])[:, None]
    is_used, n_items = turn < n_trials[block], group.items.shape[1]
    trials = group.trials[group.starts[display[block]] + turn * is_used]
    shares = is_used / n_sets[display[block]]
    return Visits(block * n_items, np.full(len(block), n_items), trials, shares)


def rule_of(values: Values, n_trials: int) -> Floats:
    rule = np.empty((n_trials, 2))
    rule[:, 0], rule[:, 1] = values["gain"], values["certainty_power"]
    return rule


class Readout:
    """It keeps the tables and lets the simulations go, unless the responses' shift changes.

    `simulate` must give the same simulations every time.
    """

    def __init__(
        self,
        simulate: Callable[[], Iterator[Simulated]],
        recalls: Recalls,
        settings: Settings,
        shift: Any,
    ) -> None:
        self._simulate, self._recalls, self._settings = simulate, recalls, settings
        self._shapes: list[tuple[Group, Visits, Shapes]] = []
        self._tabulate()
        self._look(shift)
        if not np.any(shift):
            self._shapes = []

    def __call__(self, values: Values, shift: Any, match: Floats) -> Floats:
        """Each trial's density. `match` has the items of `Recalls`."""
        if np.any(shift != self._shift):
            if not self._shapes:
                self._tabulate()
            self._look(shift)
        first, rule = self._recalls.items.first, rule_of(values, len(self._recalls.error))
        match = match[self._order]
        return recall.response_density(
            self._tables, self._visits, self._heights, self._chances, rule, match, first
        )

    def _tabulate(self) -> None:
        tables, visits, chances, n_rows = [], [], [], 0
        for group, own, memory, chance in self._simulate():
            shapes, table = recall.tabulate(memory, self._settings.kappas[0], self._settings.alone)
            self._shapes.append((group, own, shapes))
            tables.append(table)
            visits.append(own._replace(row=own.row + n_rows))
            chances.append(chance)
            n_rows += len(table.weight)
        self._tables = Tables(*map(np.concatenate, zip(*tables, strict=True)))
        self._visits = Visits(*map(np.concatenate, zip(*visits, strict=True)))
        self._chances = np.zeros((self._visits.n_items.max() + 1, N_LANES), np.float32)
        self._order = np.empty(len(self._recalls.trial), np.intp)
        for (group, *_), chance in zip(self._shapes, chances, strict=True):
            self._chances[group.items.shape[1]] = chance
            self._order[np.sort(group.items, axis=1)] = group.items

    def _look(self, shift: Any) -> None:
        responses, kappa = self._recalls.error - shift, self._settings.kappas[0]
        for group, *_ in self._shapes:
            responses[group.trials] *= group.mirror
        self._shift = np.copy(shift)
        self._heights = np.concatenate(
            [recall.at_responses(shapes, kappa, own, responses) for _, own, shapes in self._shapes]
        )
