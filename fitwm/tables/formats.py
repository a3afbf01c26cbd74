"""One file of any supported format as its tables, with their headers as typed."""

import json
import re
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from fitwm.errors import InputError
from fitwm.limits import MAX_FILE_BYTES
from fitwm.tables.cells import plain
from fitwm.tables.delimited import IsName, decode, read_delimited
from fitwm.tables.levels import categorical_factors, labelled_factor
from fitwm.tables.matlab import is_person, read_matlab
from fitwm.tables.options import TableOptions
from fitwm.tables.sheet import Factor, refuse_too_large
from fitwm.tables.workbooks import read_workbook
from fitwm.wording import listing

Tables = dict[str, pd.DataFrame]

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".json", ".jsonl")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
UNSUPPORTED = (".numbers", ".psydat", ".edat2", ".edat3", ".zip", ".gz")
# The options that only some formats have a use for, and which those are.
FORMAT_OPTIONS = {
    "sheet": "workbooks, and MATLAB and R files with named tables",
    "header": "text tables and workbooks",
    "encoding": "text files",
}


class Contents(NamedTuple):
    """What one file holds.

    skipped  Why each of its other sheets or variables was not read.
    factors  What it declares about its columns, by their plain headers.
    takes    Which of `FORMAT_OPTIONS` mean something for it.
    alike    The tables are parts of one, so that there is nothing to choose.
    """

    tables: Tables
    skipped: Mapping[str, str] = {}
    factors: Mapping[str, Factor] = {}
    takes: tuple[str, ...] = ()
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
            sheets, hidden = read_workbook(path, is_name, options.header, options.sheet)
            contents = Contents(sheets, hidden, takes=("sheet", "header"))
        elif suffix in READERS:
            contents = READERS[suffix](path)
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
    text, encoding = decode(path, options.encoding, options.shared_with is not None)
    if text.startswith("*** Header Start ***"):
        raise InputError(
            f"{path}: this is E-Prime's raw log. Open its .edat file, and export it from "
            "E-DataAid as text or for Excel."
        )
    if path.suffix.lower() == ".json" or re.match(r'\s*(\[\s*)?\{\s*"', text[:200]):
        return Contents(_json(text), takes=("encoding",), encoding=encoding, alike=True)
    table = read_delimited(path, text, is_name, options.header)
    return Contents({"": table}, takes=("header", "encoding"), encoding=encoding)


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


def _r(path: Path) -> Contents:
    tables = r_objects(path)
    factors = {k: v for table in tables.values() for k, v in categorical_factors(table).items()}
    return Contents(tables, factors=factors, takes=() if "" in tables else ("sheet",))


def _matlab(path: Path) -> Contents:
    tables, skipped = read_matlab(path)
    return Contents(tables, skipped, takes=("sheet",), alike=all(map(is_person, tables)))


def _parquet(path: Path) -> Contents:
    import pyarrow.parquet

    size = pyarrow.parquet.read_metadata(path)
    refuse_too_large(path, size.num_rows, size.num_columns)
    table = pd.read_parquet(path)
    return Contents({"": table}, factors=categorical_factors(table))


def _statistics_package(path: Path) -> Contents:
    """Values as they are coded, with their labels beside them. Declared missing values are so."""
    import pyreadstat

    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    table, about = read(path)
    factors = {
        plain(header): factor
        for header, labels in about.variable_value_labels.items()
        if (factor := labelled_factor(table[header], labels, about.variable_measure[header]))
    }
    return Contents({"": table}, factors=factors)


READERS: dict[str, Callable[[Path], Contents]] = {
    ".parquet": _parquet,
    ".mat": _matlab,
    **dict.fromkeys((".sav", ".zsav", ".dta"), _statistics_package),
    **dict.fromkeys((".rda", ".rdata", ".rds"), _r),
}
SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES, *READERS)
