"""Check change-detection trials. A checked table adds these columns.

set_size  whole number
change    1 if the test differed from the display, else 0
response  1 for "change", 0 for "same", or NaN on a time-out
probe     single (one item is tested) or whole (the display is shown again)
p_change  optional: the probability of a change that the person was told, or met, in this block
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fitwm.limits import MAX_SET_SIZE
from fitwm.tables.cells import Codes, Floats, natural_type, spread
from fitwm.tables.sheet import Sheet
from fitwm.tasks.choices import answers_of, coded, hits, refuse_reversed_keys, response_from_correct
from fitwm.wording import listing, option

LABELS = ("same", "change")
PROBES = ("single", "whole")
_CODES = {
    **dict.fromkeys(("0", "same", "no change", "nochange", "no_change", "unchanged"), 0.0),
    **dict.fromkeys(("1", "change", "changed", "different", "diff"), 1.0),
}


def read_change(sheet: Sheet, person: Codes, options: Mapping[str, Any]) -> dict[str, Any]:
    size = sheet.numbers("set_size", coded=False)
    wrong = ~np.isin(size, np.arange(1, MAX_SET_SIZE + 1))
    fault = f"should be a whole number from 1 to the limit of {MAX_SET_SIZE}"
    sheet.refuse_cells("set_size", wrong, fault, "Correct them, or leave them out with --where.")
    change = _change(sheet, person)
    if "response" in sheet:
        response = _response(sheet, options)
    else:
        response = response_from_correct(sheet, "change", change)
    refuse_reversed_keys(sheet, person, hits(response, change))
    columns = {"set_size": np.where(wrong, 1, size).astype(np.int64), "change": change}
    columns |= {"response": response, "probe": _probe(sheet)}
    if "p_change" in sheet:
        remedy = f"Fill it in, or pass {option('--ignore', sheet.header('p_change'))}."
        sheet.refuse_cells("p_change", sheet.blank("p_change"), "is empty", remedy)
        columns["p_change"] = natural_type(sheet.frame["p_change"])
    return columns


def _change(sheet: Sheet, person: Codes) -> Floats:
    change = coded(sheet.levels("change"), _CODES)
    recode = option("--recode", f"{sheet.header('change')}:OLD=change")
    fault = "should be 1 or 0, change or same"
    sheet.refuse_cells("change", np.isnan(change), fault, f"Pass {recode} and the like.")
    share = (np.bincount(person, change) / np.bincount(person))[person]
    if len(lacking := sheet.frame["participant"][np.isin(share, (0, 1))].unique()):
        sheet.refuse(
            f"{listing(lacking)} had only change trials, or only same trials, so memory cannot be "
            "told from a habit of answering one way. Give both kinds, or leave these people out "
            "with --where."
        )
    return change


def _response(sheet: Sheet, options: Mapping[str, Any]) -> Floats:
    answers = answers_of(sheet, "change", options)
    response = coded(answers, _CODES)
    stray = np.isnan(response) & (answers[1] != "").to_numpy()[answers[0]]
    if options.get("other_keys") == "missing" and stray.any() and not stray.all():
        sheet.notes.append(f"{stray.sum():,} other keys are time-outs.")
    else:
        sheet.refuse_cells(
            "response",
            stray,
            "should be 1 or 0, change or same",
            "Map each key with --response KEY=change and --response KEY=same, or count stray keys "
            "as time-outs with --other-keys missing.",
        )
    return response


def _probe(sheet: Sheet) -> pd.Series:
    if "probe" not in sheet:
        sheet.notes.append(
            "One item is taken to be probed. For a whole display, pass --constant probe=whole."
        )
        return pd.Series(PROBES[0], sheet.frame.index)
    codes, levels = sheet.levels("probe")
    levels = levels.str.replace(r"[ _-]?(probe|item|display)$", "", regex=True)
    remedy = f"If it means something else, pass {option('--ignore', sheet.header('probe'))}."
    sheet.refuse_cells(
        "probe", ~levels.isin(PROBES).to_numpy()[codes], "should be single or whole", remedy
    )
    return spread(codes, levels, sheet.frame.index)
