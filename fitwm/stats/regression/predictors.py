"""What is known about each person, and the regressions that a request for links implies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.stats.regression.fit import Design
from fitwm.wording import level_name

EVERYONE = "all"


@dataclass(frozen=True)
class Predictors:
    """Each table is indexed by participant. An uncertain score has `plausible` values too."""

    scores: pd.DataFrame
    covariates: pd.DataFrame
    groups: pd.Series | None
    plausible: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def with_uncertain(self, plausible: Mapping[str, pd.DataFrame]) -> "Predictors":
        means = pd.DataFrame({name: values.mean(axis=1) for name, values in plausible.items()})
        return replace(self, scores=means.reindex(self.scores.index), plausible=plausible)

    @property
    def adjusted_for(self) -> pd.DataFrame:
        """The covariates and groups as numbers, for those who have them all."""
        others = [self.covariates, *([] if self.groups is None else [self.groups])]
        return columns_of(pd.Series(0.0, self.scores.index), *others).iloc[:, 1:]


@dataclass(frozen=True)
class Question:
    """One coefficient to test: that of the first column, among people who have every value.

    `of_score` names the score that the columns are made from, if any is.
    """

    score: str
    group: str
    columns: pd.DataFrame
    is_contrast: bool = False
    of_score: str | None = None
    per_score: pd.DataFrame | None = None
    plausible: pd.DataFrame | None = None

    def design(self, people: pd.Index) -> Design:
        columns = self.columns.loc[people].to_numpy()
        if self.plausible is None or self.per_score is None:
            return Design(columns)
        values = self.plausible.loc[people].to_numpy()
        departures = values - values.mean(axis=1, keepdims=True)
        return Design(columns, self.per_score.loc[people].to_numpy(), departures)


def people_columns(
    scores: pd.DataFrame | None, trials: pd.DataFrame, names: Sequence[str]
) -> pd.DataFrame:
    """By participant. Columns come from the scores or, if constant in each person, the trials."""
    people = pd.Index(trials["participant"].unique())
    known = pd.DataFrame(index=people) if scores is None else scores.set_index("participant")
    found, problems = ", ".join(map(str, known.columns)) or "no columns", []
    known = known.reindex(people)
    for name in (name for name in dict.fromkeys(names) if name not in known):
        if name not in trials or name == "participant":
            problems.append(f"There is no column {name!r}. The scores have: {found}.")
        elif trials.groupby("participant")[name].nunique().max() > 1:
            problems.append(f"Column {name!r} changes within a person. Fit with --by instead.")
        else:
            known[name] = trials.groupby("participant")[name].first()
    if problems:
        raise InputError(*problems)
    return known[list(dict.fromkeys(names))]


def gather_predictors(
    scores: pd.DataFrame | None,
    trials: pd.DataFrame,
    *,
    score: Sequence[str] = (),
    covariates: Sequence[str] = (),
    group: str | None = None,
    composite: bool = False,
) -> Predictors:
    others = [*covariates, *([group] if group else [])]
    numeric = [] if scores is None else list(scores.select_dtypes("number"))
    chosen = list(dict.fromkeys(score)) or [name for name in numeric if name not in others]
    known = people_columns(scores, trials, [*chosen, *others])
    if words := [name for name in chosen if not pd.api.types.is_numeric_dtype(known[name])]:
        raise InputError(
            f"The score {words[0]!r} is not numeric. To compare its levels, give it as --group."
        )
    values = known[chosen].astype(float).replace([np.inf, -np.inf], np.nan)
    if composite and chosen:
        standard = (values - values.mean()) / values.std()
        values = standard.mean(axis=1, skipna=False).to_frame("composite")
    groups = known[group].dropna().sort_values().map(level_name) if group else None
    return Predictors(values, known[list(dict.fromkeys(covariates))], groups)


def questions(predictors: Predictors, people: pd.Index) -> Iterator[Question]:
    """Each score's slope. With groups, also their differences, own slopes and interactions."""
    raised = replace(predictors, scores=predictors.scores + 1)
    both = (_questions(given, people, predictors.scores.mean()) for given in (predictors, raised))
    for one, higher in zip(*both, strict=True):
        if one.of_score in predictors.plausible:
            plausible = predictors.plausible[str(one.of_score)]
            one = replace(one, per_score=higher.columns - one.columns, plausible=plausible)
        yield one


def _questions(predictors: Predictors, people: pd.Index, centres: pd.Series) -> Iterator[Question]:
    covariates = predictors.covariates.reindex(people)
    scores = predictors.scores.reindex(people)
    if predictors.groups is None:
        for name, values in scores.items():
            yield Question(name, EVERYONE, columns_of(values, covariates), of_score=name)
        return

    groups = predictors.groups.reindex(people)
    reference, *levels = list(predictors.groups.unique()) or [""]
    member = pd.DataFrame({level: groups == level for level in levels}, index=people, dtype=float)
    member = member.where(groups.notna(), axis=0)
    contrasts = {level: f"{groups.name}: {level} vs {reference}" for level in levels}
    if not levels:
        yield Question(groups.name, EVERYONE, columns_of(groups.notna() * 1.0), is_contrast=True)
    for level, contrast in contrasts.items():
        columns = columns_of(member[level], member.drop(columns=level), covariates)
        yield Question(contrast, EVERYONE, columns, is_contrast=True)
    for name, values in scores.items():
        yield Question(name, EVERYONE, columns_of(values, member, covariates), of_score=name)
        for level in [reference, *levels]:
            own = columns_of(values.where(groups == level), covariates)
            yield Question(name, f"{groups.name} = {level}", own, of_score=name)
        # Centred, or the product would stand in for the group and take on that one's prior.
        products = member.mul(values - centres[name], axis=0)
        for level, contrast in contrasts.items():
            rest = products.drop(columns=level), values, member, covariates
            columns = columns_of(products[level], *rest)
            yield Question(f"{name} x {contrast}", EVERYONE, columns, True, name)


def columns_of(tested: pd.Series, *others: pd.Series | pd.DataFrame) -> pd.DataFrame:
    """Complete rows as numbers: text becomes indicators, and constant covariates are dropped."""
    parts = [part for part in (tested, *others) if part.ndim == 1 or part.shape[1]]
    table = pd.concat(map(pd.DataFrame, parts), axis=1, ignore_index=True)
    table = table.replace([np.inf, -np.inf], np.nan).dropna()
    varying = [0, *(name for name in table.columns[1:] if table[name].nunique() > 1)]
    return pd.get_dummies(table[varying], drop_first=True).astype(float)


def obstacle(columns: pd.DataFrame) -> str:
    """Why the first of these predictors cannot be tested, if it cannot."""
    predictors = columns.to_numpy()
    if len(predictors) < predictors.shape[1] + 2:
        return f"too few people: at least {predictors.shape[1] + 2} are needed"
    if not is_estimable(predictors[:, :1]):
        return "everyone has the same score"
    return "" if is_estimable(predictors) else "the score and the covariates are collinear"


def is_estimable(predictors: np.ndarray) -> bool:
    """Whether no column is constant or determined by the others."""
    spread = predictors.std(axis=0)
    if (spread <= 1e-12 * np.abs(predictors).max(axis=0)).any():
        return False
    standard = (predictors - predictors.mean(axis=0)) / spread
    return np.linalg.matrix_rank(standard, tol=1e-7) == predictors.shape[1]
