"""Simulated cohorts, fitted as separate populations, for `recover`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.design import lay_out
from fitwm.design.layout import Layout
from fitwm.design.names import Quantity
from fitwm.design.specification import Specification
from fitwm.design.units import Unit, split_into_units
from fitwm.inference.posterior import Posterior
from fitwm.inference.sampler.state import Draws
from fitwm.models.contract import ExactModel
from fitwm.running.cohort import CohortFit, fit_cohorts, has_failed
from fitwm.running.runner import Runner
from fitwm.simulation.cohorts import TRUE, simulate_cohort, stream
from fitwm.simulation.effects import Difference
from fitwm.simulation.information import inform
from fitwm.simulation.people import Fitted, People
from fitwm.stats.checks import calibration
from fitwm.stats.checks.power import Error, Test, difference_test, link_test, power_rows
from fitwm.stats.checks.recovery import BY
from fitwm.tasks.trials import Trials

POWER_PEOPLE = 100


def joined(template: Trials, tables: Sequence[pd.DataFrame]) -> Trials:
    table = pd.concat(tables, ignore_index=True)
    return replace(template, table=table.assign(row=np.arange(1, len(table) + 1)))


def cohort_posterior(cohort: CohortFit, trials: Trials, by: Sequence[str]) -> Posterior | None:
    if not (cohort.arrays and cohort.spec):
        return None
    keys = {unit.key for unit in cohort.units if not has_failed(cohort.fits[unit.digest])}
    layout = Layout([lay_out(cohort.spec, trials, by, keys)])
    return Posterior(layout, Draws(*(cohort.arrays[name] for name in Draws._fields)))


def power_of(
    people: People,
    posterior: Posterior,
    runner: Runner,
    parameter: str | None,
    links: Sequence[float],
    difference: Difference | None,
    sizes: Sequence[int],
) -> Iterator[dict[str, Any]]:
    """For a link with `parameter`, or else with the first that differs; and for the difference."""

    layout = posterior.layout

    def rows(test: Test, quantities: Sequence[Quantity], /, **cells: Any) -> list[dict[str, Any]]:
        error, cells["n_simulated"] = Error.of(informed(), layout, quantities), n
        return [cells | row for row in power_rows(test, error, sizes)]

    [design], model, capacity = layout.designs, people.spec.model, people.spec.capacity
    is_quick = isinstance(model, ExactModel) and not model.is_costly
    n = max(len(layout.people), POWER_PEOPLE if is_quick else 0)
    informed = cache(lambda: inform(people, layout, n, runner.workers.map))
    every = [quantity for quantity, _ in posterior.quantities(design)]
    for one in sorted(every, key=lambda one: not capacity or one.parameter != capacity.name):
        if parameter in (None, one.parameter, one.name(BY)) and (spread := people.spread(one)):
            for link in links:
                test = link_test(link, spread)
                yield from rows(test, [one], parameter=one.name(BY), test="link", link=link)
            break
    if difference and difference.parameter in design.population:
        quantities, size = difference.quantities, difference.size
        if difference.factor:
            kind, test = "conditions", difference_test(size, difference.sd, 1)
        else:
            kind, test = "groups", difference_test(size, people.spread(quantities[0]), 2)
        yield from rows(test, quantities, parameter=difference.name, test=kind, effect=size)


def calibration_ranks(
    spec: Specification,
    template: Trials,
    by: Sequence[str],
    criterion: int | None,
    n_cohorts: int,
    runner: Runner,
) -> list[list[Any]]:
    """Each cohort's population is drawn from the prior that it is then fitted with."""
    design = lay_out(spec, template, by, {unit.key for unit in split_into_units(template, by)})
    layout, truths, tables = Layout([design]), [], []
    for number in range(n_cohorts):
        rng = stream(spec.seed, "calibration", spec.label, number)
        truths.append(calibration.population_from_prior(layout, rng))
        people = Fitted(replace(spec, seed=int(rng.integers(2**62))), design, truths[-1])
        table = simulate_cohort(people, template, criterion).table
        tables.append(table.assign(participant=f"{number}:" + table["participant"]))
    trials, rows = joined(template, tables), list[list[Any]]()
    parts = grouped(split_into_units(trials, by), lambda unit: unit.participant.partition(":")[0])
    cohorts = [CohortFit.of(spec, units) for units in parts.values()]
    fit_cohorts(cohorts, trials, by, runner)
    for number, (cohort, truth, table) in enumerate(zip(cohorts, truths, tables, strict=True)):
        if fitted := cohort_posterior(cohort, trials, by):
            first = table[table["participant"] == fitted.layout.people.index[0]].iloc[0]
            true = {str(name).removeprefix(TRUE): value for name, value in first.items()}
            found = calibration.ranks(truth, true, fitted, stream(spec.seed, "ranks", number))
            rows += [[spec.label, number + 1, *one, not cohort.problems] for one in found]
        else:
            reason = " ".join(cohort.problems) or "No one could be fitted."
            runner.progress.say(f"Calibration cohort {number + 1} is left out. {reason}")
    return rows


def grouped(units: Sequence[Unit], key: Callable[[Unit], Any]) -> Mapping[Any, list[Unit]]:
    parts: dict[Any, list[Unit]] = {}
    for unit in units:
        parts.setdefault(key(unit), []).append(unit)
    return parts
