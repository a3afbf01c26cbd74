"""People's posteriors and populations' arrays as rows of tables, and back."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fitwm.inference.gaussian import Gaussian
from fitwm.inference.importance import N_KEPT, PersonPosterior

POSTERIOR_COLUMNS = ("log_evidence", "log_evidence_se", "columns", "draws", "prior")
SAMPLE_COLUMNS = ("label", "name", "type", "shape", "bytes")


def to_row(person: PersonPosterior) -> tuple[Any, ...]:
    """`columns` is JSON. `draws` is flat, and so is `prior`: a mean, and then a covariance."""
    prior = np.vstack(person.prior).ravel() if person.prior else np.empty(0)
    draws = person.draws.astype(np.float32).ravel()
    return person.log_evidence, np.sqrt(person.variance), json.dumps(person.columns), draws, prior


def from_row(row: Any) -> PersonPosterior:
    columns, prior = json.loads(row.columns), None
    if len(row.prior):
        mean, *covariance = np.reshape(row.prior, (-1, len(columns)))
        prior = Gaussian(mean, np.array(covariance))
    draws = row.draws.astype(float).reshape(N_KEPT, len(columns))
    return PersonPosterior(columns, draws, row.log_evidence, row.log_evidence_se**2, prior)


def to_samples(label: str, arrays: Mapping[str, np.ndarray]) -> list[tuple[Any, ...]]:
    return [
        (label, name, a.dtype.str, json.dumps(a.shape), a.tobytes()) for name, a in arrays.items()
    ]


def from_samples(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    return {
        name: np.frombuffer(content, kind).reshape(json.loads(shape)).copy()
        for _, name, kind, shape, content in rows[list(SAMPLE_COLUMNS)].itertuples(index=False)
    }
