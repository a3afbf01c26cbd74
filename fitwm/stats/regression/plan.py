"""The populations that one model's links need, and the rows that are read from each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, product
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.design import Design
from fitwm.design.layout import FEWEST_PEOPLE
from fitwm.design.names import parameter_of
from fitwm.errors import InputError
from fitwm.stats.regression import point_links
from fitwm.stats.regression.estimates import names_of, note
from fitwm.stats.regression.hierarchical_links import FACTOR, SLOPE, Link, Regression
from fitwm.stats.regression.joint_links import Joint, refuse_same_trials
from fitwm.stats.regression.outcomes import Outcome, linked, outcomes_of
from fitwm.stats.regression.people import Known, correlated, refuse_unusable, with_columns
from fitwm.stats.regression.questions import EVERYONE, Question, questions
from fitwm.stats.regression.request import HIERARCHICAL, Request
from fitwm.stats.sensitivity import Interval, guessers_in, what_changes, without_guessers
from fitwm.stats.variants import Variant, with_model
from fitwm.wording import level_name, listing

Rows = list[dict[str, Any]]
Job = Callable[[], Rows]
Fitted = tuple[Variant, Design]

LOADING, ABOVE_CHANCE = "loading", point_links.ABOVE_CHANCE


@dataclass(frozen=True, eq=False)
class Plan:
    variant: Variant
    known: Known
    request: Request

    @property
    def is_pooled(self) -> bool:
        lacking = self.variant.lacks_population or self.variant.lacks_model
        return HIERARCHICAL in self.request.methods and not lacking

    @property
    def why_only_points(self) -> str:
        variant = self.variant
        is_due = variant.results.posteriors is None or not variant.lacks_population
        if HIERARCHICAL in self.request.methods and is_due and variant.lacks_model:
            return f"no hierarchical link: {variant.lacks_model}"
        return ""

    @cached_property
    def _every_outcome(self) -> list[Outcome]:
        named = {parameter_of(name) for name in (*self.request.parameter, *self.request.contrast)}
        derived = named.intersection(self.derived_names)
        return outcomes_of(self.variant, self.request.group, derived) if self.is_pooled else []

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(outcome.name for outcome in self._every_outcome))

    @property
    def derived_names(self) -> list[str]:
        return (
            [one.name for one in self.variant.design.spec.model.derived] if self.is_pooled else []
        )

    @property
    def contrasts_parameters(self) -> bool:
        return bool(self.request.contrast) and set(self.request.contrast) <= set(self.names)

    @property
    def contrasts_scores(self) -> bool:
        pair = set(self.request.contrast)
        return bool(pair) and not self.request.is_joint and pair <= set(self.known.scores)

    @cached_property
    def outcomes(self) -> list[Outcome]:
        return [outcome for outcome in self._every_outcome if self.request.wants(outcome.name)]

    def jobs(self) -> Iterator[Job]:
        """One for each population that must be sampled."""
        if not self.outcomes:
            return
        scores = [FACTOR] if self.request.factor else list(self.known.scores)
        asked = questions(scores, self.known.groups)
        for _, same in groupby(asked, lambda question: (question.score, bool(question.levels))):
            yield partial(self._answer, list(same))
        if self.contrasts_scores:
            yield self._compare_scores
        for other, chosen in self._other_fits():
            yield partial(self._join, other, chosen)

    def with_points(self, rows: Rows) -> Rows:
        """These rows and those from single people's fits, with each parameter's side by side."""
        reliability = {(o.name, *o.levels.values()): o.reliability for o in self.outcomes}
        columns = list(filter(self.request.wants, point_links.columns_of(self.variant)))
        asked = (
            [] if self.request.is_joint else questions(list(self.known.scores), self.known.groups)
        )
        rows = rows + list(
            point_links.rows(self.variant, columns, self.known, asked, self.request.methods)
        )
        keys = [
            (tuple(r["levels"].items()), (r["score"], r["group"]), r["sample"], r["parameter"])
            for r in rows
        ]
        orders = [list(dict.fromkeys(own)) for own in zip(*keys, strict=True)]
        ranks = [
            [order.index(part) for order, part in zip(orders, key, strict=True)] for key in keys
        ]
        return [
            {
                "reliability": reliability.get((row["parameter"], *row["levels"].values()), np.nan),
                **row,
            }
            for _, row in sorted(zip(ranks, rows, strict=True), key=lambda pair: pair[0])
        ]

    def _design(self, variant: Variant, scores: Sequence[str], in_groups: bool = False) -> Design:
        known, group = self.known, self.request.group
        values = known.scores.assign(**{FACTOR: np.nan}) if self.request.factor else known.scores
        for name in scores if not self.request.factor else ():
            refuse_unusable(values[name])
        slopes = [(name, str(group)) if in_groups else (name,) for name in scores]
        design = linked(
            variant.design, known.adjusted_for.join(values[list(scores)]), group, slopes
        )
        # Else a factor would stand in for their correlations, or a contrast miss them.
        return correlated(design) if self.request.factor or self.contrasts_parameters else design

    def _answer(self, asked: Sequence[Question]) -> Rows:
        score, indicators = asked[0].score, self.known.scores if self.request.factor else None

        def rows(parts: Sequence[Fitted]) -> Rows:
            regression, found = Regression.of(*parts[0], indicators if score else None), []
            for question in asked:
                links = [regression.link(outcome, question) for outcome in self.outcomes]
                found += self._rows(links, question.names, regression.estimates.freedom)
            if indicators is not None and not asked[0].levels:
                head = {"parameter": FACTOR, "method": LOADING, "levels": {}, "group": EVERYONE}
                found += [head | cells for cells in regression.loadings()]
            return found

        try:
            design = self._design(self.variant, [score] if score else [], bool(asked[0].levels))
        except InputError as error:
            return [row for question in asked for row in self._empty(question.names, error)]
        return _in_both_samples([(self.variant, design)], rows)

    def _compare_scores(self) -> Rows:
        pair = self.request.contrast
        names = {"score": " - ".join(pair), "group": EVERYONE}

        def rows(parts: Sequence[Fitted]) -> Rows:
            regression = Regression.of(*parts[0], None)
            return self._rows([regression.contrast(one, pair) for one in self.outcomes], names)

        return _in_both_samples([(self.variant, self._design(self.variant, pair))], rows)

    def _other_fits(self) -> list[tuple[Variant, list[Outcome]]]:
        """By default, the first parameter of the best model: its capacity, if it has one."""
        if not self.request.others:
            return []
        others = with_model(self.request.others, "Using a fit as the scores needs")
        refuse_same_trials(self.variant, others[0])
        wanted = list(self.request.score)
        derived = {parameter_of(part) for name in wanted for part in name.split(":")}
        every = [(other, outcomes_of(other, self.request.group, derived)) for other in others]
        chosen: dict[Variant, list[Outcome]] = {}
        for name in wanted or [own[0].name for _, own in every if own][:1]:
            matches = (
                (other, [one for one in own if name in _names(other, one)]) for other, own in every
            )
            if not (found := next((pair for pair in matches if pair[1]), None)):
                names = dict.fromkeys(f"{o.label}:{one.name}" for o, own in every for one in own)
                raise InputError(
                    f"The other fit has no {name!r}. Choose from: {listing(names, 30)}."
                )
            chosen.setdefault(found[0], []).extend(found[1])
        return list(chosen.items())

    def _join(self, other: Variant, scores: Sequence[Outcome]) -> Rows:
        group = self.request.group

        def rows(parts: Sequence[Fitted]) -> Rows:
            found: Rows = []
            joints: dict[tuple[Any, ...], Joint] = {(): Joint.of(parts)}
            for level in self.known.groups[group].cat.categories if group else ():
                people = self.known.groups.index[self.known.groups[group] == level]
                if len(people) < FEWEST_PEOPLE:
                    raise InputError(f"With another fit, each group needs {FEWEST_PEOPLE} people.")
                joints[level,] = Joint.of([(v, self._one_group(v, d, people)) for v, d in parts])
            for score in scores:
                name = ", ".join([score.name, *map(level_name, score.levels.values())])
                links = {
                    k: [joint.link(one, score) for one in self.outcomes]
                    for k, joint in joints.items()
                }
                for question in questions([f"{other.label}: {name}"], self.known.groups):
                    if not question.score:
                        continue
                    freedom = joints[()].mine.freedom
                    if question.is_contrast:
                        pairs = zip(*(links[level,] for level in question.levels), strict=True)
                        own = [a.less(b, freedom, a.cells["n"] + b.cells["n"]) for a, b in pairs]
                    else:
                        own = links[question.levels]
                    found += self._rows(own, question.names, freedom)
            return found

        return _in_both_samples([(v, self._joined(v)) for v in (self.variant, other)], rows)

    def _one_group(self, variant: Variant, design: Design, people: pd.Index) -> Design:
        """Without the groups' terms, which one group could not tell from the means and SDs."""
        kept = design.among(people)
        own = with_columns(variant.design, self.known.covariates.loc[kept.people.index])
        own.units = kept.units
        return own

    def _joined(self, variant: Variant) -> Design:
        """Someone who did only the other task is kept, unless people were chosen or grouped."""
        if self.known.adjusted_for.shape[1] or self.request.people is not None:
            return self._design(variant, [])
        return variant.design

    def _rows(
        self, links: Sequence[Link], names: dict[str, Any], freedom: int | None = None
    ) -> Rows:
        """A link for each outcome. Given `freedom`, also the contrast of two parameters."""
        named = [(o.name, o.levels, link) for o, link in zip(self.outcomes, links, strict=True)]
        if self.contrasts_parameters and freedom is not None:
            sides = ([one for one in named if one[0] == name] for name in self.request.contrast)
            named += [
                (f"{a} - {b}", levels, first.less(second, freedom, first.cells["n"]))
                for (a, levels, first), (b, others, second) in product(*sides)
                if levels == others
            ]
        head = names | {"method": HIERARCHICAL}
        return [head | {"parameter": n, "levels": levels} | link.cells for n, levels, link in named]

    def _empty(self, names: dict[str, Any], error: InputError) -> Rows:
        why = str(error).partition(". ")[0]
        links = [Link({"n": len(one.people), "note": why}) for one in self.outcomes]
        return [row | {"sample": EVERYONE} for row in self._rows(links, names)]


def _names(variant: Variant, outcome: Outcome) -> set[str]:
    own = {outcome.name, *names_of(outcome.quantity)}
    return {
        f"{start}{name}"
        for name in own
        for start in ("", f"{variant.label}:", f"{variant.label}: ")
    }


def _in_both_samples(parts: Sequence[Fitted], rows: Callable[[Sequence[Fitted]], Rows]) -> Rows:
    """With and without the people at chance. The first say where the second disagree."""
    full: Rows = [row | {"sample": EVERYONE} for row in rows(parts)]
    if not (guessers := list(dict.fromkeys(p for part in parts for p in guessers_in(*part)))):
        return full
    try:
        fewer = [(variant, without_guessers(variant, design)) for variant, design in parts]
    except InputError as error:
        return [row | {"note": note(row["note"], str(error))} for row in full]
    rest: Rows = [row | {"sample": ABOVE_CHANCE} for row in rows(fewer)]
    for row, other in zip(full, rest, strict=True):
        names = SLOPE if SLOPE[0] in row else ("r", "r_low", "r_high")
        before, after = (Interval(*(own.get(n, np.nan) for n in names)) for own in (row, other))
        row["note"] = note(row["note"], what_changes(guessers, before, after, is_tested=True))
    return full + rest
