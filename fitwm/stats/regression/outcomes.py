"""The quantities of a fit that can be linked with something, and a design for those links."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitwm.design.design import Design
from fitwm.design.names import Quantity
from fitwm.design.terms import Part
from fitwm.inference.posterior import reliability, spread_of
from fitwm.models.contract import Floats
from fitwm.stats.regression.estimates import Estimates
from fitwm.stats.regression.people import with_columns
from fitwm.stats.variants import Variant

RELIABLE, LEAST_SHARE = 0.5, 0.05
TANGLED = 0.45  # a correlation between two parameters' errors, at which they share a fifth
ALIKE = "no r, because people do not measurably differ in this"


def measurably_differ(sd: Any, sd_low: Any, reliable: Any) -> Any:
    """People do if their estimates are reliable, or their variance is surely not tiny beside error.

    The reliability is the true variance's part of the two together, which gives that of the error.
    """
    return (reliable >= RELIABLE) | (sd_low**2 * reliable > LEAST_SHARE * sd**2 * (1 - reliable))


class Outcome(NamedTuple):
    """`levels` are those of the `by` columns."""

    quantity: Quantity
    name: str
    levels: dict[str, Any]
    people: set[str]
    reliability: float
    note: str

    def differs(self, variance: Floats) -> bool:
        return bool(measurably_differ(*spread_of(np.sqrt(variance))[:2], self.reliability))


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
    pooled = {fit.factor_name(n) for n, v in design.people.items() if v.nunique() > 1} - {*strata}
    found: dict[Quantity, set[str]] = {}
    for quantity, people in (fit.quantities if derived else fit.fitted).items():
        if (quantity in fit.fitted or quantity.parameter in derived) and fit.is_personal(quantity):
            cell = tuple(pair for pair in quantity.cell if fit.factor_name(pair[0]) not in pooled)
            found.setdefault(quantity._replace(cell=cell), set()).update(people)
    draws = {quantity: fit.people(quantity, sorted(people)) for quantity, people in found.items()}
    errors = {one: _errors(own) for one, own in draws.items() if not fit.is_derived(one)}
    outcomes = []
    for quantity in sorted(
        found, key=lambda one: one.parameter != variant.specification["capacity"]
    ):
        name, people = quantity.name(design.by), found[quantity]
        levels = {factor: level for factor, level in quantity.cell if factor in design.by}
        tangled = [
            other.parameter
            for other in (errors if quantity in errors else ())
            if other.parameter != quantity.parameter and found[other] == people
            if abs(errors[other] @ errors[quantity]) > TANGLED
        ]
        note = (
            f"the trials hardly tell {name} from {tangled[0]}, so a link may be either's"
            if tangled
            else ""
        )
        outcomes.append(Outcome(quantity, name, levels, people, reliability(draws[quantity]), note))
    return outcomes


def _errors(draws: Floats) -> Floats:
    """What is uncertain about each person beside the others, as one vector of length 1."""
    apart = draws - draws.mean(axis=1, keepdims=True)
    errors = np.ravel(apart - apart.mean(axis=0))
    return errors / max(float(np.linalg.norm(errors)), 1e-300)


def linked(
    design: Design, columns: pd.DataFrame, group: str | None, slopes: Sequence[Part]
) -> Design:
    """With these columns, and with each of the `slopes` in every stratum."""
    strata = strata_of(design, group)
    groups = [(*strata, group)] if group else [strata]
    return with_columns(design, columns, [*groups, *((*part, *strata) for part in slopes)])
