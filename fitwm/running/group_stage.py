"""The population stage: everyone's pools are topped up where the population needs them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fitwm.design.specification import Specification
from fitwm.inference.hierarchy import Hierarchy, Member, strata
from fitwm.inference.person import PersonFit
from fitwm.inference.pooling import Pooled, ToppedUp, together, top_up
from fitwm.running.runner import Runner
from fitwm.running.store import digest
from fitwm.running.units import Unit
from fitwm.running.workers import Failure

MOST_ROUNDS = 4
SETTLED = 0.15  # a round that adds less than this share of draws is the last

Rows = list[dict[str, Any]]


def pool_units(
    spec: Specification,
    key: str,
    fits: Sequence[tuple[Unit, PersonFit]],
    fewest: int,
    runner: Runner,
) -> tuple[dict[str, Pooled], Rows]:
    """By unit digest, for those strata that have at least `fewest` people with free parameters."""
    fits = sorted(
        (fit for fit in fits if fit[1].pools), key=lambda fit: (fit[0].level, fit[0].participant)
    )
    pooled: dict[str, Pooled] = {}
    rows: Rows = []
    for stratum in strata([unit.level for unit, _ in fits], spec.shared):
        if len(stratum) >= fewest:
            own = [fits[index] for index in stratum]
            name = digest(key, "population", [unit.digest for unit, _ in own])
            people, its_rows = runner.store.get(name) or _pool_stratum(spec, name, own, runner)
            pooled |= {unit.digest: one for (unit, _), one in zip(own, people, strict=True)}
            rows += its_rows
    return pooled, rows


def _pool_stratum(
    spec: Specification, name: str, fits: Sequence[tuple[Unit, PersonFit]], runner: Runner
) -> tuple[list[Pooled], Rows]:
    units, passing = [unit for unit, _ in fits], list[str]()
    people = [ToppedUp(fit.pools, fit.blocks) for _, fit in fits]

    def arranged() -> Hierarchy:
        named = zip(units, people, strict=True)
        return Hierarchy(
            [Member(u.participant, u.level, p.blocks) for u, p in named], spec.describe()
        )

    def n_draws() -> int:
        return int(np.sum([len(pool.x) for person in people for pool in person.pools]))

    for number in range(MOST_ROUNDS):
        hierarchy, before = arranged(), n_draws()
        reference = hierarchy.reference()
        tasks = {
            digest(name, number, unit.digest): (
                spec,
                unit.table,
                person.pools,
                hierarchy.for_blocks(member, reference),
            )
            for unit, person, member in zip(units, people, hierarchy.members, strict=True)
        }
        done = runner.each(f"{spec.label}: pooling", top_up, tasks, 0.4 / (1 + number) ** 2)
        people = [
            old if isinstance(new, Failure) else new for old, new in zip(people, done, strict=True)
        ]
        passing += tasks
        if number and n_draws() < (1 + SETTLED) * before:
            break
    hierarchy = arranged()
    found = together(hierarchy), hierarchy.population_rows()
    runner.store.put(name, found)
    runner.store.discard(passing)
    return found
