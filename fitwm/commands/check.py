"""`check`: see how data are read before any fit starts."""

from dataclasses import replace
from typing import Any

from fitwm.tasks.reading.privacy import not_needed
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.summary import Summary, summarise


def check(data: Any, **reading: Any) -> Summary:
    """How `data` was read: people, trials, units, rows left out, and performance by condition.

    data         A file, folder, glob, data set name or DataFrame.

    Each option takes the command line's text, a list of such texts, or a dict.

    columns      {ours: theirs}, for columns whose names are not recognised. A person may be a
                 combination of columns: {"participant": ["group", "id"]}.
    where        "phase=test", "block!=1,2", "set_size>=4" or {column: values}: the rows to keep.
    sheet        The sheet, struct or data frame to read; "all" joins them.
    header       The columns' names, for a file that has none.
    file_name    "{participant}_run{session}": columns from each file's name.
    ignore       Columns that have none of our meanings, whatever they are called.
    constant     {column: value}, for a column that the file lacks.
    recode       {column: {old: new}}.
    missing      Codes that mean "no value": for every column, or as {column: codes}.
    time_outs    Like `where`: the trials that were not answered, whatever their row says.
    levels       {column: values}: the order in which a factor's levels are compared.
    keep         Columns that `fit` is to store with its results, though it does not need them.
    accept       Kinds of refusal to overrule, such as "duplicates".
    encoding     The encoding of a text file.
    responses    {response code: label}, where the two differ.
    other_keys   "missing": a response that is no label is a time-out.
    stimuli      A table of each `stimulus`'s features.
    unit         "degrees" or "radians".
    wheel        Instead of `unit`: how many units make the whole wheel.
    period       360, or 180 for orientations.
    wrap         Angles outside the period are real.
    non_targets  "absolute", "relative" or "from-response".
    non_target_period  180 or 360, if the non-targets are not on the scale of the other angles.
    """
    trials = read_trials(data, **reading)
    return summarise(
        replace(trials, reading=replace(trials.reading, not_stored=not_needed(trials)))
    )
