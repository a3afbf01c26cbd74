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

from fitwm.errors import InputError
from fitwm.results.analysis_file import to_toml
from fitwm.results.migration import migrated
from fitwm.results.results import FORMAT_VERSION, Results
from fitwm.tables.cells import guard_formulas, unguard_formulas
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Reading, Trials

RUN = "run.json"
REPORT = "report.html"
ANALYSIS = "analysis.toml"
CHECKED_TRIALS = "checked_trials.parquet"
CHECKED_SCORES = "checked_scores.parquet"
POSTERIORS, SAMPLES = "posteriors.parquet", "samples.parquet"
_TABLES = (
    *("fits", "profiles", "trials", "comparison", "wmc"),
    *("parameters", "population", "predictive"),
)
_MODEL_KEYS = {
    *("model", "label", "summary", "citation", "likelihood", "capacity", "ladder", "free"),
    *("log", "fixed", "vary", "shared", "effort", "folds", "seed"),
}
RESULT_FILES = (
    *(f"{name}.csv" for name in _TABLES),
    CHECKED_TRIALS,
    CHECKED_SCORES,
    POSTERIORS,
    SAMPLES,
    ANALYSIS,
    REPORT,
    RUN,
)


def checksum(content: bytes) -> str:
    """Blind to line endings, which git and file transfers change."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _numbers_or_text(table: pd.DataFrame) -> pd.DataFrame:
    table = table.infer_objects()
    return table.astype({c: str for c in table if not is_numeric_dtype(table[c])})


def guarded(table: pd.DataFrame) -> pd.DataFrame:
    """With text that a spreadsheet will not run as a formula."""
    table = table.copy(deep=False)
    for position, (_, cells) in enumerate(table.items()):
        if not is_numeric_dtype(cells):
            codes, text = pd.factorize(cells.astype("str"))
            if not (safe := guard_formulas(pd.Series(text))).equals(pd.Series(text)):
                table.isetitem(position, safe.array.take(codes, allow_fill=True))
    return table.set_axis(guard_formulas(pd.Series(table.columns, dtype="str")).tolist(), axis=1)


def to_csv(table: pd.DataFrame) -> bytes:
    """Arrow writes numbers several times faster than pandas does."""
    content = io.BytesIO()
    arrow_csv.write_csv(
        pa.Table.from_pandas(guarded(_numbers_or_text(table)), preserve_index=False), content
    )
    return content.getvalue()


def to_files(results: Results, extra: Mapping[str, pd.DataFrame]) -> dict[str, bytes]:
    """Every file but the report, with run.json last: it vouches for the others."""
    tables = {f"{name}.csv": getattr(results, name) for name in _TABLES} | dict(extra)
    tables |= {CHECKED_TRIALS: results.data.table, CHECKED_SCORES: results.data.scores}
    tables |= {POSTERIORS: results.posteriors, SAMPLES: results.samples}
    files, index = {}, {}
    for name, table in tables.items():
        if table is None:
            continue
        table = table if name in (POSTERIORS, SAMPLES) else _numbers_or_text(table)
        if name.endswith(".csv"):
            files[name] = to_csv(table)
            index[name] = {"types": table.dtypes.astype(str).to_dict(), "guarded": True}
        else:
            files[name], index[name] = table.to_parquet(index=False), {}
        index[name]["sha256"] = checksum(files[name])
    if "options" in results.run:
        files[ANALYSIS] = to_toml(results.run["options"]).encode()
        index[ANALYSIS] = {"sha256": checksum(files[ANALYSIS])}
    run = json.dumps(results.run | {"files": index}, indent=1, ensure_ascii=False)
    return files | {RUN: run.encode()}


def read_run(folder: Path) -> dict[str, Any] | None:
    """What run.json holds; None if it is absent, damaged or another program's."""
    try:
        run = json.loads((folder / RUN).read_bytes())
        is_newer = run["format_version"] > FORMAT_VERSION
        written_by = run["versions"]["fitwm"]
    except OSError, ValueError, KeyError, TypeError:
        return None
    if is_newer:
        raise InputError(
            f"{folder} was written by fitwm {written_by} in format {run['format_version']}, and "
            f"this version reads format {FORMAT_VERSION}. Upgrade fitwm."
        )
    return run if _is_whole(run) else None


def _is_whole(run: Mapping[str, Any]) -> bool:
    try:
        Reading(**run["reading"])
        return (
            run["task"] in TASKS
            and isinstance(run["by"], list)
            and isinstance(run["seed"], int)
            and all(set(model) >= _MODEL_KEYS for model in run["models"].values())
            and all({"key", "units"} <= set(run["stored"][label]) for label in run["models"])
            and set(run["stored"]) == set(run["models"])
            and {CHECKED_TRIALS, "fits.csv", "profiles.csv", "trials.csv"} <= set(run["files"])
            and all("sha256" in entry for entry in run["files"].values())
            and all("types" in run["files"][name] for name in run["files"] if name.endswith(".csv"))
        )
    except KeyError, TypeError, AttributeError:
        return False


def read_table(folder: Path, run: Mapping[str, Any], name: str) -> pd.DataFrame | None:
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
        read_options=arrow_csv.ReadOptions(column_names=list(types), skip_rows_after_names=1),
        parse_options=arrow_csv.ParseOptions(newlines_in_values=True),
        convert_options=arrow_csv.ConvertOptions(
            column_types=known,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    frame = table.to_pandas().astype(types)
    text = frame.select_dtypes("str") if entry.get("guarded") else {}
    return frame.assign(**{name: unguard_formulas(frame[name]) for name in text})


def load(folder: str | PathLike[str]) -> Results:
    """Read a result folder back, with the numbers and names that `fit` returned."""
    folder = Path(folder).expanduser()
    run = read_run(folder)
    if run is None:
        raise InputError(
            f"{folder} is not a result folder: it has no whole {RUN}. Give the --out folder "
            "of a `fitwm fit`; if that fit was interrupted, run it again to finish it."
        )
    tables: dict[str, Any] = {name: read_table(folder, run, f"{name}.csv") for name in _TABLES}
    tables |= {Path(name).stem: read_table(folder, run, name) for name in (POSTERIORS, SAMPLES)}
    reading = Reading(**{name: _as_tuples(value) for name, value in run["reading"].items()})
    checked, scores = (read_table(folder, run, name) for name in (CHECKED_TRIALS, CHECKED_SCORES))
    del run["files"]
    return migrated(Results(**tables, data=Trials(run["task"], checked, reading, scores), run=run))


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
