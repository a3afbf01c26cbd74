"""A result folder while a run holds it: one writer at a time, and nothing earlier is lost."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from fitwm.design.recorded import respecify
from fitwm.design.units import Unit
from fitwm.errors import InputError
from fitwm.models.registry import built_in
from fitwm.results.files import paths_among, write_atomically
from fitwm.results.result_files import (
    ANALYSIS,
    CHECKED_SCORES,
    REPORT,
    RESULT_FILES,
    RUN,
    checksum,
    load,
    read_run,
    read_table,
    to_files,
)
from fitwm.results.results import Results
from fitwm.running.cohort import CohortFit
from fitwm.running.progress import Progress
from fitwm.running.store import FitStore

STORE = ".fitwm"


class ResultFolder:
    def __init__(self, path: Path, progress: Progress) -> None:
        self.path, self._progress = path, progress
        self.store = FitStore(path / STORE)
        self.earlier = read_run(path) or {"by": [], "stored": {}, "files": {}}

    def with_earlier_fits(
        self, cohorts: Sequence[CohortFit], units: Sequence[Unit], by: Sequence[str]
    ) -> list[CohortFit]:
        """This run's work, and that in the folder's tables which still holds for `units`."""
        current = {cohort.description["label"]: cohort for cohort in cohorts}
        kept, n_kept = {}, 0
        for label, stored in self.earlier["stored"].items() if self.earlier["by"] == by else ():
            cohort = current.get(label) or _earlier_cohort(self.earlier["models"][label], stored)
            if cohort.key == stored["key"]:
                wanted = {*stored["units"], *(unit.digest for unit in cohort.units)}
                n_before, cohort.units = len(cohort.units), [u for u in units if u.digest in wanted]
                if not cohort.spec and len(cohort.units) == len(stored["units"]):
                    cohort.entry = stored.get("entry", "")
                if cohort.spec or cohort.entry in self.store:
                    n_kept += len(cohort.units) - n_before
            if cohort.units:
                kept[label] = cohort
        if n_kept:
            self._progress.say(
                f"The tables also keep {n_kept} fits from earlier runs in {self.path}."
            )
        return list((kept | current).values())

    def earlier_scores(self, units: Sequence[Unit]) -> pd.DataFrame | None:
        """The scores given before, provided that they belong to these very people."""
        earlier = {name for stored in self.earlier["stored"].values() for name in stored["units"]}
        return self._scores() if earlier <= {unit.digest for unit in units} else None

    def save(self, results: Results, extra: Mapping[str, pd.DataFrame] = {}) -> None:
        """Write the tables. If that would lose anything, copy the earlier ones first."""
        files = to_files(results, extra)
        # A damaged run.json no longer lists its tables, so every name that could be one counts.
        listed = self.earlier["files"] or RESULT_FILES
        present = [name for name in {*listed, *files, REPORT} if self._has(name)]
        if self._drops_results(results) or any(self._is_foreign(n, files) for n in present):
            copy = next(p for n in count(1) if not (p := self.path / f"earlier-{n}").exists())
            copy.mkdir()
            for name in present:
                shutil.copyfile(self.path / name, copy / name)
            self._progress.say(
                f"The data, settings or scores differ from those of the earlier tables in "
                f"{self.path}, or a file was edited, so those are now in {copy}."
            )
        stale = [self.path / name for name in present if name not in files]
        write_atomically({self.path / name: content for name, content in files.items()}, stale)

    def save_report(self, page: str) -> None:
        write_atomically({self.path / REPORT: page.encode()})

    def mark_finished(self, request: str) -> None:
        """Note that the folder, as it now stands, is the whole answer to this request."""
        self.store.put(request, self._checksums())

    def finished(self, request: str) -> Results | None:
        """The folder's results, if they answer this request and no file has changed since."""
        with suppress(InputError, OSError):
            if self.store.get(request) == self._checksums():
                return load(self.path)
        return None

    def _checksums(self) -> list[str]:
        """run.json vouches for the tables."""
        return [checksum((self.path / name).read_bytes()) for name in (RUN, REPORT, ANALYSIS)]

    def _has(self, name: str) -> bool:
        return Path(name).name == name and (self.path / name).is_file()

    def _scores(self) -> pd.DataFrame | None:
        try:
            return read_table(self.path, self.earlier, CHECKED_SCORES)
        except InputError:
            return None

    def _drops_results(self, results: Results) -> bool:
        """Whether a fit or a score in the earlier tables is absent from the new ones."""
        return not (
            _fits_in(self.earlier) <= _fits_in(results.run)
            and _lines_of(self._scores()) <= _lines_of(results.data.scores)
        )

    def _is_foreign(self, name: str, files: Mapping[str, bytes]) -> bool:
        """Whether the file is neither as the earlier run wrote it nor as this one would."""
        if name in (RUN, REPORT):
            return False
        written = self.earlier["files"].get(name, {}).get("sha256")
        return checksum((self.path / name).read_bytes()) not in (
            written,
            checksum(files.get(name, b"")),
        )


@contextmanager
def hold_folder(
    out: str | PathLike[str],
    inputs: Iterable[Any],
    progress: Progress,
    extra_files: Iterable[str] = (),
) -> Iterator[ResultFolder]:
    """Check, create and lock `out`. `inputs` are the run's sources, which it must not replace."""
    path, names = Path(out).expanduser(), (*RESULT_FILES, *extra_files)
    try:
        if paths_among(inputs) & {path.resolve(), *((path / name).resolve() for name in names)}:
            raise InputError(
                f"The results in {path} would mix with the input. Choose another --out."
            )
        is_ours = read_run(path) or (path / STORE).is_dir()
        if not is_ours and (taken := [name for name in names if (path / name).exists()]):
            raise InputError(
                f"{path} already holds {', '.join(taken)}, which fitwm did not write and would "
                "replace. Choose another --out."
            )
        (path / STORE).mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / STORE / "lock", timeout=0)
        held = lock.acquire()
    except Timeout:
        raise InputError(
            f"Another fitwm run is writing to {path}. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write results to {path} ({error.strerror}). Choose another --out."
        ) from None
    with held:
        yield ResultFolder(path, progress)


def _earlier_cohort(description: dict[str, Any], stored: Mapping[str, Any]) -> CohortFit:
    """A built-in model that has not changed can be worked on again, if its people have."""
    with suppress(InputError, KeyError):  # an earlier format's fits are never reused
        cohort = CohortFit.of(respecify(description, built_in(description["model"])), [])
        if cohort.key == stored["key"]:
            return cohort
    return CohortFit(description, stored["key"], [], None)


def _fits_in(run: Mapping[str, Any]) -> set[tuple[str, ...]]:
    return {
        (label, stored["key"], unit)
        for label, stored in run["stored"].items()
        for unit in stored["units"]
    }


def _lines_of(scores: pd.DataFrame | None) -> set[str]:
    return set() if scores is None else set(scores.to_csv(index=False).splitlines())


def columns_in_use(out: str | PathLike[str]) -> list[str]:
    """Those that the fits already in this folder need."""
    run = read_run(Path(out).expanduser()) or {"models": {}}
    return [name for model in run["models"].values() for name in model.get("columns", ())]
