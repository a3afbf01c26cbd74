"""Check colour-recall trials."""

import re
from typing import Any

import numpy as np

from fitwm.data import angles, non_targets
from fitwm.data.angles import Angles, Scale, Unit
from fitwm.data.sheet import Sheet
from fitwm.data.trials import numbered_columns, wrap


def read_colour(
    sheet: Sheet, unit: Unit | None, period: int | None, reading: str | None
) -> tuple[dict[str, Any], Scale]:
    """The checked columns of a sheet, and the scale that its angles were on."""
    reported = "target" in sheet and "response" in sheet
    outcome = "response" if reported else "error"
    main = {name: sheet.numbers(name, small=True) for name in ("target", outcome) if name in sheet}
    slots = {n: sheet.numbers(n, small=True) for n in numbered_columns(sheet.frame, "non_target")}
    if "target" in main:
        absent = sheet.blank("target") | (np.isnan(main["target"]) & (not sheet.problems))
        remedy = "Fill it in or remove the rows."
        if sheet.missing:
            remedy += " If a --missing code is also a real angle, empty its responses instead."
        sheet.refuse_cells("target", absent, "has no value", remedy)
    set_size = non_targets.read_set_size(sheet, slots)
    slots = non_targets.mask_unshown(sheet, slots, set_size)
    chosen = reading or ("absolute" if reported else "relative")
    scale = _checked_scale(sheet, main, slots, chosen, unit, period)

    columns: dict[str, Any] = {"set_size": set_size.astype(np.int64)}
    if "target" in main:
        columns["target"] = wrap(scale.radians(main["target"]))
    error = main["response"] - main["target"] if reported else main["error"]
    columns["error"] = wrap(scale.radians(error))
    if reported and "error" in sheet and not sheet.problems:
        angles.refuse_contradicted_errors(sheet, scale, columns["error"])
    shown = {int(name.rpartition("_")[2]): ~np.isnan(values) for name, values in slots.items()}
    if slots:
        stored = scale.radians(np.array(list(slots.values())))
        known = (chosen, columns["error"], columns.get("target"))
        if chosen == "absolute" and "target" not in main:
            sheet.refuse("--non-targets absolute needs a `target` column to measure them from.")
        if reading is None and not sheet.problems:
            non_targets.refuse_unlikely_reading(sheet, stored, *known)
        offsets = non_targets.as_offsets(stored, *known)
        columns |= {f"offset_{slot}": values for slot, values in zip(shown, offsets, strict=True)}
        sheet.notes.append(f"Non-targets were read as {non_targets.READINGS[chosen]}.")
    columns |= non_targets.read_distances(sheet, shown)
    if "cue" in sheet:
        columns |= non_targets.read_cue(sheet, shown)
    used = r"response|target_location|non_target(_location|_distance)?_\d+"
    sheet.frame = sheet.frame.drop(columns=[c for c in sheet.frame if re.fullmatch(used, c)])
    return columns, scale


def _checked_scale(
    sheet: Sheet, main: Angles, slots: Angles, reading: str, unit: Unit | None, period: int | None
) -> Scale:
    scale = Scale(unit or angles.detect_unit(sheet, main | slots), period or 360)
    absolute = {name: values for name, values in main.items() if name != "error"}
    relative = {name: values for name, values in main.items() if name == "error"}
    (absolute if reading == "absolute" else relative).update(slots)
    angles.check_ranges(sheet, scale, absolute, relative)
    if period is None:
        angles.refuse_half_circle(sheet, scale, absolute, relative)
    if not sheet.problems:
        spread = "target" if "target" in main else "error"
        angles.refuse_other_scales(sheet, scale, spread, main[spread], period is not None)
        angles.refuse_codes_in_range(sheet, "error" if "error" in main else "response", main)
    if "error" in main:
        angles.refuse_unsigned_errors(sheet, scale, main["error"])
    return scale
