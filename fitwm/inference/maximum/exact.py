"""The best place at each rung, where the likelihood has a formula."""

from collections.abc import Iterable

import numpy as np

from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.maximum.smooth_search import SmoothSearch
from fitwm.inference.maximum.space import WEIGHTLESS, Space, Top, at_rungs, capacities, cases_to_try
from fitwm.models.contract import ExactModel, Floats


def exact_peaks(likelihood: Likelihood, start: Floats | None = None) -> list[list[Top]]:
    """For each rung, the peaks that carry weight, the highest first.

    They are climbed from several starts or, given a `start` and one region, from that alone.
    """
    model, table, is_capacity = (
        likelihood.model,
        likelihood.coded.table,
        capacities(likelihood.columns),
    )
    assert isinstance(model, ExactModel)
    space, found = Space(likelihood.columns, ~is_capacity), []
    boxes = space.boxes(model.regions(table))
    point = _first_guess(likelihood, space) if start is None else space.points(start)
    for case in cases_to_try(likelihood.columns):
        rest = np.zeros(len(is_capacity))
        rest[is_capacity] = case
        search = SmoothSearch(likelihood, space, rest)
        if point is None or len(boxes) > 1:
            peaks = search.peaks(boxes, model.starts_for(table), likelihood.rng(Stream.STARTS))
        else:
            peaks = [search.climb(point, space.cube)]
        found.append([search.top(p) for p in peaks if p.log_lik >= peaks[0].log_lik - WEIGHTLESS])
    return found


def _first_guess(likelihood: Likelihood, space: Space) -> Floats | None:
    """The model's own start, unless the user has changed what is fitted."""
    model, spec = likelihood.model, likelihood.spec
    assert isinstance(model, ExactModel)
    if spec.parameters != model.parameters or spec.formulas or likelihood.pinned:
        return None
    if len(likelihood.pieces) > 1 or not (guess := model.first_guess(likelihood.pieces[0].data)):
        return None
    values = np.array([*(column.parameter.default for column in likelihood.columns), 0], float)
    for coding in likelihood.coded.codings:
        if coding.cells is not None and coding.parameter.name in guess:
            values[coding.cells[coding.of_trial]] = guess[coding.parameter.name]
    return space.of_natural(values[space.moving])


def climbed_from(likelihood: Likelihood, draws: Iterable[Floats], tops: list[Top]) -> list[Top]:
    """The posterior's draws may lie on a higher hill than the starts did."""
    is_capacity = capacities(likelihood.columns)
    space, found = (
        Space(likelihood.columns, ~is_capacity),
        {top.x[is_capacity].tobytes(): top for top in tops},
    )
    for draw in draws:
        search = SmoothSearch(likelihood, space, x := at_rungs(likelihood.columns, draw))
        top, known = (
            search.top(search.climb(space.points(x), space.cube)),
            found.get(key := x[is_capacity].tobytes()),
        )
        if known is None or top.log_lik > known.log_lik + search.precision.tolerance:
            found[key] = top
    return list(found.values())


def between_rungs(likelihood: Likelihood, top: Top) -> Top:
    """For a capacity that need not be whole: the top near this rung."""
    search = SmoothSearch(likelihood, space := Space(likelihood.columns), top.x)
    return search.top(search.climb(space.points(top.x), space.cube))
