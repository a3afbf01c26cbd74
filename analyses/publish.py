"""Writes the scripts' tables and figures into the manual, so that no figure is copied by hand."""

import re
import shutil
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
RESULTS = ROOT / "results"  # finished fits are kept here, so a rerun does only what is missing


def copy_of(folder: Path, name: str) -> Path:
    """A new result folder that starts with this one's finished fits."""
    new = folder.with_name(f"{folder.name}-{name}")
    if not new.exists():
        shutil.copytree(folder / ".fitwm", new / ".fitwm")
    return new


def put_table(page: str, name: str, table: pd.DataFrame) -> None:
    """Print the table, and put it between `<!-- table: name -->` and `<!-- end -->` on the page."""
    cells = table.astype(object).where(table.notna(), "").astype(str)
    rows = [table.columns, ["---"] * table.shape[1], *cells.to_numpy()]
    text = "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
    print(f"\n{name}\n\n{text}")
    path, start = DOCS / f"{page}.md", f"<!-- table: {name} -->"
    before, after = re.split(f"(?s){start}.*?(?=<!-- end -->)", path.read_text(encoding="utf-8"))
    path.write_text(f"{before}{start}\n{text}\n{after}", encoding="utf-8")


def put_figure(figure: Figure, name: str) -> None:
    figure.savefig(DOCS / "figures" / f"{name}.png", dpi=110)


def with_error(value: float, error: float, digits: int = 2) -> str:
    if pd.isna(value):
        return ""
    text = f"{value:,.{digits}f}"
    return text if pd.isna(error) or error == 0 else f"{text} ± {error:,.{digits}f}"


def with_interval(value: float, low: float, high: float, digits: int = 2) -> str:
    if pd.isna(value) or pd.isna(low):
        return with_error(value, 0, digits)
    return f"{value:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]"
