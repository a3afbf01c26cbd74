"""The names of fitted quantities: `kappa`, `kappa[4,valid]`, and the slope `kappa:delay[valid]`.

They are for display. Two different quantities never share one, and nothing is read back from one
but its parameter.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from fitwm.wording import level_name

Cell = tuple[tuple[str, Any], ...]  # (factor, level)


class Quantity(NamedTuple):
    """A parameter's value in a cell or, given `slope`, its slope on that product of numbers."""

    parameter: str
    cell: Cell = ()
    slope: tuple[tuple[str, int], ...] = ()  # each variable with one of its columns, or -1

    @property
    def term(self) -> str:
        return ":".join(name if k < 0 else f"{name}{k + 1}" for name, k in self.slope)

    def name(self, without: Sequence[str] = ()) -> str:
        levels = [level for factor, level in self.cell if factor not in without]
        return column_name(f"{self.parameter}:{self.term}".removesuffix(":"), levels)


def column_name(parameter: str, levels: Sequence[Any]) -> str:
    return f"{parameter}[{','.join(map(_quoted, levels))}]" if levels else parameter


def _quoted(level: Any) -> str:
    text = level_name(level)
    return '"{}"'.format(text.replace('"', '""')) if set(text) & set(',"') else text


def parameter_of(name: str) -> str:
    return re.split(r"[\[:]", name, maxsplit=1)[0]


def is_slope(name: str) -> bool:
    return name.startswith(f"{parameter_of(name)}:")


def in_words(cell: Cell) -> str:
    return ", ".join(f"{factor} = {level_name(level)}" for factor, level in cell)
