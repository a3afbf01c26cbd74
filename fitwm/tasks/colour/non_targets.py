"""The items of a display that were not probed: their colours, places and cues."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fitwm.limits import MAX_SET_SIZE
from fitwm.tables.cells import Floats, labels_of, spread
from fitwm.tables.levels import apply_value_labels
from fitwm.tables.options import flag_of
from fitwm.tables.sheet import Sheet
from fitwm.tasks.colour.angles import TOLERANCE, Angles, looks_like_radians, present
from fitwm.tasks.colour.columns import wrap
from fitwm.tasks.reading.set_size import read_set_size
from fitwm.tasks.trials import numbered_columns
from fitwm.wording import option

READINGS = {
    "absolute": "absolute angles",
    "relative": "relative to the target (non-target - target)",
    "from-response": "relative to the response (response - non-target)",
}
CUES = {
    **dict.fromkeys(("neutral", "none", "no", "no cue", "nocue", "no_cue", "uncued"), "neutral"),
    "valid": "valid",
    "invalid": "invalid",
}


def as_offsets(stored: Floats, reading: str, error: Floats, target: Floats | None) -> Floats:
    """Non-target - target, from slot x trial values in radians."""
    if reading == "from-response":
        # A time-out has no response to measure from; it is never scored, so any origin will do.
        return wrap(np.nan_to_num(error) - stored)
    return wrap(stored - target if reading == "absolute" and target is not None else stored)


def on_common_scale(sheet: Sheet, slots: Angles, options: Mapping[str, Any]) -> Angles:
    """The non-targets with the period of the other angles."""
    for name in ("non_targets", "non_target_period"):
        if name in options and not numbered_columns(sheet.frame, "non_target"):
            sheet.refuse(f"{flag_of(name)} is about non-targets, and there are none. Leave it out.")
    if "non_target_period" not in options:
        return slots
    ratio = options.get("period", 360) / options["non_target_period"]
    return {name: values * ratio for name, values in slots.items()}


def refuse_half_scale(sheet: Sheet, stored: Floats, others: Floats) -> None:
    """Orientations are often doubled to fill the circle, and the non-targets forgotten.

    `others` are the targets, or else the errors. Both are in radians.
    """
    values = present(stored[:, :: 1 + stored.shape[1] // 20_000].ravel())
    if len(values) < 40 or not 0.75 * np.pi < np.ptp(values) <= 1.01 * np.pi:
        return
    if len(np.unique(values)) >= 12 and np.nanmax(others) - np.nanmin(others) > 1.2 * np.pi:
        sheet.refuse(
            "the scales differ: the non-targets span half a circle, and the other angles a whole "
            "one. If those are orientations that were doubled, and the non-targets were not, pass "
            "--non-target-period 180. If the design kept them so, pass --non-target-period 360."
        )


def refuse_unlikely_reading(
    sheet: Sheet, stored: Floats, reading: str, error: Floats, target: Floats | None, stated: bool
) -> None:
    """Refuse a reading if another one makes clearly more sense of the data.

    Two signs mark the right one: designs keep non-targets away from the target, and people's
    errors are pulled toward non-targets.
    """
    sample = np.flatnonzero(~np.isnan(error))
    sample = sample[:: 1 + len(sample) // 20_000]
    stored, error = stored[:, sample], error[sample]
    count = int(np.isfinite(stored).sum())
    if count < 50:
        return
    near, pull = {}, {}
    for name in [name for name in READINGS if name != "absolute" or target is not None]:
        offsets = as_offsets(stored, name, error, None if target is None else target[sample])
        near[name] = (np.abs(offsets) < np.radians(9)).sum()
        pull[name] = np.nansum(np.cos(offsets - error)) / np.sqrt(count / 2)
    better = [name for name in near if near[name] == 0 and near[reading] >= max(10, count / 50)]
    if near[reading] > count / 50:
        better += [name for name in pull if pull[name] > 5 and pull[reading] < pull[name] / 5]
    if better:
        sheet.refuse(
            f"the non-targets do not look {reading}: they fit the design and the errors better as "
            f"{READINGS[better[0]]}. Pass --non-targets {better[0]}.",
            "non-targets",
        )
    elif (
        not stated
        and target is None
        and np.nanmin(stored) >= 0 > error.min()
        and np.nanmax(stored) > 4
    ):
        sheet.refuse(
            "the errors have signs but the non-targets do not, so they look absolute. Add "
            "`target` and pass --non-targets absolute, or pass --non-targets relative."
        )


def read_distances(sheet: Sheet, shown: dict[int, np.ndarray]) -> Angles:
    """The spatial angle from the target to each slot in `shown`, and its side if that is known."""
    given = bool(numbered_columns(sheet.frame, "non_target_distance"))
    stem = "non_target_distance" if given else "non_target_location"
    if not shown or not numbered_columns(sheet.frame, stem):
        return {}
    needed = {f"{stem}_{slot}": rows for slot, rows in shown.items()}
    if not given:
        needed["target_location"] = np.any(list(shown.values()), axis=0)
    if absent := [name for name in needed if name not in sheet]:
        sheet.refuse(f"some locations are given, but not {', '.join(absent)}. Add the columns.")
        return {}
    places = {
        n: np.where(rows, sheet.numbers(n, angles=True), np.nan) for n, rows in needed.items()
    }
    values = present(*places.values())
    if not len(values):
        return {}
    cycle, meaning = _spatial_cycle(values, given)
    sheet.notes.append(f"Locations were read as {meaning}.")
    for name, rows in needed.items():
        sheet.refuse_cells(
            name,
            rows & ~(np.abs(places[name]) <= cycle * TOLERANCE),
            f"should hold the places of the items shown, as {meaning}",
            "Correct the cells, or remove the location columns.",
        )
    origin = places.get("target_location", 0.0)
    turned = {k: wrap((places[f"{stem}_{k}"] - origin) * 2 * np.pi / cycle) for k in shown}
    columns = {f"distance_{slot}": np.abs(angle) for slot, angle in turned.items()}
    if not given or values.min() < 0:
        columns |= {f"side_{k}": np.copysign(1 + 0 * angle, angle) for k, angle in turned.items()}
    return columns


def _spatial_cycle(values: Floats, distances: bool) -> tuple[float, str]:
    if (
        not distances
        and (values == np.round(values)).all()
        and 0 <= values.min() <= values.max() < 40
    ):
        count = int(values.max()) + int(values.min() == 0)
        return count, f"{count} evenly spaced places on a circle"
    return (2 * np.pi, "radians") if looks_like_radians(values) else (360, "degrees")


def display_sizes(sheet: Sheet, slots: Angles) -> Floats:
    """The stated set size, or else one more than the number of non-targets."""
    filled = sum((~np.isnan(values) for values in slots.values()), np.zeros(len(sheet.frame)))
    if "set_size" not in sheet:
        if not slots:
            _without_set_size(sheet)
        if filled.max() >= MAX_SET_SIZE:
            sheet.refuse(f"displays have more items than the limit of {MAX_SET_SIZE}.")
        return filled + 1
    size = read_set_size(sheet)
    return np.where(np.isnan(size), filled + 1, size)


def _without_set_size(sheet: Sheet) -> None:
    remedy = "Name its column with --column set_size=THEIRS, or pass --constant set_size=N."
    if "cue" in sheet and sheet.labels("cue").isin(["valid", "invalid"]).any():
        sheet.refuse(f"a cue picks one of several items, but there is no set size. {remedy}")
    sheet.notes.append(f"There is no set size, so no model of capacity can be fitted. {remedy}")


def mask_unshown(sheet: Sheet, slots: Angles, set_size: Floats) -> Angles:
    """Keep each trial's first set_size - 1 non-targets. Programs often log unused slots too."""
    count = np.zeros(len(set_size))
    shown, ignored = {}, 0
    for name, values in slots.items():
        unused = count >= set_size - 1
        ignored += int((unused & ~np.isnan(values)).sum())
        count += ~unused & ~np.isnan(values)
        if not np.isnan(values[~unused]).all():
            shown[name] = np.where(unused, np.nan, values)
    if ignored:
        sheet.notes.append(f"{ignored:,} colours in slots beyond the set size were ignored.")
    if shown and "set_size" in sheet:
        sheet.refuse_cells(
            "set_size",
            count < set_size - 1,
            "is larger than the number of colours given",
            "Give set_size - 1 non-targets on every trial, or remove the non-target columns.",
        )
    return shown


def read_cue(sheet: Sheet, shown: dict[int, np.ndarray]) -> dict[str, pd.Series | Floats]:
    if set(labels_of(sheet.factor("cue").labels.values())) <= set(CUES):
        apply_value_labels(sheet, "cue")
    codes, labels = sheet.levels("cue")
    cue = spread(codes, labels.map(CUES | {"": "neutral"}).astype("str"), sheet.frame.index)
    sheet.refuse_cells(
        "cue",
        cue.isna().to_numpy(),
        "should be neutral, valid or invalid",
        f"Pass {option('--recode', sheet.header('cue') + ':OLD=valid')} and the like or, if it is "
        f"no retro-cue, {option('--ignore', sheet.header('cue'))}.",
    )
    if 0 in shown:
        sheet.refuse("with cues, number the non-targets and `cued_item` from 1, not from 0.")
    invalid = (cue == "invalid").to_numpy()
    item = np.full(len(cue), np.nan)
    if "cued_item" in sheet:
        item = np.where(invalid, sheet.numbers("cued_item"), np.nan)
        known = np.any([(item == slot) & rows for slot, rows in shown.items()], axis=0)
        sheet.refuse_cells(
            "cued_item",
            invalid & ~known & bool(shown),
            "should be the number of a non-target that was shown",
            "Use k for non_target_k on every invalid trial.",
        )
    elif shown:
        sheet.refuse_cells(
            "cue",
            invalid,
            "has invalid cues, but no column says which item was cued",
            "Add `cued_item`, with k for non_target_k, or pass --constant cued_item=K.",
        )
    return {"cue": cue, "cued_item": item}
