"""The unit, period and range of the angles in a colour file."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from fitwm.tables.cells import Codes, Floats, parse_numbers
from fitwm.tables.sheet import USUAL_MISSING_CODES, Sheet
from fitwm.wording import listing, option

Unit = Literal["degrees", "radians"]
Angles = dict[str, Floats]

TOLERANCE = 1.002  # pi is often stored rounded up
CLEAR_EVIDENCE = 3  # nats: a likelihood ratio of 20


@dataclass(frozen=True)
class Scale:
    unit: Unit
    period: int
    wheel: float | None = None

    @property
    def cycle(self) -> float:
        """The period in the file's unit."""
        return self.wheel or (self.period if self.unit == "degrees" else np.radians(self.period))

    def radians(self, values: Floats) -> Floats:
        return values * (2 * np.pi / self.cycle)


def present(*columns: Floats) -> Floats:
    values = np.concatenate([np.empty(0), *columns])
    return values[~np.isnan(values)]


def looks_like_radians(values: Floats) -> bool:
    """Goes by the distinct values, so that a code such as 99 does not make radians degrees."""
    distinct = np.unique(values[:: 1 + len(values) // 100_000])
    return bool(len(distinct) and np.mean(np.abs(distinct) <= 2 * np.pi * TOLERANCE) > 0.9)


def _many_radians(column: Floats) -> bool:
    values = present(column[:: 1 + len(column) // 100_000])
    return len(np.unique(values[:1000])) >= 20 and looks_like_radians(values)


def detect_unit(sheet: Sheet, angles: Angles) -> Unit:
    values = present(*(column[:: 1 + len(column) // 50_000] for column in angles.values()))
    if not looks_like_radians(values):
        if small := [sheet.header(name) for name in angles if _many_radians(angles[name])]:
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


def refuse_unit_wheel(sheet: Sheet, target: Floats) -> None:
    """Targets in radians would not all fall within one of them."""
    values = present(target)
    if len(values) and np.ptp(values) <= 1 >= np.abs(values).max() and len(set(values[:999])) >= 8:
        sheet.refuse(
            "the targets span at most 1, which is a sixth of the circle if they are radians. "
            "If the whole wheel is 1, pass --wheel 1. If they are radians, pass --unit radians "
            "--period 360."
        )


def refuse_other_scales(
    sheet: Sheet, scale: Scale, person: Codes, name: str, values: Floats, period_given: bool
) -> None:
    """Refuse people whose many different targets or errors fill too little of the circle."""
    first = np.searchsorted(person, np.arange(person[-1] + 1))
    low, high = np.fmin.reduceat(values, first), np.fmax.reduceat(values, first)
    tiny = np.maximum(-low, high) <= 2 * np.pi * TOLERANCE
    share = np.minimum((high - low) / scale.cycle, 1)
    doubtful = (tiny | (share < 0.8) & (name == "target"))[person]
    counts = pd.Series(values[doubtful]).groupby(person[doubtful]).nunique()
    distinct = counts.reindex(range(len(first)), fill_value=0).to_numpy()
    if scale.unit == "degrees" and not scale.wheel and (tiny & (distinct >= 20)).any():
        remedy = "Use one unit for everybody, with --unit radians or no --unit if it is radians."
        rows = (tiny & (distinct >= 20))[person]
        sheet.refuse_cells(name, rows, "spans only a few degrees for someone", remedy, "range")
    elif name == "target" and not period_given:
        top = np.nanmax(high)
        wheel = next((n for n in (1, 100, 180, 255, 256) if n >= top), "N")
        # The chance that evenly spread targets would leave so much of the circle empty.
        sheet.refuse_cells(
            name,
            ((share < 0.8) & (distinct >= 20) & (distinct * share**distinct < 1e-7))[person],
            f"covers only part of the circle for someone, if these are {scale.unit}",
            f"If the whole wheel has another size, give it, as in --wheel {wheel}.",
            "range",
        )


def refuse_contradicted_errors(sheet: Sheet, scale: Scale, errors: Floats) -> None:
    """Responses logged on a rotated wheel look like guesses, while the file's errors do not."""
    stated = present(scale.radians(parse_numbers(sheet.text("error"))[0]))
    if len(np.unique(stated)) < 50 or not len(present(errors)):
        return
    if np.nanmean(np.cos(errors)) < 0.1 and np.cos(stated).mean() > 0.4:
        sheet.refuse(
            f"response - target does not give `{sheet.header('error')}` and looks like guessing, "
            "as if the wheel was rotated. To use the errors, pass "
            f"{option('--ignore', sheet.header('response'))}.",
            "rotated",
        )


def check_ranges(
    sheet: Sheet, scale: Scale, absolute: Angles, relative: Angles, wrap: bool
) -> None:
    """Absolute angles all run from 0 or are all centred on 0. Only `wrap` allows any others."""
    cycle, half = scale.cycle * TOLERANCE, scale.cycle * TOLERANCE / 2

    def outside(values: Floats, low: float, high: float) -> np.ndarray:
        return (values < low) | (values > high)

    # The targets settle the convention if they can, since they hold no codes for time-outs.
    conventions = [(scale.cycle - cycle, cycle), (-half, half)]
    evidence = [[absolute["target"]] if "target" in absolute else [], list(absolute.values())]
    span = min(
        conventions,
        key=lambda ends: [sum(outside(v, *ends).sum() for v in some) for some in evidence],
    )
    ranges = dict.fromkeys(absolute, span) | dict.fromkeys(relative, (-cycle, cycle))
    for name, values in (absolute | relative).items():
        beyond = outside(values, *ranges[name])
        if not beyond.any():
            continue
        if wrap:
            rows = np.isin(values, _codes_among(values[beyond], scale.cycle))
            sheet.refuse_codes(name, values, rows, "has what looks like a code for no value")
            continue
        low, high = (
            round(end / TOLERANCE, 2) if abs(end) > cycle / 4 else 0 for end in ranges[name]
        )
        unit = "" if scale.wheel else f" {scale.unit}"
        hint = ", --non-targets, --non-target-period" if name.startswith("non_target") else ""
        sheet.refuse_cells(
            name,
            beyond,
            f"has angles outside {low:g} to {high:g}{unit}",
            "Pass --missing CODE for each code that means no value, or --wrap if these are real "
            f"angles. Or check --unit{hint} and --period.",
        )


def _codes_among(angles: Floats, cycle: float) -> list[float]:
    """The usual codes that are too far out to be angles, or too frequent for their neighbours."""
    from scipy.special import pdtrc

    codes, reach = [], max(cycle / 8, 1)
    for code in np.intersect1d(angles, USUAL_MISSING_CODES):
        near = angles[(np.abs(angles - code) <= reach) & (angles != code)]
        # How often real angles would hit this whole number. They may lie on one side of it only.
        expected = (near == np.round(near)).sum() / reach
        if abs(code) > 2 * cycle or pdtrc((angles == code).sum() - 1, expected) < 0.01:
            codes.append(code)
    return codes


def refuse_codes_in_range(sheet: Sheet, name: str, angles: Angles) -> None:
    """A code such as -1 can be a possible angle, but then it is far too common."""
    counts = pd.Series(angles[name]).value_counts()
    levels, counts = counts.index.to_numpy(), counts.to_numpy()
    usual = np.isin(levels, USUAL_MISSING_CODES) | ((levels == 0) & (name == "response"))
    if (~usual).sum() >= 20 and len(
        spikes := levels[usual & (counts > 3 * counts[~usual].max() + 3)]
    ):
        rows = np.isin(angles[name], np.setdiff1d(spikes, _common(angles.get("target"))))
        fault = "has one value so often that it looks like a code for no response"
        sheet.refuse_codes(name, angles[name], rows, fault)


def _common(values: Floats | None) -> Floats:
    levels, counts = np.unique([] if values is None else values, return_counts=True)
    return levels[counts > 0.05 * counts.sum()]


def refuse_half_circle(sheet: Sheet, scale: Scale, absolute: Angles, relative: Angles) -> None:
    """Orientations span half a circle, and read as colours they would give a wrong fit."""
    quarter, remedy = scale.cycle / 4 * TOLERANCE, "--period 180"
    if absolute:
        everything = present(*absolute.values())
        values = present(absolute["target"]) if "target" in absolute else everything
        is_enough = len(values) * len(absolute) >= 40
        is_half = is_enough and 1.5 * quarter < float(np.ptp(values)) <= 2.02 * quarter
        is_half = is_half and len(np.unique(values)) >= 12
        if is_half and np.ptp(everything) > 2.02 * quarter:
            remedy += " --wrap"
    else:
        angles = present(*relative.values())
        is_half = len(angles) >= 20 and 0.75 * quarter < np.abs(angles).max() <= quarter
        is_half = is_half and _evidence_for_orientations(scale.radians(angles)) > CLEAR_EVIDENCE
    if is_half:
        sheet.refuse(
            f"the angles span only half a circle. Pass {remedy} if they are orientations, or "
            "--period 360 if the space is a full circle."
        )


def _evidence_for_orientations(errors: Floats) -> float:
    """How much better a von Mises with guesses fits errors on half a circle than on a whole one.

    Guesses would go on round the circle if it did, but precise errors stop short on either.
    """
    from scipy.special import i0e

    counts, edges = np.histogram(np.abs(errors), bins=90)
    size = (edges[1:] + edges[:-1]) / 2
    kappa = np.geomspace(0.1, 300, 60)[:, None, None]
    guess = np.r_[0, np.geomspace(0.002, 1, 30)][:, None]

    def best_fit(turns: int) -> float:
        recalled = np.exp(kappa * (np.cos(turns * size) - 1)) / i0e(kappa)
        density = turns * ((1 - guess) * recalled + guess)
        return float((np.log(density + 1e-300) @ counts).max())

    return best_fit(2) - best_fit(1)


def refuse_unsigned_errors(sheet: Sheet, scale: Scale, errors: Floats) -> None:
    values = present(errors)
    in_half = len(values) and values.min() >= 0 and values.max() <= scale.cycle / 2 * TOLERANCE
    if in_half and len(np.unique(values)) >= 20:
        sheet.refuse(
            f"column `{sheet.header('error')}` is never negative, so it seems to hold absolute "
            "errors. Give response - target with its sign, or `target` and `response`.",
            "unsigned",
        )
