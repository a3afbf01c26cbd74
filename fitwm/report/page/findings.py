"""What a run found, in plain sentences: the answers, and the reasons for caution."""

from collections.abc import Iterator

import pandas as pd

from fitwm.inference.person import UNINFORMED
from fitwm.report.page.answers import best_model, main_estimate, main_links, two_places
from fitwm.results.results import Results
from fitwm.stats.regression.outcomes import measurably_differ
from fitwm.stats.variants import NEEDS_REFIT, Variant, choose_variants, has_flag
from fitwm.wording import counted, listing

LOW_RELIABILITY = 0.5


def findings(results: Results) -> list[str]:
    return [*problems(results), *answers(results), *cautions(results)]


def answers(results: Results) -> list[str]:
    """The capacity comes first, also where a model without one fits best."""
    leading = leading_variants(results)[::-1]
    return [
        *(sentence for variant in leading for sentence in main_estimate(variant)),
        *(sentence for variant in leading for sentence in main_links(variant)),
        *best_model(results.comparison),
    ]


def cautions(results: Results) -> list[str]:
    variants = [variant for variant in choose_variants([results], ()) if len(variant.fits)]
    leading = leading_variants(results)
    sentences = [sentence for variant in leading for sentence in _cautions(variant)]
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


def _cautions(variant: Variant) -> Iterator[str]:
    if len(population := variant.population):
        yield from alike(population)
        weak = population[people_differ(population) & (population["reliability"] < LOW_RELIABILITY)]
        if len(weak):
            named = (
                f"{row.parameter} ({two_places(row.reliability)})" for row in weak.itertuples()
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
        furthest = f" The furthest are: {'; '.join(worst)}." if len(missed) else ""
        sentences.append(
            f"The data fall outside the 95% band of {label} in {len(missed):,} of "
            f"{counted(len(own), 'statistic')} ({len(missed) / len(own):.0%}; up to 5% is "
            f"expected).{furthest}"
        )
    return sentences
