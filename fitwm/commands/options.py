"""Command-line text, such as `lapse=0:0.2`, as the arguments of the public functions."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fitwm.errors import InputError
from fitwm.typed import pairs, split_commas


def parse_options(given: dict[str, Any]) -> dict[str, Any]:
    arguments = {
        name: _PARSERS[name](value) if name in _PARSERS else value for name, value in given.items()
    }
    if "quiet" in arguments:
        arguments["progress"] = not arguments.pop("quiet")
    if arguments.pop("no_population", False) and arguments.setdefault("population", False):
        raise InputError("Give --population or --no-population, and not both.")
    return arguments


def _pairs(flag: str, example: str, parse: Callable[[str], Any] = str) -> Callable[..., Any]:
    return lambda items: {name: parse(text) for name, text in pairs(flag, example, items).items()}


def _scalar(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _value_or_range(text: str) -> Any:
    return tuple(map(_scalar, text.split(":"))) if ":" in text else _scalar(text)


def _value_or_list(text: str) -> Any:
    return _values([text]) if "," in text else _scalar(text)


def _names(items: list[str]) -> list[str]:
    return [name for name in split_commas(items) if name]


def _values(items: list[str]) -> list[Any]:
    return [_scalar(name) for name in _names(items)]


_PARSERS: dict[str, Callable[..., Any]] = {
    "params": _pairs("--set", "lapse=0.02 or lapse=0:0.2", _value_or_range),
    "priors": _pairs("--prior", "lapse=0.02:1", _value_or_range),
    "contrast": _names,
    "trials": _values,
    "vary": _pairs("--vary", "kappa=set_size"),
    "design": _pairs("--design", "blocks=6", _value_or_list),
    "link": _pairs("--link", "n_particles=0.5", _scalar),
    "models": _names,
    "share": _names,
    "participants": _names,
    "ladder": _values,
    "links": _values,
    "people": _values,
}
