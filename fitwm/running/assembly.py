"""Gather people's fits into the tables of `Results`, and record how they were made."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from json import loads
from typing import Any

import numpy as np
import pandas as pd

from fitwm import __version__
from fitwm.design.units import Unit, keep_participants
from fitwm.models.contract import Model
from fitwm.results.posteriors import POSTERIOR_COLUMNS, SAMPLE_COLUMNS, to_row, to_samples
from fitwm.results.results import FORMAT_VERSION, Results
from fitwm.running.cohort import CohortFit
from fitwm.running.store import digest, to_json
from fitwm.tasks.trials import Trials

_SCORES = ("likelihood", "n_trials", "n_params", "n_shared", "log_lik", "log_lik_se", "aic", "bic")
_HELD_OUT = ("cv_log_lik", "cv_log_lik_se", "cv_n_trials")
_LAST = ("capacity_mean", "capacity_low", "capacity_high", "flags")
_PROFILE = ("capacity", "log_lik", "log_lik_se")
_TRIAL = ("row", "log_p", "expected", "simulated")
_ESTIMATE = ("parameter", "estimate", "low", "high", "own_estimate", "own_low", "own_high", "ess")
_POPULATION = (
    *("model", "label", "parameter", "scale", "mean", "mean_low", "mean_high"),
    *("sd", "sd_low", "sd_high", "reliability", "ess", "r_hat"),
    *("median", "median_low", "median_high", "n", "structure", "note"),
)
RESULT_COLUMNS = frozenset(
    {"participant", "cv_log_p", *_SCORES, *_HELD_OUT, *_LAST, *_PROFILE, *_TRIAL}
    | {*_ESTIMATE, *_POPULATION, *POSTERIOR_COLUMNS}
)
_PACKAGES = ("numpy", "scipy", "pandas", "numba", "optuna", "statsmodels")


def assemble(
    cohorts: Sequence[CohortFit],
    units: Sequence[Unit],
    trials: Trials,
    by: Sequence[str],
    seed: int,
) -> Results:
    units = [unit for unit in units if any(unit.digest in cohort.fits for cohort in cohorts)]
    fitted = [(c, u, c.fits[u.digest]) for c in cohorts for u in units if u.digest in c.fits]
    names = pd.DataFrame(
        {**unit.names, "model": cohort.description["model"], "label": cohort.description["label"]}
        for cohort, unit, _ in fitted
    )
    summaries = pd.DataFrame([_summary(cohort, unit) for cohort, unit, _ in fitted])
    first = [*_SCORES, *(column for column in _HELD_OUT if column in summaries)]
    parameters = [column for column in summaries if column not in (*first, *_LAST)]
    summaries = summaries.reindex(columns=[*first, *parameters, *_LAST])

    rows = trials.table["row"].to_numpy()
    estimates = [_estimates(cohort, unit) for cohort, unit, _ in fitted]
    people = [cohort.people.get(unit.digest) for cohort, unit, _ in fitted]
    posteriors = [[to_row(one)] if one else [] for one in people]
    labels = [cohort.description["label"] for cohort in cohorts]
    samples = [
        row
        for cohort, label in zip(cohorts, labels, strict=True)
        if labels.count(label) == 1  # else its parts were fitted as separate populations
        for row in to_samples(label, cohort.arrays)
    ]
    population = _population(cohorts, by)
    return Results(
        fits=pd.concat([names, summaries], axis=1),
        profiles=_stack(names, [fit.profile for _, _, fit in fitted], _PROFILE),
        trials=_stack(names, [_trials(cohort, unit, rows) for cohort, unit, _ in fitted], _TRIAL),
        data=keep_participants(trials, {unit.participant for unit in units}),
        run=loads(to_json(_describe_run(cohorts, units, trials, by, seed))),
        parameters=_with_reliability(_stack(names, estimates, _ESTIMATE), population, by),
        population=population,
        models=own_models(cohorts),
        posteriors=_stack(names, posteriors, POSTERIOR_COLUMNS),
        samples=pd.DataFrame(samples, columns=SAMPLE_COLUMNS) if samples else None,
    )


def own_models(cohorts: Sequence[CohortFit]) -> dict[str, Model]:
    return {c.spec.label: c.spec.model for c in cohorts if c.spec and c.description["own_code"]}


def _summary(cohort: CohortFit, unit: Unit) -> dict[str, Any]:
    summary, score = cohort.fits[unit.digest].summary, cohort.held_out.get(unit.digest)
    if score is None:
        return summary
    held = score.log_p[~np.isnan(score.log_p)]
    return summary | dict(zip(_HELD_OUT, (held.sum(), score.se, len(held)), strict=True))


def _trials(cohort: CohortFit, unit: Unit, rows: np.ndarray) -> pd.DataFrame:
    trials, score = cohort.fits[unit.digest].trials, cohort.held_out.get(unit.digest)
    if trials.empty:
        return trials
    # A stored fit may date from before other people joined the file and shifted its rows.
    position = trials["position"].to_numpy()
    trials = trials.assign(position=rows[unit.rows[position]]).rename(columns={"position": "row"})
    if score:
        trials.insert(2, "cv_log_p", score.log_p[position])
    return trials


def _estimates(cohort: CohortFit, unit: Unit) -> list[tuple[Any, ...]]:
    """A shared parameter has no estimate of the person's own."""
    own = cohort.fits[unit.digest].own
    return [
        (name, *three, *own.get(name, [np.nan] * 3)[:3], ess)
        for name, (*three, ess) in cohort.estimates.get(unit.digest, {}).items()
    ]


def _population(cohorts: Sequence[CohortFit], by: Sequence[str]) -> pd.DataFrame | None:
    rows = [
        row
        | {name: cohort.description[name] for name in ("model", "label")}
        | {"note": " ".join(cohort.problems)}
        for cohort in cohorts
        for row in cohort.population
    ]
    return pd.DataFrame(rows, columns=[*by, *_POPULATION]) if rows else None


def _with_reliability(
    parameters: pd.DataFrame, population: pd.DataFrame | None, by: Sequence[str]
) -> pd.DataFrame:
    if population is None:
        return parameters.assign(reliability=np.nan)
    keys = [*by, "label", "parameter"]
    own = population.loc[population["structure"] != "shared", [*keys, "reliability"]]
    return parameters.merge(own.astype(parameters.dtypes[keys]), how="left", on=keys)


def _stack(names: pd.DataFrame, tables: Sequence[Any], columns: Sequence[str]) -> pd.DataFrame:
    """Tables, or lists of rows, one above the other. Each is led by its row of `names`."""
    filled = [table for table in tables if len(table)]
    if not filled:
        body = pd.DataFrame(columns=columns, dtype=float)
    elif isinstance(filled[0], list):
        body = pd.DataFrame([row for rows in filled for row in rows], columns=columns)
    else:
        body = pd.concat(filled, ignore_index=True)
    leading = names.iloc[np.repeat(np.arange(len(tables)), [len(table) for table in tables])]
    return pd.concat([leading.reset_index(drop=True), body], axis=1)


def _describe_run(
    cohorts: Sequence[CohortFit],
    units: Sequence[Unit],
    trials: Trials,
    by: Sequence[str],
    seed: int,
) -> Mapping[str, Any]:
    stored, problems = dict[str, Any](), dict[str, list[str]]()
    for cohort in cohorts:
        label = cohort.description["label"]
        stored.setdefault(label, {"key": cohort.key, "entry": cohort.entry, "units": []})[
            "units"
        ] += sorted(cohort.fits)
        problems.setdefault(label, []).extend(cohort.problems)
    packages = {name: version(name) for name in _PACKAGES}
    return {
        "format_version": FORMAT_VERSION,
        "versions": {"fitwm": __version__, "python": platform.python_version(), **packages},
        "seed": seed,
        "by": by,
        "task": trials.task,
        "data_hash": digest([unit.digest for unit in units]),
        "reading": asdict(trials.reading),
        "models": {cohort.description["label"]: cohort.description for cohort in cohorts},
        "stored": stored,
        "guessers": {},
        "problems": {label: own for label, own in problems.items() if own},
    }
