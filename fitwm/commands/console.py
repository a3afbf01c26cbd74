"""What the `fitwm` program prints about each command's result."""

from textwrap import fill
from typing import Any

import pandas as pd

from fitwm.results.results import FAILED, Results

_WIDTH = 100
_FAILURES_SHOWN = 5
_ROWS_SHOWN = 300


def table_text(table: pd.DataFrame) -> str:
    from fitwm.report.tables.layout import console_text, typeset

    text = console_text(typeset(table.head(_ROWS_SHOWN)))
    if len(table) <= _ROWS_SHOWN:
        return text
    return (
        f"{text}\nThese are the first {_ROWS_SHOWN} of {len(table):,} rows. --export FILE writes "
        "them all."
    )


def links_text(links: pd.DataFrame, method: Any = None) -> str:
    """Unless methods were asked for, only the headline rows."""
    from fitwm.stats.regression.links import headline_links

    shown = links if method else headline_links(links)
    rest = "\n--method NAME shows another method, and --export FILE writes them all."
    return table_text(shown) + (rest if len(shown) < len(links) else "")


def predictions_text(table: pd.DataFrame) -> str:
    from fitwm.report.page.findings import misfits

    outside = table[table["outside"]]
    parts = [table_text(outside.drop(columns="outside"))] if len(outside) else []
    return "\n\n".join([*parts, *(fill(sentence, _WIDTH) for sentence in misfits(table))])


def strategies_text(table: pd.DataFrame) -> str:
    """Only the trials on which something changes."""
    state = table.filter(["participant", "label", "problem", "rule"]).astype("string").fillna("")
    state = state.join(table.filter(like="uses_").gt(0.5).where(table["rule"].isna(), False))
    changes = table[state.ne(state.shift()).any(axis=1)]
    return (
        f"{table_text(changes)}\nOnly trials on which the strategy changes are shown. --export "
        "FILE writes all."
    )


def check_text(summary: Any) -> str:
    return str(summary)


def report_text(page: Any) -> str:
    return f"Wrote {page}"


def design_text(lists: pd.DataFrame, out: str) -> str:
    lengths = lists.groupby("participant").size()
    return f"Wrote {len(lengths):,} lists of {lengths.max():,} trials to {out}."


def simulation_text(table: pd.DataFrame, out: str) -> str:
    people, source = table["participant"].nunique(), table["source"].iloc[0]
    return f"Wrote {len(table):,} trials of {people:,} people to {out} ({source})."


def fit_text(fitted: Results, out: str = "fitwm-demo") -> str:
    return f"\n{fitted}\n\nThe results are in {out}. Its report.html has the full tables."


def recovery_text(study: Any, out: str) -> str:
    from fitwm.report.page.overview import flag_counts

    tables = [study.parameters, study.confusion, study.power, study.calibration]
    parts = [
        *(table_text(table) for table in tables if len(table)),
        *(fill(text, _WIDTH) for text in [*study.answer.splitlines(), *flag_counts(study.results)]),
        f"The results are in {out}. Start with recovery.csv.",
    ]
    return "\n" + "\n\n".join(parts)


def failures_text(results: Any) -> str:
    if not isinstance(results, Results):
        return ""
    from fitwm.report.page.findings import problems

    failed = results.fits[results.fits["flags"].str.startswith(FAILED)]
    lines = [
        f"  {row.participant}, {row.label}: {row.flags.removeprefix(FAILED)}"
        for row in failed.head(_FAILURES_SHOWN).itertuples()
    ]
    if lines:
        lines.insert(0, f"{len(failed)} of {len(results.fits)} fits failed; the others are kept.")
    return "\n".join([*lines, *(fill(text, _WIDTH) for text in problems(results))])


def models_text(table: pd.DataFrame) -> str:
    blocks = []
    for name, rows in table.groupby("model", sort=False):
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
            if row.status != "setting":
                facts += [
                    f"prior: median {row.prior_median:.3g}, SD {row.prior_sd:.3g} on the "
                    f"{row.scale} scale"
                ]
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
