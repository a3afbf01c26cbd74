"""Fit resource models of working memory to each participant's trials.

Every command of the `fitwm` program is a function of the same name here. Each is imported when
it is first used, so that start-up stays quick.
"""

import sys
from typing import Any

import lazy_loader

# Three commands share their name with a folder. Python names a folder here only when it first
# imports it, so these are imported now and then give the name up.
from fitwm import design, models, report

del design, models, report

__version__ = "0.4.0"

_COMMANDS = (
    *("check", "compare", "context_sensitivity", "datasets", "demo", "draws", "effects", "fit"),
    *("design", "hypothesis"),
    *("predict", "read", "recover", "relate", "reliability", "report", "strategies", "to_arviz"),
)

_load, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        **{f"commands.{name}": [name] for name in _COMMANDS},
        "commands.exporting": ["export"],
        "commands.models": ["model", "models"],
        "commands.simulate": ["simulate", "simulate_scores"],
        "errors": ["InputError"],
        "models.checking.suite": ["check_model"],
        "models.category.plain.learner": ["Learner"],
        "models.contract": ["ExactModel", "SimulatedModel"],
        "models.parameters": ["Derived", "Parameter"],
        "report": ["plots"],
        "report.page.overview": ["overview"],
        "results.result_files": ["load"],
        "results.results": ["Results"],
    },
)


def __getattr__(name: str) -> Any:
    found = _load(name)
    if folder := sys.modules.get(f"{__name__}.{name}"):
        # The command shows the folder's contents, so that `fitwm.models.registry` is found too.
        found.__dict__ = vars(folder)
    return found
