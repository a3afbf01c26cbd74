"""Relates each fitted parameter to scores and groups: the table of `relate` and wmc.csv."""

import gc
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.names import parameter_of
from fitwm.errors import InputError
from fitwm.running.workers import on_threads
from fitwm.stats.regression import point_links
from fitwm.stats.regression.estimates import note
from fitwm.stats.regression.plan import LOADING, Plan
from fitwm.stats.regression.request import HIERARCHICAL, METHODS, Request
from fitwm.stats.variants import Variant, with_model
from fitwm.wording import listing

__all__ = ["HIERARCHICAL", "Request", "headline_links", "level_column", "relate_to_scores"]

USUAL = Request()
COLUMNS = [
    *("likelihood", "parameter", "scale", "score", "covariates", "group", "sample", "method"),
    *("n", "slope", "ci_low", "ci_high", "r", "r_low", "r_high", "p", "p_holm"),
    *("bf10", "bf10_narrow", "bf10_wide", "prior_sd", "reliability", "intercept", "tau", "note"),
]


def relate_to_scores(
    variants: Sequence[Variant],
    scores: pd.DataFrame | None,
    request: Request = USUAL,
    jobs: int | None = None,
) -> pd.DataFrame:
    """One row per model, parameter, score, sample and method.

    `scores` may be None when `group` or `score` names a column of the trials.
    """
    request.check()
    if request.contrast or list(request.methods) == [HIERARCHICAL]:
        variants = with_model(variants, "This link needs")
    plans = [Plan(v, request.known(v.results.data, scores), request) for v in variants]
    _check_names(plans, request)
    work = [(plan, job) for plan in plans for job in plan.jobs()]
    found: dict[Plan, list[dict[str, Any]]] = {plan: [] for plan in plans}
    for (plan, _), rows in zip(work, on_threads([job for _, job in work], jobs), strict=True):
        found[plan] += rows
    split_by = [level_column(by) for variant in variants for by in variant.by]
    table = pd.DataFrame(
        [_finished(plan, row) for plan in plans for row in plan.with_points(found[plan])],
        columns=["model", "label", *dict.fromkeys([*split_by, *COLUMNS])],
    )
    if len(table):
        families = table["p"].groupby([table["label"], table["method"], table["sample"]])
        table["p_holm"] = families.transform(_holm)
    unused = [name for name in split_by if len(table) and table[name].isna().all()]
    return table.drop(columns=unused).astype({"note": str})


def level_column(by: str) -> str:
    """Where the table of links holds a `by` column, whose name may be taken (as `group` is)."""
    return f"by_{by}" if by in COLUMNS else by


def headline_links(links: pd.DataFrame) -> pd.DataFrame:
    """The hierarchical rows. Without them, one-step for a capacity and two-step for the rest."""
    order = {HIERARCHICAL: 0, LOADING: 0, "one_step": 1, "two_step": 2}
    rank = links["method"].map(order).astype(float).fillna(len(METHODS))
    families = [links["label"].fillna(""), links["parameter"].map(parameter_of)]
    return links[rank == rank.groupby(families).transform("min")].reset_index(drop=True)


def _finished(plan: Plan, row: dict[str, Any]) -> dict[str, Any]:
    variant = plan.variant
    head = {"model": variant.model, "label": variant.label, "likelihood": variant.likelihood}
    head |= {level_column(by): level for by, level in row["levels"].items()}
    head["covariates"] = ", ".join(plan.request.covariates)
    return head | row | {"note": note(row.get("note", ""), plan.why_only_points)}


def _check_names(plans: Sequence[Plan], request: Request) -> None:
    names = [
        name for plan in plans for name in (*point_links.columns_of(plan.variant), *plan.names)
    ]
    known = dict.fromkeys([*names, *(name.partition("[")[0] for name in names)])
    known |= dict.fromkeys(name for plan in plans for name in plan.derived_names)
    if unknown := [name for name in request.parameter if name not in known]:
        raise InputError(
            f"{unknown[0]!r} was not fitted person by person. Choose from: "
            f"{listing(known, 40) or 'none'}."
        )
    for plan in plans if request.contrast else ():
        if not (plan.contrasts_parameters or plan.contrasts_scores):
            raise InputError(
                f"--contrast takes two parameters ({listing(plan.names, 12)}) or two scores from "
                f"a file ({listing(plan.known.scores, 12)}). Choose one model with --model."
            )


def _holm(p: pd.Series) -> pd.Series:
    from statsmodels.stats.multitest import multipletests

    known = p.dropna().astype(float)
    gc.freeze()  # statsmodels collects garbage on each call, which can outlast the regressions
    adjusted = multipletests(known, method="holm")[1] if len(known) else np.empty(0)
    gc.unfreeze()
    return pd.Series(adjusted, known.index, dtype=float).reindex(p.index)
