"""The links that a request implies, and each one's predictors among people who have them all."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitwm.stats.regression.people import Known
from fitwm.wording import level_name

EVERYONE = "all"


class Question(NamedTuple):
    """The slope on a score or, without one, the mean.

    With one of the group's `levels`, it is that level's. With two, the first's less the second's.
    """

    score: str | None
    group: str | None = None
    levels: tuple[Any, ...] = ()

    @property
    def is_contrast(self) -> bool:
        return len(self.levels) == 2

    @property
    def names(self) -> dict[str, Any]:
        """Its cells in the table of links."""
        levels = list(map(level_name, self.levels))
        if self.is_contrast:
            contrast = f"{self.group}: {' vs '.join(levels)}"
            return {"score": " x ".join(filter(None, [self.score, contrast])), "group": EVERYONE}
        return {"score": self.score, "group": f"{self.group} = {levels[0]}" if levels else EVERYONE}

    def columns(self, known: Known) -> pd.DataFrame:
        """For a regression on point estimates. The first is the one that is tested."""
        covariates = known.covariates
        if not self.is_contrast:
            values = known.scores[self.score]
            if self.levels:
                return _complete(
                    values.where(known.groups[self.group] == self.levels[0]), covariates
                )
            return _complete(values, known.groups, covariates)
        level, reference = self.levels
        member = pd.get_dummies(known.groups[self.group], dtype=float).drop(columns=reference)
        if self.score is None:
            return _complete(member[level], member.drop(columns=level), covariates)
        products = member.mul(values := known.scores[self.score], axis=0)
        return _complete(products[level], products.drop(columns=level), values, member, covariates)


def questions(scores: Sequence[str], groups: pd.DataFrame) -> Iterator[Question]:
    """Each score's slope. With a group, also its differences, own slopes and interactions."""
    group = next(iter(groups), None)
    levels = [] if group is None else list(groups[group].cat.categories)
    pairs = [(level, levels[0]) for level in levels[1:]]
    yield from (Question(None, group, pair) for pair in pairs)
    for score in scores:
        yield from (Question(score, group, own) for own in [(), *zip(levels), *pairs])


def _complete(tested: pd.Series, *others: pd.Series | pd.DataFrame) -> pd.DataFrame:
    """Complete rows as numbers: text becomes indicators, and constant covariates are dropped."""
    parts = [part for part in (tested, *others) if part.ndim == 1 or part.shape[1]]
    table = pd.concat(map(pd.DataFrame, parts), axis=1, ignore_index=True).dropna()
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), str))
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
