"""A specification bound to one person's trials: estimates in, each trial's log-likelihood out."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum, auto
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fitwm.design.space import Estimates, Levels, Space, levels_of
from fitwm.design.specification import Specification
from fitwm.inference.gaussian import Gaussian
from fitwm.models.contract import ExactModel, Floats, SimulatedModel
from fitwm.models.lanes import N_LANES

Curve = Callable[[Estimates], Floats]

BATCH_CELLS = 2**16  # draws x trials at a time, which stay in the processor's cache


class Stream(IntEnum):
    """A random stream for each purpose, so that no score reuses the draws that chose it."""

    STARTS = auto()
    MODES = auto()
    POSTERIOR = auto()
    MAXIMUM = auto()
    PROFILE = auto()
    FINAL = auto()
    FOLDS = auto()
    HELD_OUT = auto()
    PREDICTION = auto()
    STRATEGIES = auto()
    POPULATION = auto()


class Likelihood:
    """`columns` are this person's own free ones. `space` holds those that are no capacity."""

    def __init__(
        self,
        spec: Specification,
        table: pd.DataFrame,
        levels: list[Levels] | None = None,
        block: int = 0,
    ) -> None:
        self.spec, self.table, self.model = spec, table, spec.model
        self.scored = ~np.isnan(table[spec.task.outcome].to_numpy(float))
        self.levels = levels_of(spec.parameters, table, self.scored) if levels is None else levels
        self._free = [levels for levels in self.levels if levels.parameter.is_free]
        self._defaults = spec.values()
        self.kind = spec.model.likelihood_kind(self._defaults)
        self.is_exact = isinstance(self.model, ExactModel)

        self.own = [
            lv for lv in self._free if not spec.pinned or lv.parameter.name not in spec.shared
        ]
        self.space = Space(levels for levels in self.own if not levels.parameter.ladder)
        informed = [
            (column, levels.parameter)
            for levels in self.own
            for column, is_informed in zip(levels.columns, levels.informed, strict=True)
            if is_informed
        ]
        self.columns = [column for column, _ in informed]
        self.axes = [parameter.axis for _, parameter in informed]
        self.capacities = [column for column, parameter in informed if parameter.ladder]
        reused = (
            self.model.readout_parameters(self._defaults)
            if isinstance(self.model, SimulatedModel)
            else ()
        )
        self.is_readout = np.array([parameter.name in reused for _, parameter in informed], bool)

        name = str(table["participant"].iloc[0]).encode(errors="replace")
        self._key = [spec.seed, int.from_bytes(hashlib.sha256(name).digest()[:8]), block]

    @property
    def prior(self) -> Gaussian:
        means, sds = (
            np.array([getattr(axis, name) for axis in self.axes]) for name in ("mean", "sd")
        )
        return Gaussian(means, np.diag(sds**2))

    def rng(self, *stream: int) -> np.random.Generator:
        """Random numbers that depend on the seed, the person's name and `stream` alone."""
        return np.random.default_rng([*self._key, *stream])

    @cached_property
    def stretches(self) -> NDArray[np.intp]:
        """For each trial, its number among the stretches of trials that are independent."""
        sequence = self.spec.task.sequence
        return pd.factorize(self.table[sequence])[0] if sequence else np.arange(len(self.table))

    @cached_property
    def blocks(self) -> list[tuple[NDArray[np.intp], "Likelihood"]]:
        """The factors of the likelihood: sets of rows that share no parameter with the others."""
        own = [levels for levels in self.own if any(levels.informed)]
        if not own or any(levels.of_trial is None for levels in own):
            return [(np.arange(len(self.table)), self)]
        first = np.cumsum([self.stretches[-1] + 1, *(len(levels.columns) for levels in own)])
        columns = np.concatenate(
            [start + lv.of_trial for start, lv in zip(first, own, strict=False)]
        )
        links = (np.ones(len(columns)), (np.tile(self.stretches, len(own)), columns))
        _, group = connected_components(coo_array(links, (first[-1],) * 2), directed=False)
        blocks = []
        for number, label in enumerate(np.unique(group[self.stretches[self.scored]])):
            rows = np.flatnonzero(group[self.stretches] == label)
            levels = [levels.within(rows) for levels in self.levels]
            blocks.append((rows, Likelihood(self.spec, self.table.iloc[rows], levels, number)))
        return blocks

    @cached_property
    def _pieces(self) -> list[tuple[Any, Any]]:
        """A parameter that takes one value a call can vary if the trials are split by level.

        Simulated problems are split too, so that the noisy ones can be given more effort.
        """
        varied = [levels for levels in self._free if len(levels.columns) > 1]
        codes = [levels.of_trial for levels in varied if not levels.parameter.per_trial]
        codes += [self.stretches] if self.kind == "sequential" else []
        if not codes:
            return [(slice(None), self.model.prepare(self.table))]
        piece = np.unique(np.array(codes), axis=1, return_inverse=True)[1].ravel()
        rows = [np.flatnonzero(piece == index) for index in range(piece.max() + 1)]
        return [(these, self.model.prepare(self.table.iloc[these])) for these in rows]

    def by_piece(self, per_trial: Floats) -> Floats:
        """Sums over each piece's trials, which are on the last axis."""
        return np.stack([per_trial[..., rows].sum(axis=-1) for rows, _ in self._pieces], axis=-1)

    def estimates_at(self, x: Floats) -> list[dict[str, Any]]:
        values = [axis.value(x[:, k]).tolist() for k, axis in enumerate(self.axes)]
        rows = zip(*values, strict=True) if values else [()] * len(x)
        return [dict(zip(self.columns, row, strict=True)) for row in rows]

    def place_of(self, estimates: Estimates, in_tails: bool = True) -> Floats:
        """A bound of 0 or 1 lies infinitely far out, so it may be put in the prior's tail."""
        x = np.array(
            [axis.place(estimates[c]) for c, axis in zip(self.columns, self.axes, strict=True)]
        )
        mean, sd = self.prior.mean, self.prior.sd
        return np.where(
            np.isfinite(x) | (not in_tails), x, np.clip(x, mean - 2 * sd, mean + 2 * sd)
        )

    def values(self, estimates: Estimates, rows: Any = slice(None)) -> dict[str, Any]:
        known, values = {**self.spec.pinned, **estimates}, dict(self._defaults)
        for levels in self._free:
            values[levels.parameter.name] = levels.value(known, rows, levels.parameter.per_trial)
        return values

    def pieces(self, estimates: Estimates) -> Iterator[tuple[Any, Any, dict[str, Any]]]:
        """Some rows, the model's data for them, and its values there."""
        return ((rows, data, self.values(estimates, rows)) for rows, data in self._pieces)

    def _gather(self, parts: Sequence[Callable[..., Floats]], estimates: Estimates) -> Floats:
        draws = max((np.shape(value)[:1] for value in estimates.values()), default=())
        whole = np.empty((*draws, len(self.scored)))
        for (rows, _, values), part in zip(self.pieces(estimates), parts, strict=True):
            whole[..., rows] = part(values)
        return whole

    def first_guess(self) -> Estimates:
        """The model's own start, unless the user has changed what is fitted."""
        assert isinstance(self.model, ExactModel)
        if (
            self.spec.parameters != self.model.parameters
            or self.spec.shared
            or len(self._pieces) > 1
        ):
            return {}
        guess = self.model.first_guess(self._pieces[0][1])
        return {
            column: guess[levels.parameter.name][np.argmax(levels.of_trial == level)]
            for levels in self._free
            if levels.parameter.name in guess
            for level, column in enumerate(levels.columns)
        }

    def at_bound(self, estimates: Estimates) -> list[str]:
        space = Space(levels for levels in self._free if not levels.parameter.ladder)
        return space.at_bound({**self.spec.pinned, **estimates})

    def curve(
        self, estimates: Estimates, rng: np.random.Generator | None = None, effort: Any = 1.0
    ) -> Curve:
        """Simulate at `estimates` if the model needs to; then only its readout parameters matter.

        An effort is one number, or one for each piece.
        """
        parts: list[Callable[..., Floats]]
        if isinstance(self.model, SimulatedModel):
            assert rng is not None
            pieces = zip(self.pieces(estimates), self._each(effort), strict=True)
            parts = [self.model.run(data, values, rng, own) for (_, data, values), own in pieces]
        else:
            assert isinstance(self.model, ExactModel)
            parts = [partial(self.model.log_p, data) for _, data in self._pieces]
        return lambda changed: self._gather(parts, {**estimates, **changed})

    def _each(self, effort: Any) -> list[float]:
        return np.broadcast_to(effort, len(self._pieces)).tolist()

    def draw(
        self, method: Callable[..., Floats], estimates: Estimates, rng: np.random.Generator
    ) -> Floats:
        """The model's `simulate` or `expect`."""
        parts = [lambda values, data=data: method(data, values, rng) for _, data in self._pieces]
        return self._gather(parts, estimates)

    def simulated_log_p(
        self, estimates: Estimates, rng: np.random.Generator, effort: Any
    ) -> Floats:
        model = self.model
        assert isinstance(model, SimulatedModel)
        parts = [
            lambda values, data=data, own=own: model.run_once(data, values, rng, own)
            for (_, data), own in zip(self._pieces, self._each(effort), strict=True)
        ]
        return self._gather(parts, estimates)

    def log_lik(
        self, x: Floats, rng: np.random.Generator, efforts: Any = 1.0, by_trial: bool = False
    ) -> Floats:
        """At each row of x. Where a model has no number, it gives the responses no chance."""
        found = np.empty(
            (len(x), len(self.scored)) if by_trial else len(x), np.float32 if by_trial else float
        )
        with np.errstate(all="ignore"):
            for draws, log_p in self._evaluate(x, rng, efforts + np.zeros((len(x), 1))):
                found[draws] = log_p if by_trial else log_p.sum(axis=-1)
        return np.where(np.isnan(found), -np.inf, found)

    def _evaluate(
        self, x: Floats, rng: np.random.Generator, efforts: Floats
    ) -> Iterator[tuple[Any, Floats]]:
        if isinstance(self.model, ExactModel) and self.model.batched:
            parts = [partial(self.model.log_p, data) for _, data in self._pieces]
            values = [axis.value(x[:, k : k + 1]) for k, axis in enumerate(self.axes)]
            step = N_LANES * max(BATCH_CELLS // len(self.scored) // N_LANES, 1)
            for start in range(0, len(x), step):
                batch = slice(start, start + step)
                some = {c: value[batch] for c, value in zip(self.columns, values, strict=True)}
                yield batch, self._gather(parts, some)
            return
        estimates = self.estimates_at(x)
        # Draws that differ only in what is read out of a simulation share one.
        costly = [
            c for c, is_readout in zip(self.columns, self.is_readout, strict=True) if not is_readout
        ]
        groups: dict[Any, list[int]] = {}
        for draw, own in enumerate(estimates):
            shares = self.is_exact or self.is_readout.any()
            key = () if self.is_exact else tuple(own[c] for c in costly) if shares else draw
            groups.setdefault(key, []).append(draw)
        for draws in groups.values():
            first, effort = estimates[draws[0]], efforts[draws].mean(axis=0)
            if len(draws) == 1 and not self.is_exact:
                yield draws[0], self.simulated_log_p(first, rng, effort)
            else:
                curve = self.curve(first, rng, effort)
                yield from ((draw, curve(estimates[draw])) for draw in draws)
