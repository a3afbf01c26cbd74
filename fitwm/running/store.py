"""Finished work, one file each, named by a hash of all that it depends on.

Nothing is pickled, since result folders are shared and a pickle can run code.
"""

import hashlib
import io
import json
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd

from fitwm.inference.cohort_fit import PopulationFit
from fitwm.inference.emulator.evaluations import Evaluations
from fitwm.inference.gaussian import Gaussian
from fitwm.inference.importance import PersonPosterior
from fitwm.inference.maximum.scoring import Score
from fitwm.inference.person import PersonFit
from fitwm.results.files import write_atomically

_RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (PersonFit, PersonPosterior, Evaluations, Gaussian, Score, PopulationFit)
}


def digest(*parts: Any) -> str:
    return hashlib.sha256(to_json(parts, sort_keys=True).encode()).hexdigest()[:32]


def to_json(value: Any, **options: Any) -> str:
    return json.dumps(value, default=lambda number: number.tolist(), **options)


class FitStore:
    """Each entry is a zip file, whose checksums expose damage. Without a folder, keeps nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def __contains__(self, key: str) -> bool:
        return self._folder is not None and (self._folder / f"{key}.zip").is_file()

    def get(self, key: str) -> Any:
        if self._folder is None:
            return None
        try:
            with ZipFile(self._folder / f"{key}.zip") as archive:
                return _unpacked(json.loads(archive.read("tree")), archive.read("arrays"))
        except BadZipFile, OSError, EOFError, KeyError, ValueError, TypeError, RuntimeError:
            return None

    def put(self, key: str, value: Any) -> None:
        if self._folder is None:
            return
        content, arrays = io.BytesIO(), io.BytesIO()
        with ZipFile(content, "w") as archive:
            archive.writestr("tree", to_json(_packed(value, arrays)))
            archive.writestr("arrays", arrays.getvalue())
        write_atomically({self._folder / f"{key}.zip": content.getvalue()})


def _packed(value: Any, arrays: io.BytesIO) -> Any:
    """Plain values stay as they are. Anything else becomes [kind, content]."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        start = arrays.tell()
        arrays.write(value.tobytes())
        return ["array", [value.dtype.str, value.shape, start]]
    if isinstance(value, pd.DataFrame):
        return ["table", _packed({name: value[name].to_numpy() for name in value}, arrays)]
    if isinstance(value, dict):
        return ["dict", {name: _packed(item, arrays) for name, item in value.items()}]
    if isinstance(value, list | tuple | np.ndarray):
        return [type(value).__name__, [_packed(item, arrays) for item in value]]
    return value


def _unpacked(tree: Any, arrays: bytes) -> Any:
    if not isinstance(tree, list):
        return tree
    kind, content = tree
    if kind == "array":
        dtype, shape, start = content
        return np.frombuffer(arrays, dtype, int(np.prod(shape)), start).reshape(shape).copy()
    if kind == "table":
        return pd.DataFrame(_unpacked(content, arrays))
    if kind == "dict":
        return {name: _unpacked(item, arrays) for name, item in content.items()}
    items = [_unpacked(item, arrays) for item in content]
    return (
        _RECORDS[kind](*items) if kind in _RECORDS else tuple(items) if kind == "tuple" else items
    )
