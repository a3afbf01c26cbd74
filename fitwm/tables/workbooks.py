"""The sheets of an Excel or OpenDocument workbook."""

import re
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.limits import MAX_COLUMNS, MAX_FILE_BYTES, MAX_WORKBOOK_CELLS
from fitwm.tables.cells import as_text, plain
from fitwm.tables.delimited import HEADER_SEARCH_ROWS, IsName, find_header, refuse_other_width

UNCOMPUTED = "#FORMULA!"
_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_FORMULA_WITHOUT_VALUE = re.compile(
    rb'(<c r="\w+")(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def read_workbook(
    path: Path, is_name: IsName, stated: Sequence[str], chosen: str | None
) -> tuple[dict[str, pd.DataFrame], dict[str, str]]:
    """The sheets, and why any were left out. A hidden one is read only if it is `chosen`."""
    from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

    book, tables, hidden = CalamineWorkbook.from_object(_vetted(path)), {}, {}
    for about in book.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet:
            continue
        if about.visible != SheetVisibleEnum.Visible and plain(about.name) != plain(chosen or ""):
            hidden[about.name] = "a hidden sheet, which only --sheet NAME reads"
            continue
        merges = path.suffix.lower() != ".ods"
        sheet = book.get_sheet_by_name(about.name, load_merged_cells=merges)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        cells = pd.DataFrame(rows, dtype=object)
        if cells.empty:
            continue
        cells = cells.map(lambda cell: cell.value if isinstance(cell, CellError) else cell)
        for (top, left), (bottom, _) in (merges and sheet.merged_cell_ranges) or ():
            if top < len(cells) and left < cells.shape[1]:
                cells.iloc[top : bottom + 1, left] = cells.iat[top, left]
        tables[about.name] = _below_header(path, cells.apply(as_text), is_name, stated)
    return tables, hidden


def _below_header(
    path: Path, cells: pd.DataFrame, is_name: IsName, stated: Sequence[str]
) -> pd.DataFrame:
    if stated:
        cells = cells.iloc[:, int(np.argmax((cells != "").any())) :]
        refuse_other_width(path, stated, cells.shape[1])
        return cells.set_axis(stated[: cells.shape[1]], axis=1)
    _, start = find_header(cells.head(HEADER_SEARCH_ROWS).to_numpy().tolist(), is_name)
    return cells.iloc[start + 1 :].set_axis(list(cells.iloc[start]), axis=1)


def _vetted(path: Path) -> Path | BytesIO:
    """A workbook whose sheets fit in memory, with formulas that were never computed marked.

    calamine lays out the whole rectangle that a sheet spans, and reads such formulas as empty.
    """
    if not is_zipfile(path):
        return path
    marked = BytesIO()
    with ZipFile(path) as archive, ZipFile(marked, "w") as copy:
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
            raise InputError(f"{path}: unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes.")
        for name in archive.namelist():
            content = archive.read(name)
            if name.startswith("xl/worksheets/"):
                _refuse_far_cells(path, content)
                if b"<f" in content:
                    mark = rb'\1 t="inlineStr"><is><t>%s</t></is></c>' % UNCOMPUTED.encode()
                    content = _FORMULA_WITHOUT_VALUE.sub(mark, content)
            elif name == "content.xml":
                content = _vetted_ods(path, content)
            copy.writestr(name, content)
    marked.seek(0)
    return marked


def _vetted_ods(path: Path, content: bytes) -> bytes:
    """Here calamine misses merged cells, and reads an error's empty value, not its text."""
    if re.search(rb'table:number-rows-spanned="(?!1")', content):
        raise InputError(f"{path}: has cells merged over rows. Unmerge them, or save it as .xlsx.")
    return re.sub(rb'office:string-value=""(?= calcext:value-type="error")', b"", content)


def _refuse_far_cells(path: Path, sheet: bytes) -> None:
    from openpyxl.utils import column_index_from_string

    if places := _CELL.findall(sheet):
        column = max({letters for letters, _ in places}, key=lambda c: (len(c), c)).decode()
        width, height = column_index_from_string(column), int(places[-1][1])
        if width > MAX_COLUMNS or width * height > MAX_WORKBOOK_CELLS:
            raise InputError(
                f"{path}: a sheet reaches to column {column} and row {height:,}, past the limit of "
                f"{MAX_COLUMNS:,} columns and {MAX_WORKBOOK_CELLS:,} cells. Delete the stray cells "
                "out there, or save the table as CSV."
            )
