"""Parameters with one value for the whole cohort.

At each candidate value everyone's own parameters are fitted again, so the sum that is maximised
is a profile likelihood, and trade-offs between shared and own parameters do not stall it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitwm.inference.ladder_search import CONTENDING, search_ladder
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.noisy_search import Cloud, explore
from fitwm.inference.smooth_search import ascend
from fitwm.inference.space import Box, Estimates, Space, levels_of
from fitwm.inference.specification import Specification
from fitwm.models.contract import ExactModel, Floats
from fitwm.tasks.registry import TASKS

MapTasks = Callable[[Callable[..., Any], list[tuple[Any, ...]]], list[Any]]
STEP = 1e-6
N_SCOUTS = 12


class _Refit(NamedTuple):
    profile: Floats
    estimates: Estimates
    changes: Floats  # rung x nudge of the shared values


def _refit(
    spec: Specification, table: pd.DataFrame, start: Estimates | None, nudges: list[Estimates]
) -> _Refit | None:
    try:
        likelihood = Likelihood(spec, table)
        rungs = search_ladder(likelihood, start)
        # At a person's own peak, the profile's slope is the slope with their estimates held.
        changes = [
            [likelihood.curve(rung.estimates, ())(nudge).sum() - rung.log_lik for nudge in nudges]
            for rung in rungs
        ]
    except Exception:  # this person's own fit will fail in turn, and be flagged with the reason
        return None
    profile = np.array([rung.log_lik for rung in rungs])
    return _Refit(profile, rungs[profile.argmax()].estimates, np.array(changes))


class _Cohort:
    def __init__(
        self, spec: Specification, tables: Sequence[pd.DataFrame], map_tasks: MapTasks
    ) -> None:
        self.spec, self.tables, self.map_tasks = spec, tables, map_tasks
        everyone = pd.concat(tables)
        scored = everyone[TASKS[spec.model.task].outcome].notna().to_numpy()
        shared = [p for p in spec.free if p.name in spec.shared and not p.ladder]
        self.space = Space([levels_of(p, everyone, scored) for p in shared], spec.values())
        self.one_capacity = spec.capacity is not None and spec.capacity.name in spec.shared
        self.starts: list[Estimates | None] = [None] * len(tables)
        self.best, self.rung = -np.inf, 0

    def evaluate(self, point: Floats, with_gradient: bool = True) -> tuple[float, Floats]:
        steps = np.where(point > 0.5, -STEP, STEP)[: len(point) * with_gradient]
        nudges = [self.space.estimates(point + nudge) for nudge in np.diag(steps)]
        spec = replace(self.spec, pinned=self.space.estimates(point))
        people = zip(self.tables, self.starts, strict=True)
        refits = self.map_tasks(_refit, [(spec, table, start, nudges) for table, start in people])
        done = [refit for refit in refits if refit is not None]
        if not done:
            return 0.0, np.zeros(len(steps))
        profiles = np.array([refit.profile for refit in done])
        self.rung = int(profiles.sum(axis=0).argmax())
        rungs = np.full(len(done), self.rung) if self.one_capacity else profiles.argmax(axis=1)
        total = float(profiles[np.arange(len(done)), rungs].sum())
        if total > self.best:
            self.best, self.starts = total, [refit and refit.estimates for refit in refits]
        change = sum(refit.changes[rung] for refit, rung in zip(done, rungs, strict=True))
        return total, change / steps

    def height(self, point: Floats) -> float:
        """The sum, on a scale that makes it as noisy as one person's, as the search expects."""
        return self.evaluate(point, with_gradient=False)[0] / np.sqrt(len(self.tables))


def _simulated_peak(
    cohort: _Cohort, scouts: _Cohort, boxes: list[Box], rng: np.random.Generator
) -> Floats:
    """A few people find the hills cheaply; the whole cohort picks among them and climbs."""
    clouds = [Cloud(explore(scouts.height, cohort.space.point({}), box, rng)) for box in boxes]
    for cloud in clouds:
        cloud.climb(scouts.height, rng, lambda _, gain: gain < 0.3, max_rounds=6)
    heights = [cohort.height(cloud.centre) for cloud in clouds]
    finalists: list[Cloud] = []
    for cloud, height in zip(clouds, heights, strict=True):
        if height > max(heights) - CONTENDING and not any(
            f.covers(cloud.centre) for f in finalists
        ):
            finalists.append(Cloud(cloud.centre, cloud.shape))
            finalists[-1].climb(cohort.height, rng, lambda _, gain: gain < 0.1, max_rounds=8)
    return max(finalists, key=lambda cloud: cloud.height).centre


def fit_shared(
    spec: Specification, tables: Sequence[pd.DataFrame], map_tasks: MapTasks
) -> Specification:
    """`spec` with its shared parameters pinned at the cohort's maximum-likelihood values."""
    cohort = _Cohort(spec, tables, map_tasks)
    space, root_n = cohort.space, np.sqrt(len(tables))
    point, boxes = space.point({}), space.boxes(spec.model.regions(pd.concat(tables)))
    if len(space) and isinstance(spec.model, ExactModel):
        scale = np.full(len(space), 10 * root_n)
        peaks = [ascend(cohort.evaluate, np.clip(point, *box), box, scale, 1e-4) for box in boxes]
        point = max(peaks, key=lambda peak: peak.log_lik).point
    elif len(space):
        scouts = _Cohort(spec, tables[:: -(-len(tables) // N_SCOUTS)], map_tasks)
        point = _simulated_peak(cohort, scouts, boxes, np.random.default_rng(spec.seed))
    pinned = cohort.space.estimates(point)
    if spec.capacity and cohort.one_capacity:
        cohort.evaluate(point, with_gradient=False)
        pinned[spec.capacity.name] = spec.ladder[cohort.rung]
    return replace(spec, pinned=pinned)
