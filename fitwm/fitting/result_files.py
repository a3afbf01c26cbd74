"""The files of a result folder: `Results` to bytes, and back. See docs/results.md."""

import hashlib
import io
import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pandas.api.types import is_numeric_dtype
from pyarrow import csv as arrow_csv

from fitwm.data.trials import Reading, Trials
from fitwm.errors import InputError
from fitwm.fitting.results import FORMAT_VERSION, Results

RUN = "run.json"
REPORT = "report.html"
CHECKED_TRIALS = "checked_trials.parquet"
CHECKED_SCORES = "checked_scores.parquet"
_TABLES = ("fits", "profiles", "trials", "comparison", "wmc")
RESULT_FILES = (*(f"{name}.csv" for name in _TABLES), CHECKED_TRIALS, CHECKED_SCORES, REPORT, RUN)


def checksum(content: bytes) -> str:
    """Blind to line endings, which git and file transfers change."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _numbers_or_text(table: pd.DataFrame) -> pd.DataFrame:
    table = table.infer_objects()
    return table.astype({c: str for c in table if not is_numeric_dtype(table[c])})


def to_csv(table: pd.DataFrame) -> bytes:
    """Arrow writes numbers several times faster than pandas does."""
    content = io.BytesIO()
    arrow_csv.write_csv(
        pa.Table.from_pandas(_numbers_or_text(table), preserve_index=False), content
    )
    return content.getvalue()


def to_files(results: Results, extra: Mapping[str, pd.DataFrame]) -> dict[str, bytes]:
    """Every file but the report, with run.json last: it vouches for the others."""
    tables = {f"{name}.csv": getattr(results, name) for name in _TABLES} | dict(extra)
    tables |= {CHECKED_TRIALS: results.data.table, CHECKED_SCORES: results.data.scores}
    files, index = {}, {}
    for name, table in tables.items():
        if table is None:
            continue
        table = _numbers_or_text(table)
        if name.endswith(".csv"):
            files[name] = to_csv(table)
            index[name] = {"types": table.dtypes.astype(str).to_dict()}
        else:
            files[name], index[name] = table.to_parquet(index=False), {}
        index[name]["sha256"] = checksum(files[name])
    run = json.dumps(results.run | {"files": index}, indent=1, ensure_ascii=False)
    return files | {RUN: run.encode()}


def read_run(folder: Path) -> dict[str, Any] | None:
    """What run.json holds; None if it is absent, damaged or another program's."""
    try:
        run = json.loads((folder / RUN).read_bytes())
        is_newer = run["format_version"] > FORMAT_VERSION
        written_by = run["versions"]["fitwm"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    if is_newer:
        raise InputError(
            f"{folder} was written by fitwm {written_by} in format {run['format_version']}, and "
            f"this version reads format {FORMAT_VERSION}. Upgrade fitwm."
        )
    return run


def read_file(folder: Path, run: Mapping[str, Any], name: str) -> pd.DataFrame | None:
    """One table, exactly as it was written; None if this run has no such table."""
    if name not in run["files"]:
        return None
    path, entry = folder / name, run["files"][name]
    content = path.read_bytes() if path.is_file() else b""
    if checksum(content) != entry["sha256"]:
        raise InputError(
            f"{path} is missing, damaged or edited (spreadsheets change names and round numbers). "
            "Run the same `fitwm fit` again: it rewrites the tables from the finished fits."
        )
    if name.endswith(".parquet"):
        return pd.read_parquet(io.BytesIO(content))
    types = entry["types"]
    known = {column: kind for column, kind in types.items() if kind in ("str", "float64")}
    table = arrow_csv.read_csv(
        io.BytesIO(content),
        parse_options=arrow_csv.ParseOptions(newlines_in_values=True),
        convert_options=arrow_csv.ConvertOptions(
            column_types=known,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return table.to_pandas().astype(types)


def load(folder: str | PathLike[str]) -> Results:
    """Read a result folder back, with the numbers and names that `fit` returned."""
    folder = Path(folder).expanduser()
    run = read_run(folder)
    if run is None:
        raise InputError(
            f"{folder} is not a result folder: it has no readable {RUN}. Give the --out folder "
            "of a `fitwm fit`; if that fit was interrupted, run it again to finish it."
        )
    tables: dict[str, Any] = {name: read_file(folder, run, f"{name}.csv") for name in _TABLES}
    reading = Reading(**{name: _as_tuples(value) for name, value in run["reading"].items()})
    checked, scores = (read_file(folder, run, name) for name in (CHECKED_TRIALS, CHECKED_SCORES))
    del run["files"]
    return Results(**tables, data=Trials(run["task"], checked, reading, scores), run=run)


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
