"""`predict`: whether the fitted models behave like the people."""

from dataclasses import replace

import pandas as pd

from fitwm.commands.arguments import (
    FilePath,
    Names,
    Run,
    as_result,
    require_columns,
    with_own_models,
)
from fitwm.commands.exporting import exporter, illustrator
from fitwm.errors import InputError
from fitwm.running.progress import Progress
from fitwm.running.runner import start_runner
from fitwm.stats.checks.predictive import posterior_predictive
from fitwm.stats.variants import choose_variants
from fitwm.typed import as_list


def predict(
    results: Run,
    *,
    split: Names = None,
    models: Names = None,
    statistic: str | None = None,
    export: FilePath | list[FilePath] | None = None,
    figure: FilePath | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """The people's statistics beside the band that holds 95% of simulated cohorts' statistics.

    `outside` marks those that a model misses.

    split      More columns to split the trials by, besides those that the fit used.
    models     Only these models or labels.
    statistic  Only this one, such as "learning" or "error".
    export     Also write the table: .csv, .md, .tex, .html, .docx or .xlsx.
    figure     Also draw the first statistic: .pdf, .svg or .png.
    """
    write, draw = exporter(export, overwrite), illustrator(figure, overwrite)
    ([run], names), columns = with_own_models([as_result(results)], models), as_list(split)
    variants = choose_variants([run], names)
    require_columns("--split", columns, run.data.table)
    if columns or (table := run.predictive) is None:
        with start_runner(run.models.values(), jobs, None, Progress(progress)) as runner:
            table, problems = posterior_predictive(run, variants, columns, runner)
        if problems:
            raise InputError(*(f"{label}: {problem}" for label, problem in problems.items()))
    table = table[table["label"].isin([variant.key for variant in variants])]
    if statistic is not None:
        require_columns(
            "--statistic", [statistic], pd.DataFrame(columns=table["statistic"].unique())
        )
        table = table[table["statistic"] == statistic]
    draw(
        lambda plots: plots.plot_statistic(
            replace(run, predictive=table), table["statistic"].iloc[0]
        )
    )
    return write(table.reset_index(drop=True))
