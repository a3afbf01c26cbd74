"""What a run found, in plain sentences: which model won, what goes with what, what to doubt."""

from collections.abc import Iterator

import pandas as pd

from fitwm.inference.person import UNINFORMED
from fitwm.report.tables.numbers import Rounding
from fitwm.results.results import Results
from fitwm.stats.regression.links import HIERARCHICAL, headline_links
from fitwm.stats.regression.outcomes import measurably_differ
from fitwm.stats.regression.questions import EVERYONE
from fitwm.stats.variants import NEEDS_REFIT, Variant, choose_variants, has_flag
from fitwm.wording import counted, in_prose, listing

CLEAR = 2  # standard errors over people
TELLING = 3  # a Bayes factor, or 1 over it
LOW_RELIABILITY = 0.5
MOST_LINKS = 4
_TWO_PLACES = Rounding(2, "bounded").text


def findings(results: Results) -> list[str]:
    variants = [variant for variant in choose_variants([results], ()) if len(variant.fits)]
    sentences = [*problems(results), *_winner(results.comparison)]
    if leading := leading_variants(results):
        sentences += _links(results.wmc, leading[0])
    for variant in leading:
        sentences += _doubts(variant)
    if results.posteriors is None:
        sentences.append(
            f"There are no pooled estimates, evidence or predictive bands: {NEEDS_REFIT}."
        )
    elif leading and all(variant.lacks_population for variant in variants):
        sentences.append(
            f"Each estimate rests on that person alone, because {leading[0].lacks_population}."
        )
    if variants and results.predictive is not None:
        sentences += misfits(results.predictive[results.predictive["label"] == variants[0].key])
    return sentences


def problems(results: Results) -> list[str]:
    """The checks and the stages that failed."""
    return [f"{label}: {text}" for label, own in results.run["problems"].items() for text in own]


def leading_variants(results: Results) -> list[Variant]:
    """The best model that has something to estimate, and the best one with a capacity."""
    variants = [
        v for v in choose_variants([results], ()) if len(v.fits) and v.specification["free"]
    ]
    return list(dict.fromkeys([*variants[:1], *[v for v in variants if v.capacity][:1]]))


def leading_tables(results: Results) -> list[pd.DataFrame]:
    """The comparison, and the population and headline links of the leading models."""
    labels, links = [variant.key for variant in leading_variants(results)], results.wmc
    if links is not None:
        links = headline_links(links[links["sample"] == EVERYONE])
    own = (t[t["label"].isin(labels)] for t in (results.population, links) if t is not None)
    return [table for table in (results.comparison, *own) if table is not None]


def _winner(comparison: pd.DataFrame | None) -> Iterator[str]:
    if comparison is None or len(table := comparison.dropna(subset="aic")) < 2:
        return
    best, second = table.iloc[0], table.iloc[1]
    name = best["criterion"].replace("evidence", "log_evidence")
    lead, error = abs(second[f"delta_{name}"]), second[f"delta_{name}_se"]
    gap = f"{lead:,.1f} in {name.replace('_', ' ') if '_' in name else name.upper()}"
    gap += f" (standard error over people {error:,.1f})" if pd.notna(error) else ""
    is_clear = lead > CLEAR * error and not second["within_mc_error"]
    verdict = "fits best, and is clearly" if is_clear else "fits best, but is not clearly"
    yield (
        f"{best['label']} {verdict} ahead of {second['label']}: it leads by {gap}. It is the best "
        f"model for {best['n_best_' + best['criterion']]:g} of "
        f"{counted(int(best['n_people']), 'participant')}."
    )


def _links(links: pd.DataFrame | None, variant: Variant) -> Iterator[str]:
    if links is None:
        return
    wanted = pd.Series({"label": variant.key, "method": HIERARCHICAL, "sample": EVERYONE})
    own = links[links[wanted.index].eq(wanted).all(axis=1)].reindex(
        columns=[*links, *{"bf10"} - {*links}]
    )
    if (own := own.dropna(subset="bf10").sort_values("bf10", ascending=False)).empty:
        return
    found, absent = own[own["bf10"] > TELLING], own[own["bf10"] < 1 / TELLING]
    told = [
        f"{row.parameter} goes with {row.score} (r = {_TWO_PLACES(row.r)}, "
        f"{_TWO_PLACES(row.r_low)} to {_TWO_PLACES(row.r_high)})"
        for row in found.head(MOST_LINKS).itertuples()
    ]
    yield (
        f"Under {variant.label}, {in_prose(told) or 'no parameter clearly goes with a score'}. Of "
        f"{counted(len(own), 'link')} tested, the Bayes factor is above {TELLING} for "
        f"{len(found)} and below 1/{TELLING}, which speaks for no link, for {len(absent)}."
    )


def people_differ(population: pd.DataFrame) -> pd.Series:
    differ = measurably_differ(*(population[name] for name in ("sd", "sd_low", "reliability")))
    return differ | (population["structure"] == "shared")


def alike(population: pd.DataFrame) -> list[str]:
    """For each model, the parameters in which people do not measurably differ."""
    return [
        f"Under {label}, people do not measurably differ in {listing(own.unique(), 8)}. Do not "
        "interpret differences between their estimates."
        for label, own in population[~people_differ(population)].groupby("label", sort=False)[
            "parameter"
        ]
    ]


def _doubts(variant: Variant) -> Iterator[str]:
    if len(population := variant.population):
        yield from alike(population)
        weak = population[people_differ(population) & (population["reliability"] < LOW_RELIABILITY)]
        if len(weak):
            named = (
                f"{row.parameter} ({_TWO_PLACES(row.reliability)})" for row in weak.itertuples()
            )
            yield (
                f"Under {variant.label}, single people's estimates have low reliability for "
                f"{listing(named)}."
            )
    if note := variant.results.run["guessers"].get(variant.key):
        yield note
    flags = variant.fits["flags"].str.split("; ").explode()
    for flag, count in flags[flags.str.startswith(UNINFORMED)].value_counts().items():
        yield (
            f"Under {variant.label}, the trials of {counted(count, 'fit')} say nothing about "
            f"{flag.removeprefix(UNINFORMED)}. Its estimate there is only the prior."
        )
    for flag, words in {
        "at_chance": "were at chance",
        "few_draws": "have too few draws; raise --effort",
    }.items():
        if count := has_flag(variant.fits, flag).sum():
            yield f"Of the {len(variant.fits):,} fits of {variant.label}, {count:,} {words}."


def misfits(predictive: pd.DataFrame) -> list[str]:
    """For each model, how many statistics fall outside their band, and the worst of them."""
    sentences = []
    for label, own in predictive.dropna(subset="low").groupby("label", sort=False):
        missed = own[own["outside"]]
        gap = (missed["observed"] - missed["predicted"]).abs() / (
            missed["high"] - missed["low"] + 1e-3
        )
        worst = (
            f"{', '.join(filter(None, (row.statistic, row.condition)))} at {row.x}"
            for row in missed.loc[gap.nlargest(3).index].fillna({"condition": ""}).itertuples()
        )
        sentences.append(
            f"The data fall outside the 95% band of {label} in {len(missed):,} of "
            f"{counted(len(own), 'statistic')} ({len(missed) / len(own):.0%}; up to 5% is "
            "expected)." + f" The furthest are: {'; '.join(worst)}." * bool(len(missed))
        )
    return sentences
