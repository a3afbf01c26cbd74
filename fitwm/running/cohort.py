"""Fit every unit under every specification, doing only what the store lacks."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fitwm import __version__
from fitwm.errors import InputError
from fitwm.inference.person import PersonFit, fit_person
from fitwm.inference.sharing import fit_shared
from fitwm.inference.specification import Specification
from fitwm.models.contract import ExactModel, SimulatedModel
from fitwm.results.results import FAILED
from fitwm.running.cluster import ClusterWorkers, connect
from fitwm.running.own_code import OwnCode
from fitwm.running.progress import Progress
from fitwm.running.store import FitStore, digest
from fitwm.running.units import Unit
from fitwm.running.workers import (
    Arguments,
    Failure,
    Function,
    LocalWorkers,
    TaskError,
    Workers,
    attempt,
)
from fitwm.tasks.registry import TASKS

_COSMETIC = ("label", "summary", "citation")
_WARM_UP_TRIALS = 32


@dataclass
class CohortFit:
    """One label's fits, by unit digest. `key` identifies everything else that they depend on."""

    description: dict[str, Any]
    key: str
    fits: dict[str, PersonFit] = field(default_factory=dict)

    def entry(self, unit: Unit) -> str:
        """The name of this unit's fit in the store."""
        return digest(self.key, unit.digest)

    def restore(self, store: FitStore, units: Sequence[Unit]) -> None:
        stored = {unit.digest: store.get_fit(self.entry(unit)) for unit in units}
        self.fits |= {name: fit for name, fit in stored.items() if fit is not None}


def has_failed(fit: PersonFit) -> bool:
    return str(fit.summary.get("flags")).startswith(FAILED)


@contextmanager
def start_workers(
    specs: Sequence[Specification], jobs: int | None, scheduler: Any, progress: Progress
) -> Iterator[Workers]:
    if jobs is not None and (not isinstance(jobs, int | np.integer) or (jobs < 1 and jobs != -1)):
        raise InputError(f"--jobs must be a whole number of 1 or more, not {jobs!r}.")
    labels = [spec.label for spec in specs]
    if twice := {label for label in labels if labels.count(label) > 1}:
        raise InputError(f"Two models are called {min(twice)}. Give each class its own `name`.")
    modules = {module for spec in specs for module in OwnCode(spec.model).modules}
    if scheduler is None:
        yield LocalWorkers(modules, jobs)
    else:
        with connect(scheduler, progress.say) as client:
            yield ClusterWorkers(modules, client)


def fit_cohort(
    specs: Sequence[Specification],
    units: Sequence[Unit],
    store: FitStore,
    workers: Workers,
    progress: Progress,
) -> list[CohortFit]:
    cohorts = [CohortFit(spec.describe(), _key(spec, units)) for spec in specs]
    work: list[tuple[CohortFit, Specification, Unit]] = []
    n_reused = 0
    for spec, cohort in zip(specs, cohorts, strict=True):
        cohort.restore(store, units)
        missing = [
            u for u in units if u.digest not in cohort.fits or has_failed(cohort.fits[u.digest])
        ]
        n_reused += len(units) - len(missing)
        if not missing:
            continue
        if workers.shares_kernel_cache:
            attempt(_compile_kernels, spec, missing[0].table)
        ready = _with_shared_values(spec, cohort.key, units, store, workers, progress)
        for unit in missing:
            if isinstance(ready, Failure):
                _record(ready, cohort, spec, unit, store)
            else:
                work.append((cohort, ready, unit))
    if n_reused:
        progress.say(f"Reusing {n_reused} finished fits; {len(work)} to do.")

    seconds = [_guess_seconds(spec, cohort.description, unit) for cohort, spec, unit in work]
    outcomes = workers.run(fit_person, [(spec, unit.table) for _, spec, unit in work], seconds)
    weights = [1 + round(1000 * guess) for guess in seconds]
    with progress.bar(sum(weights)) as bar, closing(outcomes):
        for done, (index, outcome) in enumerate(outcomes, start=1):
            _record(outcome, *work[index], store)
            bar.set_description_str(f"Fitted {done} of {len(work)}", refresh=False)
            bar.update(weights[index])
    return cohorts


def _key(spec: Specification, units: Sequence[Unit]) -> str:
    settings = {name: value for name, value in spec.describe().items() if name not in _COSMETIC}
    cohort = sorted(unit.digest for unit in units) if spec.shared else []
    return digest(__version__, settings, OwnCode(spec.model).digest, cohort)


def _compile_kernels(spec: Specification, table: pd.DataFrame) -> None:
    """Try the model on a few trials, so that the workers find its kernels in the cache."""
    model, values, rng = spec.model, spec.values(), np.random.default_rng(0)
    data = model.prepare(table.head(_WARM_UP_TRIALS))
    if isinstance(model, SimulatedModel):
        model.run(data, values, rng, 1.0)(values)
    elif isinstance(model, ExactModel):
        model.log_p(data, values)
    model.simulate(data, values, rng)


def _with_shared_values(
    spec: Specification,
    key: str,
    units: Sequence[Unit],
    store: FitStore,
    workers: Workers,
    progress: Progress,
) -> Specification | Failure:
    if not spec.shared:
        return spec
    if (pinned := store.get_values(key)) is not None:
        return replace(spec, pinned=pinned)
    tables = [unit.table for unit in sorted(units, key=lambda unit: unit.digest)]
    with progress.counter(f"{spec.label}: searching for shared {', '.join(spec.shared)}") as passes:

        def map_tasks(function: Function, tasks: Sequence[Arguments]) -> list[Any]:
            passes.update()
            return workers.map(function, tasks)

        try:
            shared = fit_shared(spec, tables, map_tasks)
        except TaskError as error:
            return Failure(f"no shared value was found ({error})")
    store.put_values(key, dict(shared.pinned))
    return shared


def _guess_seconds(spec: Specification, description: dict[str, Any], unit: Unit) -> float:
    """A rough time, which orders the work, paces the bar and decides whether to start workers."""
    searches = max(len(description["ladder"] or ()), 1)
    per_trial = 1e-6 * (1 + len(description["free"])) ** 2
    if isinstance(spec.model, SimulatedModel):
        per_trial = 5e-4 * description["effort"]
    return (0.01 + per_trial * searches * len(unit.table)) * (1 + description["folds"])


def _record(
    outcome: PersonFit | Failure,
    cohort: CohortFit,
    spec: Specification,
    unit: Unit,
    store: FitStore,
) -> None:
    if isinstance(outcome, Failure):
        summary = {
            "likelihood": cohort.description["likelihood"],
            "n_trials": unit.table[TASKS[spec.model.task].outcome].count(),
            "flags": FAILED + " ".join(outcome.reason.replace(";", ",").split()),
        }
        outcome = PersonFit(summary, pd.DataFrame(), pd.DataFrame())
    store.put_fit(cohort.entry(unit), outcome)
    cohort.fits[unit.digest] = outcome
