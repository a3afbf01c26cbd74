"""The decorators that compile kernels, with a cache that cannot go stale."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core.registry import cpu_target

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's type hints leave out its settings and some of its options.
_config: Any = numba.config
_njit: Any = numba.njit

# NaN marks time-outs and unused slots, so the flags that assume it away are left out.
_OPTIONS = {
    "fastmath": {"nsz", "arcp", "contract", "reassoc"},
    "error_model": "numpy",
    "nogil": True,
}
BARE: Any = {"forceinline": True, "_nrt": False, **_OPTIONS}


@cache
def _cache_folder(source_folder: Path) -> str:
    """numba misses edits to a kernel's callees in other files, so their hash names the folder."""
    package = Path(__file__).parent
    folders = [f for f in (source_folder, *source_folder.parents) if f.is_relative_to(package)]
    # At the package's top, only these files reach into kernels.
    sources = [package / name for name in ("compiled.py", "kernel_math.py", "limits.py")]
    for folder in [f for f in folders if f != package] if folders else [source_folder]:
        sources += sorted(folder.glob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    root = _config.CACHE_DIR or platformdirs.user_cache_dir("fitwm")
    # numba numbers its files without a lock, so unlike machines that share a home must not meet.
    machine = hashlib.sha256(repr(cpu_target.target_context.codegen().magic_tuple()).encode())
    return str(Path(root, "kernels", machine.hexdigest()[:8], digest[:16]))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function, and keep the machine code for later runs where the disk allows."""
    usual_folder = _config.CACHE_DIR
    _config.CACHE_DIR = _cache_folder(Path(inspect.getfile(function)).parent)
    try:
        return _njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no writable folder
        return _njit(**_OPTIONS)(function)
    finally:
        _config.CACHE_DIR = usual_folder


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small function that kernels call in their inner loops."""
    return _njit(forceinline=True, **_OPTIONS)(function)


def bare_step[Function: Callable[..., Any]](function: Function) -> Function:
    """A `step` that allocates nothing, and so can skip numba's costly reference counting."""
    return _njit(**BARE)(function)
