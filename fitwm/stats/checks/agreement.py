"""How well estimates from separate parts of the same people's trials agree."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.names import is_slope, parameter_of
from fitwm.design.recorded import axes_of
from fitwm.results.results import Results
from fitwm.stats.regression.two_step import fisher_interval
from fitwm.wording import level_name

COLUMNS = [
    *("parameter", "scale", "parts", "n", "r", "r_low", "r_high", "own_r"),
    *("spearman_brown", "stated_reliability", "structure", "note"),
]


def paired_estimates(refit: Results, split: str) -> pd.DataFrame:
    """A row for each person, parameter and pair of parts, with both estimates on their scale."""
    assert refit.parameters is not None
    table, parts = (
        refit.parameters.dropna(
            subset="reliability" if refit.population is not None else "estimate"
        ).copy(),
        [],
    )
    for (label, column), rows in table.groupby(["label", "parameter"]):
        axis = axes_of(refit.run["models"][label])[parameter_of(column)]
        table.loc[rows.index, "scale"] = axis.scale
        for name in ("estimate", "own_estimate"):
            table.loc[rows.index, name] = rows[name] if is_slope(column) else axis.place(rows[name])
    keys = ["participant", *refit.run["by"][:-1], "model", "label", "parameter", "scale"]
    table = table.reindex(columns=[*keys, split, "estimate", "own_estimate", "reliability"])
    for (one, first), (other, second) in combinations(table.groupby(split), 2):
        pair = first.drop(columns=split).merge(
            second.drop(columns=split), on=keys, suffixes=("_1", "_2")
        )
        parts.append(pair.assign(parts=f"{split}: {level_name(one)} and {level_name(other)}"))
    return pd.concat(parts, ignore_index=True)


def agreement(refit: Results, pairs: pd.DataFrame) -> pd.DataFrame:
    keys = [*refit.run["by"][:-1], "model", "label", "parameter", "scale", "parts"]
    population = (
        refit.population
        if refit.population is not None
        else pd.DataFrame(columns=["label", "structure"])
    )
    structure = (
        population[population["structure"] != "shared"].groupby("label")["structure"].first()
    )
    table = pd.DataFrame(_rows(pairs, keys), columns=[*keys[:-3], *COLUMNS])
    problems = table["label"].map(lambda label: " ".join(refit.run["problems"].get(label, ())))
    notes = (table["note"].astype(str) + " " + problems).str.strip()
    return table.assign(
        structure=table["label"].map(lambda label: structure.get(label, "none")), note=notes
    )


def _rows(pairs: pd.DataFrame, keys: list[str]) -> Iterator[dict[str, Any]]:
    for names, people in pairs.groupby(keys, sort=False):
        row = dict(zip(keys, names, strict=True)) | {"n": len(people), "note": ""}
        if len(people) < 4 or people.filter(regex="^estimate").nunique().min() < 2:
            yield row | {"note": "too few people, or too few who differ"}
            continue
        r, own = (
            people[f"{name}_1"].corr(people[f"{name}_2"]) for name in ("estimate", "own_estimate")
        )
        low, high = fisher_interval(r, len(people) - 3)
        stated = np.sqrt(people["reliability_1"].mean() * people["reliability_2"].mean())
        row |= {"r": r, "r_low": low, "r_high": high, "own_r": own, "stated_reliability": stated}
        yield row | {"spearman_brown": 2 * r / (1 + r) if r > 0 else np.nan}
