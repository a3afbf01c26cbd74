"""`check`: see how data are read before any fit starts."""

from typing import Any

from fitwm.data.read import read_trials
from fitwm.data.summary import Summary, summarise


def check(data: Any, **reading: Any) -> Summary:
    """How `data` was read: people, trials, units, rows left out, and performance by condition.

    data         A file, folder, glob, data set name or DataFrame.
    columns      {ours: theirs}, for columns whose names are not recognised.
    missing      Codes that mean "no value", such as -1 or 999.
    unit         "degrees" or "radians".
    period       360, or 180 for orientations.
    non_targets  "absolute", "relative" or "from-response".
    encoding     The encoding of a text file that is not UTF-8.
    responses    {response code: category label}, where the two differ.
    """
    return summarise(read_trials(data, **reading))
