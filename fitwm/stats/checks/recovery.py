"""How well fits to simulated people give back the truth.

Each true model's people, at each length of the task, are a population of their own.
"""

import numpy as np
import pandas as pd

from fitwm.design.names import column_name, is_slope, parameter_of
from fitwm.results.results import Results
from fitwm.simulation.cohorts import TRUE
from fitwm.stats.comparison.table import CRITERIA, shares_of_best
from fitwm.stats.regression.two_step import fisher_interval

TRUE_MODEL, LENGTH = f"{TRUE}model", "n_trials_offered"
BY = [TRUE_MODEL, LENGTH]
ESTIMATE_COLUMNS = [
    *("model", "n_trials", "parameter", "scale", "participant", "true", "estimate", "low", "high"),
    *("own_estimate", "reliability"),
]
RECOVERY_COLUMNS = [
    *("model", "n_trials", "parameter", "scale", "n", "true_low", "true_high"),
    *("r", "r_low", "r_high", "bias", "bias_se", "rmse", "coverage", "coverage_se"),
    *("reliability", "true_reliability"),
]


def estimates_beside_truth(results: Results) -> pd.DataFrame:
    """Each free parameter of each person, as fitted by the model that simulated them."""
    assert results.parameters is not None
    truth = results.data.table.drop_duplicates("participant").set_index("participant")
    own = results.parameters[results.parameters["label"] == results.parameters[TRUE_MODEL]]
    by, parts = [column for column in results.run["by"] if column not in BY], []
    for (label, column, *levels), rows in own.groupby(["label", "parameter", *by], sort=False):
        name, column = parameter_of(str(column)), column_name(str(column), levels)
        true = rows["participant"].map(truth.get(TRUE + column, truth.get(TRUE + name)))
        scale = results.run["models"][label]["priors"][name]["scale"]
        is_log = scale == "log" and not is_slope(column) and (true > 0).all()
        scale = "log" if is_log else "linear"
        parts.append(rows.assign(model=label, parameter=column, true=true, scale=scale))
    table = pd.concat(parts, ignore_index=True) if parts else own
    return table.rename(columns={LENGTH: "n_trials"}).reindex(columns=ESTIMATE_COLUMNS)


def summarise_recovery(estimates: pd.DataFrame) -> pd.DataFrame:
    """r, bias and RMSE on each parameter's scale, and how often the intervals cover."""
    rows = []
    for names, people in estimates.groupby(RECOVERY_COLUMNS[:4], sort=False):
        n, pair = len(people), people[["true", "estimate"]].astype(float)
        pair = np.log(pair) if names[-1] == "log" else pair
        error = pair["estimate"] - pair["true"]
        r = pair.corr().iloc[0, 1] if n > 2 and (pair.nunique() > 1).all() else np.nan
        covered = people["true"].between(people["low"], people["high"])
        rows.append(
            [
                *(*names, n, people["true"].min(), people["true"].max()),
                *(
                    r,
                    *fisher_interval(r, n - 3),
                    error.mean(),
                    error.sem(),
                    np.sqrt((error**2).mean()),
                ),
                *(*_share(covered.to_numpy()), people["reliability"].mean(), r**2),
            ]
        )
    return pd.DataFrame(rows, columns=RECOVERY_COLUMNS)


def confusion_matrix(results: Results) -> pd.DataFrame:
    """For each true model and criterion, the share of people whom each model fits best."""
    assert results.posteriors is not None
    models = list(results.run["models"])
    keys = ["participant", *results.run["by"], "label"]
    fits = results.fits.merge(results.posteriors[[*keys, "log_evidence"]], "left")
    fits = fits.assign(evidence=-2 * fits["log_evidence"].where(fits["likelihood"] != "marginal"))
    cells = pd.MultiIndex.from_product([models, fits[LENGTH].unique()])
    blocks = {}
    for criterion in CRITERIA:
        people = fits.astype({criterion: float}).groupby([*BY, "participant", "label"])
        values = people[criterion].sum(skipna=False).unstack()
        shares = shares_of_best(values[models].dropna().astype(float)).groupby(BY)
        if len(shares):
            blocks[criterion] = pd.concat(
                [shares.size().rename("n"), shares.mean()], axis=1
            ).reindex(cells)
    if not blocks:
        return pd.DataFrame(columns=["criterion", TRUE_MODEL, "n_trials", "n", *models])
    table = pd.concat(blocks, names=["criterion", TRUE_MODEL, "n_trials"]).rename_axis(columns=None)
    return table.fillna({"n": 0}).astype({"n": int}).reset_index()


def _share(hits: np.ndarray) -> tuple[float, float]:
    """A proportion and its standard error."""
    share = hits.mean()
    return share, np.sqrt(share * (1 - share) / len(hits))
