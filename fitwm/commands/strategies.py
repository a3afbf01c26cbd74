"""`strategies`: the rule that each person was using, trial by trial."""

from typing import Any

import pandas as pd

from fitwm.commands.arguments import FilePath, Names, Run, as_result, with_own_models
from fitwm.commands.exporting import exporter, illustrator
from fitwm.design.units import keep_participants
from fitwm.errors import InputError
from fitwm.models.registry import all_models
from fitwm.running.progress import Progress
from fitwm.running.runner import start_runner
from fitwm.stats.strategies import infer_strategies
from fitwm.stats.variants import choose_variants
from fitwm.typed import as_list
from fitwm.wording import in_prose


def strategies(
    results: Run,
    *,
    models: Names = None,
    participants: Any = None,
    export: FilePath | list[FilePath] | None = None,
    figure: FilePath | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """For each trial, given all of that person's responses: the features in use, and the rule.

    For a filter, `uses_<feature>` is the probability that the rule uses the feature, `rule` is
    the likeliest rule, and `p_rule` is its probability. For other models it is the attention.

    models        Only these models or labels.
    participants  Only these people.
    export        Also write the table: .csv, .md, .tex, .html, .docx or .xlsx.
    figure        Also draw the first person under the best model: .pdf, .svg or .png.
    """
    write, draw = exporter(export, overwrite), illustrator(figure, overwrite)
    [run], names = with_own_models([as_result(results)], models)
    able = [model.name for model in (*all_models(), *run.models.values()) if model.has_strategies]
    variants = [v for v in choose_variants([run], names) if v.model in able and len(v.fits)]
    if not variants:
        raise InputError(
            f"None of these models has rules or attention. Fit {in_prose(able, 'or')}."
        )
    chosen = (
        run.data if participants is None else keep_participants(run.data, as_list(participants))
    )
    with start_runner(run.models.values(), jobs, None, Progress(progress)) as runner:
        table = infer_strategies(variants, set(chosen.table["participant"]), runner)
    draw(lambda plots: plots.plot_strategies(run, table))
    return write(table)
