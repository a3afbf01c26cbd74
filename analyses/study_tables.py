"""The tables that the real-data studies have in common, cut down for the manual."""

import numpy as np
import pandas as pd

import fitwm
from analyses.publish import with_error, with_interval
from fitwm.stats.two_step import fisher_interval


def comparison(*results: fitwm.Results) -> pd.DataFrame:
    """Differences from the best model, with standard errors over people."""
    table = fitwm.compare(*results)
    shown = {
        "model": "`" + table["label"] + "`",
        "parameters": table["n_params"].map("{:,.0f}".format),
        "log-likelihood": _errors(table, "log_lik"),
        "ΔAIC": _errors(table, "delta_aic"),
        "ΔBIC": _errors(table, "delta_bic"),
        "people best fitted (AIC)": table["n_best_aic"].map("{:.0f}".format),
    }
    if "delta_cv_log_lik" in table:
        shown["Δ held-out"] = _errors(table, "delta_cv_log_lik")
    return pd.DataFrame(shown)


def _errors(table: pd.DataFrame, column: str) -> list[str]:
    return [with_error(*pair, 0) for pair in table[[column, f"{column}_se"]].to_numpy(float)]


def links(table: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """Rows of `relate`, for the columns in `keys`."""
    return table[list(keys)].assign(
        n=table["n"],
        slope=[with_interval(*row) for row in table[["slope", "ci_low", "ci_high"]].to_numpy()],
        r=[with_interval(*row) for row in table[["r", "r_low", "r_high"]].to_numpy(float)],
        p=["< .001" if p < 0.001 else f"{p:.3f}".lstrip("0") for p in table["p"]],
    )


def correlation(first: pd.Series, second: pd.Series) -> tuple[float, float, float]:
    """Pearson's r and its 95% interval."""
    r, n = first.corr(second), (first + second).count()
    return r, *fisher_interval(r, n - 3)


def reliability(name: str, halves: fitwm.Results) -> dict[str, object]:
    """Split-half reliability of log capacity, from a fit with `by="half"`."""
    wide = np.log(halves.fits.pivot(index="participant", columns="half", values="capacity_mean"))
    r = np.array(correlation(*(wide[half] for half in wide)))
    return {
        "data": name,
        "people": len(wide),
        "r between halves": with_interval(*r),
        "Spearman-Brown": with_error(2 * r[0] / (1 + r[0]), 0) if r[0] > 0 else "",
    }


def capacities(name: str, results: fitwm.Results, model: str) -> dict[str, object]:
    """Where the capacity estimates lie, and how often the data leave them open."""
    fits = results.fits[results.fits["model"] == model]
    low, median, high = fits["capacity_mean"].quantile([0.25, 0.5, 0.75])
    flagged = fits["flags"].fillna("").str.contains
    return {
        "fit": name,
        "people": len(fits),
        "median capacity [quartiles]": with_interval(median, low, high, 1),
        "lower bound only": flagged("lower_bound_only").sum(),
        "flat profile": flagged("flat_profile").sum(),
        "at chance": flagged("at_chance").sum(),
        "median `log_lik_se`": f"{fits['log_lik_se'].median():.2f}",
    }
