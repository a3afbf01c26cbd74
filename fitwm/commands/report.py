"""`report`: one self-contained page on a run."""

from pathlib import Path

from fitwm.commands.arguments import FilePath, as_result, writable_file
from fitwm.commands.exporting import FIGURE_FORMATS
from fitwm.errors import InputError
from fitwm.report.page.render import figure_files, render_report
from fitwm.results.files import write_outputs
from fitwm.results.result_files import REPORT, read_run
from fitwm.results.results import Results


def report(
    results: Results | FilePath,
    *,
    out: FilePath | None = None,
    figures: str | None = None,
    overwrite: bool = False,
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
    run = as_result(results)
    page = Path(out).expanduser()
    is_folders_own = page.name == REPORT and bool(read_run(page.parent))
    files = {writable_file(page, (), overwrite or is_folders_own): render_report(run).encode()}
    if (page.parent / "figures").is_file() and figures:
        raise InputError(f"The figures go into a folder, but {page.parent / 'figures'} is a file.")
    for name, content in figure_files(run, f".{figures}").items() if figures else ():
        files[writable_file(page.parent / "figures" / name, (), overwrite)] = content
    write_outputs(files)
    return page
