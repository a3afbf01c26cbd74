"""How well fits to simulated people give back the truth, and what power follows from that.

Each true model's people, at each length of the task, are a population of their own.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.space import parameter_of
from fitwm.design.specification import axes_of
from fitwm.inference.hierarchy import Hierarchy
from fitwm.models.contract import Floats
from fitwm.results.results import Results
from fitwm.running.workers import on_threads
from fitwm.simulation.cohorts import TRUE
from fitwm.stats.comparison.table import CRITERIA, shares_of_best
from fitwm.stats.regression.fit import Design, regress
from fitwm.stats.regression.two_step import fisher_interval
from fitwm.stats.variants import Variant, split_variants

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
POWER_COLUMNS = [
    "model",
    "n_trials",
    "parameter",
    "n_simulated",
    "link",
    "n_people",
    "power",
    "power_se",
]


def estimates_beside_truth(results: Results) -> pd.DataFrame:
    """Each free parameter of each person, as fitted by the model that simulated them."""
    assert results.parameters is not None
    truth = results.data.table.drop_duplicates("participant").set_index("participant")
    own, parts = (
        results.parameters[results.parameters["label"] == results.parameters[TRUE_MODEL]],
        [],
    )
    for (label, column), rows in own.groupby(["label", "parameter"], sort=False):
        name = parameter_of(column)
        true = rows["participant"].map(truth.get(TRUE + column, truth.get(TRUE + name)))
        is_log = axes_of(results.run["models"][label])[name].scale == "log" and (true > 0).all()
        parts.append(rows.assign(model=label, true=true, scale="log" if is_log else "linear"))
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
    fits = results.fits.merge(results.posteriors[["participant", "label", "log_evidence"]], "left")
    fits = fits.assign(evidence=-2 * fits["log_evidence"].where(fits["likelihood"] != "marginal"))
    cells = pd.MultiIndex.from_product([models, fits[LENGTH].unique()])
    blocks = {}
    for criterion in CRITERIA:
        values = fits.pivot(index=[*BY, "participant"], columns="label", values=criterion)
        shares = shares_of_best(values[models].dropna().astype(float)).groupby(BY)
        if len(shares):
            blocks[criterion] = pd.concat(
                [shares.size().rename("n"), shares.mean()], axis=1
            ).reindex(cells)
    if not blocks:
        return pd.DataFrame(columns=["criterion", TRUE_MODEL, "n_trials", "n", *models])
    table = pd.concat(blocks, names=["criterion", TRUE_MODEL, "n_trials"]).rename_axis(columns=None)
    return table.fillna({"n": 0}).astype({"n": int}).reset_index()


def power_to_detect(
    results: Results,
    estimates: pd.DataFrame,
    parameter: str | None,
    studies: Sequence[tuple[float, int]],
    n_studies: int,
    jobs: int | None,
) -> pd.DataFrame:
    """How often the hierarchical regression finds a link, for each (link, number of people).

    Each study resamples the fitted people, and gives them scores whose correlation with the true
    parameter is the link. It succeeds if the slope's 95% interval lies on the link's side of 0.
    """
    heads, calls = [], []
    for variant in split_variants([results]):
        for (hierarchy, column, signal), study in product(
            _cohorts(variant, estimates, parameter), studies
        ):
            heads.append([variant.label, hierarchy.levels[0][1], column, len(signal), *study])
            calls.append(partial(_power, hierarchy, column, signal, *study, n_studies))
    rows = [[*head, *power] for head, power in zip(heads, on_threads(calls, jobs), strict=True)]
    return pd.DataFrame(rows, columns=POWER_COLUMNS)


def _cohorts(
    variant: Variant, estimates: pd.DataFrame, parameter: str | None
) -> Iterator[tuple[Hierarchy, str, Floats]]:
    """With the standardised truth of the chosen parameter, or else of the first that differs."""
    own = estimates[estimates["model"] == variant.label]
    for hierarchy in variant.hierarchies(
        [m for m in variant.members if m.level[0] == variant.label]
    ):
        names = [member.participant for member in hierarchy.members]
        for column, rows in own[own["participant"].isin(names)].groupby("parameter", sort=False):
            true = rows.set_index("participant")["true"].reindex(names).to_numpy(float)
            true = np.log(true) if rows["scale"].iloc[0] == "log" else true
            if parameter in (None, column, parameter_of(column)) and np.ptp(true) > 0:
                yield hierarchy, column, (true - true.mean()) / true.std()
                break


def _power(
    hierarchy: Hierarchy, column: str, signal: Floats, link: float, size: int, n_studies: int
) -> tuple[float, float]:
    rng, place = (
        np.random.default_rng([*hierarchy.seed, size]),
        [c for _, c in hierarchy.keys].index(column),
    )
    found = []
    for study in range(n_studies):
        people: Any = rng.integers(len(signal), size=size)
        scores = linked_scores(signal[people], link, rng)
        slopes = regress(hierarchy, people, Design(scores[:, None]), study).slopes(place)
        found.append(abs(slopes.mean()) > 1.96 * slopes.std() and slopes.mean() * link >= 0)
    return _share(np.array(found))


def linked_scores(standardised: Floats, link: float, rng: np.random.Generator) -> Floats:
    """z-scores whose population correlation with `standardised` is `link`."""
    return link * standardised + np.sqrt(1 - link**2) * rng.standard_normal(len(standardised))


def _share(hits: np.ndarray) -> tuple[float, float]:
    """A proportion and its standard error."""
    share = hits.mean()
    return share, np.sqrt(share * (1 - share) / len(hits))
