"""The report: one page that needs no network and runs no script."""

from base64 import b64encode
from dataclasses import replace

import pandas as pd

from fitwm.report.page.figures import exhibits, picture
from fitwm.report.page.findings import alike, findings, leading_variants
from fitwm.report.page.methods import describe_methods
from fitwm.report.provenance import caveats
from fitwm.report.tables.layout import PrintedTable, styled, typeset
from fitwm.report.web import fill_template
from fitwm.results.results import Results
from fitwm.stats.checks.predictive import from_stored_simulations
from fitwm.stats.comparison.table import compare_models
from fitwm.stats.regression.links import headline_links, relate_to_scores
from fitwm.stats.variants import choose_variants
from fitwm.tasks.registry import TASKS
from fitwm.tasks.summary import summarise

MOST_ROWS = 1000
MOST_NAMES = 12
SECTIONS = {
    "estimates": "Estimates",
    "capacity": "Links with scores",
    "comparison": "Which model fits best",
    "profiles": "Each person's profile",
    "behaviour": "Data against model",
    "data": "How the data were read",
    "flags": "Flags",
    "methods": "Methods",
}
FLAGS = {
    "at_bound": "The estimate is at an end of its searched range.",
    "lower_bound_only": (
        "The capacity's interval reaches the top rung: read it as its low end or more."
    ),
    "flat_profile": "The capacity's interval spans the ladder, so its estimate says little.",
    "at_chance": "Performance was not above chance.",
    "constant_response": "The response was always the same.",
    "noisy": "The log-likelihood's Monte Carlo error is above 1. Refit with a higher --effort.",
    "uninformed": "These trials say nothing about that parameter, so its estimate is the prior.",
    "few_draws": "The posterior rests on few effective draws. Refit with a higher --effort.",
    "failed": "There is no fit, for the reason given.",
}


def render_report(results: Results) -> str:
    sentences, results = findings(results), _with_tables(results)
    assert results.comparison is not None
    drawn = [(e, b64encode(picture(e.figure, ".svg")).decode()) for e in exhibits(results)]
    summary = summarise(results.data)
    tables = {"data": _performance(summary.conditions), "flags": _flags(results)}
    if len(results.comparison) > 1:
        tables["comparison"] = typeset(results.comparison)
    details: dict[str, dict[str, PrintedTable]] = {"estimates": {}, "capacity": {}}
    leading = [variant.key for variant in leading_variants(results)]
    if (population := results.population) is not None:
        tables["estimates"] = _shortened(
            population[population["label"].isin(leading)], "population.csv"
        )
        if not population["label"].isin(leading).all():
            details["estimates"]["Every model's population"] = _shortened(
                population, "population.csv"
            )
    if results.wmc is not None and len(results.wmc):
        headline = headline_links(results.wmc[results.wmc["label"].isin(leading)])
        tables["capacity"] = _shortened(headline, "wmc.csv")
        details["capacity"]["Every model, by every method"] = _shortened(results.wmc, "wmc.csv")
    for variant in (variant for variant in choose_variants([results], ()) if len(variant.fits)):
        if (people := results.parameters) is not None and variant.specification["free"]:
            own = _shortened(people[people["label"] == variant.key], "parameters.csv")
            details["estimates"][f"Each person's estimates under {variant.label}"] = own
        best = _shortened(variant.fits.drop(columns="label"), "fits.csv")
        details["estimates"][f"Each person's best fit under {variant.label}"] = best
    filled = {*tables, *(exhibit.section for exhibit, _ in drawn), "estimates", "methods"}
    return fill_template(
        "report.html",
        title=f"{TASKS[results.data.task].title.capitalize()}: model fits",
        warning=_warning(results),
        findings=sentences,
        sections={name: text for name, text in SECTIONS.items() if name in filled},
        summary=summary,
        tables=tables,
        details=details,
        remarks={"estimates": [] if results.population is None else alike(results.population)},
        exhibits=drawn,
        methods=describe_methods(results, results.comparison, results.wmc),
    )


def figure_files(results: Results, suffix: str) -> dict[str, bytes]:
    """The report's figures, one file each."""
    return {f"{e.name}{suffix}": picture(e.figure, suffix) for e in exhibits(_with_tables(results))}


def _with_tables(results: Results) -> Results:
    if results.comparison is None:
        results = replace(results, comparison=compare_models([results]))
    if results.predictive is None:
        results = replace(results, predictive=from_stored_simulations(results))
    if results.wmc is None and results.data.scores is not None:
        results = replace(
            results, wmc=relate_to_scores(choose_variants([results], ()), results.data.scores)
        )
    return results


def _shortened(table: pd.DataFrame, file: str) -> PrintedTable:
    layout = typeset(table.head(MOST_ROWS))
    rest = styled(f"These are the first {MOST_ROWS:,} rows; {file} has them all.")
    return replace(layout, note=layout.note + rest) if len(table) > MOST_ROWS else layout


def _warning(results: Results) -> str:
    sentences = caveats(results.data)
    if failed := results.fits["log_lik"].isna().sum():
        sentences.append(f"{failed:,} of {len(results.fits):,} fits failed; see the flags.")
    return " ".join(sentences)


def _performance(conditions: pd.DataFrame) -> PrintedTable:
    headings = {"mean_abs_error": "Mean absolute error", "circular_sd": "Circular SD"}
    layout = typeset(
        conditions.head(MOST_ROWS).rename(
            columns=lambda name: headings.get(name, name.replace("_", " ").capitalize())
        )
    )
    note = styled("Trials are pooled over people.")
    return replace(layout, title="Performance by Condition", note=note)


def _flags(results: Results) -> PrintedTable | None:
    fits = results.fits
    flags = fits["flags"].fillna("").str.split("; ").explode()
    rows = []
    for (flag, label), people in fits.loc[flags.index].groupby([flags.to_numpy(), "label"]):
        if flag:
            names = people["participant"].unique()
            more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
            rows.append((flag, label, len(people), ", ".join(names[:MOST_NAMES]) + more))
    if not rows:
        return None
    table = pd.DataFrame(rows, columns=["Flag", "Model", "Fits", "Participants"])
    present = set(table["Flag"].str.partition(":")[0])
    note = " ".join(f"*{flag}*: {meaning}" for flag, meaning in FLAGS.items() if flag in present)
    return replace(
        typeset(table.head(MOST_ROWS)), title="Flagged Fits", note=styled(note), n_stubs=0
    )
