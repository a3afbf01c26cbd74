"""Writing files without losing what was there, even to an interruption or a full disk."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any


def write_atomically(files: Mapping[Path, bytes]) -> None:
    """Write every file beside its place, and only then move them all in, in order."""
    drafts = {path: path.with_name(f".{path.name}.partial") for path in files}
    try:
        for path, draft in drafts.items():
            draft.write_bytes(files[path])
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def paths_among(sources: Iterable[Any]) -> set[Path]:
    """Where those of a command's inputs lie that are not DataFrames."""
    return {Path(s).expanduser().resolve() for s in sources if isinstance(s, str | PathLike)}
