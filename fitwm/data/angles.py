"""The unit, period and range of the angles in a colour file."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from fitwm.data.cells import Floats, parse_numbers
from fitwm.data.sheet import USUAL_MISSING_CODES, Sheet, listing

Unit = Literal["degrees", "radians"]
Angles = dict[str, Floats]

SLACK = 1.002  # pi is often stored rounded up


@dataclass(frozen=True)
class Scale:
    unit: Unit
    period: int

    @property
    def cycle(self) -> float:
        """The period in the user's unit."""
        return self.period if self.unit == "degrees" else np.radians(self.period)

    def radians(self, values: Floats) -> Floats:
        return values * (2 * np.pi / self.cycle)


def present(*columns: Floats) -> Floats:
    values = np.concatenate([np.empty(0), *columns])
    return values[~np.isnan(values)]


def looks_like_radians(values: Floats) -> bool:
    """Goes by the distinct values, so that a code such as 99 does not make radians degrees."""
    distinct = np.unique(values[:: 1 + len(values) // 100_000])
    return bool(len(distinct) and np.mean(np.abs(distinct) <= 2 * np.pi * SLACK) > 0.9)


def _many_radians(column: Floats) -> bool:
    values = present(column)
    return len(np.unique(values[:1000])) >= 20 and looks_like_radians(values)


def detect_unit(sheet: Sheet, angles: Angles) -> Unit:
    values = present(*angles.values())
    if not looks_like_radians(values):
        if small := [sheet.headers[name] for name in angles if _many_radians(angles[name])]:
            sheet.refuse(
                f"{listing(small)} seems to be in radians, and the other angles in degrees. "
                "Use one unit, or confirm it with --unit degrees."
            )
        return "degrees"
    if values.any() and (values == np.round(values)).all():
        sheet.refuse(
            "the angles are all small whole numbers, so their unit is unclear. "
            "Pass --unit degrees or --unit radians."
        )
    return "radians"


def refuse_other_scales(
    sheet: Sheet, scale: Scale, name: str, values: Floats, period_given: bool
) -> None:
    """Refuse people whose many different targets or errors fill too little of the circle."""
    people = pd.Series(values).groupby(sheet.frame["participant"].array)
    low, high = people.transform("min"), people.transform("max")
    distinct = people.transform("nunique")
    tiny = (np.maximum(-low, high) <= 2 * np.pi * SLACK) & (distinct >= 20)
    if scale.unit == "degrees" and tiny.any():
        remedy = "Use one unit for everybody, with --unit radians or no --unit if it is radians."
        sheet.refuse_cells(name, tiny.to_numpy(), "spans only a few degrees for someone", remedy)
    elif name == "target" and not period_given:
        # The chance that evenly spread targets would leave so much of the circle empty.
        share = ((high - low) / scale.cycle).clip(upper=1)
        sheet.refuse_cells(
            name,
            ((share < 0.8) & (distinct >= 20) & (distinct * share**distinct < 1e-7)).to_numpy(),
            f"covers only part of the circle for someone, if these are {scale.unit}",
            "Convert the angles to degrees or radians of one period, or pass --period 360 if the "
            "design used only part of it.",
        )


def refuse_contradicted_errors(sheet: Sheet, scale: Scale, errors: Floats) -> None:
    """Responses logged on a rotated wheel look like guesses, while the file's errors do not."""
    stated = present(scale.radians(parse_numbers(sheet.text("error"))[0]))
    if len(np.unique(stated)) < 50 or not len(present(errors)):
        return
    if np.nanmean(np.cos(errors)) < 0.1 and np.cos(stated).mean() > 0.4:
        sheet.refuse(
            f"response - target does not give `{sheet.headers['error']}` and looks like guessing, "
            "as if the wheel was rotated. Remove whichever of the columns is wrong."
        )


def check_ranges(sheet: Sheet, scale: Scale, absolute: Angles, relative: Angles) -> None:
    """Absolute angles all run from 0 or are all centred on 0; anything else is not wrapped."""
    cycle, half = scale.cycle * SLACK, scale.cycle * SLACK / 2

    def outside(values: Floats, low: float, high: float) -> np.ndarray:
        return (values < low) | (values > high)

    # The targets settle the convention if they can, since they hold no codes for time-outs.
    conventions = [(scale.cycle - cycle, cycle), (-half, half)]
    evidence = [present(absolute.get("target", np.empty(0))), present(*absolute.values())]
    span = min(conventions, key=lambda ends: [outside(v, *ends).sum() for v in evidence])
    ranges = dict.fromkeys(absolute, span) | dict.fromkeys(relative, (-cycle, cycle))
    for name, values in (absolute | relative).items():
        low, high = (round(end / SLACK, 2) if abs(end) > 1 else 0 for end in ranges[name])
        hint = ", --non-targets" if name.startswith("non_target") else ""
        sheet.refuse_cells(
            name,
            outside(values, *ranges[name]),
            f"has angles outside {low:g} to {high:g} {scale.unit}",
            f"Pass --missing CODE for each code that means no value, or check --unit{hint} "
            "and --period.",
        )


def refuse_codes_in_range(sheet: Sheet, name: str, angles: Angles) -> None:
    """A code such as -1 can be a possible angle, but then it is far too common."""
    levels, counts = np.unique(present(angles[name]), return_counts=True)
    usual = np.isin(levels, USUAL_MISSING_CODES) | ((levels == 0) & (name == "response"))
    if (~usual).sum() >= 20:
        spikes = levels[usual & (counts > 3 * counts[~usual].max() + 3)]
        sheet.refuse_cells(
            name,
            np.isin(angles[name], np.setdiff1d(spikes, _common(angles.get("target")))),
            "has one value so often that it looks like a code for no response",
            "Empty those cells, or pass --missing CODE.",
        )


def _common(values: Floats | None) -> Floats:
    levels, counts = np.unique([] if values is None else values, return_counts=True)
    return levels[counts > 0.05 * counts.sum()]


def refuse_half_circle(sheet: Sheet, scale: Scale, absolute: Angles, relative: Angles) -> None:
    """Orientations span half a circle, and read as colours they would give a wrong fit."""
    quarter = scale.cycle / 4 * SLACK
    if absolute:
        values = present(*absolute.values())
        narrow = len(values) >= 40 and 1.5 * quarter < float(np.ptp(values)) <= 2.02 * quarter
        narrow = narrow and len(np.unique(values)) >= 12
    else:
        sizes = np.abs(present(*relative.values()))
        narrow = bool((sizes > 0.7 * quarter).sum() >= 12 and sizes.max() <= quarter)
        narrow = narrow and len(np.unique(sizes[sizes > 0.7 * quarter])) >= 6
    if narrow:
        sheet.refuse(
            "the angles span only half a circle. Pass --period 180 if they are orientations, "
            "or --period 360 if the space is a full circle."
        )


def refuse_unsigned_errors(sheet: Sheet, scale: Scale, errors: Floats) -> None:
    values = present(errors)
    in_half = len(values) and values.min() >= 0 and values.max() <= scale.cycle / 2 * SLACK
    if in_half and len(np.unique(values)) >= 20:
        sheet.refuse(
            f"column `{sheet.headers['error']}` is never negative, so it seems to hold absolute "
            "errors. Give response - target with its sign, or `target` and `response`."
        )
