"""Tables as Word and Excel files, ruled as APA style asks: above, below and under the headings."""

import io
import math
from typing import Any

from fitwm.report.tables.layout import GAP, Phrase, PrintedColumn, PrintedTable, Span, unstyled
from fitwm.report.tables.markup import LANDSCAPE, LONGEST_CELL, PORTRAIT

FONT = "Times New Roman"
TYPE_SIZE, CELL_MARGINS, PAGE_MARGIN = 10, 11, 50  # points


def word(layout: PrintedTable) -> bytes:
    from docx import Document
    from docx.enum.section import WD_ORIENT
    from docx.shared import Pt

    document = Document()
    document.core_properties.author = document.core_properties.comments = ""
    normal: Any = document.styles["Normal"]
    normal.paragraph_format.space_before = normal.paragraph_format.space_after = Pt(2)
    page = document.sections[0]
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Pt(PAGE_MARGIN)
    if layout.width > 0.8 * PORTRAIT:
        page.orientation = WD_ORIENT.LANDSCAPE
        page.page_width, page.page_height = page.page_height, page.page_width
    panels, room = layout.panels(LANDSCAPE), (page.page_width or Pt(612)).pt - 2 * PAGE_MARGIN
    fitting = min((room - CELL_MARGINS * len(p.columns)) / sum(_column_ems(p)) for p in panels)
    size = max(min(math.floor(2 * fitting) / 2, TYPE_SIZE), 6)
    normal.font.name, normal.font.size = FONT, Pt(size)
    title = document.add_paragraph().add_run(layout.title)
    title.italic, title.font.size = True, Pt(11)
    for panel in panels:
        _word_table(document, panel, size)
        last = document.add_paragraph()
    if layout.note:
        _add_phrase(last, [Span("Note. ", True), *layout.note])
        last = document.add_paragraph()
    for mark, text in layout.footnotes.items():
        last.add_run(mark).font.superscript = True
        last.add_run(f"\N{NO-BREAK SPACE}{text} ")
    content = io.BytesIO()
    document.save(content)
    return content.getvalue()


def _add_phrase(paragraph: Any, phrase: Phrase) -> None:
    for run in phrase:
        paragraph.add_run(run.text).italic = run.italic


def _column_ems(panel: PrintedTable) -> list[float]:
    """Widths at which no number breaks, even where a wider font stands in for Times."""

    def ems(text: str, bold: bool = False) -> float:
        narrow = sum(sign in " .,()[]-ijlft" for sign in text)
        wide = sum(
            sign.isupper() or sign in "mw<>=+%&^\N{MINUS SIGN}" or ord(sign) > 0x2E00
            for sign in text
        )
        return (0.64 * len(text) - 0.25 * narrow + 0.25 * wide) * (1.1 if bold else 1)

    widths = []
    for index, column in enumerate(panel.columns):
        texts = [
            *map(ems, column.cells, panel.bold, strict=False),
            *map(ems, unstyled(column.heading).split()),
            1,
        ]
        marks = max(map(ems, panel.marks), default=0) if index == panel.marked else 0
        widths.append(min(max(texts), 0.6 * LONGEST_CELL) + marks + 0.1)
    return widths


def _word_table(document: Any, panel: PrintedTable, size: float) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import OxmlElement, parse_xml
    from docx.oxml.ns import nsdecls
    from docx.shared import Pt

    def rule(cell: Any, *sides: str) -> None:
        lines = "".join(f'<w:{side} w:val="single" w:sz="6" w:color="000000"/>' for side in sides)
        cell._tc.get_or_add_tcPr().append(
            parse_xml(f"<w:tcBorders {nsdecls('w')}>{lines}</w:tcBorders>")
        )

    table = document.add_table(0, len(panel.columns))
    table.autofit = False
    for slot, ems in zip(table.columns, _column_ems(panel), strict=True):
        slot.width = Pt(ems * size + CELL_MARGINS)
    sides = [WD_ALIGN_PARAGRAPH.RIGHT if column.numbers else None for column in panel.columns]
    head = table.add_row()
    head._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeated on every page
    for cell, column, side in zip(head.cells, panel.columns, sides, strict=True):
        rule(cell, "top", "bottom")
        _add_phrase(cell.paragraphs[0], column.heading)
        cell.paragraphs[0].alignment = side
    cells = []
    for texts, bold, marks in zip(panel.rows(), panel.bold, panel.marks, strict=True):
        cells = table.add_row().cells
        for cell, text, side in zip(cells, texts, sides, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph.add_run(text).bold, paragraph.alignment = bold or None, side
        if marks:
            cells[panel.marked].paragraphs[0].add_run(f" {marks}").font.superscript = True
    for cell in cells:
        rule(cell, "bottom")


def excel(layout: PrintedTable) -> bytes:
    """Numbers stay numbers, at full precision behind their rounding. Text is never a formula."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Border, Font, Side
    from openpyxl.utils import get_column_letter

    book = Workbook()
    sheet = book.active
    sheet.title = "Table"
    fonts, line = {bold: Font(FONT, 11, b=bold) for bold in (False, True)}, Side("thin")

    indented = Alignment("left", indent=1)

    def put(row: int, column: int, value: str | float, bold: bool = False) -> Any:
        cell = sheet.cell(row, column, None if value == "" else value)
        cell.font = fonts[bold]
        if value and isinstance(value, str):
            cell.data_type, cell.number_format = "s", "@"
            cell.alignment = indented
        return cell

    columns = [
        *layout.columns,
        *([PrintedColumn([Span("Notes")], layout.marks)] if layout.footnotes else []),
    ]
    last, across = len(layout.bold) + 1, 0
    for number, column in enumerate(columns, start=1):
        head = put(1, number, unstyled(column.heading))
        head.alignment = Alignment("right", wrap_text=True) if column.numbers else indented
        for row, (text, bold) in enumerate(zip(column.cells, layout.bold, strict=True)):
            if column.numbers and math.isfinite(value := column.numbers[row]):
                put(row + 2, number, value, bold).number_format = column.roundings[
                    row
                ].spreadsheet_format(value)
            else:
                put(row + 2, number, text, bold)
        sheet.cell(last, number).border = Border(bottom=line)
        head.border = Border(top=line, bottom=line)
        heading = len(unstyled(column.heading))
        width = (
            min(max(column.width, min(heading, 14) if column.numbers else heading), 90) + GAP + 1
        )
        sheet.column_dimensions[get_column_letter(number)].width = width
        across += width
    notes = [f"Note. {unstyled(layout.note)}"] if layout.note else []
    notes += [f"{mark}: {text}" for mark, text in layout.footnotes.items()]
    for row, note in enumerate(notes, start=last + 2):
        put(row, 1, note).alignment = Alignment(vertical="top", wrap_text=True)
        sheet.merge_cells(start_row=row, end_row=row, start_column=1, end_column=len(columns))
        sheet.row_dimensions[row].height = 15 * math.ceil(len(note) / across)
    sheet.freeze_panes, sheet.print_title_rows = "A2", "1:1"
    sheet.sheet_properties.pageSetUpPr.fitToPage = True
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
