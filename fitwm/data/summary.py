"""What was read and how, so that a misread shows before a fit starts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fitwm.data.cells import as_text
from fitwm.data.trials import OUTCOME, Trials, feature_columns, numbered_columns

CONDITIONS = ("condition", "age_group", "set_size", "cue", "test")
MOST_CONDITIONS = 40


@dataclass(frozen=True)
class Summary:
    """`overview` has item and value; `conditions` and `people` give accuracy or error."""

    overview: pd.DataFrame
    left_out: pd.DataFrame
    conditions: pd.DataFrame
    people: pd.DataFrame
    notes: tuple[str, ...]

    def text(self, short: bool = False) -> str:
        lines = [f"{item + ':':<14}{value}" for item, value in self.overview.to_numpy()]
        for why, count in self.left_out.to_numpy():
            lines.append(f"{'Left out:':<14}{_counted(count, 'row')}, {why}")
        lines += self.notes
        if not short:
            measure = "accuracy" if "accuracy" in self.people else "mean_abs_error"
            values = self.people.set_index("participant")[measure].dropna()
            factors = self.conditions.loc[:, :"trials"].apply(as_text)
            table = self.conditions.assign(**factors).rename(columns=lambda c: c.replace("_", " "))
            lines += ["", table.to_string(index=False, na_rep="", float_format="{:.3f}".format)]
            if len(values) > 1:
                lines += [
                    "",
                    f"People's {measure.replace('_', ' ')} runs from {values.min():.3f} "
                    f"({values.idxmin()}) to {values.max():.3f} ({values.idxmax()}).",
                ]
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.text()

    __repr__ = __str__


def summarise(trials: Trials) -> Summary:
    table, reading = trials.table, trials.reading
    people = _performance(trials, ["participant"])
    scored = int(table[OUTCOME[trials.task]].notna().sum())
    time_outs = _counted(len(table) - scored, "time-out")
    fewest, most = people["trials"].min(), people["trials"].max()
    each = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    overview = {
        "Source": reading.source,
        "Task": "category learning" if trials.task == "category" else "colour recall",
        "People": f"{len(people):,}, with {each} trials each",
        "Trials": f"{len(table):,} ({scored:,} scored, {time_outs})",
        **(_category_facts(trials) if trials.task == "category" else _colour_facts(trials)),
    }
    if trials.scores is not None:
        overview["Scores"] = ", ".join(trials.scores.columns[1:])
    if reading.citation:
        overview["Please cite"] = reading.citation
    return Summary(
        pd.DataFrame(overview.items(), columns=["item", "value"]),
        pd.DataFrame(list(reading.left_out), columns=["reason", "rows"]),
        _performance(trials, _condition_columns(trials)),
        people,
        reading.notes,
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def _category_facts(trials: Trials) -> dict[str, str]:
    table = trials.table
    features = [
        f"{name.removeprefix('feature_')} ({_kind(table[name].nunique())})"
        for name in feature_columns(table)
    ]
    facts = {"Features": ", ".join(features), "Categories": " and ".join(trials.reading.labels)}
    if (errors := (table["response"] - table["category"]).abs()).notna().any():
        facts["Accuracy"] = f"{1 - errors.mean():.3f}"
    if transfer := int(table["category"].isna().sum()):
        facts["No feedback"] = _counted(transfer, "trial")
    return facts


def _kind(levels: int) -> str:
    return {1: "constant", 2: "binary"}.get(levels, f"continuous, {levels:,} values")


def _colour_facts(trials: Trials) -> dict[str, str]:
    slots = len(numbered_columns(trials.table, "offset"))
    error = trials.table["error"].abs().mean() * trials.reading.units_per_radian
    located = ", with locations" if numbered_columns(trials.table, "distance") else ""
    return {
        "Angles": f"{trials.reading.unit}, with a period of {trials.reading.period} degrees",
        "Mean error": f"{error:.3g} {trials.reading.unit}, unsigned",
        "Non-targets": f"up to {slots}{located}" if slots else "none",
    }


def _condition_columns(trials: Trials) -> list[str]:
    """The task's main factor, and the other usual ones while the table stays short."""
    table = trials.table
    chosen = ["problem" if trials.task == "category" else "set_size"]
    for name in CONDITIONS:
        varies = name in table and name not in chosen and table[name].nunique() > 1
        if varies and table.groupby([*chosen, name], dropna=False).ngroups <= MOST_CONDITIONS:
            chosen.append(name)
    return chosen


def _performance(trials: Trials, by: list[str]) -> pd.DataFrame:
    """Accuracy, or errors in the user's unit, for each level of `by`."""
    table = trials.table
    outcome = table[OUTCOME[trials.task]]
    if trials.task == "category":
        measures = {"accuracy": 1 - (outcome - table["category"]).abs()}
    else:
        measures = {"mean_abs_error": outcome.abs(), "cos": np.cos(outcome), "sin": np.sin(outcome)}
    groups = pd.DataFrame(measures).groupby(
        [table[name] for name in by], sort=by != ["participant"], dropna=False
    )
    result = groups.mean()
    result.insert(0, "trials", groups.size())
    if trials.task == "colour":
        cos, sin = result.pop("cos"), result.pop("sin")
        result["circular_sd"] = np.sqrt(np.abs(2 * np.log(np.hypot(cos, sin).clip(lower=1e-300))))
        result["bias"] = np.arctan2(sin, cos)
        result[["mean_abs_error", "circular_sd", "bias"]] *= trials.reading.units_per_radian
    return result.reset_index()
