"""A file, a folder, a glob or a DataFrame as one sheet, with an account of every part."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.tables.cells import (
    SPACES,
    as_labels,
    as_text,
    distinct,
    is_numeric,
    parse_numbers,
    plain,
    unguard_formulas,
)
from fitwm.tables.columns import positions_of
from fitwm.tables.delimited import IsName
from fitwm.tables.files import find_files, values_in_name
from fitwm.tables.formats import FORMAT_OPTIONS, Contents, read_file
from fitwm.tables.levels import categorical_factors
from fitwm.tables.options import TableOptions, flag_of
from fitwm.tables.sheet import Factor, Part, Sheet, refuse_too_large
from fitwm.wording import listing, option

type Source = str | os.PathLike[str] | pd.DataFrame


class Wanted(NamedTuple):
    """What the caller is looking for: which headers it knows, and which sets of them will do."""

    is_name: IsName
    suffices: Callable[[Sequence[str]], bool]


class _Table(NamedTuple):
    path: Path
    inner: str  # its name within the file, if the file has several
    frame: pd.DataFrame


def load_sheet(source: Source, wanted: Wanted, options: TableOptions) -> Sheet:
    if isinstance(source, pd.DataFrame):
        return sheet_of(source, "DataFrame", options)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Data must be a path or a pandas DataFrame, not {type(source).__name__}.")
    if not os.fspath(source):
        raise InputError("The path of the data is empty.")
    sheet = Sheet(pd.DataFrame(), os.fspath(source), options)
    _read_files(sheet, wanted)
    return _finished(sheet)


def sheet_of(frame: pd.DataFrame, name: str, options: TableOptions) -> Sheet:
    """A table that is in memory already."""
    refuse_too_large(name, *frame.shape)
    sheet = Sheet(_tidy(frame), name, options, factors=categorical_factors(frame))
    _refuse_idle_options(sheet, taken=set())
    if options.file_name:
        sheet.refuse("--file-name applies only to your own files. Leave it out.")
    return _finished(sheet)


def _finished(sheet: Sheet) -> Sheet:
    if sheet.frame.empty:
        raise InputError(f"{sheet.source}: there are no rows of data below a header.")
    sheet.frame.index = pd.RangeIndex(1, len(sheet.frame) + 1)
    for name, value in sheet.options.constant.items():
        if positions_of(name, list(sheet.frame.columns)):
            sheet.refuse(f"--constant {name}={value}: there is such a column already.")
        else:
            sheet.frame[name] = pd.Categorical.from_codes(np.zeros(len(sheet.frame), int), [value])
    sheet.raise_problems()
    return sheet


def _refuse_idle_options(sheet: Sheet, taken: set[str]) -> None:
    if sheet.options.shared_with is not None:
        taken = {*taken, "encoding"}
    for name in sheet.options.given:
        if name in FORMAT_OPTIONS and name not in taken:
            sheet.refuse(f"{flag_of(name)} applies only to {FORMAT_OPTIONS[name]}. Leave it out.")


def _read_files(sheet: Sheet, wanted: Wanted) -> None:
    paths, skipped = find_files(sheet.source)
    tables, files = list[_Table](), list[Contents]()
    for path in paths:
        try:
            contents = read_file(path, wanted.is_name, sheet.options)
            tables += _chosen_tables(path, contents, wanted, sheet.options.sheet, skipped)
        except InputError as error:
            sheet.problems += error.problems
            continue
        files.append(contents._replace(tables={}))
        _declare(sheet, path, contents.factors)
        refuse_too_large(sheet.source, sum(len(table.frame) for table in tables))
    sheet.raise_problems()
    _refuse_idle_options(sheet, {name for contents in files for name in contents.takes})
    tables = _without_false_starts(tables, wanted, skipped)
    for table in tables:
        if not wanted.suffices(list(table.frame)) and _lacks_header(table.frame):
            raise InputError(
                f"{table.path}: there seems to be no header, as the first row holds values "
                f"({listing(table.frame.columns, 8)}). Name the columns with --header A,B,C."
            )
    sheet.parts = [*(Part(_name(table), len(table.frame)) for table in tables), *skipped]
    if unusual := sorted({contents.encoding for contents in files} - {"", "utf-8"}):
        sheet.notes.append(f"The text was read as {listing(unusual)}.")
    sheet.frame = _join(sheet, tables, wanted.is_name) if len(tables) > 1 else tables[0].frame
    sheet.origins = _origins(tables)
    if sheet.options.file_name:
        _add_file_names(sheet, tables, sheet.options.file_name)


def _chosen_tables(
    path: Path, contents: Contents, wanted: Wanted, stated: str | None, skipped: list[Part]
) -> list[_Table]:
    """The tables of one file that hold the data. The others are added to `skipped`."""
    found = {name: _tidy(frame, from_file=True) for name, frame in contents.tables.items()}
    if not found:
        reasons = "".join(f" `{name}` is {why}." for name, why in contents.skipped.items())
        raise InputError(
            f"{path}: holds no table.{reasons or ' Save the data as one table with a header.'}"
        )
    if "sheet" not in contents.takes:
        chosen = list(found)
    else:
        chosen = _choose(path, found, wanted, stated or ("all" if contents.alike else None))
    why = "not the chosen sheet" if stated else "not a table of these data"
    skipped += [Part(f"{path.name} [{n}]", len(found[n]), why) for n in found if n not in chosen]
    skipped += [Part(f"{path.name} [{n}]", 0, reason) for n, reason in contents.skipped.items()]
    return [_Table(path, name if len(found) > 1 else "", found[name]) for name in chosen]


def _declare(sheet: Sheet, path: Path, factors: Mapping[str, Factor]) -> None:
    for header, factor in factors.items():
        earlier = sheet.factors.get(header, factor).labels
        if any(earlier.get(code, label) != label for code, label in factor.labels.items()):
            sheet.refuse(f"{path.name} labels the codes of `{header}` unlike the files before it.")
        sheet.factors[header] = factor._replace(labels={**earlier, **factor.labels})


def _lacks_header(frame: pd.DataFrame) -> bool:
    """Whether half of the headers are numbers, or stand again in their own columns."""
    headers = pd.Series(frame.columns, dtype="str")
    recurs = [(as_text(cells.head(200)) == header).any() for header, cells in frame.items()]
    return len(headers) > 1 and np.mean(~np.isnan(parse_numbers(headers)[0]) | recurs) >= 0.5


def _add_file_names(sheet: Sheet, tables: list[_Table], pattern: str) -> None:
    values = pd.DataFrame([values_in_name(table.path, pattern) for table in tables], dtype="str")
    rows = np.repeat(np.arange(len(tables)), [len(table.frame) for table in tables])
    for position, name in enumerate(sheet.options.file_name_fields):
        column = values[position].iloc[rows].set_axis(sheet.frame.index)
        if not (found := positions_of(name, list(sheet.frame.columns))):
            sheet.frame[name] = column.astype("category")
        elif (as_labels(as_text(sheet.frame.iloc[:, found[0]])) != as_labels(column)).any():
            sheet.refuse(
                f"--file-name: the files have a column `{name}` already, with other values. "
                "Write * in its place, or give it another name and map that with --column."
            )


def _name(table: _Table) -> str:
    return f"{table.path.name} [{table.inner}]" if table.inner else table.path.name


def _origins(tables: list[_Table]) -> list[str]:
    """The shortest name that tells each table from the others: its sheet, its file, or both."""
    counts = Counter(table.path for table in tables)
    files = {path: path.stem for path in counts}
    if len(set(files.values())) < len(files):
        root = os.path.commonpath([path.absolute() for path in files])
        files = {path: path.absolute().relative_to(root).as_posix() for path in files}

    def origin(table: _Table) -> str:
        if counts[table.path] == 1:
            return files[table.path]
        return table.inner if len(files) == 1 else f"{files[table.path]}/{table.inner}"

    return [origin(table) for table in tables]


def _choose(
    path: Path, found: dict[str, pd.DataFrame], wanted: Wanted, stated: str | None
) -> list[str]:
    """The stated table of a file, or else the only one that could be the data."""
    names = list(found)
    if stated and (positions := positions_of(stated, names)):
        return [names[positions[0]]]
    if stated not in (None, "all"):
        raise InputError(f"{path}: there is no sheet `{stated}`. It has: {listing(names, 40)}.")
    headers = {name: set(map(plain, found[name].columns)) for name in names}
    sure = [name for name in names if wanted.suffices(list(found[name].columns))]
    sure = sure or [max(names, key=lambda name: sum(map(wanted.is_name, found[name].columns)))]
    # A sheet that shares most of its headers with the data is data with a mistake in it.
    shared = headers[sure[0]]
    likely = [n for n in names if n in sure or len(headers[n] & shared) > len(shared) / 2]
    likely = [name for name in likely if len(found[name])] or sure
    if len(likely) > 1 and not stated:
        raise InputError(
            f"{path}: holds several tables that could be the data ({listing(likely, 12)}). Join "
            f"them with --sheet all, or choose one, as in {option('--sheet', likely[0])}."
        )
    return likely


def _without_false_starts(
    tables: list[_Table], wanted: Wanted, skipped: list[Part]
) -> list[_Table]:
    """A short file without the needed columns was abandoned. A long one is refused later."""
    sizes = [len(t.frame) for t in tables if len(t.frame) and wanted.suffices(list(t.frame))]
    kept = []
    for table in tables:
        lacking = table.frame.empty or not wanted.suffices(list(table.frame))
        if sizes and lacking and len(table.frame) < np.median(sizes) / 2:
            skipped.append(Part(_name(table), len(table.frame), "holds no trials"))
        else:
            kept.append(table)
    return kept


def _tidy(frame: pd.DataFrame, from_file: bool = False) -> pd.DataFrame:
    """Text headers, without blank rows, repeated header rows and empty unnamed columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    headers = [" ".join(str(header).strip(SPACES).split()) for header in frame.columns]
    blank, repeated = np.ones((2, len(frame)), dtype=bool)
    columns, names = [], []
    for position, header in enumerate(headers):
        cells = frame.iloc[:, position].array
        if is_numeric(cells):
            empty, repeated = np.asarray(pd.isna(cells)), np.zeros_like(repeated)
        else:
            codes, text = distinct(pd.Series(cells))
            merged, text = pd.factorize(unguard_formulas(text) if from_file else text)
            cells = pd.Categorical.from_codes(merged[codes], text, validate=False)
            empty, repeated = cells == "", repeated & (cells == header)
        blank &= empty
        if header or not empty.all():
            columns.append(cells)
            names.append(header or f"column_{position + 1}")
    tidy = pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(names, axis=1)
    return tidy[~(blank | repeated)] if len(names) and (blank | repeated).any() else tidy


def _join(sheet: Sheet, tables: list[_Table], is_name: IsName) -> pd.DataFrame:
    """Stack tables whose headers may differ in order and spelling."""
    spelling: dict[str, str] = {}
    frames, seen = [], dict[bytes, _Table]()
    for table in tables:
        frame = table.frame
        headers = [spelling.setdefault(plain(header), header) for header in frame.columns]
        if twice := {header for header in headers if headers.count(header) > 1}:
            sheet.refuse(f"{_name(table)} has a duplicate column {listing(twice)}. Rename one.")
        frames.append(frame.set_axis(headers, axis=1))
        if len(frame) and not twice:
            content = pd.util.hash_pandas_object(frame.apply(as_text), index=False)
            if (twin := seen.setdefault(content.to_numpy().tobytes(), table)) is not table:
                copy = f"{_name(table)} is a copy of {_name(twin)}. Remove one of them."
                sheet.refuse(copy, "duplicates")
    # Tables may differ in their number of slots or features, but not in other known columns.
    for header in spelling.values():
        lacking = [_name(t) for t, f in zip(tables, frames, strict=True) if header not in f]
        if lacking and is_name(header) and not re.search(r"\d$|^feature", plain(header)):
            sheet.refuse(
                f"column `{header}` is in some tables but not in {listing(lacking)}. Give them "
                "all the same columns, or choose the trials with a glob or --sheet."
            )
    sheet.raise_problems()
    if any(table.inner for table in tables) and "sheet" not in spelling:
        frames = [f.assign(sheet=t.inner) for t, f in zip(tables, frames, strict=True)]
    mixed = [
        frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str")) for frame in frames
    ]
    return _tidy(pd.concat(mixed, ignore_index=True))
