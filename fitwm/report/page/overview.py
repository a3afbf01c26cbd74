"""A run on one screen: what `fit` prints, and how `Results` shows itself."""

from dataclasses import dataclass
from textwrap import fill

from fitwm.report.page.findings import answers, cautions, leading_variants, problems
from fitwm.report.provenance import caveats
from fitwm.report.tables.layout import PrintedTable, console_text, plain_signs, printable, typeset
from fitwm.results.results import Results
from fitwm.wording import counted

WIDTH = 100
MOST_ROWS = 24


@dataclass(frozen=True)
class Overview:
    """Sentences stand before and after a few short tables."""

    before: list[str]
    tables: list[PrintedTable]
    after: list[str]

    def __repr__(self) -> str:
        before, after = (
            "\n".join(fill(plain_signs(printable(sentence)), WIDTH) for sentence in part)
            for part in (self.before, self.after)
        )
        return "\n\n".join(filter(None, [before, *map(console_text, self.tables), after]))

    def _repr_html_(self) -> str:
        from fitwm.report.web import fill_template  # the console can do without Jinja

        return fill_template("overview.html", overview=self)


def overview(results: Results) -> Overview:
    """The capacity, its links and the best model, with the reasons for caution."""
    after = [*cautions(results), *flag_counts(results), *caveats(results.data)]
    return Overview([*problems(results), *answers(results)], _tables(results), after)


def _tables(results: Results) -> list[PrintedTable]:
    tables = []
    for variant in leading_variants(results)[::-1]:
        names = ["label", "parameter", *variant.by]
        if len(variant.population):
            tables.append(typeset(variant.population, only=[*names, "median", "reliability", "n"]))
        elif results.parameters is not None and 0 < len(variant.estimates) <= MOST_ROWS:
            tables.append(typeset(variant.estimates, only=["participant", *names, "estimate"]))
    if (comparison := results.comparison) is not None and len(comparison) > 1:
        criterion = comparison["criterion"].iloc[0]
        gap = f"delta_{criterion.replace('evidence', 'log_evidence')}"
        tables.append(typeset(comparison, only=["label", gap, f"n_best_{criterion}"]))
    return tables


def flag_counts(results: Results) -> list[str]:
    flags = results.fits["flags"].str.split("; ").explode().str.partition(":")[0]
    counts = flags[flags != ""].reset_index().drop_duplicates()[0].value_counts()
    listed = ", ".join(f"{flag} {count}" for flag, count in counts.items())
    return [f"Flags on {counted(len(results.fits), 'fit')}: {listed}."] if listed else []
