"""What a cohort's trials can say about each parameter, and which formulas a model can take."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitwm.design.coded import Mask, distinct
from fitwm.design.specification import Specification
from fitwm.design.terms import Terms
from fitwm.design.units import Unit
from fitwm.errors import InputError
from fitwm.limits import MAX_COEFFICIENTS, MAX_ITEMS, MAX_LEVELS
from fitwm.models.contract import ExactModel, Floats
from fitwm.models.parameters import Parameter
from fitwm.tasks.trials import Trials
from fitwm.wording import in_prose, listing

if TYPE_CHECKING:
    from fitwm.design.design import Design

FEWEST_VALUES, LEAST_SHARE = 5, 1 / 4  # of people, in a column that has gaps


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


def check_terms(terms: Terms, design: Design) -> None:
    """Refuse what the model cannot take, with the reason."""
    spec, table, parameter = design.spec, design.trials.table, terms.parameter
    within = [name for name, variable in terms.variables.items() if not variable.is_between]
    start = f"{parameter.name} cannot vary by {in_prose(within)}"
    if sum(terms.size_of(term) for term in terms.fixed) > MAX_COEFFICIENTS:
        raise InputError(
            f"{parameter.name} cannot vary by {in_prose(terms.variables)}: the limit is "
            f"{MAX_COEFFICIENTS} levels or coefficients. Leave out some interactions."
        )
    if parameter.name in spec.formulas:
        _check_columns(terms, design)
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


def _check_columns(terms: Terms, design: Design) -> None:
    values = pd.DataFrame({name: design.values[name] for name in terms.variables})
    people = values.groupby(design.trials.table["participant"]).first()
    for name, own in values.items():
        refuse_gaps(name, people[name])
        if own.nunique() < 2:
            raise InputError(
                f"{name} is the same on every trial. "
                f"Take it out of {terms.parameter.name}'s formula."
            )
    known = values.dropna().drop_duplicates()
    if len(known) > 1:
        bases = {name: v.basis(known[name]) for name, v in terms.variables.items() if v.size}
        refuse_collinear(bases, is_complete=len(values.dropna()) > len(known))


def refuse_gaps(name: str, by_person: pd.Series) -> None:
    """A few missing values are estimated, but not from next to none."""
    n, known = len(by_person), by_person.count()
    if known < min(n - 1, max(FEWEST_VALUES, LEAST_SHARE * n)):
        raise InputError(
            f"{name} has a value for only {known:,} of {n:,} people. Fill it in, leave it out, or "
            "choose the people who have it with --where."
        )


def refuse_collinear(bases: Mapping[str, Floats], is_complete: bool = False) -> None:
    """Each variable's columns must add something to the others'.

    Rows that are too few to tell are passed, unless they are all the combinations that occur.
    """
    if len(bases) < 2:
        return
    centred = {name: x - x.mean(axis=0) for name, x in bases.items() if len(x)}
    if not centred or (not is_complete and len(x := np.hstack([*centred.values()])) <= x.shape[1]):
        return

    def rank(names: Sequence[str]) -> int:
        x = np.hstack([centred[name] for name in names])
        return int(np.linalg.matrix_rank(x / np.maximum(np.linalg.norm(x, axis=0), 1e-6), 1e-6))

    for name in reversed(centred):
        others = [other for other in centred if other != name]
        if rank([name]) and rank(others) == rank([*others, name]):
            alone = [other for other in others if rank([other]) == rank([other, name])]
            raise InputError(
                f"{name} is collinear with {in_prose(alone or others)}, so their effects cannot be "
                "told apart. Leave one out."
            )


def _check_items(terms: Terms, design: Design) -> None:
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
