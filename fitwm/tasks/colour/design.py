"""Continuous colour recall: a display of colours, perhaps a retro-cue, then one item is probed."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.limits import MAX_SET_SIZE, MAX_TRIALS_PER_PERSON
from fitwm.tasks.colour.columns import wrap

CUES = ("neutral", "valid", "invalid")
MIN_LOCATIONS = 13


def design(
    rng: np.random.Generator,
    *,
    set_sizes: int | Sequence[int] = tuple(range(1, 9)),
    n_trials: int = 800,
    cues: bool | str | Sequence[str] = False,
    locations: bool = False,
) -> pd.DataFrame:
    """One person's trials in random order, split evenly over set sizes and cues.

    set_sizes  The numbers of items shown. Colours are uniform on the wheel.
    cues       True for neutral, valid and invalid retro-cues, or some of those names.
    locations  Put the items at distinct places, of 13 or more evenly spaced round a circle.
    """
    sizes = np.atleast_1d(set_sizes).tolist()
    kinds = list(CUES) if cues is True else np.atleast_1d(cues or "neutral").tolist()
    _check(sizes, n_trials, kinds)
    cells = [cell for cell in product(map(int, sizes), kinds) if cell != (1, "invalid")]
    order = rng.permutation(np.arange(int(n_trials)) % len(cells))
    set_size, cue = (np.array(column)[order] for column in zip(*cells, strict=True))
    table = {"target": rng.uniform(-np.pi, np.pi, len(order)), "set_size": set_size}
    if cues:
        table["cue"] = cue

    slots = np.arange(1, set_size.max())
    shown = slots < set_size[:, None]
    angles = {"offset": rng.uniform(-np.pi, np.pi, shown.shape)}
    if locations:
        n_places = max(MIN_LOCATIONS, len(slots) + 1)
        places = rng.permuted(np.tile(np.arange(1, n_places), (len(order), 1)), axis=1)
        turned = wrap(2 * np.pi * places[:, : len(slots)] / n_places)
        angles |= {"distance": np.abs(turned), "side": np.sign(turned)}
    for stem, values in angles.items():
        names = (f"{stem}_{slot}" for slot in slots)
        table |= zip(names, np.where(shown, values, np.nan).T, strict=True)
    if cues:
        table["cued_item"] = np.where(cue == "invalid", 1.0, np.nan)
    return pd.DataFrame(table)


def _check(sizes: list, n_trials: int, cues: list) -> None:
    problems = []
    if not sizes or any(size not in range(1, MAX_SET_SIZE + 1) for size in sizes):
        problems.append(f"set_sizes must be whole numbers from 1 to {MAX_SET_SIZE}, not {sizes}.")
    if n_trials not in range(1, MAX_TRIALS_PER_PERSON + 1):
        problems.append(
            f"n_trials must be a whole number from 1 to {MAX_TRIALS_PER_PERSON}, not {n_trials!r}."
        )
    if not set(cues) <= set(CUES):
        problems.append(f"cues must be among {', '.join(CUES)}, not {cues}.")
    if set(sizes) == {1} and set(cues) == {"invalid"}:
        problems.append("An invalid cue needs a second item: add a set size above 1.")
    if problems:
        raise InputError(*problems)
