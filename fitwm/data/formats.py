"""One file of any supported format as a table, with its headers as typed."""

import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fitwm.data.cells import as_text
from fitwm.data.delimited import HEADER_SEARCH_ROWS, IsName, find_header, read_delimited
from fitwm.data.sheet import listing, refuse_too_large
from fitwm.errors import InputError
from fitwm.limits import MAX_FILE_BYTES

Tables = dict[str, pd.DataFrame]

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat")
UNSUPPORTED = (".xls", ".ods", ".numbers", ".sav", ".dta", ".psydat", ".edat2", ".zip", ".gz")


def read_file(path: Path, is_name: IsName, encoding: str | None) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in UNSUPPORTED:
        raise InputError(f"{path}: {suffix} files are not read. Save the table as .csv or .xlsx.")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES:,} bytes.")
        if suffix in READERS:
            return _best_table(path, READERS[suffix](path, is_name), is_name)
        return read_delimited(path, is_name, encoding)
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(
            f"{path}: cannot be read as a {suffix or 'text'} table ({listing([error])}). "
            "Check that it is complete and readable, or save it again."
        ) from error


def _best_table(path: Path, tables: Tables, is_name: IsName) -> pd.DataFrame:
    """Of a workbook's sheets or a workspace's objects, the one with the most known columns."""
    known = {name: sum(is_name(str(c)) for c in table.columns) for name, table in tables.items()}
    best = [name for name in tables if known[name] == max(known.values())]
    if not best:
        raise InputError(f"{path}: holds no table. Save the data as one table with a header.")
    if len(best) > 1 and known[best[0]]:
        raise InputError(
            f"{path}: holds several tables that could be the data ({listing(best)}). "
            "Put all rows in one table, or save each table as a file of its own."
        )
    refuse_too_large(path, *tables[best[0]].shape)
    return tables[best[0]]


def _workbook(path: Path, is_name: IsName) -> Tables:
    sheets = pd.read_excel(
        path, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
    )
    tables = {}
    for name, cells in sheets.items():
        if not cells.empty:
            cells = cells.apply(as_text)
            _, start = find_header(cells.head(HEADER_SEARCH_ROWS).to_numpy().tolist(), is_name)
            tables[name] = cells.iloc[start + 1 :].set_axis(list(cells.iloc[start]), axis=1)
    return tables


def r_objects(path: Path) -> Tables:
    """The data frames in an .rda or .rds file."""
    import rdata

    with warnings.catch_warnings(action="ignore"):  # about tibble classes, which do no harm
        found = (
            {"": rdata.read_rds(path)} if path.suffix.lower() == ".rds" else rdata.read_rda(path)
        )
    return {name: table for name, table in found.items() if isinstance(table, pd.DataFrame)}


def _parquet(path: Path, _: IsName) -> Tables:
    import pyarrow.parquet

    size = pyarrow.parquet.read_metadata(path)
    refuse_too_large(path, size.num_rows, size.num_columns)
    return {"": pd.read_parquet(path)}


def _json(path: Path, _: IsName) -> Tables:
    """A list of trials, as jsPsych saves it."""
    found = json.loads(path.read_bytes())
    trials = found.get("trials", found) if isinstance(found, dict) else found
    return {"": pd.DataFrame(trials, dtype=object)}


def _matlab(path: Path, _: IsName) -> Tables:
    """MemToolbox's layout: one variable for each column, alone or in a struct."""
    from scipy.io import loadmat

    found: dict[str, Any] = loadmat(path, simplify_cells=True)
    found = next((value for value in found.values() if isinstance(value, dict)), found)
    arrays = {name: np.asarray(value) for name, value in found.items() if name[:2] != "__"}
    length = max(len(array) for array in arrays.values() if array.ndim == 1)
    columns: dict[str, Any] = {}
    for name, array in arrays.items():
        if array.shape in ((), (length,)):
            single = {"n": "set_size", "distractors": "distractors_1"}.get(name, name)
            columns[single] = np.broadcast_to(array, length)
        elif array.ndim == 2 and length in array.shape:
            slots = array if array.shape[1] == length else array.T
            columns |= {f"{name}_{k}": slot for k, slot in enumerate(slots, 1)}
    return {"": pd.DataFrame(columns)}


READERS: dict[str, Callable[[Path, IsName], Tables]] = {
    ".xlsx": _workbook,
    ".xlsm": _workbook,
    ".parquet": _parquet,
    ".json": _json,
    ".mat": _matlab,
    **dict.fromkeys((".rda", ".rdata", ".rds"), lambda path, _: r_objects(path)),
}
