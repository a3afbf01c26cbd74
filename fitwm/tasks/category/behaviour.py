"""Learning curves and responses to transfer items."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fitwm.tables.cells import Codes, Floats
from fitwm.tasks.behaviour import Behaviour, Chart, Measured, cells, means_by
from fitwm.tasks.category.columns import feature_columns
from fitwm.tasks.category.stopping import StoppingRule, infer_stopping_rule
from fitwm.tasks.choices import hits
from fitwm.tasks.trials import Trials
from fitwm.wording import level_name

MOST_BLOCKS = 25
MOST_CURVES = 12
MOST_ITEMS = 60


class Problem(NamedTuple):
    rows: Codes
    curve: str


class Learning(Behaviour):
    need_offered_trials = ("learning to criterion",)

    def __init__(self, trials: Trials, split: Sequence[str]) -> None:
        table, self.labels = trials.table, trials.reading.labels
        learners = table.groupby(["participant", "problem"], sort=False)
        self.split = [c for c in split if c != "problem" and learners[c].nunique().max() <= 1]
        by_type = "type" in table and learners["type"].nunique(dropna=False).max() == 1
        self.curve_column = "type" if by_type and table["type"].notna().all() else "problem"
        self.split = [column for column in self.split if column != self.curve_column]
        self.pooled = table[self.curve_column].nunique() > MOST_CURVES
        taught = table[table["category"].notna()]
        self.block_length = _block_length(taught)
        self.rule: StoppingRule | None = infer_stopping_rule(table)
        transfer = table.loc[table["category"].isna(), feature_columns(table)]
        self.has_items = 0 < len(transfer.drop_duplicates()) <= MOST_ITEMS
        axes = "Block", "Error rate"
        self.charts = {
            "learning": Chart("Learning Curves", *axes, note="A block holds those who did it."),
            "transfer": Chart("Transfer Items", "Stimulus", "Share of responses", "names"),
        }
        if self.rule:
            note = (
                f"A problem ended after {self.rule.streak} correct responses in a row, for people "
                "and simulated learners alike. Later blocks count as free of errors."
            )
            stopped = Chart("Learning Curves, With the Stopping Rule", *axes, note=note)
            self.charts = {"learning to criterion": stopped, **self.charts}

    def offered(self, table: pd.DataFrame) -> pd.DataFrame:
        """A problem that ended at the criterion goes on, with its own trials over again."""
        if not self.rule:
            return table
        positions, added = [], []
        for rows in table.groupby("problem", sort=False).indices.values():
            length = self.rule.longest if self.rule.ended(table.iloc[rows]) else len(rows)
            positions.append(np.resize(rows, length))
            added.append(np.arange(length) >= len(rows))
        longer, extra = table.iloc[np.concatenate(positions)], np.concatenate(added)
        return longer.assign(row=longer["row"].mask(extra, -1)).reset_index(drop=True)

    def measure(self, table: pd.DataFrame, outcomes: Floats) -> Iterator[Measured]:
        category, real = table["category"].to_numpy(float), table["row"].to_numpy() >= 0
        errors = 1 - hits(outcomes, category)
        for rows, curve in self._problems(table):
            taught = rows[~np.isnan(category[rows])]
            block = np.arange(len(taught)) // self.block_length + 1
            if len(taught):
                done = real[taught]
                yield Measured("learning", curve, *means_by(block[done], errors[:, taught[done]]))
            if self.rule and len(taught):
                padded = self.rule.pad(errors[:, taught])
                yield Measured("learning to criterion", curve, *means_by(block, padded))
            if self.has_items and len(untaught := rows[np.isnan(category[rows])]):
                yield from self._transfer(table.iloc[untaught], outcomes[:, untaught], curve)

    def _problems(self, table: pd.DataFrame) -> Iterator[Problem]:
        first = table.drop_duplicates("problem")
        named = {position: words for words, rows in cells(first, self.split) for position in rows}
        problems = table.groupby("problem", sort=False).indices.values()
        for position, (rows, level) in enumerate(
            zip(problems, first[self.curve_column], strict=True)
        ):
            curve = "" if self.pooled else f"{self.curve_column} {level_name(level)}"
            yield Problem(rows, ", ".join(filter(None, (curve, named[position]))))

    def _transfer(self, table: pd.DataFrame, outcomes: Floats, curve: str) -> Iterator[Measured]:
        items = [" ".join(map(level_name, row)) for row in table[feature_columns(table)].to_numpy()]
        for test, rows in cells(table, ["instruction"] if "instruction" in table else []):
            for code in range(len(self.labels) == 2, len(self.labels)):
                condition = ", ".join(filter(None, (curve, test, f"response {self.labels[code]}")))
                chosen = hits(outcomes[:, rows], code)
                yield Measured("transfer", condition, *means_by(np.array(items)[rows], chosen))


def _block_length(taught: pd.DataFrame) -> int:
    """That of the data's own blocks, or else one that gives a readable number of them."""
    learner = ["participant", "problem"]
    longest = int(taught.groupby(learner).size().max()) if len(taught) else 1
    if "block" in taught and len(taught):
        counters = [column for column in ("session", "block") if column in taught]
        usual = int(taught.groupby([*learner, *counters], dropna=False).size().mode().max())
        if 1 < longest / usual <= 2 * MOST_BLOCKS:
            return usual
    return max(8, -(-longest // MOST_BLOCKS))
