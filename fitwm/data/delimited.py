"""Text tables: find the separator and the header, and read every cell as text."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fitwm.data.sheet import listing
from fitwm.errors import InputError

IsName = Callable[[str], bool]

SEPARATORS = ",;\t| "
HEADER_SEARCH_ROWS = 40


def find_header(rows: Sequence[Sequence[str]], is_name: IsName) -> tuple[tuple[int, ...], int]:
    """The row that names the most known columns, and a rank to compare separators by."""
    widths = [len(row) for row in rows if any(row)] or [0]
    usual = mode(reversed(widths))
    ranks = [
        (
            sum(is_name(cell) for cell in row if len(cell) < 80) * (len(row) > 1),
            len(row) > 1 and abs(len(row) - usual) <= 1,
            any(row),
        )
        for row in rows
    ]
    best = max(ranks, default=(0, False, False))
    return best, ranks.index(best) if ranks else 0


def read_delimited(path: Path, is_name: IsName, encoding: str | None) -> pd.DataFrame:
    text = _decode(path, encoding)
    top = list(islice(io.StringIO(text[:500_000]), HEADER_SEARCH_ROWS))
    found = {
        mark: find_header([_split(line, mark) for line in top], is_name) for mark in SEPARATORS
    }
    separator = max(SEPARATORS, key=lambda mark: found[mark][0])
    if not text.strip():
        return pd.DataFrame()
    start = found[separator][1]
    header = _split(top[start], separator)
    body = text[sum(map(len, top[: start + 1])) :]
    if separator == " ":
        body = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", body))
    elif f'{separator} "' in body:
        body = body.replace(f'{separator} "', f'{separator}"')
    first = _split(body[:100_000].partition("\n")[0], separator)
    # R's write.table puts quoted row names below no header.
    if len(first) == len(header) + 1 and first[-1] and re.match(r'"\d+"', body):
        header = ["", *header]
    return _read_body(path, body, separator, len(header)).set_axis(header, axis=1)


def _decode(path: Path, encoding: str | None) -> str:
    try:
        text = path.read_text(encoding=encoding or "utf-8")
    except LookupError:
        raise InputError(f"--encoding {encoding}: there is no such text encoding.") from None
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(
            f"{path}: this is not {encoding or 'UTF-8'} text, or it is damaged. Save it as "
            "CSV UTF-8, or name its encoding: --encoding cp1252 (Windows), mac-roman or utf-16."
        )
    return text.removeprefix("\ufeff")


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line.rstrip("\n")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _read_body(path: Path, body: str, separator: str, width: int) -> pd.DataFrame:
    """Rows may lack empty cells at their end, or have some to spare. Nothing is ever shifted."""
    names = [str(position) for position in range(width)]
    uneven: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number] = row.text
        return "skip"

    # The last row is ours: it comes back whole only if no quotation mark was left open.
    end = separator.join(["end"] * width)
    frame = pyarrow.csv.read_csv(
        pa.py_buffer(f"{body}\n{end}\n".encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    ).to_pandas()
    if frame.empty or set(frame.iloc[-1]) != {"end"}:
        raise InputError(f'{path}: a quotation mark (") is never closed. Close or remove it.')
    frame = frame.iloc[:-1]
    if not uneven:
        return frame
    frame.index = np.setdiff1d(np.arange(1, len(frame) + len(uneven) + 1), list(uneven))
    rows = {n: _split(line, separator) for n, line in uneven.items() if not line.startswith("#")}
    if long := [number for number, row in rows.items() if "".join(row[width:]).strip()]:
        raise InputError(
            f"{path}: row {listing(long, 3)} has more cells than the header's {width}, as in "
            f"{listing([repr(uneven[long[0]])])}. Quote cells that hold {separator!r}, such as "
            "numbers with a decimal comma, or name every column."
        )
    padded = [(row + [""] * width)[:width] for row in rows.values()]
    return pd.concat([frame, pd.DataFrame(padded, list(rows), names, dtype="str")]).sort_index()
