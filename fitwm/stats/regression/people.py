"""What is known about each person, and a fit's design with that among its predictors."""

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from fitwm.design.design import Design
from fitwm.design.formula import column, factor
from fitwm.design.layout import FEWEST_PEOPLE, Layout
from fitwm.design.terms import Part
from fitwm.design.validity import refuse_collinear, refuse_gaps
from fitwm.design.variables import Variable
from fitwm.errors import InputError
from fitwm.inference.posterior import Posterior
from fitwm.limits import MAX_LEVELS
from fitwm.stats.variants import Variant, sample_again
from fitwm.tasks.reading.selection import person_columns
from fitwm.tasks.trials import Trials
from fitwm.wording import option

MOST_NUMBERED_GROUPS = 8
FEWEST_IN_GROUP = 3  # on average


@dataclass(frozen=True)
class Known:
    """By participant. Numbers are floats, and text and groups are ordered categories."""

    scores: pd.DataFrame
    covariates: pd.DataFrame
    groups: pd.DataFrame

    @property
    def adjusted_for(self) -> pd.DataFrame:
        return self.groups.join(self.covariates)


def gather(
    trials: Trials,
    scores: pd.DataFrame | None,
    *,
    score: Sequence[str] | None = None,
    covariates: Sequence[str] = (),
    groups: Sequence[str] = (),
    people: Collection[str] | None = None,
) -> Known:
    """Columns come from the scores or, if constant in each person, from the trials.

    Without `score`, every other numeric column of the scores is one. People without a group are
    left out.
    """
    groups, covariates = list(dict.fromkeys(groups)), list(dict.fromkeys(covariates))
    others = [*groups, *covariates]
    numeric = [] if scores is None else list(scores.select_dtypes("number"))
    chosen = [n for n in numeric if n not in others] if score is None else [*dict.fromkeys(score)]
    names = [*chosen, *others]
    if twice := [name for name in names if names.count(name) > 1 or name == "participant"]:
        raise InputError(f"{twice[0]} is in the model already. Give each column one role.")
    table = _columns(trials, scores, names, by_default=chosen if score is None else [])
    if words := [name for name in chosen if not is_numeric_dtype(table[name])]:
        raise InputError(
            f"The score {words[0]!r} is not numeric. To compare its levels, give it as --group."
        )
    table = table if people is None else table[table.index.isin(people)]
    for name in names:
        if name in groups or not is_numeric_dtype(table[name]):
            table[name] = _in_order(table[name], trials, scores)
        else:
            table[name] = table[name].astype(float).replace([np.inf, -np.inf], np.nan)
    for name in groups:
        _check_groups(table[name])
    table = table.dropna(subset=groups)
    return Known(table[chosen], table[covariates], table[groups])


def _columns(
    trials: Trials, scores: pd.DataFrame | None, names: list[str], by_default: list[str]
) -> pd.DataFrame:
    """A score that nobody named is taken as it stands, even if the trials have its name too."""
    if scores is not None:
        scores = scores.astype(dict.fromkeys(scores.select_dtypes("category"), object))
    own = replace(trials, table=trials.table.drop(columns=by_default, errors="ignore"))
    return person_columns(replace(own, scores=scores), names)


def _in_order(values: pd.Series, trials: Trials, scores: pd.DataFrame | None) -> pd.Series:
    name = str(values.name)
    if (
        scores is not None
        and name in scores
        and isinstance(scores[name].dtype, pd.CategoricalDtype)
    ):
        order = list(scores[name].cat.categories)
    else:
        order = replace(trials, scores=scores).levels(name)
    present = list(values.dropna().unique())
    levels = [level for level in dict.fromkeys([*order, *present]) if level in present]
    return values.astype(pd.CategoricalDtype(levels, ordered=True))


def _check_groups(groups: pd.Series) -> None:
    refuse_unusable(groups)
    levels, name = groups.cat.categories, str(groups.name)
    most = MOST_NUMBERED_GROUPS if is_numeric_dtype(levels) else MAX_LEVELS
    if len(levels) > min(most, max(groups.count() // FEWEST_IN_GROUP, 2)):
        slope = option("--formula", f"PARAMETER ~ {name}")
        raise InputError(
            f"{name} has {len(levels):,} values among {groups.count():,} people: too many "
            f"for groups. Give numbers a slope: fit with {slope}, or use `fitwm relate` with "
            f"{option('--score', name)}."
        )


def refuse_unusable(values: pd.Series) -> None:
    refuse_gaps(str(values.name), values)
    if values.nunique() < 2 and len(values) > 1:
        raise InputError(f"Everyone has the same {values.name}, so it can explain nothing.")


def refuse_redundant(columns: pd.DataFrame) -> None:
    """Among people who have them all, each column must add something to those before it."""
    complete = columns.dropna()
    refuse_collinear(
        {
            str(name): pd.get_dummies(values.to_frame(), drop_first=True).to_numpy(float)
            for name, values in complete.items()
        }
    )


def with_columns(design: Design, columns: pd.DataFrame, terms: Sequence[Part] = ()) -> Design:
    """For the people of `columns`, with a term for each column, and with these further terms.

    A number that nobody has is a latent variable. `terms` may name the design's factors.
    """
    columns = columns[columns.index.isin(design.people.index)]
    if len(columns) < FEWEST_PEOPLE:
        raise InputError(f"Too few people: a population needs {FEWEST_PEOPLE}.")
    own = {n: v for terms in design.population.values() for n, v in terms.variables.items()}
    variables = {name: own[name] for term in terms for name in term if name not in columns}
    for name, values in columns.items():
        variables[name] = new = _variable(design.trials, values)
        if name in own and not (
            own[name].kind == new.kind
            and name in design.people
            and values.astype(object).equals(design.people[name][values.index].astype(object))
        ):
            raise InputError(f"The fit's formulas have another {name}. Rename the column.")
    plain = columns.astype(dict.fromkeys(columns.select_dtypes("category"), object))
    wider = design.with_predictors(plain, variables, [*((name,) for name in columns), *terms])
    for one, name in product(wider.population.values(), columns):
        one.variables[name] = replace(one.variables[name], shown=variables[name].shown)
    known = wider.people.dropna(axis=1, how="all").dropna()
    every = own | variables
    refuse_collinear({n: every[n].basis(known[n]) for n in known if every[n].size})
    return wider


def _variable(trials: Trials, values: pd.Series) -> Variable:
    name, people = str(values.name), trials.table["participant"]
    if values.isna().all():
        return Variable(name, column(name), "number", True, weights=((0.0,), (1.0,)))
    if values.nunique() < 2:
        raise InputError(f"Everyone has the same {name}.")
    has = people.isin(values.index).to_numpy()
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return Variable.learn(column(name), trials, people.map(values), has)
    learned = Variable.learn(factor(name), trials, people.map(values.astype(object)), has)
    return replace(learned, shown=tuple(v for v in values.cat.categories if v in learned.levels))


def correlated(design: Design) -> Design:
    """For a question whose answer depends on how the parameters go together over people."""
    other = copy(design)
    other.spec = replace(design.spec, population="correlated")
    return other


def posterior_of(variant: Variant, design: Design) -> Posterior:
    """The fit's own, unless the design has come to differ from the fit's."""

    def essence(one: Design) -> tuple[object, ...]:
        terms = [terms.fixed for terms in one.population.values()]
        return len(one.units), one.spec.population, terms

    if essence(design) == essence(variant.design):
        return replace(variant.posterior, layout=Layout([design]))
    return sample_again([(variant, design)])
