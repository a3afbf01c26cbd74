"""Tables to files: `export`, and the argument of that name in other commands."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from fitwm.commands.arguments import FilePath, writable_file
from fitwm.report.export import check_export_path, export_table
from fitwm.tables.options import as_list


def exporter(
    files: FilePath | list[FilePath] | None, overwrite: bool, *inputs: Any
) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """Check the files now, and return a function that writes a table to them and passes it on."""
    for file in as_list(files):
        check_export_path(file)
    paths = [writable_file(file, inputs, overwrite) for file in as_list(files)]

    def write(table: pd.DataFrame) -> pd.DataFrame:
        for path in paths:
            export_table(table, path)
        return table

    return write


def export(table: pd.DataFrame, file: FilePath, *, overwrite: bool = False) -> None:
    """Write any table as .csv, .md, .tex, .html, .docx or .xlsx, chosen by the suffix.

    Only with `overwrite` does it replace a file that fitwm did not write.
    """
    exporter(file, overwrite)(table)
