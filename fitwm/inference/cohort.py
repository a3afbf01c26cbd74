"""A cohort's coefficients in, each person's log-likelihood out: what the sampler runs on."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fitwm.design.coded import Coded, Indices, distinct
from fitwm.design.design import Design
from fitwm.design.layout import Layout
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.sampler.state import LogLikelihood, finite
from fitwm.models.contract import ExactModel, Floats
from fitwm.models.parameters import Axis

NUDGE = 2e-3  # on a parameter's scale, in SDs of its prior; well above single precision's rounding
TRIALS_A_CALL, DRAWS_A_CALL = 2048, 64


class Cohort(ABC):
    """One design's units. Its methods work on their columns, one unit after another, x draws."""

    def __init__(self, layout: Layout, design: Design) -> None:
        self.units = [design.coded(unit) for unit in design.units]
        self.people = layout.people.index.get_indexer([unit.participant for unit in design.units])
        self.n_people, self.to_columns = len(layout.people), layout.to_columns(design, design.units)
        self._from_columns = self.to_columns.T.tocsr()
        self.starts = np.cumsum([0, *(len(unit.columns) for unit in self.units)])

    @abstractmethod
    def evaluate(self, columns: Floats, with_slopes: bool) -> tuple[Floats, Any]:
        """People x draws; and if asked, the slopes on the columns."""

    def columns(self, x: Floats) -> Floats:
        return self.to_columns @ np.ascontiguousarray(x.reshape(len(x), -1).T, float)

    def by_unit(self, x: Floats) -> list[Floats]:
        """Each unit's draws x columns."""
        return np.split(self.columns(x).T, self.starts[1:-1], axis=1)

    def __call__(self, x: Floats) -> Floats:
        batches = np.split(x, range(DRAWS_A_CALL, len(x), DRAWS_A_CALL))
        with np.errstate(all="ignore"):
            found = np.vstack([self.evaluate(self.columns(some), False)[0].T for some in batches])
        return np.fmax(found, -np.inf)

    def with_slopes(self, x: Floats) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):
            log_lik, slopes = self.evaluate(self.columns(x), True)
        return np.fmax(log_lik.T, -np.inf), (self._from_columns @ slopes).T.reshape(x.shape)


class Exact(Cohort):
    """The model itself. Trials with the same values form a cell, and are summed at once."""

    def __init__(self, layout: Layout, design: Design) -> None:
        super().__init__(layout, design)
        coded, model = Coded.joined(self.units), design.spec.model
        assert isinstance(model, ExactModel)
        cell, first = distinct([coded.tables, *(coding.of_trial for coding in coded.codings)])
        self._to_people = summing(self.people[coded.tables[first]], self.n_people)
        self._to_rows = [summing(c.of_trial[first], len(c.informed)) for c in coded.codings]
        self._type: Any = float
        counts = 1.0 * coded.scored
        if model.batched and model.independent_trials and not design.spec.task.sequence:
            rows, counts = _distinct_trials(coded, cell)
            coded, cell = coded.take(rows), cell[rows]
            if all(coding.parameter.per_trial for coding in coded.codings):
                coded = replace(coded, tables=np.arange(len(rows)) // TRIALS_A_CALL)
                self._type = np.float32
        self.likelihood, self._axes, self._sums = Likelihood(coded), design.spec.axes, []
        for piece in self.likelihood.pieces:
            cells, own = np.unique(cell[piece.rows], return_inverse=True)
            matrix = summing(own, len(cells), counts[piece.rows]).astype(self._type)
            self._sums.append((cells, matrix))

    def evaluate(self, columns: Floats, with_slopes: bool) -> tuple[Floats, Any]:
        """All the cells of one parameter are nudged at once, however many coefficients it has."""
        codings, n_draws = self.likelihood.coded.codings, columns.shape[1]
        nudged = [k for k, coding in enumerate(codings) if with_slopes and coding.informed.any()]
        naturals, steps = {}, {}
        for k, coding in enumerate(codings):
            axis, on_scale = self._axes[coding.parameter.name], coding.predictor(columns)
            on_scale = on_scale if axis.ladder else on_scale.astype(self._type)
            values = coding.natural(on_scale, axis)[:, None].repeat(1 + len(nudged), axis=1)
            if k in nudged:
                moved, steps[k] = _nudged(on_scale, axis)
                values[:, 1 + nudged.index(k)] = coding.natural(moved, axis)
            naturals[coding.parameter.name] = values.reshape(len(values), -1)
        sums = np.zeros((self._to_people.shape[1], n_draws * (1 + len(nudged))))
        for piece, (cells, summing) in zip(self.likelihood.pieces, self._sums, strict=True):
            sums[cells] += summing @ self.likelihood.exactly(piece, naturals, sums.shape[1])
        sums = sums.reshape(len(sums), -1, n_draws)
        slopes = np.zeros(columns.shape) if with_slopes else None
        for place, k in enumerate(nudged, 1):
            by_row = self._to_rows[k] @ (sums[:, place] - sums[:, 0]) / steps[k]
            slopes += codings[k].predictor.slopes(columns, finite(by_row))
        return self._to_people @ sums[:, 0], slopes


def _nudged(x: Floats, axis: Axis) -> tuple[Floats, Any]:
    """A place nearby, and how far that is. A capacity's slope is a line's through its rungs."""
    if not axis.ladder:
        return x + NUDGE * axis.sd, NUDGE * axis.sd
    rungs = np.log(axis.ladder)
    above = np.searchsorted(rungs, x)
    low, high = rungs[np.maximum(above - 1, 0)], rungs[np.minimum(above, len(rungs) - 1)]
    is_low = x <= (low + high) / 2
    return np.where(is_low, high, low), np.where(is_low, high - low, low - high)


def summing(groups: Indices, n_groups: int, weights: Any = 1.0) -> Any:
    """An entry with a weight of 0 is left out, so that not even a NaN there counts."""
    matrix = sparse.csr_array(
        (weights + np.zeros(len(groups)), (groups, np.arange(len(groups)))), (n_groups, len(groups))
    )
    matrix.eliminate_zeros()
    return matrix


def _distinct_trials(coded: Coded, cell: Indices) -> tuple[Indices, Floats]:
    """The scored trials in order of cell, with those that are the same counted instead of repeated.

    They are the same if they look so, and if the model, which may read other columns, agrees.
    """
    rows = np.flatnonzero(coded.scored)[np.argsort(cell[coded.scored], kind="stable")]
    looks = pd.util.hash_pandas_object(coded.spec.task.contents(coded.table), index=False)
    codes = [cell[rows], looks.to_numpy()[rows]]
    if len(distinct(codes)[1]) > len(rows) / 2:
        return rows, np.ones(len(rows))
    trials = coded.take(rows)
    probe = Likelihood(
        replace(
            trials,
            tables=np.zeros(len(rows), np.intp)
            if all(c.parameter.per_trial for c in coded.codings)
            else trials.tables,
        )
    )
    kind, first = distinct([*codes, *probe.log_p(probe.probes()).round(9)])
    return rows[first], np.bincount(kind).astype(float)


class Joined:
    """The likelihoods of several tasks, on one population."""

    def __init__(self, parts: Sequence[LogLikelihood]) -> None:
        self.parts = parts

    def __call__(self, x: Floats) -> Floats:
        return reduce(np.add, (part(x) for part in self.parts))

    def with_slopes(self, x: Floats) -> tuple[Floats, Floats]:
        heights, slopes = zip(*(part.with_slopes(x) for part in self.parts), strict=True)
        return reduce(np.add, heights), reduce(np.add, slopes)
