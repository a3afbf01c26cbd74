import html
import re
import shutil
import subprocess

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fitwm.errors import InputError
from fitwm.report.tables.export import MOST_CELLS, export_table
from fitwm.report.tables.layout import console_text, typeset, unstyled
from fitwm.report.tables.numbers import MINUS, Rounding, choose_roundings

TABLES = {
    "empty": pd.DataFrame(columns=["a", "b"]),
    "indexed": pd.DataFrame({"x": [1.5, np.inf]}, pd.Index(["=A1", "b"], name="*who*")),
    "two headings": pd.DataFrame({"g": [1, 1], "x": [1, 2]}).groupby("g").agg(["mean", "max"]),
    "twins": pd.DataFrame([[1, "a"]], columns=["x", "x"]),
    "mixed": pd.DataFrame(
        {
            0: pd.array([1, None], "Int64"),
            "flag": pd.array([True, None], "boolean"),
            "day": pd.to_datetime(["2020-01-02", None]),
            "kind": pd.Categorical(["a\x07\nb", "李 Δ 🙂 ŧ«¬»"]),
            "list": [[1, 2], np.arange(2)],
        }
    ),
    "wide and long": pd.DataFrame(np.arange(1800.0).reshape(60, 30) / 7),
}


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"{missing} not installed")


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, timeout=120).stdout


def cells_of(path):
    """The first table's rows, as a program that reads the format sees them."""
    if path.suffix == ".xlsx":
        return [list(row) for row in openpyxl.load_workbook(path, data_only=True).active.values]
    if path.suffix == ".docx":
        return [[cell.text for cell in row.cells] for row in docx.Document(path).tables[0].rows]
    if path.suffix == ".csv":
        return pd.read_csv(path, dtype=str, header=None).to_numpy().tolist()
    text = path.read_text(encoding="utf-8")
    page = MarkdownIt().enable("table").render(text) if path.suffix == ".md" else text
    rows = [re.findall(r"<t[dh]\b[^>]*>(.*?)</t[dh]>", row) for row in page.split("<tr")[1:]]
    return [[html.unescape(re.sub("<[^>]*>", "", cell)) for cell in row] for row in rows]


@pytest.mark.parametrize("suffix", [".csv", ".md", ".html", ".docx", ".xlsx"])
def test_names_stay_as_typed(tmp_path, names, suffix):
    export_table(pd.DataFrame({"<i>=*a*": names, "x": 1}), path := tmp_path / f"t{suffix}")
    guarded = ["'=1+1" if name == "=1+1" and suffix == ".csv" else name for name in names]
    assert [row[0] for row in cells_of(path)] == ["<i>=*a*", *guarded]


@needs("pdflatex", "pdftotext")
@pytest.mark.parametrize("name", ["fits", "comparison", "wmc", *TABLES])
def test_latex_compiles_within_the_margins(tmp_path, colour, names, name):
    export_table(TABLES[name] if name in TABLES else getattr(colour, name), tmp_path / "t.tex")
    assert b"Overfull" not in run("pdflatex", "-halt-on-error", "t.tex", cwd=tmp_path)
    text = run("pdftotext", "t.pdf", "-", cwd=tmp_path).decode()
    assert name != "fits" or all(person in text for person in names)


@needs("soffice", "pdftotext")
def test_office_files_open_with_their_names_as_text(tmp_path, colour, names):
    files = ["word.docx", "sheet.xlsx"]
    for file in files:
        export_table(colour.fits, tmp_path / file)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    run("soffice", "--headless", profile, "--convert-to", "pdf", *files, cwd=tmp_path)
    for file in ("word.pdf", "sheet.pdf"):
        text = run("pdftotext", file, "-", cwd=tmp_path).decode()
        assert all(name in text for name in names)


@pytest.mark.parametrize("name", list(TABLES)[:-1])
def test_any_table_keeps_its_rows(tmp_path, name):
    for suffix in set(MOST_CELLS) - {".tex"}:
        export_table(TABLES[name], path := tmp_path / f"t{suffix}")
        assert len(cells_of(path)) == 1 + len(TABLES[name])


def test_csv_and_xlsx_keep_every_digit(tmp_path, colour):
    for suffix in (".csv", ".xlsx"):
        export_table(colour.comparison, tmp_path / f"t{suffix}")
    expected = pytest.approx(list(colour.comparison["aic"]), rel=1e-14)
    assert list(pd.read_csv(tmp_path / "t.csv")["aic"]) == expected
    assert list(pd.read_excel(tmp_path / "t.xlsx", nrows=2, engine="calamine")["AIC"]) == expected


def test_the_best_model_and_monte_carlo_ties_are_marked(tmp_path, colour):
    table = colour.comparison.assign(label=["first", "second"], within_mc_error=[False, True])
    export_table(table, tmp_path / "t.md")
    text = (tmp_path / "t.md").read_text(encoding="utf-8")
    assert "| **first** |" in text
    assert "| second <sup>†</sup> |" in text
    assert "first *" in console_text(typeset(table))
    assert "(†) Within Monte Carlo error" in console_text(typeset(table))


@pytest.mark.parametrize("name", ["comparison", "wmc"])
def test_the_note_defines_every_column_of_numbers(colour, name):
    layout = typeset(getattr(colour, name))
    for column in (column for column in layout.columns if column.numbers):
        heading = re.sub(r" (\(SE\)|\[.*\])$", "", unstyled(column.heading))
        assert f"{heading} = " in unstyled(layout.note)


def test_a_wide_table_is_cut_without_losing_a_column():
    layout = typeset(TABLES["wide and long"])
    panels = layout.panels(80)
    assert max(panel.width for panel in panels) <= 80
    assert [column for panel in panels for column in panel.columns[1:]] == layout.columns[1:]


@pytest.mark.parametrize(
    ("rounding", "value", "text"),
    [
        (Rounding(3, "p"), 0.0004, "< .001"),
        (Rounding(3, "p"), 0.0456, ".046"),
        (Rounding(2, "bounded"), -0.416, f"{MINUS}.42"),
        (Rounding(2, "bounded"), -0.001, ".00"),
        (Rounding(2, "bounded"), 0.999, "1.00"),
        (Rounding(1), -12340.56, f"{MINUS}12,340.6"),
        (Rounding(2), np.nan, ""),
    ],
)
def test_apa_numbers(rounding, value, text):
    assert rounding.text(value) == text


@given(st.floats(1e-30, 1e30), st.sampled_from([-1, 1]))
def test_a_slope_keeps_two_significant_digits_in_any_unit(size, sign):
    [rounding] = choose_roundings(pd.DataFrame([[sign * size]]), "own")
    printed = float(rounding.text(sign * size).replace(MINUS, "-").replace(",", ""))
    assert printed == pytest.approx(sign * size, rel=0.051, abs=0)


@pytest.mark.parametrize(
    ("table", "file", "message"),
    [
        (TABLES["twins"], "t.pdf", "must end in"),
        (pd.DataFrame({"x": range(30_000)}), "t.docx", "Export it as .csv"),
        (None, "t.md", "Only a table"),
    ],
)
def test_refusals_leave_no_file(tmp_path, table, file, message):
    with pytest.raises(InputError, match=message):
        export_table(table, tmp_path / file)
    assert not list(tmp_path.iterdir())


def test_a_copied_tabular_needs_no_font_encoding(tmp_path):
    export_table(pd.DataFrame({"name": ["> .999", "< .001"]}), tmp_path / "t.tex")
    assert "$>$ .999" in (text := (tmp_path / "t.tex").read_text("utf-8"))
    assert "$<$ .001" in text
