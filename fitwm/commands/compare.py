"""`compare`: which model fits best."""

from dataclasses import replace
from typing import Any

import pandas as pd

from fitwm.commands.arguments import FilePath, Fitted, as_results
from fitwm.commands.exporting import exporter, illustrator
from fitwm.errors import InputError
from fitwm.running.progress import Progress
from fitwm.running.runner import start_runner
from fitwm.stats.comparison.table import Where, compare_models, compare_people
from fitwm.tables.options import conditions


def compare(
    *results: Fitted,
    criterion: str | None = None,
    where: Any = None,
    per_person: bool = False,
    export: FilePath | list[FilePath] | None = None,
    figure: FilePath | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Compare the models in result folders or `Results`, on the trials they have in common.

    criterion   "evidence", "aic" or "bic": decides the order, the best model and the random
                effects. By default it is the evidence if every model has it, and else AIC.
    where       Only these trials, as in "phase=transfer", predicted from each person's others.
    per_person  One row per person and model, instead of one per model.
    export      Also write the table: .csv, .md, .tex, .html, .docx or .xlsx.
    figure      Also draw the models' distances from the best: .pdf, .svg or .png.
    """
    if figure and per_person:
        raise InputError("The figure shows the models, so leave out --per-person.")
    write, draw, runs = (
        exporter(export, overwrite),
        illustrator(figure, overwrite),
        as_results(*results),
    )
    models = [model for run in runs for model in run.models.values()]
    with start_runner(models, jobs, None, Progress(progress)) as runner:
        chosen = Where(conditions(where), runner) if where else None
        table = (compare_people if per_person else compare_models)(
            runs, criterion=criterion, where=chosen
        )
    draw(lambda plots: plots.plot_comparison(replace(runs[0], comparison=table)))
    return write(table)
