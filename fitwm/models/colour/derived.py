"""The quantities by which colour models are usually compared, on trials without a cue."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import i0e, i1e

from fitwm.models.colour.recalls import Cells, Mask, has_non_targets, lists_non_targets
from fitwm.models.parameters import Derived, Values

OfCells = Callable[[Cells, Values], Any]


def circular_sd(needs: tuple[str, ...], resultant: OfCells) -> Derived:
    """`resultant` gives the mean cosine of the error from a remembered colour."""

    def compute(values: Values) -> Any:
        return np.sqrt(-2 * np.log(np.clip(_uncued(resultant, values), 1e-300, 1 - 1e-15)))

    about = "Circular SD of the errors that are neither guesses nor swaps, in radians"
    return Derived("circular_sd", about, "log", needs, compute)


def von_mises_resultant(kappa: Any) -> Any:
    return i1e(kappa) / i0e(kappa)


KAPPA_SD = circular_sd(("kappa",), lambda _, values: von_mises_resultant(values["kappa"]))


def shares(
    needs: tuple[str, ...], guess: OfCells | None = None, swap: OfCells | None = None
) -> tuple[Derived, ...]:
    """`guess` and `swap` give those shares of all responses, if the model has them."""

    def of(share: OfCells | None) -> Callable[[Values], Any]:
        return lambda values: _uncued(share, values) if share else 0.0

    def target(values: Values) -> Any:
        return np.maximum(1 - of(guess)(values) - of(swap)(values), 0)

    known = _tells_swaps if swap else None
    found = [Derived("p_target", "Share of reports of the target", "logit", needs, target, known)]
    if swap:
        about = "Share of reports of a non-target"
        found.append(Derived("p_swap", about, "logit", needs, of(swap), lists_non_targets))
    if guess:
        found.append(Derived("p_guess", "Share of uniform guesses", "logit", needs, of(guess)))
    return tuple(found)


def _uncued(function: OfCells, values: Values) -> Any:
    cells = Cells(np.asarray(values.get("set_size", 1)), np.zeros((), int))
    return function(cells, {**values, "cue_weight": 1.0})


def _tells_swaps(table: pd.DataFrame) -> Mask:
    return lists_non_targets(table) | ~has_non_targets(table)
