"""The maximum-likelihood values of parameters that a cohort shares, under an exact model.

At each candidate value everyone's own parameters are fitted again, so the sum that is maximised
is a profile likelihood, and trade-offs between shared and own parameters do not stall it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitwm.design.space import Estimates, Space, levels_of, parameter_of
from fitwm.design.specification import Specification
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.maximum import exact_maximum, rungs_to_try
from fitwm.inference.smooth_search import DOUBLE, SINGLE, ascend
from fitwm.models.contract import Floats

MapTasks = Callable[[Callable[..., Any], list[tuple[Any, ...]]], list[Any]]

RULED_OUT = 1e3  # nats below the best, for a value at which someone's fit fails


class _Refit(NamedTuple):
    log_lik: float
    estimates: Estimates
    changes: Floats  # for each nudge of the shared values


def _refit(
    spec: Specification, table: pd.DataFrame, start: Estimates | None, nudges: list[Estimates]
) -> _Refit | None:
    try:
        likelihood = Likelihood(spec, table)
        rungs = [exact_maximum(likelihood, case, start) for case in rungs_to_try(likelihood)]
        estimates, log_lik, _ = max(rungs, key=lambda rung: rung.log_lik)
        # At a person's own peak, the profile's slope is the slope with their estimates held.
        curve = likelihood.curve(estimates)
        changes = np.array([curve(nudge).sum() - log_lik for nudge in nudges])
        return (
            _Refit(log_lik, estimates, changes)
            if np.isfinite(curve({}).sum() + changes.sum())
            else None
        )
    except Exception:  # a user's model may raise anything
        return None


class _Cohort:
    def __init__(
        self, spec: Specification, tables: Sequence[pd.DataFrame], map_tasks: MapTasks
    ) -> None:
        self.spec, self.tables, self.map_tasks = spec, list(tables), map_tasks
        everyone = pd.concat(tables)
        levels = levels_of(
            spec.parameters, everyone, everyone[spec.task.outcome].notna().to_numpy()
        )
        self.space = Space(
            lv for lv in levels if lv.parameter.name in spec.shared and not lv.parameter.ladder
        )
        self.starts: list[Estimates | None] = [None] * len(tables)
        self.capacity: Estimates = {}
        self.step = (SINGLE if getattr(spec.model, "is_single_precision", False) else DOUBLE).step
        self.best: tuple[float, Estimates] = (-np.inf, {})

    def refits(self, point: Floats, steps: Floats) -> list[_Refit | None]:
        nudges = [self.space.estimates(point + nudge) for nudge in np.diag(steps)]
        spec = replace(self.spec, pinned={**self.capacity, **self.space.estimates(point)})
        people = zip(self.tables, self.starts, strict=True)
        return self.map_tasks(_refit, [(spec, table, start, nudges) for table, start in people])

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        """Every candidate is judged on the same people, so that no failure counts as a gain."""
        steps = np.where(point > 0.5, -1, 1) * self.step
        done = [refit for refit in self.refits(point, steps) if refit]
        if len(done) < len(self.tables):
            return max(self.best[0], -1e12) - RULED_OUT, np.zeros(len(point))
        if (total := sum(refit.log_lik for refit in done)) > self.best[0]:
            self.best = total, {**self.capacity, **self.space.estimates(point)}
            self.starts = [refit.estimates for refit in done]
        return total, sum(refit.changes for refit in done) / steps


def fit_shared(
    spec: Specification, tables: Sequence[pd.DataFrame], start: Estimates, map_tasks: MapTasks
) -> dict[str, float]:
    """`start` is a guess at the shared values. Someone who fails at every start is left out."""
    cohort = _Cohort(spec, tables, map_tasks)
    space, capacity = cohort.space, spec.capacity
    rungs = {c: v for c, v in start.items() if capacity and parameter_of(c) == capacity.name}
    cases = [rungs]
    if capacity and capacity.name in spec.shared and not capacity.factors:
        cases = [{capacity.name: rung} for rung in spec.ladder]
    cohort.capacity = rungs or cases[0]
    points, fitted = [space.point(start), space.point({})], np.zeros(len(tables), bool)
    for point in points:
        fitted |= [refit is not None for refit in cohort.refits(point, np.empty(0))]
        if fitted.all():
            break
    cohort.tables = [table for table, is_fitted in zip(tables, fitted, strict=True) if is_fitted]
    cohort.starts = cohort.starts[: len(cohort.tables)]
    scale = np.full(len(space), 10 * np.sqrt(len(tables)))
    for cohort.capacity in cases if fitted.any() else ():
        for box in space.boxes(spec.model.regions(pd.concat(tables))):
            if len(space):
                ascend(cohort.evaluate, np.clip(point, *box), box, scale, 1e-4)
            else:
                cohort.evaluate(point)
    return dict(cohort.best[1] or {**cases[0], **space.estimates(point)})
