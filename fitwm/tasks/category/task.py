"""Category learning on the task contract."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from fitwm.tables.cells import Codes, Floats, Mask, is_numeric
from fitwm.tables.columns import Vocabulary
from fitwm.tables.sheet import Sheet
from fitwm.tasks.category import five_four, kr, rule_probe, shj, stopping, two_dimensions
from fitwm.tasks.category.behaviour import Learning
from fitwm.tasks.category.checks import read_category
from fitwm.tasks.category.columns import chance_level, feature_columns
from fitwm.tasks.category.counterbalance import MANY_PROBLEMS, counterbalanced, whole_problems
from fitwm.tasks.category.datasets import DATASETS
from fitwm.tasks.category.stimuli import join_stimuli
from fitwm.tasks.choices import CORRECT, hits, response_blanks
from fitwm.tasks.contract import COUNTERS, PARTICIPANT, BuiltInDesign, Needs, Task
from fitwm.tasks.reading.fillers import adopt_psychopy_keys
from fitwm.tasks.trials import Trials
from fitwm.wording import counted, in_prose


class Category(Task):
    name = "category"
    title = "category learning"
    outcome = "response"
    sequence = "problem"
    answer_key = "category"
    vocabulary = Vocabulary(
        {
            **PARTICIPANT,
            **COUNTERS,
            "problem": "problem(id|nr|no|num|number)",
            "category": "cat|(true|correct)category|correct(response|answer|key)|corrans",
            "response": "resp|choice|answer|keypress",
            "correct": CORRECT,
            "stimulus": "stim|stimuluscode|features",
            "instruction": "",
            "ideal_kp": "",
        },
        prefix="feature",
    )
    options = ("responses", "other_keys", "stimuli")
    acceptable = ("reversed", "time-outs", "swapped", "problems", "rare")
    checked = r"problem|feature_.+|category|response|instruction|ideal_kp"
    labelled = r"problem|feature_.+|category|stimulus"
    carried = (*COUNTERS, "stimulus")
    conditions = ("problem", "condition", "age_group", "test")
    designs: ClassVar[Mapping[str, BuiltInDesign]] = {
        "shj": BuiltInDesign(shj.design),
        "kr": BuiltInDesign(
            kr.design,
            {"condition": tuple(kr.INSTRUCTIONS)},
            "on a reconstruction of the unpublished stimuli",
        ),
        "rule_probe": BuiltInDesign(rule_probe.design, caveat="which no real person has done"),
        "five_four": BuiltInDesign(five_four.design),
        "rb": BuiltInDesign(two_dimensions.rule_based, caveat="on invented stimuli"),
        "ii": BuiltInDesign(two_dimensions.information_integration, caveat="on invented stimuli"),
    }
    datasets = DATASETS

    def claim(self, names: set[str], options: Mapping[str, Any]) -> int:
        if any(name.startswith("feature_") for name in names) or "stimuli" in options:
            return 5 if "category" in names else 3
        return 0 if "category" not in names else 3 if "stimulus" in names else 1

    def needs(self, sheet: Sheet, options: Mapping[str, Any]) -> Needs:
        if "stimuli" in options:
            join_stimuli(sheet, options["stimuli"], self.vocabulary)
        stimulus, absent = feature_columns(sheet.frame), []
        if not stimulus and "stimulus" not in sheet:
            absent.append("`feature_<name>` (or `stimulus` codes such as 010)")
        if "category" in sheet:
            stimulus.append("category")
        else:
            absent.append("`category`")
        adopt_psychopy_keys(sheet, stimulus)
        answer = "response" if "response" in sheet else "correct"
        if answer not in sheet:
            absent.append("`response` (or `correct`)")
        return Needs(stimulus, answer, absent)

    def blanks(self, sheet: Sheet, options: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
        labels = list(sheet.levels("category")[1]) if "category" in sheet else []
        return {
            "response": response_blanks(options, labels),
            "ideal_kp": response_blanks({}, labels),
        }

    def check(
        self, sheet: Sheet, person: Codes, options: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        return read_category(sheet, person, options)

    def to_standard(self, trials: Trials) -> pd.DataFrame:
        table, labels = trials.table.drop(columns="row"), dict(enumerate(trials.reading.labels))
        named = [name for name in ("category", "response", "ideal_kp") if name in table]
        return table.assign(**{name: table[name].map(labels).astype("str") for name in named})

    def contents(self, table: pd.DataFrame) -> pd.DataFrame:
        table = table[[*feature_columns(table), "category", "response"]]
        nominal = table.select_dtypes(exclude="number")
        hashes = {c: pd.util.hash_pandas_object(nominal[c], index=False) % 2**40 for c in nominal}
        return table.assign(**hashes)

    def facts(self, trials: Trials) -> dict[str, str]:
        table = trials.table
        features = [
            f"{name.removeprefix('feature_')} ({_kind(table[name])})"
            for name in feature_columns(table)
        ]
        facts = {"Features": ", ".join(features), "Categories": in_prose(trials.reading.labels)}
        if not np.isnan(correct := hits(table["response"], table["category"])).all():
            facts["Accuracy"] = f"{np.nanmean(correct):.3f}"
        if transfer := int(table["category"].isna().sum()):
            facts["No feedback"] = counted(transfer, "trial")
        return facts

    def performance(self, trials: Trials, groups: Codes) -> pd.DataFrame:
        correct = hits(trials.table["response"], trials.table["category"])
        return pd.DataFrame({"accuracy": correct}).groupby(groups).mean()

    def against_chance(self, table: pd.DataFrame) -> Floats:
        chance = chance_level(
            pd.factorize(table["problem"])[0], table["category"], table["response"]
        )
        return (hits(table["response"], table["category"]) - chance) / np.sqrt(
            chance * (1 - chance)
        )

    def labels_for(self, table: pd.DataFrame) -> tuple[str, ...]:
        return tuple(ascii_uppercase[: max(int(table["category"].max()) + 1, 2)])

    def behaviour(self, trials: Trials, split: Sequence[str]) -> Learning:
        return Learning(trials, split)

    def folds(self, table: pd.DataFrame, n_folds: int, rng: np.random.Generator) -> list[Mask]:
        """Whole problems or, if there is only one, its later half."""
        if table["problem"].nunique() == 1:
            scored = table["response"].notna().to_numpy()
            return [np.cumsum(scored) > scored.sum() / 2]
        fold = pd.factorize(table["problem"])[0] % n_folds
        return [fold == index for index in np.unique(fold)]

    def halves(self, table: pd.DataFrame, factors: Sequence[str]) -> Codes:
        """Alternate problems, in the order of their names."""
        return (table.groupby("participant")["problem"].rank("dense").to_numpy(int) + 1) % 2

    def resized(self, table: pd.DataFrame, n_trials: int) -> pd.DataFrame:
        """Unless problems are many, each stretch of training or transfer is cut or repeated."""
        if table["problem"].nunique() > MANY_PROBLEMS:
            return whole_problems(table, n_trials)
        state = table[["problem"]].assign(taught=table["category"].notna())
        stretches = table.groupby(state.ne(state.shift()).any(axis=1).cumsum()).indices.values()
        lengths = [max(round(len(rows) * n_trials / len(table)), 1) for rows in stretches]
        longer = table.iloc[np.concatenate(list(map(np.resize, stretches, lengths, strict=False)))]
        if "block" in table:  # a repeated block is a new one
            turns = np.concatenate(
                [np.arange(n) // len(rows) for rows, n in zip(stretches, lengths, strict=True)]
            )
            longer = longer.assign(
                block=pd.factorize(longer["block"])[0] + 1 + turns * table["block"].nunique()
            )
        return longer

    def counterbalanced(self, table: pd.DataFrame, number: int) -> pd.DataFrame:
        return counterbalanced(table, number)

    def describe_folds(self, table: pd.DataFrame, n_folds: int) -> str:
        most = table.groupby("participant")["problem"].nunique().max()
        if most == 1:
            return "the later half of the trials"
        return f"each of {min(n_folds, most)} folds of whole problems"

    def stop_at_criterion(self, table: pd.DataFrame, perfect_blocks: int) -> pd.DataFrame:
        return stopping.stop_at_criterion(table, perfect_blocks)


def _kind(feature: pd.Series) -> str:
    levels = feature.nunique()
    kind = "continuous" if is_numeric(feature) else "nominal"
    return {1: "constant", 2: "binary"}.get(levels, f"{kind}, {levels:,} values")
