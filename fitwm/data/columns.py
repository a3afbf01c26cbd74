"""Which of the user's headers is which standard column."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Literal

from fitwm.data.sheet import Sheet, listing
from fitwm.data.trials import Task

Kind = Task | Literal["scores"]

# Patterns for a header in its plain spelling, less the underscores. Each standard name also
# matches itself, and {} stands for a number.
_PERSON = {"participant": "(participant|subject|subj|sub|ppt|pp)(id|nr|no|num|number|code)?|p?id"}
_TRIAL = {
    **_PERSON,
    "session": "session(nr|no|num|number)",
    "block": "block(nr|no|num|number)",
    "trial": "trial(nr|no|num|number)",
}
_HUE = "(?:colou?r|angle|ori|orientation|hue)"
SYNONYMS: dict[Kind, dict[str, str]] = {
    "scores": _PERSON,
    "category": {
        **_TRIAL,
        "problem": "problem(id|nr|no|num|number)",
        "category": "cat|(true|correct)category|correct(response|answer|key)|corrans",
        "response": "resp|choice|answer|keypress",
        "correct": "acc|accuracy|iscorrect",
        "stimulus": "stim|stimuluscode|features",
        "instruction": "instruction",
        "ideal_kp": "idealkp",
    },
    "colour": {
        **_TRIAL,
        "target": f"target{_HUE}",
        "response": f"resp|(response|reported){_HUE}",
        "error": "errors|err|(response|resp|recall)error|devrad|deviation",
        "set_size": "nitems|numitems|ss",
        "cue": "cue(validity|type|condition)",
        "cued_item": "cueditem",
        "target_location": "targetloc",
        "non_target_{}": rf"(?:nontargets?|(?:nt|colnt|collure|lure|distractors?)(?=\D*\d))"
        rf"{_HUE}?(\d*){_HUE}?",
        "non_target_location_{}": r"nontargetloc(\d+)",
        "non_target_distance_{}": r"distnt(\d+)",
    },
}


def plain(header: str) -> str:
    """Lower case, with one underscore for each run of spaces or punctuation."""
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


@lru_cache(maxsize=4096)
def standard_name(header: str, kind: Kind, *, synonyms: bool = True) -> str | None:
    spelled = plain(header)
    feature = re.fullmatch(r"feature(?:_|(?=\d))(.+)", spelled)
    if feature and kind == "category":
        return f"feature_{feature[1]}"
    if synonyms and kind == "colour":
        spelled = re.sub("_(deg|degrees|radians)$", "", spelled)
    for name, others in SYNONYMS[kind].items():
        own = name.replace("_", "").format(r"(\d+)")
        for pattern in (own, others) if synonyms else (own,):
            if found := re.fullmatch(pattern, spelled.replace("_", "")):
                return name.format(int(found[1] or 1)) if "{}" in name else name
    return None


def header_test(mapping: Mapping[str, str], *kinds: Kind) -> Callable[[str], bool]:
    """A test of whether a cell names a column, for finding the header among other rows."""
    mapped = {plain(str(theirs)) for theirs in mapping.values()}
    return lambda cell: plain(cell) in mapped or any(standard_name(cell, kind) for kind in kinds)


def detect_task(sheet: Sheet, mapping: Mapping[str, str]) -> Task | None:
    headers = [*sheet.frame.columns, *mapping]
    category = {standard_name(header, "category") or "" for header in headers}
    colour = {standard_name(header, "colour") for header in headers}
    if "category" not in category and {"target", "response"} <= colour:
        return "colour"
    if any(name.startswith("feature_") for name in category):
        return "category"
    if {"category", "stimulus"} <= category and "target" not in colour:
        return "category"
    if colour & {"target", "error", "set_size", "non_target_1"}:
        return "colour"
    return "category" if "category" in category else None


def rename(sheet: Sheet, kind: Kind, mapping: Mapping[str, str]) -> None:
    """Give the frame's columns their standard names: mapped, then exact, then by synonym."""
    headers = list(sheet.frame.columns)
    chosen = _mapped(sheet, kind, mapping)
    for synonyms in (False, True):
        candidates: dict[str, list[int]] = {}
        for position, header in enumerate(headers):
            name = standard_name(header, kind, synonyms=synonyms)
            if name and name not in chosen and position not in chosen.values():
                candidates.setdefault(name, []).append(position)
        for name, positions in candidates.items():
            chosen[name] = _only(sheet, name, positions)
    standard = {position: name for name, position in chosen.items()}
    names = list(chosen)
    for position, header in enumerate(headers):
        if position not in standard:
            # A column that lost its name to another is kept under a free one.
            while header in names:
                header += "_input"
            names.append(header)
    others = [position for position in range(len(headers)) if position not in standard]
    sheet.frame = sheet.frame.iloc[:, [*chosen.values(), *others]].set_axis(names, axis=1)
    sheet.headers = {name: headers[position] for name, position in chosen.items()}
    renamed = [f"{theirs} as {ours}" for ours, theirs in sheet.headers.items() if theirs != ours]
    if renamed:
        sheet.notes.append(f"Columns read: {listing(renamed, 8)}.")


def _mapped(sheet: Sheet, kind: Kind, mapping: Mapping[str, str]) -> dict[str, int]:
    headers = list(sheet.frame.columns)
    chosen: dict[str, int] = {}
    for ours, theirs in mapping.items():
        name = standard_name(ours, kind)
        positions = [k for k, header in enumerate(headers) if header == theirs] or [
            k for k, header in enumerate(headers) if plain(header) == plain(str(theirs))
        ]
        if name is None:
            known = [name.format("<k>") for name in SYNONYMS[kind]]
            known += ["feature_<name>"] * (kind == "category")
            sheet.refuse(
                f"--column {ours}={theirs}: `{ours}` is not a column of {kind} data. "
                f"Write --column OURS=THEIRS, where OURS is one of: {', '.join(known)}."
            )
        elif not positions:
            sheet.refuse(
                f"--column {ours}={theirs}: there is no column `{theirs}`. "
                f"Columns found: {listing(headers, 40)}."
            )
        elif positions[0] in chosen.values():
            sheet.refuse(f"--column {ours}={theirs}: `{theirs}` is mapped twice. Keep one.")
        else:
            chosen[name] = _only(sheet, name, positions)
    return chosen


def _only(sheet: Sheet, name: str, positions: list[int]) -> int:
    if len(positions) > 1:
        headers = [f"`{sheet.frame.columns[position]}`" for position in positions]
        sheet.refuse(
            f"{len(positions)} columns could be `{name}` (duplicates: {listing(headers)}). "
            f"Remove or rename all but one, or choose with --column {name}=NAME."
        )
    return positions[0]


def refuse_absent(sheet: Sheet, absent: list[str]) -> None:
    if absent:
        found = [sheet.headers.get(name, name) for name in sheet.frame.columns]
        numbers = sum(bool(re.fullmatch(r"-?[\d.,]+(_input)*", name)) for name in found)
        remedy = (
            "There seems to be no header: add a first row that names the columns."
            if numbers > len(found) / 2
            else "Rename the columns, or map each with --column OURS=THEIRS."
        )
        sheet.refuse(
            f"needed but absent: {'; '.join(absent)}. Columns found: {listing(found, 40)}. {remedy}"
        )
