"""A user's value for one parameter: a number fixes it, and a pair of bounds frees it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from fitwm.errors import InputError
from fitwm.models.parameters import Parameter, Scale
from fitwm.typed import as_list


def override(parameter: Parameter, value: Any) -> Parameter:
    name = parameter.name
    if isinstance(parameter.default, str) and not parameter.choices:
        return replace(parameter, default=",".join(map(str, as_list(value))))
    if not isinstance(value, tuple | list):
        return replace(parameter, default=_checked(parameter, value), free=False)
    if parameter.bounds is None:
        raise InputError(f"{name} is a setting and cannot be fitted. Give it one value.")
    if len(value) != 2:
        raise InputError(f"{name} takes one value or a (low, high) pair, not {value!r}.")
    low, high = (_checked(parameter, bound) for bound in value)
    if low > high:
        raise InputError(f"The range of {name} runs backwards, from {low} to {high}. Swap them.")
    if low == high:
        return override(parameter, low)
    if parameter.ladder:
        low, high = math.floor(low), math.ceil(high)
        doublings = (2**power for power in range(math.ceil(math.log2(high))))
        rungs = [*parameter.ladder, *(n for n in doublings if n > 1.4 * parameter.ladder[-1])]
        return with_ladder(parameter, [low, high, *(n for n in rungs if low < n < high)])
    return replace(
        _with_prior_inside(parameter, low, high),
        default=min(max(parameter.default, low), high),
        bounds=(low, high),
        limits=parameter.limits or parameter.bounds,
        free=True,
        log=parameter.log and low + parameter.offset > 0,
    )


def with_ladder(parameter: Parameter, ladder: Sequence[int]) -> Parameter:
    rungs = tuple(sorted({_checked(replace(parameter, is_whole=True), rung) for rung in ladder}))
    if len(rungs) < 2:
        raise InputError(f"A ladder needs two rungs or more. To fix {parameter.name}, use --set.")
    return replace(
        _with_prior_inside(parameter, rungs[0], rungs[-1]),
        default=min(max(parameter.default, rungs[0]), rungs[-1]),
        bounds=(rungs[0], rungs[-1]),
        limits=parameter.limits or parameter.bounds,
        free=True,
        ladder=rungs,
    )


def _with_prior_inside(parameter: Parameter, low: float, high: float) -> Parameter:
    """The same scale and prior, unless new bounds leave out the middle of that prior."""
    axis = parameter.axis
    fits_scale = axis.scale == "linear" or (low >= 0 and (axis.scale == "log" or high <= 1))
    if not fits_scale:
        return replace(parameter, scale="linear", prior=None)
    holds = axis.place(low) <= axis.mean - axis.sd / 2 and axis.mean + axis.sd / 2 <= axis.place(
        high
    )
    prior = (float(axis.natural(axis.mean)), axis.sd) if holds else None
    return replace(parameter, scale=cast(Scale, axis.scale), prior=prior)


def with_prior(parameter: Parameter, prior: Any) -> Parameter:
    name = parameter.name
    if not parameter.is_free:
        raise InputError(f"{name} is not fitted, so it has no prior. Free it with a range.")
    try:
        median, sd = map(float, prior)
    except TypeError, ValueError:
        raise InputError(f"The prior of {name} is a median and an SD, as in {name}=2:1.") from None
    axis = parameter.axis
    if not (
        axis.low <= median <= axis.high and math.isfinite(axis.place(median)) and 0 < sd < math.inf
    ):
        raise InputError(
            f"The prior of {name} needs a median between {axis.low:g} and {axis.high:g}, and an SD "
            f"above 0 on the {axis.scale} scale."
        )
    return replace(parameter, prior=(median, sd))


def _checked(parameter: Parameter, value: Any) -> Any:
    name = parameter.name
    if choices := parameter.choices or (isinstance(parameter.default, bool) and (False, True)):
        for choice in choices:
            if value == choice or str(value).lower() == str(choice).lower():
                return choice
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}.")
    try:
        number = float(value)
    except TypeError, ValueError:
        raise InputError(f"{name} must be a number, not {value!r}.") from None
    low, high = parameter.limits or parameter.bounds or (-math.inf, math.inf)
    if not (low <= number <= high and math.isfinite(number)):
        raise InputError(f"{name} must lie between {low:g} and {high:g}, not {value}.")
    counts = parameter.rungs or (parameter.bounds is None and isinstance(parameter.default, int))
    if counts and not number.is_integer():
        raise InputError(f"{name} must be a whole number, not {value}.")
    return int(number) if counts else number
