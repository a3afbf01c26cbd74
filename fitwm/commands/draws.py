"""`draws`: a fit's posterior in long form, for analyses of your own."""

import pandas as pd

from fitwm.commands.arguments import FilePath, Names, Run, as_result, with_own_models
from fitwm.commands.exporting import exporter
from fitwm.design.units import keep_participants
from fitwm.running.progress import Progress
from fitwm.stats.regression.draws import long_form
from fitwm.stats.regression.estimates import Estimates, having
from fitwm.stats.variants import choose_variants, with_model
from fitwm.typed import as_list


def draws(
    results: Run,
    *,
    models: Names = None,
    parameter: Names = None,
    participants: Names = None,
    export: FilePath | list[FilePath] | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """A row for each draw of each quantity: label, chain, draw, participant, parameter, value.

    Rows without a participant are the typical person's, or an SD between people. Values are in
    natural units, but slopes and SDs are on the parameter's scale.

    models        Only these models or labels, and any of your own that the folder lacks.
    parameter     Only these parameters or derived quantities.
    participants  Only these people, beside the population.
    export        Also write the table, best as .csv.
    progress      Print any check that the fit failed.
    """
    write, parameters = exporter(export, overwrite), as_list(parameter)
    [run], names = with_own_models([as_result(results)], models)
    people = None if participants is None else list(map(str, as_list(participants)))
    if people:
        keep_participants(run.data, people)
    variants = with_model(choose_variants([run], names), "Draws need")
    tables = {}
    for variant in having(variants, parameters):
        estimates = Estimates(variant.design, variant.posterior)
        for problem in variant.posterior.problems:
            Progress(progress).say(f"{variant.label}: {problem}")
        tables[variant.label] = long_form(estimates, parameters, people)
    return write(pd.concat(tables, names=["label"]).reset_index(level=0).reset_index(drop=True))
