"""`effects`: what conditions, numbers and groups do to each parameter."""

from functools import partial
from typing import Any

import pandas as pd

from fitwm.commands.arguments import FilePath, Names, Run, as_result, with_own_models
from fitwm.commands.exporting import exporter, illustrator
from fitwm.commands.people import choose_people, refuse_idle_scores
from fitwm.errors import InputError
from fitwm.running.workers import on_threads
from fitwm.stats.regression.effects import estimate_effects, has_conditions
from fitwm.stats.regression.estimates import having
from fitwm.stats.variants import choose_variants, with_model
from fitwm.typed import as_list


def effects(
    results: Run,
    *,
    group: Names = None,
    wmc: FilePath | pd.DataFrame | None = None,
    models: Names = None,
    parameter: Names = None,
    export: FilePath | list[FilePath] | None = None,
    figure: FilePath | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **reading: Any,
) -> pd.DataFrame:
    """Cell means, slopes, contrasts, main effects and interactions.

    group      Columns that put people into groups, from the trials or the scores.
    wmc        A file or DataFrame of people that has those columns, if `fit` was given none.
    models     Only these models or labels, and any of your own that the folder lacks.
    parameter  Only these parameters or derived quantities.
    export     Also write the table: .csv, .md, .tex, .html, .docx or .xlsx.
    figure     Also draw the best model's means and slopes: .pdf, .svg or .png.
    reading    How to read the scores, as in `check`. `where` chooses people.
    """
    write, draw = exporter(export, overwrite, wmc), illustrator(figure, overwrite)
    [run], names = with_own_models([as_result(results)], models)
    groups, parameters = as_list(group), as_list(parameter)
    variants = with_model(choose_variants([run], names), "Effects need")
    if not (variants := [v for v in variants if groups or parameters or has_conditions(v)]):
        raise InputError(
            "This fit has no conditions to compare. Fit with --formula, --vary NAME=COL or --by "
            "COL, or name groups of people with --group COL."
        )
    refuse_idle_scores(wmc, reading, groups)
    scores, people = choose_people([run], wmc, reading, progress)
    work = [
        partial(estimate_effects, variant, groups, scores, people, parameters)
        for variant in having(variants, parameters)
    ]
    found = on_threads(work, None)
    draw(lambda plots: plots.draw_effects(run, found[0].estimates, parameters))
    return write(pd.concat([one.table for one in found], ignore_index=True))
