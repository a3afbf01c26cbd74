"""Text tables: find the separator and the header, and read every cell as text."""

import codecs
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
# Nearly any bytes are valid Windows-1252, but those of other encodings give signs that nobody
# writes, or a capital in mid-word.
_GARBLED = re.compile("[\u201a\u0192\u2020\u2021\u02c6\u02dc]|[a-z][\u0160\u0152\u017d]|\u0178")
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


def decode(path: Path, stated: str | None, is_last_resort: bool = False) -> tuple[str, str]:
    """The text and its encoding: as stated, or UTF-16 by its mark, UTF-8, or Windows-1252.

    An encoding that was stated for several tables is the last resort, in place of Windows-1252.
    """
    content = path.read_bytes()
    usual = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    tried = [stated] if stated and not is_last_resort else [usual, stated or "windows-1252"]
    for encoding in tried:
        try:
            text = content.decode(encoding)
        except LookupError:
            raise InputError(f"--encoding {encoding}: there is no such text encoding.") from None
        except UnicodeError:
            continue
        if "\0" not in text and (encoding in (usual, stated) or not _GARBLED.search(text)):
            if "\r" in text:
                text = text.replace("\r\n", "\n").replace("\r", "\n")
            return text.removeprefix("\ufeff"), encoding
    raise InputError(
        f"{path}: this is not {stated or 'UTF-8, UTF-16 or Windows-1252'} text, or it is damaged. "
        "Save it as CSV UTF-8, or name its encoding, as in --encoding shift-jis, mac-roman or "
        "utf-16-le."
    )


def read_delimited(path: Path, text: str, is_name: IsName, stated: Sequence[str]) -> pd.DataFrame:
    """`stated` names the columns of a file that has no header."""
    if not text or text.isspace():
        return pd.DataFrame()
    refuse_too_large(path, text.count("\n") - HEADER_SEARCH_ROWS)
    top = _top_lines(text)
    if stated:
        opening = next(line for line in top if line.strip())
        widths = {mark: _filled_width(_split(opening, mark)) for mark in SEPARATORS}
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


def _filled_width(cells: Sequence[str]) -> int:
    """The number of cells, less any empty ones at the end."""
    return max((k for k, cell in enumerate(cells, 1) if cell.strip()), default=0)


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
    named = _filled_width(header)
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
