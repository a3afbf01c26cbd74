"""`reliability`: whether separate parts of a person's trials give the same estimates."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from fitwm.commands.arguments import FilePath, Names, Run, as_result, with_own_models
from fitwm.commands.exporting import exporter, illustrator
from fitwm.design.specification import population_kind
from fitwm.design.units import check_by, split_into_units
from fitwm.errors import InputError
from fitwm.results.results import Results
from fitwm.running.assembly import RESULT_COLUMNS, assemble
from fitwm.running.cohort import CohortFit, fit_cohorts
from fitwm.running.folder import STORE
from fitwm.running.progress import Progress
from fitwm.running.runner import start_runner
from fitwm.running.store import FitStore
from fitwm.stats.checks.agreement import agreement, paired_estimates
from fitwm.stats.variants import choose_variants
from fitwm.tasks.registry import TASKS

MOST_PARTS = 6


def reliability(
    results: Run,
    *,
    split: str | None = None,
    models: Names = None,
    population: str | bool | None = None,
    export: FilePath | list[FilePath] | None = None,
    figure: FilePath | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Fit each half of everyone's trials apart, and correlate the estimates.

    split       A column, such as `session`, whose levels are the parts. By default they are
                alternate trials within each condition, or alternate learning problems.
    models      Only these models or labels.
    population  "correlated" or "independent"; by default as in the fit.
    export      Also write the table: .csv, .md, .tex, .html, .docx or .xlsx.
    figure      Also draw the best model's estimates against each other: .pdf, .svg or .png.
    """
    write, draw = exporter(export, overwrite), illustrator(figure, overwrite)
    ([run], names), tell = with_own_models([as_result(results)], models), Progress(progress)
    variants = [v for v in choose_variants([run], names) if v.specification["free"] and len(v.fits)]
    if not variants:
        raise InputError("None of these models has a free parameter.")
    trials, by = run.data, [column for column in run.run["by"] if column != split]
    if split is None:
        factors = [f for v in variants for own in v.specification["factors"].values() for f in own]
        halves = TASKS[trials.task].halves(trials.table, [*by, *factors])
        trials = replace(trials, table=trials.table.assign(**{(split := "split_half"): halves + 1}))
    check_by(trials, [split], RESULT_COLUMNS)
    parts = trials.table.groupby("participant")[split].nunique()
    if parts.max() < 2 or trials.table[split].nunique() > MOST_PARTS:
        raise InputError(
            f"Reliability needs 2 to {MOST_PARTS} parts of each person's trials, such as sessions "
            f"or whole learning problems, and {split} has {parts.max()}. Choose them with --split "
            "COL."
        )
    cohorts, units = [], split_into_units(trials, [*by, split])
    for variant in variants:
        spec, people = replace(variant.design.spec, folds=0), set(variant.fits["participant"])
        spec = spec if population is None else replace(spec, population=population_kind(population))
        # Each part has a population of its own, or else the parts would borrow from each other.
        for part in dict.fromkeys(unit.names[split] for unit in units):
            if own := [u for u in units if u.names[split] == part and u.participant in people]:
                cohorts.append(CohortFit.of(spec, own))
    with start_runner(run.models.values(), jobs, scheduler, tell) as runner:
        if not isinstance(results, Results) and os.access(
            store := Path(results, STORE).expanduser(), os.W_OK
        ):
            runner.store = FitStore(store)
        cohorts = fit_cohorts(cohorts, trials, [*by, split], runner)
    refit = assemble(cohorts, units, trials, [*by, split], run.run["seed"])
    pairs = paired_estimates(refit, split)
    draw(lambda plots: plots.draw_agreement(run, pairs[pairs["label"] == variants[0].label]))
    return write(agreement(refit, pairs))
