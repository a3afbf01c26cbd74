"""A file, a folder, a glob or a DataFrame as one sheet."""

import glob
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from fitwm.data.cells import SPACES, as_text, is_numeric
from fitwm.data.columns import Kind, header_test, plain, standard_name
from fitwm.data.delimited import IsName
from fitwm.data.formats import READERS, TEXT_SUFFIXES, read_file
from fitwm.data.sheet import Sheet, listing, refuse_too_large
from fitwm.errors import InputError

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
Codes = str | float | Iterable[str | float] | None


def load_sheet(
    source: Source,
    kinds: tuple[Kind, ...],
    mapping: Mapping[str, str],
    missing: Codes,
    encoding: str | None,
) -> Sheet:
    if isinstance(source, pd.DataFrame):
        refuse_too_large("DataFrame", *source.shape)
        sheet = Sheet(_tidy(source), "DataFrame")
    elif isinstance(source, str) and not source:
        raise InputError("The path of the data is empty.")
    elif isinstance(source, str | os.PathLike):
        sheet = _read_files(os.fspath(source), kinds, mapping, encoding)
    else:
        raise InputError(f"Data must be a path or a pandas DataFrame, not {type(source).__name__}.")
    if sheet.frame.empty:
        raise InputError(f"{sheet.source}: there are no rows of data below a header.")
    codes = [missing] if np.isscalar(missing) else missing if isinstance(missing, Iterable) else []
    sheet.missing = list(as_text(pd.Series(list(codes), dtype=object)))
    sheet.frame.index = pd.RangeIndex(1, len(sheet.frame) + 1)
    return sheet


def _read_files(
    source: str, kinds: tuple[Kind, ...], mapping: Mapping[str, str], encoding: str | None
) -> Sheet:
    alone = os.path.isfile(Path(source).expanduser())  # noqa: PTH113 (never raises)
    paths = [Path(source).expanduser()] if alone else _find_files(source)
    is_name = header_test(mapping, *kinds)
    frames: dict[Path, pd.DataFrame] = {}
    problems: list[str] = []
    starts = [1]
    for path in paths:
        try:
            frames[path] = _tidy(read_file(path, is_name, encoding))
        except InputError as error:
            problems += error.problems
            continue
        starts.append(starts[-1] + len(frames[path]))
        refuse_too_large(source, starts[-1] - 1)
    if problems:
        raise InputError(*problems)
    sheet = Sheet(frames[paths[0]], source)
    if not alone or paths[0].suffix.lower() == ".mat":
        _name_people_after_files(sheet, frames, mapping)
    if not alone:
        sheet.files = [(path.name, start) for path, start in zip(paths, starts, strict=False)]
        sheet.notes.append(f"{len(paths):,} files: {listing(path.name for path in paths)}.")
        sheet.frame = _join(sheet, frames, is_name)
    return sheet


def _find_files(source: str) -> list[Path]:
    """A folder's or a glob's tables in natural order, so that session2 precedes session10."""
    where = str(Path(source).expanduser())
    folder = os.path.isdir(where)  # noqa: PTH112 (never raises)
    pattern = f"{glob.escape(where)}/*" if folder else where
    paths = [
        path
        for path in map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207 (may be absolute)
        if path.is_file()
        and not path.name.startswith("~$")  # Excel's lock file
        and (not folder or path.suffix.lower() in (*TEXT_SUFFIXES, *READERS))
        and not (folder and path.stem.lower() in ("readme", "license", "licence"))
    ]
    if not paths:
        raise InputError(
            f"{source}: the folder holds no data files."
            if folder
            else f"{source}: no such file, folder or named data set (see `fitwm datasets`)."
        )
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def _tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """Text headers, without blank rows, repeated header rows and empty unnamed columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    headers = [" ".join(str(header).strip(SPACES).split()) for header in frame.columns]
    blank, repeated = np.ones((2, len(frame)), dtype=bool)
    keep = []
    for position, header in enumerate(headers):
        cells = frame.iloc[:, position]
        if header and not blank.any() and not repeated.any():
            keep.append(position)
            continue
        text = None if is_numeric(cells) else as_text(cells)
        empty = (cells.isna() if text is None else text == "").to_numpy()
        blank &= empty
        repeated &= False if text is None else (text == header).to_numpy()
        keep += [position] * bool(header or not empty.all())
    names = [headers[position] or f"column_{position + 1}" for position in keep]
    return frame.iloc[:, keep].set_axis(names, axis=1)[~(blank | repeated)]


def _name_people_after_files(
    sheet: Sheet, frames: dict[Path, pd.DataFrame], mapping: Mapping[str, str]
) -> None:
    headers = [*mapping, *(header for frame in frames.values() for header in frame.columns)]
    if any(standard_name(header, "scores") for header in dict.fromkeys(headers)):
        return
    distinct = len({path.stem for path in frames}) == len(frames)
    root = os.path.commonpath([path.absolute() for path in frames])
    for path, frame in frames.items():
        name = path.stem if distinct else path.absolute().relative_to(root).as_posix()
        frame.insert(0, "participant", name)
    sheet.notes.append("There is no participant column, so each file is one participant.")


def _join(sheet: Sheet, frames: dict[Path, pd.DataFrame], is_name: IsName) -> pd.DataFrame:
    """Stack files whose headers may differ in order and spelling."""
    spelling: dict[str, str] = {}
    parts: dict[Path, pd.DataFrame] = {}
    seen: dict[bytes, Path] = {}
    for path, frame in frames.items():
        headers = [spelling.setdefault(plain(header), header) for header in frame.columns]
        if twice := {header for header in headers if headers.count(header) > 1}:
            sheet.refuse(f"{path.name} has a duplicate column {listing(twice)}. Rename one.")
        elif not frame.empty:
            parts[path] = frame.set_axis(headers, axis=1)
            content = pd.util.hash_pandas_object(frame.apply(as_text), index=False)
            if (twin := seen.setdefault(content.to_numpy().tobytes(), path)) != path:
                sheet.refuse(f"{path.name} is a copy of {twin.name}. Remove one of them.")
    # Files may differ in their number of slots or features, but not in other known columns.
    needed = [
        h for h in spelling.values() if is_name(h) and not re.search(r"\d$|^feature", plain(h))
    ]
    for header in needed:
        if lacking := [path.name for path, part in parts.items() if header not in part]:
            sheet.refuse(
                f"column `{header}` is in some files but not in {listing(lacking)}. "
                "Give all files the same columns, or choose the trial files with a glob."
            )
    sheet.raise_problems()
    return pd.concat(parts.values()) if parts else pd.DataFrame()
