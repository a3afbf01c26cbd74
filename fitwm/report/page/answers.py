"""What a fit is run for, in sentences: the capacity, its links, and the best model."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from fitwm.design.names import column_name, is_slope, parameter_of
from fitwm.report.tables.numbers import Rounding, choose_roundings
from fitwm.stats.regression.links import HIERARCHICAL, headline_links, level_column
from fitwm.stats.regression.questions import EVERYONE
from fitwm.stats.variants import Variant
from fitwm.wording import counted, in_prose

CLEAR = 2  # standard errors over people
TELLING = 3  # a Bayes factor, or 1 over it
MOST_LINKS = MOST_CELLS = 4
_ALIKE = ["name", "p", "bf10", "note"]

two_places = Rounding(2, "bounded").text


def main_parameter(variant: Variant) -> str:
    """The capacity, or else the first free parameter, which in a slot model is the capacity."""
    return variant.specification["capacity"] or next(iter(variant.specification["free"]))


def main_estimate(variant: Variant) -> Iterator[str]:
    """Of many cells there is no sentence: they are left to the table."""
    name = main_parameter(variant)
    meaning = variant.description_of(name)
    under, named = f"Under {variant.label},", f"{name} ({meaning})" if meaning else name
    if len(population := _cells(variant.population, name, variant)):
        if len(population) <= MOST_CELLS:
            told = [_typical(row, name) for row in population.itertuples()]
            yield f"{under} the typical person's {named} is {'; '.join(told)}."
    elif len(people := _cells(variant.estimates, name, variant)) == 1:
        yield f"{under} {named} is {_interval(*people.iloc[0][['estimate', 'low', 'high']])}."
    elif len(people) and (people["cell"] == name).all():
        low, middle, high = _numbers(*people["estimate"].quantile([0, 0.5, 1]))
        yield f"{under} {named} runs from {low} to {high} over people, with a median of {middle}."


def _cells(table: pd.DataFrame, name: str, variant: Variant) -> pd.DataFrame:
    """The rows of this parameter's values, each with its name and any `by` levels as `cell`."""
    is_value = [parameter_of(one) == name and not is_slope(one) for one in table["parameter"]]
    own = table.loc[pd.Series(is_value, table.index, bool)]
    rows = own[["parameter", *variant.by]].itertuples(index=False)
    return own.assign(cell=[column_name(parameter, levels) for parameter, *levels in rows])


def _typical(row: Any, name: str) -> str:
    text = _interval(row.median, row.median_low, row.median_high)
    text += "" if row.cell == name else f" for {row.cell}"
    if pd.isna(row.reliability):
        return text
    return f"{text}, with a reliability of {two_places(row.reliability)}"


def _numbers(*values: float) -> list[str]:
    [rounding] = choose_roundings(pd.DataFrame([values]), "own")
    return list(map(rounding.text, values))


def _interval(*three: float) -> str:
    return "{} [{}, {}]".format(*_numbers(*three))


def main_links(variant: Variant) -> Iterator[str]:
    """The main parameter's, whatever they are, and then the others that are clear."""
    if (links := variant.results.wmc) is None:
        return
    own = links[(links["label"] == variant.key) & (links["sample"] == EVERYONE)]
    own = headline_links(own).reindex(columns=dict.fromkeys([*own, "bf10"]))
    by = [column for column in map(level_column, variant.by) if column in own]
    own["name"] = [
        column_name(parameter, [level for level in levels if pd.notna(level)])
        for parameter, *levels in own[["parameter", *by]].itertuples(index=False)
    ]
    is_main = own["parameter"].map(parameter_of) == main_parameter(variant)
    is_main &= is_main.sum() <= MOST_LINKS
    main, under = own[is_main], f"Under {variant.label},"
    if len(main) > 1 and main["r"].isna().all() and len(main.drop_duplicates(_ALIKE)) == 1:
        main = main.head(1).assign(score=in_prose(main["score"].unique(), "or"))
    if len(main):
        yield f"{under} {'; '.join(map(_link, main.itertuples()))}."
    others = own[~is_main & (own["method"] == HIERARCHICAL)].dropna(subset="bf10")
    if len(others):
        found = others[others["bf10"] > TELLING].sort_values("bf10", ascending=False)
        n_absent = (others["bf10"] < 1 / TELLING).sum()
        yield (
            f"Of {counted(len(others), 'other link' if len(main) else 'link')} under "
            f"{variant.label}, the Bayes factor is above {TELLING} for {len(found) or 'none'}, and "
            f"below 1/{TELLING}, which speaks for no link, for {n_absent or 'none'}."
        )
        if len(found):
            yield f"Most clearly, {in_prose(map(_link, found.head(MOST_LINKS).itertuples()))}."


def _link(row: Any) -> str:
    facts = []
    if pd.notna(row.bf10):
        [rounding] = choose_roundings(pd.DataFrame([row.bf10]), "ratio")
        facts.append(f"Bayes factor {rounding.text(row.bf10)}")
    elif pd.notna(row.p):
        facts.append(f"p {Rounding(3, 'p').text(row.p)}".replace("p .", "p = ."))
    if pd.notna(row.note) and row.note:
        facts.append(row.note)
    aside = f" ({'; '.join(facts)})" if facts else ""
    if pd.isna(row.r):
        return f"{row.name} has no estimate of its correlation with {row.score}{aside}"
    interval = f" [{two_places(row.r_low)}, {two_places(row.r_high)}]"
    size = two_places(row.r) + (interval if pd.notna(row.r_low) else "")
    return f"{row.name} correlates {size} with {row.score}{aside}"


def best_model(comparison: pd.DataFrame | None) -> Iterator[str]:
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
