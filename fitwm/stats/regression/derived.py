"""The cells in which a model's derived quantities have a value, and what each is computed from."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitwm.design.design import Design
from fitwm.design.names import Quantity
from fitwm.design.variables import Variable
from fitwm.models.parameters import Derived


class Ingredients(NamedTuple):
    """`parts` are the free parameters in the cell, and `given` is all else that is needed."""

    derived: Derived
    parts: list[Quantity]
    given: dict[str, Any]
    people: set[str]


def plain_name(variable: Variable) -> str:
    """The levels of `mo(set_size)` are those of `set_size`."""
    return str(variable.node.arguments[0]) if variable.kind == "monotonic" else variable.name


def derived_cells(design: Design) -> Iterator[tuple[Quantity, Ingredients]]:
    for derived in design.spec.model.derived:
        if free := [name for name in design.population if name in derived.needs]:
            yield from _cells(design, derived, free)


def _cells(design: Design, derived: Derived, free: list[str]) -> Iterator[Any]:
    trials, fixed = design.trials, design.spec.values()
    table = trials.table.iloc[np.concatenate([unit.rows for unit in design.units])]
    table = table[np.asarray(derived.affects(table), bool)] if derived.affects else table

    def values(name: str) -> pd.Series:
        if name in design.people:
            return table["participant"].map(design.people[name])
        return design.values[name].loc[table.index]

    every = [design.population[name] for name in free]
    columns = [name for name in derived.needs if name not in fixed and name in table]
    factors = {f: terms.variables[f] for terms in every for f in terms.slopes()[()]}
    shown = {plain_name(variable): values(name) for name, variable in factors.items()}
    shown |= {name: table[name] for name in columns if name not in shown}
    orders = {name: trials.levels(name) for name in columns}
    for variable in factors.values():
        name = plain_name(variable)
        orders[name] = list(dict.fromkeys([*orders.get(name, ()), *variable.shown]))
    # A number that the cell settles, such as log(set_size), takes its value there.
    settled = {
        name: values(name)
        for terms in every
        for name, variable in terms.variables.items()
        if name in factors
        or (not variable.node.is_lagged and {*variable.node.columns()} <= {*shown})
    }
    frame = pd.DataFrame({**settled, **shown, "participant": table["participant"]})
    found: dict[tuple[Any, ...], Ingredients] = {}
    for row in frame.dropna(subset=list(shown)).drop_duplicates().to_dict("records"):
        if (levels := tuple(row[name] for name in shown)) not in found:
            parts = [
                Quantity(name, tuple((v, row[v]) for v in terms.variables if v in settled))
                for name, terms in zip(free, every, strict=True)
            ]
            found[levels] = Ingredients(derived, parts, fixed | {c: row[c] for c in columns}, set())
        found[levels].people.add(row["participant"])

    def rank(levels: tuple[Any, ...]) -> list[int]:
        pairs = zip(shown, levels, strict=True)
        return [[*orders[name], level].index(level) for name, level in pairs]

    for levels in sorted(found, key=rank):
        yield Quantity(derived.name, tuple(zip(shown, levels, strict=True))), found[levels]
