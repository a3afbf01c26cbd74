"""The options of one `fit`, and the record of them that its results keep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.specification import Specification
from fitwm.models.contract import is_own_code
from fitwm.results.results import Results
from fitwm.running.cohort import CohortFit
from fitwm.tables.options import Condition
from fitwm.tasks.reading.named import is_named
from fitwm.tasks.trials import Trials
from fitwm.typed import as_list, spell

type Options = dict[str, Any]

OWN = "own:"  # marks the name of a model that a user wrote
ABOUT_FITS = (
    *("models", "params", "priors", "population", "vary", "formulas", "share", "label"),
    *("participants", "likelihood", "engine", "cv", "folds", "ladder", "effort", "seed"),
)
_SOURCES = ("data", "wmc", "stimuli")
_ABOUT_WORK = ("out", "jobs")  # these change no result
_NOT_ABOUT_READING = (*ABOUT_FITS, *_ABOUT_WORK, "data", "wmc", "by")


@dataclass(frozen=True)
class Analysis:
    """`options` hold for the whole run, and each of the `fits` has those that are `ABOUT_FITS`.

    commands  For each later command, the options of every call of it.
    stored    The results whose trials are fitted again, in place of DATA.
    """

    options: Options
    fits: list[Options]
    commands: dict[str, list[Options]] = field(default_factory=dict)
    stored: Results | None = None

    @property
    def reading(self) -> Options:
        return {k: v for k, v in self.options.items() if k not in _NOT_ABOUT_READING}

    @property
    def by(self) -> list[str]:
        return list(dict.fromkeys(as_list(self.options.get("by"))))

    @property
    def inputs(self) -> list[Any]:
        return [self.options.get(name) for name in _SOURCES]

    def about_data(self) -> Options:
        """Files and sheets are often named after people, so such an option is only `withheld`."""
        options = {k: v for k, v in self.options.items() if k not in (*ABOUT_FITS, *_ABOUT_WORK)}
        withheld = [name for name, value in options.items() if _names_a_source(name, value)]
        if self.stored:
            withheld = [*recorded_options(self.stored.run)["data"].get("withheld", ()), *withheld]
        shown = {name: value for name, value in options.items() if name not in withheld}
        return shown | ({"withheld": list(dict.fromkeys(withheld))} if withheld else {})


def about_fit(options: Options, specs: Sequence[Specification]) -> Options:
    """The models, effort and seed are spelled out, since a later version's defaults may differ."""
    models = [spec.model for spec in specs]
    return (
        {"models": [OWN + m.name if is_own_code(type(m)) else m.name for m in models]}
        | {"effort": specs[0].effort, "seed": specs[0].seed}
        | {name: options[name] for name in ABOUT_FITS if name in options and name != "models"}
        | {"labels": [spec.label for spec in specs]}
    )


def with_people(
    fits: Mapping[str, Options], cohorts: Sequence[CohortFit], everyone: Trials
) -> dict[str, Options]:
    """The options of these cohorts, by label, with their people unless that is everyone."""
    found, n_people = {}, everyone.table["participant"].nunique()
    for cohort in cohorts:
        if options := fits.get(label := cohort.description["label"]):
            names = list(dict.fromkeys(unit.participant for unit in cohort.units))
            is_chosen = "participants" in options or len(names) < n_people
            found[label] = options | {"participants": names} if is_chosen else options
    return found


def with_scores_of(about_data: Options, earlier: Options) -> Options:
    """For a run that takes over the scores of an earlier one."""
    if "wmc" in earlier.get("withheld", ()):
        withheld = dict.fromkeys([*about_data.get("withheld", ()), "wmc"])
        return about_data | {"withheld": list(withheld)}
    return about_data | {name: earlier[name] for name in earlier.keys() & {"wmc"}}


def recorded_options(run: Mapping[str, Any]) -> Options:
    return run.get("options") or {"data": {}, "fits": {}, "commands": {}}


def only_given(options: Mapping[str, Any]) -> Options:
    return {
        name: value if name in (*_SOURCES, "models", "out") else _plain(value)
        for name, value in options.items()
        if value is not None
    }


def _plain(value: Any) -> Any:
    """In the forms that TOML has, so that a fit uses the very values that it records."""
    match value:
        case np.number() | np.bool():
            return value.item()
        case int() | float():
            return value
        case str() | Condition():
            return str(value)
        case Mapping():
            return {spell(name): _plain(item) for name, item in value.items()}
    return list(map(_plain, value)) if pd.api.types.is_list_like(value) else spell(value)


def _names_a_source(option: str, value: Any) -> bool:
    if option in _SOURCES:
        return not is_named(value)
    return option == "file_name" or (option == "sheet" and value != "all")
