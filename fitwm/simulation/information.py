"""How much a design's trials say about simulated people: their Fisher information."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from fitwm.design.coded import Coded
from fitwm.design.layout import Layout
from fitwm.design.units import Unit
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.population import in_turn
from fitwm.models.contract import Floats
from fitwm.simulation.cohorts import stream
from fitwm.simulation.people import People, Person

STEP = 0.5  # to either side, in SDs between people; a slope at a point would miss kinks and rungs
LEAST_STEP, FARTHEST = 0.05, 4.0  # in SDs of the prior
ENOUGH_TRIALS, MOST_REPEATS = 1000, 8  # a short task is answered several times, to steady its sum


class Informed(NamedTuple):
    """Each person's true `coefficients`, and the `information` of their trials about those."""

    coefficients: Floats
    information: Floats


def inform(
    people: People, layout: Layout, n: int, map_tasks: Callable[..., list[Any]] = in_turn
) -> Informed:
    """n new people, who take the trials of the layout's people in turn."""
    [design], size, seed = layout.designs, layout.n_own + layout.n_shared, people.spec.seed
    by_name: dict[str, list[Unit]] = {}
    for unit in design.units:
        by_name.setdefault(unit.participant, []).append(unit)
    matrices = {
        name: layout.to_columns(design, units)[:, k * size : (k + 1) * size].toarray()
        for k, name in enumerate(layout.people.index)
        for units in [by_name[name]]
    }
    names = np.resize(list(matrices), n)

    def drawn(seed: int) -> tuple[list[list[Floats]], Floats]:
        """Each person's columns by unit, and their coefficients."""
        places, coefficients = [], []
        for number, name in enumerate(names):
            table = design.trials.table.iloc[by_name[name][0].person].reset_index(drop=True)
            person = people.person(table, stream(seed, "informed", number))
            places.append([_columns(design.coded(unit), unit, person) for unit in by_name[name]])
            coefficients.append(np.linalg.lstsq(matrices[name], np.concatenate(places[-1]))[0])
        return places, np.array(coefficients)

    # Steps that changed with the seed would add a scatter that no standard error sees.
    (places, true), (_, usual) = drawn(seed), drawn(0)
    tasks: list[Any] = []
    for number, (name, own) in enumerate(zip(names, places, strict=True)):
        sd = np.split((matrices[name] @ usual.T).std(axis=1), np.cumsum(list(map(len, own)))[:-1])
        tasks += zip(map(design.coded, by_name[name]), own, sd, [number] * len(own), strict=True)
    found = iter(map_tasks(information, tasks))
    each = (
        matrices[name].T @ block_diag(*(next(found) for _ in by_name[name])) @ matrices[name]
        for name in names
    )
    return Informed(true, np.array(list(each)))


def _columns(coded: Coded, unit: Unit, person: Person) -> Floats:
    """Those that give the person's values on the unit's trials."""
    size, weights, wanted = len(coded.columns), [], []
    for coding in coded.codings:
        name, axis = coding.parameter.name, coded.spec.axes[coding.parameter.name]
        place = person.places.get(name, axis.place(person.values[name]))
        place = np.broadcast_to(place, len(unit.person))[unit.rows - unit.person[0]]
        rows, first = np.unique(coding.of_trial[coded.is_own], return_index=True)
        weights.append(coding.predictor(np.eye(size))[rows])
        wanted.append(place[first].clip(*axis.mean + FARTHEST * axis.sd * np.array([-1, 1])))
    return np.linalg.lstsq(np.vstack(weights), np.concatenate(wanted))[0]


def information(coded: Coded, x: Floats, sd: Sequence[float], number: int) -> Floats:
    """About the columns, at x, from each trial's slopes on responses that are simulated there.

    A simulated likelihood is run twice, which keeps its noise out of the slopes' product.
    """
    spec, size, (low, high) = coded.spec, len(x), np.tile(x, (2, len(x), 1))
    for k, axis in enumerate(coded.axes):
        step = max(STEP * sd[k], LEAST_STEP * axis.sd)
        low[k, k], high[k, k] = x[k] - step, x[k] + step
        if axis.ladder:
            values = axis.value([low[k, k], x[k], high[k, k]])
            below, own, above = np.searchsorted(axis.ladder, values)
            rungs = min(below, own - 1), max(above, own + 1)
            low[k, k], high[k, k] = np.log(np.take(axis.ladder, rungs, mode="clip"))
    rng, ends, products = stream(spec.seed, "information", number), np.r_[low, high], []
    n_repeats = min(max(ENOUGH_TRIALS // int(coded.scored.sum()), 1), MOST_REPEATS)
    for drawn in Likelihood(coded).draw(spec.model.simulate, np.tile(x, (n_repeats, 1)), rng):
        answers = {spec.task.outcome: coded.table[spec.task.outcome].mask(coded.scored, drawn)}
        likelihood = Likelihood(replace(coded, table=coded.table.assign(**answers)))
        if likelihood.is_exact:
            log_p = likelihood.log_p(ends)[:, None]
        else:
            log_p = likelihood.runs(ends, rng, spec.effort, 2)
        # The change in probability over its mean, which a rare response cannot blow up.
        with np.errstate(invalid="ignore"):
            rise = np.nan_to_num(2 * np.tanh((log_p[size:] - log_p[:size]) / 2))
        slopes = rise / np.diag(high - low)[:, None, None]
        products.append(slopes[:, 0] @ slopes[:, -1].T)
    values, vectors = np.linalg.eigh((mean := np.mean(products, axis=0)) / 2 + mean.T / 2)
    return vectors * values.clip(0) @ vectors.T
