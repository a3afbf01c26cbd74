"""A run's tables, as `fit` returns them and as they stand in a result folder."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from fitwm.tasks.trials import Trials

# Raise it when an older fitwm could no longer read a result folder correctly.
FORMAT_VERSION = 1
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
    """

    fits: pd.DataFrame
    profiles: pd.DataFrame
    trials: pd.DataFrame
    data: Trials
    run: dict[str, Any]
    comparison: pd.DataFrame | None = None
    wmc: pd.DataFrame | None = None
    predictive: pd.DataFrame | None = None

    def __repr__(self) -> str:
        people, labels = self.fits["participant"].nunique(), ", ".join(self.fits["label"].unique())
        return (
            f"<Results of {labels} for {people:,} people: "
            ".fits, .profiles, .trials, .comparison, .wmc, .data, .run>"
        )
