"""What each person was doing on each trial, given all of their responses."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from fitwm.design.specification import Specification
from fitwm.errors import InputError
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.pooling import Pooled, estimates_drawn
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
        spec, reading = variant.respecified(), variant.results.data.reading
        own = {name: table for name, table in variant.tables().items() if name[0] in people}
        tasks = [(spec, table, variant.pooled[name], reading) for name, table in own.items()]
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


def _follow(
    spec: Specification, table: pd.DataFrame, pooled: Pooled, reading: Reading
) -> pd.DataFrame:
    likelihood = Likelihood(spec, table)
    rng, positions = likelihood.rng(Stream.STRATEGIES), np.arange(len(table))
    draws = estimates_drawn(pooled, likelihood, int(np.ceil(N_DRAWS * spec.effort)))
    parts = []
    for pieces in zip(*map(likelihood.pieces, draws), strict=True):
        rows, data, _ = pieces[0]
        found = spec.model.strategies(data, [values for *_, values in pieces], rng, reading)
        parts.append(found.set_axis(positions[rows]))
    known = table[["participant", "row", *filter(None, [spec.task.sequence])]]
    place = pd.Series(likelihood.stretches).groupby(likelihood.stretches).cumcount() + 1
    return known.assign(position=place).join(pd.concat(parts))
