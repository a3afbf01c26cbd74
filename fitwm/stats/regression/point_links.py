"""Links from each person's own fit: through the capacity's profile, or from point estimates."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.names import is_slope, parameter_of
from fitwm.stats.regression.one_step import one_step_regression
from fitwm.stats.regression.people import Known
from fitwm.stats.regression.questions import EVERYONE, Question, is_estimable, obstacle
from fitwm.stats.variants import Variant, has_flag

METHODS = ("one_step", "two_step", "pearson", "spearman")
ABOVE_CHANCE = "not at chance"


@dataclass(frozen=True)
class Maxima:
    """One parameter's estimates, and a capacity's profiles, indexed by participant."""

    scale: str
    values: pd.Series
    profiles: pd.DataFrame | None = None
    pseudo_likelihood: bool = False


def columns_of(variant: Variant) -> list[str]:
    """The capacity first, then each other parameter that has a value of its own per person."""
    spec, capacity = variant.specification, variant.capacity
    own = [name for name in spec["free"] if name not in (*spec["shared"], capacity)]
    columns = [name for name, values in variant.fits.items() if values.notna().any()]
    return [
        *([capacity] if capacity else []),
        *(column for name in own for column in columns if parameter_of(column) == name),
    ]


def rows(
    variant: Variant,
    columns: Sequence[str],
    known: Known,
    asked: Iterable[Question],
    methods: Sequence[str],
) -> Iterator[dict[str, Any]]:
    """Level by level of the `by` columns, but for one that serves as the groups."""
    by = [column for column in variant.by if column not in known.groups]
    predictors = {question: question.columns(known) for question in asked}
    for levels, fits in variant.fits.groupby(by, sort=False) if by else [((), variant.fits)]:
        fits = fits.set_index("participant")
        samples = {EVERYONE: fits.index}
        if (at_chance := has_flag(fits, "at_chance")).any():
            samples[ABOVE_CHANCE] = fits.index[~at_chance]
        maxima = {column: _maxima(variant, column, fits) for column in columns}
        for question, (sample, people), column in product(predictors, samples.items(), columns):
            head = {"levels": dict(zip(by, levels, strict=True)), "sample": sample}
            own = predictors[question]
            for cells in _links(maxima[column], question, own[own.index.isin(people)], methods):
                yield head | question.names | {"parameter": column} | cells


def _maxima(variant: Variant, column: str, fits: pd.DataFrame) -> Maxima:
    spec, name = variant.specification, parameter_of(column)
    if column == variant.capacity:
        profiles = variant.profiles.merge(fits[variant.by].reset_index())
        wide = profiles.pivot(index="participant", columns="capacity", values="log_lik")
        values = np.log(fits["capacity_mean"].astype(float))
        return Maxima("log", values, wide.dropna(), variant.likelihood == "marginal")
    if is_slope(column):
        return Maxima(spec["priors"][name]["scale"], fits[column].astype(float))
    if name in spec["log"] and spec["free"][name][0] > 0:
        return Maxima("log", np.log(fits[column].astype(float)))
    return Maxima("linear", fits[column].astype(float))


def _links(
    outcome: Maxima, question: Question, predictors: pd.DataFrame, wanted: Sequence[str]
) -> Iterator[dict[str, Any]]:
    people = predictors.index.intersection(outcome.values.dropna().index)
    if outcome.profiles is not None:
        people = people.intersection(outcome.profiles.index)
    columns, values = predictors.loc[people], outcome.values[people].to_numpy()
    note = obstacle(columns)
    if not note.startswith("too few") and not is_estimable(values[:, None]):
        note = "everyone has the same estimate"
    for method in METHODS[:2] if question.is_contrast else METHODS:
        if method in wanted and (method != "one_step" or outcome.profiles is not None):
            with np.errstate(divide="ignore", invalid="ignore"):  # a perfect fit has no residual
                cells = {"note": note} if note else _estimate(method, outcome, columns)
            yield {"scale": outcome.scale, "n": len(people), "method": method, **cells}


def _estimate(method: str, outcome: Maxima, columns: pd.DataFrame) -> dict[str, Any]:
    if method == "one_step":
        return _one_step(outcome, columns)
    from fitwm.stats.regression import two_step  # statsmodels is slow to import

    second_step = {
        "two_step": two_step.robust_regression,
        "pearson": two_step.pearson,
        "spearman": two_step.spearman,
    }
    return second_step[method](outcome.values[columns.index].to_numpy(), columns.to_numpy())


def _one_step(outcome: Maxima, columns: pd.DataFrame) -> dict[str, Any]:
    assert outcome.profiles is not None
    profiles = outcome.profiles.loc[columns.index]
    fit = one_step_regression(
        profiles.columns, profiles, columns, bootstrap=outcome.pseudo_likelihood
    )
    if np.isinf([fit.low, fit.high]).all():
        return {"note": "the profiles are too vague to bound the slope"}
    cells = {"ci_low": fit.low, "ci_high": fit.high, "p": fit.p}
    notes = []
    if outcome.pseudo_likelihood:
        notes.append("pseudo-likelihood: interval and p from a bootstrap over people")
    if np.isinf([fit.low, fit.high]).any():
        notes.append("the profiles bound the slope on one side only")
        cells = {name: value for name, value in cells.items() if np.isfinite(value)}
    else:
        cells |= {"slope": fit.slope, "r": fit.r, "intercept": fit.intercept, "tau": fit.tau}
        if np.isnan(fit.r):
            notes.append("no r, because the profiles do not pin down the spread of capacities")
    return cells | {"note": "; ".join(notes)}
