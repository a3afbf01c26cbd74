"""Compiling a plain learner, with the methods, functions and constants that it reaches.

To the compiler, `self` is a module whose attributes are fixed. The machine code is kept under a
digest of all that went into it, so an edit anywhere is never answered from the cache.
"""

import inspect
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from pickle import PicklingError
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numba
import numpy as np
from numba.core.errors import NumbaPerformanceWarning
from numba.extending import is_jitted

import fitwm
from fitwm.compiled import kernel
from fitwm.models.category.plain.overloads import uncounted
from fitwm.models.category.plain.small_arrays import NUMPY, Compiler

_LIBRARIES = {"numpy", "scipy", "numba", *sys.stdlib_module_names}
_njit: Any = numba.njit
_inlined = _njit(
    boundscheck=True,
    error_model="numpy",
    pipeline_class=Compiler,
    forceinline=True,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)
_KERNELS: dict[Any, Any] = {}


class _Translation:
    def __init__(self, owner: Any, attributes: set[str]) -> None:
        self.owner, self.waiting, self.own = owner, set(attributes), ModuleType("learner")
        self.done: dict[Any, Any] = {}
        self.copies: list[FunctionType] = []
        self.parts: list[Any] = []

    def value(self, thing: Any, names: frozenset[str] = frozenset()) -> Any:
        """`names` are those that the referring code uses, and so may look up in a module."""
        if is_jitted(thing) and thing.__module__.startswith("fitwm."):
            self.parts.append(thing.py_func.__qualname__)
        elif inspect.ismethod(thing) and thing.__self__ is self.owner:
            return _inlined(self.calling(self.value(thing.__func__), _bound))
        elif is_jitted(thing):
            return self.value(thing.py_func)
        elif isinstance(thing, FunctionType | ModuleType) and _is_from_library(thing):
            self.parts.append(thing.__name__)
            return NUMPY if thing is np else thing
        elif isinstance(thing, FunctionType):
            return self.done.get(thing) or self.function(thing)
        elif isinstance(thing, ModuleType):
            copy = ModuleType(thing.__name__)
            for name in sorted(names & vars(thing).keys()):
                setattr(copy, name, self.value(vars(thing)[name], names - {name}))
            return copy
        elif isinstance(thing, type):
            self.parts.append((thing.__qualname__, getattr(thing, "_fields", None)))
        else:
            self.parts.append(thing)
        return thing

    def function(self, function: FunctionType) -> Any:
        codes = list(_codes_in(function.__code__))
        names = frozenset(name for code in codes for name in code.co_names)
        for code in codes:
            constants = [own for own in code.co_consts if not isinstance(own, CodeType)]
            self.parts.append((code.co_code, code.co_names, code.co_varnames, repr(constants)))
        self.parts.append(function.__defaults__)
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copy = self.copy(function, {}, cells)
        compiled = self.done[function] = _inlined(copy)
        for name in sorted(names & function.__globals__.keys()):
            copy.__globals__[name] = self.value(function.__globals__[name], names)
        for cell, old in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self.value(old.cell_contents, names)
        for name in sorted(names & self.waiting):
            self.waiting.discard(name)
            setattr(self.own, name, self.value(getattr(self.owner, name)))
        return compiled

    def calling(self, target: Any, caller: Callable[..., Any]) -> FunctionType:
        return self.copy(caller, {"_target": target, "_self": self.own, "uncounted": uncounted})

    def copy(self, function: Any, names: dict[str, Any], cells: Any = None) -> FunctionType:
        names["__name__"] = __name__
        self.copies.append(
            FunctionType(function.__code__, names, None, function.__defaults__, cells)
        )
        return self.copies[-1]


# Each copy of the next two functions has its own. A closure would defeat the cache.
_target: Any = None
_self: Any = None


def _bound(*arguments: Any) -> Any:
    return _target(_self, *arguments)


def _entry(arguments: tuple[Any, ...]) -> Any:
    return _target(*uncounted(arguments))


def _is_from_library(thing: FunctionType | ModuleType) -> bool:
    module = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__ or ""
    return module.partition(".")[0] in _LIBRARIES


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def compiled(
    function: Callable[..., Any], arguments: tuple[Any, ...], owner: Any, attributes: set[str]
) -> Callable[..., Any] | str:
    """`function`, taking such arguments as one tuple, or why not. It may use these attributes."""
    translation, signature = _Translation(owner, attributes), (numba.typeof(arguments),)
    entry = translation.calling(translation.value(function), _entry)
    try:
        digest = joblib.hash([translation.parts, np.__version__])
    except PicklingError as error:
        return str(error)
    if (digest, signature) not in _KERNELS:
        # The cache's files and the linker's symbols both go by these names.
        translation.own.__name__ = f"learner_{digest}"
        for number, copy in enumerate(translation.copies):
            copy.__qualname__ = f"learner_{digest}_{number}"
        made: Any = kernel(entry)
        try:
            with warnings.catch_warnings(action="ignore", category=NumbaPerformanceWarning):
                made.compile(signature)
        except Exception as error:  # numba refuses in many ways
            made = _reason(error)
        _KERNELS[digest, signature] = made
    return _KERNELS[digest, signature]


def _reason(error: Exception) -> str:
    """numba's complaint, and the first line that it blames outside the libraries."""
    text = re.sub(r"\x1b\[[\d;]*m|Failed in nopython mode pipeline.*", "", str(error)).strip()
    places = re.findall(r"During: .* at (.+) \((\d+)\)", text)
    libraries = tuple(str(Path(module.__file__ or "").parent) for module in (numba, fitwm))
    own = [f"{file}, line {line}: " for file, line in places if not file.startswith(libraries)]
    return "".join(own[:1]) + " ".join(text.partition("\n\n")[0].split("During:")[0].split())
