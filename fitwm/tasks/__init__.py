"""Built-in designs to simulate from."""

import importlib
import inspect
from typing import Any

import numpy as np
import pandas as pd

from fitwm.errors import InputError

TASKS = ("shj", "kr", "colour")


def design(task: str, rng: np.random.Generator, /, **options: Any) -> pd.DataFrame:
    """One person's checked table, without `participant`, `row` and the outcomes."""
    if task not in TASKS:
        raise InputError(f"There is no task {task!r}. Choose one of: {', '.join(TASKS)}.")
    build = importlib.import_module(f"fitwm.tasks.{task}").design
    known = list(inspect.signature(build).parameters)[1:]
    if unknown := [name for name in options if name not in known]:
        raise InputError(
            f"The {task} task has no option {', '.join(unknown)}. It has: {', '.join(known)}."
        )
    return build(rng, **options)
