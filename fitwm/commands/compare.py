"""`compare`: which model fits best."""

import pandas as pd

from fitwm.commands.arguments import FilePath, Fitted, as_results
from fitwm.commands.exporting import exporter
from fitwm.stats.comparison import compare_models, compare_people


def compare(
    *results: Fitted,
    criterion: str = "aic",
    per_person: bool = False,
    export: FilePath | list[FilePath] | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Compare the models in result folders or `Results`, on the trials they have in common.

    criterion   "aic" or "bic": decides the order, the best model and the random effects.
    per_person  One row per person and model, instead of one per model.
    export      Also write the table: .csv, .md, .tex, .html, .docx or .xlsx.
    """
    write = exporter(export, overwrite)
    tabulate = compare_people if per_person else compare_models
    return write(tabulate(as_results(*results), criterion=criterion))
