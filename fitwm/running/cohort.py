"""One model fitted to a cohort: each person alone, then together, then on held-out trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fitwm import __version__
from fitwm.design.coded import Coded
from fitwm.design.design import lay_out
from fitwm.design.layout import FEWEST_PEOPLE, Layout
from fitwm.design.specification import Specification
from fitwm.design.units import Unit
from fitwm.inference.cohort_fit import PopulationFit, fit_population
from fitwm.inference.evidence.held_out import cross_validate
from fitwm.inference.importance import PersonPosterior
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.maximum.scoring import Score
from fitwm.inference.maximum.sharing import fit_shared
from fitwm.inference.person import NO_PROFILE, PersonFit, fit_person
from fitwm.inference.proposal import Proposal
from fitwm.models.contract import ExactModel
from fitwm.results.results import FAILED
from fitwm.running.own_code import OwnCode
from fitwm.running.runner import Runner
from fitwm.running.store import digest
from fitwm.running.workers import Arguments, Failure, attempt
from fitwm.tasks.trials import Trials
from fitwm.wording import listing

_COSMETIC = ("label", "summary", "citation", "departures", "own_code")
_LATER_STAGES = ("shared", "folds", "population")
_WARM_UP_TRIALS = 32


@dataclass
class CohortFit:
    """One label's work. `key` identifies all that it depends on besides its units.

    Without a `spec`, it can only be restored from the store, where its name is `entry`. `problems`
    say what failed besides single fits. The mappings are by unit digest.
    """

    description: dict[str, Any]
    key: str
    units: list[Unit]
    spec: Specification | None
    entry: str = ""
    fits: dict[str, PersonFit] = field(default_factory=dict)
    people: dict[str, PersonPosterior] = field(default_factory=dict)
    estimates: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    held_out: dict[str, Score] = field(default_factory=dict)
    population: list[dict[str, Any]] = field(default_factory=list)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    is_finished: bool = False  # if not, the next run tries again what failed

    @classmethod
    def of(cls, spec: Specification, units: Sequence[Unit]) -> CohortFit:
        return cls(spec.describe(), _key(spec), list(units), spec)


_STORED = (
    "fits",
    "people",
    "estimates",
    "held_out",
    "population",
    "arrays",
    "problems",
    "is_finished",
)


def has_failed(fit: PersonFit) -> bool:
    return str(fit.summary.get("flags")).startswith(FAILED)


def fit_cohorts(
    cohorts: Sequence[CohortFit], trials: Trials, by: Sequence[str], runner: Runner
) -> list[CohortFit]:
    """Every design is laid out, and so checked, before any work is done."""
    works = [_Work(cohort, cohort.spec, trials, by, runner) for cohort in cohorts if cohort.spec]
    stored = [name in runner.store for work in works for name in work.first_stage()]
    if any(stored):
        runner.progress.say(f"Reusing {sum(stored)} finished fits; {stored.count(False)} to do.")
    for cohort in cohorts:
        vars(cohort).update(runner.store.get(cohort.entry) or {})
    works = [work for work in works if not work.cohort.is_finished]
    for work in works:
        work.fit_people()
    # An exact model's population is one task. A simulated one's sends its simulations out instead.
    whole = [w for w in works if w.has_population and isinstance(w.spec.model, ExactModel)]
    found = runner.each(
        "sampled populations:", fit_population, dict(w.second_stage() for w in whole), 0.5
    )
    found_by_name = dict(zip(dict(w.second_stage() for w in whole), found, strict=True))
    for work in works:
        work.finish(
            found_by_name[work.second_stage()[0]] if work in whole else work.simulated_population()
        )
        runner.store.put(work.cohort.entry, {name: getattr(work.cohort, name) for name in _STORED})
    return [cohort for cohort in cohorts if cohort.fits]


def _key(spec: Specification, *left_out: str) -> str:
    settings = {k: v for k, v in spec.describe().items() if k not in (*_COSMETIC, *left_out)}
    return digest(__version__, settings, OwnCode(spec.model).digest)


class _Work:
    """The stages of one cohort's fit. `design` has the units that have not failed."""

    def __init__(
        self,
        cohort: CohortFit,
        spec: Specification,
        trials: Trials,
        by: Sequence[str],
        runner: Runner,
    ) -> None:
        self.cohort, self.spec, self.runner = cohort, spec, runner
        self.design = lay_out(spec, trials, by, {unit.key for unit in cohort.units})
        if self.has_population:
            Layout([self.design])  # refuses one that is too large
        cohort.entry = digest(cohort.key, self._contents())

    def _contents(self) -> list[Any]:
        design = self.design
        return [
            [(u.digest, design.coded(u).fingerprint) for u in design.units],
            design.people.to_csv(),
        ]

    @property
    def has_shared(self) -> bool:
        return any(
            c.role != "own" for unit in self.design.units for c in self.design.coded(unit).columns
        )

    @property
    def has_population(self) -> bool:
        """Shared parameters need one, even where it is not reported."""
        fewest = {"auto": FEWEST_PEOPLE, "none": np.inf}.get(self.spec.population, 2)
        return bool(self.design.terms) and (len(self.design.people) >= fewest or self.has_shared)

    def first_stage(
        self, pinned: Sequence[Mapping[str, float]] | None = None
    ) -> dict[str, Arguments]:
        key, design, tasks = _key(self.spec, *_LATER_STAGES), self.design, {}
        is_alone = isinstance(self.spec.model, ExactModel) or not self.has_population
        is_alone |= bool(pinned) and self.spec.population == "none"
        for k, unit in enumerate(design.units):
            coded = design.coded(unit)
            held = (
                pinned[k] if pinned else {c.name: 0.0 for c in coded.columns if c.role == "given"}
            )
            tasks[digest(key, unit.digest, coded.fingerprint, held, is_alone)] = (
                coded,
                held,
                is_alone,
            )
        return tasks

    def _fit_each(self, pinned: Sequence[Mapping[str, float]] | None = None) -> list[Unit]:
        """Gives the units that did not fail."""
        design = self.design
        outcomes = self.runner.each(
            f"{self.spec.label}: fitted", fit_person, self.first_stage(pinned)
        )
        for unit, outcome in zip(design.units, outcomes, strict=True):
            is_failure = isinstance(outcome, Failure)
            self.cohort.fits[unit.digest] = (
                _failed_fit(outcome, design.coded(unit)) if is_failure else outcome
            )
        return [unit for unit in design.units if not has_failed(self.cohort.fits[unit.digest])]

    def fit_people(self) -> None:
        """Without those who fail, predictors have other means, so the rest may be fitted again."""
        design, self.cohort.problems = self.design, []
        if self.runner.workers.shares_kernel_cache:
            attempt(_compile_kernels, design.coded(design.units[0]))
        done = self._fit_each()
        while 0 < len(done) < len(self.design.units):
            self.design = lay_out(self.spec, design.trials, design.by, {unit.key for unit in done})
            done = self._fit_each()
        if not done:
            self.design.units, self.design.terms = [], {}

    def second_stage(self) -> tuple[str, Arguments]:
        fits = [self.cohort.fits[unit.digest] for unit in self.design.units]
        starts = [fit.alone.draws for fit in fits if fit.alone]
        seen = [fit.seen for fit in fits if fit.seen is not None]
        name = digest(_key(self.spec, "folds"), "population", self._contents())
        return name, (self.design, starts, seen if len(seen) == len(fits) else None)

    def simulated_population(self) -> PopulationFit | Failure | None:
        if not self.has_population:
            return None
        name, arguments = self.second_stage()
        if (found := self.runner.store.get(name)) is None:
            with self.runner.passes(f"{self.spec.label}: sampling the population") as map_tasks:
                found = attempt(fit_population, *arguments, map_tasks)
            if not isinstance(found, Failure):
                self.runner.store.put(name, found)
        return found

    def finish(self, found: PopulationFit | Failure | None) -> None:
        cohort, units = self.cohort, self.design.units
        failures = (
            [f"The population could not be fitted: {found.reason}."]
            if isinstance(found, Failure)
            else []
        )
        population = found if isinstance(found, PopulationFit) else None
        if population and self.has_shared:
            self._fit_each(self._shared_values(population))
        cohort.problems = population.problems if population else []
        if population and self.spec.population != "none":
            digests = [unit.digest for unit in units]
            cohort.people = dict(zip(digests, population.people, strict=True))
            cohort.estimates = dict(zip(digests, population.estimates, strict=True))
            cohort.population, cohort.arrays = population.rows, population.arrays
        else:
            cohort.people = {name: fit.alone for name, fit in cohort.fits.items() if fit.alone}
            cohort.estimates = {name: fit.own for name, fit in cohort.fits.items()}
        cohort.fits = {
            name: fit._replace(alone=None, seen=None) for name, fit in cohort.fits.items()
        }
        failures += self._hold_out() if self.spec.folds else []
        cohort.problems = [*cohort.problems, *failures]
        cohort.is_finished = not (failures or any(map(has_failed, cohort.fits.values())))

    def _shared_values(self, population: PopulationFit) -> list[dict[str, float]]:
        """For each unit: their posterior means or, if plain and exact, the maximum nearby."""
        units = list(map(self.design.coded, self.design.units))
        means = [
            {
                c.name: float(x)
                for c, x in zip(unit.columns, person.draws.mean(axis=0), strict=True)
                if c.role != "own"
            }
            for unit, person in zip(units, population.people, strict=True)
        ]
        start = {name: x for own in means for name, x in own.items()}
        is_plain = all(
            "#" not in name and np.isclose(x, start[name])
            for own in means
            for name, x in own.items()
        )
        if not (is_plain and isinstance(self.spec.model, ExactModel)):
            return means
        if (
            best := self.runner.store.get(name := digest(self.second_stage()[0], "shared"))
        ) is None:
            with self.runner.passes(
                f"{self.spec.label}: searching for the shared values"
            ) as map_tasks:
                self.runner.store.put(name, best := fit_shared(units, start, map_tasks))
        return [{name: best[name] for name in own} for own in means]

    def _hold_out(self) -> list[str]:
        cohort, tasks = self.cohort, {}
        units = [unit for unit in self.design.units if unit.digest in cohort.people]
        for unit in units:
            person, coded = cohort.people[unit.digest], self.design.coded(unit)
            name = digest(
                cohort.key,
                "held out",
                unit.digest,
                coded.fingerprint,
                person.prior,
                person.draws[0],
            )
            tasks[name] = coded, person.draws, person.prior
        scores = self.runner.each(f"{self.spec.label}: held-out trials of", cross_validate, tasks)
        outcomes = list(zip(units, scores, strict=True))
        cohort.held_out = {
            u.digest: score for u, score in outcomes if not isinstance(score, Failure)
        }
        failed = {
            u.participant: score.reason for u, score in outcomes if isinstance(score, Failure)
        }
        return [
            f"Held-out trials could not be scored for {listing(failed)}: {r}."
            for r in [*failed.values()][:1]
        ]


def _failed_fit(failure: Failure, coded: Coded) -> PersonFit:
    summary = {
        "likelihood": coded.spec.describe()["likelihood"],
        "n_trials": int(coded.scored.sum()),
        "flags": FAILED + " ".join(failure.reason.replace(";", ",").split()),
    }
    return PersonFit(summary, NO_PROFILE, pd.DataFrame(), {}, None, None)


def _compile_kernels(coded: Coded) -> None:
    """Try the model on a few trials, so that the workers find its kernels in the cache."""
    likelihood = Likelihood(coded.take(np.arange(len(coded.table))[:_WARM_UP_TRIALS]))
    rng, x = np.random.default_rng(0), likelihood.prior.mean[None]
    likelihood.log_p(x, rng)
    likelihood.draw(coded.spec.model.simulate, x, rng)
    Proposal.of([likelihood.prior]).density(x)
