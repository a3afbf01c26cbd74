"""`context_sensitivity`: strategy use in the transfer tests of knowledge restructuring."""

from typing import Any

import pandas as pd

from fitwm.commands.arguments import FilePath, as_fitted
from fitwm.commands.exporting import exporter
from fitwm.errors import InputError
from fitwm.stats.context import sensitivity_of_fits
from fitwm.tasks.category import context as measures
from fitwm.tasks.reading.read import read_trials


def context_sensitivity(
    source: Any,
    *,
    context: str | None = None,
    per_person: bool = False,
    probabilities: bool = False,
    export: FilePath | list[FilePath] | None = None,
    overwrite: bool = False,
    **reading: Any,
) -> pd.DataFrame:
    """Context sensitivity in each test, its change, and the share of people who switch.

    source      Trials, as in `check`; or a result folder or `Results`, to add the fitted models.
    context     The context feature; by default `context`, or the only binary feature.
    per_person  One row per person and test, instead of means with standard errors.
    probabilities  For simulated trials: use `p_response` in place of the responses.
    export      Also write the table: .csv, .md, .tex, .html, .docx or .xlsx.
    """
    write = exporter(export, overwrite, source)
    run = as_fitted(source)
    trials = read_trials(run.data if run else source, **reading)
    if run:
        if probabilities:
            raise InputError("--probabilities is for simulated trials, and not for a fit.")
        tests = sensitivity_of_fits(run, context=context)
    else:
        if probabilities and "p_response" not in trials.table:
            raise InputError("These trials have no `p_response`. Simulate with --probabilities.")
        table = trials.table
        if probabilities:
            table = table.assign(response=pd.to_numeric(table["p_response"], errors="coerce"))
        tests = measures.context_sensitivity(table, context=context)
    return write(tests if per_person else measures.summarise_sensitivity(tests))
