"""A model in a user's file, named as FILE.py:NAME."""

import sys
import traceback
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from fitwm.errors import InputError
from fitwm.models.contract import Model, is_own_code
from fitwm.wording import in_prose

_MODULE = "fitwm_model_file"


def names_a_file(text: str) -> bool:
    return text.lower().endswith(".py") or ".py:" in text.lower()


def load_model(text: str) -> Model | type[Model]:
    """Run the file, and give the model or class that has this name in it."""
    file, _, name = (text, "", "") if text.lower().endswith(".py") else text.rpartition(":")
    path = Path(file).expanduser().resolve()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the model file {file} ({error.strerror}).") from None
    found = {key: value for key, value in _run(path, source).items() if _is_own_model(value)}
    if name not in found:
        wanted = f"{file} has no model called {name!r}." if name else "Name the model as well."
        hint = f"Write FILE.py:NAME, where NAME is {in_prose(found, 'or')}."
        raise InputError(f"{wanted} {hint if found else 'The file defines no model.'}")
    return found[name]


def _is_own_model(value: Any) -> bool:
    kind = value if isinstance(value, type) else type(value)
    return issubclass(kind, Model) and is_own_code(kind)


@lru_cache(maxsize=16)
def _run(path: Path, source: bytes) -> dict[str, Any]:
    """As a script, which may import its neighbours, but not as `__main__`.

    Its module cannot be imported afterwards, so cloudpickle sends what it defines by value.
    """
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"{path}{''.join(lines[-1:])} failed. {kind}{error}") from error
    finally:
        sys.path.remove(str(path.parent))
        sys.modules.pop(_MODULE, None)
    return vars(module)
