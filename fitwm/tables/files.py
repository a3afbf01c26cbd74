"""The files that a path, a folder or a glob stands for, and what their names say."""

import glob
import os
import re
from pathlib import Path

from fitwm.errors import InputError
from fitwm.tables.formats import SUFFIXES
from fitwm.tables.sheet import Part
from fitwm.wording import option


def find_files(source: str) -> tuple[list[Path], list[Part]]:
    """The data files in natural order, so that session2 precedes session10; and the others."""
    where = str(Path(source).expanduser())
    if os.path.isfile(where):  # noqa: PTH113 (never raises)
        return [Path(where)], []
    folder = os.path.isdir(where)  # noqa: PTH112 (never raises)
    found = glob.glob(f"{glob.escape(where)}/*" if folder else where, recursive=True)  # noqa: PTH207
    paths, skipped = [], []
    for path in map(Path, sorted(found, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), p))):
        is_note = path.stem.lower() in ("readme", "license", "licence")
        if not path.is_file():
            if folder:
                skipped.append(Part(f"{path.name}/", 0, "a folder; read it with a glob"))
        elif path.name[:2] == "~$" or (folder and (is_note or path.suffix.lower() not in SUFFIXES)):
            skipped.append(Part(path.name, 0, "not a data file"))
        else:
            paths.append(path)
    if not paths:
        raise InputError(
            f"{source}: the folder holds no data files."
            if folder
            else f"{source}: no such file, folder or named data set (see `fitwm datasets`)."
        )
    return paths, skipped


def values_in_name(path: Path, pattern: str) -> tuple[str, ...]:
    """What each {field} of the pattern stands for. * is anything, and / reaches the folders."""
    given = option("--file-name", pattern)
    named = path if pattern.lower().endswith(path.suffix.lower()) else path.with_suffix("")
    name = "/".join(named.absolute().parts[-1 - pattern.count("/") :])
    shortest, longest = (re.fullmatch(_expression(pattern, lazy), name) for lazy in ("?", ""))
    if not shortest or not longest:
        raise InputError(
            f"{path}: its name does not fit {given}. Write * for a part that means nothing, or "
            "choose the files with a glob."
        )
    if shortest.groups() != longest.groups():
        raise InputError(
            f"{path}: {given} could give {', '.join(shortest.groups())} or "
            f"{', '.join(longest.groups())}. Spell out more of the name."
        )
    return shortest.groups()


def _expression(pattern: str, lazy: str) -> str:
    def translated(piece: str) -> str:
        if piece == "*":
            return f"[^/]*{lazy}"
        return f"([^/]+{lazy})" if re.fullmatch(r"\{[^{}]+\}", piece) else re.escape(piece)

    return "(?i)" + "".join(map(translated, re.split(r"(\{[^{}]+\}|\*)", pattern)))
