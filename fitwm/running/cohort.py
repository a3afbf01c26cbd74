"""One model fitted to a cohort: each person alone, then together, then on held-out trials."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fitwm import __version__
from fitwm.design.space import parameter_of
from fitwm.design.specification import Specification, with_shared_values
from fitwm.inference.held_out import cross_validate
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.person import NO_PROFILE, PersonFit, fit_person
from fitwm.inference.pooling import Pooled, alone
from fitwm.inference.population import FEWEST_PEOPLE
from fitwm.inference.proposal import Proposal
from fitwm.inference.scoring import Score
from fitwm.inference.sharing import fit_shared
from fitwm.models.contract import ExactModel
from fitwm.results.results import FAILED
from fitwm.running.group_stage import Rows, pool_units
from fitwm.running.own_code import OwnCode
from fitwm.running.runner import Runner
from fitwm.running.store import digest
from fitwm.running.units import Unit
from fitwm.running.workers import Arguments, Failure, Function, attempt

_COSMETIC = ("label", "summary", "citation", "departures", "own_code")
_LATER_STAGES = ("shared", "folds", "population")
_WARM_UP_TRIALS = 32


@dataclass
class CohortFit:
    """One label's work. `key` identifies all that it depends on besides its units.

    Without a `spec`, it can only be restored from the store. The rest is by unit digest.
    """

    description: dict[str, Any]
    key: str
    units: list[Unit]
    spec: Specification | None
    fits: dict[str, PersonFit] = field(default_factory=dict)
    pooled: dict[str, Pooled] = field(default_factory=dict)
    held_out: dict[str, Score] = field(default_factory=dict)
    population: Rows = field(default_factory=list)

    @classmethod
    def of(cls, spec: Specification, units: Sequence[Unit]) -> "CohortFit":
        return cls(spec.describe(), _key(spec), list(units), spec)

    @property
    def entry(self) -> str:
        """Its name in the store."""
        return digest(self.key, sorted(unit.digest for unit in self.units))


def has_failed(fit: PersonFit) -> bool:
    return str(fit.summary.get("flags")).startswith(FAILED)


def fit_cohorts(cohorts: Sequence[CohortFit], runner: Runner) -> list[CohortFit]:
    stored = [
        name in runner.store
        for cohort in cohorts
        if cohort.spec
        for name in _first_stage(cohort.spec, cohort.units)
    ]
    if any(stored):
        runner.progress.say(f"Reusing {sum(stored)} finished fits; {stored.count(False)} to do.")
    for cohort in cohorts:
        if found := runner.store.get(cohort.entry):
            cohort.fits, cohort.pooled, cohort.held_out, cohort.population = found
        if cohort.spec and (not found or any(map(has_failed, cohort.fits.values()))):
            _fit(cohort, cohort.spec, runner)
            runner.store.put(
                cohort.entry, [cohort.fits, cohort.pooled, cohort.held_out, cohort.population]
            )
    return [cohort for cohort in cohorts if cohort.fits]


def _key(spec: Specification, *left_out: str) -> str:
    settings = {k: v for k, v in spec.describe().items() if k not in (*_COSMETIC, *left_out)}
    return digest(__version__, settings, dict(spec.pinned), OwnCode(spec.model).digest)


def _first_stage(spec: Specification, units: Sequence[Unit]) -> dict[str, Arguments]:
    key = _key(spec, *_LATER_STAGES)
    own = spec if spec.pinned else replace(spec, shared=())
    return {digest(key, unit.digest): (own, unit.table) for unit in units}


def _fit(cohort: CohortFit, spec: Specification, runner: Runner) -> None:
    units = cohort.units
    if runner.workers.shares_kernel_cache:
        attempt(_compile_kernels, spec, units[0].table)
    fits = _fit_each(spec, units, runner)
    done = [(unit, fit) for unit, fit in zip(units, fits, strict=True) if not has_failed(fit)]
    fewest = FEWEST_PEOPLE if spec.population == "auto" else 2
    pooled: dict[str, Pooled] = {}
    if spec.shared or spec.population != "none":
        key = _key(spec, "folds")
        pooled, cohort.population = pool_units(
            spec, key, done, 1 if spec.shared else fewest, runner
        )
    if spec.shared and cohort.population:
        pinned = _shared_values(spec, cohort, [unit for unit, _ in done], runner)
        fits = _fit_each(replace(spec, pinned=pinned), units, runner)
        done = [(unit, fit) for unit, fit in zip(units, fits, strict=True) if not has_failed(fit)]
    if spec.population == "none":
        pooled, cohort.population = {}, []
    cohort.fits = {
        u.digest: f._replace(pools=[], blocks=[]) for u, f in zip(units, fits, strict=True)
    }
    cohort.pooled = {u.digest: pooled.get(u.digest) or _alone(spec, u, fit) for u, fit in done}
    if spec.folds:
        tasks = {}
        for unit, fit in done:
            one = cohort.pooled[unit.digest]
            own = (
                replace(spec, shared=())
                if unit.digest in pooled
                else with_shared_values(spec, fit.summary)
            )
            name = digest(cohort.key, "held out", unit.digest, one.priors)
            tasks[name] = own, unit.table, one.blocks, one.priors
        scores = runner.each(f"{spec.label}: held-out trials of", cross_validate, tasks)
        cohort.held_out = {
            unit.digest: score
            for (unit, _), score in zip(done, scores, strict=True)
            if not isinstance(score, Failure)
        }


def _fit_each(spec: Specification, units: Sequence[Unit], runner: Runner) -> list[PersonFit]:
    outcomes = runner.each(f"{spec.label}: fitted", fit_person, _first_stage(spec, units))
    return [
        _failed_fit(outcome, spec, unit) if isinstance(outcome, Failure) else outcome
        for outcome, unit in zip(outcomes, units, strict=True)
    ]


def _failed_fit(failure: Failure, spec: Specification, unit: Unit) -> PersonFit:
    summary = {
        "likelihood": spec.describe()["likelihood"],
        "n_trials": unit.table[spec.task.outcome].count(),
        "flags": FAILED + " ".join(failure.reason.replace(";", ",").split()),
    }
    return PersonFit(summary, NO_PROFILE, pd.DataFrame(), {}, [], [])


def _alone(spec: Specification, unit: Unit, fit: PersonFit) -> Pooled:
    rng = np.random.default_rng([spec.seed, int(unit.digest, 16), Stream.POPULATION])
    found = alone(fit.blocks, fit.own, rng)
    if not fit.blocks:  # with nothing free, the evidence is the likelihood
        found = found._replace(
            log_evidence=fit.summary["log_lik"], variance=fit.summary["log_lik_se"] ** 2
        )
    # A shared value that was fitted to these very trials has not been paid for.
    return found._replace(log_evidence=np.nan) if fit.summary["n_shared"] else found


def _shared_values(
    spec: Specification, cohort: CohortFit, units: Sequence[Unit], runner: Runner
) -> dict[str, float]:
    """Their posterior means or, where the likelihood is exact, the maximum that lies near."""
    rows = [row for row in cohort.population if row["structure"] == "shared"]
    axes, name = spec.axes, digest(cohort.entry, "shared", [unit.digest for unit in units])
    start = {
        row["parameter"]: axes[parameter_of(row["parameter"])].value(row["mean"]).item()
        for row in rows
    }
    if not (start and isinstance(spec.model, ExactModel)):
        return start
    if (pinned := runner.store.get(name)) is None:
        tables = [unit.table for unit in sorted(units, key=lambda unit: unit.digest)]
        text = f"{spec.label}: searching for shared {', '.join(spec.shared)}"
        with runner.progress.counter(text) as passes:

            def map_tasks(function: Function, tasks: Sequence[Arguments]) -> list[Any]:
                passes.update()
                return runner.workers.map(function, tasks)

            runner.store.put(name, pinned := fit_shared(spec, tables, start, map_tasks))
    return pinned


def _compile_kernels(spec: Specification, table: pd.DataFrame) -> None:
    """Try the model on a few trials, so that the workers find its kernels in the cache."""
    likelihood = Likelihood(spec, table.head(_WARM_UP_TRIALS))
    rng, x = np.random.default_rng(0), likelihood.prior.mean[None]
    likelihood.log_lik(x, rng)
    likelihood.draw(spec.model.simulate, likelihood.estimates_at(x)[0], rng)
    Proposal.of([likelihood.prior]).density(x)
