"""`recover`: simulate people, fit them, and see how much of the truth comes back."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fitwm.commands.arguments import FilePath, as_fitted, as_params
from fitwm.commands.cohorts import fitted_people, given_ranges, trials_to_answer, with_length
from fitwm.commands.exporting import illustrator
from fitwm.design.overrides import override
from fitwm.design.specification import DEFAULT_SEED, Specification, specify
from fitwm.errors import InputError, require_count
from fitwm.limits import MAX_TRIALS_PER_PERSON
from fitwm.models.contract import Model
from fitwm.models.parameters import Parameter
from fitwm.results.results import Results
from fitwm.running.assembly import assemble
from fitwm.running.cohort import CohortFit, fit_cohorts
from fitwm.running.folder import hold_folder
from fitwm.running.progress import Progress
from fitwm.running.runner import start_runner
from fitwm.running.units import split_into_units
from fitwm.simulation.cohorts import People, Ranges, simulate_cohort, typical_range
from fitwm.stats.checks import recovery
from fitwm.tasks.trials import Trials
from fitwm.typed import as_list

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

    parameters  r, bias, interval coverage and reliability for each model's parameters.
    estimates   Each person's true value beside its estimate.
    confusion   For each true model, the share of people whom each model fits best.
    power       The chance of detecting each link between a parameter and a score, by sample size.
    """

    parameters: pd.DataFrame
    estimates: pd.DataFrame
    confusion: pd.DataFrame
    power: pd.DataFrame
    results: Results


def recover(
    models: str | Model | Iterable[str | Model] | None = None,
    *,
    task: str | None = None,
    like: Any = None,
    n: int | None = None,
    trials: int | Sequence[int] | None = None,
    out: FilePath | None = None,
    params: Mapping[str, Any] | None = None,
    known: bool = False,
    criterion: int | None = None,
    parameter: str | None = None,
    links: float | Sequence[float] = (0.3, 0.5),
    people: int | Sequence[int] = (30, 60, 120),
    studies: int = 200,
    likelihood: str | None = None,
    engine: str | None = None,
    ladder: Sequence[int] | None = None,
    effort: float = 1.0,
    seed: int = DEFAULT_SEED,
    figure: FilePath | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
    **options: Any,
) -> Recovery:
    """Simulate `n` people (40, or those of `like`) from each model, and fit all models to all.

    like       Trials to answer. If it is a fit, people come from its population too.
    trials     Lengths of the task to try, in trials a person.
    params     A value is true of everyone and known to the fit. A range is drawn from for each
               person, and is not told to the fit. Otherwise capacity is drawn from its whole
               ladder, and the other free parameters from their usual ranges.
    known      Hold those other parameters at their defaults, in the simulation and in the fit.
    parameter  For power: the one that a score goes with; by default the first, or the capacity.
    links      For power: correlations between that parameter and the score.
    people     For power: sample sizes.
    studies    For power: how many studies to resample.
    figure     Also draw reliability and power: .pdf, .svg or .png.

    The other arguments are those of `simulate` and `fit`.
    """
    links, people, lengths = as_list(links), as_list(people), list(dict.fromkeys(as_list(trials)))
    _check_study_options(links, people, studies, lengths)
    tell, draw, fitted = Progress(progress), illustrator(figure, overwrite), as_fitted(like)
    params = as_params(params, likelihood=likelihood, engine=engine)
    template = trials_to_answer(task, fitted or like, n, DEFAULT_PEOPLE, seed, options)
    plans: list[tuple[People, Specification]]
    if fitted:
        found = fitted_people(fitted, models, seed, params or known or ladder)
        plans = [(source, replace(source.spec, effort=effort, folds=0)) for source in found]
    elif not as_list(models):
        raise InputError("Name a --model to simulate, or give a result folder as --like.")
    else:
        asked = specify(models, template, params=params, effort=effort, seed=seed)
        fixed = {name: v for name, v in params.items() if not isinstance(v, tuple | list)}
        usual = specify(models, template, params=fixed, ladder=ladder, effort=effort, seed=seed)
        plans = [_plan(*pair, params, known, ladder) for pair in zip(asked, usual, strict=True)]
    sources, specs = zip(*plans, strict=True)
    if parameter and not any(parameter.partition("[")[0] in spec.axes for spec in specs):
        raise InputError(f"--parameter {parameter}: no chosen model fits a parameter of that name.")
    simulated = _simulate(sources, template, lengths, criterion)
    units = split_into_units(simulated, recovery.BY)

    with (
        start_runner([spec.model for spec in specs], jobs, scheduler, tell) as runner,
        nullcontext() if out is None else hold_folder(out, [like], tell, _FILES) as folder,
    ):
        tell.say(f"Fitting {len(units)} people ({simulated.reading.source}).")
        runner.store = folder.store if folder else runner.store
        cohorts = fit_cohorts([CohortFit.of(spec, units) for spec in specs], runner)
        results = assemble(cohorts, units, simulated, recovery.BY, seed)
        estimates = recovery.estimates_beside_truth(results)
        study = Recovery(
            recovery.summarise_recovery(estimates),
            estimates,
            recovery.confusion_matrix(results),
            recovery.power_to_detect(
                results, estimates, parameter, [*product(links, people)], studies, jobs
            ),
            results,
        )
        if folder:
            folder.save(results, {file: getattr(study, name) for file, name in _FILES.items()})
    draw(lambda plots: plots.plot_recovery(study))
    return study


def _check_study_options(
    links: Sequence[Any], people: Sequence[Any], studies: int, lengths: Sequence[Any]
) -> None:
    require_count("--studies", studies)
    for size in people:
        require_count("--people", size, least=4, most=MAX_STUDY_SIZE)
    for length in lengths:
        require_count("--trials", length, least=2, most=MAX_TRIALS_PER_PERSON)
    if not all(isinstance(link, Real) and -1 <= float(link) <= 1 for link in links):
        raise InputError(f"--link takes correlations from -1 to 1, not {links}.")


def _plan(
    asked: Specification,
    usual: Specification,
    params: Mapping[str, Any],
    known: bool,
    ladder: Sequence[int] | None,
) -> tuple[Ranges, Specification]:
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
    return Ranges(asked, ranges), replace(usual, parameters=tuple(fitted))


def _simulate(
    sources: Sequence[People],
    template: Trials,
    lengths: Sequence[int | None],
    criterion: int | None,
) -> Trials:
    """The same people answer at every length."""
    tables, usual = [], round(len(template.table) / template.table["participant"].nunique())
    for source, length in product(sources, lengths or [None]):
        table = simulate_cohort(source, with_length(template, length), criterion).table
        label = source.spec.label
        table["participant"] = (
            f"{label}:" + table["participant"] + f":{length}" * (len(lengths) > 1)
        )
        tables.append(
            table.assign(**{recovery.TRUE_MODEL: label, recovery.LENGTH: length or usual})
        )
    table = pd.concat(tables, ignore_index=True)
    return replace(template, table=table.assign(row=np.arange(1, len(table) + 1)))
