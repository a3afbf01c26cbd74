"""The SVGP's assumptions that a variant can replace. The compiled code has these built in."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fitwm.models.colour.svgp.simulation import Settings
from fitwm.models.parameters import Values

Tensor = Any  # torch is imported only by its engine


def kernel(distance: Tensor, values: Values) -> Tensor:
    """The prior covariance of two colours this many radians apart, from 0 to pi."""
    return (values["kernel_kappa"] * (distance.cos() - 1)).exp()


def weights(rehearsal: Any, values: Values) -> Tensor:
    """Each item's share of a step of maintenance, as simulations x items.

    `rehearsal` has `is_cued`, `loss` and `delta_pi` in that shape, and a column `delta_m`.
    """
    if not rehearsal.is_cued.any():
        return rehearsal.is_cued.softmax(1)
    return (rehearsal.delta_pi * rehearsal.delta_m / values["temperature"]).softmax(1)


def recall(mean: Any, strength: Any, values: Values) -> Any:
    """The log density of a response, up to a constant, on NumPy arrays.

    The last axis of `mean` runs evenly round the wheel, from the target. Both are in units of the
    strength that one item would reach from samples without spread.
    """
    return values["gain"] * strength ** values["certainty_power"] * mean / strength


class Steps(NamedTuple):
    """Those that a simulation takes, and the values that they are given."""

    values: Values
    kernel: Callable[[Tensor, Values], Tensor] = kernel
    weights: Callable[[Any, Values], Tensor] = weights

    @classmethod
    def usual(cls, settings: Settings) -> Steps:
        return cls({"kernel_kappa": settings.kappas[0], "temperature": settings.temperature})
