"""A parameter as a function of a number in its formula, with a band, for figures."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from fitwm.design.formula import Node, column
from fitwm.design.names import Cell, Quantity
from fitwm.design.terms import Terms
from fitwm.design.variables import Variable, evaluate
from fitwm.models.contract import Floats
from fitwm.stats.regression.estimates import Estimates

N_POINTS = 40


class Curves(NamedTuple):
    """For each cell: the typical person's value and its interval, as 3 x the points of `x`."""

    parameter: str
    along: str
    x: Floats
    lines: dict[Cell, Floats]


def curves_of(estimates: Estimates) -> Iterator[Curves]:
    for terms in estimates.design.population.values():
        sources: dict[Node, list[str]] = {}
        for name in terms.of_kind("number", dict.fromkeys(v for t in terms.fixed for v in t)):
            sources.setdefault(_source(terms.variables[name]), []).append(name)
        yield from (_curves(estimates, terms, *source) for source in sources.items())


def _source(variable: Variable) -> Node:
    """`delay` and `log(delay)` are both drawn against the delay."""
    first, *others = dict.fromkeys(variable.node.columns())
    return variable.node if others or variable.node.is_lagged else column(first)


def _curves(estimates: Estimates, terms: Terms, source: Node, names: list[str]) -> Curves:
    design, parameter = estimates.design, terms.parameter.name
    points = pd.DataFrame({name: design.values[name] for name in names})
    points = points.set_axis(evaluate(source, design.trials)).dropna()
    points = points[~points.index.duplicated()].sort_index()
    wanted = np.linspace(points.index[0], points.index[-1], N_POINTS)
    points = points.iloc[np.unique(points.index.get_indexer(wanted, method="nearest"))]
    lines = {}
    for cell in design.cells(terms, terms.slopes()[()]):
        at = (Quantity(parameter, (*cell, *point.items())) for point in points.to_dict("records"))
        lines[cell] = np.array(list(map(estimates.typical, at))).T
    return Curves(parameter, str(source), points.index.to_numpy(float), lines)
