"""What is known about each person, and the regressions that a request for links implies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.wording import level_name

EVERYONE = "all"


@dataclass(frozen=True)
class Predictors:
    """Each table is indexed by participant."""

    scores: pd.DataFrame
    covariates: pd.DataFrame
    groups: pd.Series | None


@dataclass(frozen=True)
class Question:
    """One coefficient to test: that of the first column, among people who have every value."""

    score: str
    group: str
    columns: pd.DataFrame
    is_contrast: bool = False


def gather_predictors(
    scores: pd.DataFrame | None,
    trials: pd.DataFrame,
    *,
    score: Sequence[str] = (),
    covariates: Sequence[str] = (),
    group: str | None = None,
    composite: bool = False,
) -> Predictors:
    """Named columns come from the scores or, if constant within each person, from the trials."""
    people = pd.Index(trials["participant"].unique())
    known = pd.DataFrame(index=people) if scores is None else scores.set_index("participant")
    numeric = list(known.select_dtypes("number"))
    others = [*covariates, *([group] if group else [])]
    chosen = list(dict.fromkeys(score)) or [name for name in numeric if name not in others]

    problems = []
    known = known.reindex(people)
    for name in dict.fromkeys([*chosen, *others]):
        if name in known:
            continue
        if name not in trials or name == "participant":
            found = ", ".join(map(str, known.columns)) or "no columns"
            problems.append(f"There is no column {name!r}. The scores have: {found}.")
        elif trials.groupby("participant")[name].nunique().max() > 1:
            problems.append(f"Column {name!r} changes within a person. Fit with --by instead.")
        else:
            known[name] = trials.groupby("participant")[name].first()
    problems += [
        f"The score {name!r} is not numeric. To compare its levels, give it as --group."
        for name in chosen
        if name in known and not pd.api.types.is_numeric_dtype(known[name])
    ]
    if not chosen and not group:
        problems.append("There is nothing to relate the fits to. Give --wmc FILE or --group COL.")
    if problems:
        raise InputError(*problems)

    values = known[chosen].astype(float).replace([np.inf, -np.inf], np.nan)
    if composite and chosen:
        standard = (values - values.mean()) / values.std()
        values = standard.mean(axis=1, skipna=False).to_frame("composite")
    groups = known[group].dropna().sort_values().map(level_name) if group else None
    return Predictors(values, known[list(dict.fromkeys(covariates))], groups)


def questions(predictors: Predictors, people: pd.Index) -> Iterator[Question]:
    """Each score's slope. With groups, also their differences, own slopes and interactions."""
    covariates = predictors.covariates.reindex(people)
    scores = predictors.scores.reindex(people)
    if predictors.groups is None:
        for name, values in scores.items():
            yield Question(name, EVERYONE, _columns(values, covariates))
        return

    groups = predictors.groups.reindex(people)
    reference, *levels = list(predictors.groups.unique()) or [""]
    member = pd.DataFrame({level: groups == level for level in levels}, index=people, dtype=float)
    member = member.where(groups.notna(), axis=0)
    contrasts = {level: f"{groups.name}: {level} vs {reference}" for level in levels}
    if not levels:
        yield Question(groups.name, EVERYONE, _columns(groups.notna() * 1.0), is_contrast=True)
    for level, contrast in contrasts.items():
        columns = _columns(member[level], member.drop(columns=level), covariates)
        yield Question(contrast, EVERYONE, columns, is_contrast=True)
    for name, values in scores.items():
        yield Question(name, EVERYONE, _columns(values, member, covariates))
        for level in [reference, *levels]:
            own = _columns(values.where(groups == level), covariates)
            yield Question(name, f"{groups.name} = {level}", own)
        products = member.mul(values, axis=0)
        for level, contrast in contrasts.items():
            rest = products.drop(columns=level), values, member, covariates
            columns = _columns(products[level], *rest)
            yield Question(f"{name} x {contrast}", EVERYONE, columns, is_contrast=True)


def _columns(tested: pd.Series, *others: pd.Series | pd.DataFrame) -> pd.DataFrame:
    """Complete rows as numbers: text becomes indicators, and constant covariates are dropped."""
    parts = [part for part in (tested, *others) if part.ndim == 1 or part.shape[1]]
    table = pd.concat(map(pd.DataFrame, parts), axis=1, ignore_index=True)
    table = table.replace([np.inf, -np.inf], np.nan).dropna()
    varying = [0, *(name for name in table.columns[1:] if table[name].nunique() > 1)]
    return pd.get_dummies(table[varying], drop_first=True).astype(float)
