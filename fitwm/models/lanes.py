"""A numba number type that holds one float32 for each of 16 simulations, draws or clusters.

A kernel written with it reads like the algebra of one simulation, and compiles to SIMD
instructions on any processor. numba's own vectoriser cannot do this for the short, nested loops
of small-matrix algebra.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

from fitwm.compiled import step

N_LANES = 16
LOG2_E = 1 / math.log(2)

Lanes = Any
LaneArray = Any

_VECTOR = ir.VectorType(ir.FloatType(), N_LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), N_LANES)
_BYTES = 4 * N_LANES
_FLAGS = ("nsz", "contract")
# Callers leave out the typing context, which a type checker cannot know.
_intrinsic: Callable[..., Callable[..., Any]] = intrinsic


class _LanesType(types.Type):
    """A plain number converts to it, by standing in every lane."""

    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if isinstance(other, types.Number | types.Boolean) else None


LANES = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: types.Type) -> None:
        super().__init__(manager, numba_type, _VECTOR)


@lower_cast(types.Boolean, _LanesType)
@lower_cast(types.Number, _LanesType)
def _broadcast(context: Any, builder: Any, source: Any, _: Any, number: Any) -> ir.Value:
    single = context.cast(builder, number, source, types.float32)
    first = builder.insert_element(_VECTOR(None), single, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _define(function: Callable, arity: int, emit: Callable[..., ir.Value]) -> None:
    """Make `function` work on lanes, as the instructions that `emit(builder, *values)` writes."""

    def signature(*given: types.Type) -> Any:
        return LANES(*[LANES] * arity) if LANES in given else None

    typer = (lambda a: signature(a)) if arity == 1 else (lambda a, b: signature(a, b))
    type_callable(function)(lambda context: typer)
    lower_builtin(function, *[_LanesType] * arity)(
        lambda context, builder, _, values: emit(builder, *values)
    )


def _instruction(name: str) -> Callable[..., ir.Value]:
    return lambda builder, *values: getattr(builder, name)(*values, flags=_FLAGS)


def _llvm_function(name: str) -> Callable[..., ir.Value]:
    def emit(builder: Any, value: ir.Value) -> ir.Value:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        full_name = f"llvm.{name}.v{N_LANES}f32"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, full_name), [value]
        )

    return emit


for _name, _llvm in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), 2, _instruction(_llvm))
    _define(getattr(operator, f"i{_name}"), 2, _instruction(_llvm))
_define(operator.neg, 1, _instruction("fneg"))
_define(max, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(min, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
# A comparison gives 1 or 0 in each lane, to multiply by.
_define(
    operator.gt, 2, lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), _VECTOR)
)
for _function in np.sqrt, np.rint, np.fabs:
    _define(_function, 1, _llvm_function(_function.__name__))


@_intrinsic
def _times_power_of_two(typing_context: Any, value: Any, whole: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> ir.Value:
        exponent = builder.shl(builder.fptosi(values[1], _INTEGERS), _INTEGERS([23] * N_LANES))
        return builder.bitcast(
            builder.add(builder.bitcast(values[0], _INTEGERS), exponent), _VECTOR
        )

    return LANES(LANES, LANES), emit


@_intrinsic
def _power_of_two_near(typing_context: Any, value: Any) -> Any:
    """The whole number n for which value / 2^n lies between sqrt(1/2) and sqrt(2)."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> ir.Value:
        bits = builder.sub(builder.bitcast(values[0], _INTEGERS), _INTEGERS([0x3F3504F3] * N_LANES))
        return builder.sitofp(builder.ashr(bits, _INTEGERS([23] * N_LANES)), _VECTOR)

    return LANES(LANES), emit


@_intrinsic
def in_lanes(typing_context: Any, number: Any) -> Any:
    return LANES(LANES), lambda context, builder, _, values: values[0]


@_intrinsic
def sum_lanes(typing_context: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> ir.Value:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{N_LANES}f32"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, [ir.FloatType()(0), values[0]], fastmath=("reassoc",))

    return types.float32(LANES), emit


@_intrinsic
def from_shorts(typing_context: Any, shorts: Any, row: Any) -> Any:
    """One row of 16 from a C-ordered int16 array, counting through all its leading axes."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> ir.Value:
        kind = ir.VectorType(ir.IntType(16), N_LANES).as_pointer()
        rows = builder.bitcast(context.make_array(shorts)(context, builder, values[0]).data, kind)
        return builder.sitofp(builder.load(builder.gep(rows, [values[1]]), align=2), _VECTOR)

    return LANES(shorts, types.intp), emit


@_intrinsic
def as_lanes(typing_context: Any, arrays: Any) -> Any:
    """View C-ordered float32 arrays, whose last axis is the 16 simulations, as arrays of lanes.

    Takes one array, or a named tuple of them. A view does not own its memory, which spares the
    inner loops all reference counting. So use this only on a kernel's arguments.
    """

    def emit(context: Any, builder: Any, _: Any, values: Any) -> ir.Value:
        return _view(context, builder, arrays, values[0])

    return _view_type(arrays)(arrays), emit


def _view_type(source: Any) -> Any:
    if isinstance(source, types.NamedTuple | types.NamedUniTuple):
        return types.BaseTuple.from_types(
            list(map(_view_type, source.types)), source.instance_class
        )
    if source.dtype != types.float32 or source.layout != "C":
        raise TypeError(f"{source} cannot be viewed as lanes")
    return types.Array(LANES, source.ndim - 1, "C", aligned=False)


def _view(context: Any, builder: Any, source: Any, value: ir.Value) -> ir.Value:
    if isinstance(source, types.NamedTuple | types.NamedUniTuple):
        members = zip(source.types, cgutils.unpack_tuple(builder, value), strict=True)
        views = [_view(context, builder, *member) for member in members]
        return context.make_tuple(builder, _view_type(source), views)
    array = context.make_array(source)(context, builder, value)
    view = context.make_array(_view_type(source))(context, builder)
    context.populate_array(
        view,
        data=builder.bitcast(array.data, view.data.type),
        shape=cgutils.unpack_tuple(builder, array.shape)[:-1],
        strides=cgutils.unpack_tuple(builder, array.strides)[:-1],
        itemsize=_BYTES,
        meminfo=None,
    )
    return view._getvalue()


def empty_lanes(*shape: int) -> LaneArray:
    """Room for lanes of this shape, each on its own cache line."""
    size = math.prod(shape) * N_LANES
    spare = np.empty(size + N_LANES, np.float32)
    start = -spare.ctypes.data % _BYTES // 4
    return spare[start : start + size].reshape(*shape, N_LANES)


@step
def exp2(x: Lanes) -> Lanes:
    """2^x to 2e-7 relative error, for x below 127. It stops falling at 2^-100."""
    x = max(x, -100.0)
    whole = np.rint(x)
    r = x - whole
    tail = 5.550327227e-2 + r * (9.676031918e-3 + r * 1.340043216e-3)
    return _times_power_of_two(1.0 + r * (0.6931471880 + r * (0.2402210749 + r * tail)), whole)


@step
def log2(x: Lanes) -> Lanes:
    """To single precision, for a normal positive x."""
    whole = _power_of_two_near(x)
    near_one = _times_power_of_two(x, -whole)
    s = (near_one - 1.0) / (near_one + 1.0)
    q = s * s
    return whole + s * (2.8853900818 + q * (0.9617966939 + q * (0.5770780164 + q * 0.4321985832)))


def to_lanes(values: Any) -> LaneArray:
    """Numbers with draws on the first axis, as groups x ... x 16. The last draw pads its group."""
    values = np.asarray(values, np.float32)
    padded = values[np.minimum(np.arange(-(-len(values) // N_LANES) * N_LANES), len(values) - 1)]
    return np.ascontiguousarray(np.moveaxis(padded.reshape(-1, N_LANES, *values.shape[1:]), 1, -1))


@step
def cos_sin(angle: Lanes) -> tuple[Lanes, Lanes]:
    """By Taylor series at half the wrapped angle."""
    half = 0.5 * angle - np.pi * np.rint(angle * (0.5 / np.pi))
    square = half * half
    cos = sin = 1.0 - square * (1 / 200)
    for order in range(12, 0, -2):
        cos = 1.0 - square * cos * (1 / (order * (order - 1)))
        sin = 1.0 - square * sin * (1 / (order * (order + 1)))
    sin *= half
    return 1.0 - 2.0 * sin * sin, 2.0 * sin * cos


@step
def equal(whole: Lanes, number: int) -> Lanes:
    """1 in each lane that holds this whole number, and 0 in the others."""
    return 1.0 - (np.fabs(whole - number) > 0.5)


@step
def polynomial(terms: Any, t: Lanes) -> Lanes:
    """For an even number of terms, lowest first. Two Horner sums keep the processor busier."""
    square, even, odd = t * t, terms[len(terms) - 2] + 0.0 * t, terms[len(terms) - 1] + 0.0 * t
    for order in range(len(terms) - 4, -1, -2):
        even, odd = even * square + terms[order], odd * square + terms[order + 1]
    return odd * t + even
