"""Tables to files: `export`, and the argument of that name in other commands."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from fitwm.commands.arguments import FilePath, as_list, writable_file
from fitwm.errors import InputError
from fitwm.fitting.result_files import read_run
from fitwm.report.export import check_export_path, export_table


def exporter(
    files: FilePath | list[FilePath] | None, *inputs: Any
) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """Check the files now, and return a function that writes a table to them and passes it on."""
    paths = []
    for file in as_list(files):
        check_export_path(file)
        path = writable_file(file, inputs)
        if path.name in (read_run(path.parent) or {}).get("files", ()):
            raise InputError(f"{path} is part of a result folder. Export under another name.")
        paths.append(path)

    def write(table: pd.DataFrame) -> pd.DataFrame:
        for path in paths:
            export_table(table, path)
        return table

    return write


def export(table: pd.DataFrame, file: FilePath) -> None:
    """Write any table as .csv, .md, .tex, .html, .docx or .xlsx, chosen by the suffix."""
    exporter(file)(table)
