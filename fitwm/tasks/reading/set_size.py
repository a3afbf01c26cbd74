"""The number of items on a display."""

import numpy as np

from fitwm.limits import MAX_SET_SIZE
from fitwm.tables.cells import Floats
from fitwm.tables.sheet import Sheet


def read_set_size(sheet: Sheet) -> Floats:
    """NaN where it is refused."""
    n_problems = len(sheet.problems)
    size = sheet.numbers("set_size", coded=False)
    wrong = ~np.isin(size, np.arange(1, MAX_SET_SIZE + 1))
    if len(sheet.problems) == n_problems:
        fault = f"should be a whole number from 1 to the limit of {MAX_SET_SIZE}"
        remedy = "Correct them, or leave them out with --where."
        sheet.refuse_cells("set_size", wrong, fault, remedy)
    return np.where(wrong, np.nan, size)
