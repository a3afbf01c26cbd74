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
from fitwm.inference.person import PersonFit
from fitwm.inference.pooling import Pooled
from fitwm.results.posteriors import POSTERIOR_COLUMNS, posterior_row
from fitwm.results.results import FORMAT_VERSION, Results
from fitwm.running.cohort import CohortFit
from fitwm.running.store import digest, to_json
from fitwm.running.units import Unit, keep_participants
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
    *("median", "median_low", "median_high", "n", "structure"),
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

    pooled = [cohort.pooled.get(unit.digest) for cohort, unit, _ in fitted]
    estimates = [_estimates(fit, one) for (_, _, fit), one in zip(fitted, pooled, strict=True)]
    posteriors = [[posterior_row(one)] if one else [] for one in pooled]
    population = _population(cohorts, by)
    return Results(
        fits=pd.concat([names, summaries], axis=1),
        profiles=_stack(names, [fit.profile for _, _, fit in fitted], _PROFILE),
        trials=_stack(names, [_trials(cohort, unit) for cohort, unit, _ in fitted], _TRIAL),
        data=keep_participants(trials, {unit.participant for unit in units}),
        run=loads(to_json(_describe_run(cohorts, units, trials, by, seed))),
        parameters=_with_reliability(_stack(names, estimates, _ESTIMATE), population, by),
        population=population,
        models={
            c.spec.label: c.spec.model for c in cohorts if c.spec and c.description["own_code"]
        },
        posteriors=_stack(names, posteriors, POSTERIOR_COLUMNS),
    )


def _summary(cohort: CohortFit, unit: Unit) -> dict[str, Any]:
    summary, score = cohort.fits[unit.digest].summary, cohort.held_out.get(unit.digest)
    if score is None:
        return summary
    held = score.log_p[~np.isnan(score.log_p)]
    return summary | dict(zip(_HELD_OUT, (held.sum(), score.se, len(held)), strict=True))


def _trials(cohort: CohortFit, unit: Unit) -> pd.DataFrame:
    trials, score = cohort.fits[unit.digest].trials, cohort.held_out.get(unit.digest)
    if trials.empty:
        return trials
    # A stored fit may date from before other people joined the file and shifted its rows.
    position = trials["position"].to_numpy()
    trials = trials.drop(columns="position").assign(row=unit.table["row"].to_numpy()[position])
    if score:
        trials.insert(2, "cv_log_p", score.log_p[position])
    return trials


def _estimates(fit: PersonFit, pooled: Pooled | None) -> list[tuple[Any, ...]]:
    """A shared parameter has no estimate of the person's own."""
    if pooled is None:
        return []
    return [
        (
            column,
            *pooled.estimates[column][:3],
            *fit.own.get(column, [np.nan] * 3)[:3],
            pooled.estimates[column][3],
        )
        for column in dict.fromkeys([*fit.own, *pooled.estimates])
    ]


def _population(cohorts: Sequence[CohortFit], by: Sequence[str]) -> pd.DataFrame | None:
    rows = [
        {**row, **dict(zip(by, row["level"], strict=False))}
        | {name: cohort.description[name] for name in ("model", "label")}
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
        "stored": {
            cohort.description["label"]: {"key": cohort.key, "units": sorted(cohort.fits)}
            for cohort in cohorts
        },
    }
