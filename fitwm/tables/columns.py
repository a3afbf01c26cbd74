"""Which of the user's headers is which standard column."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fitwm.tables.cells import plain
from fitwm.tables.sheet import Sheet
from fitwm.wording import listing, option


@dataclass(frozen=True)
class Vocabulary:
    """The standard columns of one kind of table.

    synonyms  For each, a pattern for other headers in their plain spelling, less the underscores.
              {} in a name stands for a number.
    prefix    Any header that starts with this is standard, such as `feature_size`.
    suffixes  A pattern for endings that do not change what a header means.
    """

    synonyms: Mapping[str, str]
    prefix: str = ""
    suffixes: str = ""
    _known: dict[tuple[str, bool], str | None] = field(default_factory=dict, compare=False)

    def name(self, header: str, *, synonyms: bool = True) -> str | None:
        if (header, synonyms) not in self._known:
            self._known[header, synonyms] = self._look_up(plain(header), synonyms)
        return self._known[header, synonyms]

    def _look_up(self, spelled: str, synonyms: bool) -> str | None:
        if self.prefix and (found := re.fullmatch(rf"{self.prefix}(?:_|(?=\d))(.+)", spelled)):
            return f"{self.prefix}_{found[1]}"
        if synonyms and self.suffixes:
            spelled = re.sub(f"_({self.suffixes})$", "", spelled)
        for name, others in self.synonyms.items():
            own = name.replace("_", "").format(r"(\d+)")
            for pattern in (own, others) if synonyms and others else (own,):
                if found := re.fullmatch(pattern, spelled.replace("_", "")):
                    return name.format(int(found[1] or 1)) if "{}" in name else name
        return None

    def __str__(self) -> str:
        names = [name.format("<k>") for name in self.synonyms]
        if self.prefix:
            names.append(f"{self.prefix}_<name>")
        return ", ".join(names)


def positions_of(wanted: str, headers: Sequence[str]) -> list[int]:
    """Where a header stands as typed or, failing that, in any case and punctuation."""
    return [k for k, header in enumerate(headers) if header == wanted] or [
        k for k, header in enumerate(headers) if plain(header) == plain(wanted)
    ]


def find_column(sheet: Sheet, flag: str, wanted: str, *, shared: bool = True) -> str | None:
    """The column that an option names, by the user's header or by ours.

    A `shared` option may be about a column of the other table that the options serve.
    """
    ours = list(sheet.frame.columns)
    theirs = [sheet.header(name) for name in ours]
    if found := positions_of(wanted, theirs) or positions_of(wanted, ours):
        return ours[found[0]]
    if not (shared and plain(wanted) in (sheet.options.shared_with or ())):
        columns = listing(theirs, 40)
        sheet.refuse(f"{flag}: there is no column `{wanted}`. Columns found: {columns}.")
    return None


def rename(sheet: Sheet, vocabulary: Vocabulary, mapping: Mapping[str, str]) -> None:
    """Give the frame's columns their standard names: mapped, then exact, then by synonym."""
    headers = list(sheet.frame.columns)
    chosen, ignored = _mapped(sheet, vocabulary, mapping), set()
    for wanted in sheet.options.ignore:
        if find_column(sheet, "--ignore", wanted):
            ignored |= set(positions_of(wanted, headers))
    for synonyms in (False, True):
        candidates: dict[str, list[int]] = {}
        for position, header in enumerate(headers):
            name = vocabulary.name(header, synonyms=synonyms)
            if name and name not in chosen and position not in {*chosen.values(), *ignored}:
                candidates.setdefault(name, []).append(position)
        for name, positions in candidates.items():
            chosen[name] = _only(sheet, name, positions)
    renamed = [f"{headers[at]} as {name}" for name, at in chosen.items() if headers[at] != name]
    if renamed:
        sheet.notes.append(f"Columns read: {listing(renamed, 8)}.")
    for position, name in enumerate(headers):
        if position not in chosen.values():
            # A column that lost its name to another, or gave it up, is kept under a free one.
            if vocabulary.name(name, synonyms=False) == name:
                has_prefix = vocabulary.prefix and name.startswith(vocabulary.prefix)
                name = f"input_{name}" if has_prefix else f"{name}_input"
            while name in chosen:
                name += "_input"
            chosen[name] = position
    sheet.frame = sheet.frame.iloc[:, list(chosen.values())].set_axis(list(chosen), axis=1)
    sheet.headers = {name: headers[position] for name, position in chosen.items()}


def _mapped(sheet: Sheet, vocabulary: Vocabulary, mapping: Mapping[str, str]) -> dict[str, int]:
    headers = list(sheet.frame.columns)
    chosen: dict[str, int] = {}
    for ours, theirs in mapping.items():
        name, positions = vocabulary.name(ours), positions_of(theirs, headers)
        given = f"--column {ours}={theirs}"
        if name is None:
            sheet.refuse(
                f"{given}: `{ours}` is not a column of this kind of data. "
                f"Write --column OURS=THEIRS, where OURS is one of: {vocabulary}."
            )
        elif not positions:
            find_column(sheet, given, theirs, shared=False)
        elif positions[0] in chosen.values():
            sheet.refuse(f"{given}: `{theirs}` is mapped twice. Keep one.")
        else:
            chosen[name] = _only(sheet, name, positions)
    return chosen


def _only(sheet: Sheet, name: str, positions: list[int]) -> int:
    if len(positions) > 1:
        headers = [sheet.frame.columns[position] for position in positions]
        choices = (option("--column", f"{name}={header}") for header in headers)
        remedy = f"Choose with {' or '.join(choices)}."
        sheet.refuse(
            f"{len(positions)} columns could be `{name}` (duplicates: "
            f"{listing(f'`{header}`' for header in headers)}). "
            + (remedy if len(set(headers)) == len(headers) else "Remove or rename all but one.")
        )
    return positions[0]


def refuse_absent(sheet: Sheet, absent: list[str]) -> None:
    if absent:
        found = listing((sheet.header(name) for name in sheet.frame.columns), 40)
        unread = [
            f" {part.name} was skipped: {part.skipped}." for part in sheet.parts if part.skipped
        ]
        sheet.refuse(
            f"needed but absent: {'; '.join(absent)}. Columns found: {found}. Map each with "
            "--column OURS=THEIRS, or give it one value with --constant COL=X."
            + "".join(unread[:3])
        )
