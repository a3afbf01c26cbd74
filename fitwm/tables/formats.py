"""One file of any supported format as its tables, with their headers as typed."""

import json
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from fitwm.errors import InputError
from fitwm.limits import MAX_FILE_BYTES
from fitwm.tables.delimited import IsName, decode, read_delimited
from fitwm.tables.matlab import read_matlab
from fitwm.tables.options import TableOptions
from fitwm.tables.sheet import refuse_too_large
from fitwm.tables.workbooks import read_workbook
from fitwm.wording import listing

Tables = dict[str, pd.DataFrame]

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".json", ".jsonl")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
UNSUPPORTED = (".numbers", ".psydat", ".edat2", ".edat3", ".zip", ".gz")


class Contents(NamedTuple):
    """`alike` says that the tables are parts of one, so that there is nothing to choose."""

    tables: Tables
    encoding: str = ""
    alike: bool = False


def read_file(path: Path, is_name: IsName, options: TableOptions) -> Contents:
    suffix = path.suffix.lower()
    if suffix in UNSUPPORTED:
        raise InputError(f"{path}: {suffix} files are not read. Save the table as .csv or .xlsx.")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES:,} bytes.")
        if suffix in WORKBOOK_SUFFIXES:
            contents = Contents(read_workbook(path, is_name, options.header))
        elif suffix in READERS:
            contents = Contents(READERS[suffix](path))
        else:
            contents = _text(path, is_name, options)
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(
            f"{path}: cannot be read as a {suffix or 'text'} table ({listing([error])}). "
            "Check that it is complete and readable, or save it again."
        ) from error
    for table in contents.tables.values():
        refuse_too_large(path, *table.shape)
    return contents


def _text(path: Path, is_name: IsName, options: TableOptions) -> Contents:
    text, encoding = decode(path, options.encoding)
    if text.startswith("*** Header Start ***"):
        raise InputError(
            f"{path}: this is E-Prime's raw log. Open its .edat file, and export it from "
            "E-DataAid as text or for Excel."
        )
    if path.suffix.lower() == ".json" or re.match(r'\s*(\[\s*)?\{\s*"', text[:200]):
        return Contents(_json(text), encoding, alike=True)
    return Contents({"": read_delimited(path, text, is_name, options.header)}, encoding)


def _json(text: str) -> Tables:
    """A list of trials as jsPsych saves it, several in a row as JATOS does, or a trial a line."""
    found, at, decoder, space = [], 0, json.JSONDecoder(), re.compile(r"\s*")
    while (at := space.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        value, at = decoder.raw_decode(text, at)
        found.append(value.get("trials", value) if isinstance(value, dict) else value)
    if len(found) == 1:
        return {"": pd.DataFrame(found[0], dtype=object)}
    if all(isinstance(value, dict) for value in found):
        return {"": pd.DataFrame(found, dtype=object)}
    return {
        f"result {k}": pd.DataFrame(value if isinstance(value, list) else [value], dtype=object)
        for k, value in enumerate(found, 1)
    }


def r_objects(path: Path) -> Tables:
    """The data frames in an .rda or .rds file."""
    import rdata

    with warnings.catch_warnings(action="ignore"):  # about tibble classes, which do no harm
        found = rdata.read_rds(path) if path.suffix.lower() == ".rds" else rdata.read_rda(path)
    objects = found if isinstance(found, dict) else {"": found}
    return {str(name): table for name, table in objects.items() if isinstance(table, pd.DataFrame)}


def r_table(path: Path) -> pd.DataFrame:
    """The only data frame in an R file."""
    (table,) = r_objects(path).values()
    return table.rename(columns=str).reset_index(drop=True)


def _parquet(path: Path) -> Tables:
    import pyarrow.parquet

    size = pyarrow.parquet.read_metadata(path)
    refuse_too_large(path, size.num_rows, size.num_columns)
    return {"": pd.read_parquet(path)}


def _statistics_package(path: Path) -> Tables:
    """Values as they are coded, not their labels. Declared missing values are missing."""
    import pyreadstat

    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    return {"": read(path)[0]}


READERS: dict[str, Callable[[Path], Tables]] = {
    ".parquet": _parquet,
    ".mat": read_matlab,
    **dict.fromkeys((".sav", ".zsav", ".dta"), _statistics_package),
    **dict.fromkeys((".rda", ".rdata", ".rds"), r_objects),
}
SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES, *READERS)
