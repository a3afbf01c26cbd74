"""Links inside the population model, as cells of the table of links."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.inference.hierarchy import Hierarchy, Member, spread_of
from fitwm.inference.pooling import drawn_afresh
from fitwm.inference.population import merged
from fitwm.stats.regression.bayes_factors import bayes_factors, tail_probability
from fitwm.stats.regression.fit import Design, Fit, regress
from fitwm.stats.regression.predictors import Predictors, Question, columns_of, obstacle
from fitwm.stats.variants import Variant
from fitwm.wording import counted, level_name

Cells = dict[str, Any]


@dataclass(frozen=True)
class Stratum:
    """The people of one model, at one level of the `by` columns that are not the groups."""

    variant: Variant
    members: list[Member]
    hierarchy: Hierarchy

    @classmethod
    def of(cls, variant: Variant, fits: pd.DataFrame) -> "Stratum":
        levels = map(tuple, fits[variant.by].astype(object).to_numpy().tolist())
        wanted = set(zip(fits.index, levels, strict=True))
        members = [m for m in variant.members if (m.participant, m.level) in wanted]
        hierarchy = _as_one_level(variant, members)
        hierarchy.cohort  # noqa: B018  (made once, before threads share it)
        return cls(variant, members, hierarchy)

    @property
    def names(self) -> pd.Index:
        return pd.Index([member.participant for member in self.members])

    def place(self, column: str) -> int | None:
        keys = self.hierarchy.keys
        return keys.index(((), column)) if ((), column) in keys else None

    def fit(self, people: pd.Index, design: Design) -> tuple[Fit, str]:
        """Also says if the pools ran thin."""
        fit = regress(self.hierarchy, self.names.get_indexer(people), design)
        if not (thin := fit.thin_pools()):
            return fit, ""
        note = f"the draws ran thin for {counted(len(thin), 'participant')}"
        try:
            spec, tables, members = (
                self.variant.respecified(),
                self.variant.tables(),
                self.members[:],
            )
        except InputError:
            return fit, f"{note}, so the link may be too weak"
        for number, references in thin.items():
            member = members[number]
            blocks = drawn_afresh(spec, tables[member[:2]], member.blocks, references)
            members[number] = member._replace(blocks=blocks)
        fit = regress(_as_one_level(self.variant, members), fit.people, design)
        return fit, f"{note}, whose likelihood was evaluated again"


def _as_one_level(variant: Variant, members: Sequence[Member]) -> Hierarchy:
    return Hierarchy([member._replace(level=()) for member in members], variant.specification)


def hierarchical_links(
    stratum: Stratum,
    question: Question,
    sample: pd.Index,
    columns: Sequence[str],
    contrast: Sequence[str],
) -> dict[str, Cells]:
    """By parameter. The two in `contrast`, if both are parameters, also get their difference."""
    people = stratum.names.intersection(sample, sort=False)
    places = {column: k for column in columns if (k := stratum.place(column)) is not None}
    heads = {
        column: {
            "scale": stratum.hierarchy.layout.axes[k].scale,
            "n": sum(column in m.columns for m in stratum.members if m.participant in people),
        }
        for column, k in places.items()
    }
    if note := obstacle(question.columns.loc[people]):
        return {column: head | {"note": note} for column, head in heads.items()}
    fit, note = stratum.fit(people, question.design(people))
    if stratum.variant.likelihood == "marginal":
        note = "; ".join(
            filter(None, (note, "a pseudo-likelihood, whose intervals are too narrow"))
        )
    found = {column: heads[column] | fit.cells(k) | {"note": note} for column, k in places.items()}
    if len(pair := [places[name] for name in contrast if name in places]) == 2:
        gap = fit.correlations(pair[0]) - fit.correlations(pair[1])
        found[" - ".join(contrast)] = _difference(fit, gap[:, 0]) | {"note": note}
    return found


def contrast_of_scores(
    stratum: Stratum, predictors: Predictors, pair: Sequence[str], columns: Sequence[str]
) -> dict[str, Cells]:
    """By parameter. Two correlations are equal just if the two standardised slopes are."""
    known = columns_of(*(predictors.scores[name] for name in pair), predictors.adjusted_for)
    known = known.loc[stratum.names.intersection(known.index, sort=False)]
    places = {column: k for column in columns if (k := stratum.place(column)) is not None}
    if note := obstacle(known) or ("everyone has the same score" * (1 not in known)):
        return {column: {"n": len(known), "note": note} for column in places}
    (fit, note), found = stratum.fit(known.index, Design(known.to_numpy())), {}
    for column, k in places.items():
        slopes, prior = fit.slopes(k), np.array([[2 * fit.model.prior_sd[1, k] ** 2]])
        found[column] = _difference(fit, fit.correlations(k, 2) @ [1, -1]) | {"note": note}
        found[column] |= bayes_factors(slopes[:, :1] - slopes[:, 1:2], prior, fit.freedom)
    return found


def _difference(fit: Fit, gap: np.ndarray) -> Cells:
    cells = dict(zip(("r", "r_low", "r_high"), spread_of(gap), strict=True))
    return cells | {"n": len(fit.people), "p": tail_probability(gap, fit.freedom)}


def plausible_parameters(variant: Variant, adjusted_for: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Draws of each person's parameters on their scales, to serve as another fit's scores."""
    found = {}
    for hierarchy in variant.hierarchies():
        names = pd.Index([member.participant for member in hierarchy.members])
        known = adjusted_for.reindex(names)
        known = known.fillna(known.mean()).loc[:, known.nunique() > 1].to_numpy()
        fit = regress(hierarchy, range(len(names)), Design(known)) if known.size else None
        draws = merged((fit.draws if fit else hierarchy.draws).people)
        draws = draws[np.linspace(0, len(draws) - 1, 400).astype(int)]
        for k, (level, column) in enumerate(hierarchy.keys):
            has = [
                (m.level, column) == (level, column) and column in m.columns
                for m in hierarchy.members
            ]
            if hierarchy.layout.group[k] >= 0:
                name = f"{variant.label}: {', '.join([column, *map(level_name, level)])}"
                found[name] = pd.DataFrame(draws[:, has, k].T.astype(float), names[has])
    return found
