"""Tables as Markdown, HTML and LaTeX, with every character of their text kept literal."""

import re
import unicodedata
from collections.abc import Callable

from fitwm.report.tables.layout import NOISE_MARK, Phrase, PrintedTable, Span
from fitwm.report.tables.numbers import MINUS

PORTRAIT, LANDSCAPE = 100, 140  # characters across a page, in small type
LINES, LINES_TURNED = 52, 38  # rows down a page
LONGEST_CELL = 45  # longer text wraps

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_ALSO_IN_FONT = "…“”—€șțȘȚ\u2018\u2019\u2013"
_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **dict(
        zip(
            "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
            (f"$\\{name}$" for name in _GREEK.split()),
            strict=True,
        )
    ),
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"'": r"\textquotesingle{}", "`": r"\textasciigrave{}", "[": "{[}", "*": "{*}"},
    **{"<": "$<$", ">": "$>$", "|": "$|$"},
    **{MINUS: "$-$", "\N{INFINITY}": r"$\infty$", NOISE_MARK: r"\dag{}"},
}


def html(layout: PrintedTable) -> bytes:
    from fitwm.report.web import fill_template

    return fill_template("table.html", title=layout.title or "Table", layout=layout).encode()


def markdown(layout: PrintedTable) -> bytes:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_<>|&$~]|\](?=\()", r"\\\g<0>", text)

    headings = [_phrase(column.heading, escape, "*{}*") for column in layout.columns]
    rule = ["---:" if column.numbers else ":---" for column in layout.columns]
    rows = [headings, rule, *_body(layout, escape, "**{}**", " <sup>{}</sup>")]
    blocks = [
        layout.title and f"*{layout.title}*",
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        *_notes(layout, escape, "*{}*", "<sup>{}</sup> "),
    ]
    return ("\n\n".join(filter(None, blocks)) + "\n").encode()


def latex(layout: PrintedTable) -> bytes:
    """A whole document. Long tables are cut here, since longtable misaligns on a first pass."""
    turned = ",landscape" if layout.width > PORTRAIT else ""
    lines = [
        r"\documentclass{article}",
        r"\usepackage[T1]{fontenc}",
        r"\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}",
        rf"\usepackage[margin=2cm{turned}]{{geometry}}",
        r"\usepackage{array,booktabs,graphicx}",
        r"\pagestyle{empty}",
        r"\begin{document}",
        r"\begin{flushleft}\small\setlength{\tabcolsep}{4pt}",
        *([rf"\textit{{\normalsize {layout.title}}}\par\smallskip"] if layout.title else []),
    ]
    for panel in layout.panels(LANDSCAPE):
        rows = _body(panel, _latex_text, r"\textbf{{{}}}", r"\,\textsuperscript{{{}}}")
        height = 1 + max(column.width for column in panel.columns) // (LONGEST_CELL + 1)
        step = max((LINES_TURNED if turned else LINES) // height, 1)
        for start in range(0, max(len(rows), 1), step):
            lines += _tabular(panel, rows[start : start + step])
    notes = _notes(layout, _latex_text, r"\textit{{{}}}", r"\textsuperscript{{{}}}~")
    lines += [*(note + r"\par" for note in notes), r"\end{flushleft}", r"\end{document}"]
    return ("\n".join(lines) + "\n").encode()


def _tabular(panel: PrintedTable, rows: list[list[str]]) -> list[str]:
    wrapped = r">{\raggedright\arraybackslash}p{24em}"
    kinds = "".join(
        "r" if column.numbers else wrapped if column.width > LONGEST_CELL else "l"
        for column in panel.columns
    )
    headings = [_phrase(c.heading, _latex_text, r"\textit{{{}}}") for c in panel.columns]
    return [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{@{{}}{kinds}@{{}}}}",
        r"\toprule",
        " & ".join(headings) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}}\par\medskip",
    ]


def _latex_text(text: str) -> str:
    """pdfLaTeX's fonts hold the Latin alphabets; any other character appears as its code point."""

    def character(sign: str) -> str:
        is_latin = ord(sign) < 0x17F and sign not in "ĦħĸĿŀŉŦŧ"
        return _LATEX.get(
            sign, sign if is_latin or sign in _ALSO_IN_FONT else f"$<$U+{ord(sign):04X}$>$"
        )

    escaped = "".join(map(character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-,])(?=\1)", r"\1{}", escaped)  # doubled, these would become ligatures


def _phrase(phrase: Phrase, escape: Callable[[str], str], italic: str) -> str:
    return "".join((italic if run.italic else "{}").format(escape(run.text)) for run in phrase)


def _body(
    layout: PrintedTable, escape: Callable[[str], str], bold: str, mark: str
) -> list[list[str]]:
    rows = []
    for cells, is_bold, marks in zip(layout.rows(), layout.bold, layout.marks, strict=True):
        row = [bold.format(escape(c).strip()) if is_bold and c else escape(c) for c in cells]
        row[layout.marked] += mark.format(escape(marks)) if marks else ""
        rows.append(row)
    return rows


def _notes(layout: PrintedTable, escape: Callable[[str], str], italic: str, mark: str) -> list[str]:
    general = layout.note and _phrase(
        [Span("Note.", True), Span(" "), *layout.note], escape, italic
    )
    specific = " ".join(
        mark.format(escape(m)) + escape(text) for m, text in layout.footnotes.items()
    )
    return [note.strip() for note in (general, specific) if note]
