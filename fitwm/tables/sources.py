"""A file, a folder, a glob or a DataFrame as one sheet, with an account of every part."""

import glob
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.tables.cells import SPACES, as_text, distinct, is_numeric, unguard_formulas
from fitwm.tables.columns import plain, positions_of
from fitwm.tables.delimited import IsName
from fitwm.tables.formats import SUFFIXES, read_file
from fitwm.tables.options import TableOptions
from fitwm.tables.sheet import Part, Sheet, refuse_too_large
from fitwm.wording import listing, option

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame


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
        refuse_too_large("DataFrame", *source.shape)
        sheet = Sheet(_tidy(source), "DataFrame", options)
    elif isinstance(source, str) and not source:
        raise InputError("The path of the data is empty.")
    elif isinstance(source, str | os.PathLike):
        sheet = Sheet(pd.DataFrame(), os.fspath(source), options)
        _read_files(sheet, wanted)
    else:
        raise InputError(f"Data must be a path or a pandas DataFrame, not {type(source).__name__}.")
    if sheet.frame.empty:
        raise InputError(f"{sheet.source}: there are no rows of data below a header.")
    sheet.frame.index = pd.RangeIndex(1, len(sheet.frame) + 1)
    for name, value in options.constant.items():
        if positions_of(name, list(sheet.frame.columns)):
            sheet.refuse(f"--constant {name}={value}: there is such a column already.")
        else:
            sheet.frame[name] = pd.Categorical.from_codes(np.zeros(len(sheet.frame), int), [value])
    sheet.raise_problems()
    return sheet


def _read_files(sheet: Sheet, wanted: Wanted) -> None:
    tables: list[_Table] = []
    skipped, encodings = list[Part](), {}
    for path in _find_files(sheet.source, skipped):
        try:
            found, encodings[path], alike = read_file(path, wanted.is_name, sheet.options)
            found = {name: _tidy(frame, from_file=True) for name, frame in found.items()}
            chosen = list(found) if alike else _choose(path, found, wanted, sheet.options.sheet)
        except InputError as error:
            sheet.problems += error.problems
            continue
        tables += [_Table(path, name * (len(found) > 1), found[name]) for name in chosen]
        why = "not the chosen sheet" if sheet.options.sheet else "not a table of these data"
        others = [name for name in found if name not in chosen]
        skipped += [Part(f"{path.name} [{name}]", len(found[name]), why) for name in others]
        refuse_too_large(sheet.source, sum(len(table.frame) for table in tables))
    sheet.raise_problems()
    tables = _without_false_starts(tables, wanted, skipped)
    sheet.parts = [*(Part(_name(table), len(table.frame)) for table in tables), *skipped]
    if unusual := sorted(set(encodings.values()) - {"", "utf-8"}):
        sheet.notes.append(f"The text was read as {listing(unusual)}.")
    sheet.frame = _join(sheet, tables, wanted.is_name) if len(tables) > 1 else tables[0].frame
    sheet.origins = [_origin(table, tables) for table in tables]


def _name(table: _Table) -> str:
    return f"{table.path.name} [{table.inner}]" if table.inner else table.path.name


def _origin(table: _Table, tables: list[_Table]) -> str:
    """The shortest name that tells a table from the others: its sheet, its file, or both."""
    paths = list(dict.fromkeys(other.path for other in tables))
    file = table.path.stem
    if len({path.stem for path in paths}) < len(paths):
        root = os.path.commonpath([path.absolute() for path in paths])
        file = table.path.absolute().relative_to(root).as_posix()
    if sum(other.path == table.path for other in tables) == 1:
        return file
    return table.inner if len(paths) == 1 else f"{file}/{table.inner}"


def _find_files(source: str, skipped: list[Part]) -> list[Path]:
    """A folder's or a glob's tables in natural order, so that session2 precedes session10."""
    where = str(Path(source).expanduser())
    if os.path.isfile(where):  # noqa: PTH113 (never raises)
        return [Path(where)]
    folder = os.path.isdir(where)  # noqa: PTH112 (never raises)
    found = glob.glob(f"{glob.escape(where)}/*" if folder else where, recursive=True)  # noqa: PTH207
    paths = []
    for path in map(Path, sorted(found, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), p))):
        is_note = path.stem.lower() in ("readme", "license", "licence")
        if not path.is_file():
            skipped += [Part(f"{path.name}/", 0, "a folder; read it with a glob")] * folder
        elif path.name[:2] == "~$" or (folder and (is_note or path.suffix.lower() not in SUFFIXES)):
            skipped.append(Part(path.name, 0, "not a data file"))
        else:
            paths.append(path)
    if not paths:
        raise InputError(
            f"{source}: the folder holds no data files."
            if folder
            else f"{source}: no such file, folder or named data set (see `fitwm datasets`)."
        )
    return paths


def _choose(
    path: Path, found: dict[str, pd.DataFrame], wanted: Wanted, stated: str | None
) -> list[str]:
    """The stated table of a file, or else the only one that could be the data."""
    names = list(found)
    if not names:
        raise InputError(f"{path}: holds no table. Save the data as one table with a header.")
    if names == [""]:
        return names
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
