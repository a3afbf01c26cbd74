"""`fit`: from trials to a result folder."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from fitwm.commands.analysis import (
    Analysis,
    Options,
    about_fit,
    only_given,
    recorded_options,
    with_people,
    with_scores_of,
)
from fitwm.commands.arguments import FilePath, Names, as_params, scores_for
from fitwm.commands.config import Config, run_commands
from fitwm.design.specification import Specification, specify
from fitwm.design.units import check_by, keep_participants, split_into_units
from fitwm.errors import InputError
from fitwm.models.contract import Model
from fitwm.report.page.findings import leading_variants
from fitwm.results.result_files import checksum
from fitwm.results.results import Results
from fitwm.running.assembly import RESULT_COLUMNS, assemble, own_models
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
from fitwm.tasks.trials import Trials
from fitwm.typed import as_list

DEFAULT_FOLDS = 5
_NOT_RECORDED = ("config", "scheduler", "progress", "reading")
_SPECIFYING = (
    *("priors", "vary", "formulas", "share", "label"),
    *("ladder", "effort", "seed", "population"),
)

Models = str | Model | Iterable[str | Model] | None


def fit(
    data: Any = None,
    models: Models = None,
    *,
    config: FilePath | None = None,
    out: FilePath | None = None,
    wmc: FilePath | pd.DataFrame | None = None,
    params: Mapping[str, Any] | None = None,
    priors: Mapping[str, tuple[float, float]] | None = None,
    population: str | bool | None = None,
    by: Names = None,
    vary: Mapping[str, Names] | None = None,
    formulas: Names = None,
    share: Names = None,
    label: str | None = None,
    participants: Any = None,
    likelihood: str | None = None,
    engine: str | None = None,
    cv: bool | None = None,
    folds: int | None = None,
    ladder: Sequence[int] | None = None,
    effort: float | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
    **reading: Any,
) -> Results:
    """Fit models to each participant's trials, compare them, and relate them to scores.

    data          A file, folder, glob, data set name or DataFrame.
    models        Names or `Model` objects; by default the task's main model and its rivals.
    config        A TOML file of these options, such as a result folder's analysis.toml. An
                  argument that you give replaces the file's.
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
    effort        Multiplies the number of draws and simulations; by default 1.
    seed          By default 1.
    jobs          Worker processes; by default every core, if the work is long enough.
    scheduler     The address of a Dask scheduler, or a `distributed.Client`.
    progress      Print how the data were read, and show a progress bar.
    reading       How to read `data`, as in `check`.

    A fit that fails leaves a row whose `flags` give the reason.
    """
    given = dict(locals())
    given = only_given({k: v for k, v in given.items() if k not in _NOT_RECORDED} | reading)
    file = None if config is None else Config.read(config)
    if not file and data is None:
        raise InputError("Name DATA, or a file of options with --config.")
    analysis = file.analysis(given) if file else Analysis(given, [given])
    results = _run(analysis, file, scheduler, Progress(progress))
    if analysis.commands:
        run_commands(analysis.commands, results, analysis.options["out"])
    return results


class _Asked(NamedTuple):
    """One label, its people, and its options as they are recorded."""

    spec: Specification
    people: set[str]
    options: Options


def _run(analysis: Analysis, file: Config | None, scheduler: Any, tell: Progress) -> Results:
    options, by = analysis.options, analysis.by
    out, jobs, wmc = (options.get(name) for name in ("out", "jobs", "wmc"))
    everyone, asked = _prepare(analysis, tell)
    units = split_into_units(everyone, by)
    cohorts = [CohortFit.of(a.spec, [u for u in units if u.participant in a.people]) for a in asked]
    fits = {one.spec.label: one.options for one in asked}
    record = {"data": analysis.about_data(), "fits": fits, "commands": analysis.commands}
    scores = file.scores(units) if file and wmc is None and not analysis.stored else None
    if scores is not None:
        record["data"] = with_scores_of(record["data"], {"withheld": ["wmc"]})
    with (
        start_runner([one.spec.model for one in asked], jobs, scheduler, tell) as runner,
        nullcontext() if out is None else hold_folder(out, analysis.inputs, tell) as folder,
    ):
        if folder:
            runner.store, earlier = folder.store, recorded_options(folder.earlier)
            cohorts, fits = folder.with_earlier_fits(cohorts, units, by), earlier["fits"] | fits
            record["commands"] = analysis.commands if file else earlier["commands"]
            has_none = wmc is None and scores is None and not analysis.stored
            if has_none and (scores := folder.earlier_scores(units)) is not None:
                record["data"] = with_scores_of(record["data"], earlier["data"])
        if scores is not None:
            everyone = _with_scores(everyone, scores, tell)
        record["fits"] = with_people(fits, cohorts, everyone)
        request = _request(cohorts, everyone, record)
        if folder and (results := folder.finished(request)):
            tell.say(f"Nothing has changed since the last run, so {out} is up to date.")
            return replace(results, models=own_models(cohorts))
        cohorts = fit_cohorts(cohorts, everyone, by, runner)
        results = assemble(cohorts, units, everyone, by, asked[-1].spec.seed)
        results.run["options"] = record
        results, is_whole = _with_statistics(results, runner, jobs)
        if folder:
            folder.save(results)
            from fitwm.report.page.render import render_report  # Matplotlib is slow to import

            folder.save_report(render_report(results))
            if is_whole and all(cohort.is_finished for cohort in cohorts):
                folder.mark_finished(request)
    return results


def _prepare(analysis: Analysis, tell: Progress) -> tuple[Trials, list[_Asked]]:
    """The trials, in the columns that are needed, and what is to be fitted to them."""
    options, named = analysis.options, analysis.by
    if analysis.stored:
        stored = analysis.stored.data
        everyone = read_trials(stored, options.get("wmc"))
        named += [*stored.table, *(() if stored.scores is None else stored.scores)]
    else:
        everyone = read_trials(options["data"], options.get("wmc"), **analysis.reading)
    if "wmc" in options:  # says who is unmatched, before their scores are dropped
        everyone = _with_scores(everyone, everyone.scores, tell)
    asked = [one for fit in analysis.fits for one in _specify(fit, everyone, analysis.by)]
    if len(labels := [one.spec.label for one in asked]) > len(set(labels)):
        raise InputError(f"Two fits are called {max(labels, key=labels.count)}. Give one a label.")
    named += [name for one in asked for name in one.spec.columns]
    named += columns_in_use(options["out"]) if "out" in options else []
    everyone, people = keep_needed(everyone, named), set[str]().union(*(a.people for a in asked))
    tell.say(summarise(keep_participants(everyone, people)).text(short=True))
    return everyone, asked


def _with_scores(trials: Trials, scores: pd.DataFrame, tell: Progress) -> Trials:
    return replace(trials, scores=scores_for(scores, trials.table["participant"], tell))


def _specify(options: Options, everyone: Trials, by: Sequence[str]) -> list[_Asked]:
    folds = options.get("folds", DEFAULT_FOLDS if options.get("cv") else 0)
    if "folds" in options and folds < 2:
        raise InputError(f"Held-out scoring needs at least 2 folds, not {folds}.")
    chosen = everyone
    if "participants" in options:
        chosen = keep_participants(everyone, as_list(options["participants"]))
    settings = {name: options.get(name) for name in ("likelihood", "engine")}
    specs = specify(
        options.get("models"),
        chosen,
        params=as_params(options.get("params"), **settings),
        folds=folds,
        **{name: options[name] for name in _SPECIFYING if name in options},
    )
    check_by(chosen, by, RESULT_COLUMNS | {p.name for spec in specs for p in spec.parameters})
    people, recorded = set(chosen.table["participant"].unique()), about_fit(options, specs)
    labels = options.get("labels") or recorded["labels"]
    if unknown := [label for label in labels if label not in recorded["labels"]]:
        raise InputError(f"`labels` names {unknown[0]!r}, which its options do not give.")
    return [_Asked(spec, people, recorded) for spec in specs if spec.label in labels]


def _request(cohorts: Sequence[CohortFit], everyone: Trials, record: Options) -> str:
    """A hash of all that the tables and the report depend on."""
    tables = [table for table in (everyone.table, everyone.scores) if table is not None]
    return digest(
        [(c.key, c.description, [unit.digest for unit in c.units]) for c in cohorts],
        [(list(t), checksum(pd.util.hash_pandas_object(t).to_numpy().tobytes())) for t in tables],
        asdict(everyone.reading),
        record,
    )


def _with_statistics(results: Results, runner: Runner, jobs: int | None) -> tuple[Results, bool]:
    """Also says whether nothing failed that another run could mend."""
    results = replace(results, comparison=compare_models([results]))
    variants, scores = choose_variants([results], ()), results.data.scores
    predictive, problems = posterior_predictive(results, variants, (), runner)
    for label, problem in problems.items():
        results.run["problems"].setdefault(label, []).append(problem)

    def stored(function: Callable[[], Any], variant: Variant, *more: str) -> Any:
        """These sample the population again, which a rerun need not."""
        name = digest(variant.contents, variant.label, *more)
        if (found := runner.store.get(name)) is None:
            runner.store.put(name, found := function())
        return found

    for variant in leading_variants(results):
        results.run["guessers"][variant.key] = stored(partial(guessers_note, variant), variant)
    results = replace(results, predictive=predictive)
    if scores is None:
        return results, not problems
    links = [
        stored(partial(relate_to_scores, [v], scores, jobs=jobs), v, scores.to_csv(), v.lacks_model)
        for v in variants
    ]
    wmc = pd.concat([table for table in links if len(table)] or links, ignore_index=True)
    return replace(results, wmc=wmc), not problems
