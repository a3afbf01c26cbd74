"""Relates each fitted parameter to scores and groups: the table of `relate` and wmc.csv."""

import gc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.space import parameter_of
from fitwm.errors import InputError
from fitwm.inference.hierarchy import spread_of
from fitwm.running.workers import on_threads
from fitwm.stats.regression import point_links
from fitwm.stats.regression.factor import common_factor
from fitwm.stats.regression.hierarchical_links import (
    Stratum,
    contrast_of_scores,
    hierarchical_links,
    plausible_parameters,
)
from fitwm.stats.regression.predictors import (
    EVERYONE,
    Predictors,
    Question,
    gather_predictors,
    questions,
)
from fitwm.stats.variants import NEEDS_REFIT, Variant, has_flag, with_population
from fitwm.wording import listing

HIERARCHICAL, LOADING, FACTOR = "hierarchical", "loading", "factor"
METHODS = (HIERARCHICAL, *point_links.METHODS)
ABOVE_CHANCE = "not at chance"
COLUMNS = [
    *("likelihood", "parameter", "scale", "score", "covariates", "group", "sample", "method"),
    *("n", "slope", "ci_low", "ci_high", "r", "r_low", "r_high", "p", "p_holm"),
    *("bf10", "bf10_narrow", "bf10_wide", "prior_sd", "reliability", "intercept", "tau", "note"),
]

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Request:
    """The options of `relate`. `others` are the fits whose parameters stand in for scores."""

    score: Sequence[str] = ()
    covariates: Sequence[str] = ()
    group: str | None = None
    composite: bool = False
    factor: bool = False
    contrast: Sequence[str] = ()
    parameter: Sequence[str] = ()
    method: Sequence[str] = ()
    others: Sequence[Variant] = ()


def relate_to_scores(
    variants: Sequence[Variant],
    scores: pd.DataFrame | None,
    request: Request = Request(),
    jobs: int | None = None,
) -> pd.DataFrame:
    """One row per model, parameter, score, sample and method.

    `scores` may be None when `group` or `score` names a column of the trials.
    """
    _check_choices(variants, request)
    if (
        request.factor
        or request.others
        or request.contrast
        or list(request.method) == [HIERARCHICAL]
    ):
        variants = with_population(variants, "This link needs")
    work: list[Callable[[], Rows]] = []
    split_by, known = list[str](), {}
    for variant in variants:
        if variant.run_number not in known:
            known[variant.run_number] = _predictors(variant, scores, request)
        by = [c for c in variant.by if c != request.group or _repeats(variant.fits, c)]
        split_by += map(level_column, by)
        for levels, fits in variant.fits.groupby(by, dropna=False) if by else [((), variant.fits)]:
            head = dict(zip(map(level_column, by), levels, strict=True))
            work += _work(
                variant, fits.set_index("participant"), known[variant.run_number][0], request, head
            )
    rows = [row for some in on_threads(work, jobs) for row in some]
    rows += [row for _, loadings in list(known.values())[:1] for row in loadings]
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
    """The hierarchical rows. Without them, one-step for a capacity and two-step for the rest."""
    order = {HIERARCHICAL: 0, LOADING: 0, "one_step": 1, "two_step": 2}
    rank = links["method"].map(order).astype(float).fillna(3)
    is_best = rank == rank.groupby([links["label"].fillna(""), links["parameter"]]).transform("min")
    return links[is_best].reset_index(drop=True)


def _predictors(
    variant: Variant, scores: pd.DataFrame | None, request: Request
) -> tuple[Predictors, Rows]:
    predictors = gather_predictors(
        scores,
        variant.results.data.table,
        score=() if request.others else request.score,
        covariates=request.covariates,
        group=request.group,
        composite=request.composite,
    )
    loadings = []
    if request.others:
        predictors = predictors.with_uncertain(_other_fits(predictors, request))
    elif request.factor:
        factor = common_factor(
            predictors.scores, predictors.adjusted_for, variant.specification["seed"]
        )
        loadings = [
            {
                "parameter": FACTOR,
                "score": name,
                "method": LOADING,
                "n": predictors.scores[name].count(),
            }
            | dict(zip(("r", "r_low", "r_high"), spread_of(draws.to_numpy()), strict=True))
            for name, draws in factor.loadings.items()
        ]
        predictors = predictors.with_uncertain({FACTOR: factor.people})
    elif predictors.scores.shape[1] == 0 and not request.group:
        raise InputError("There is nothing to relate the fits to. Give --wmc FILE or --group COL.")
    pair, columns = set(request.contrast), set(_fitted_columns(variant))
    if (
        pair
        and not pair <= columns
        and not pair <= set(predictors.scores) - set(predictors.plausible)
    ):
        raise InputError(
            f"--contrast takes two parameters ({listing(sorted(columns), 12)}) or two scores from "
            f"a file ({listing(predictors.scores, 12)}). Choose one model with --model."
        )
    return predictors, loadings


def _other_fits(predictors: Predictors, request: Request) -> dict[str, pd.DataFrame]:
    """By default, the first parameter of the best model. That is its capacity, if it has one."""
    others = with_population(request.others, "Using a fit as the scores needs")
    if not any(set(other.fits["participant"]) & set(predictors.scores.index) for other in others):
        raise InputError(
            f"The two fits have nobody in common: one has {listing(predictors.scores.index)}, and "
            f"the other {listing(others[0].fits['participant'].unique())}. Name people alike in "
            "both."
        )
    chosen, names = {}, []
    for wanted in request.score or [_fitted_columns(others[0])[0]]:
        label, _, name = (part.strip() for part in wanted.rpartition(":"))
        names = [f"{o.label}:{c}" for o in others for c in _fitted_columns(o)]
        having = [
            other
            for other in others
            if label in ("", other.label)
            and name in (*(own := _fitted_columns(other)), *map(parameter_of, own))
        ]
        if not having:
            raise InputError(f"The other fit has no {wanted!r}. Choose from: {listing(names, 30)}.")
        for key, draws in plausible_parameters(having[0], predictors.adjusted_for).items():
            column = key.removeprefix(f"{having[0].label}: ")
            if column == name or column.startswith((f"{name}[", f"{name}, ")):
                chosen[key] = draws
    return chosen


def _check_choices(variants: Sequence[Variant], request: Request) -> None:
    columns = [column for variant in variants for column in _fitted_columns(variant)]
    known = list(dict.fromkeys([*columns, *map(parameter_of, columns)]))
    problems = [
        f"{name!r} was not fitted person by person. Choose from: {', '.join(known) or 'none'}."
        for name in request.parameter
        if name not in known
    ] + [
        f"There is no method {name!r}. Choose from: {', '.join(METHODS)}."
        for name in request.method
        if name not in METHODS
    ]
    if len(set(request.contrast)) not in (0, 2):
        problems.append("--contrast takes two names, as in --contrast n_particles,lapse.")
    if request.composite + request.factor + bool(request.others) > 1:
        problems.append("Choose one of --composite, --factor and a result folder as --wmc.")
    if (request.factor or request.others) and set(request.method) - {HIERARCHICAL}:
        problems.append(
            "Only the hierarchical method carries a score's uncertainty. Drop --method."
        )
    if problems:
        raise InputError(*problems)


def _fitted_columns(variant: Variant) -> list[str]:
    """The capacity first, then each other parameter that has a value of its own per person."""
    spec, capacity = variant.specification, variant.capacity
    own = [name for name in spec["free"] if name not in (*spec["shared"], capacity)]
    columns = [name for name, values in variant.fits.items() if values.notna().any()]
    return [
        *([capacity] if capacity else []),
        *(column for name in own for column in columns if parameter_of(column) == name),
    ]


def _repeats(fits: pd.DataFrame, column: str) -> bool:
    return bool(fits.groupby("participant")[column].nunique().max() > 1)


def _work(
    variant: Variant,
    fits: pd.DataFrame,
    predictors: Predictors,
    request: Request,
    levels: dict[str, Any],
) -> Iterator[Callable[[], Rows]]:
    """A job for each regression, to run on threads."""
    wanted = {*request.parameter, *request.contrast} if request.parameter else set()
    columns = [c for c in _fitted_columns(variant) if not wanted or {c, parameter_of(c)} & wanted]
    if not columns:
        return
    methods = [HIERARCHICAL] if predictors.plausible else request.method or METHODS
    is_pooled = HIERARCHICAL in methods and not variant.lacks_population
    stratum = Stratum.of(variant, fits) if is_pooled else None
    outcomes = {column: point_links.outcome_of(variant, column, fits) for column in columns}
    head = levels | {"model": variant.model, "label": variant.label, "group": EVERYONE}
    head |= {"likelihood": variant.likelihood, "covariates": ", ".join(request.covariates)}
    reliability = _reliability(variant, fits)

    def finished(column: str, cells: dict[str, Any], **named: Any) -> dict[str, Any]:
        if variant.lacks_population == NEEDS_REFIT and not cells.get("note"):
            cells["note"] = f"no hierarchical link: {NEEDS_REFIT}"
        return head | {
            "parameter": column,
            "reliability": reliability.get(column, np.nan),
            **named,
            **cells,
        }

    def answer(question: Question, sample: str, people: pd.Index) -> Rows:
        pooled = (
            hierarchical_links(stratum, question, people, columns, request.contrast)
            if stratum
            else {}
        )
        found = [(column, cells | {"method": HIERARCHICAL}) for column, cells in pooled.items()]
        for column, outcome in outcomes.items():
            found += [
                (column, c) for c in point_links.point_links(outcome, question, people, methods)
            ]
        found.sort(key=lambda one: [*columns, one[0]].index(one[0]))
        return [
            finished(*one, score=question.score, group=question.group, sample=sample)
            for one in found
        ]

    def compare_scores(stratum: Stratum) -> Rows:
        found = contrast_of_scores(stratum, predictors, request.contrast, columns).items()
        named = {"score": " - ".join(request.contrast), "sample": EVERYONE, "method": HIERARCHICAL}
        return [finished(column, cells, **named) for column, cells in found]

    at_chance = fits.index[has_flag(fits, "at_chance")]
    for question in questions(predictors, fits.index):
        yield partial(answer, question, EVERYONE, people := question.columns.index)
        if len(at_chance):
            yield partial(answer, question, ABOVE_CHANCE, people.difference(at_chance, sort=False))
    if stratum and request.contrast and set(request.contrast) <= set(predictors.scores):
        yield partial(compare_scores, stratum)


def _reliability(variant: Variant, fits: pd.DataFrame) -> dict[str, float]:
    """Averaged over the levels of a `by` column that serves as the groups."""
    rows = variant.population
    rows = rows.merge(fits[variant.by].drop_duplicates()) if variant.by and len(rows) else rows
    return rows.groupby("parameter")["reliability"].mean().to_dict() if len(rows) else {}


def _holm(p: pd.Series) -> pd.Series:
    from statsmodels.stats.multitest import multipletests

    known = p.dropna().astype(float)
    gc.freeze()  # statsmodels collects garbage on each call, which can outlast the regressions
    adjusted = multipletests(known, method="holm")[1] if len(known) else np.empty(0)
    gc.unfreeze()
    return pd.Series(adjusted, known.index, dtype=float).reindex(p.index)
