"""The forms that the public functions accept for the same thing."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pandas as pd

from fitwm.errors import InputError
from fitwm.models.own_files import names_a_file
from fitwm.models.registry import get_model
from fitwm.results.files import is_own_output, paths_among
from fitwm.results.result_files import load, read_run
from fitwm.results.results import Results
from fitwm.running.progress import Progress
from fitwm.tasks.reading.scores import match_scores
from fitwm.typed import as_list
from fitwm.wording import listing

FilePath = str | PathLike[str]
Names = str | Iterable[str] | None
Run = Results | FilePath
Fitted = Run | Iterable[Run]


def as_results(*fitted: Fitted) -> list[Results]:
    runs = [run for some in fitted for run in as_list(some)]
    if not runs or not all(isinstance(run, Results | str | PathLike) for run in runs):
        raise InputError("Give one or more result folders, or what `fitwm.fit` returned.")
    return [run if isinstance(run, Results) else load(run) for run in runs]


def as_fitted(like: Any) -> Results | None:
    """The fit that this is or names, if it is one."""
    if isinstance(like, str | PathLike) and read_run(Path(like).expanduser()):
        return load(like)
    return like if isinstance(like, Results) else None


def as_result(results: Run) -> Results:
    [run, *others] = as_results(results)
    if others:
        raise InputError("Give one result folder.")
    return run


def with_own_models(runs: Iterable[Results], models: Any) -> tuple[list[Results], list[str]]:
    """The runs with any of the user's own models that are named, and the names to choose by.

    A folder never says which file to run: only the user does, with FILE.py:NAME or the model.
    """
    own, names = {}, []
    for name in as_list(models):
        if not isinstance(name, str) or names_a_file(name):
            model = get_model(name)
            own[name := model.name] = model
        names.append(name)

    def with_models(run: Results) -> Results:
        described = run.run["models"].items()
        found = {k: own[d["model"]] for k, d in described if d["own_code"] and d["model"] in own}
        return replace(run, models={**run.models, **found})

    return list(map(with_models, runs)), names


def require_columns(flag: str, wanted: Iterable[str], table: pd.DataFrame) -> None:
    if absent := [name for name in wanted if name not in table]:
        raise InputError(
            f"{flag} {absent[0]}: there is none of that name. Found: {listing(table, 40)}."
        )


def as_params(params: Mapping[str, Any] | None, **settings: Any) -> dict[str, Any]:
    """`params` with the settings that have an argument of their own."""
    return {**(params or {}), **{name: v for name, v in settings.items() if v is not None}}


def scores_for(scores: pd.DataFrame, participants: pd.Series, progress: Progress) -> pd.DataFrame:
    """These participants' scores. Says who could not be matched."""
    matched, notes = match_scores(scores, participants.unique())
    if matched.empty:
        raise InputError(" ".join([*notes, "Name the participants alike in both files."]))
    for note in notes:
        progress.say(note)
    return matched


def writable_file(file: FilePath, inputs: Iterable[Any], overwrite: bool) -> Path:
    """Refuse, before the work is done, a file that could not or must not be written after it."""
    path = Path(file).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if path.resolve() in paths_among(inputs):
        raise InputError(f"{path} is also the input, and would be lost. Write to another file.")
    if path.name in (read_run(path.parent) or {}).get("files", ()):
        raise InputError(f"{path} is part of a result folder. Write under another name.")
    if path.is_file() and not (overwrite or is_own_output(path, path.read_bytes())):
        raise InputError(
            f"{path} exists, and is not as fitwm wrote it. Choose another name, or pass "
            "--overwrite to replace it."
        )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Choose another place.") from None
    return path
