"""Work on many units at once, doing only what the store lacks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fitwm.design.coded import Coded
from fitwm.design.design import Design
from fitwm.errors import InputError
from fitwm.inference.likelihood import MapTasks
from fitwm.models.contract import Model, SimulatedModel
from fitwm.running.cluster import ClusterWorkers, connect
from fitwm.running.own_code import OwnCode
from fitwm.running.progress import Progress
from fitwm.running.store import FitStore
from fitwm.running.workers import Arguments, Failure, Function, LocalWorkers, Workers


@dataclass
class Runner:
    workers: Workers
    progress: Progress
    store: FitStore

    def each(
        self,
        text: str,
        function: Function,
        tasks: Mapping[str, Arguments] | Sequence[Arguments],
        share: float = 1.0,
    ) -> list[Any]:
        """Each task's result or `Failure`. The results of named tasks are stored under those names.

        A task's arguments begin with coded trials or a design, and it takes about this `share` of
        the time that fitting those does.
        """
        names = list(tasks) if isinstance(tasks, Mapping) else []
        arguments = list(tasks.values() if isinstance(tasks, Mapping) else tasks)
        found = [self.store.get(name) for name in names] or [None] * len(arguments)
        missing = [index for index, result in enumerate(found) if result is None]
        seconds = [share * guess_seconds(arguments[k][0]) for k in missing]
        outcomes = self.workers.run(function, [arguments[k] for k in missing], seconds)
        with self.progress.bar(text, sum(seconds), share == 1) as bar, closing(outcomes):
            for done, (index, outcome) in enumerate(outcomes, start=1):
                found[missing[index]] = outcome
                if names and not isinstance(outcome, Failure):
                    self.store.put(names[missing[index]], outcome)
                bar.set_description_str(f"{text} {done} of {len(missing)}", refresh=False)
                bar.update(min(seconds[index], (bar.total or 0) - bar.n))
        return found

    @contextmanager
    def passes(self, text: str) -> Iterator[MapTasks]:
        """For work that goes over everyone many times, and needs every result each time."""
        with self.progress.counter(text) as counter:

            def map_tasks(function: Function, tasks: list[Arguments]) -> list[Any]:
                counter.update()
                return self.workers.map(function, tasks)

            yield map_tasks


def guess_seconds(work: Coded | Design) -> float:
    """A rough time, which orders the work, paces the bar and decides whether to start workers."""
    spec, n_trials = work.spec, len((work.trials if isinstance(work, Design) else work).table)
    per_trial = 1e-3 if isinstance(spec.model, SimulatedModel) else 4e-6 * len(spec.free) ** 2
    return 0.01 + per_trial * spec.effort * n_trials


@contextmanager
def start_runner(
    models: Iterable[Model], jobs: int | None, scheduler: Any, progress: Progress
) -> Iterator[Runner]:
    """Its store keeps nothing until it is given a folder's."""
    if jobs is not None and (not isinstance(jobs, int | np.integer) or (jobs < 1 and jobs != -1)):
        raise InputError(f"--jobs must be a whole number of 1 or more, not {jobs!r}.")
    modules = {module for model in models for module in OwnCode(model).modules}
    with threadpool_limits(1):  # as on the workers, since threads change the order of sums
        if scheduler is None:
            yield Runner(LocalWorkers(modules, jobs), progress, FitStore(None))
        else:
            with connect(scheduler, progress.say) as client:
                yield Runner(ClusterWorkers(modules, client), progress, FitStore(None))
