"""Writing files without losing what was there, even to an interruption or a full disk."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

OUTPUTS = ".fitwm-outputs"


def write_atomically(files: Mapping[Path, bytes], removed: Iterable[Path] = ()) -> None:
    """Replace all of these files and take away the `removed` ones, or else change nothing."""
    drafts = {path: path.with_name(f".{path.name}.partial") for path in files}
    # A lone file is replaced in one step. Of several, one may be held open by another program.
    old = [path for path in (*files, *removed) if path.is_file()] if len(files) > 1 else []
    aside = {path: path.with_name(f".{path.name}.earlier") for path in old}
    try:
        for path, draft in drafts.items():
            draft.write_bytes(files[path])
        with ExitStack() as undo:
            for source, target in (
                *aside.items(),
                *((draft, path) for path, draft in drafts.items()),
            ):
                try:
                    source.replace(target)
                except PermissionError:
                    name = (source if source in aside else target).name
                    raise PermissionError(
                        f"{name} could not be replaced, so nothing was changed. If it is open in "
                        "another program, close it."
                    ) from None
                undo.callback(target.replace, source)
            undo.pop_all()
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    for earlier in aside.values():
        earlier.unlink()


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
