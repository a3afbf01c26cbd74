"""Tables to files: `export`, and the argument of that name in other commands."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from fitwm.commands.arguments import FilePath, writable_file
from fitwm.errors import InputError
from fitwm.report.tables.export import check_export_path, export_table
from fitwm.results.files import write_outputs
from fitwm.typed import as_list
from fitwm.wording import in_prose

FIGURE_FORMATS = ("pdf", "svg", "png")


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


def illustrator(file: FilePath | None, overwrite: bool) -> Callable[[Callable[[Any], Any]], None]:
    """Check the file now, and return a function that saves what a plot makes of `fitwm.plots`."""
    if file is None:
        return lambda plot: None
    if Path(file).suffix.lower().removeprefix(".") not in FIGURE_FORMATS:
        raise InputError(
            f"A figure's name must end in {in_prose(FIGURE_FORMATS, 'or')}, and {file} does not."
        )
    path = writable_file(file, (), overwrite)

    def draw(plot: Callable[[Any], Any]) -> None:
        from fitwm.report import plots  # Matplotlib is slow to import
        from fitwm.report.page import figures

        write_outputs({path: figures.picture(plot(plots), path.suffix.lower())})

    return draw


def export(table: pd.DataFrame, file: FilePath, *, overwrite: bool = False) -> None:
    """Write any table as .csv, .md, .tex, .html, .docx or .xlsx, chosen by the suffix.

    Only with `overwrite` does it replace a file that fitwm did not write.
    """
    exporter(file, overwrite)(table)
