"""Check change-detection trials. A checked table adds these columns.

set_size  whole number
change    1 if the test differed from the display, else 0
response  1 for "change", 0 for "same", or NaN on a time-out
probe     one of `PROBES`
p_change  optional: the probability of a change that the person was told, or met, in this block
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fitwm.tables.cells import Codes, Floats, labels_of, natural_type, plain, spread
from fitwm.tables.levels import apply_value_labels
from fitwm.tables.sheet import Sheet
from fitwm.tasks.choices import (
    USUAL_CODES,
    coded,
    hits,
    read_responses,
    refuse_reversed_keys,
    refuse_unmapped_codes,
    response_from_correct,
    rows_with,
)
from fitwm.tasks.reading.set_size import read_set_size
from fitwm.wording import in_prose, listing, option

LABELS = ("same", "change")
PROBES = {
    "single": "one item is tested in its place",
    "central": "one item is shown at the centre",
    "whole": "the display is shown again",
}
_WORDS = {
    **{f"no{gap}change": 0.0 for gap in ("", " ", "_", "-")},
    **dict.fromkeys(("same", "unchanged"), 0.0),
    **dict.fromkeys(("change", "changed", "different", "diff"), 1.0),
}
_SAYS_SAME = r"same|match|identical|unchanged|no_?change|(^|_|is)old($|_)"


def read_change(sheet: Sheet, person: Codes, options: Mapping[str, Any]) -> dict[str, Any]:
    size, change = read_set_size(sheet), _change(sheet, person)
    if "response" not in sheet:
        response = response_from_correct(sheet, options, "change", change)
    else:
        if "responses" not in options:
            _settle_codes(sheet, "response")
        response = read_responses(sheet, options, LABELS, USUAL_CODES | _WORDS)
    refuse_reversed_keys(sheet, person, hits(response, change))
    columns: dict[str, Any] = {"set_size": np.nan_to_num(size, nan=1).astype(np.int64)}
    columns |= {"change": change, "response": response, "probe": _probe(sheet)}
    if "p_change" in sheet:
        remedy = f"Fill it in, or pass {option('--ignore', sheet.header('p_change'))}."
        sheet.refuse_cells("p_change", sheet.blank("p_change"), "is empty", remedy)
        apply_value_labels(sheet, "p_change")
        columns["p_change"] = natural_type(sheet.frame["p_change"])
    return columns


def _settle_codes(sheet: Sheet, column: str) -> None:
    """1 and yes mean a change, unless the file's labels or its header say otherwise."""
    if column in sheet.not_recoded:
        return
    if set(labels_of(sheet.factor(column).labels.values())) <= set(_WORDS):
        apply_value_labels(sheet, column)
    header = sheet.header(column)
    if re.search(_SAYS_SAME, plain(header)):
        values = sheet.levels(column)
        codes = [level for level in values[1] if level in USUAL_CODES]

        def recoding(labels: tuple[str, ...]) -> str:
            pairs = (f"{header}:{code}={labels[int(USUAL_CODES[code])]}" for code in codes)
            return " ".join(option("--recode", pair) for pair in pairs)

        sheet.refuse_cells(
            column,
            rows_with(values, codes),
            "is coded as if 1 or yes were a change, but its header says the opposite",
            f"If the header is right, pass {recoding(LABELS[::-1])}. If not, pass "
            f"{recoding(LABELS)}.",
        )


def _change(sheet: Sheet, person: Codes) -> Floats:
    _settle_codes(sheet, "change")
    refuse_unmapped_codes(sheet, "change", LABELS)
    change = coded(sheet.levels("change"), USUAL_CODES | _WORDS)
    recode = [option("--recode", f"{sheet.header('change')}:OLD={label}") for label in LABELS]
    sheet.refuse_cells(
        "change",
        np.isnan(change),
        "should be 1 or 0, yes or no, change or same",
        f"Say what each value means, with {' and '.join(recode)}.",
    )
    share = (np.bincount(person, change) / np.bincount(person))[person]
    if len(lacking := sheet.frame["participant"][np.isin(share, (0, 1))].unique()):
        sheet.refuse(
            f"{listing(lacking)} had only change trials, or only same trials, so memory cannot be "
            "told from a habit of answering one way. Give both kinds, or leave these people out "
            "with --where."
        )
    return change


def _probe(sheet: Sheet) -> pd.Series | None:
    if "probe" not in sheet:
        kinds = [f"--constant probe={probe} if {meaning}" for probe, meaning in PROBES.items()]
        sheet.refuse(
            "capacity depends on how memory was tested, and no column `probe` says how. Pass "
            f"{', '.join(kinds[:-1])}, or {kinds[-1]}."
        )
        return None
    apply_value_labels(sheet, "probe")
    codes, levels = sheet.levels("probe")
    levels = levels.str.replace(r"[ _-]?(probe|item|display)$", "", regex=True)
    header = sheet.header("probe")
    sheet.refuse_cells(
        "probe",
        ~levels.isin(PROBES).to_numpy()[codes],
        f"should be {in_prose(PROBES, 'or')}",
        f"Pass {option('--recode', f'{header}:OLD=single')} and the like or, if it means something "
        f"else, {option('--ignore', header)}.",
    )
    return spread(codes, levels, sheet.frame.index)
