"""The maximum-likelihood values of parameters that a cohort shares, under an exact model.

At each candidate value everyone's own parameters are fitted again, so the sum that is maximised
is a profile likelihood, and trade-offs between shared and own parameters do not stall it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fitwm.design.coded import Coded
from fitwm.inference.likelihood import Likelihood, MapTasks
from fitwm.inference.maximum.exact import between_rungs, exact_peaks
from fitwm.inference.maximum.smooth_search import ascend, precision_of
from fitwm.inference.maximum.space import Space, at_rungs, capacities, cases_to_try
from fitwm.models.contract import Floats

RULED_OUT = 1e3  # nats below the best, for a value at which someone's fit fails


class _Refit(NamedTuple):
    log_lik: float
    x: Floats
    changes: Floats  # for each nudge of the shared values


def _refit(coded: Coded, names: list[str], shared: Floats, start: Floats | None) -> _Refit | None:
    """`shared` has the values to fit at, and then those values with each nudge."""
    try:
        likelihood = Likelihood(coded, dict(zip(names, shared[0], strict=True)))
        top = max((peaks[0] for peaks in exact_peaks(likelihood, start)), key=lambda t: t.log_lik)
        if any(c.parameter.ladder and not c.parameter.rungs for c in likelihood.columns):
            top = between_rungs(likelihood, top)
        # At a person's own peak, the profile's slope is the slope with their estimates held.
        x = likelihood.whole(top.x[None]).repeat(len(shared), axis=0)
        for k, column in enumerate(coded.columns):
            if column.name in names:
                x[:, k] = shared[:, names.index(column.name)]
        first, *others = Likelihood(coded).log_p(x).sum(axis=1)
    except Exception:  # a user's model may raise anything
        return None
    return (
        _Refit(first, top.x, np.array(others) - first)
        if np.isfinite([first, *others]).all()
        else None
    )


def fit_shared(
    units: Sequence[Coded], start: Mapping[str, float], map_tasks: MapTasks
) -> dict[str, float]:
    """By column, on its scale. Someone whose fit fails at the start is left out."""
    named = {column.name: column for unit in units for column in unit.columns}
    names, columns = list(start), [named[name] for name in start]
    is_stepped = capacities(columns) & np.array([bool(c.parameter.rungs) for c in columns])
    space, model = Space(columns, ~is_stepped), units[0].spec.model
    first = np.array(list(start.values()))
    rest = np.where(is_stepped, at_rungs(columns, first), first)
    found = map_tasks(_refit, [(unit, names, rest[None], None) for unit in units])
    units = [unit for unit, refit in zip(units, found, strict=True) if refit]
    starts, best = [refit.x for refit in found if refit], (-np.inf, rest.copy())

    def evaluate(point: Floats) -> tuple[float, Floats]:
        """Every candidate is judged on the same people, so that no failure counts as a gain."""
        nonlocal starts, best
        steps = np.where(point > 0.5, -1, 1) * precision_of(model).step
        shared = space.x(np.vstack([point, point + np.diag(steps)]), rest)
        done = map_tasks(
            _refit, [(u, names, shared, x) for u, x in zip(units, starts, strict=True)]
        )
        if not all(done):
            return max(best[0], -1e12) - RULED_OUT, np.zeros(len(point))
        if (total := sum(refit.log_lik for refit in done)) > best[0]:
            starts, best = [refit.x for refit in done], (total, shared[0])
        return total, sum(refit.changes for refit in done) / steps

    cases = cases_to_try(columns) if is_stepped.sum() == 1 else rest[None, is_stepped]
    for rest[is_stepped] in cases if units else ():
        for box in space.boxes(model.regions(pd.concat([unit.table for unit in units]))):
            if len(space):
                scale = np.full(len(space), 10 * np.sqrt(len(units)))
                ascend(evaluate, np.clip(space.points(first), *box), box, scale, 1e-4)
            else:
                evaluate(np.empty(0))
    return dict(zip(names, best[1].tolist(), strict=True))
