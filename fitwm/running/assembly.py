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
RESULT_COLUMNS = frozenset(
    {"participant", "model", "label", "cv_log_p", *_SCORES, *_HELD_OUT, *_LAST, *_PROFILE, *_TRIAL}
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
    summaries = pd.DataFrame([fit.summary for _, _, fit in fitted])
    first = [*_SCORES, *(column for column in _HELD_OUT if column in summaries)]
    parameters = [column for column in summaries if column not in (*first, *_LAST)]
    summaries = summaries.reindex(columns=[*first, *parameters, *_LAST])

    per_trial = _stack(names, [fit.trials for _, _, fit in fitted], _TRIAL)
    # A stored fit may date from before other people joined the file and shifted its rows.
    rows = [u.table["row"].to_numpy()[f.trials["position"]] for _, u, f in fitted if len(f.trials)]
    per_trial["row"] = np.concatenate([np.empty(0, int), *rows])
    return Results(
        fits=pd.concat([names, summaries], axis=1),
        profiles=_stack(names, [fit.profile for _, _, fit in fitted], _PROFILE),
        trials=per_trial.drop(columns="position", errors="ignore"),
        data=keep_participants(trials, {unit.names["participant"] for unit in units}),
        run=loads(to_json(_describe_run(cohorts, units, trials, by, seed))),
    )


def _stack(
    names: pd.DataFrame, tables: Sequence[pd.DataFrame], columns: Sequence[str]
) -> pd.DataFrame:
    """The tables one above the other, each led by its row of `names`."""
    filled = [table for table in tables if len(table)]
    body = (
        pd.concat(filled, ignore_index=True)
        if filled
        else pd.DataFrame(columns=columns, dtype=float)
    )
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
