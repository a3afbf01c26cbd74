"""Public data sets by name: fetched once, checked by their hashes, and laid out."""

import hashlib
import inspect
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import platformdirs

from fitwm.errors import InputError
from fitwm.tasks.registry import DATASETS


def list_datasets() -> pd.DataFrame:
    shown = ("description", "people", "trials", "citation", "licence")
    return pd.DataFrame(
        {"name": name, "task": task.name, **{field: getattr(dataset, field) for field in shown}}
        for name, (task, dataset) in DATASETS.items()
    )


def is_named(source: object) -> bool:
    """A folder of the same name is reached as ./name."""
    return isinstance(source, str) and source in DATASETS


def load_trials(name: str) -> pd.DataFrame:
    """The trials in the standard columns, indexed by their row in the original files."""
    _, dataset = DATASETS[name]
    paths = _fetch(name, dataset.files)
    # Parsing an R file can take seconds, so the result is kept for as long as its layout stands.
    recipe = (_task_folder(name) / "datasets.py").read_bytes() + str(
        _hashes(name, dataset.files)
    ).encode()
    kept = _cache_folder(name) / f"{hashlib.sha256(recipe).hexdigest()[:16]}.parquet"
    with suppress(OSError, ValueError):
        return pd.read_parquet(kept)
    frame = dataset.layout(*paths)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
            frame.to_parquet(Path(scratch, kept.name))
            Path(scratch, kept.name).replace(kept)
    return frame


def load_scores(name: str) -> pd.DataFrame:
    if (scores := DATASETS[name][1].scores) is None:
        raise InputError(f"The data set {name} has no scores. Pass a file of scores.")
    pattern, layout = scores
    return layout(*_fetch(name, pattern))


def _cache_folder(name: str) -> Path:
    return platformdirs.user_cache_path("fitwm") / "data" / name


def _task_folder(name: str) -> Path:
    return Path(inspect.getfile(type(DATASETS[name][0]))).parent


def _hashes(name: str, pattern: str) -> dict[str, str]:
    lines = (_task_folder(name) / "datasets.sha256").read_text(encoding="utf-8").splitlines()
    entries = [(Path(path), digest) for digest, path in map(str.split, lines)]
    return {path.name: digest for path, digest in entries if path.match(f"{name}/{pattern}")}


def _fetch(name: str, pattern: str) -> list[Path]:
    return [_fetch_file(name, file, digest) for file, digest in _hashes(name, pattern).items()]


def _fetch_file(name: str, file: str, digest: str) -> Path:
    """The file in $FITWM_DATA/<name>/ if it is there, or else a cached download."""
    local = Path(os.environ.get("FITWM_DATA", ""), name, file)
    if os.environ.get("FITWM_DATA") and local.is_file():
        if hashlib.sha256(local.read_bytes()).hexdigest() != digest:
            raise InputError(
                f"{local} is not the published file: its hash differs. Restore it, or remove it "
                "so that it is downloaded."
            )
        return local
    import pooch

    folder = DATASETS[name][1].address
    address = f"{folder if isinstance(folder, str) else folder[file]}/{quote(file)}"
    try:
        return Path(pooch.retrieve(address, f"sha256:{digest}", file, _cache_folder(name)))
    except (OSError, ValueError) as error:
        cause = "its hash differs" if "hash" in str(error) else type(error).__name__
        raise InputError(
            f"Could not download {address} ({cause}). Try again, or put the file in "
            f"$FITWM_DATA/{name}/."
        ) from error
