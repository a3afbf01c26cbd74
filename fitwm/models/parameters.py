"""A model's parameters: their bounds, their priors, and the scale on which people differ."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

Bounds = tuple[float, float]
Values = Mapping[str, Any]
Scale = Literal["log", "logit", "linear"]

WIDEST_PRIOR = 2.0  # the SD on an unbounded log or logit scale, where bounds say nothing


class Effect(NamedTuple):
    """Marks a parameter as the model's own account of what a column does.

    It is redundant if the column is constant, or if one of the parameters `on` which it acts (by
    default, any) has a value of its own at each of the column's levels. It is then held at `none`.
    """

    column: str
    none: float
    on: tuple[str, ...] = ()


class Derived(NamedTuple):
    """A quantity that follows from the parameters.

    needs    The parameters, settings and table columns that it depends on.
    compute  Given those in natural units, as numbers or arrays that broadcast together, its values.
             A probability may be exactly 0 or 1.
    affects  Given a table, a mask of the trials on which it has a meaning; by default, all.
    """

    name: str
    description: str
    scale: Literal["log", "logit"]
    needs: tuple[str, ...]
    compute: Callable[[Values], Any]
    affects: Callable[[pd.DataFrame], Any] | None = None


@dataclass(frozen=True)
class Parameter:
    """A number that can be fitted, or a setting that cannot.

    bounds     The range of a free parameter. Beyond it, a value counts as the bound. None makes it
               a setting.
    free       Whether it is fitted by default. `default` is then the first guess.
    limits     The values that make sense at all; without it, `bounds`.
    usual      The range that `recover` draws people from; without it, a band round `default`.
    log        Search on log(value + offset). Give an offset where the lower bound is 0.
    ladder     Marks the model's capacity: a whole number, taken from these rungs.
    choices    The allowed values of a setting that is not a number.
    per_trial  The model also accepts an array with one value for each trial, and a trial's
               value acts on that trial's response alone.
    vary_by    A column, or several, whose levels each get their own value by default.
    affects    Given a table, a flag or a mask of the trials that this parameter bears on.
               Where it bears on none it keeps its default, is reported empty and is not counted.
    prior      (median, SD); without it, a weak one is made from the bounds.
    scale      Where the prior and the population are normal; without it, it follows the bounds.
    effect     See `Effect`.
    is_whole   False lets an exact model's capacity lie between its rungs.
    is_dense   Lets a posterior take every whole number, and not only the rungs. The rungs remain
               those of the profile. It suits a model that gains nothing from reusing a rung.
    off        The value at which it does nothing, where a variant that drops it holds it.
    only_if    Given the settings and the fixed parameters' values, whether it matters at all.
               If not, it is neither fitted nor counted.
    """

    name: str
    description: str
    default: Any
    bounds: Bounds | None = None
    free: bool = True
    limits: Bounds | None = None
    usual: Bounds | None = None
    log: bool = False
    offset: float = 0.0
    ladder: tuple[int, ...] = ()
    choices: tuple[Any, ...] = ()
    per_trial: bool = False
    vary_by: str | tuple[str, ...] | None = None
    # A function that was sent to a worker is a copy, which would not compare equal.
    affects: Callable[[pd.DataFrame], Any] | None = field(default=None, compare=False)
    prior: tuple[float, float] | None = None
    scale: Scale | None = None
    effect: Effect | None = None
    is_whole: bool = True
    is_dense: bool = False
    off: float | None = None
    only_if: Callable[[Values], bool] | None = field(default=None, compare=False)

    @property
    def is_free(self) -> bool:
        return self.free and self.bounds is not None

    @property
    def rungs(self) -> tuple[int, ...]:
        """The only values that it is fitted at, if it counts something."""
        if self.is_dense and self.ladder:
            return tuple(range(self.ladder[0], self.ladder[-1] + 1))
        return self.ladder if self.is_whole else ()

    @property
    def is_count(self) -> bool:
        return bool(self.rungs) or (self.bounds is None and isinstance(self.default, int))

    @property
    def factors(self) -> tuple[str, ...]:
        return (self.vary_by,) if isinstance(self.vary_by, str) else tuple(self.vary_by or ())

    @property
    def axis(self) -> Axis:
        assert self.bounds is not None
        low, high = (self.ladder[0], self.ladder[-1]) if self.ladder else self.bounds
        scale = self.scale or self._implied_scale(*self.bounds)
        with np.errstate(divide="ignore"):
            start, end = (float(_TO_SCALE[scale](bound)) for bound in (low, high))
            middle = float(_TO_SCALE[scale](self.prior[0] if self.prior else self.default))
        if self.prior:
            return Axis(scale, low, high, self.rungs, middle, self.prior[1])
        sd = (end - start) / (3 if scale == "linear" else 2.5)
        sd = sd if scale == "linear" else min(sd, WIDEST_PRIOR)
        if not math.isfinite(middle):
            middle = float(_TO_SCALE[scale](0.9 * self.default + 0.05 * (low + high)))
        return Axis(scale, low, high, self.rungs, min(max(middle, start + sd), end - sd), sd)

    def _implied_scale(self, low: float, high: float) -> Scale:
        if self.ladder or (self.log and not self.offset and low > 0):
            return "log"
        if low >= 0 and high <= 1:
            return "logit"
        return "log" if self.log and low >= 0 else "linear"


_TO_SCALE: dict[str, Callable[[Any], Any]] = {"log": np.log, "logit": logit, "linear": np.asarray}
_TO_NATURAL: dict[str, Callable[[Any], Any]] = {"log": np.exp, "logit": expit, "linear": np.asarray}


@cache
def _ends(scale: str, low: float, high: float) -> list[float]:
    with np.errstate(divide="ignore"):
        return _TO_SCALE[scale](np.array([low, high], float)).tolist()


class Axis(NamedTuple):
    """A free parameter as a point on the whole real line, where its prior is Normal(mean, sd)."""

    scale: str
    low: float
    high: float
    ladder: tuple[int, ...]
    mean: float
    sd: float

    def place(self, value: Any) -> Any:
        with np.errstate(divide="ignore"):
            return _TO_SCALE[self.scale](np.asarray(value, float))

    def clipped(self, x: Any) -> Any:
        low, high = _ends(self.scale, self.low, self.high)
        return np.minimum(np.maximum(x, low), high)

    def natural(self, x: Any) -> Any:
        return np.minimum(np.maximum(_TO_NATURAL[self.scale](self.clipped(x)), self.low), self.high)

    def value(self, x: Any) -> Any:
        """What the model is given: for a capacity, the nearest rung."""
        if not self.ladder:
            return self.natural(x)
        rungs = np.log(self.ladder)
        return np.array(self.ladder)[np.searchsorted((rungs[:-1] + rungs[1:]) / 2, x)]

    def summary(self, mean: Any, low: Any, high: Any) -> tuple[Any, Any, Any]:
        """An estimate and its interval in natural units. A capacity's ends are whole numbers."""
        low, high = (
            np.rint(self.natural(x)) if self.ladder else self.natural(x) for x in (low, high)
        )
        return np.clip(self.natural(mean), low, high), low, high


def defaults(parameters: Iterable[Parameter]) -> dict[str, Any]:
    return {parameter.name: parameter.default for parameter in parameters}


def irrelevant(parameters: Iterable[Parameter]) -> set[str]:
    """The names of those that the settings and fixed values leave with nothing to do."""
    parameters = tuple(parameters)
    held = defaults(parameter for parameter in parameters if not parameter.is_free)
    return {p.name for p in parameters if p.only_if and not p.only_if(held)}


def hold_irrelevant(parameters: Iterable[Parameter]) -> tuple[Parameter, ...]:
    idle = irrelevant(parameters := tuple(parameters))
    return tuple(replace(p, free=False) if p.name in idle else p for p in parameters)
