"""The code behind a model that a user wrote, which has no release number to identify it."""

import hashlib
import inspect
import pickle
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from site import getsitepackages, getusersitepackages
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib

from fitwm.models.contract import Model

_LIBRARY_FOLDERS = (
    sysconfig.get_path("stdlib"),
    getusersitepackages(),
    *(folder for folder in getsitepackages() if folder != sys.prefix),
    str(Path(__file__).parents[1]),
)
# Python, pickle and numba keep these on a class or function; they say nothing of its numbers.
_BOOKKEEPING = {
    "__doc__",
    "__module__",
    "__firstlineno__",
    "__slotnames__",
    "__annotations__",
    "__annotate_func__",
    "__annotations_cache__",
    "__dataclass_fields__",
    "__dataclass_params__",
    "__repr__",
}


class OwnCode:
    """A model's class, and the user's functions, classes and constants that it reaches.

    digest   Changes when any of them is edited, so that stored fits are not reused.
    modules  Where they live. Workers get these by value, as they may lack the files.
    """

    def __init__(self, model: Model) -> None:
        self.modules: set[ModuleType] = set()
        self._home = type(model).__module__
        self._seen: dict[int, Any] = {}
        self.digest = hashlib.sha256("\0".join(self._describe(model)).encode()).hexdigest()

    def _is_own(self, module_name: str | None) -> bool:
        name = module_name or ""
        if name.partition(".")[0] in {"fitwm", *sys.stdlib_module_names} and name != self._home:
            return False
        file = getattr(sys.modules.get(name), "__file__", None)
        installed = file and any(Path(file).is_relative_to(f) for f in _LIBRARY_FOLDERS)
        if installed and (name != self._home or name.startswith("fitwm.")):
            return False
        if name in sys.modules:
            self.modules.add(sys.modules[name])
        return True

    def _describe(self, thing: Any, names: frozenset[str] = frozenset()) -> Iterator[str]:
        """`names` are those used by the code that refers to `thing`: a module's parts in use."""
        if thing is None or isinstance(thing, str | bytes | int | float):
            yield repr(thing)
        elif isinstance(thing, set | frozenset):
            yield from sorted("".join(self._describe(item)) for item in thing)
        elif isinstance(thing, tuple | list):
            yield f"{len(thing)} items"
            for item in thing:
                yield from self._describe(item, names)
        elif isinstance(thing, ModuleType):
            yield thing.__name__
            for name in sorted(names & set(vars(thing))) if self._is_own(thing.__name__) else ():
                part = vars(thing)[name]
                yield from self._describe(part, names - {name})
        elif id(thing) in self._seen:
            yield f"again {list(self._seen).index(id(thing))}"
        else:
            self._seen[id(thing)] = thing
            yield from self._describe_object(thing, names)

    def _describe_object(self, thing: Any, names: frozenset[str]) -> Iterator[str]:
        if isinstance(thing, type | FunctionType) and not self._is_own(thing.__module__):
            yield thing.__qualname__
        elif isinstance(thing, FunctionType):
            used = frozenset(_names_in(thing.__code__))
            referred = {name: thing.__globals__[name] for name in used & set(thing.__globals__)}
            enclosed = [cell.cell_contents for cell in thing.__closure__ or ()]
            body = [thing.__code__, thing.__defaults__, thing.__kwdefaults__, enclosed]
            yield from self._describe([*body, sorted(referred.items())], used)
        elif (parts := _parts_of(thing)) is not None:
            yield from self._describe(parts, names)
        elif hasattr(thing, "__dict__") and self._is_own(type(thing).__module__):
            yield from self._describe([type(thing), vars(thing)])
        else:
            try:
                yield joblib.hash(thing)
            except pickle.PicklingError, TypeError, AttributeError:  # a lock, an open file
                yield type(thing).__qualname__


def _parts_of(thing: Any) -> list[Any] | None:
    """What a class, container or wrapped function is made of."""
    match thing:
        case type():
            body = {name: part for name, part in vars(thing).items() if name not in _BOOKKEEPING}
            return [thing.__bases__, body]
        case CodeType():
            return [thing.co_code, thing.co_consts, thing.co_names]
        case Mapping():
            return list(thing.items())
        case property():
            return [thing.fget]
        case partial():
            return [thing.func, thing.args, thing.keywords]
        case Model():
            return [type(thing), vars(thing)]
    if is_dataclass(thing):
        return [type(thing), *(getattr(thing, field.name) for field in fields(thing))]
    if inspect.ismethod(thing):
        return [thing.__func__, thing.__self__]
    # numba's kernels, static methods and cached functions
    wrapped = getattr(thing, "__wrapped__", None) or getattr(thing, "func", None)
    return [wrapped] if callable(wrapped) else None


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
