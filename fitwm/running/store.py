"""Finished fits, one file each, named by a hash of all that the fit depends on."""

import hashlib
import io
import json
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd

from fitwm.inference.person import PersonFit
from fitwm.results.files import write_atomically


def digest(*parts: Any) -> str:
    return hashlib.sha256(to_json(parts, sort_keys=True).encode()).hexdigest()[:32]


def to_json(value: Any, **options: Any) -> str:
    return json.dumps(value, default=lambda number: number.tolist(), **options)


class FitStore:
    """Each entry is a zip file, whose checksums expose damage. Without a folder, keeps nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def get_fit(self, key: str) -> PersonFit | None:
        entry = self._read(key)
        if entry is None:
            return None
        profile, trials = (
            pd.DataFrame(np.load(io.BytesIO(entry[name])) if name in entry else None)
            for name in ("profile", "trials")
        )
        return PersonFit(json.loads(entry["values"]), profile, trials)

    def put_fit(self, key: str, fit: PersonFit) -> None:
        self._write(key, fit.summary, profile=fit.profile, trials=fit.trials)

    def get_values(self, key: str) -> dict[str, Any] | None:
        entry = self._read(key)
        return None if entry is None else json.loads(entry["values"])

    def put_values(self, key: str, values: dict[str, Any]) -> None:
        self._write(key, values)

    def _read(self, key: str) -> dict[str, bytes] | None:
        if self._folder is None:
            return None
        try:
            with ZipFile(self._folder / f"{key}.zip") as archive:
                return {name: archive.read(name) for name in json.loads(archive.read("index"))}
        except (BadZipFile, OSError, EOFError, KeyError, ValueError, RuntimeError):
            return None

    def _write(self, key: str, values: dict[str, Any], **tables: pd.DataFrame) -> None:
        if self._folder is None:
            return
        tables = {name: table for name, table in tables.items() if len(table)}
        content = io.BytesIO()
        with ZipFile(content, "w") as archive:
            archive.writestr("index", json.dumps(["values", *tables]))
            archive.writestr("values", to_json(values))
            for name, table in tables.items():
                with archive.open(name, "w") as member:
                    np.save(member, table.to_records(index=False))
        write_atomically({self._folder / f"{key}.zip": content.getvalue()})
