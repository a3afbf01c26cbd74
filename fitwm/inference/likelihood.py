"""A specification bound to one person's trials: estimates in, each trial's log-likelihood out."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fitwm.inference.space import Estimates, Space, levels_of
from fitwm.inference.specification import Specification
from fitwm.models.contract import ExactModel, Floats, SimulatedModel, Values
from fitwm.tasks.registry import TASKS

Curve = Callable[[Estimates], Floats]

# A random stream for each purpose, so that no score reuses the search's draws. One stream serves
# the whole search, so that neighbouring points share their noise.
SEARCH, PILOT, PROFILE, FINAL, HELD_OUT, PREDICTION, FOLDS, COLLAPSED = range(8)


class Likelihood:
    """`smooth` and `noisy` hold this person's own parameters, without the capacity."""

    def __init__(self, spec: Specification, table: pd.DataFrame) -> None:
        self.spec, self.table, self.model = spec, table, spec.model
        self.scored = ~np.isnan(table[TASKS[spec.model.task].outcome].to_numpy(float))
        self.levels = [levels_of(p, table, self.scored) for p in spec.parameters if p.bounds]
        self._free = [levels for levels in self.levels if levels.parameter.is_free]
        self._defaults = spec.values()
        self.kind = spec.model.likelihood_kind(self._defaults)
        own = [
            levels
            for levels in self._free
            if levels.parameter.name not in spec.shared and not levels.parameter.ladder
        ]
        smooth = {levels.parameter.name for levels in own}
        if isinstance(self.model, SimulatedModel):
            smooth &= self.model.readout_parameters(self._defaults)
        others = {**self._defaults, **spec.pinned}
        self.smooth = Space([lv for lv in own if lv.parameter.name in smooth], others)
        self.noisy = Space([lv for lv in own if lv.parameter.name not in smooth], others)
        self._pieces = self._split()
        name = str(table["participant"].iloc[0]).encode(errors="replace")
        self._person = int.from_bytes(hashlib.sha256(name).digest()[:8])

    def _split(self) -> list[tuple[Any, Any]]:
        """A parameter that takes one value a call can vary if the trials are split by level."""
        varied = [levels for levels in self._free if levels.of_trial is not None]
        codes = [levels.of_trial for levels in varied if not levels.parameter.per_trial]
        if not codes:
            return [(slice(None), self.model.prepare(self.table))]
        piece = np.unique(np.array(codes), axis=1, return_inverse=True)[1].ravel()
        rows = [np.flatnonzero(piece == index) for index in range(piece.max() + 1)]
        return [(these, self.model.prepare(self.table.iloc[these])) for these in rows]

    def _values(self, estimates: Estimates, rows: Any) -> dict[str, Any]:
        known, values = {**self.spec.pinned, **estimates}, dict(self._defaults)
        for levels in self._free:
            value = levels.value(known)
            if levels.of_trial is not None:
                value = value[rows] if levels.parameter.per_trial else float(value[rows[0]])
            values[levels.parameter.name] = value
        return values

    def _gather(self, parts: Sequence[Callable[..., Floats]], estimates: Estimates) -> Floats:
        whole = np.empty(len(self.scored))
        for (rows, _), part in zip(self._pieces, parts, strict=True):
            whole[rows] = part(self._values(estimates, rows))
        return whole

    def first_guess(self, model: ExactModel) -> Estimates:
        """The model's own start, unless the user has changed what is fitted."""
        if self.spec.parameters != model.parameters or self.spec.shared or len(self._pieces) > 1:
            return {}
        guess = model.first_guess(self._pieces[0][1])
        return {
            column: guess[levels.parameter.name][np.argmax(levels.of_trial == level)]
            for levels in self._free
            if levels.parameter.name in guess
            for level, column in enumerate(levels.columns)
        }

    def at_bound(self, estimates: Estimates) -> list[str]:
        spaces = [self.noisy, self.smooth]
        if shared := [lv for lv in self._free if lv.parameter.name in self.spec.shared]:
            spaces.append(Space(shared, self._defaults))
        known = {**self.spec.pinned, **estimates}
        return [column for space in spaces for column in space.at_bound(known)]

    def rng(self, *stream: int) -> np.random.Generator:
        """Random numbers that depend on the seed, the person's name and `stream` alone."""
        return np.random.default_rng([self.spec.seed, self._person, *stream])

    def curve(self, estimates: Estimates, stream: tuple[int, ...], effort: float = 1.0) -> Curve:
        """Simulate at `estimates` if the model needs to; then only the `smooth` ones matter."""
        parts: list[Callable[..., Floats]]
        if isinstance(self.model, SimulatedModel):
            rng, effort = self.rng(*stream), effort * self.spec.effort
            parts = [
                self.model.run(data, self._values(estimates, rows), rng, effort)
                for rows, data in self._pieces
            ]
        else:
            assert isinstance(self.model, ExactModel)
            parts = [partial(self.model.log_p, data) for _, data in self._pieces]
        return lambda changed: self._gather(parts, {**estimates, **changed})

    def simulated_log_p(
        self, estimates: Estimates, stream: tuple[int, ...], effort: float
    ) -> Floats:
        assert isinstance(self.model, SimulatedModel)
        once = partial(self.model.run_once, effort=effort * self.spec.effort)
        return self.draw(once, estimates, *stream)

    def draw(self, method: Callable[..., Floats], estimates: Estimates, *stream: int) -> Floats:
        """One value for each trial, from a method of the model that takes random numbers."""
        rng = self.rng(*stream)

        def part(data: Any, values: Values) -> Floats:
            return method(data, values, rng)

        return self._gather([partial(part, data) for _, data in self._pieces], estimates)
