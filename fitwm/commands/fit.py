"""`fit`: from trials to a result folder."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from fitwm.commands.arguments import FilePath, Names, as_list, as_params, scores_for
from fitwm.data.read import read_trials
from fitwm.data.scores import read_scores
from fitwm.data.summary import summarise
from fitwm.errors import InputError
from fitwm.fitting.assembly import RESULT_COLUMNS, assemble
from fitwm.fitting.cohort import fit_cohort, start_workers
from fitwm.fitting.folder import hold_folder
from fitwm.fitting.progress import Progress
from fitwm.fitting.results import Results
from fitwm.fitting.specification import DEFAULT_SEED, specify
from fitwm.fitting.store import FitStore
from fitwm.fitting.units import check_by, keep_participants, split_into_units
from fitwm.models.contract import Model

Models = str | Model | Iterable[str | Model] | None


def fit(
    data: Any,
    models: Models = None,
    *,
    out: FilePath | None = None,
    wmc: FilePath | pd.DataFrame | None = None,
    params: Mapping[str, Any] | None = None,
    by: Names = None,
    vary: Mapping[str, str | None] | None = None,
    share: Names = (),
    label: str | None = None,
    participants: Any = None,
    likelihood: str | None = None,
    engine: str | None = None,
    cv: bool = False,
    folds: int = 5,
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
    by            Columns whose levels are fitted separately.
    vary          {name: column} frees a parameter for each level of the column, in one fit.
    share         Parameters with one value for all participants.
    label         Tells this variant of a model from others.
    participants  Fit only these.
    cv, folds     Also score held-out trials.
    ladder        The capacities to try.
    effort        Multiplies the number of simulations.
    jobs          Worker processes; by default every core, if the work is long enough.
    scheduler     The address of a Dask scheduler, or a `distributed.Client`.
    progress      Print how the data were read, and show a progress bar.
    reading       columns, missing, unit, period, non_targets, encoding, responses: as in `check`.

    A fit that fails leaves a row whose `flags` give the reason.
    """
    tell, by = Progress(progress), list(dict.fromkeys(as_list(by)))
    everyone = read_trials(data, **reading)
    chosen = everyone
    if participants is not None:
        chosen = keep_participants(everyone, as_list(participants))
    specs = specify(
        models,
        chosen,
        params=as_params(params, likelihood=likelihood, engine=engine),
        vary=vary,
        share=as_list(share),
        label=label,
        ladder=ladder,
        effort=effort,
        folds=(folds or 1) if cv else 0,
        seed=seed,
    )
    check_by(chosen, by, RESULT_COLUMNS | {p.name for spec in specs for p in spec.parameters})
    tell.say(summarise(chosen).text(short=True))
    scores = everyone.scores
    if wmc is not None:
        scores = scores_for(_read_scores_beside(wmc, reading), everyone.table["participant"], tell)

    units = split_into_units(everyone, by)
    names = set(chosen.table["participant"].unique())
    wanted = [unit for unit in units if unit.names["participant"] in names]
    with (
        start_workers(specs, jobs, scheduler, tell) as workers,
        nullcontext() if out is None else hold_folder(out, [data, wmc], tell) as folder,
    ):
        cohorts = fit_cohort(
            specs, wanted, folder.store if folder else FitStore(None), workers, tell
        )
        if folder:
            cohorts = folder.with_earlier_fits(cohorts, units, by)
            if wmc is None and (earlier := folder.earlier_scores(units)) is not None:
                scores = scores_for(earlier, everyone.table["participant"], tell)
        results = assemble(cohorts, units, replace(everyone, scores=scores), by, seed)
        results = _with_statistics(results)
        if folder:
            folder.save(results)
            from fitwm.report.page import render_report  # Matplotlib is slow to import

            folder.save_report(render_report(results))
    return results


def _read_scores_beside(wmc: Any, reading: Mapping[str, Any]) -> pd.DataFrame:
    """The trials' reading options reach the scores only where those need them."""
    read = partial(read_scores, wmc, columns=reading.get("columns"))
    missing = reading.get("missing", ())
    try:
        scores = read()
    except InputError:
        return read(missing=missing, encoding=reading.get("encoding"))
    if as_list(missing) and not scores.equals(read(missing=missing)):
        raise InputError(
            "A --missing code also occurs among the scores, where it could be a real value. Fit "
            "without --wmc, then give the scores to `fitwm relate`, with --missing if it applies."
        )
    return scores


def _with_statistics(results: Results) -> Results:
    from fitwm.stats.comparison import compare_models
    from fitwm.stats.links import relate_to_scores

    scores = results.data.scores
    links = None if scores is None else relate_to_scores([results], scores)
    return replace(results, comparison=compare_models([results]), wmc=links)
