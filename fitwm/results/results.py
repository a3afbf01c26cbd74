"""A run's tables, as `fit` returns them and as they stand in a result folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

import fitwm
from fitwm.models.contract import Model
from fitwm.tasks.trials import Trials

# Raise it when an older fitwm could no longer read a result folder correctly.
FORMAT_VERSION = 3
FAILED = "failed: "  # begins the flags of a fit that failed


@dataclass(frozen=True)
class Results:
    """The first three tables start with `participant`, the `by` columns, `model` and `label`.

    fits        likelihood, n_trials, n_params (this person's own), n_shared, log_lik,
                log_lik_se, aic, bic, [cv_log_lik, cv_log_lik_se, cv_n_trials], each parameter
                (`name[level]` where it varies), capacity_mean, capacity_low, capacity_high,
                and flags, joined by "; ". A failed fit has no log_lik.
    profiles    capacity, log_lik, log_lik_se
    trials      row, log_p, [cv_log_p], and from simulations at the fitted values: `expected`
                (P(response is 1), or the mean absolute error) and `simulated` (one outcome).
    data        The checked trials that were fitted, with the scores if there were any.
    run         What run.json holds. run["models"][label] is a `Specification.describe()`, and
                run["by"] lists the `by` columns.
    parameters  Each person's estimates with their intervals: pooled, and from their trials alone.
    population  Each parameter's mean, SD and reliability; None if there was no population stage.
    posteriors  Each person's evidence and draws, from which later analyses start.
    samples     Each population's draws, and its emulator, as arrays.
    predictive  Observed statistics beside their posterior predictive bands.

    The last five are None for a folder in format 1, and so is `samples` in format 2.
    """

    fits: pd.DataFrame
    profiles: pd.DataFrame
    trials: pd.DataFrame
    data: Trials
    run: dict[str, Any]
    comparison: pd.DataFrame | None = None
    wmc: pd.DataFrame | None = None
    parameters: pd.DataFrame | None = None
    population: pd.DataFrame | None = None
    posteriors: pd.DataFrame | None = None
    predictive: pd.DataFrame | None = None
    samples: pd.DataFrame | None = None
    # The user's own models by label, which a folder cannot hold.
    models: Mapping[str, Model] = field(default_factory=dict, compare=False)

    def __repr__(self) -> str:
        return str(fitwm.overview(self))

    def _repr_html_(self) -> str:
        return fitwm.overview(self)._repr_html_()
