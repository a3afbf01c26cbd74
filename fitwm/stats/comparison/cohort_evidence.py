"""Each person's part in a model's evidence, for the people and trials that are being compared."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.specification import Specification
from fitwm.inference.held_out import score_held_out
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.pooling import Pooled
from fitwm.running.runner import Runner
from fitwm.running.workers import Failure
from fitwm.stats.variants import Variant

Name = tuple[str, tuple[Any, ...]]


def whole_evidence(variant: Variant, people: Collection[str]) -> pd.DataFrame:
    """By participant. If others were fitted too, the population is integrated without them."""
    parts = {n: (p.log_evidence, p.variance) for n, p in variant.pooled.items() if n[0] in people}
    if len(parts) < len(variant.pooled) and not variant.lacks_population:
        for hierarchy in variant.hierarchies(
            [m for m in variant.members if m.participant in people]
        ):
            parts |= {m[:2]: hierarchy.evidence_of(k) for k, m in enumerate(hierarchy.members)}
    return _by_person(parts)


def evidence_of_rows(variant: Variant, wanted: pd.DataFrame, runner: Runner) -> pd.DataFrame:
    """The posterior predictive of these trials, given the person's others and the other people."""
    spec, rows, tasks, names = variant.respecified(), wanted.groupby("participant")["row"], [], []
    for name, table in variant.tables().items():
        if (
            name[0] in rows.groups
            and (held := table["row"].isin(rows.get_group(name[0])).to_numpy()).any()
        ):
            tasks.append((spec, table, held, variant.pooled[name]))
            names.append(name)
    scores = runner.each(f"{variant.label}: predicted", _predict_rows, tasks)
    return _by_person(
        {
            n: (np.nan, np.nan) if isinstance(s, Failure) else s
            for n, s in zip(names, scores, strict=True)
        }
    )


def _predict_rows(
    spec: Specification, table: pd.DataFrame, held: np.ndarray, pooled: Pooled
) -> tuple[float, float]:
    score = score_held_out(Likelihood(spec, table), [held], pooled.blocks, pooled.priors)
    return float(np.nansum(score.log_p)), score.se**2


def _by_person(parts: dict[Name, tuple[float, float]]) -> pd.DataFrame:
    table = pd.DataFrame(
        list(parts.values()), [name for name, _ in parts], ["log_evidence", "variance"]
    )
    table = table.groupby(level=0).sum(skipna=False)
    return table.assign(log_evidence_se=np.sqrt(table.pop("variance")))
