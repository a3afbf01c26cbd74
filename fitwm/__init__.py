"""Fit resource models of working memory to each participant's trials.

Every command of the `fitwm` program is a function of the same name here. Each is imported when
it is first used, so that start-up stays quick.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "check": "commands.check",
    "compare": "commands.compare",
    "context_sensitivity": "commands.context_sensitivity",
    "datasets": "commands.datasets",
    "demo": "commands.demo",
    "export": "commands.exporting",
    "fit": "commands.fit",
    "read": "commands.read",
    "recover": "commands.recover",
    "relate": "commands.relate",
    "simulate": "commands.simulate",
    "simulate_scores": "commands.simulate",
    "load": "fitting.result_files",
    "Results": "fitting.results",
    "InputError": "errors",
    "ExactModel": "models.contract",
    "SimulatedModel": "models.contract",
    "Parameter": "models.contract",
}
_COMMAND_PACKAGES = ("models", "report")

__all__ = [*_HOMES, *_COMMAND_PACKAGES, "plots"]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("fitwm.report.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'fitwm' has no attribute {name!r}")
    return getattr(import_module(f"fitwm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)


class _CommandPackage(ModuleType):
    """A sub-package that shares its name with a command, and runs that command when called."""

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        name = self.__name__.removeprefix("fitwm.")
        return getattr(import_module(f"fitwm.commands.{name}"), name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module, (self.__name__,)


for _name in _COMMAND_PACKAGES:
    import_module(f"fitwm.{_name}").__class__ = _CommandPackage
