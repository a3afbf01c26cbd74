"""What a recovery study means for a researcher's plan, in sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fitwm.simulation.effects import Difference
from fitwm.stats.checks.power import AIM, ALPHA, LARGEST_STUDY
from fitwm.wording import in_prose, listing

UNINFORMED = 0.2  # a reliability below which estimates are mostly the population's mean


def plan_in_words(
    recovered: pd.DataFrame, power: pd.DataFrame, difference: Difference | None
) -> Iterator[str]:
    keys = ["model", "n_trials", "parameter"]
    for names, rows in power.groupby(keys, sort=False):
        own = recovered[(recovered[keys] == list(names)).all(axis=1)]
        parts = [f"{names[0]}, {names[1]:,} trials a person."]
        parts += map(_reliability, own.itertuples())
        tests = rows.groupby(["test", "link", "effect"], sort=False, dropna=False)
        yield " ".join([*parts, *(_power(one, difference) for _, one in tests)])


def _reliability(row: Any) -> str:
    if np.isnan(row.r):
        return f"The simulated people do not differ in {row.parameter}."
    low, high = np.maximum([row.r_low, row.r_high], 0) ** 2
    text = (
        f"{row.parameter} has a reliability of {row.true_reliability:.2f} [{low:.2f}, {high:.2f}]."
    )
    if row.true_reliability < UNINFORMED:
        text += " These trials say little about it, so change the task before you add people."
    return text


def _power(rows: pd.DataFrame, difference: Difference | None) -> str:
    first = rows.iloc[0]
    if first["test"] == "link":
        what = f"a link of r = {first['link']:g}"
    elif difference and difference.factor:
        what = f"{difference.name} = {difference.size:g}, whose SD is {difference.sd:g}"
    else:
        what = f"{first['parameter']} = {first['effect']:g} between two equal groups"
    powers = (
        f"{row.power:.0%} ± {np.ceil(100 * row.power_se):.0f}% with {row.n_people:,}"
        for row in rows.itertuples()
    )
    needed = (
        f"{first['n_needed']:,.0f}" if pd.notna(first["n_needed"]) else f"over {LARGEST_STUDY:,}"
    )
    return f"For {what}, power is {in_prose(powers)} people; {AIM:.0%} takes {needed} in all."


def calibration_in_words(table: pd.DataFrame, ranks: pd.DataFrame) -> Iterator[str]:
    for model, own in table.groupby("model", sort=False):
        uneven = own[own["p"] < ALPHA / len(own)]
        names = listing(uneven["parameter"] + " (" + uneven["level"] + ")")
        cohorts = ranks[ranks["model"] == model].drop_duplicates("cohort")
        text = (
            f"{model}, calibration over {len(cohorts)} cohorts. The 95% intervals held the truth "
            f"{own['coverage'].mean():.0%} of the time. "
        )
        text += f"The ranks of {names} are uneven." if names else "No ranks are clearly uneven."
        if n_failed := (~cohorts["converged"]).sum():
            text += f" In {n_failed} of the cohorts, the fit failed one of its own checks."
        yield text
