"""The context sensitivity of people, beside that of the models that were fitted to them."""

import pandas as pd

from fitwm.results.results import Results
from fitwm.stats.comparison.common_trials import locate
from fitwm.tasks.category.context import context_sensitivity

PEOPLE = "people"


def sensitivity_of_fits(results: Results, *, context: str | None = None) -> pd.DataFrame:
    """A model's comes from its mean response probabilities, on the trials that it scored."""
    table = results.data.table
    tests = {PEOPLE: context_sensitivity(table, context=context)}
    for label, trials in results.trials.groupby("label", sort=False):
        expected = pd.Series(trials["expected"].to_numpy(), table.index[locate(trials, table)])
        own = table[table["participant"].isin(trials["participant"])].assign(response=expected)
        name = f"{label} (model)" if label == PEOPLE else label
        tests[name] = context_sensitivity(own, context=context)
    return pd.concat(tests, names=["source"]).reset_index(level=0).reset_index(drop=True)
