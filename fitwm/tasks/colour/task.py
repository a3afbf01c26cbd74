"""Colour recall on the task contract."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from fitwm.tables.cells import Codes, Floats
from fitwm.tables.columns import Vocabulary
from fitwm.tables.sheet import Sheet
from fitwm.tasks.colour import design
from fitwm.tasks.colour.behaviour import Errors
from fitwm.tasks.colour.checks import read_colour
from fitwm.tasks.colour.datasets import DATASETS
from fitwm.tasks.colour.items import split_items
from fitwm.tasks.colour.standard import to_standard
from fitwm.tasks.contract import COUNTERS, PARTICIPANT, SET_SIZE, BuiltInDesign, Needs, Task
from fitwm.tasks.trials import Trials, numbered_columns

_HUE = "(?:colou?r|angle|ori|orientation|hue)"


class Colour(Task):
    name = "colour"
    title = "colour recall"
    outcome = "error"
    vocabulary = Vocabulary(
        {
            **PARTICIPANT,
            **COUNTERS,
            "target": f"target{_HUE}",
            "response": f"resp|(response|reported){_HUE}",
            "error": "errors|err|(response|resp|recall)error|devrad|deviation",
            **SET_SIZE,
            "cue": "cue(validity|type|condition)",
            "cued_item": "",
            "target_location": "targetloc",
            "non_target_{}": rf"(?:nontargets?|(?:nt|colnt|collure|lure|distractors?)(?=\D*\d))"
            rf"{_HUE}?(\d*){_HUE}?",
            "non_target_location_{}": r"nontargetloc(\d+)",
            "non_target_distance_{}": r"distnt(\d+)",
            "target_item": "",
            "item_{}": "",
            "item_location_{}": "",
        },
        suffixes="deg|degrees|radians",
    )
    options = ("unit", "period", "wheel", "wrap", "non_targets", "non_target_period")
    acceptable = ("range", "rotated", "unsigned", "non-targets")
    checked = r"error|target|(assumed_)?set_size|(offset|distance|side)_\d+|cue|cued_item"
    conditions = ("set_size", "cue", "condition", "age_group")
    orders: ClassVar[Mapping[str, tuple[str, ...]]] = {"cue": ("invalid", "neutral", "valid")}
    designs: ClassVar[Mapping[str, BuiltInDesign]] = {"colour": BuiltInDesign(design.design)}
    datasets = DATASETS

    def claim(self, names: set[str], options: Mapping[str, Any]) -> int:
        if "response" in names and names & {"target", "target_item"}:
            return 4
        return 2 if names & {"target", "error", "non_target_1"} else int("set_size" in names)

    def needs(self, sheet: Sheet, options: Mapping[str, Any]) -> Needs:
        split_items(sheet)
        lacking = [f"`{name}`" for name in ("target", "response") if name not in sheet]
        answer = "error" if lacking else "response"
        absent = [] if answer in sheet else [f"{' and '.join(lacking)} (or `error`)"]
        display = numbered_columns(sheet.frame, "non_target")
        display = [*display, "target"] if "target" in sheet else ["set_size", *display]
        return Needs([column for column in display if column in sheet], answer, absent)

    def check(
        self, sheet: Sheet, person: Codes, options: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        return read_colour(sheet, person, options)

    def to_standard(self, trials: Trials) -> pd.DataFrame:
        return to_standard(trials)

    def contents(self, table: pd.DataFrame) -> pd.DataFrame:
        angles = table.filter(regex=r"^(error|target|offset_\d+)$")
        # Whole steps round the wheel, so that -pi and pi are the same.
        steps = angles.to_numpy(float) * (2**20 / np.pi)
        np.rint(steps, out=steps)
        steps[steps == 2**20] *= -1
        steps += 0.0  # no -0
        whole = pd.DataFrame(steps, table.index, angles.columns, copy=False)
        return whole.assign(set_size=table["set_size"])

    def facts(self, trials: Trials) -> dict[str, str]:
        slots = len(numbered_columns(trials.table, "offset"))
        error = trials.table["error"].abs().mean() * trials.reading.units_per_radian
        located = ", with locations" if numbered_columns(trials.table, "distance") else ""
        return {
            "Angles": f"{trials.reading.unit}, with a period of {trials.reading.period} degrees",
            "Mean error": f"{error:.3g} {trials.reading.unit}, unsigned",
            "Non-targets": f"up to {slots}{located}" if slots else "none",
        }

    def performance(self, trials: Trials, groups: Codes) -> pd.DataFrame:
        """In the user's unit."""
        error = trials.table["error"].to_numpy()
        parts = {"mean_abs_error": np.abs(error), "cos": np.cos(error), "sin": np.sin(error)}
        means = pd.DataFrame(parts, copy=False).groupby(groups).mean()
        cos, sin = means.pop("cos"), means.pop("sin")
        means["circular_sd"] = np.sqrt(np.abs(2 * np.log(np.hypot(cos, sin).clip(lower=1e-300))))
        return means.assign(bias=np.arctan2(sin, cos)) * trials.reading.units_per_radian

    def against_chance(self, table: pd.DataFrame) -> Floats:
        """Their sum is the V test."""
        return np.sqrt(2) * np.cos(table["error"].to_numpy(float))

    def capacity_refusal(self, table: pd.DataFrame) -> str | None:
        if "assumed_set_size" not in table:
            return None
        return "a capacity needs the set size. Name its column, or pass --constant set_size=N"

    def behaviour(self, trials: Trials, split: Sequence[str]) -> Errors:
        return Errors(trials, split)
