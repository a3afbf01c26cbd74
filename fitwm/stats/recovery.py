"""How well fits to simulated people give back the truth, and what power follows from that."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fitwm.inference.simulation import TRUE
from fitwm.inference.space import parameter_of
from fitwm.models.contract import Floats
from fitwm.results.results import Results
from fitwm.stats.comparison import shares_of_best
from fitwm.stats.one_step import one_step_regression
from fitwm.stats.two_step import fisher_interval

TRUE_MODEL = f"{TRUE}model"
ALPHA = 0.05
ESTIMATE_COLUMNS = ["model", "parameter", "scale", "participant", "true", "estimate", "low", "high"]
RECOVERY_COLUMNS = [
    *("model", "parameter", "scale", "n", "true_low", "true_high"),
    *("r", "r_low", "r_high", "bias", "bias_se", "rmse", "coverage", "coverage_se"),
]
POWER_COLUMNS = ["model", "parameter", "n_simulated", "link", "n_people", "power", "power_se"]


def true_values(results: Results) -> pd.DataFrame:
    """One row per simulated person, indexed by participant."""
    table = results.data.table
    return table.drop_duplicates("participant").set_index("participant").filter(regex=f"^{TRUE}")


def estimates_beside_truth(results: Results) -> pd.DataFrame:
    """Each free parameter of each person, as fitted by the model that simulated them."""
    truth = true_values(results)
    fits = results.fits.dropna(subset="log_lik").join(truth, on="participant")
    parts = []
    for model, spec in results.run["models"].items():
        own = fits[(fits["label"] == model) & (fits[TRUE_MODEL] == model)]
        for column in own:
            name = parameter_of(column)
            if name not in spec["free"]:
                continue
            is_capacity = name == spec["capacity"]
            part = {
                "model": model,
                "parameter": column,
                "scale": "log" if is_capacity or name in spec["log"] else "linear",
                "participant": own["participant"],
                "true": own[TRUE + name],
                "estimate": own["capacity_mean" if is_capacity else column],
                "low": own["capacity_low"] if is_capacity else np.nan,
                "high": own["capacity_high"] if is_capacity else np.nan,
            }
            parts.append(pd.DataFrame(part).dropna(subset="estimate"))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=ESTIMATE_COLUMNS)


def summarise_recovery(estimates: pd.DataFrame) -> pd.DataFrame:
    """r, bias and RMSE on each parameter's scale, and how often a capacity's interval covers."""
    rows = []
    keys = ["model", "parameter", "scale"]
    for (model, parameter, scale), people in estimates.groupby(keys, sort=False):
        n, pair = len(people), people[["true", "estimate"]].astype(float)
        pair = np.log(pair) if scale == "log" else pair
        error = pair["estimate"] - pair["true"]
        r = pair.corr().iloc[0, 1] if n > 2 and (pair.nunique() > 1).all() else np.nan
        r_low, r_high = fisher_interval(r, n - 3)
        covered = people["true"].between(people["low"], people["high"])[people["low"].notna()]
        rows.append(
            [
                *(model, parameter, scale, n, people["true"].min(), people["true"].max()),
                *(r, r_low, r_high, error.mean(), error.sem(), np.sqrt((error**2).mean())),
                *_share(covered.to_numpy()),
            ]
        )
    return pd.DataFrame(rows, columns=RECOVERY_COLUMNS)


def confusion_matrix(results: Results) -> pd.DataFrame:
    """For each true model and criterion, the share of people whom each model fits best."""
    models = list(results.run["models"])
    source = true_values(results)[TRUE_MODEL]
    blocks = {}
    for criterion in ("aic", "bic"):
        values = results.fits.pivot(index="participant", columns="label", values=criterion)
        shares = shares_of_best(values[models].dropna().astype(float)).groupby(source)
        blocks[criterion] = pd.concat([shares.size().rename("n"), shares.mean()], axis=1).reindex(
            models
        )
    table = pd.concat(blocks, names=["criterion", TRUE_MODEL]).rename_axis(columns=None)
    return table.fillna({"n": 0}).astype({"n": int}).reset_index()


def power_to_detect(
    results: Results, links: Sequence[float], sizes: Sequence[int], n_studies: int
) -> pd.DataFrame:
    """How often the one-step regression finds a link, in studies drawn from the fitted people.

    Each study resamples people with their profiles, and gives them scores whose correlation with
    true log capacity is `link`. It succeeds if p < .05 and the slope has the link's sign.
    """
    truth, rows = true_values(results), []
    for model, spec in results.run["models"].items():
        own = results.profiles[results.profiles["label"] == model]
        own = own[own["participant"].map(truth[TRUE_MODEL]) == model]
        if own.empty:
            continue
        profiles = own.pivot(index="participant", columns="capacity", values="log_lik")
        capacity = np.log(truth.loc[profiles.index, TRUE + spec["capacity"]].to_numpy(float))
        if np.ptp(capacity) == 0:
            continue
        for link in links:
            for size in sizes:
                rng = np.random.default_rng([results.run["seed"], size])
                found = [_study(profiles, capacity, link, size, rng) for _ in range(n_studies)]
                power = _share(np.array(found))
                rows.append([model, spec["capacity"], len(profiles), link, size, *power])
    return pd.DataFrame(rows, columns=POWER_COLUMNS)


def linked_scores(standardised: Floats, link: float, rng: np.random.Generator) -> Floats:
    """z-scores whose population correlation with `standardised` is `link`."""
    return link * standardised + np.sqrt(1 - link**2) * rng.standard_normal(len(standardised))


def _study(
    profiles: pd.DataFrame, capacity: Floats, link: float, size: int, rng: np.random.Generator
) -> bool:
    people = rng.integers(len(capacity), size=size)
    scores = linked_scores((capacity[people] - capacity.mean()) / capacity.std(), link, rng)
    fit = one_step_regression(profiles.columns, profiles.to_numpy()[people], scores, interval=False)
    return bool(fit.p < ALPHA and fit.slope * link >= 0)


def _share(hits: np.ndarray) -> tuple[float, float]:
    """A proportion and its standard error."""
    if not len(hits):
        return np.nan, np.nan
    share = hits.mean()
    return share, np.sqrt(share * (1 - share) / len(hits))
