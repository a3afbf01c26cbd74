"""Relates each fitted parameter to scores and groups: the table of `relate` and wmc.csv."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.inference.space import parameter_of
from fitwm.results.results import Results
from fitwm.stats.one_step import one_step_regression
from fitwm.stats.predictors import EVERYONE, Question, gather_predictors, questions
from fitwm.stats.variants import Variant, has_flag, split_variants

METHODS = ("one_step", "two_step", "pearson", "spearman")
ABOVE_CHANCE = "not at chance"
COLUMNS = [
    *("likelihood", "parameter", "scale", "score", "covariates", "group", "sample", "method"),
    *("n", "slope", "ci_low", "ci_high", "r", "r_low", "r_high", "p", "p_holm"),
    *("intercept", "tau", "note"),
]


@dataclass(frozen=True)
class _Outcome:
    """One parameter's estimates, and a capacity's profiles, indexed by participant."""

    parameter: str
    scale: str
    values: pd.Series
    profiles: pd.DataFrame | None = None
    pseudo_likelihood: bool = False


def relate_to_scores(
    results: Sequence[Results],
    scores: pd.DataFrame | None,
    *,
    score: Sequence[str] = (),
    covariates: Sequence[str] = (),
    group: str | None = None,
    composite: bool = False,
    parameter: Sequence[str] = (),
    method: Sequence[str] = (),
) -> pd.DataFrame:
    """One row per model, parameter, score, sample and method; docs/statistics.md has the rest.

    `scores` may be None when `group` or `score` names a column of the trials.
    """
    variants = split_variants(results)
    _check_choices(variants, parameter, method)
    rows: list[dict[str, Any]] = []
    split_by: list[str] = []
    for variant in variants:
        predictors = gather_predictors(
            scores,
            variant.results.data.table,
            score=score,
            covariates=covariates,
            group=group,
            composite=composite,
        )
        by = [name for name in variant.by if name != group or _repeats(variant.fits, name)]
        split_by += map(level_column, by)
        for levels, fits, profiles in _conditions(variant, by):
            asked = list(questions(predictors, fits.index))
            at_chance = fits.index[has_flag(fits, "at_chance")]
            head = levels | {
                "model": variant.model,
                "label": variant.label,
                "likelihood": variant.likelihood,
                "covariates": ", ".join(covariates),
            }
            for outcome in _outcomes(variant, fits, profiles, parameter):
                for question in asked:
                    rows += [head | row for row in _answers(outcome, question, at_chance, method)]
    table = pd.DataFrame(rows, columns=["model", "label", *dict.fromkeys([*split_by, *COLUMNS])])
    table["note"] = table["note"].astype(object).fillna("").astype(str)
    if len(table):
        families = table["p"].groupby([table["label"], table["method"], table["sample"]])
        table["p_holm"] = families.transform(_holm)
    return table


def level_column(by: str) -> str:
    """Where the table of links holds a `by` column, whose name may be taken (as `group` is)."""
    return f"by_{by}" if by in COLUMNS else by


def headline_links(links: pd.DataFrame) -> pd.DataFrame:
    """The one-step rows for capacities, and the robust two-step rows for other parameters."""
    keys = [links["label"], links["parameter"]]
    is_capacity = (links["method"] == "one_step").groupby(keys).transform("any")
    chosen = links[links["method"] == np.where(is_capacity, "one_step", "two_step")]
    return (chosen if len(chosen) else links).reset_index(drop=True)


def _check_choices(
    variants: list[Variant], parameter: Sequence[str], method: Sequence[str]
) -> None:
    columns = [column for variant in variants for column in _fitted_columns(variant)]
    known = list(dict.fromkeys([*columns, *map(parameter_of, columns)]))
    problems = [
        f"{name!r} was not fitted person by person. Choose from: {', '.join(known) or 'none'}."
        for name in parameter
        if name not in known
    ] + [
        f"There is no method {name!r}. Choose from: {', '.join(METHODS)}."
        for name in method
        if name not in METHODS
    ]
    if problems:
        raise InputError(*problems)


def _fitted_columns(variant: Variant) -> list[str]:
    """The capacity first, then each other parameter that has a value of its own per person."""
    spec, capacity = variant.specification, variant.capacity
    own = set(spec["free"]) - set(spec["shared"]) - {capacity}
    columns = [name for name, values in variant.fits.items() if values.notna().any()]
    return [
        *([capacity] if capacity else []),
        *(name for name in columns if parameter_of(name) in own),
    ]


def _repeats(fits: pd.DataFrame, column: str) -> bool:
    return bool(fits.groupby("participant")[column].nunique().max() > 1)


def _conditions(
    variant: Variant, by: list[str]
) -> Iterator[tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]]:
    """For each combination of `by` levels: those levels, the fits and the profiles."""
    fits, profiles = variant.fits, variant.profiles
    if not by:
        yield {}, fits.set_index("participant"), profiles
        return
    for levels, part in fits.groupby(by, dropna=False):
        own = profiles.merge(part[["participant", *by]])
        yield (
            dict(zip(map(level_column, by), levels, strict=True)),
            part.set_index("participant"),
            own,
        )


def _outcomes(
    variant: Variant, fits: pd.DataFrame, profiles: pd.DataFrame, wanted: Sequence[str]
) -> Iterator[_Outcome]:
    spec = variant.specification
    for column in _fitted_columns(variant):
        name = parameter_of(column)
        if wanted and not {column, name} & set(wanted):
            continue
        if column == variant.capacity:
            wide = profiles.pivot(index="participant", columns="capacity", values="log_lik")
            values = np.log(fits["capacity_mean"].astype(float))
            yield _Outcome(column, "log", values, wide.dropna(), variant.likelihood == "marginal")
        elif name in spec["log"] and spec["free"][name][0] > 0:
            yield _Outcome(column, "log", np.log(fits[column].astype(float)))
        else:
            yield _Outcome(column, "linear", fits[column].astype(float))


def _answers(
    outcome: _Outcome, question: Question, at_chance: pd.Index, wanted: Sequence[str]
) -> Iterator[dict[str, Any]]:
    methods = [
        method
        for method in (METHODS[:2] if question.is_contrast else METHODS)
        if (method in wanted or not wanted)
        and (method != "one_step" or outcome.profiles is not None)
    ]
    everyone = question.columns.index.intersection(outcome.values.dropna().index)
    if outcome.profiles is not None:
        everyone = everyone.intersection(outcome.profiles.index)
    samples = {EVERYONE: everyone}
    if len(at_chance):
        samples[ABOVE_CHANCE] = everyone.difference(at_chance, sort=False)
    for sample, people in samples.items():
        head = {
            "parameter": outcome.parameter,
            "scale": outcome.scale,
            "score": question.score,
            "group": question.group,
            "sample": sample,
            "n": len(people),
        }
        for method, cells in _estimates(outcome, question.columns.loc[people], methods):
            yield head | {"method": method} | cells


def _estimates(
    outcome: _Outcome, columns: pd.DataFrame, methods: list[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    from fitwm.stats import two_step  # statsmodels is slow to import

    values, predictors = outcome.values[columns.index].to_numpy(), columns.to_numpy()
    obstacle = ""
    if len(values) < predictors.shape[1] + 2:
        obstacle = f"too few people: at least {predictors.shape[1] + 2} are needed"
    elif not two_step.is_estimable(values[:, None]):
        obstacle = "everyone has the same estimate"
    elif not two_step.is_estimable(predictors[:, :1]):
        obstacle = "everyone has the same score"
    elif not two_step.is_estimable(predictors):
        obstacle = "the score and the covariates are collinear"
    second_step = {
        "two_step": two_step.robust_regression,
        "pearson": two_step.pearson,
        "spearman": two_step.spearman,
    }
    for method in methods:
        with np.errstate(divide="ignore", invalid="ignore"):  # a perfect fit has no residual
            if obstacle:
                cells = {"note": obstacle}
            elif method == "one_step":
                cells = _one_step(outcome, columns)
            else:
                cells = second_step[method](values, predictors)
        yield method, cells


def _one_step(outcome: _Outcome, columns: pd.DataFrame) -> dict[str, Any]:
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


def _holm(p: pd.Series) -> pd.Series:
    from statsmodels.stats.multitest import multipletests

    known = p.dropna().astype(float)
    adjusted = multipletests(known, method="holm")[1] if len(known) else []
    return pd.Series(adjusted, known.index, dtype=float).reindex(p.index)
