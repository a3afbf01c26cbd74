"""Choosing among trials that have already been read."""

from fitwm.tables.cells import Mask
from fitwm.tables.edits import keep_rows
from fitwm.tables.options import Condition
from fitwm.tables.sheet import Sheet
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials


def rows_where(trials: Trials, conditions: tuple[Condition, ...]) -> Mask:
    """Values are those of the standard table, in the user's own labels and unit."""
    table = TASKS[trials.task].to_standard(trials).reset_index(drop=True)
    keep_rows(sheet := Sheet(table, "the fitted trials"), conditions)
    sheet.raise_problems()
    return table.index.isin(sheet.frame.index)
