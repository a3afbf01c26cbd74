"""Products of a learner's small arrays as plain loops, which are twice as quick as BLAS calls."""

import operator
from types import ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import IRProcessing
from numba.extending import overload

_LOOPS: Any = {"strict": False, "jit_options": {"forceinline": True, "fastmath": {"reassoc"}}}


def _dot(a: Any, b: Any) -> Any:
    return np.dot(a, b)


def _outer(a: Any, b: Any) -> Any:
    return np.outer(a, b)


def _ranks(a: Any, b: Any) -> tuple[int, ...]:
    """Empty unless the result is in double precision."""
    are_arrays = isinstance(a, types.Array) and isinstance(b, types.Array)
    return (a.ndim, b.ndim) if are_arrays and types.float64 in (a.dtype, b.dtype) else ()


@overload(_dot, **_LOOPS)
def _dot_in_loops(a: Any, b: Any) -> Any:
    def of_vectors(a: Any, b: Any) -> Any:
        if len(a) != len(b):
            raise ValueError("the shapes do not match")
        total = 0.0
        for i in range(len(a)):
            total += a[i] * b[i]
        return total

    def of_matrix(a: Any, b: Any) -> Any:
        found = np.empty(len(a))
        for i in range(len(a)):
            found[i] = _dot(a[i], b)
        return found

    loops: Any = {(1, 1): of_vectors, (2, 1): of_matrix, (1, 2): lambda a, b: _dot(b.T, a)}
    return loops.get(_ranks(a, b), lambda a, b: np.dot(a, b))


@overload(_outer, **_LOOPS)
def _outer_in_loops(a: Any, b: Any) -> Any:
    def of_vectors(a: Any, b: Any) -> Any:
        found = np.empty((len(a), len(b)))
        for i in range(len(a)):
            for j in range(len(b)):
                found[i, j] = a[i] * b[j]
        return found

    return of_vectors if _ranks(a, b) == (1, 1) else lambda a, b: np.outer(a, b)


# What compiled learners get for `numpy`.
NUMPY = ModuleType("numpy_in_loops")
vars(NUMPY).update({name: vars(np)[name] for name in np.__all__ if name in vars(np)})
vars(NUMPY).update(dot=_dot, outer=_outer)


@register_pass(mutates_CFG=False, analysis_only=False)
class _ReplaceMatmul(FunctionPass):
    _name = "fitwm_replace_matmul"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for expression in block.find_exprs("binop"):
                if expression.fn is operator.matmul:
                    expression.fn = _dot
        return True


class Compiler(CompilerBase):
    """numba's own, but for `@`."""

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_ReplaceMatmul, IRProcessing)
        passes.finalize()
        return [passes]
