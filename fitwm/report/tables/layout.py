"""Lays a DataFrame out as a reader would want it, for every format to print."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from textwrap import fill
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype, is_scalar

from fitwm.report.tables.glossary import CAPITALISED, KINDS, METHODS, WORDS, Kind, Term
from fitwm.report.tables.numbers import MINUS, Rounding, Style, choose_roundings

CONSOLE_WIDTH = 120
MOST_STUBS = 7
GAP = 2  # characters between columns
NOISE_MARK = "\N{DAGGER}"
# Windows consoles lack these.
_PLAIN_SIGNS = str.maketrans({MINUS: "-", "Δ": "d", "τ": "tau", "\N{INFINITY}": "inf"})


class Span(NamedTuple):
    text: str
    italic: bool = False


Phrase = list[Span]


@dataclass(frozen=True)
class PrintedColumn:
    """A numeric column keeps its `numbers`, and how each was rounded, for spreadsheets."""

    heading: Phrase
    cells: list[str]
    numbers: list[float] = field(default_factory=list)
    roundings: list[Rounding] = field(default_factory=list)

    @property
    def width(self) -> int:
        """In characters, if the heading may wrap."""
        return max(map(len, [*self.cells, *unstyled(self.heading).split(), "  "]))


@dataclass(frozen=True)
class PrintedTable:
    """Each row may be `bold`, and have `marks` that point to `footnotes`."""

    title: str
    columns: list[PrintedColumn]
    bold: list[bool]
    marks: list[str]
    note: Phrase
    footnotes: dict[str, str]
    n_stubs: int  # leading columns that name a row
    marked: int  # the one of them that bears the marks

    @property
    def width(self) -> int:
        return sum(column.width + GAP for column in self.columns)

    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    def panels(self, width: int) -> list[PrintedTable]:
        """The table in as few even parts as fit the width, each led by the stub columns."""
        stubs, rest = self.columns[: self.n_stubs], self.columns[self.n_stubs :]
        panels, widths = [self], np.array([column.width + GAP for column in rest])
        middles = (widths.cumsum() - widths / 2) / max(widths.sum(), 1)
        for count in range(2, len(rest) + 1):
            if all(panel.width <= width for panel in panels):
                break
            parts = [
                np.flatnonzero(middles * count // 1 == k) for k in np.unique(middles * count // 1)
            ]
            panels = [replace(self, columns=[*stubs, *(rest[i] for i in part)]) for part in parts]
        return panels


def styled(markup: str) -> Phrase:
    """For fitwm's own words only: a user's stars are not italics."""
    return [Span(text, index % 2 == 1) for index, text in enumerate(markup.split("*")) if text]


def unstyled(phrase: Phrase) -> str:
    return "".join(run.text for run in phrase)


def printable(value: object) -> str:
    """One line of text, without the control characters that XML and terminals cannot take."""
    if is_scalar(value) and pd.isna(value):
        return ""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", str(value))


def typeset(
    table: pd.DataFrame, *, joined: bool = True, only: Collection[str] = ()
) -> PrintedTable:
    """`joined` prints an estimate and its error or interval in one cell. `only` chooses columns."""
    table = flattened(table)
    unknown = Kind("", (), ())
    kind = next(
        (k for k in KINDS if table.columns.is_unique and set(k.signature) <= set(table)), unknown
    )
    table = kind.rows(table)
    bold, marks, footnotes, closing = _annotations(table if kind is not unknown else table[[]])
    if kind is not unknown:
        annotations = [
            "best",
            "within_mc_error",
            "note",
            *(["criterion"] if "best" in table else []),
        ]
        table = table.drop(columns=[*kind.hidden, *annotations], errors="ignore")

    terms = {term.name: term for term in kind.terms}
    absorbed = {name for term in kind.terms if term.name in table for name in term.beside}
    columns: list[PrintedColumn] = []
    facts: Phrase = []
    definitions: Phrase = []
    for name, values in (table.filter(only) if only else table).items():
        term = terms.get(name)
        if term is None:
            if name not in absorbed and (kind is unknown or _has_content(values)):
                heading = name.capitalize() if kind.title and name in CAPITALISED else name
                columns.append(
                    _column([Span(printable(heading))], values.to_frame(), "column", kind)
                )
            continue
        parts = table[[name, *(other for other in term.beside if other in table)]]
        if not _has_content(parts):
            continue
        made = _term_columns(term, parts, kind, joined)
        if term.foldable and len(set(made[0].cells)) == 1 and len(table.columns) > 1:
            if made[0].cells[0] not in ("all", "0"):
                facts += [*styled(term.heading), Span(f": {made[0].cells[0]}. ")]
            continue
        columns += made
        if name == "method":
            definitions += [Span(METHODS[method]) for method in METHODS if values.eq(method).any()]
        elif term.definition:
            definitions += styled(f"{term.heading} = {term.definition}. ")
    headings = " ".join(unstyled(column.heading) for column in columns) if kind.title else ""
    for sign, meaning in (
        ("SE", "*SE* = standard error. "),
        ("CI", "CI = credible or confidence interval. "),
    ):
        definitions += styled(meaning) if sign in headings else []
    n_stubs = next((i for i, column in enumerate(columns) if column.numbers), len(columns))
    n_stubs = max(min(n_stubs, MOST_STUBS if kind.title else 1), 1)
    stubs = [unstyled(column.heading) for column in columns[:n_stubs]]
    marked = next((stubs.index(name) for name in ("Method", "Model") if name in stubs), 0)
    note = [*facts, *definitions, *closing]
    return PrintedTable(kind.title, columns, bold, marks, note, footnotes, n_stubs, marked)


def flattened(table: pd.DataFrame) -> pd.DataFrame:
    """An index that says something becomes columns, and every column's name becomes text."""
    is_counter = not any(table.index.names) and pd.api.types.is_integer_dtype(table.index)
    table = table.reset_index(drop=is_counter, allow_duplicates=True).infer_objects()
    names = [" ".join(map(str, n)).strip() if isinstance(n, tuple) else str(n) for n in table]
    return table.set_axis(names, axis=1)


def _has_content(values: pd.Series | pd.DataFrame) -> bool:
    return values.empty or bool((values.notna() & values.ne("")).to_numpy().any())


def _annotations(table: pd.DataFrame) -> tuple[list[bool], list[str], dict[str, str], Phrase]:
    """The bold rows, each row's marks, what the marks mean, and the note's last sentences."""
    given = table.reindex(columns=["best", "within_mc_error", "note", "criterion"])
    bold = given["best"].eq(True).tolist()
    closing = []
    if any(bold):
        criterion = WORDS["criterion"].get(given["criterion"].iloc[0], "the criterion")
        closing = [Span(f"The best model by {criterion} is in bold. ")]
    letters: dict[str, str] = {}
    marks = []
    for note, is_close in zip(given["note"], given["within_mc_error"].eq(True), strict=True):
        clauses = filter(None, printable(note).split("; "))
        own = [letters.setdefault(clause, _letter(len(letters))) for clause in clauses]
        marks.append(",".join([*own, NOISE_MARK] if is_close else own))
    footnotes = {letter: f"{text[0].upper()}{text[1:]}." for text, letter in letters.items()}
    if given["within_mc_error"].eq(True).any():
        footnotes[NOISE_MARK] = "Within Monte Carlo error of the best model."
    return bold, marks, footnotes, closing


def _letter(number: int) -> str:
    return chr(ord("a") + number % 26) * (number // 26 + 1)


def _term_columns(term: Term, parts: pd.DataFrame, kind: Kind, joined: bool) -> list[PrintedColumn]:
    if not parts.iloc[:, 1:].fillna(0).ne(0).to_numpy().any():
        parts = parts.iloc[:, :1]
    if joined:
        suffix = ["", " (*SE*)", f" [{', '.join(term.beside_names) or '95% CI'}]"][
            parts.shape[1] - 1
        ]
        return [_column(styled(term.heading + suffix), parts, term.style, kind)]
    ends = [f" {name}" for name in term.beside_names or ("95% CI low", "95% CI high")]
    suffixes = [[""], ["", " *SE*"], ["", *ends]][parts.shape[1] - 1]
    return [
        _column(styled(term.heading + suffix), parts[[name]], term.style, kind)
        for name, suffix in zip(parts, suffixes, strict=True)
    ]


def _column(heading: Phrase, parts: pd.DataFrame, style: Style, kind: Kind) -> PrintedColumn:
    values = parts.iloc[:, 0]
    if is_bool_dtype(values):
        values = values.map({True: "yes", False: "no"})
    if not is_numeric_dtype(values) or values.name == "participant":
        words = WORDS.get(values.name, {}) if kind.title else {}
        return PrintedColumn(heading, [words.get(text, text) for text in map(printable, values)])
    roundings = choose_roundings(parts, style)
    numbers = parts.to_numpy(float, na_value=np.nan).tolist()
    cells = [_cell(row, rounding) for row, rounding in zip(numbers, roundings, strict=True)]
    return PrintedColumn(heading, cells, [row[0] for row in numbers], roundings)


def _cell(numbers: list[float], rounding: Rounding) -> str:
    estimate, *rest = map(rounding.text, numbers)
    if len(rest) == 2 and any(rest):
        low, high = rest[0] or rounding.text(-np.inf), rest[1] or rounding.text(np.inf)
        return f"{estimate} [{low}, {high}]".strip()
    return f"{estimate} ({rest[0]})" if len(rest) == 1 and rest[0] and numbers[1] else estimate


def console_text(layout: PrintedTable) -> str:
    """Aligned plain text, with a star where print would use bold."""
    blocks = ["\n".join(_console_lines(panel)) for panel in layout.panels(CONSOLE_WIDTH)]
    notes = [unstyled(layout.note).replace("is in bold", "has a star")]
    notes += [f"({mark}) {text}" for mark, text in layout.footnotes.items()]
    lines = [layout.title, "\n\n".join(blocks), *(fill(note, CONSOLE_WIDTH) for note in notes)]
    return plain_signs("\n".join(filter(None, lines)))


def plain_signs(text: str) -> str:
    return text.translate(_PLAIN_SIGNS)


def _console_lines(panel: PrintedTable) -> list[str]:
    columns = []
    for index, column in enumerate(panel.columns):
        cells = column.cells
        if index == panel.marked:
            cells = [
                cell + (" *" if bold else "") + (f" ({marks})" if marks else "")
                for cell, bold, marks in zip(cells, panel.bold, panel.marks, strict=True)
            ]
        width = max(map(len, [unstyled(column.heading), *cells]))
        align = str.rjust if column.numbers else str.ljust
        columns.append(
            [align(cell, width) for cell in (unstyled(column.heading), "-" * width, *cells)]
        )
    return [(" " * GAP).join(line).rstrip() for line in zip(*columns, strict=True)]
