"""Check colour-recall trials."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from fitwm.errors import InputError
from fitwm.tables.cells import Codes
from fitwm.tables.options import flag_of
from fitwm.tables.sheet import Sheet
from fitwm.tasks.colour import angles, non_targets
from fitwm.tasks.colour.angles import Angles, Scale
from fitwm.tasks.colour.columns import wrap
from fitwm.tasks.trials import numbered_columns
from fitwm.wording import in_prose

CHOICES = {
    "unit": ("degrees", "radians"),
    "period": (180, 360),
    "non_target_period": (180, 360),
    "non_targets": tuple(non_targets.READINGS),
}


def read_colour(
    sheet: Sheet, person: Codes, options: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    _check_options(options)
    reported = "target" in sheet and "response" in sheet
    outcome = "response" if reported else "error"
    main = {name: sheet.numbers(name, angles=True) for name in ("target", outcome) if name in sheet}
    slots = {n: sheet.numbers(n, angles=True) for n in numbered_columns(sheet.frame, "non_target")}
    if "target" in main:
        absent = sheet.blank("target") | (np.isnan(main["target"]) & (not sheet.problems))
        remedy = "Fill it in or remove the rows."
        if sheet.options.codes:
            remedy += " If a --missing code is also a real angle, write --missing response=CODE."
        sheet.refuse_cells("target", absent, "has no value", remedy)
    set_size = non_targets.display_sizes(sheet, slots)
    columns: dict[str, Any] = {"set_size": set_size.astype(np.int64)}
    if "set_size" not in sheet and not slots:
        columns["assumed_set_size"] = np.ones(len(set_size), dtype=bool)
    slots = non_targets.mask_unshown(sheet, slots, set_size)
    whole_display = reported or "target_item" in sheet
    chosen = options.get("non_targets", "absolute" if whole_display else "relative")
    slots = non_targets.on_common_scale(sheet, slots, options)
    scale = _checked_scale(sheet, person, main, slots, chosen, options)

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
        if not sheet.problems and "non_target_period" not in options:
            non_targets.refuse_half_scale(sheet, stored, columns.get("target", columns["error"]))
        if not sheet.problems and "target_item" not in sheet:
            non_targets.refuse_unlikely_reading(sheet, stored, *known, "non_targets" in options)
        offsets = non_targets.as_offsets(stored, *known)
        columns |= {f"offset_{slot}": values for slot, values in zip(shown, offsets, strict=True)}
        sheet.notes.append(f"Non-targets were read as {non_targets.READINGS[chosen]}.")
    columns |= non_targets.read_distances(sheet, shown)
    if "cue" in sheet:
        columns |= non_targets.read_cue(sheet, shown)
    return columns, {"unit": scale.unit, "period": scale.period}


def _check_options(options: Mapping[str, Any]) -> None:
    problems = [
        f"{flag_of(name)} must be {in_prose(allowed, 'or')}, not {options[name]!r}."
        for name, allowed in CHOICES.items()
        if name in options and options[name] not in allowed
    ]
    if not isinstance(wheel := options.get("wheel", 1), Real) or not 0 < float(wheel) < np.inf:
        problems.append(f"--wheel must be a number above 0, not {wheel!r}.")
    if "wheel" in options and "unit" in options:
        problems.append("--wheel and --unit both give the unit. Keep one.")
    if problems:
        raise InputError(*problems)


def _checked_scale(
    sheet: Sheet,
    person: Codes,
    main: Angles,
    slots: Angles,
    reading: str,
    options: Mapping[str, Any],
) -> Scale:
    wheel, period = options.get("wheel"), options.get("period", 360)
    unit = "degrees" if wheel else options.get("unit") or angles.detect_unit(sheet, main | slots)
    scale = Scale(unit, period, wheel)
    absolute = {name: values for name, values in main.items() if name != "error"}
    relative = {name: values for name, values in main.items() if name == "error"}
    (absolute if reading == "absolute" else relative).update(slots)
    angles.check_ranges(sheet, scale, absolute, relative, bool(options.get("wrap")))
    if not wheel and "unit" not in options and "target" in main:
        angles.refuse_unit_wheel(sheet, main["target"])
    if "period" not in options and not wheel and not sheet.problems:
        angles.refuse_half_circle(sheet, scale, absolute, relative)
    if not sheet.problems:
        spread = "target" if "target" in main else "error"
        angles.refuse_other_scales(sheet, scale, person, spread, main[spread], "period" in options)
        angles.refuse_codes_in_range(sheet, "error" if "error" in main else "response", main)
    if "error" in main:
        angles.refuse_unsigned_errors(sheet, scale, main["error"])
    return scale
