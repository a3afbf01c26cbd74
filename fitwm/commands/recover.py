"""`recover`: simulate people, fit them, and see how much of the truth comes back."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fitwm.commands.arguments import FilePath, as_params
from fitwm.commands.cohorts import given_ranges, trials_to_answer
from fitwm.errors import InputError, require_count
from fitwm.inference.overrides import override
from fitwm.inference.simulation import Population, simulate_cohort, typical_range
from fitwm.inference.specification import DEFAULT_SEED, Specification, specify
from fitwm.models.contract import Model
from fitwm.models.parameters import Parameter
from fitwm.results.results import Results
from fitwm.running.assembly import assemble
from fitwm.running.cohort import fit_cohort, start_workers
from fitwm.running.folder import hold_folder
from fitwm.running.progress import Progress
from fitwm.running.store import FitStore
from fitwm.running.units import split_into_units
from fitwm.stats import recovery
from fitwm.tables.options import as_list
from fitwm.tasks.trials import Trials

DEFAULT_PEOPLE = 40
MAX_STUDY_SIZE = 10_000
_FILES = {
    "recovery.csv": "parameters",
    "estimates.csv": "estimates",
    "confusion.csv": "confusion",
    "power.csv": "power",
}


@dataclass(frozen=True)
class Recovery:
    """The tables of a recovery study, and the fits behind them.

    parameters  r, bias and interval coverage for each model's parameters.
    estimates   Each person's true value beside its estimate.
    confusion   For each true model, the share of people whom each model fits best.
    power       The chance of detecting each link between capacity and a score, by sample size.
    """

    parameters: pd.DataFrame
    estimates: pd.DataFrame
    confusion: pd.DataFrame
    power: pd.DataFrame
    results: Results


def recover(
    models: str | Model | Iterable[str | Model],
    *,
    task: str | None = None,
    like: Any = None,
    n: int | None = None,
    out: FilePath | None = None,
    params: Mapping[str, Any] | None = None,
    known: bool = False,
    criterion: int | None = None,
    links: float | Sequence[float] = (0.3, 0.5),
    people: int | Sequence[int] = (30, 60, 120),
    studies: int = 200,
    likelihood: str | None = None,
    engine: str | None = None,
    ladder: Sequence[int] | None = None,
    effort: float = 1.0,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
    **options: Any,
) -> Recovery:
    """Simulate `n` people (40, or those of `like`) from each model, and fit all models to all.

    params   A value is true of everyone and known to the fit. A range is drawn from for each
             person, and is not told to the fit. Otherwise capacity is drawn from its whole
             ladder, and the other free parameters from around their defaults.
    known    Hold those other parameters at their defaults, in the simulation and in the fit.
    links    For power: correlations between true log capacity and a score.
    people   For power: sample sizes.
    studies  For power: how many studies to resample.

    The other arguments are those of `simulate` and `fit`.
    """
    links, people, tell = as_list(links), as_list(people), Progress(progress)
    _check_power_options(links, people, studies)
    params = as_params(params, likelihood=likelihood, engine=engine)
    template = trials_to_answer(task, like, n, DEFAULT_PEOPLE, seed, options)
    asked = specify(models, template, params=params, effort=effort, seed=seed)
    fixed = {name: v for name, v in params.items() if not isinstance(v, tuple | list)}
    usual = specify(models, template, params=fixed, ladder=ladder, effort=effort, seed=seed)
    plans = [_plan(*pair, params, known, ladder) for pair in zip(asked, usual, strict=True)]
    specs = [spec for _, spec in plans]
    trials = _simulate([population for population, _ in plans], template, criterion)
    units = split_into_units(trials, [])

    with (
        start_workers(specs, jobs, scheduler, tell) as workers,
        nullcontext() if out is None else hold_folder(out, [like], tell, _FILES) as folder,
    ):
        tell.say(f"Fitting {len(units)} people ({trials.reading.source}).")
        cohorts = fit_cohort(
            specs, units, folder.store if folder else FitStore(None), workers, tell
        )
        results = assemble(cohorts, units, trials, [], seed)
        estimates = recovery.estimates_beside_truth(results)
        study = Recovery(
            recovery.summarise_recovery(estimates),
            estimates,
            recovery.confusion_matrix(results),
            recovery.power_to_detect(results, links, people, studies),
            results,
        )
        if folder:
            folder.save(results, {file: getattr(study, name) for file, name in _FILES.items()})
    return study


def _check_power_options(links: Sequence[Any], people: Sequence[Any], studies: int) -> None:
    require_count("--studies", studies)
    for size in people:
        require_count("--people", size, least=4)
    if max(people, default=0) > MAX_STUDY_SIZE:
        raise InputError(f"--people is limited to {MAX_STUDY_SIZE:,}.")
    if not all(isinstance(link, Real) and -1 <= float(link) <= 1 for link in links):
        raise InputError(f"--link takes correlations from -1 to 1, not {links}.")


def _plan(
    asked: Specification,
    usual: Specification,
    params: Mapping[str, Any],
    known: bool,
    ladder: Sequence[int] | None,
) -> tuple[Population, Specification]:
    """Who is simulated, and how they are fitted: within the usual bounds, if those suffice."""
    ranges = given_ranges(asked, params)
    fitted: list[Parameter] = []
    for wanted, parameter in zip(asked.parameters, usual.parameters, strict=True):
        name = parameter.name
        if name in ranges and not (ladder and parameter.ladder):
            ends = [*ranges[name], *(parameter.bounds or ())]
            parameter = override(parameter, (min(ends), max(ends)))
        elif name in params and name not in ranges:
            parameter = wanted
        elif parameter.is_free and known and not parameter.ladder:
            parameter = replace(parameter, free=False)
        elif parameter.is_free:
            ranges.setdefault(name, typical_range(parameter))
        fitted.append(parameter)
    return Population(asked, ranges), replace(usual, parameters=tuple(fitted))


def _simulate(populations: Sequence[Population], template: Trials, criterion: int | None) -> Trials:
    tables = []
    for population in populations:
        table, label = simulate_cohort(population, template, criterion).table, population.spec.label
        table["participant"] = f"{label}:" + table["participant"]
        tables.append(table.assign(**{recovery.TRUE_MODEL: label}))
    table = pd.concat(tables, ignore_index=True)
    return replace(template, table=table.assign(row=np.arange(1, len(table) + 1)))
