"""People's statistics beside those of simulated people: the table of `predict`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitwm.design.coded import Coded
from fitwm.design.design import Design
from fitwm.design.units import split_into_units
from fitwm.inference.importance import PersonPosterior
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.results.results import Results
from fitwm.running.runner import Runner
from fitwm.running.store import digest
from fitwm.running.workers import Failure
from fitwm.stats.comparison.common_trials import locate
from fitwm.stats.variants import Variant, split_variants
from fitwm.tables.cells import Floats
from fitwm.tasks.behaviour import Behaviour
from fitwm.tasks.registry import TASKS
from fitwm.tasks.summary import condition_columns
from fitwm.tasks.trials import Trials
from fitwm.wording import level_name

N_REPLICATES = 99
MOST_LEVELS, N_BANDS = 12, 4  # a column of numbers with more levels is cut into bands
KEYS = ["statistic", "condition", "x"]
COLUMNS = [
    *("model", "label", *KEYS, "n", "observed", "observed_se"),
    *("predicted", "low", "high", "p", "outside"),
]


class Statistics(NamedTuple):
    """One person's. The first row of `values` is their own, and each other one a replicate's."""

    keys: list[tuple[str, str, Any]]
    values: Floats


def behaviour_of(trials: Trials, split: Sequence[str] = ()) -> Behaviour:
    return TASKS[trials.task].behaviour(
        trials, list(dict.fromkeys([*condition_columns(trials), *split]))
    )


def measure(
    behaviour: Behaviour, table: pd.DataFrame, outcome: str, simulated: Floats
) -> Statistics:
    """A simulated person misses the trials that the real one missed."""
    own, is_real = table[outcome].to_numpy(float), table["row"].to_numpy() >= 0
    outcomes = np.vstack([np.where(is_real, own, np.nan), simulated])
    outcomes[:, is_real & np.isnan(own)] = np.nan
    parts = list(behaviour.measure(table, outcomes))
    keys = [(part.statistic, part.condition, x) for part in parts for x in part.x]
    return Statistics(keys, np.hstack([np.empty((len(outcomes), 0)), *(p.values for p in parts)]))


def over_people(people: Iterable[Statistics]) -> pd.DataFrame:
    """Means over people. The band is where 95% of simulated cohorts' means lie."""
    sums: dict[tuple[str, str, Any], Floats] = {}
    for keys, values in people:
        terms = np.vstack([np.ones(len(keys)), values[0] ** 2, values]).T
        for key, row in zip(keys, terms, strict=True):
            if not np.isnan(row[2]):
                sums[key] = sums.get(key, 0) + row
    if not sums:
        return pd.DataFrame(columns=COLUMNS[2:])
    totals = np.array(list(sums.values()))
    n, means = totals[:, 0], totals[:, 2:] / totals[:, :1]
    observed, replicates = means[:, 0], means[:, 1:]
    spread = np.sqrt(np.maximum(totals[:, 1] / n - observed**2, 0) / np.where(n > 1, n - 1, np.nan))
    table = pd.DataFrame(list(sums), columns=KEYS).assign(
        n=n.astype(int), observed=observed, observed_se=spread, predicted=replicates.mean(axis=1)
    )
    if replicates.shape[1] > 1:
        # With these quantiles, one more replicate falls outside just 5% of the time.
        low, high = np.quantile(replicates, [0.025, 0.975], axis=1, method="weibull")
        beyond = [(side * (replicates - observed[:, None]) > -1e-9).sum(axis=1) for side in (1, -1)]
        p = np.minimum(2 * (1 + np.minimum(*beyond)) / (1 + replicates.shape[1]), 1)
        outside = (observed < low - 1e-9) | (observed > high + 1e-9)
        table = table.assign(low=low, high=high, p=p, outside=outside)
    order = table["statistic"].map({name: k for k, name in enumerate(table["statistic"].unique())})
    place = table["x"].map(lambda x: x if isinstance(x, str) else f"{x + 1e6:020.9f}")
    natural = table["condition"].str.replace(r"\d+", lambda n: n[0].zfill(9), regex=True)
    return table.iloc[np.lexsort([place, natural, order])].reindex(columns=COLUMNS[2:])


def tabulate(labelled: Iterable[tuple[str, str, pd.DataFrame]]) -> pd.DataFrame:
    """Several models' summaries. `x` is text, as it may name a stimulus."""
    parts = [
        table.assign(model=model, label=label) for model, label, table in labelled if len(table)
    ]
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=COLUMNS)
    named = table["x"].map(lambda x: x if isinstance(x, str) else level_name(round(x, 3) + 0))

    return table.assign(x=named.astype("str"), outside=table["outside"].eq(True))[COLUMNS]


def posterior_predictive(
    results: Results, variants: Sequence[Variant], split: Sequence[str], runner: Runner
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Each replicate is a whole cohort, simulated from one draw of everyone's parameters.

    Also gives, by label, what failed.
    """
    factors = [f for v in variants for own in v.specification["factors"].values() for f in own]
    split = [
        c for c in dict.fromkeys([*results.run["by"], *factors, *split]) if c in results.data.table
    ]
    bands = _bands(results.data.table, [column for column in split if column not in factors])
    behaviour = behaviour_of(replace(results.data, table=_banded(results.data.table, bands)), split)
    summaries, problems = [], {}
    for variant in (variant for variant in variants if len(variant.fits)):
        key = digest("predictive", variant.contents, results.run["data_hash"], split)
        if (summary := runner.store.get(key)) is None:
            if variant.lacks_model and not all(v.lacks_model for v in variants):
                continue
            design = _with_offered_trials(variant.design, behaviour)
            tasks = [
                (design.coded(u), variant.people[u.key], behaviour, bands) for u in design.units
            ]
            done = runner.each(f"{variant.label}: simulated", _replicates, tasks, share=0.1)
            summary = over_people(one for one in done if not isinstance(one, Failure))
            if failed := [one.reason for one in done if isinstance(one, Failure)]:
                problems[variant.key] = (
                    f"The predictive checks lack {len(failed)} of {len(done)} fits: {failed[0]}."
                )
            else:
                runner.store.put(key, summary)
        summaries.append((variant.model, variant.label, summary))
    return tabulate(summaries), problems


def _bands(table: pd.DataFrame, split: Sequence[str]) -> dict[str, Floats]:
    """For each column of many numbers, the edges of bands that hold equally many trials."""
    numbers = table[list(split)].select_dtypes("number")
    many = (name for name in numbers if numbers[name].nunique() > MOST_LEVELS)
    return {
        name: np.unique(numbers[name].quantile(np.linspace(0, 1, N_BANDS + 1))) for name in many
    }


def _banded(table: pd.DataFrame, bands: Mapping[str, Floats]) -> pd.DataFrame:
    def named(name: str, edges: Floats) -> pd.Series:
        labels = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(edges)]
        return pd.cut(table[name], edges, labels=labels, include_lowest=True, ordered=False).astype(
            "str"
        )

    return table.assign(**{name: named(name, edges) for name, edges in bands.items()})


def _with_offered_trials(design: Design, behaviour: Behaviour) -> Design:
    """A simulated person also gets the trials that a stopping rule spared the real one."""
    trials, keys = design.trials, {unit.key for unit in design.units}
    people = [
        behaviour.offered(own.reset_index(drop=True))
        for _, own in trials.table.groupby("participant", sort=False)
    ]
    if sum(map(len, people)) == len(trials.table):
        return design
    trials = replace(trials, table=pd.concat(people, ignore_index=True))
    return design.on(trials, [u for u in split_into_units(trials, design.by) if u.key in keys])


def _replicates(
    coded: Coded, person: PersonPosterior, behaviour: Behaviour, bands: Mapping[str, Floats]
) -> Statistics:
    likelihood, spec, own = Likelihood(coded), coded.spec, coded.is_own
    simulated = likelihood.draw(
        spec.model.simulate, person.of(coded, N_REPLICATES), likelihood.rng(Stream.PREDICTION, 1)
    )
    table = _banded(coded.table[own].reset_index(drop=True), bands)
    return measure(behaviour, table, spec.task.outcome, simulated[:, own])


def from_stored_simulations(results: Results) -> pd.DataFrame:
    """Without bands, from the one simulation of each trial that trials.csv holds."""
    table, behaviour = results.data.table, behaviour_of(results.data)

    def people(trials: pd.DataFrame) -> Iterator[Statistics]:
        fitted = table.iloc[locate(trials, table)].assign(simulated=trials["simulated"].to_numpy())
        for _, own in fitted.groupby("participant", sort=False):
            simulated = own["simulated"].to_numpy()[None]
            yield measure(behaviour, own, TASKS[results.data.task].outcome, simulated)

    summaries = tabulate(
        (v.model, v.label, over_people(people(v.trials))) for v in split_variants([results])
    )
    # A model cannot be held to a stopping rule on trials that were cut to fit the person's.
    return summaries[~summaries["statistic"].isin(behaviour.need_offered_trials)]
