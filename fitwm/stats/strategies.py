"""What each person was doing on each trial, given all of their responses."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from fitwm.design.coded import Coded
from fitwm.errors import InputError
from fitwm.inference.importance import PersonPosterior
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.running.runner import Runner
from fitwm.running.workers import Failure
from fitwm.stats.variants import Variant
from fitwm.tasks.trials import Reading

N_DRAWS = 32


def infer_strategies(
    variants: Sequence[Variant], people: Collection[str], runner: Runner
) -> pd.DataFrame:
    parts = []
    for variant in variants:
        design, reading = variant.design, variant.results.data.reading
        units = sorted(
            (u for u in design.units if u.participant in people), key=lambda u: u.rows[0]
        )
        tasks = [(design.coded(unit), variant.people[unit.key], reading) for unit in units]
        for found in runner.each(f"{variant.label}: followed", _follow, tasks, share=0.1):
            if isinstance(found, Failure):
                raise InputError(
                    f"The strategies of {variant.label} could not be found: {found.reason}."
                )
            parts.append(found.assign(model=variant.model, label=variant.label))
    table = pd.concat(parts, ignore_index=True)
    uses = [column for column in table if column.startswith("uses_")]
    first = [
        "participant",
        "model",
        "label",
        "row",
        *table.columns.intersection(["problem", "position"]),
    ]
    return table.reindex(columns=[*first, *uses, "rule", "p_rule"])


def _follow(coded: Coded, person: PersonPosterior, reading: Reading) -> pd.DataFrame:
    likelihood, spec, n = Likelihood(coded), coded.spec, int(np.ceil(N_DRAWS * coded.spec.effort))
    rng, naturals, parts = (
        likelihood.rng(Stream.STRATEGIES),
        likelihood.naturals(person.of(coded, n)),
        [],
    )
    for piece in likelihood.pieces:
        draws = [likelihood.values(piece, naturals, draw) for draw in range(n)]
        found = spec.model.strategies(piece.data, draws, rng, reading)
        parts.append(found.iloc[piece.take].set_axis(piece.rows))
    known = coded.table[["participant", "row", *filter(None, [spec.task.sequence])]]
    place = known.groupby(spec.task.sequence or "participant").cumcount() + 1
    return known.assign(position=place).join(pd.concat(parts))[coded.is_own]
