"""`fit`: from trials to a result folder."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from fitwm.commands.arguments import FilePath, Names, as_params, scores_for
from fitwm.design.specification import DEFAULT_SEED, specify
from fitwm.design.units import check_by, keep_participants, split_into_units
from fitwm.errors import InputError
from fitwm.models.contract import Model
from fitwm.report.page.findings import leading_variants
from fitwm.results.results import Results
from fitwm.running.assembly import RESULT_COLUMNS, assemble
from fitwm.running.cohort import CohortFit, fit_cohorts
from fitwm.running.folder import columns_in_use, hold_folder
from fitwm.running.progress import Progress
from fitwm.running.runner import Runner, start_runner
from fitwm.running.store import digest
from fitwm.stats.checks.predictive import posterior_predictive
from fitwm.stats.comparison.table import compare_models
from fitwm.stats.regression.links import relate_to_scores
from fitwm.stats.sensitivity import guessers_note
from fitwm.stats.variants import Variant, choose_variants
from fitwm.tasks.reading.privacy import keep_needed
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.summary import summarise
from fitwm.typed import as_list

DEFAULT_FOLDS = 5

Models = str | Model | Iterable[str | Model] | None


def fit(
    data: Any,
    models: Models = None,
    *,
    out: FilePath | None = None,
    wmc: FilePath | pd.DataFrame | None = None,
    params: Mapping[str, Any] | None = None,
    priors: Mapping[str, tuple[float, float]] | None = None,
    population: str | bool = True,
    by: Names = None,
    vary: Mapping[str, Names] | None = None,
    formulas: Names = None,
    share: Names = (),
    label: str | None = None,
    participants: Any = None,
    likelihood: str | None = None,
    engine: str | None = None,
    cv: bool = False,
    folds: int | None = None,
    ladder: Sequence[int] | None = None,
    effort: float = 1.0,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
    **reading: Any,
) -> Results:
    """Fit models to each participant's trials, compare them, and relate them to scores.

    data          A file, folder, glob, data set name or DataFrame.
    models        Names or `Model` objects; by default the task's main model and its rivals.
    out           The result folder. A rerun reuses its finished fits and keeps the others.
    wmc           Scores, as a file or DataFrame. A named data set may bring its own.
    params        {name: value} fixes a parameter, and {name: (low, high)} frees it.
    priors        {name: (median, SD)}, with the SD on the scale that `fitwm.models` shows.
    population    "correlated" or "independent", to choose; False leaves out the group stage.
    by            Columns whose levels are fitted separately.
    vary          {name: columns} frees a parameter for each level or cell, in one fit.
    formulas      As in "kappa ~ set_size + delay"; see the manual's page on formulas.
    share         Parameters with one value for all participants.
    label         Tells this variant of a model from others.
    participants  Fit only these.
    cv, folds     Also score held-out trials, by default in 5 folds.
    ladder        The capacities to try.
    effort        Multiplies the number of draws and simulations.
    jobs          Worker processes; by default every core, if the work is long enough.
    scheduler     The address of a Dask scheduler, or a `distributed.Client`.
    progress      Print how the data were read, and show a progress bar.
    reading       How to read `data`, as in `check`.

    A fit that fails leaves a row whose `flags` give the reason.
    """
    if folds is not None and folds < 2:
        raise InputError(f"Held-out scoring needs at least 2 folds, not {folds}.")
    tell, by = Progress(progress), list(dict.fromkeys(as_list(by)))
    everyone = read_trials(data, wmc, **reading)
    if wmc is not None:  # says who is unmatched, before their scores are dropped
        scores = scores_for(everyone.scores, everyone.table["participant"], tell)
        everyone = replace(everyone, scores=scores)
    chosen = everyone
    if participants is not None:
        chosen = keep_participants(everyone, as_list(participants))
    specs = specify(
        models,
        chosen,
        params=as_params(params, likelihood=likelihood, engine=engine),
        vary=vary,
        formulas=formulas,
        share=as_list(share),
        label=label,
        ladder=ladder,
        effort=effort,
        folds=DEFAULT_FOLDS * cv if folds is None else folds,
        population=population,
        priors=priors,
        seed=seed,
    )
    check_by(chosen, by, RESULT_COLUMNS | {p.name for spec in specs for p in spec.parameters})
    named = [
        *by,
        *(name for spec in specs for name in spec.columns),
        *(columns_in_use(out) if out else ()),
    ]
    everyone = keep_needed(everyone, named)
    names, scores = set(chosen.table["participant"].unique()), everyone.scores
    tell.say(summarise(keep_participants(everyone, names)).text(short=True))

    units = split_into_units(everyone, by)
    wanted = [unit for unit in units if unit.names["participant"] in names]
    with (
        start_runner([spec.model for spec in specs], jobs, scheduler, tell) as runner,
        nullcontext() if out is None else hold_folder(out, [data, wmc], tell) as folder,
    ):
        cohorts = [CohortFit.of(spec, wanted) for spec in specs]
        if folder:
            runner.store, cohorts = folder.store, folder.with_earlier_fits(cohorts, units, by)
            if wmc is None and (earlier := folder.earlier_scores(units)) is not None:
                scores = scores_for(earlier, everyone.table["participant"], tell)
        everyone = replace(everyone, scores=scores)
        results = assemble(fit_cohorts(cohorts, everyone, by, runner), units, everyone, by, seed)
        results = _with_statistics(results, runner, jobs)
        if folder:
            folder.save(results)
            from fitwm.report.page.render import render_report  # Matplotlib is slow to import

            folder.save_report(render_report(results))
    return results


def _with_statistics(results: Results, runner: Runner, jobs: int | None) -> Results:
    results = replace(results, comparison=compare_models([results]))
    variants, scores = choose_variants([results], ()), results.data.scores
    predictive, problems = posterior_predictive(results, variants, (), runner)
    for label, problem in problems.items():
        results.run["problems"].setdefault(label, []).append(problem)

    def stored(function: Callable[[], Any], variant: Variant, *more: str) -> Any:
        """These sample the population again, which a rerun need not."""
        name = digest(results.run["stored"][variant.key], variant.label, *more)
        if (found := runner.store.get(name)) is None:
            runner.store.put(name, found := function())
        return found

    for variant in leading_variants(results):
        results.run["guessers"][variant.key] = stored(partial(guessers_note, variant), variant)
    results = replace(results, predictive=predictive)
    if scores is None:
        return results
    links = [
        stored(partial(relate_to_scores, [v], scores, jobs=jobs), v, scores.to_csv(), v.lacks_model)
        for v in variants
    ]
    return replace(results, wmc=pd.concat([t for t in links if len(t)] or links, ignore_index=True))
