"""Writing files without losing what was there, even to an interruption or a full disk."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

OUTPUTS = ".fitwm-outputs"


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


def write_outputs(files: Mapping[Path, bytes]) -> None:
    """Write files outside a result folder, and note beside them that they are fitwm's."""
    for path, content in files.items():
        if not is_own_output(path, content):
            with path.with_name(OUTPUTS).open("a", encoding="ascii") as record:
                record.write(_mark(path, content) + "\n")
    write_atomically(files)


def is_own_output(path: Path, content: bytes) -> bool:
    """Whether fitwm wrote this content under this name. A file that was edited since is not its."""
    record = path.with_name(OUTPUTS)
    return record.is_file() and _mark(path, content).encode() in record.read_bytes()


def _mark(path: Path, content: bytes) -> str:
    return hashlib.sha256(os.fsencode(path.name) + b"\0" + content).hexdigest()[:32]
