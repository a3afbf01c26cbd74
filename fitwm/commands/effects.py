"""`effects`: what conditions and groups do to each parameter."""

from functools import partial
from typing import Any

import pandas as pd

from fitwm.commands.arguments import FilePath, Names, Run, as_result, scores_for
from fitwm.commands.exporting import exporter, illustrator
from fitwm.errors import InputError
from fitwm.running.progress import Progress
from fitwm.running.workers import on_threads
from fitwm.stats.regression.effects import estimate_effects, has_conditions
from fitwm.stats.variants import choose_variants, with_population
from fitwm.tasks.reading.scores import read_scores
from fitwm.typed import as_list


def effects(
    results: Run,
    *,
    group: Names = None,
    wmc: FilePath | pd.DataFrame | None = None,
    models: Names = None,
    export: FilePath | list[FilePath] | None = None,
    figure: FilePath | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **reading: Any,
) -> pd.DataFrame:
    """Cell means, contrasts, main effects and interactions, for fits with `vary` or `by`.

    group    Columns that put people into groups, from the trials or the scores.
    wmc      A file or DataFrame of people that has those columns, if `fit` was given none.
    models   Only these models or labels.
    export   Also write the table: .csv, .md, .tex, .html, .docx or .xlsx.
    figure   Also draw the best model's parameters by condition: .pdf, .svg or .png.
    """
    write, draw = exporter(export, overwrite, wmc), illustrator(figure, overwrite)
    run, groups = as_result(results), as_list(group)
    variants = with_population(choose_variants([run], as_list(models)), "Effects need")
    if not (variants := [variant for variant in variants if groups or has_conditions(variant)]):
        raise InputError(
            "This fit has no conditions to compare. Fit with --vary NAME=COL or --by COL, or "
            "name groups of people with --group COL."
        )
    scores = run.data.scores
    if wmc is not None:
        scores = read_scores(wmc, groups_suffice=True, **reading)
        scores = scores_for(scores, run.fits["participant"], Progress(progress))
    found = on_threads([partial(estimate_effects, v, groups, scores) for v in variants], None)
    draw(lambda plots: plots.draw_effects(run, found[0]))
    return write(pd.concat([one.table for one in found], ignore_index=True))
