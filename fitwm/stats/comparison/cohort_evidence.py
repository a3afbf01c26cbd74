"""Each person's part in a model's evidence, for the people and trials that are being compared."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from fitwm.design.coded import Coded
from fitwm.errors import InputError
from fitwm.inference.evidence.bridge import evidence_of
from fitwm.inference.evidence.held_out import score_held_out
from fitwm.inference.importance import PersonPosterior
from fitwm.running.runner import Runner
from fitwm.running.workers import Failure
from fitwm.stats.variants import Variant, sampled_again


def whole_evidence(variant: Variant, people: Collection[str]) -> pd.DataFrame:
    """By participant. If others were fitted too, the population is sampled again without them."""
    assert variant.results.posteriors is not None
    own = variant.results.posteriors[variant.results.posteriors["label"] == variant.key]
    chosen = own[own["participant"].isin(people)]
    if len(chosen) == len(own) or variant.lacks_population or chosen.empty:
        return _by_person(
            chosen["participant"], chosen["log_evidence"], chosen["log_evidence_se"] ** 2
        )
    sampled = sampled_again([(variant, variant.design.among(people))])
    return _by_person(sampled.posterior.layout.people.index, *evidence_of(sampled)[:2])


def evidence_of_rows(variant: Variant, wanted: pd.DataFrame, runner: Runner) -> pd.DataFrame:
    """The posterior predictive of these trials, given the person's others and the other people."""
    design, rows, tasks, names = variant.design, wanted.groupby("participant")["row"], [], []
    if any(terms.items for terms in design.terms.values()):
        raise InputError("Trials cannot be held out under crossed random effects.")
    for unit in (unit for unit in design.units if unit.participant in rows.groups):
        coded = design.coded(unit)
        if (
            held := coded.table["row"].isin(rows.get_group(unit.participant)).to_numpy()
            & coded.is_own
        ).any():
            tasks.append((coded, held, variant.people[unit.key]))
            names.append(unit.participant)
    scores = runner.each(f"{variant.label}: predicted", _predict_rows, tasks)
    found = np.reshape([(np.nan, np.nan) if isinstance(s, Failure) else s for s in scores], (-1, 2))
    return _by_person(names, *found.T)


def _predict_rows(coded: Coded, held: np.ndarray, person: PersonPosterior) -> tuple[float, float]:
    score = score_held_out(coded, person.of(coded), person.prior_of(coded), [held])
    return float(np.nansum(score.log_p)), score.se**2


def _by_person(
    names: Iterable[str], shares: Iterable[float], variances: Iterable[float]
) -> pd.DataFrame:
    table = pd.DataFrame({"log_evidence": list(shares), "variance": list(variances)}, list(names))
    table = table.groupby(level=0).sum(skipna=False)
    return table.assign(log_evidence_se=np.sqrt(table.pop("variance")))
