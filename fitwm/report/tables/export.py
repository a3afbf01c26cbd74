"""Writes a table in the format that its file's suffix names."""

from os import PathLike
from pathlib import Path

import pandas as pd

from fitwm.errors import InputError
from fitwm.report.tables import markup, office
from fitwm.report.tables.layout import flattened, typeset
from fitwm.results.files import write_outputs
from fitwm.results.result_files import guarded

# Past these many cells a document is no longer for reading, and takes minutes to write.
MOST_CELLS = {
    ".csv": None,
    ".md": 500_000,
    ".tex": 100_000,
    ".html": 500_000,
    ".docx": 20_000,
    ".xlsx": 500_000,
}
_WRITERS = {
    ".md": markup.markdown,
    ".tex": markup.latex,
    ".html": markup.html,
    ".docx": office.word,
    ".xlsx": office.excel,
}


def check_export_path(path: str | PathLike[str]) -> None:
    if Path(path).suffix.lower() not in MOST_CELLS:
        raise InputError(
            f"Cannot export to {path}: its name must end in one of {', '.join(MOST_CELLS)}."
        )


def export_table(table: pd.DataFrame, path: str | PathLike[str]) -> None:
    """A .csv file keeps every column and digit, for programs. The other formats are for readers."""
    check_export_path(path)
    suffix = Path(path).suffix.lower()
    if isinstance(table, pd.Series):
        table = table.to_frame()
    if not isinstance(table, pd.DataFrame) or table.columns.empty:
        raise InputError("Only a table with columns can be exported, such as `results.fits`.")
    if (limit := MOST_CELLS[suffix]) and table.size > limit:
        raise InputError(
            f"This table has {table.size:,} cells, and a {suffix} export takes {limit:,}. "
            "Export it as .csv, or choose fewer rows."
        )
    if suffix == ".csv":
        content = guarded(flattened(table)).to_csv(index=False, lineterminator="\n").encode()
    else:
        content = _WRITERS[suffix](typeset(table, joined=suffix != ".xlsx"))
    write_outputs({Path(path): content})
