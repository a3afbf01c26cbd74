"""Change detection on the task contract."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from fitwm.tables.cells import Codes, Floats
from fitwm.tables.columns import Vocabulary
from fitwm.tables.sheet import Sheet
from fitwm.tasks.behaviour import Behaviour, Chart, Measured, cells, means_by
from fitwm.tasks.change import design
from fitwm.tasks.change.checks import LABELS, PROBES, read_change
from fitwm.tasks.change.counts import expand_counts, is_by_cell
from fitwm.tasks.change.datasets import DATASETS
from fitwm.tasks.choices import CORRECT, hits, refuse_key_options, response_blanks
from fitwm.tasks.contract import COUNTERS, PARTICIPANT, SET_SIZE, BuiltInDesign, Needs, Task
from fitwm.tasks.reading.fillers import adopt_psychopy_keys
from fitwm.tasks.trials import Trials

K_NAMES = {"single": "cowan_k", "central": "central_k", "whole": "pashler_k"}


class Rates(Behaviour):
    def __init__(self, split: Sequence[str]) -> None:
        self.split = [column for column in split if column not in ("set_size", "change")]
        self.charts = {
            "hits": Chart("Hits", "Set size", "P(says change | change)"),
            "false alarms": Chart("False Alarms", "Set size", "P(says change | same)"),
        }

    def measure(self, table: pd.DataFrame, outcomes: Floats) -> Iterator[Measured]:
        sizes, change = table["set_size"].to_numpy(), table["change"].to_numpy()
        for statistic, kind in {"hits": 1, "false alarms": 0}.items():
            for condition, rows in cells(table, self.split):
                rows = rows[change[rows] == kind]
                yield Measured(statistic, condition, *means_by(sizes[rows], outcomes[:, rows]))


class Change(Task):
    name = "change"
    title = "change detection"
    outcome = "response"
    answer_key = "change"
    vocabulary = Vocabulary(
        {
            **PARTICIPANT,
            **COUNTERS,
            **SET_SIZE,
            "change": "(is|test)changed?|changed|changepresent",
            "response": "resp|respchange|choice|answer|keypress",
            "correct": CORRECT,
            "probe": "probetype",
            "p_change": "changeprob(ability)?",
            "count": "",
            "n_trials": "",
        }
    )
    options = ("responses", "other_keys")
    acceptable = ("reversed", "time-outs")
    checked = r"set_size|change|response|probe|p_change"
    labelled = "p_change"
    carried = (*COUNTERS, "count", "n_trials")
    conditions = ("set_size", "probe", "condition", "age_group")
    orders: ClassVar[Mapping[str, tuple[str, ...]]] = {"probe": tuple(PROBES)}
    designs: ClassVar[Mapping[str, BuiltInDesign]] = {"change": BuiltInDesign(design.design)}
    datasets = DATASETS

    def claim(self, names: set[str], options: Mapping[str, Any]) -> int:
        if "change" not in names:  # recall of a colour is never simply right or wrong
            return 2 if names >= {"set_size", "correct"} else 0
        return 3 if names & {"response", "correct", "set_size"} else 1

    def needs(self, sheet: Sheet, options: Mapping[str, Any]) -> Needs:
        needed = ["set_size", "change", "n_trials"] if is_by_cell(sheet) else ["set_size", "change"]
        absent = [f"`{name}`" for name in needed if name not in sheet]
        stimulus = ["change"] if "change" in sheet else []
        if is_by_cell(sheet):
            return Needs(stimulus, "count", absent)
        adopt_psychopy_keys(sheet, stimulus)
        answer = "response" if "response" in sheet else "correct"
        if answer not in sheet and "n_trials" in sheet:
            absent.append('`count`, the "change" responses of each cell, as in --column count=COL')
        elif answer not in sheet:
            absent.append("`response` (or `correct`, or `count` and `n_trials`)")
        return Needs(stimulus, answer, absent)

    def blanks(self, sheet: Sheet, options: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
        return {"response": response_blanks(options)}

    def expand(self, sheet: Sheet, options: Mapping[str, Any]) -> bool:
        if not is_by_cell(sheet):
            return False
        refuse_key_options(sheet, options)
        expand_counts(sheet)
        return True

    def check(
        self, sheet: Sheet, person: Codes, options: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        return read_change(sheet, person, options), {"labels": LABELS}

    def labels_for(self, table: pd.DataFrame) -> tuple[str, ...]:
        return LABELS

    def to_standard(self, trials: Trials) -> pd.DataFrame:
        return trials.table.drop(columns="row").astype({"change": int})

    def contents(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[["set_size", "change", "response"]]

    def facts(self, trials: Trials) -> dict[str, str]:
        table = trials.table
        return {
            "Probe": " and ".join(sorted(table["probe"].unique())),
            "Accuracy": f"{np.nanmean(hits(table['response'], table['change'])):.3f}",
        }

    def performance(self, trials: Trials, groups: Codes) -> pd.DataFrame:
        """K by the formula for each kind of probe, as the mean over set sizes."""
        table = trials.table
        said, changed = table["response"], table["change"] == 1
        rates = pd.DataFrame(
            {
                "accuracy": hits(said, table["change"]),
                "hits": said.where(changed),
                "false_alarms": said.where(~changed),
            }
        )
        measures = rates.groupby(groups).mean()
        for probe, name in K_NAMES.items():
            if (own := (table["probe"] == probe).to_numpy()).any():
                cell = rates[own].groupby([groups[own], table["set_size"][own]]).mean()
                k = cell.index.get_level_values(1) * (cell["hits"] - cell["false_alarms"])
                if probe == "whole":
                    k /= (1 - cell["false_alarms"]).replace(0, np.nan)
                elif probe == "central":
                    k /= cell["hits"].replace(0, np.nan)
                measures[name] = k.groupby(level=0).mean()
        return measures

    def against_chance(self, table: pd.DataFrame) -> Floats:
        """The correlation of response and change, which a lopsided design cannot inflate."""
        answered = table["response"].notna()
        cells = [table[name] for name in ("p_change",) if name in table] or np.zeros(len(table))
        pair = table[["response", "change"]].where(answered, axis=0)
        centred = pair - pair.groupby(cells).transform("mean")
        return (centred / centred.std(ddof=0).replace(0, 1)).prod(axis=1, min_count=2).to_numpy()

    def behaviour(self, trials: Trials, split: Sequence[str]) -> Rates:
        return Rates(split)
