"""The structs of a MATLAB file as tables, with the loose variables as one more."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

LOOSE = "variables"
# MemToolbox's names.
_RENAMED = {"n": "set_size", "distractors": "distractors_1"}


def read_matlab(path: Path) -> dict[str, pd.DataFrame]:
    import hdf5storage

    found = hdf5storage.loadmat(str(path), appendmat=False)
    return dict(_tables(LOOSE, {k: v for k, v in found.items() if not k.startswith("__")}))


def _tables(name: str, fields: Mapping[str, Any]) -> Iterator[tuple[str, pd.DataFrame]]:
    arrays = {}
    for field, value in fields.items():
        if isinstance(value, Mapping) or np.asarray(value).dtype.names:
            inner = field if name == LOOSE else f"{name}.{field}"
            yield from _structs(inner, value)
        else:
            arrays[field] = _plain(value)
    if not (table := _table(arrays)).empty:
        yield name, table


def _structs(name: str, struct: Any) -> Iterator[tuple[str, pd.DataFrame]]:
    """One struct holds columns. An array of them holds a trial in each, or a person in each."""
    if isinstance(struct, Mapping):
        yield from _tables(name, struct)
        return
    elements = [{f: one[f] for f in struct.dtype.names} for one in struct.ravel(order="F")]
    if len(elements) == 1:
        yield from _tables(name, elements[0])
    elif all(_is_one_trial(element) for element in elements):
        yield name, pd.DataFrame(map(_row, elements), dtype=object)
    else:
        for number, element in enumerate(elements, 1):
            yield from _tables(f"{name}({number})", element)


def _is_one_trial(element: Mapping[str, Any]) -> bool:
    """A trial has at most a display's worth of values in a field, and mostly single ones."""
    sizes = [np.size(_plain(v)) for v in element.values() if not np.asarray(v).dtype.names]
    return (
        bool(sizes) and max(sizes) <= 32 and sum(size <= 1 for size in sizes) >= min(2, len(sizes))
    )


def _row(element: Mapping[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for field, value in element.items():
        if not np.asarray(value).dtype.names:
            values = _plain(value)
            if values.size > 1:
                row |= {f"{field}_{k}": one for k, one in enumerate(values.ravel(), 1)}
            elif values.size:
                row[field] = values.item()
    return row


def _plain(value: Any) -> np.ndarray:
    """Without MATLAB's spare axes, and with each cell of a cell array as its one value."""
    array = np.asarray(value)
    if array.dtype == object:
        cells = [_plain(cell) for cell in array.ravel()]
        single = [cell.item() if cell.size == 1 else None for cell in cells]
        array = np.array(single, dtype=object).reshape(array.shape)
    return array.squeeze()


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
            columns[_RENAMED.get(name, name)] = np.broadcast_to(array, shape).ravel(order)
        elif array.ndim == len(shape) + 1 and shape in (array.shape[1:], array.shape[:-1]):
            slots = array if array.shape[1:] == shape else np.moveaxis(array, -1, 0)
            columns |= {f"{name}_{k}": slot.ravel(order) for k, slot in enumerate(slots, 1)}
    return pd.DataFrame(columns, index=range(length))
