"""`design`: a list of trials for each participant, to run an experiment from."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from fitwm.commands.arguments import FilePath, writable_file
from fitwm.commands.cohorts import trials_of_task
from fitwm.design.specification import DEFAULT_SEED
from fitwm.errors import InputError
from fitwm.results.files import write_outputs
from fitwm.tasks.registry import TASKS
from fitwm.wording import listing

DEFAULT_PEOPLE = 24


def design(
    task: str,
    *,
    n: int = DEFAULT_PEOPLE,
    out: FilePath | None = None,
    seed: int = DEFAULT_SEED,
    overwrite: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Counterbalanced trials for `n` participants, in the standard columns and with no responses.

    task     A built-in design, such as "rule_probe" or "colour".
    out      A folder for the lists: p001.csv, p002.csv and so on.
    options  The task's options, as in `simulate`.
    """
    trials = trials_of_task(task, n, seed, options, for_real_people=True)
    # PsychoPy saves an empty cell as None, which among words could be a label.
    labels = tuple(str(number + 1) for number in range(len(trials.reading.labels)))
    trials = replace(trials, reading=replace(trials.reading, labels=labels))
    table = TASKS[trials.task].to_standard(trials)
    if "trial" not in table:
        table.insert(1, "trial", table.groupby("participant").cumcount() + 1)
    # It also makes a variable of each column, and has its own uses for `type` and `trial`.
    table = table.drop(columns=["response", "type"], errors="ignore")
    table = table.rename(columns={"trial": "trial_number"})
    if out is not None:
        _write(table, Path(out).expanduser(), overwrite)
    return table


def _write(table: pd.DataFrame, folder: Path, overwrite: bool) -> None:
    """Whole numbers are written as such, since experiments use them in names and as counts."""
    files = {
        folder / f"{name}.csv": own.to_csv(index=False, float_format="%.10g").encode()
        for name, own in table.groupby("participant", sort=False)
    }
    # Participants may have been run from the lists that are there, so even ours are not replaced.
    changed = [p.name for p, text in files.items() if p.is_file() and p.read_bytes() != text]
    if changed and not overwrite:
        raise InputError(
            f"{folder} holds other lists ({listing(changed)}). Choose another --out, or pass "
            "--overwrite to replace them."
        )
    if others := sorted(path.name for path in folder.glob("*.csv") if path not in files):
        raise InputError(
            f"{folder} also holds {listing(others)}, which would be read with these lists. Choose "
            "another --out."
        )
    write_outputs({writable_file(path, (), True): text for path, text in files.items()})
