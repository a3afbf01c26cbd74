"""Links from each person's own fit: through the capacity's profile, or from point estimates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.space import parameter_of
from fitwm.stats.regression.one_step import one_step_regression
from fitwm.stats.regression.predictors import Question, is_estimable, obstacle
from fitwm.stats.variants import Variant

METHODS = ("one_step", "two_step", "pearson", "spearman")


@dataclass(frozen=True)
class Outcome:
    """One parameter's estimates, and a capacity's profiles, indexed by participant."""

    scale: str
    values: pd.Series
    profiles: pd.DataFrame | None = None
    pseudo_likelihood: bool = False


def outcome_of(variant: Variant, column: str, fits: pd.DataFrame) -> Outcome:
    spec, name = variant.specification, parameter_of(column)
    if column == variant.capacity:
        profiles = variant.profiles.merge(fits[variant.by].reset_index())
        wide = profiles.pivot(index="participant", columns="capacity", values="log_lik")
        values = np.log(fits["capacity_mean"].astype(float))
        return Outcome("log", values, wide.dropna(), variant.likelihood == "marginal")
    if name in spec["log"] and spec["free"][name][0] > 0:
        return Outcome("log", np.log(fits[column].astype(float)))
    return Outcome("linear", fits[column].astype(float))


def point_links(
    outcome: Outcome, question: Question, sample: pd.Index, wanted: Sequence[str]
) -> Iterator[dict[str, Any]]:
    people = sample.intersection(outcome.values.dropna().index)
    if outcome.profiles is not None:
        people = people.intersection(outcome.profiles.index)
    columns, values = question.columns.loc[people], outcome.values[people].to_numpy()
    note = obstacle(columns)
    if not note.startswith("too few") and not is_estimable(values[:, None]):
        note = "everyone has the same estimate"
    for method in METHODS[:2] if question.is_contrast else METHODS:
        if method in wanted and (method != "one_step" or outcome.profiles is not None):
            with np.errstate(divide="ignore", invalid="ignore"):  # a perfect fit has no residual
                cells = {"note": note} if note else _estimate(method, outcome, columns)
            yield {"scale": outcome.scale, "n": len(people), "method": method, **cells}


def _estimate(method: str, outcome: Outcome, columns: pd.DataFrame) -> dict[str, Any]:
    if method == "one_step":
        return _one_step(outcome, columns)
    from fitwm.stats.regression import two_step  # statsmodels is slow to import

    second_step = {
        "two_step": two_step.robust_regression,
        "pearson": two_step.pearson,
        "spearman": two_step.spearman,
    }
    return second_step[method](outcome.values[columns.index].to_numpy(), columns.to_numpy())


def _one_step(outcome: Outcome, columns: pd.DataFrame) -> dict[str, Any]:
    assert outcome.profiles is not None
    profiles = outcome.profiles.loc[columns.index]
    fit = one_step_regression(
        profiles.columns, profiles, columns, bootstrap=outcome.pseudo_likelihood
    )
    if np.isinf([fit.low, fit.high]).all():
        return {"note": "the profiles are too vague to bound the slope"}
    cells = {"ci_low": fit.low, "ci_high": fit.high, "p": fit.p}
    notes = ["pseudo-likelihood: interval and p from a bootstrap over people"] * (
        outcome.pseudo_likelihood
    )
    if np.isinf([fit.low, fit.high]).any():
        notes.append("the profiles bound the slope on one side only")
        cells = {name: value for name, value in cells.items() if np.isfinite(value)}
    else:
        cells |= {"slope": fit.slope, "r": fit.r, "intercept": fit.intercept, "tau": fit.tau}
        if np.isnan(fit.r):
            notes.append("no r, because the profiles do not pin down the spread of capacities")
    return cells | {"note": "; ".join(notes)}
