"""Command-line text, such as `lapse=0:0.2`, as the arguments of the public functions."""

import csv
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fitwm.errors import InputError


def parse_options(given: dict[str, Any]) -> dict[str, Any]:
    arguments = {
        name: _PARSERS[name](value) if name in _PARSERS else value for name, value in given.items()
    }
    if "quiet" in arguments:
        arguments["progress"] = not arguments.pop("quiet")
    return arguments


def _pairs(flag: str, example: str, parse: Callable[[str], Any] = str) -> Callable[..., Any]:
    def parse_all(items: list[str]) -> dict[str, Any]:
        pairs: dict[str, Any] = {}
        for item in items:
            name, _, value = (part.strip() for part in item.partition("="))
            if not name or not value:
                raise InputError(f"{flag} takes the form {example}, not {item!r}.")
            if pairs.setdefault(name, parsed := parse(value)) not in [parsed]:
                raise InputError(f"{flag} gives {name} two values. Keep one.")
        return pairs

    return parse_all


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
    """Separated by commas; a name that holds one is written in double quotes."""
    return [
        name.strip() for row in csv.reader(items, skipinitialspace=True) for name in row if name
    ]


def _values(items: list[str]) -> list[Any]:
    return [_scalar(name) for name in _names(items)]


_PARSERS: dict[str, Callable[..., Any]] = {
    "params": _pairs("--set", "lapse=0.02 or lapse=0:0.2", _value_or_range),
    "vary": _pairs("--vary", "kappa=set_size"),
    "columns": _pairs("--column", "participant=subject"),
    "responses": _pairs("--response", "f=A"),
    "design": _pairs("--design", "blocks=6", _value_or_list),
    "link": _pairs("--link", "n_particles=0.5", _scalar),
    "models": _names,
    "share": _names,
    "participants": _names,
    "ladder": _values,
    "links": _values,
    "people": _values,
}
