"""The tables that the real-data studies have in common, cut down for the manual."""

import pandas as pd

import fitwm
from analyses.publish import with_error, with_interval


def comparison(*runs: fitwm.Results) -> pd.DataFrame:
    """Differences from the best model, with standard errors over people."""
    table, checks = fitwm.compare(*runs), pd.concat(run.predictive for run in runs)
    shown = {
        "model": "`" + table["label"] + "`",
        "log evidence": errors(table, "log_evidence"),
        "Δ evidence": errors(table, "delta_log_evidence"),
        "people best fitted": table["n_best_evidence"].map("{:.0f}".format),
        "ΔAIC": errors(table, "delta_aic"),
    }
    if "delta_cv_log_lik" in table:
        shown["Δ held-out"] = errors(table, "delta_cv_log_lik")
    outside = table["label"].map(checks.groupby("label")["outside"].mean())
    return pd.DataFrame(shown).assign(**{"outside the band": outside.map("{:.0%}".format)})


def side_by_side(runs: dict[str, fitwm.Results], column: str) -> pd.DataFrame:
    """One column of the comparison for each data set."""
    tables = {name: comparison(run).set_index("model")[column] for name, run in runs.items()}
    return pd.concat(tables, axis=1).add_prefix("`").add_suffix("`").reset_index()


def errors(table: pd.DataFrame, column: str, digits: int = 0) -> list[str]:
    return [with_error(*pair, digits) for pair in table[[column, f"{column}_se"]].to_numpy(float)]


def intervals(table: pd.DataFrame, *columns: str) -> list[str]:
    return [with_interval(*row) for row in table[list(columns)].to_numpy(float)]


def factors(values: pd.Series) -> list[str]:
    return ["> 1,000" if bf > 1000 else f"{bf:.{2 if bf < 1 else int(bf < 10)}f}" for bf in values]


def links(table: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """Hierarchical rows of `relate`, for the columns in `keys`."""
    return table[list(keys)].assign(
        reliability=table["reliability"].map("{:.2f}".format),
        slope=intervals(table, "slope", "ci_low", "ci_high"),
        r=intervals(table, "r", "r_low", "r_high"),
        BF10=factors(table["bf10"]),
    )


def population(table: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """Rows of population.csv."""
    return table[list(keys)].assign(
        median=intervals(table, "median", "median_low", "median_high"),
        SD=intervals(table, "sd", "sd_low", "sd_high"),
        reliability=table["reliability"].map("{:.2f}".format),
    )


def halves(table: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """Rows of `reliability`."""
    shown = {
        "population": table["structure"],
        "people": table["n"],
        "r between halves": intervals(table, "r", "r_low", "r_high"),
        "unpooled": table["own_r"].map("{:.2f}".format),
        "stated for a half": table["stated_reliability"].map("{:.2f}".format),
    }
    return table[list(keys)].assign(**shown)
