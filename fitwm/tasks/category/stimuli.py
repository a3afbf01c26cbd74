"""Features that stand in a table of their own, with a row for each stimulus."""

import pandas as pd

from fitwm.tables.cells import plain, spread
from fitwm.tables.columns import Vocabulary, refuse_absent, rename
from fitwm.tables.options import TableOptions
from fitwm.tables.sheet import Sheet
from fitwm.tables.sources import Source, Wanted, load_sheet
from fitwm.tasks.category.columns import feature_columns
from fitwm.wording import listing


def join_stimuli(sheet: Sheet, source: Source, vocabulary: Vocabulary) -> None:
    """Its `feature_<name>` columns are the features or, if it has none, all its unknown ones."""
    if "stimulus" not in sheet:
        refuse_absent(sheet, ["`stimulus`, to look up in --stimuli"])
        sheet.raise_problems()
    wanted = Wanted(lambda cell: bool(vocabulary.name(cell)), lambda headers: True)
    options = TableOptions(encoding=sheet.options.encoding, shared_with=frozenset())
    stimuli = load_sheet(source, wanted, options)
    same = plain(sheet.header("stimulus")) in map(plain, stimuli.frame.columns)
    rename(stimuli, vocabulary, {"stimulus": sheet.header("stimulus")} if same else {})
    refuse_absent(stimuli, [] if "stimulus" in stimuli else ["`stimulus`"])
    stimuli.raise_problems()
    names = stimuli.labels("stimulus")
    twice = names.duplicated(keep=False).to_numpy()
    stimuli.refuse_cells("stimulus", twice, "names a stimulus twice", "Keep one row for each.")
    stimuli.raise_problems()

    unknown = [c for c in stimuli.frame if not vocabulary.name(c) and c != "column_1"]
    taken = {c: c for c in feature_columns(stimuli.frame)}
    taken = taken or {f"feature_{plain(column)}": column for column in unknown}
    taken |= {c: c for c in ("category", "ideal_kp") if c in stimuli and c not in sheet}
    if clashing := [name for name in taken if name in sheet]:
        sheet.refuse(f"{listing(clashing)} stands both here and in {stimuli.source}. Keep one.")
    codes, shown = sheet.levels("stimulus")
    row = pd.Index(names).get_indexer(shown)
    absent = ((row < 0) & (shown != "").to_numpy())[codes] & ~sheet.blank(
        "response" if "response" in sheet else "stimulus"
    )
    remedy = "Add them there, or leave the rows out with --where."
    sheet.refuse_cells("stimulus", absent, f"has stimuli that {stimuli.source} lacks", remedy)
    for name, column in taken.items():
        values = pd.concat([stimuli.text(column), pd.Series([""], dtype="str")])
        sheet.frame[name] = spread(row[codes], values, sheet.frame.index).astype("category")
    sheet.notes.append(f"{listing(taken.values())} came from the table of stimuli.")
