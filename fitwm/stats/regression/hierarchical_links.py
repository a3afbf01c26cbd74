"""Links with scores and groups, as terms that are added to the fit's own design."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.design import Design
from fitwm.inference.posterior import spread_of
from fitwm.models.contract import Floats
from fitwm.stats.regression.bayes_factors import tail_probability
from fitwm.stats.regression.estimates import Estimates, note
from fitwm.stats.regression.outcomes import ALIKE, Outcome
from fitwm.stats.regression.people import posterior_of
from fitwm.stats.regression.questions import Question
from fitwm.stats.variants import Variant, sample_again
from fitwm.wording import counted

Cells = dict[str, Any]

FACTOR = "factor"
FEWEST_LINKED = 3
SLOPE, CORRELATION = ("slope", "ci_low", "ci_high"), ("r", "r_low", "r_high")


@dataclass(frozen=True)
class Link:
    """Its cells in the table, and the draws of its correlation if it has one."""

    cells: Cells
    r: Floats | None = None

    def less(self, other: Link, freedom: int, n: int) -> Link:
        """The difference between two correlations."""
        cells = {"n": n, "note": note(self.cells["note"], other.cells["note"])}
        if self.r is None or other.r is None:
            return Link(cells)
        gap = self.r - other.r
        cells |= zip(CORRELATION, spread_of(gap), strict=True)
        return Link(cells | {"p": tail_probability(gap, freedom)}, gap)


@dataclass(frozen=True, eq=False)
class Regression:
    """`indicators` are the standardised scores that measure `FACTOR`, if that is a predictor."""

    estimates: Estimates
    indicators: pd.DataFrame | None = None

    @classmethod
    def of(cls, variant: Variant, design: Design, indicators: pd.DataFrame | None) -> Regression:
        if indicators is None:
            return cls(Estimates(design, posterior_of(variant, design)))
        return cls(Estimates(design, sample_again([(variant, design)], indicators)), indicators)

    def link(self, outcome: Outcome, question: Question) -> Link:
        estimates, score = self.estimates, question.score
        cells = [(*outcome.quantity.cell, (str(question.group), v)) for v in question.levels]
        quantities = [outcome.quantity._replace(cell=c) for c in cells] or [outcome.quantity]

        def tested(source: Estimates) -> Floats:
            first, *second = (
                source.slope(q, score) if score else source.mean(q) for q in quantities
            )
            return first - sum(second)

        rows = self._rows(outcome, question)
        found = {"scale": estimates.scale(outcome.quantity), "n": int(rows.sum())}
        if not self._has_enough(rows, question):
            return Link(found | {"note": "too few people"})
        slope = tested(estimates) * self._turned(score)
        prior = None if estimates.is_derived(outcome.quantity) else tested(estimates.prior)
        found |= estimates.evidence(slope, prior) | dict(zip(SLOPE, spread_of(slope), strict=True))
        residual = np.mean([estimates.sd(quantity) ** 2 for quantity in quantities], axis=0)
        found["tau"] = np.sqrt(residual).mean()
        if score and not question.is_contrast:
            centre = self._variables[score].centre
            found["intercept"] = estimates.mean(quantities[0]).mean() - slope.mean() * centre
        explained = slope * np.sqrt(self._spread(rows, question)[:, 0, 0])
        return self._with_r(outcome, found, explained, explained**2 + residual)

    def contrast(self, outcome: Outcome, pair: Sequence[str]) -> Link:
        """Of two scores' correlations, which are equal just if their standardised slopes are."""
        estimates, quantity = self.estimates, outcome.quantity
        rows, units = (
            self._rows(outcome, Question(None)),
            [self._variables[s].per_unit for s in pair],
        )

        if rows.sum() < FEWEST_LINKED:
            return Link({"n": rows.sum(), "note": "too few people"})

        def slopes(source: Estimates) -> Floats:
            return np.column_stack([source.slope(quantity, score) for score in pair])

        covariance, both = self._spread(rows, *map(Question, pair)), slopes(estimates)
        with_scores = np.einsum("dij,dj->di", covariance, both)
        whole = (both * with_scores).sum(axis=1) + estimates.sd(quantity) ** 2
        gap = with_scores / np.sqrt(np.diagonal(covariance, axis1=1, axis2=2)) @ [1, -1]
        signs = np.array([1, -1]) / units
        prior = None if estimates.is_derived(quantity) else slopes(estimates.prior) @ signs
        found = estimates.evidence(both @ signs, prior) | {"prior_sd": np.nan, "n": rows.sum()}
        found["p"] = tail_probability(gap, estimates.freedom)
        return self._with_r(outcome, found, gap, whole)

    def loadings(self) -> Iterator[Cells]:
        assert self.indicators is not None
        draws = self.estimates.posterior.draws.loadings * self._signs[:, None]
        known = self.indicators.reindex(self._people.index)
        for (name, values), own in zip(known.items(), draws.T, strict=True):
            cells = {"score": name, "n": values.count(), "note": note(*self.estimates.problems)}
            yield cells | dict(zip(CORRELATION, spread_of(own), strict=True))

    def _with_r(self, outcome: Outcome, cells: Cells, part: Floats, whole: Floats) -> Link:
        notes = [outcome.note, *self._estimated(outcome), *self.estimates.problems]
        if not outcome.differs(whole):
            return Link(cells | {"note": note(ALIKE, *notes)})
        r = part / np.sqrt(whole)
        return Link(cells | dict(zip(CORRELATION, spread_of(r), strict=True), note=note(*notes)), r)

    def _estimated(self, outcome: Outcome) -> Iterator[str]:
        people = self._people
        if self.indicators is not None:
            people = people.drop(columns=FACTOR).assign(**{"a score": 0.0})
            people.loc[self.indicators.reindex(people.index).isna().any(axis=1), "a score"] = np.nan
        for name, count in people[people.index.isin(outcome.people)].isna().sum().items():
            if count:
                yield f"{name} is estimated for the {counted(count, 'participant')} without one"

    @property
    def _people(self) -> pd.DataFrame:
        return self.estimates.posterior.layout.people

    @cached_property
    def _variables(self) -> dict[str, Any]:
        every = self.estimates.design.population.values()
        return {n: t.variables[n] for t in every for part in t.between for n in part}

    @cached_property
    def _signs(self) -> Floats:
        """A factor and its negative fit alike. It is turned so that the loadings sum to over 0."""
        loadings = self.estimates.posterior.draws.loadings
        usual = np.linalg.svd(loadings, full_matrices=False)[2][0]
        return np.sign(loadings @ usual * usual.sum())

    def _turned(self, score: str | None) -> Any:
        return self._signs if score == FACTOR and self.indicators is not None else 1.0

    def _rows(self, outcome: Outcome, question: Question) -> np.ndarray:
        rows = self._people.index.isin(outcome.people)
        if question.levels:
            rows &= self._people[question.group].isin(question.levels).to_numpy()
        return rows

    def _has_enough(self, rows: np.ndarray, question: Question) -> bool:
        if not question.levels:
            return rows.sum() >= FEWEST_LINKED
        counts = self._people.loc[rows, question.group].value_counts()
        return rows.sum() >= FEWEST_LINKED and all(
            counts.get(level, 0) > 0 for level in question.levels
        )

    def _spread(self, rows: np.ndarray, *tested: Question) -> Floats:
        """Draws of the tested predictors' covariance, once the other predictors are taken out.

        These people are a sample too, so each draw weighs them anew (the Bayesian bootstrap).
        """
        posterior, [question, *_] = self.estimates.posterior, tested
        values = {name: posterior.predictor(v)[:, rows] for name, v in self._variables.items()}
        level = np.ones((len(posterior.draws.people), rows.sum(), 1))
        scores = [q.score for q in tested if q.score]
        x = np.concatenate(
            [values[s] / self._variables[s].per_unit for s in scores] or [level], axis=2
        )
        others = [level, *(v for n, v in values.items() if n not in (*scores, question.group))]
        if question.is_contrast:
            is_first = self._people[question.group].eq(question.levels[0]).to_numpy()[rows, None]
            others += [x, level * is_first] if scores else []
            x = x * is_first
        elif question.group:
            others.append(values[question.group])
        rng = np.random.default_rng(0)
        roots = np.sqrt(rng.dirichlet(np.ones(len(self._people)), len(level))[:, rows, None])
        x, z = roots * x, roots * np.concatenate(others, axis=2)
        left = x - z @ (np.linalg.pinv(z.mT @ z, 1e-10, hermitian=True) @ (z.mT @ x))
        return left.mT @ left / (roots**2).sum(axis=1, keepdims=True)
