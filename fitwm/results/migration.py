"""Results in an earlier format, as the current one has them. Nothing else knows of those formats.

Format 1 had maxima only. Format 2 added people's draws and the population's table.
"""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from fitwm.results.results import FORMAT_VERSION, Results

# Earlier versions of models that are a later version with these settings.
_NOW: dict[tuple[str, Any], tuple[int, dict[str, Any]]] = {
    ("fixed_capacity", 1): (2, {"guessing": "uninformed"}),
    ("svgp", 1): (2, {}),
    ("svgp_joint", 1): (2, {}),
    ("tcc", 1): (2, {"noise_width": 0.0}),
    ("variable_precision", 2): (3, {"items": "all"}),
}


def migrated(results: Results) -> Results:
    if results.run["format_version"] == FORMAT_VERSION:
        return results
    models = {label: _described(model) for label, model in results.run["models"].items()}
    results = replace(
        results, run={**results.run, "models": models, "problems": {}, "guessers": {}}
    )
    if results.population is not None:
        results = replace(results, population=results.population.assign(note=""))
    if (old := results.posteriors) is None:
        return results
    blocks = [[block[0] for block in json.loads(text)] for text in old["blocks"]]
    columns = [json.dumps([name for block in own for name in block]) for own in blocks]
    priors = pd.Series(map(_prior, blocks, old["normals"], strict=False), old.index, object)
    new = old.drop(columns=["blocks", "centres", "normals"]).assign(columns=columns, prior=priors)
    return replace(results, posteriors=new)


def _described(model: dict[str, Any]) -> dict[str, Any]:
    factors = model.get("factors") or {name: [column] for name, column in model["vary"].items()}
    columns = list(dict.fromkeys(column for own in factors.values() for column in own))
    usual = {"own_code": False, "population": "none", "formulas": {}}
    model = {**usual, **model, "factors": factors, "columns": columns}
    if not model["own_code"] and (same := _NOW.get((model["model"], model.get("version")))):
        model |= {"version": same[0], "fixed": model["fixed"] | same[1]}
    return model


def _prior(blocks: list[list[str]], normals: np.ndarray) -> np.ndarray:
    """Each block had five flat arrays, of which the last two were its prior."""
    means, covariances, end = [], [], 0
    for n in map(len, blocks):
        end += 3 * n * n + 2 * n
        means.append(normals[end - n * n - n : end - n * n])
        covariances.append(normals[end - n * n : end].reshape(n, n))
    return np.concatenate([np.empty(0), *means, block_diag(*covariances).ravel()])
