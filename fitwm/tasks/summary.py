"""What was read and how, so that a misread shows before a fit starts."""

from dataclasses import dataclass

import pandas as pd

from fitwm.tables.cells import as_text
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials
from fitwm.wording import counted, level_name, listing, option

MOST_CONDITIONS = 40


@dataclass(frozen=True)
class Summary:
    """`overview` has item and value; `conditions` and `people` give the task's own measures.

    `files` has each file or sheet: its rows, how many were used, and why it was skipped, if it was.
    """

    overview: pd.DataFrame
    files: pd.DataFrame
    left_out: pd.DataFrame
    conditions: pd.DataFrame
    people: pd.DataFrame
    notes: tuple[str, ...]

    def account(self, most: int = 8) -> list[tuple[str, str]]:
        """The overview, and what became of every file, sheet and row."""
        lines = [(item, value) for item, value in self.overview.to_numpy()]
        read = self.files[self.files["used"] > 0]
        if len(self.files) > 1:
            parts = [f"{name} ({used:,} of {rows:,})" for name, rows, used, _ in read.to_numpy()]
            lines.append(("Rows used", listing(parts, most)))
        unused = self.files[self.files["used"] == 0].replace({"skipped": {"": "holds no trials"}})
        for why, names in unused.groupby("skipped", sort=False)["name"]:
            lines.append(("Skipped", f"{listing(names, most)}: {why}"))
        for why, count in self.left_out.to_numpy():
            lines.append(("Left out", f"{counted(count, 'row')}, {why}"))
        return lines

    def text(self, short: bool = False) -> str:
        account = self.account(8 if short else len(self.files))
        lines = [*(f"{item + ':':<13} {value}" for item, value in account), *self.notes]
        if not short:
            measure = self.people.columns[2]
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
    task, table, reading = TASKS[trials.task], trials.table, trials.reading
    people, factors = _performance(trials, ["participant"]), condition_columns(trials)
    scored = int(table[task.outcome].notna().sum())
    time_outs = counted(len(table) - scored, "time-out")
    fewest, most = people["trials"].min(), people["trials"].max()
    each = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    overview = {
        "Source": reading.source,
        "Task": task.title,
        "People": f"{len(people):,}, with {each} trials each",
        "Trials": f"{len(table):,} ({scored:,} scored, {time_outs})",
        **task.facts(trials),
    }
    if trials.scores is not None:
        overview["Scores"] = ", ".join(trials.scores.columns[1:])
    for column, _ in reading.orders:
        is_users = (column in table and column not in task.orders) or column in reading.named
        if is_users and len(levels := trials.levels(column)) > 1:
            overview[f"Order of {column}"] = listing(map(level_name, levels), 12)
    if reading.not_stored:
        example = option("--keep", reading.not_stored[0])
        overview["Not stored"] = (
            f"{listing(reading.not_stored, 40)}. To store one with the results, pass {example}."
        )
    if reading.citation:
        overview["Please cite"] = reading.citation
    return Summary(
        pd.DataFrame(overview.items(), columns=["item", "value"]),
        pd.DataFrame(list(reading.parts), columns=["name", "rows", "used", "skipped"]),
        pd.DataFrame(list(reading.left_out), columns=["reason", "rows"]),
        _in_order(trials, _performance(trials, factors), factors),
        people,
        reading.notes,
    )


def condition_columns(trials: Trials) -> list[str]:
    """The task's main factor, and the other usual ones while the table stays short."""
    table, (main, *others) = trials.table, TASKS[trials.task].conditions
    chosen = [main]
    for name in others:
        varies = name in table and table[name].nunique() > 1
        if varies and table.groupby([*chosen, name], dropna=False).ngroups <= MOST_CONDITIONS:
            chosen.append(name)
    return chosen


def _in_order(trials: Trials, cells: pd.DataFrame, factors: list[str]) -> pd.DataFrame:
    def places(column: pd.Series) -> pd.Series:
        return column.map({level: k for k, level in enumerate(trials.levels(str(column.name)))})

    return cells.sort_values(factors, key=places, ignore_index=True)


def _performance(trials: Trials, by: list[str]) -> pd.DataFrame:
    groups = trials.table.groupby(by, sort=False, dropna=False)
    measures = TASKS[trials.task].performance(trials, groups.ngroup().to_numpy())
    return groups.size().rename("trials").reset_index().join(measures)
