"""Which of a user's columns are copied into results and simulated files: only the needed ones.

A list of what looks personal would always miss something, so a column needs a reason to stay.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from fitwm.tables.cells import Codes, as_text, is_numeric, plain
from fitwm.tasks.contract import COUNTERS, GROUP_HEADER
from fitwm.tasks.reading.selection import only_people, value_by_person
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Reading, Trials
from fitwm.wording import counted

MOST_LEVELS = 12  # of a plain condition
SMALLEST_GROUP = 4  # someone may have two or three ids, or share an address
LARGEST_SCORE = 10_000  # whole numbers that all lie above this name things, and measure nothing

# How `simulate` marks its files, by column.
_MARKS = {"source": r"simulated( [\w ,()'-]*)?", "stimuli": "reconstruction"}
_SIMULATED_VALUES = r"true_.+|p_response"
_DESIGN_HEADER = r"type|phase|test|condition"
# A level is a few words or a short number. These are paths, addresses, dates and long numbers.
_NO_LEVEL = r"(?s).{41}|[@\\]|^[/~]|/.*/|\.[A-Za-z]{2}|\d[-/.:]\d+[-/.:]\d|(?<![.\d])\d{6}"
_PATH = r"\\|/.*/"
_IDENTIFIER = r"(.*_)?(id|nr|no|num|number|code|pin|zip|tel|mobile|dob)|.*(phone|birth|postcode).*"
# These describe the real responses, which a simulation replaces.
_ABOUT_RESPONSES = r"true_.*|(.*_)?(resp\w*|corr\w*|acc\w*|keys?|rt|error\w*|conf\w*|time)(_input)?"


def keep_needed(trials: Trials, named: Iterable[str]) -> Trials:
    """Only what an analysis needs, with no path or file name, and no scores of other people.

    That is the standard columns, those that are `named` or that a reading option named, plain
    conditions, and numeric scores. `reading.not_stored` lists the others.
    """
    table, scores = _needed(trials, named)
    reading = replace(_without_files(trials.reading), not_stored=_left_out(trials, table, scores))
    return only_people(Trials(trials.task, table, reading, scores), table["participant"].unique())


def not_needed(trials: Trials) -> tuple[str, ...]:
    """The columns that a fit would leave out, unless one of its own options named them."""
    return _left_out(trials, *_needed(trials, ()))


def needed_in_both(trials: Trials) -> list[str]:
    """The columns that describe people, and would be kept in both the trials and the scores."""
    if trials.scores is None:
        return []
    shared = trials.scores.columns.intersection(trials.table.columns).difference(_MARKS)
    own = trials.table[["participant", *(c for c in shared if not _is_standard(trials, c))]]
    table, scores = _needed(replace(trials, table=own), ())
    kept = table.columns.drop("participant").intersection([] if scores is None else scores.columns)
    return [column for column in kept if value_by_person(table, column) is not None]


def design_only(trials: Trials, named: Iterable[str]) -> Trials:
    """What a simulation copies: the `named` and standard columns, and the trials' conditions."""
    task, wanted = TASKS[trials.task], set(map(plain, named))
    design = replace(trials, reading=replace(trials.reading, named=()), scores=None)
    table = _needed(design, wanted)[0]
    person = _people(table)

    def is_design(column: str) -> bool:
        if plain(column) in wanted or _is_standard(trials, column) or column == "stimuli":
            return True
        if column == "source" or re.fullmatch(_ABOUT_RESPONSES, plain(column)):
            return False
        return column in task.conditions or _is_within(_meetings(table[column], person)[0])

    design = replace(design, table=table[list(filter(is_design, table))])
    return only_people(design, table["participant"].unique())


def _needed(trials: Trials, named: Iterable[str]) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    wanted = set(map(plain, [*named, *trials.reading.named, "participant"]))

    def sifted(table: pd.DataFrame, is_scores: bool) -> pd.DataFrame:
        marks, kept = _marks(table), dict[str, pd.Series]()
        person = None
        for column, cells in table.items():
            is_true_value = "source" in marks and re.fullmatch(_SIMULATED_VALUES, column)
            if plain(column) in wanted or (is_true_value and is_numeric(cells)):
                kept[column] = cells
            elif column in marks:
                kept[column] = marks[column]
            elif _is_score(cells) if is_scores else _is_standard(trials, column):
                kept[column] = cells
            else:
                person = _people(table) if person is None else person
                if is_plain_condition(cells, person):
                    kept[column] = cells
        return pd.DataFrame(kept, copy=False)

    scores = None if trials.scores is None else sifted(trials.scores, is_scores=True)
    return sifted(trials.table, is_scores=False), scores


def _left_out(trials: Trials, table: pd.DataFrame, scores: pd.DataFrame | None) -> tuple[str, ...]:
    dropped = [*trials.reading.not_stored, *(c for c in trials.table if c not in table)]
    if trials.scores is not None and scores is not None:
        dropped += [column for column in trials.scores if column not in scores]
    return tuple(dict.fromkeys(dropped))


def _is_standard(trials: Trials, column: str) -> bool:
    if column == "stimulus":  # it often holds the paths of pictures
        return not _distinct_text(trials.table[column]).str.contains(_PATH).any()
    return column in ("participant", "row", *COUNTERS) or TASKS[trials.task].is_checked(column)


def _marks(table: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns that mark simulated rows, with those marks and nothing else."""
    found = {}
    for column in (column for column in _MARKS if column in table):
        values = _distinct_text(table[column])
        if (is_mark := values.str.fullmatch(_MARKS[column])).all() and len(values):
            found[column] = table[column]
        elif is_mark.any():
            found[column] = table[column].where(table[column].isin(values[is_mark]))
    return found


def _is_score(cells: pd.Series) -> bool:
    """Numbers, but not a telephone or student number."""
    header = plain(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(cells.name)))
    if not is_numeric(cells) or re.fullmatch(_IDENTIFIER, header):
        return False
    values = cells.dropna()
    return values.empty or not ((values % 1 == 0).all() and values.abs().median() >= LARGEST_SCORE)


def is_plain_condition(cells: pd.Series, person: Codes) -> bool:
    """A few short levels, each of them shared by several people, so that none picks anyone out."""
    met, levels = _meetings(cells, person)
    if not 0 < len(levels) <= MOST_LEVELS or any(re.search(_NO_LEVEL, name) for name in levels):
        return False
    n_people, sizes, header = len(met), met.sum(axis=0), plain(str(cells.name))
    if _is_within(met):
        recurs = cells.count() >= 2 * len(levels)
        return recurs and sizes.min() >= min(n_people, max(2, min(SMALLEST_GROUP, n_people / 2)))
    if re.fullmatch(f"{GROUP_HEADER}|{_DESIGN_HEADER}", header):
        return len(levels) == 1 or len(levels) <= n_people / 2
    return len(levels) > 1 and sizes.min() >= max(SMALLEST_GROUP, len(levels))


def _meetings(cells: pd.Series, person: Codes) -> tuple[np.ndarray, list[str]]:
    """Whether each person meets each level, and the levels. Past `MOST_LEVELS` there are none."""
    codes, levels = pd.factorize(cells)
    if len(levels) > MOST_LEVELS:
        return np.zeros((0, 0), dtype=bool), []
    met = np.zeros((person.max(initial=-1) + 1, len(levels) + 1), dtype=bool)
    met[person, codes] = True
    return met[:, :-1], list(as_text(pd.Series(levels)))


def _is_within(met: np.ndarray) -> bool:
    return bool((met.sum(axis=1) > 1).sum() > len(met) / 2)


def _people(table: pd.DataFrame) -> Codes:
    return pd.factorize(table["participant"])[0]


def _distinct_text(cells: pd.Series) -> pd.Series:
    return as_text(pd.Series(cells.dropna().unique()))


def _without_files(reading: Reading) -> Reading:
    """Files and sheets are often named after people, so they are only numbered."""
    if not reading.parts:
        return reading
    parts = tuple((f"no. {k}", *part[1:]) for k, part in enumerate(reading.parts, 1))
    n_read = sum(not skipped for *_, skipped in reading.parts)
    return replace(reading, source=f"{counted(n_read, 'table')} on disk", parts=parts)
