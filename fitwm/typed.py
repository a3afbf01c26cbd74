"""An option's value as people give it: one thing, several, or text to take apart."""

import csv
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fitwm.errors import InputError


def spell(value: object) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return "" if pd.isna(value) is True else str(value)


def as_list(value: Any) -> list[Any]:
    """None, one thing, or several."""
    if value is None:
        return []
    return list(value) if pd.api.types.is_list_like(value) else [value]


def split_commas(items: Any) -> list[str]:
    """Separated by commas; an item that holds one is written in double quotes."""
    lines = [spell(item).replace("\n", " ").replace("\r", " ") for item in as_list(items)]
    return [cell.strip() for row in csv.reader(lines, skipinitialspace=True) for cell in row]


def pairs(flag: str, example: str, given: Any) -> dict[str, str]:
    """A mapping, or texts of the form NAME=VALUE."""
    if isinstance(given, Mapping):
        return {spell(name): spell(value) for name, value in given.items()}
    found: dict[str, str] = {}
    for item in as_list(given):
        name, _, value = (part.strip() for part in str(item).partition("="))
        if not name or not value:
            raise InputError(f"{flag} takes the form {example}, not {item!r}.")
        if found.setdefault(name, value) != value:
            raise InputError(f"{flag} gives {name} two values. Keep one.")
    return found
