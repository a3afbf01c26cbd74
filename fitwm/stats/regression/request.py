"""The options of `relate`, and what is refused among them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from fitwm.design.names import parameter_of
from fitwm.errors import InputError
from fitwm.stats.regression import point_links
from fitwm.stats.regression.people import Known, gather, refuse_redundant, refuse_unusable
from fitwm.stats.variants import Variant
from fitwm.tasks.trials import Trials

HIERARCHICAL = "hierarchical"
METHODS = (HIERARCHICAL, *point_links.METHODS)
FEWEST_SCORES, FEWEST_FOR_FACTOR = 3, 10


@dataclass(frozen=True)
class Request:
    """`others` are fits whose parameters stand in for scores. No `people` means everyone."""

    score: Sequence[str] = ()
    covariates: Sequence[str] = ()
    group: str | None = None
    composite: bool = False
    factor: bool = False
    contrast: Sequence[str] = ()
    parameter: Sequence[str] = ()
    method: Sequence[str] = ()
    others: Sequence[Variant] = ()
    people: Collection[str] | None = None

    @property
    def is_joint(self) -> bool:
        return bool(self.factor or self.others)

    @property
    def methods(self) -> Sequence[str]:
        return [HIERARCHICAL] if self.is_joint else self.method or METHODS

    def wants(self, name: str) -> bool:
        names = {name, name.partition("[")[0], parameter_of(name)}
        return not self.parameter or not names.isdisjoint([*self.parameter, *self.contrast])

    def check(self) -> None:
        problems = [
            f"There is no method {name!r}. Choose from: {', '.join(METHODS)}."
            for name in self.method
            if name not in METHODS
        ]
        if len(set(self.contrast)) not in (0, 2):
            problems.append("--contrast takes two names, as in --contrast n_particles,lapse.")
        if self.composite + self.factor + bool(self.others) > 1:
            problems.append("Choose one of --composite, --factor and a result folder as --wmc.")
        if self.is_joint and set(self.method) - {HIERARCHICAL}:
            problems.append(
                "Only the hierarchical method carries a score's uncertainty. Drop --method."
            )
        if problems:
            raise InputError(*problems)

    def known(self, trials: Trials, scores: pd.DataFrame | None) -> Known:
        """For a composite, that is the one score. For a factor, the scores are standardised."""
        known = self._gathered(trials, scores)
        values = known.scores
        if not (values.shape[1] or self.group or self.others):
            raise InputError(
                "There is nothing to relate the fits to. Give --wmc FILE or --group COL."
            )
        if not (self.factor or (self.composite and values.shape[1])):
            return known
        for _, own in values.items():
            refuse_unusable(own)
        standard = (values - values.mean()) / values.std()
        if self.composite:
            return replace(known, scores=standard.mean(axis=1, skipna=False).to_frame("composite"))
        n_people = values.notna().any(axis=1).sum()
        if values.shape[1] < FEWEST_SCORES or n_people < FEWEST_FOR_FACTOR:
            raise InputError(
                f"A factor needs {FEWEST_SCORES} scores and {FEWEST_FOR_FACTOR} people, and there "
                f"are {values.shape[1]} and {n_people}. Use --composite."
            )
        refuse_redundant(values)
        return replace(known, scores=standard)

    def refuse_bad_columns(self, trials: Trials, scores: pd.DataFrame | None) -> None:
        """Those that the user named. Of a score that is merely in the file, a note says as much."""
        known = self._gathered(trials, scores)
        named = known.scores if self.score else known.scores[[]]
        for _, values in named.join(known.covariates).items():
            refuse_unusable(values)
        for columns in (known.adjusted_for, *(known.adjusted_for.join(named[n]) for n in named)):
            refuse_redundant(columns)

    def _gathered(self, trials: Trials, scores: pd.DataFrame | None) -> Known:
        return gather(
            trials,
            scores,
            score=() if self.others else self.score or None,
            covariates=self.covariates,
            groups=[self.group] if self.group else [],
            people=self.people,
        )
