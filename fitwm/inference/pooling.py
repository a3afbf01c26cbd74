"""One person's part in the population stage: more draws where needed, and their share of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitwm.design.specification import Specification
from fitwm.inference.gaussian import Gaussian
from fitwm.inference.hierarchy import Hierarchy, summary_of
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.population import merged
from fitwm.inference.posterior import Pool, fill, pool_round
from fitwm.inference.smoothing import Smoothed, smooth
from fitwm.models.contract import Floats

N_KEPT = 200  # draws of each person, for predictions and strategies


class ToppedUp(NamedTuple):
    pools: list[Pool]
    blocks: list[Smoothed]


class Pooled(NamedTuple):
    """What is known of one person once the others are taken into account, if they are.

    draws      On the parameters' scales, with the blocks' columns side by side.
    estimates  Each column's estimate, interval and effective draws.
    variance   Of the log evidence, from Monte Carlo error.
    priors     For each block, what was known before this person's responses.
    """

    blocks: list[Smoothed]
    draws: Floats
    estimates: dict[str, list[float]]
    log_evidence: float
    variance: float
    priors: list[Gaussian]


def top_up(
    spec: Specification,
    table: pd.DataFrame,
    pools: Sequence[Pool],
    references: Sequence[Gaussian],
) -> ToppedUp:
    blocks = [block for _, block in Likelihood(spec, table).blocks]
    filled, smoothed = [], []
    for block, pool, reference in zip(blocks, pools, references, strict=True):
        filled.append(pool := fill(pool, block, reference, stream=Stream.POPULATION))
        smoothed.append(smooth(pool, block, reference))
    return ToppedUp(filled, smoothed)


def drawn_afresh(
    spec: Specification,
    table: pd.DataFrame,
    blocks: Sequence[Smoothed],
    references: Sequence[Gaussian],
) -> list[Smoothed]:
    """New pools, for priors that the old ones do not cover."""
    parts, found = Likelihood(spec, table).blocks, []
    for (_, block), old, reference in zip(parts, blocks, references, strict=True):
        start = old.draw(reference, block.rng(Stream.POPULATION), 256)
        pool = fill(pool_round(block, start, reference, Stream.POPULATION), block, reference)
        found.append(smooth(pool, block, reference))
    return found


def alone(blocks: list[Smoothed], own: dict[str, list[float]], rng: np.random.Generator) -> Pooled:
    """Under the declared priors, as the first stage left them."""
    priors = [block.reference for block in blocks]
    draws = [block.draw(block.reference, rng, N_KEPT) for block in blocks]
    return Pooled(
        blocks,
        np.hstack([np.empty((N_KEPT, 0)), *draws]),
        own,
        sum(block.log_evidence for block in blocks),
        sum(block.variance for block in blocks),
        priors,
    )


def together(hierarchy: Hierarchy) -> list[Pooled]:
    people, evidence, found = merged(hierarchy.draws.people), hierarchy.evidence, []
    kept = np.linspace(0, len(people) - 1, N_KEPT).astype(int)
    for number, member in enumerate(hierarchy.members):
        places = hierarchy.places(member, member.columns)
        sizes = [block.ess for block in member.blocks for _ in block.columns]
        estimates = {
            column: [*summary_of(hierarchy.layout.axes[k], people[:, number, k]), ess]
            for column, k, ess in zip(member.columns, places, sizes, strict=True)
        }
        found.append(
            Pooled(
                member.blocks,
                people[kept, number][:, places],
                estimates,
                *hierarchy.evidence_of(number),
                hierarchy.for_blocks(member, evidence.without[number]),
            )
        )
    return found


def estimates_drawn(pooled: Pooled, likelihood: Likelihood, n: int) -> list[dict[str, Any]]:
    columns = [column for block in pooled.blocks for column in block.columns]
    x = pooled.draws[np.linspace(0, N_KEPT - 1, n).astype(int)]
    return likelihood.estimates_at(x[:, [columns.index(column) for column in likelihood.columns]])
