"""Built-in designs to simulate from."""

import inspect
from typing import Any

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.tasks.registry import DESIGNS


def design(name: str, rng: np.random.Generator, /, **options: Any) -> pd.DataFrame:
    """One person's checked table, without `participant`, `row` and the outcomes."""
    require_design(name)
    build = DESIGNS[name][1].build
    known = list(inspect.signature(build).parameters)[1:]
    if unknown := [option for option in options if option not in known]:
        raise InputError(
            f"The {name} task has no option {', '.join(unknown)}. It has: {', '.join(known)}."
        )
    return build(rng, **options)


def require_design(name: str) -> None:
    if name not in DESIGNS:
        raise InputError(f"There is no task {name!r}. Choose one of: {', '.join(DESIGNS)}.")
