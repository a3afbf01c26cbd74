"""The structs of a MATLAB file as tables, with the loose variables as one more."""

import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fitwm.limits import MAX_SET_SIZE

# Each variable's name, with its table or else the reason why it gives none.
Found = Iterator[tuple[str, pd.DataFrame | str]]

LOOSE = "variables"
OBJECT = (
    'a MATLAB table, "string" or other object, which only MATLAB can read. Save a table with '
    "writetable, and text as char"
)
_OBJECT_MARK = 0xDD000000  # opens the numbers that stand for an object in a version 7.3 file
_MEMTOOLBOX_NAMES = {"n": "set_size", "distractors": "distractors_1"}
_PERSON = r"(?i)(.*[._])?(all)?(people|persons?|participants?|subjects?|subjs?|subs?)\(\d+\)"


def read_matlab(path: Path) -> tuple[dict[str, pd.DataFrame], dict[str, str]]:
    """The tables, and why each other variable was left out."""
    import hdf5storage

    with warnings.catch_warnings(action="ignore"):  # about objects, which are listed instead
        variables = hdf5storage.loadmat(str(path), appendmat=False)
    own = {name: value for name, value in variables.items() if not name.startswith(("__", "#"))}
    found = dict(_tables(LOOSE, own))
    return (
        {name: table for name, table in found.items() if not isinstance(table, str)},
        {name: reason for name, reason in found.items() if isinstance(reason, str)},
    )


def is_person(name: str) -> bool:
    """Whether a table is one element of an array that is called people, subjects or the like."""
    return bool(re.fullmatch(_PERSON, name))


def _tables(name: str, fields: Mapping[str, Any]) -> Found:
    arrays = {}
    for field, value in fields.items():
        inner = field if name == LOOSE else f"{name}.{field}"
        if reason := _unreadable(value):
            yield _object_name(inner, value), reason
        elif (elements := _structs(value)) is not None:
            yield from _struct_tables(inner, elements)
        else:
            arrays[field] = _plain(value)
    if not (table := _table(arrays)).empty:
        yield name, table


def _unreadable(value: Any) -> str:
    """Why a variable holds no columns, if it is of a kind that never does."""
    from scipy.io.matlab import MatlabFunction, MatlabOpaque
    from scipy.sparse import issparse

    if isinstance(value, MatlabOpaque | MatlabFunction):
        return OBJECT
    if issparse(value) or {"ir", "jc"} <= set(_field_names(value)):
        return "a sparse matrix"
    if isinstance(value, Mapping):
        return ""
    array = np.asarray(value)
    if array.dtype == np.uint32 and array.size and array.flat[0] == _OBJECT_MARK:
        return OBJECT
    is_fieldless = array.dtype == object and array.size == 1 and array.item() is None
    return "an empty struct" if is_fieldless or (_field_names(array) and not array.size) else ""


def _object_name(name: str, value: Any) -> str:
    """SciPy calls every loose object None, and keeps its name inside it."""
    return value["s0"].item().decode() if name == "None" and "s0" in _field_names(value) else name


def _field_names(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return tuple(value)
    return getattr(getattr(value, "dtype", None), "names", None) or ()


def _structs(value: Any) -> list[Mapping[str, Any]] | None:
    """The elements of a struct, or of an array or cell array of them. None for anything else."""
    if isinstance(value, Mapping):
        return [value]
    cells = np.asarray(value).ravel(order="F")
    if fields := _field_names(cells):
        return [{field: one[field] for field in fields} for one in cells]
    if cells.dtype == object:
        # Cells that were never filled, as for someone who dropped out, hold nobody.
        inner = [_structs(cell) for cell in cells if _field_names(cell) and not _unreadable(cell)]
        return [element for some in inner for element in some or ()] or None
    return None


def _struct_tables(name: str, elements: list[Mapping[str, Any]]) -> Found:
    """One struct holds columns. Several hold a trial each, or else a table each."""
    if len(elements) == 1:
        yield from _tables(name, elements[0])
        return
    trials = [_plain_fields(element) for element in elements]
    if all(map(_is_one_trial, trials)):
        yield name, pd.DataFrame(map(_row, trials), dtype=object)
        for field, value in elements[0].items():
            if reason := _unreadable(value):
                yield f"{name}.{field}", reason
    else:
        for number, element in enumerate(elements, 1):
            yield from _tables(f"{name}({number})", element)


def _plain_fields(element: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {
        field: _plain(value)
        for field, value in element.items()
        if not _unreadable(value) and not _field_names(value)
    }


def _is_one_trial(fields: Mapping[str, np.ndarray]) -> bool:
    """A trial has at most a display's worth of values in a field, and mostly single ones."""
    sizes = [values.size for values in fields.values()]
    singles = sum(size <= 1 for size in sizes)
    return bool(sizes) and max(sizes) <= MAX_SET_SIZE and singles >= min(2, len(sizes))


def _row(fields: Mapping[str, np.ndarray]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for field, values in fields.items():
        if values.size > 1:
            row |= {f"{field}_{k}": one for k, one in enumerate(values.ravel(), 1)}
        elif values.size:
            row[field] = values.item()
    return row


def _plain(value: Any) -> np.ndarray:
    """Without MATLAB's spare axes, and with each cell of a cell array as its one value."""
    array = np.asarray(value)
    if array.dtype == object:
        array = np.array(list(map(_single, array.ravel())), dtype=object).reshape(array.shape)
    return array.squeeze()


def _single(cell: Any) -> Any:
    if cell is None or _unreadable(cell) or _field_names(cell):
        return None
    values = _plain(cell) if isinstance(cell, np.ndarray) else np.asarray(cell)
    return values.item() if values.size == 1 else None


def _table(arrays: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The commonest shape is that of the trials: a vector, or a matrix of trials x blocks."""
    shapes = [array.shape for array in arrays.values() if array.ndim in (1, 2) and array.size]
    if not shapes:
        return pd.DataFrame()
    shape = max(shapes, key=lambda shape: (shapes.count(shape), -len(shape), np.prod(shape)))
    if len(shape) == 2 and shapes.count(shape) < 2:
        return pd.DataFrame()
    length, columns = int(np.prod(shape)), dict[str, Any]()
    # Hardly anyone runs many times more blocks than a block has trials.
    order: Any = "C" if shape[-1] > 4 * shape[0] else "F"
    for name, array in arrays.items():
        if array.shape in ((), shape):
            columns[_MEMTOOLBOX_NAMES.get(name, name)] = np.broadcast_to(array, shape).ravel(order)
        elif array.ndim == len(shape) + 1 and shape in (array.shape[1:], array.shape[:-1]):
            slots = array if array.shape[1:] == shape else np.moveaxis(array, -1, 0)
            columns |= {f"{name}_{k}": slot.ravel(order) for k, slot in enumerate(slots, 1)}
    return pd.DataFrame(columns, index=range(length))
