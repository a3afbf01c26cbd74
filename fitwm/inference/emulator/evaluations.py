"""One unit's real log-likelihood at some places, cut into the parts that are emulated.

Where a parameter has a value for each cell, each cell's trials are a part, so that the emulator's
inputs do not grow with the cells. A part's trials are summed in a few chunks, each of which gives
the network something else to learn.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fitwm.design.coded import Coded, Indices, distinct
from fitwm.inference.gaussian import log_mean
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.models.contract import Floats

N_CHUNKS = 6
AIMED_VARIANCE = 2.0  # of one evaluation
AIMED_CHUNK_VARIANCE = 0.55  # beyond it, two half runs no longer undo the bias of its log
ABOVE_BETTER_RUN = 0.5  # nats; with 0, noisy places come out too low, and with no limit too high
EFFORTS = (0.2, 0.4, 1.5)  # the least, the first and the most
IMPOSSIBLE = -1e3  # stands in for a trial's log(0)


class Evaluations(NamedTuple):
    """`x` is places x all the unit's columns; the next two are places x parts x chunks."""

    x: Floats
    log_lik: Floats
    variance: Floats
    effort: Floats

    @property
    def totals(self) -> Floats:
        return self.log_lik.sum(axis=(1, 2))

    @property
    def chunk_noise(self) -> Floats:
        """Each chunk's variance in a run at an effort of 1, in the higher places."""
        higher = np.argsort(self.totals)[-(16 + len(self.totals) // 16) :]
        variances = (self.variance * self.effort[:, None, None])[higher]
        whole = variances.sum(axis=(1, 2), keepdims=True) + 1e-300
        return (variances * np.minimum(4 * np.median(whole) / whole, 1)).mean(axis=0)

    @property
    def noise(self) -> float:
        return float(self.chunk_noise.sum())

    def latest(self, n: int) -> Evaluations:
        return Evaluations(*(part[-n:] for part in self))

    def joined(self, other: Evaluations) -> Evaluations:
        return Evaluations(*map(np.concatenate, zip(self, other, strict=True)))


def usual_effort(seen: Evaluations | None) -> float:
    least, first, most = EFFORTS
    if seen is None:
        return first
    wanted = max(seen.noise / AIMED_VARIANCE, seen.chunk_noise.max() / AIMED_CHUNK_VARIANCE)
    return float(np.clip(wanted, least, most))


def parts_of(coded: Coded) -> tuple[Indices, dict[str, Indices]]:
    """Each scored trial's part; and for each input, by name, its column in each part, or -1."""
    rows = np.flatnonzero(coded.scored)
    cells = {
        coding.parameter.name: coding.cells[coding.of_trial[rows]]
        for coding in coded.codings
        if coding.is_piecewise and coding.cells is not None
    }
    part, first = distinct([0 * rows, *cells.values()])
    inputs = {name: own[first] for name, own in cells.items() if (own >= 0).any()}
    for k, column in enumerate(coded.columns):
        if column.parameter.name not in cells:
            inputs[column.name] = np.full(len(first), k)
    return part, inputs


def evaluate(
    likelihood: Likelihood, x: Floats, rng: np.random.Generator, effort: float
) -> Evaluations:
    """Two half runs of a simulation give its noise, and undo the bias of its log."""
    coded, rows = likelihood.coded, np.flatnonzero(likelihood.scored)
    part, groups = parts_of(coded)[0], pd.factorize(coded.stretches[rows])[0]
    if likelihood.is_exact:
        values = np.maximum(likelihood.log_p(x)[:, rows], IMPOSSIBLE)
        variances, groups = 0 * values, np.arange(len(rows))
    else:
        effort = max(effort, EFFORTS[0], 2 * getattr(likelihood.model, "min_effort", 0))
        runs = np.maximum(
            likelihood.runs(x, rng, effort / 2, 2, True)[..., rows], IMPOSSIBLE
        ).swapaxes(0, 1)
        if likelihood.kind == "sequential":  # only a problem's product is unbiased
            first, second = (own @ _summing(groups, int(groups.max()) + 1) for own in runs)
            gap = np.abs(first - second) / 2
            # A log is too low by half its variance. But a wide gap is mostly one run's collapse,
            # so the result stays near the better run. The correction has a variance too.
            values = (first + second) / 2 + np.minimum(gap**2, gap + ABOVE_BETTER_RUN)
            variances = gap**2 * (1 + np.minimum(gap**2, 1) * 2 / 3)
        else:
            values, groups = log_mean(runs), np.arange(len(rows))
            variances = np.tanh((runs[0] - runs[1]) / 2) ** 2
    first = np.unique(groups, return_index=True)[1]
    summing = _summing(
        (part * N_CHUNKS + _chunks(coded, part))[first], int(part.max() + 1) * N_CHUNKS
    )
    log_lik, variance = (
        (own @ summing).reshape(len(x), -1, N_CHUNKS) for own in (values, variances)
    )
    return Evaluations(likelihood.whole(x), log_lik, variance, np.full(len(x), effort))


def evaluate_afresh(coded: Coded, x: Floats, effort: float, number: int) -> Evaluations:
    likelihood = Likelihood(coded)
    return evaluate(likelihood, x, likelihood.rng(Stream.EMULATOR, 1 + number), effort)


def _chunks(coded: Coded, part: Indices) -> Indices:
    """Whole learning problems, or else runs of trials in the order of their conditions."""
    task, table = coded.spec.task, coded.table[coded.scored]
    if task.sequence:
        return pd.factorize(table[task.sequence])[0] % N_CHUNKS
    conditions = [pd.factorize(table[c], sort=True)[0] for c in task.conditions if c in table]
    place = np.argsort(np.lexsort([*conditions[::-1], part]))
    sizes = np.bincount(part)
    return (place - (np.cumsum(sizes) - sizes)[part]) * N_CHUNKS // sizes[part]


def _summing(groups: Indices, n_groups: int) -> sparse.csr_array:
    return sparse.csr_array(
        (np.ones(len(groups)), (np.arange(len(groups)), groups)), (len(groups), n_groups)
    )
