"""The quantities of a fit that can be linked with something, and a design for those links."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitwm.design.design import Design
from fitwm.design.names import Quantity
from fitwm.design.terms import Part
from fitwm.inference.posterior import ENDS, reliability
from fitwm.models.contract import Floats
from fitwm.stats.regression.estimates import Estimates
from fitwm.stats.regression.people import with_columns
from fitwm.stats.variants import Variant

# People differ if the interval of their true variance lies above this share of the error's.
LEAST_DIFFERENCE = 0.05
ALIKE = "no r, because people do not measurably differ in this"


class Outcome(NamedTuple):
    """`levels` are those of the `by` columns. `error` is the variance of a measurement."""

    quantity: Quantity
    name: str
    levels: dict[str, Any]
    people: set[str]
    reliability: float
    error: float

    def differs(self, variance: Floats) -> bool:
        return bool(np.quantile(variance, ENDS[0]) > LEAST_DIFFERENCE * self.error)


def strata_of(design: Design, group: str | None) -> Part:
    """The factors between people whose levels have their own values, and so their own links."""
    return tuple(
        dict.fromkeys(
            name
            for terms in design.population.values()
            for name in terms.of_kind("factor", terms.variables)
            if terms.variables[name].is_between and terms.variables[name].size
            if name in design.trials.table and name != group
        )
    )


def outcomes_of(variant: Variant, group: str | None, derived: Collection[str]) -> list[Outcome]:
    """The capacity first, then all else in which people may differ, then `derived`."""
    design = variant.design
    fit, strata = Estimates(design, variant.posterior), strata_of(design, group)
    pooled = {
        name
        for name in map(fit.factor_name, design.people)
        if name not in strata
        and (name == group or design.people.get(name, pd.Series()).nunique() != 1)
    }
    found: dict[Quantity, set[str]] = {}
    for quantity, people in (fit.quantities if derived else fit.fitted).items():
        if (quantity in fit.fitted or quantity.parameter in derived) and fit.is_personal(quantity):
            cell = tuple(pair for pair in quantity.cell if fit.factor_name(pair[0]) not in pooled)
            found.setdefault(quantity._replace(cell=cell), set()).update(people)
    outcomes = []
    for quantity in sorted(
        found, key=lambda one: one.parameter != variant.specification["capacity"]
    ):
        draws = fit.people(quantity, sorted(found[quantity]))
        share, left = reliability(draws), (draws - draws.mean(axis=1, keepdims=True)).var(axis=0)
        levels = {factor: level for factor, level in quantity.cell if factor in design.by}
        name, error = quantity.name(design.by), left.mean() / max(share, 1e-9)
        outcomes.append(Outcome(quantity, name, levels, found[quantity], share, error))
    return outcomes


def linked(
    design: Design, columns: pd.DataFrame, group: str | None, slopes: Sequence[Part]
) -> Design:
    """With these columns, and with each of the `slopes` in every stratum."""
    strata = strata_of(design, group)
    groups = [(*strata, group)] if group else [strata]
    return with_columns(design, columns, [*groups, *((*part, *strata) for part in slopes)])
