"""Checks on the options of a design."""

from numbers import Integral

from fitwm.errors import InputError


def require_count(name: str, value: object, most: int) -> None:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}.")
