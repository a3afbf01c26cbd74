"""What a cohort's trials can say about each parameter, and which formulas a model can take."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitwm.design.coded import Mask, distinct
from fitwm.design.specification import Specification
from fitwm.design.terms import Terms
from fitwm.design.units import Unit
from fitwm.errors import InputError
from fitwm.limits import MAX_COEFFICIENTS, MAX_ITEMS, MAX_LEVELS
from fitwm.models.contract import ExactModel
from fitwm.models.parameters import Parameter
from fitwm.tasks.trials import Trials
from fitwm.wording import in_prose, listing

if TYPE_CHECKING:
    from fitwm.design.design import Design


def informing_trials(
    spec: Specification, trials: Trials, units: Sequence[Unit]
) -> tuple[dict[str, Mask], dict[tuple[str, str], Any]]:
    """For each parameter, the scored trials that depend on it.

    Also, by unit digest and name, the value at which a redundant parameter is held.
    """
    answered = trials.table[spec.task.outcome].notna().to_numpy()
    fitted = [parameter for parameter in spec.parameters if parameter.bounds]
    bears, held = {p.name: np.zeros(len(answered), bool) for p in fitted}, {}
    for unit in units:
        table = trials.table.iloc[unit.rows]
        for parameter in fitted:
            own = answered[unit.rows] & np.asarray(
                parameter.affects(table) if parameter.affects else True, bool
            )
            if own.any() and parameter.is_free and _is_redundant(parameter, spec, table):
                assert parameter.effect
                held[unit.digest, parameter.name] = parameter.effect.none
            else:
                bears[parameter.name][unit.rows] = own
    return bears, held


def _is_redundant(parameter: Parameter, spec: Specification, table: pd.DataFrame) -> bool:
    if parameter.effect is None or parameter.effect.column not in table:
        return False
    column, _, on = parameter.effect
    acted_on = [p for p in spec.free if (not on or p.name in on) and p is not parameter]
    levels = table[column].to_numpy()
    for factors in {tuple(f for f in p.factors if f in table) for p in acted_on}:
        cells = [np.zeros(len(table)), *(table[name].to_numpy() for name in factors)]
        if len(distinct([*cells, levels])[1]) == len(distinct(cells)[1]):
            return True
    return False


def check_terms(terms: Terms, design: "Design") -> None:
    """Refuse what the model cannot take, with the reason."""
    spec, table, parameter = design.spec, design.trials.table, terms.parameter
    within = [name for name, variable in terms.variables.items() if not variable.is_between]
    start = f"{parameter.name} cannot vary by {in_prose(within)}"
    if sum(terms.size_of(term) for term in terms.fixed) > MAX_COEFFICIENTS:
        raise InputError(
            f"{parameter.name} cannot vary by {in_prose(terms.variables)}: the limit is "
            f"{MAX_COEFFICIENTS} levels or coefficients. Leave out some interactions."
        )
    if terms.items:
        _check_items(terms, design)
    if set(design.by) & set(terms.variables) and not design.is_by_cell(parameter.name):
        raise InputError(
            f"--by already fits each level apart. Take it out of {parameter.name}'s formula."
        )
    if parameter.per_trial or not within:
        return
    values = [design.values[name].to_numpy() for name in within]
    people = table["participant"].to_numpy()
    if parameter.name in design.within_problems:
        raise InputError(
            f"{start}: that changes within a learning problem, where only response parameters "
            "may. Choose a column that is constant within each problem."
        )
    if pd.Series(people[distinct([people, *values])[1]]).value_counts().max() > MAX_LEVELS:
        raise InputError(
            f"{start}: {spec.model.name} is run once for each of its values, and the limit is "
            f"{MAX_LEVELS} a person. Round the column, or choose a parameter that is per_trial."
        )


def _check_items(terms: Terms, design: "Design") -> None:
    spec, table = design.spec, design.trials.table
    model, start = spec.model, f"{terms.parameter.name} cannot have crossed random effects"
    if not isinstance(model, ExactModel) or not model.independent_trials or spec.task.sequence:
        raise InputError(f"{start}: they need an exact model whose trials are independent.")
    if not terms.parameter.per_trial:
        raise InputError(f"{start}: {model.name} does not let it change from trial to trial.")
    if spec.folds:
        raise InputError(
            f"{start} with --cv: the items' effects would be learned from the held-out trials. "
            "Compare by evidence."
        )
    if spec.population == "none":
        raise InputError(f"{start} with --no-population: they are learned from everyone.")
    if sum(len(terms.places[one]) for one in terms.items) > MAX_ITEMS:
        raise InputError(f"{start} on so many levels. The limit is {MAX_ITEMS}.")
    for one in terms.items:
        if len(empty := table["row"][design.values[one.column].isna()]):
            raise InputError(
                f"{one.column} is empty in rows {listing(empty)}. Give every trial a level."
            )
