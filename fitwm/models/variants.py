"""A model derived from another, by changing its parameters and replacing named steps."""

import inspect
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

from fitwm.errors import InputError
from fitwm.models.parameters import Parameter
from fitwm.typed import as_list
from fitwm.wording import in_prose

# What a variant may state about itself.
_STATEMENTS = (
    *("title", "summary", "citation", "departures", "columns", "derived", "version"),
    *("batched", "independent_trials"),
)


def variant_body(
    base: Any, name: str, add: Any, free: Any, fix: Any, drop: Any, given: Mapping[str, Any]
) -> dict[str, Any]:
    """The attributes of the subclass that `Model.variant` makes."""
    added, dropped = as_list(add), as_list(drop)
    fixed = dict(fix) if isinstance(fix, Mapping) else dict.fromkeys(as_list(fix))
    steps = {step: new for step, new in given.items() if step not in _STATEMENTS}
    problems = [*_step_problems(base, steps), *_name_problems(base, added, free, fixed, dropped)]
    if not isinstance(name, str) or not name.strip() or name == base.name:
        problems.append(f"A variant of {base.name} needs a name of its own, not {name!r}.")
    if problems:
        raise InputError(*problems)

    kept = {parameter.name: parameter for parameter in base.parameters}
    for own in as_list(free):
        kept[own] = _freed(kept[own])
    for own, value in fixed.items():
        kept[own] = _fixed(kept[own], value)
    for own in dropped:
        if (off := kept[own].off) is not None:
            kept[own] = Parameter(own, f"Dropped from {name}", off, limits=(off, off))
        elif steps or own in [parameter.name for parameter in added]:
            del kept[own]
        else:
            raise InputError(
                f"{base.name} cannot do without {own}. Fix it at a value, or replace the step "
                "that uses it."
            )
    kept |= {parameter.name: parameter for parameter in added}

    changes = {"added": [p.name for p in added], "freed": as_list(free), "fixed": fixed}
    changes |= {"dropped": dropped, "replaced": [f"the step {step}" for step in steps]}
    told = in_prose(f"{verb} {in_prose(names)}" for verb, names in changes.items() if names)
    return {
        "name": name,
        "summary": f"A variant of {base.name}",
        "departures": f"{base.departures} This variant {told}.".strip()
        if told
        else base.departures,
        "parameters": tuple(kept.values()),
        **{key: value for key, value in given.items() if key in _STATEMENTS},
        **{step: _like(inspect.getattr_static(base, step), new) for step, new in steps.items()},
    }


def _like(old: Any, new: Any) -> Any:
    return staticmethod(new) if isinstance(old, staticmethod) else new


def _step_problems(base: Any, steps: Mapping[str, Any]) -> Iterator[str]:
    for step, new in steps.items():
        if step not in base.steps:
            known = f"It has {in_prose(base.steps)}." if base.steps else "Subclass it instead."
            yield f"{base.name} has no step {step!r}. {known}"
            continue
        names = list(inspect.signature(getattr(base, step)).parameters)
        try:
            inspect.signature(new).bind(*names)
        except TypeError, ValueError:
            yield f"The step {step} must be a function of ({', '.join(names)})."


def _name_problems(
    base: Any, added: list[Any], free: Any, fixed: Mapping[str, Any], dropped: list[Any]
) -> Iterator[str]:
    known, changed = [p.name for p in base.parameters], [*as_list(free), *fixed, *dropped]
    if isinstance(free, Mapping):
        yield "`free` takes names. For another range, give `fit` params={NAME: (low, high)}."
    for name in changed:
        if name not in known:
            yield f"{base.name} has no parameter {name!r}. It has: {', '.join(known) or 'none'}."
    for name in known:
        if changed.count(name) > 1:
            yield f"{name} can be freed, fixed or dropped, but only one of these."
    taken = [name for name in known if name not in dropped]
    for parameter in added:
        if not isinstance(parameter, Parameter):
            yield f"`add` takes fitwm.Parameter objects, not {parameter!r}."
            continue
        if parameter.name in taken:
            yield f"There is already a parameter {parameter.name}. To redefine it, drop it as well."
        taken.append(parameter.name)


def _freed(parameter: Parameter) -> Parameter:
    if parameter.bounds is None:
        raise InputError(f"{parameter.name} is a setting and cannot be fitted. Fix it at a value.")
    return replace(parameter, free=True)


def _fixed(parameter: Parameter, value: Any) -> Parameter:
    """At its default, if the value is None."""
    name, value = parameter.name, parameter.default if value is None else value
    low, high = parameter.limits or parameter.bounds or (-math.inf, math.inf)
    if parameter.choices and value not in parameter.choices:
        raise InputError(f"{name} must be {in_prose(parameter.choices, 'or')}, not {value!r}.")
    if isinstance(parameter.default, Real):
        if not (isinstance(value, Real) and low <= float(value) <= high):
            raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
        if parameter.is_count and not float(value).is_integer():
            raise InputError(f"{name} must be a whole number, not {value}.")
    return replace(parameter, default=value, free=False)
