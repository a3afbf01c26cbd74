"""Compares models on the people and trials that they have in common."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from fitwm.errors import InputError
from fitwm.inference.person import aic, bic
from fitwm.results.results import Results
from fitwm.running.runner import Runner
from fitwm.stats.comparison.cohort_evidence import evidence_of_rows, whole_evidence
from fitwm.stats.comparison.common_trials import locate, match_trials
from fitwm.stats.comparison.random_effects import select_models
from fitwm.stats.variants import NEEDS_REFIT, Variant, split_variants
from fitwm.tables.options import Condition
from fitwm.tasks.reading.selection import rows_where

EVIDENCE, PENALISED = "evidence", ("aic", "bic")
CRITERIA = (EVIDENCE, *PENALISED)
_EVIDENCE_COLUMNS = ("log_evidence", "log_evidence_se", "delta_log_evidence")
MONTE_CARLO_ERRORS = 2  # a difference of fewer standard errors may be simulation noise
COLUMNS = [
    *("model", "label", "likelihood", "n_people", "n_trials", "n_params", "n_shared"),
    *(*_EVIDENCE_COLUMNS, "delta_log_evidence_se", "n_best_evidence"),
    *("log_lik", "log_lik_se", "aic", "bic", "delta_log_lik", "delta_log_lik_se"),
    *("delta_aic", "delta_aic_se", "delta_bic", "delta_bic_se", "aic_weight", "bic_weight"),
    *("n_best_aic", "n_best_bic", "criterion", "best", "within_mc_error"),
    *("frequency", "exceedance", "protected_exceedance"),
]
HELD_OUT_COLUMNS = ["cv_n_trials", "cv_log_lik", "delta_cv_log_lik", "delta_cv_log_lik_se"]
PERSON_COLUMNS = [
    *("participant", "model", "label", "likelihood", "n_trials", "n_params"),
    *(*_EVIDENCE_COLUMNS, "log_lik"),
    *("log_lik_se", "aic", "bic", "delta_aic", "delta_bic", "aic_weight", "bic_weight"),
    *("criterion", "best", "within_mc_error"),
]


@dataclass(frozen=True)
class _Common:
    """`scores` has a row per person and a column per (measure, label).

    The measure `evidence` is -2 times its log, so that every criterion is on one scale.
    """

    variants: list[Variant]
    scores: pd.DataFrame
    notes: dict[str, str]
    criterion: str


class Where(NamedTuple):
    """The only trials to compare on. Predicting them takes workers."""

    conditions: tuple[Condition, ...]
    runner: Runner


def compare_models(
    results: Sequence[Results], *, criterion: str | None = None, where: Where | None = None
) -> pd.DataFrame:
    """One row per model, best first. `criterion` decides the order and the random effects."""
    common = _score_in_common(results, criterion, where)
    criterion = common.criterion
    table = pd.DataFrame(index=pd.Index([v.label for v in common.variants]))
    if not common.scores.empty:
        table = table.join(_summarise(common.scores, criterion))
    table = table.assign(
        model=[variant.model for variant in common.variants],
        label=table.index,
        likelihood=[variant.likelihood for variant in common.variants],
        criterion=criterion,
        note=pd.Series(common.notes),
    )
    held_out = HELD_OUT_COLUMNS if "cv_log_lik" in table else []
    table = table.sort_values(criterion, kind="stable") if criterion in table else table
    table = table.reindex(columns=[*COLUMNS, *held_out, "note"])
    table[["best", "within_mc_error"]] = table[["best", "within_mc_error"]].eq(True)
    return table.reset_index(drop=True)


def compare_people(
    results: Sequence[Results], *, criterion: str | None = None, where: Where | None = None
) -> pd.DataFrame:
    """One row per person and model. Each person bears an equal part of shared parameters."""
    common = _score_in_common(results, criterion, where)
    if common.scores.empty:
        return pd.DataFrame(columns=[*PERSON_COLUMNS, "note"])
    scores, criterion = common.scores, common.criterion
    measures = {name: scores[name] for name in scores.columns.unique(0)}
    evidence = scores["log_evidence"]
    measures["delta_log_evidence"] = evidence.sub(evidence.max(axis=1), axis=0)
    for name in PENALISED:
        measures[f"delta_{name}"] = delta = scores[name].sub(scores[name].min(axis=1), axis=0)
        measures[f"{name}_weight"] = delta * 0 + softmax(-delta.to_numpy() / 2, axis=1)
    measures["best"] = _best(scores[criterion])
    measures["within_mc_error"] = _within_error(scores[criterion], scores[_error_of(criterion)])
    table = pd.DataFrame({name: values.stack() for name, values in measures.items()})
    table = table.rename_axis(["participant", "label"]).reset_index()
    table = table.assign(
        model=table["label"].map({v.label: v.model for v in common.variants}),
        likelihood=table["label"].map({v.label: v.likelihood for v in common.variants}),
        criterion=criterion,
        note=table["label"].map(common.notes),
    )
    held_out = [column for column in HELD_OUT_COLUMNS if column in table]
    return table[[*PERSON_COLUMNS, *held_out, "note"]]


def _summarise(scores: pd.DataFrame, criterion: str) -> pd.DataFrame:
    totals = scores.sum(min_count=1)
    table = pd.DataFrame({name: totals[name] for name in scores.columns.unique(0)})
    table["n_people"] = len(scores)
    table["n_shared"] = scores["n_shared"].max()
    table["n_params"] += table["n_shared"]
    for name in ("log_lik_se", "log_evidence_se"):
        table[name] = np.sqrt((scores[name] ** 2).sum(min_count=1))
    for name in table.dropna(axis=1, how="all").filter(
        ["log_evidence", "log_lik", *PENALISED, "cv_log_lik"]
    ):
        best = table[name].idxmin() if name in PENALISED else table[name].idxmax()
        differences = scores[name].sub(scores[name][best], axis=0)
        table[f"delta_{name}"] = differences.sum(min_count=1)
        table[f"delta_{name}_se"] = (differences.std() * np.sqrt(differences.count())).drop(best)
    for name in PENALISED:
        table[f"{name}_weight"] = softmax(-table[f"delta_{name}"].to_numpy() / 2)
    for name in table.dropna(axis=1).filter(CRITERIA):
        table[f"n_best_{name}"] = shares_of_best(scores[name]).sum()
    group, error = table[[criterion]].T, table[[_error_of(criterion)]].T
    table["best"] = _best(group).iloc[0]
    table["within_mc_error"] = _within_error(group, error).iloc[0]
    if len(table) > 1:
        selection = select_models(-scores[criterion].to_numpy() / 2)
        for name in ("frequency", "exceedance", "protected_exceedance"):
            table[name] = getattr(selection, name)
    return table


def _error_of(criterion: str) -> str:
    return "log_evidence_se" if criterion == EVIDENCE else "log_lik_se"


def shares_of_best(criterion: pd.DataFrame) -> pd.DataFrame:
    """In each row, 1 for the model with the lowest criterion; ties split it."""
    winners = _best(criterion)
    return winners.div(winners.sum(axis=1), axis=0)


def _best(criterion: pd.DataFrame) -> pd.DataFrame:
    return criterion.le(criterion.min(axis=1) + 1e-9, axis=0)


def _within_error(criterion: pd.DataFrame, log_lik_se: pd.DataFrame) -> pd.DataFrame:
    """Marks, in each row, the models that simulation noise alone could put behind the best."""
    values, errors = criterion.to_numpy(), log_lik_se.to_numpy()
    best = values.argmin(axis=1, keepdims=True)
    gap = (values - np.take_along_axis(values, best, axis=1)) / 2
    noise = np.hypot(errors, np.take_along_axis(errors, best, axis=1))
    close = (gap < MONTE_CARLO_ERRORS * noise) & (np.arange(values.shape[1]) != best)
    return pd.DataFrame(close, criterion.index, criterion.columns)


def _score_in_common(
    results: Sequence[Results], criterion: str | None, where: Where | None
) -> _Common:
    if criterion not in (None, *CRITERIA):
        raise InputError(f"The criterion must be evidence, aic or bic, not {criterion!r}.")
    if len({run.data.task for run in results}) > 1:
        raise InputError("Fits of different tasks share no trials. Compare one task at a time.")
    variants = split_variants(results)
    fitted = [variant for variant in variants if len(variant.fits)]
    notes = {variant.label: "every fit failed" for variant in variants}
    if not fitted:
        return _Common(variants, pd.DataFrame(), notes, criterion or "aic")

    reference = fitted[0].results.data
    matches = {v.run_number: v.results.data for v in fitted}
    positions = {number: match_trials(data, reference) for number, data in matches.items()}
    trials = {v: _place_trials(v, positions[v.run_number]) for v in fitted}
    size = len(reference.table)
    common = _in_all([placed["position"] for placed in trials.values()], size)
    if not common.any() and len(results) > 1:
        raise InputError(
            "These fits have no trials in common: their participants, stimuli or responses "
            "differ. Compare models that were fitted to the same data."
        )
    if where:
        common[:-1] &= rows_where(reference, where.conditions)
        if not common.any():
            raise InputError("No trial that meets --where has a response.")
    held = [t.loc[t["cv_log_p"].notna(), "position"] for t in trials.values()]
    held_out = common & _in_all([rows for rows in held if len(rows)], size)

    people = {v.label: _score_people(v, placed, common, held_out) for v, placed in trials.items()}
    lacking = {}
    for variant, placed in trials.items():
        own = people[variant.label]
        evidence, lacking[variant] = _evidence(variant, placed, common, where, criterion)
        own = own.join(evidence.reindex(columns=["log_evidence", "log_evidence_se"]).astype(float))
        people[variant.label] = own.assign(evidence=-2 * own["log_evidence"])
    reasons = [f"{v.label} has no evidence: {why}." for v, why in lacking.items() if why]
    if criterion == EVIDENCE and reasons:
        raise InputError(*reasons)
    scores = pd.concat(people, axis=1).swaplevel(axis=1)
    if scores["cv_log_lik"].isna().all(axis=None):
        scores = scores.drop(columns=["cv_log_lik", "cv_n_trials"], level=0)
    for variant, placed in trials.items():
        own = [*_notes(variant, fitted, len(placed), int(common.sum()), len(scores), bool(where))]
        if lacking[variant]:
            own.append(f"no evidence: {lacking[variant]}")
        notes[variant.label] = "; ".join(own)
    return _Common(variants, scores, notes, criterion or ("aic" if reasons else EVIDENCE))


def _evidence(
    variant: Variant,
    placed: pd.DataFrame,
    common: np.ndarray,
    where: Where | None,
    criterion: str | None,
) -> tuple[pd.DataFrame, str]:
    """By participant, or why there is none."""
    is_common = common[placed["position"]]
    people, why = set(placed.loc[is_common, "participant"]), ""
    if variant.results.posteriors is None:
        why = NEEDS_REFIT
    elif variant.likelihood == "marginal":
        why = "its likelihood is a pseudo-likelihood"
    elif where and criterion in PENALISED:
        return pd.DataFrame(), ""
    elif not where and (placed["participant"].isin(people) & ~is_common).any():
        why = "it was fitted to trials that another model was not"
    else:
        try:
            rows = variant.trials.loc[is_common, ["participant", "row"]]
            found = (
                evidence_of_rows(variant, rows, where.runner)
                if where
                else whole_evidence(variant, people)
            )
            if found["log_evidence"].notna().all():
                return found, ""
            why = (
                "a shared parameter needs the population stage"
                if variant.specification["shared"]
                else "a prediction failed"
            )
        except InputError:
            why = variant.lacks_model or "its crossed effects were learned from these very trials"
    return pd.DataFrame(), why


def _place_trials(variant: Variant, positions: np.ndarray) -> pd.DataFrame:
    """The scored trials, each with its position in the reference data."""
    trials = variant.trials
    placed = trials.reindex(columns=["participant", *variant.by, "log_p", "cv_log_p"])
    return placed.assign(position=positions[locate(trials, variant.results.data.table)])


def _in_all(positions: list[pd.Series], size: int) -> np.ndarray:
    """A mask over the reference trials, with one more False entry for position -1."""
    seen = np.zeros(size + 1, dtype=int)
    for found in positions:
        seen[found[found >= 0]] += 1
    return (seen == len(positions)) & (seen > 0)


def _score_people(
    variant: Variant, placed: pd.DataFrame, common: np.ndarray, held_out: np.ndarray
) -> pd.DataFrame:
    keys = ["participant", *variant.by]
    kept = placed[common[placed["position"]]]
    kept = kept.assign(cv_log_p=kept["cv_log_p"].where(held_out[kept["position"]]))
    cells = kept.groupby(keys, sort=False, dropna=False).agg(
        log_lik=("log_p", "sum"),
        n_trials=("log_p", "size"),
        cv_log_lik=("cv_log_p", "sum"),
        cv_n_trials=("cv_log_p", "count"),
    )
    fits = variant.fits
    cells = cells.reset_index().merge(fits[[*keys, "n_params", "log_lik_se"]], on=keys)
    cells["variance"] = cells.pop("log_lik_se").fillna(0) ** 2
    cells["bic"] = bic(cells["log_lik"], cells["n_params"], cells["n_trials"])
    people = cells.drop(columns=variant.by).groupby("participant", sort=False).sum()

    n_shared = fits["n_shared"].max()
    part = n_shared / max(len(people), 1)
    group_trials = max(people["n_trials"].sum(), 1)
    return people.assign(
        n_shared=n_shared,
        log_lik_se=np.sqrt(people["variance"]),
        aic=aic(people["log_lik"], people["n_params"] + part),
        bic=people["bic"] + bic(0, part, group_trials),
        cv_log_lik=people["cv_log_lik"].where(people["cv_n_trials"] > 0),
    ).drop(columns="variance")


def _notes(
    variant: Variant,
    fitted: list[Variant],
    n_own: int,
    n_common: int,
    n_people: int,
    is_chosen: bool,
) -> Iterator[str]:
    if n_common < n_own:
        yield (
            f"compared only on the {n_people:,} people and {n_common:,} trials "
            f"{'that were chosen' if is_chosen else 'common to all models'}, of "
            f"{variant.fits['participant'].nunique():,} and {n_own:,} fitted"
        )
    if is_chosen:
        yield (
            "the evidence predicts these trials from the others, while log L, AIC and BIC were "
            "fitted to them"
        )
    yield from (problem.rstrip(".") for problem in variant.problems)
    if variant.n_failed:
        yield f"failed fits, left out for every model: {variant.n_failed}"
    if (
        variant.lacks_population
        and variant.specification["free"]
        and not all(v.lacks_population for v in fitted)
    ):
        yield "without a population, which handicaps its evidence"
    if variant.likelihood == "marginal":
        yield "a marginal pseudo-likelihood, which treats trials as independent"
        if any(other.likelihood == "sequential" for other in fitted):
            yield "not on the same footing as the sequential likelihoods in this table"
