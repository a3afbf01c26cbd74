"""Each person's posterior as a row of a table, and back."""

import json
from typing import Any

import numpy as np

from fitwm.inference.gaussian import Gaussian
from fitwm.inference.pooling import N_KEPT, Pooled
from fitwm.inference.smoothing import N_KERNELS, Smoothed

POSTERIOR_COLUMNS = ("log_evidence", "log_evidence_se", "blocks", "centres", "draws", "normals")


def posterior_row(pooled: Pooled) -> tuple[Any, ...]:
    """`blocks` is JSON. The last three are flat arrays, with one block after another."""
    blocks = [[b.columns, b.log_evidence, b.variance, b.ess] for b in pooled.blocks]
    normals = [
        part
        for block, prior in zip(pooled.blocks, pooled.priors, strict=True)
        for part in (block.kernel, *block.reference, *prior)
    ]
    return (
        pooled.log_evidence,
        np.sqrt(pooled.variance),
        json.dumps(blocks),
        _flat([block.centres for block in pooled.blocks], np.float32),
        _flat([pooled.draws], np.float32),
        _flat(normals, float),
    )


def _flat(arrays: list[np.ndarray], dtype: Any) -> np.ndarray:
    return np.concatenate([np.empty(0), *(array.ravel() for array in arrays)]).astype(dtype)


def from_posterior_row(row: Any) -> Pooled:
    """Without the estimates, which parameters.csv holds."""
    blocks, priors, centres, normals = [], [], row.centres.astype(float), np.array(row.normals)
    for columns, *numbers in json.loads(row.blocks):
        n = len(columns)
        own, centres = np.split(centres, [N_KERNELS * n])
        *parts, normals = np.split(normals, np.cumsum([n * n, n, n * n, n, n * n]))
        kernel, reference, prior = (part.reshape(n, n) for part in parts[::2])
        blocks.append(
            Smoothed(columns, own.reshape(-1, n), kernel, Gaussian(parts[1], reference), *numbers)
        )
        priors.append(Gaussian(parts[3], prior))
    draws = row.draws.astype(float).reshape(N_KEPT, len(row.draws) // N_KEPT)
    return Pooled(blocks, draws, {}, row.log_evidence, row.log_evidence_se**2, priors)
