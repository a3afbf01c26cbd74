"""A folder's analysis.toml: the options of `fit` that give its tables. See docs/results.md.

`run["options"]` holds them. Its `fits` are by label, since a folder gathers the fits of many runs.
"""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

_HEADER = """\
# The options that give this folder's tables. To fit its stored trials again:
#     fitwm fit --config analysis.toml --out DIR
# Name DATA as well to start from your own files."""


def to_toml(options: Mapping[str, Any]) -> str:
    fits = list(_fits(options["fits"]))
    top, tables = dict(options["data"]), dict(options["commands"])
    if len(fits) == 1 and "labels" not in fits[0]:
        top |= fits[0]
    else:
        tables = {"fits": fits, **tables}
    sections = [_HEADER, _lines(top)]
    sections += [f"[[{name}]]\n{_lines(one)}" for name, own in tables.items() for one in own]
    return "\n\n".join(filter(None, sections)) + "\n"


def _fits(by_label: Mapping[str, dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Neighbours from one run are joined. They name their `labels` if that run had others."""
    for options, labels in groupby(by_label, by_label.__getitem__):
        kept = list(labels)
        rest = {name: value for name, value in options.items() if name != "labels"}
        yield rest if kept == options["labels"] else rest | {"labels": kept}


def _lines(table: Mapping[str, Any]) -> str:
    return "\n".join(_pair(name, value) for name, value in table.items())


def _pair(name: str, value: Any) -> str:
    return f"{name if re.fullmatch(r'[A-Za-z0-9_-]+', name) else _value(name)} = {_value(value)}"


def _value(value: Any) -> str:
    match value:
        case Mapping():
            return "{" + ", ".join(_pair(*item) for item in value.items()) + "}"
        case list() | tuple():
            return "[" + ", ".join(map(_value, value)) + "]"
        case float():
            return repr(value)
    # TOML spells the rest as JSON does, but must escape one more character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
