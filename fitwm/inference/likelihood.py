"""A model bound to coded trials: columns of parameters in, each trial's log-likelihood out."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from enum import IntEnum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fitwm.design.coded import Coded, Indices, distinct
from fitwm.inference.gaussian import Gaussian
from fitwm.models.contract import ExactModel, Floats, SimulatedModel
from fitwm.models.lanes import N_LANES

N_PROBES = 7
BATCH_CELLS = 2**16  # draws x trials at a time, which stay in the processor's cache
Naturals = Mapping[str, Floats]  # each free parameter in natural units: its coding's rows x draws
Curve = Callable[[Mapping[str, Any]], Floats]
MapTasks = Callable[[Callable[..., Any], list[tuple[Any, ...]]], list[Any]]


class Stream(IntEnum):
    """A random stream for each purpose, so that no score reuses the draws that chose it."""

    STARTS = auto()
    SEARCH = auto()
    POSTERIOR = auto()
    PROFILE = auto()
    FINAL = auto()
    FOLDS = auto()
    HELD_OUT = auto()
    PREDICTION = auto()
    STRATEGIES = auto()
    POPULATION = auto()
    EMULATOR = auto()


class Piece(NamedTuple):
    """One call of the model. It gives the trials `rows`, at the places `take` in its answer.

    `picks` has each free parameter's row for every trial that the model sees, or one for all.
    """

    data: Any
    rows: Indices
    take: Any
    picks: dict[str, Indices]


class Likelihood:
    """x is draws x `columns`, on their scales. Columns that are `pinned` are not among those."""

    def __init__(self, coded: Coded, pinned: Mapping[str, float] = {}, block: int = 0) -> None:
        self.rows = np.arange(len(coded.scored))  # of a block, in the whole
        self.coded, self.spec, self.model, self.pinned = coded, coded.spec, coded.spec.model, pinned
        self.scored, self._defaults, self._block = coded.scored, coded.spec.values(), block
        self.kind = self.model.likelihood_kind(self._defaults)
        self.is_exact = isinstance(self.model, ExactModel)
        self.free = np.flatnonzero([column.name not in pinned for column in coded.columns])
        self._held = np.array([pinned.get(column.name, 0.0) for column in coded.columns])
        self._axes = self.spec.axes
        self._simulations: dict[Any, list[Curve]] = {}

    @cached_property
    def columns(self) -> list[Any]:
        return [self.coded.columns[k] for k in self.free]

    @cached_property
    def prior(self) -> Gaussian:
        axes = [self.coded.axes[k] for k in self.free]
        return Gaussian(np.array([a.mean for a in axes]), np.diag([a.sd**2 for a in axes]))

    def probes(self) -> Floats:
        """A few draws from the prior, always the same, with which to see how a model behaves."""
        mean, sd = np.reshape([self.coded.axes[k][-2:] for k in self.free], (-1, 2)).T
        return mean + sd * np.random.default_rng(0).standard_normal((N_PROBES, len(mean)))

    def rng(self, *stream: int) -> np.random.Generator:
        """Random numbers that depend on the seed, the person's name and `stream` alone."""
        name = str(self.coded.table["participant"].iloc[0]).encode(errors="replace")
        person = int.from_bytes(hashlib.sha256(name).digest()[:8])
        return np.random.default_rng([self.spec.seed, person, self._block, *stream])

    def whole(self, x: Floats) -> Floats:
        """With the pinned columns too."""
        found = np.tile(self._held, (len(x), 1))
        found[:, self.free] = x
        return found

    def naturals(self, x: Floats) -> Naturals:
        columns = np.ascontiguousarray(self.whole(x).T)
        return {
            name: coding.natural(coding.predictor(columns), self._axes[name])
            for coding in self.coded.codings
            for name in [coding.parameter.name]
        }

    @cached_property
    def pieces(self) -> list[Piece]:
        """A parameter that takes one value a call gets a call for each of its values.

        Unless its trials are independent, the model sees the whole table in each of them.
        """
        coded, is_cut, whole, pieces = self.coded, self.model.independent_trials, {}, []
        single = [coding.of_trial for coding in coded.codings if not coding.parameter.per_trial]
        for rows in rows_of(distinct([coded.tables, *single])[0]):
            if is_cut:
                seen, data = rows, self.model.prepare(coded.table.iloc[rows])
            else:
                if (table := coded.tables[rows[0]]) not in whole:
                    seen = np.arange(*np.searchsorted(coded.tables, [table, table + 1]))
                    whole[table] = (
                        seen,
                        self.model.prepare(coded.table.iloc[seen].reset_index(drop=True)),
                    )
                seen, data = whole[table]
            picks = {}
            for coding in coded.codings:
                pick = coding.of_trial[seen if coding.parameter.per_trial else rows]
                picks[coding.parameter.name] = pick if np.ptp(pick) else pick[:1]
            pieces.append(
                Piece(data, rows, slice(None) if len(rows) == len(seen) else rows - seen[0], picks)
            )
        return pieces

    def values(self, piece: Piece, naturals: Naturals, draw: int) -> dict[str, Any]:
        return self._defaults | {
            name: naturals[name][pick, draw]
            if len(pick) > 1
            else naturals[name][pick[0], draw].item()
            for name, pick in piece.picks.items()
        }

    def exactly(self, piece: Piece, naturals: Naturals, n: int) -> Floats:
        """The piece's trials x n draws."""
        score = self._at_once if naturals and self.is_batched else self._in_turn
        return score(piece, naturals, n)[piece.take]

    def _at_once(self, piece: Piece, naturals: Naturals, n: int) -> Floats:
        assert isinstance(self.model, ExactModel)
        values = {name: naturals[name].take(pick, axis=0).T for name, pick in piece.picks.items()}
        found = self.model.log_p(piece.data, self._defaults | values)
        return np.broadcast_to(found, (n, found.shape[-1])).T

    def _in_turn(self, piece: Piece, naturals: Naturals, n: int) -> Floats:
        assert isinstance(self.model, ExactModel)
        each = (self.values(piece, naturals, draw) for draw in range(n))
        return np.transpose([self.model.log_p(piece.data, values) for values in each])

    @cached_property
    def is_batched(self) -> bool:
        """Plain NumPy often takes many draws unasked. It is trusted if the numbers agree."""
        if not isinstance(self.model, ExactModel) or self.model.batched:
            return self.is_exact
        naturals = self.naturals(self.probes())
        try:
            with np.errstate(all="ignore"):
                return all(
                    np.allclose(
                        self._at_once(piece, naturals, N_PROBES),
                        self._in_turn(piece, naturals, N_PROBES),
                        equal_nan=True,
                    )
                    for piece in self.pieces
                )
        except Exception:  # a user's model may raise anything
            return False

    def log_p(
        self, x: Floats, rng: np.random.Generator | None = None, effort: float = 1.0
    ) -> Floats:
        """Draws x trials, with 0 on those that are not scored."""
        if not self.is_exact:
            assert rng is not None
            if self.reuses_simulations:
                return np.logaddexp(
                    *self.runs(x, rng, effort / 2, 2, True).swapaxes(0, 1)
                ) - np.log(2)
            return self.runs(x, rng, effort, 1)[:, 0]
        found, step = (
            np.empty((len(x), len(self.scored))),
            N_LANES * (1 + BATCH_CELLS // len(self.scored) // N_LANES),
        )
        with np.errstate(all="ignore"):
            for start in range(0, len(x), step):
                naturals = self.naturals(some := x[start : start + step])
                for piece in self.pieces:
                    found[start : start + step, piece.rows] = self.exactly(
                        piece, naturals, len(some)
                    ).T
        return self._masked(found)

    def log_lik(self, x: Floats) -> Floats:
        """Of an exact model, in batches that bound the memory."""
        batches = np.array_split(x, 1 + len(x) * len(self.scored) // (16 * BATCH_CELLS))
        return np.concatenate([self.log_p(some).sum(axis=1) for some in batches])

    def _masked(self, log_p: Floats) -> Floats:
        """Where a model has no number for a response, it gives that response no chance."""
        log_p[..., ~self.scored] = 0
        return np.fmax(log_p, -np.inf, out=log_p)

    @cached_property
    def readouts(self) -> frozenset[str]:
        model = self.model
        names = (
            model.readout_parameters(self._defaults) if isinstance(model, SimulatedModel) else ()
        )
        return frozenset(names) & set(self._axes)

    @cached_property
    def reuses_simulations(self) -> bool:
        """Whether one simulation at each rung serves for all the other values."""
        return bool(self.readouts) and all(
            p.ladder or p.name in self.readouts for p in self.spec.free
        )

    def runs(
        self, x: Floats, rng: np.random.Generator, effort: float, n: int, reuse: bool = False
    ) -> Floats:
        """Draws x n independent simulations x trials.

        Draws that differ only in what is read out of a simulation share one. With `reuse`, so do
        later calls that differ only in that and the capacity.
        """
        model, naturals = self.model, self.naturals(x)
        assert isinstance(model, SimulatedModel)
        found, effort = np.empty((len(x), n, len(self.scored))), max(effort, model.min_effort)
        costly = [p for p in self.spec.free if p.name not in self.readouts]
        kept = self._simulations if reuse and self.reuses_simulations else None
        with np.errstate(all="ignore"):
            for number, piece in enumerate(self.pieces):
                groups: dict[Any, list[int]] = {}
                for draw in range(len(x)):
                    key = (
                        number,
                        n,
                        *(naturals[p.name][piece.picks[p.name], draw].tobytes() for p in costly),
                    )
                    groups.setdefault(key if self.readouts else draw, []).append(draw)
                for key, draws in groups.items():
                    values = [self.values(piece, naturals, draw) for draw in draws]
                    if self.readouts:
                        curves = (kept or {}).get(key) or [
                            model.run(piece.data, values[0], rng, effort) for _ in range(n)
                        ]
                        (kept if kept is not None else {})[key] = curves
                        log_p = np.array([[curve(own) for curve in curves] for own in values])
                    else:
                        log_p = model.runs(piece.data, values[0], rng, effort, n)[None]
                    found[np.ix_(draws, range(n), piece.rows)] = log_p[..., piece.take]
        return self._masked(found)

    def draw(self, method: Callable[..., Floats], x: Floats, rng: np.random.Generator) -> Floats:
        """The model's `simulate` or `expect`, as draws x trials."""
        found, naturals = np.empty((len(x), len(self.scored))), self.naturals(x)
        for draw in range(len(x)):
            for piece in self.pieces:
                found[draw, piece.rows] = method(
                    piece.data, self.values(piece, naturals, draw), rng
                )[piece.take]
        return found

    def blocks(self) -> Iterator[tuple[Indices, Likelihood]]:
        """The factors of the likelihood, which share no column: each one's columns, and itself."""
        coded, size = self.coded, len(self.coded.columns)
        is_free, links = np.isin(np.arange(size), self.free), []
        for coding in coded.codings:
            if coding.cells is None:
                yield np.arange(len(self.free)), self
                return
            columns = coding.cells[coding.of_trial]
            used = self.scored & (columns >= 0) & is_free[columns]
            links.append([columns[used], size + coded.stretches[used]])
        graph = coo_array(
            (np.ones(np.hstack(links).shape[1]), np.hstack(links)), (size + len(self.scored),) * 2
        )
        group = connected_components(graph, directed=False)[1]
        labels, trials = np.unique(group[self.free]), group[size + coded.stretches]
        if len(labels) == 1 or not np.isin(trials[self.scored], labels).all():
            yield np.arange(len(self.free)), self
            return
        for number, label in enumerate(labels):
            others = {
                c.name: 0.0 for c, own in zip(coded.columns, group, strict=False) if own != label
            }
            part = Likelihood(
                coded.take(np.flatnonzero(trials == label)), others | dict(self.pinned), number
            )
            part.rows = np.flatnonzero(trials == label)
            yield np.flatnonzero(group[self.free] == label), part


def rows_of(codes: Indices) -> list[Indices]:
    """Where each of the codes 0, 1, ... stands."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
