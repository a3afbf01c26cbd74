"""What conditions, numbers and groups do to each parameter: the table of `effects`.

It is read from the fit's own posterior. Only further groups, or fewer people, are sampled anew.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import pandas as pd

from fitwm.design.design import Design
from fitwm.errors import InputError
from fitwm.stats.regression.contrasts import ESTIMATE, families_of
from fitwm.stats.regression.estimates import Estimates, is_chosen, note
from fitwm.stats.regression.people import gather, posterior_of, with_columns
from fitwm.stats.sensitivity import Interval, guessers_in, what_changes, without_guessers
from fitwm.stats.variants import Variant
from fitwm.wording import counted

COLUMNS = [
    *("model", "label", "parameter", "kind", "term", "scale", "n", "estimate", "low", "high"),
    *("difference", "difference_low", "difference_high", "p", "bf10", "bf10_narrow", "bf10_wide"),
    *("bf10_overall", "prior_sd", "note"),
]


class Effects(NamedTuple):
    table: pd.DataFrame
    estimates: Estimates


def has_conditions(variant: Variant) -> bool:
    spec = variant.specification
    return bool(variant.by or spec.get("factors") or spec.get("formulas"))


def estimate_effects(
    variant: Variant,
    groups: Sequence[str],
    scores: pd.DataFrame | None,
    people: Collection[str] | None = None,
    parameters: Collection[str] = (),
) -> Effects:
    def rows(estimates: Estimates) -> pd.DataFrame:
        chosen = (
            cells
            for cells in families_of(estimates)
            if any(is_chosen(one, parameters) for one in cells.quantities.values())
        )
        table = pd.DataFrame(row for cells in chosen for row in cells.rows()).reindex(
            columns=COLUMNS
        )
        return table.set_index(["parameter", "kind", "term"], drop=False)

    estimates = in_groups(variant, groups, scores, people)
    table = with_cautions(variant, estimates, rows, people)
    return Effects(table.assign(model=variant.model, label=variant.label), estimates)


def in_groups(
    variant: Variant,
    groups: Sequence[str],
    scores: pd.DataFrame | None,
    people: Collection[str] | None = None,
) -> Estimates:
    """The fit among these people, with a mean and an SD for each combination of the groups."""
    design = variant.design
    within = {
        name
        for terms in design.population.values()
        for name, variable in terms.variables.items()
        if variable.kind == "factor" and not variable.is_between
    }
    groups = [name for name in dict.fromkeys(groups) if name not in within]
    if groups or people is not None:
        known = gather(design.trials, scores, score=(), groups=groups, people=people)
        design = with_columns(design, known.groups, [tuple(groups)] if groups else [])
    return Estimates(design, posterior_of(variant, design))


def with_cautions(
    variant: Variant,
    estimates: Estimates,
    rows: Callable[[Estimates], pd.DataFrame],
    people: Collection[str] | None,
) -> pd.DataFrame:
    """The rows, with notes on failed checks, on people left out, and on what guessers change."""
    table, design = rows(estimates), estimates.design
    asked = variant.design.people.index
    asked = asked if people is None else asked[asked.isin(people)]
    common = estimates.problems
    if ungrouped := len(asked) - len(design.people):
        common.append(f"{counted(ungrouped, 'participant')} without a group left out")
    changes = _changes(variant, design, table, rows)
    notes = (note(own, change, *common) for own, change in zip(table["note"], changes, strict=True))
    return table.assign(note=list(notes)).reset_index(drop=True)


def _changes(
    variant: Variant, design: Design, table: pd.DataFrame, rows: Callable[[Estimates], pd.DataFrame]
) -> list[str]:
    if not (guessers := guessers_in(variant, design)):
        return [""] * len(table)
    try:
        fewer = without_guessers(variant, design)
    except InputError as error:
        return [str(error)] * len(table)
    rest = Estimates(fewer, posterior_of(variant, fewer))
    others = rows(rest).reindex(table.index)
    cautions = [f"without those at chance: {text}" for text in rest.posterior.problems]
    is_tested = table.reindex(columns=["kind"])["kind"].ne("mean")
    pairs = zip(*(own[list(ESTIMATE)].to_numpy(float) for own in (table, others)), strict=True)
    return [
        note(what_changes(guessers, Interval(*before), Interval(*after), tested), *cautions)
        for (before, after), tested in zip(pairs, is_tested, strict=True)
    ]
