"""What the `fitwm` program prints about each command's result."""

from collections.abc import Sequence
from textwrap import fill

import pandas as pd

from fitwm.results.results import FAILED, Results

_WIDTH = 100
_FAILURES_SHOWN = 5


def table_text(table: pd.DataFrame) -> str:
    from fitwm.report.tables import console_text

    return console_text(table)


def run_text(results: Results, tables: Sequence[pd.DataFrame], out: str) -> str:
    """The main tables of a run, how many fits are flagged, and where to find the rest."""
    from fitwm.stats.links import headline_links

    links = None if results.wmc is None else headline_links(results.wmc)
    shown = [table for table in (results.comparison, links, *tables) if table is not None]
    parts = [table_text(table) for table in shown if len(table)]
    flags = results.fits["flags"].str.split("; ").explode().str.partition(":")[0]
    counts = flags[flags != ""].reset_index().drop_duplicates()[0].value_counts()
    if len(counts):
        listed = ", ".join(f"{flag} {count}" for flag, count in counts.items())
        parts.append(f"Flags on the {len(results.fits)} fits (see fits.csv): {listed}.")
    start = "recovery.csv" if tables else "report.html"
    return "\n\n".join(["", *parts, f"The results are in {out}. Start with {start}."]).removeprefix(
        "\n"
    )


def failures_text(results: Results) -> str:
    failed = results.fits[results.fits["flags"].str.startswith(FAILED)]
    if failed.empty:
        return ""
    lines = [
        f"  {row.participant}, {row.label}: {row.flags.removeprefix(FAILED)}"
        for row in failed.head(_FAILURES_SHOWN).itertuples()
    ]
    return "\n".join(
        [f"{len(failed)} of {len(results.fits)} fits failed; the others are kept.", *lines]
    )


def models_text(models: pd.DataFrame) -> str:
    blocks = []
    for name, rows in models.groupby("model", sort=False):
        first = rows.iloc[0]
        lines = [_wrapped(f"{name} ({first['task']}): {first['summary']}", "")]
        for row in rows.dropna(subset="parameter").itertuples():
            default = f"{row.default:g}" if isinstance(row.default, float) else row.default
            facts = [row.status, f"default {default}"]
            facts += [row.values] if row.values else []
            facts += (
                [f"{row.low:g} to {row.high:g}"] if pd.notna(row.low) and not row.values else []
            )
            facts += [f"for each {row.varies_by}"] if row.varies_by else []
            lines.append(
                _wrapped(f"{row.parameter:<20} {row.description} [{'; '.join(facts)}]", "  ", 23)
            )
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def datasets_text(datasets: pd.DataFrame) -> str:
    return "\n\n".join(
        f"{row.name} ({row.task}; {row.people:,} people, {row.trials:,} trials; {row.licence})\n"
        f"{_wrapped(row.description, '  ')}\n{_wrapped(row.citation, '  ')}"
        for row in datasets.itertuples()
    )


def _wrapped(text: str, indent: str, hanging: int = 2) -> str:
    return fill(text, _WIDTH, initial_indent=indent, subsequent_indent=" " * hanging)
