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

from fitwm.errors import InputError
from fitwm.tables.cells import as_text
from fitwm.tables.sheet import refuse_too_large
from fitwm.wording import listing

IsName = Callable[[str], bool]

SEPARATORS = ",;\t| "
HEADER_SEARCH_ROWS = 40
END_MARK = "END OF FILE"  # Gorilla's last line
_REPEATED_TEXT = pa.dictionary(pa.int32(), pa.string())
_WORD = re.compile(r"(?s)(?=.{,80}$).*[^\W\d]")  # short, and with a letter


def find_header(rows: Sequence[Sequence[str]], is_name: IsName) -> tuple[tuple[int, ...], int]:
    """The row that names the most known columns, and a rank to compare separators by."""
    widths = [len(row) for row in rows if any(row)] or [0]
    usual = mode(reversed(widths))
    ranks = [
        (
            sum(map(is_name, filter(_WORD.match, row))) if len(row) > 1 else 0,
            len(row) > 1 and abs(len(row) - usual) <= 1,
            any(row),
        )
        for row in rows
    ]
    best = max(ranks, default=(0, False, False))
    return best, ranks.index(best) if ranks else 0


def decode(path: Path, encoding: str | None) -> tuple[str, str]:
    """The text and its encoding: as stated, by its byte-order mark, UTF-8, or else Windows'."""
    from bs4.dammit import UnicodeDammit

    try:
        if encoding:
            text = path.read_bytes().decode(encoding)
        else:
            found = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
            text, encoding = found.unicode_markup or "", found.original_encoding or "utf-8"
    except LookupError:
        raise InputError(f"--encoding {encoding}: there is no such text encoding.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"{path}: this is not {encoding} text, or it is damaged. Save it as CSV UTF-8, or "
            "name its encoding, as in --encoding utf-16-le."
        )
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff"), str(encoding)


def read_delimited(path: Path, text: str, is_name: IsName, stated: Sequence[str]) -> pd.DataFrame:
    """`stated` names the columns of a file that has no header."""
    if not text or text.isspace():
        return pd.DataFrame()
    refuse_too_large(path, text.count("\n") - HEADER_SEARCH_ROWS)
    top = _top_lines(text)
    if stated:
        opening = next(line for line in top if line.strip())
        widths = {
            mark: len("\0".join(_split(opening, mark)).rstrip("\0").split("\0"))
            for mark in SEPARATORS
        }
        separator = max(SEPARATORS, key=lambda mark: (widths[mark] == len(stated), widths[mark]))
        refuse_other_width(path, stated, widths[separator])
        header, body = list(stated), text
    else:
        found = {
            mark: find_header([_split(line, mark) for line in top], is_name) for mark in SEPARATORS
        }
        separator = max(SEPARATORS, key=lambda mark: found[mark][0])
        start = found[separator][1]
        header = _split(top[start], separator)
        body = text[sum(map(len, top[: start + 1])) :]
    refuse_too_large(path, columns=len(header))
    if body[-20:].rstrip().endswith(END_MARK):
        body = body.rstrip().removesuffix(END_MARK)
    if separator == " ":
        body = (
            re.sub(r"[ \t]{2,}|\t", " ", body).replace(" \n", "\n").replace("\n ", "\n").strip(" ")
        )
    elif '"' in body:
        body = body.replace(f'{separator} "', f'{separator}"')
    first = _split(body[:100_000].partition("\n")[0], separator)
    # R's write.table puts row names below no header.
    if len(first) == len(header) + 1 and first[-1] and re.match(r'"\d+"|1 ', body):
        header = ["", *header]
    return _read_body(path, body, separator, header)


def _top_lines(text: str) -> list[str]:
    return list(islice(io.StringIO(text[:500_000]), HEADER_SEARCH_ROWS))


def refuse_other_width(path: Path, stated: Sequence[str], width: int) -> None:
    if width > len(stated):
        raise InputError(
            f"{path}: --header names {len(stated)} columns, and the file has {width}. Name each."
        )


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line.rstrip("\n")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _read_body(path: Path, body: str, separator: str, header: list[str]) -> pd.DataFrame:
    """The rows below a header. Empty cells at their end may be absent or to spare."""
    width = len(header)
    sample = [len(_split(line, separator)) for line in _top_lines(body) if line.strip()]
    usual = max(mode(sample or [width]), 2)
    refuse_too_large(path, columns=usual)
    frame, uneven = _parse(path, body, separator, usual)
    rows = {n: _split(line, separator) for n, line in uneven.items() if not line.startswith("#")}
    lengths = pd.Series(usual, frame.index)
    if rows := {number: row for number, row in rows.items() if "".join(row).strip()}:
        # One spare column is enough to show that a row is too long.
        others = [[*(row + [""] * width)[:width], "".join(row[width:])] for row in rows.values()]
        added = pd.DataFrame(others, list(rows), dtype="str")
        frame = pd.concat([frame.astype("str"), added]).sort_index()
        lengths = pd.concat([lengths, pd.Series(map(len, rows.values()), list(rows))]).sort_index()
    spare = frame.iloc[:, width:].apply(as_text)
    if long := list(frame.index[(spare != "").any(axis=1)]):
        raise InputError(
            f"{path}: row {listing(long, 3)} has more cells than the header's {width}. Quote cells "
            f"that hold {separator!r}, such as numbers with a decimal comma, or name every column."
        )
    # Some programs drop every row's empty last cells. A lone short row has lost something, and
    # between spaces there is no telling which cell is absent.
    named = max((k for k, name in enumerate(header, 1) if name.strip()), default=0)
    short = list(lengths.index[lengths < named])
    if short and (separator == " " or len(short) == 1 < len(lengths)):
        raise InputError(
            f"{path}: row {listing(short, 3)} has fewer cells than the header's {named}. Check "
            "that nothing was cut off, and write NA in cells without a value."
        )
    return frame.reindex(columns=range(width)).set_axis(header, axis=1)


def _parse(
    path: Path, body: str, separator: str, width: int
) -> tuple[pd.DataFrame, dict[int, str]]:
    """The rows that have `width` cells, and the text of the others, both by row number."""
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
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, _REPEATED_TEXT)),
    ).to_pandas()
    if frame.empty or set(frame.iloc[-1]) != {"end"}:
        raise InputError(f'{path}: a quotation mark (") is never closed. Close or remove it.')
    numbers = np.delete(np.arange(len(frame) + len(uneven)), [0, *uneven])
    return frame.iloc[:-1].set_axis(numbers).set_axis(range(width), axis=1), uneven
