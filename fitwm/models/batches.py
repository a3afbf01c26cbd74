"""Likelihoods that are written once, and score many draws of the values in either precision.

Such a kernel sees each value as an array of (trials, or 1) x draws, and runs through the draws
in steps of `width`. From float32 arrays `load` takes 16 draws at a time, as lanes, and from float64
arrays one. The arithmetic, `math.exp`, `math.erfc` and the steps below serve both.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload
from numpy.polynomial.chebyshev import cheb2poly, chebinterpolate
from scipy.special import erfcx, i0e

from fitwm.compiled import BARE, step
from fitwm.models.contract import Floats
from fitwm.models.lanes import LANES, LOG2_E, N_LANES, Lanes, exp2, log2, polynomial

Real = Lanes | float
Laid = Any  # an array of (trials, or 1) x draws

_intrinsic: Callable[..., Callable[..., Any]] = intrinsic
_INLINE: Any = {"strict": False, "jit_options": BARE}
_MIDDLE = 3.0  # of the half-line, as `_series` folds it


def score(kernel: Callable[..., None], n_trials: int, data: Any, *values: Any) -> Floats:
    """What `kernel(data, values, out)` writes, as [draws x] trials.

    A value is a number, or has the shape (trials,), (draws, 1) or (draws, trials). Draws in float32
    are scored in single precision, and are not copied if they are in Fortran order.
    """
    batches = [value for value in values if np.ndim(value) == 2]
    n_draws = max(map(len, batches), default=1)
    is_single = any(value.dtype == np.float32 for value in batches)
    dtype, n_columns = (np.float32, max(n_draws, N_LANES)) if is_single else (np.float64, n_draws)
    out = np.empty((n_trials, n_columns), dtype)
    kernel(data, tuple(_laid_out(value, n_columns, dtype) for value in values), out)
    return out.T[:n_draws] if batches else out[:, 0]


def _laid_out(value: Any, n_columns: int, dtype: Any) -> Laid:
    by_trial = np.atleast_2d(value).T
    if by_trial.shape[1] < n_columns:
        by_trial = by_trial.take(np.arange(n_columns), axis=1, mode="clip")
    return np.require(by_trial, dtype, ["C", "W"])


@_intrinsic
def width(typing_context: Any, array: Any) -> Any:
    size = N_LANES if array.dtype == types.float32 else 1
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, size)


@_intrinsic
def load(typing_context: Any, array: Any, trial: Any, draw: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=4)

    return _held_by(array)(array, types.intp, types.intp), emit


@_intrinsic
def store(typing_context: Any, array: Any, trial: Any, draw: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, array, *arguments[:3]), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, _held_by(array)), emit


def _held_by(array: Any) -> Any:
    return LANES if array.dtype == types.float32 else types.float64


def _address(context: Any, builder: Any, kind: Any, array: Any, trial: Any, draw: Any) -> Any:
    """One row serves every trial, and the last 16 draws may overlap those before them."""
    laid = context.make_array(kind)(context, builder, array)
    n_rows, n_draws = cgutils.unpack_tuple(builder, laid.shape)

    def at_most(index: Any, size: Any, margin: int) -> Any:
        last = builder.sub(size, size.type(margin))
        return builder.select(builder.icmp_signed("<", index, last), index, last)

    row = builder.mul(at_most(trial, n_rows, 1), n_draws)
    column = at_most(draw, n_draws, N_LANES if kind.dtype == types.float32 else 1)
    pointer = builder.gep(laid.data, [builder.add(row, column)])
    return builder.bitcast(pointer, context.get_value_type(_held_by(kind)).as_pointer())


def _series(function: Callable[[Any], Any], n_terms: int) -> Any:
    """A polynomial in `_folded(x)` for a function that levels off as x grows."""
    terms = chebinterpolate(lambda t: function(_MIDDLE * (1 + t) / (1 - t)), 60)
    return cheb2poly(terms[:n_terms])


@step
def _folded(x: Real) -> Real:
    return (x - _MIDDLE) / (x + _MIDDLE)


# In the overloads, 0 x keeps a NaN that a `max` would hide.
@overload(math.exp, **_INLINE)
def _exp(x: Any) -> Any:
    return (lambda x: exp2(x * LOG2_E) + 0.0 * x) if x == LANES else None


@overload(math.erfc, **_INLINE)
def _erfc(x: Any) -> Any:
    terms = _series(lambda x: erfcx(x) * (x + 1), 10)

    def erfc(x: Any) -> Any:
        size = np.fabs(x)
        tail = math.exp(-x * x) * polynomial(terms, _folded(size)) / (size + 1.0)
        return tail + (-x > 0.0) * (2.0 - 2.0 * tail)

    return erfc if x == LANES else None


def finite_log(x: Real) -> Real:
    """In a kernel: the log, with a floor near the smallest number that the precision has."""
    raise NotImplementedError


@overload(finite_log, **_INLINE)
def _finite_log(x: Any) -> Any:
    if x == LANES:
        return lambda x: log2(max(x, 1e-37)) * (1 / LOG2_E) + 0.0 * x
    return lambda x: math.log(max(x, 1e-300)) + 0.0 * x


def von_mises_peak(kappa: Real) -> Real:
    """In a kernel: the density at the mean, to 1e-6 in single precision and 1e-10 in double."""
    raise NotImplementedError


@overload(von_mises_peak, **_INLINE)
def _von_mises_peak(kappa: Any) -> Any:
    terms = _series(
        lambda k: 1 / (2 * np.pi * i0e(k) * np.sqrt(k + 1)), 16 if kappa == LANES else 28
    )
    return lambda kappa: np.sqrt(kappa + 1.0) * polynomial(terms, _folded(kappa))
