"""What numba must be taught, to compile plain learners and run them quickly."""

from copy import deepcopy
from typing import Any, cast

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, overload, overload_method
from scipy.special import expit, softmax

_intrinsic: Any = intrinsic
_LOOSE: Any = {"strict": False}  # the lambdas have no type hints to match


@_intrinsic
def uncounted(typing_context: Any, arguments: Any) -> Any:
    """A call's arguments, which outlive it, with arrays that skip the costly reference counts."""

    def view(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            members = zip(cast(Any, kind), cgutils.unpack_tuple(builder, value), strict=True)
            return context.make_tuple(builder, kind, [view(context, builder, *m) for m in members])
        if not isinstance(kind, types.Array):
            return impl_ret_borrowed(context, builder, kind, value)
        array = context.make_array(kind)(context, builder, value)
        array.meminfo = cgutils.get_null_value(array.meminfo.type)
        return array._getvalue()

    return arguments(arguments), lambda context, builder, _, values: view(
        context, builder, arguments, values[0]
    )


@_intrinsic
def _like(typing_context: Any, like: Any, parts: Any) -> Any:
    """The parts, as a tuple of the same named or plain kind."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        members = zip(cgutils.unpack_tuple(builder, values[1]), parts, like, strict=True)
        made = context.make_tuple(builder, like, [context.cast(builder, *m) for m in members])
        return impl_ret_borrowed(context, builder, like, made)

    return like(like, parts), emit


@overload(deepcopy, **_LOOSE)
def _deepcopy(x: Any) -> Any:
    if isinstance(x, types.Array):
        return (lambda x: x.copy()) if x.layout == "C" else (lambda x: x.T.copy().T)
    if isinstance(x, types.BaseTuple) and len(x):
        return lambda x: _like(x, (deepcopy(x[0]), *deepcopy(x[1:])))
    if isinstance(x, types.List):
        return lambda x: [deepcopy(part) for part in x]
    return (lambda x: x) if isinstance(x, types.Number | types.Boolean | types.BaseTuple) else None


@overload(softmax, **_LOOSE)
def _softmax(x: Any) -> Any:
    def of_all(x: Any) -> Any:
        odds = np.exp(x - x.max())
        return odds / odds.sum()

    return of_all


@overload(expit, **_LOOSE)
def _expit(x: Any) -> Any:
    return lambda x: 1 / (1 + np.exp(-x))


@overload_method(types.NumPyRandomGeneratorType, "choice", **_LOOSE)
def _choice(rng: Any, a: Any, p: Any = None) -> Any:
    """One draw, as NumPy makes it."""
    if not isinstance(a, types.Integer):
        return lambda rng, a, p=None: a[rng.choice(len(a), p=p)]
    if p is None or isinstance(p, types.NoneType | types.Omitted):
        return lambda rng, a, p=None: rng.integers(0, a)

    def by_chances(rng: Any, a: Any, p: Any = None) -> Any:
        ends = np.cumsum(p)
        if len(ends) != a or not abs(ends[-1] - 1) < 1e-6:
            raise ValueError("p must have a probability for each option, and sum to 1")
        return np.searchsorted(ends / ends[-1], rng.random(), side="right")

    return by_chances
