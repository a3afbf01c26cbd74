"""`hypothesis`: statements about the population, weighed by its posterior."""

from functools import partial
from typing import Any

import pandas as pd

from fitwm.commands.arguments import FilePath, Names, Run, as_result, with_own_models
from fitwm.commands.exporting import exporter
from fitwm.commands.people import choose_people, refuse_idle_scores
from fitwm.errors import InputError
from fitwm.stats.regression.effects import in_groups, with_cautions
from fitwm.stats.regression.estimates import Estimates
from fitwm.stats.regression.hypotheses import Hypothesis, UnknownNameError
from fitwm.stats.variants import choose_variants, with_model
from fitwm.typed import as_list

COLUMNS = [
    *("model", "label", "hypothesis", "scale", "estimate", "low", "high"),
    *("probability", "bf10", "note"),
]


def hypothesis(
    results: Run,
    hypotheses: Names = None,
    *more: str,
    group: Names = None,
    wmc: FilePath | pd.DataFrame | None = None,
    models: Names = None,
    export: FilePath | list[FilePath] | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **reading: Any,
) -> pd.DataFrame:
    """A row for each hypothesis, under each model that has its names.

    hypotheses  Such as "kappa[valid] > kappa[neutral]", "bias = 0" or "kappa:delay < 0". Names
                are on the parameter's scale, but a lone name and a lone number are compared in
                natural units.
    group       Columns that put people into groups, whose levels can then be named.
    wmc         A file or DataFrame of people that has those columns, if `fit` was given none.
    models      Only these models or labels, and any of your own that the folder lacks.
    export      Also write the table: .csv, .md, .tex, .html, .docx or .xlsx.
    reading     How to read the scores, as in `check`. `where` chooses people.
    """
    write = exporter(export, overwrite, wmc)
    [run], names = with_own_models([as_result(results)], models)
    if not (texts := list(dict.fromkeys(map(str, [*as_list(hypotheses), *more])))):
        raise InputError('Give a hypothesis, such as "kappa[valid] > kappa[neutral]".')
    variants = with_model(choose_variants([run], names), "A hypothesis needs")
    refuse_idle_scores(wmc, reading, as_list(group))
    scores, people = choose_people([run], wmc, reading, progress)
    tables, unknown = [], dict[str, list[UnknownNameError]]()
    for variant in variants:
        estimates, read = in_groups(variant, as_list(group), scores, people), []
        for text in texts:
            try:
                read.append(Hypothesis.read(text, estimates))
            except UnknownNameError as error:
                unknown.setdefault(text, []).append(error)
        if read:
            table = with_cautions(variant, estimates, partial(_weighed, read), people)
            tables.append(table.assign(model=variant.model, label=variant.label))
    for errors in unknown.values():
        if len(errors) == len(variants):
            raise errors[0]
    return write(pd.concat(tables, ignore_index=True)[COLUMNS])


def _weighed(hypotheses: list[Hypothesis], estimates: Estimates) -> pd.DataFrame:
    return pd.DataFrame([one.weigh(estimates) for one in hypotheses], columns=COLUMNS)
