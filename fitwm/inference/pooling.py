"""One person's part in the population stage: more draws where it needs them, and their share of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fitwm.inference.gaussian import Gaussian
from fitwm.inference.hierarchy import Hierarchy, summary_of
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.population import merged
from fitwm.inference.posterior import Pool, fill, pool_round, shared_variance
from fitwm.inference.smoothing import Smoothed, smooth
from fitwm.inference.specification import Specification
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
    usual: Sequence[Gaussian],
    references: Sequence[Gaussian],
) -> ToppedUp:
    """Enough draws under both of `Hierarchy.targets`."""
    blocks = [block for _, block in Likelihood(spec, table).blocks]
    filled, smoothed = [], []
    for block, pool, narrow, wide in zip(blocks, pools, usual, references, strict=True):
        filled.append(pool := fill(fill(pool, block, narrow), block, wide))
        smoothed.append(smooth(pool, wide, shared_variance(pool, block, wide)))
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
        found.append(smooth(pool, reference, shared_variance(pool, block, reference)))
    return found


def alone(
    blocks: list[Smoothed], own: dict[str, list[float]], rng: np.random.Generator
) -> Pooled:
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


def together(hierarchy: Hierarchy, pools: Sequence[Sequence[Pool]]) -> list[Pooled]:
    draws, evidence, found = hierarchy.draws, hierarchy.evidence, []
    people, usual = merged(draws.people), hierarchy.widened(draws)[0]
    kept = np.linspace(0, len(people) - 1, N_KEPT).astype(int)
    for number, (member, own) in enumerate(zip(hierarchy.members, pools, strict=True)):
        estimates = {}
        for pool in own:
            places = hierarchy.places(member, pool.columns)
            ess = pool.ess(usual.marginal(places))
            for column, k in zip(pool.columns, places, strict=True):
                estimates[column] = [*summary_of(hierarchy.layout.axes[k], people[:, number, k]), ess]
        found.append(
            Pooled(
                member.blocks,
                people[kept, number][:, hierarchy.places(member, member.columns)],
                estimates,
                float(evidence.people[number]),
                sum(block.variance for block in member.blocks) + evidence.variance / len(pools),
                hierarchy.for_blocks(member, evidence.without[number]),
            )
        )
    return found
