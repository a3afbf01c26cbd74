"""`report`: one self-contained page on a run."""

from pathlib import Path

from fitwm.commands.arguments import FilePath, as_results, writable_file
from fitwm.errors import InputError
from fitwm.fitting.files import write_atomically
from fitwm.fitting.result_files import REPORT
from fitwm.fitting.results import Results
from fitwm.report.page import render_report, save_figures

FIGURE_FORMATS = ("pdf", "svg", "png")


def report(
    results: Results | FilePath, *, out: FilePath | None = None, figures: str | None = None
) -> Path:
    """Write the report of a result folder or of `Results`, and return the page's path.

    out      The .html file; by default report.html in the result folder.
    figures  "pdf", "svg" or "png": also save each figure, in `figures/` beside the page.
    """
    if figures not in (None, *FIGURE_FORMATS):
        raise InputError(f"--figures takes one of {', '.join(FIGURE_FORMATS)}, not {figures!r}.")
    if out is None:
        if isinstance(results, Results):
            raise InputError("Say where to write the page, as in out='report.html'.")
        out = Path(results, REPORT)
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so {out} must end in .html.")
    [run] = as_results(results)
    page = writable_file(out)
    write_atomically({page: render_report(run).encode()})
    if figures:
        save_figures(run, page.parent / "figures", f".{figures}")
    return page
