"""People's pools arranged for the population's sampler, and what its draws say about everyone."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fitwm.design.space import column_name, parameter_of
from fitwm.design.specification import axes_of
from fitwm.inference import population
from fitwm.inference.chains import effective_draws, r_hat
from fitwm.inference.evidence import Evidence, cohort_evidence
from fitwm.inference.gaussian import Gaussian
from fitwm.inference.gibbs import SHARED
from fitwm.inference.likelihood import Stream
from fitwm.inference.population import Draws, merged
from fitwm.inference.smoothing import Smoothed
from fitwm.models.contract import Floats
from fitwm.models.parameters import Axis

ENDS = (0.025, 0.975)


class Member(NamedTuple):
    """A person, or a person at one level of the `by` columns."""

    participant: str
    level: tuple[Any, ...]
    blocks: list[Smoothed]

    @property
    def columns(self) -> list[str]:
        return [column for block in self.blocks for column in block.columns]


def strata(levels: Sequence[tuple[Any, ...]], shared: Sequence[str]) -> list[list[int]]:
    """Each level has a population of its own. Only a shared parameter ties them together."""
    found: dict[tuple[Any, ...], list[int]] = {}
    for index, level in enumerate(levels):
        found.setdefault(() if shared else level, []).append(index)
    return list(found.values())


class Hierarchy:
    """`description` is a `Specification.describe()`. `keys` has each column's level and name."""

    def __init__(self, members: Sequence[Member], description: Mapping[str, Any]) -> None:
        self.members, self.shared = list(members), description["shared"]
        self.seed, axes = [description["seed"], Stream.POPULATION], axes_of(description)
        keys = {self._key(member, column) for member in members for column in member.columns}
        self.keys = sorted(keys, key=lambda key: (key[0], _rank(key[1], list(axes))))
        self._place = {key: place for place, key in enumerate(self.keys)}
        levels = list(dict.fromkeys(level for level, _ in self.keys))
        fewest = min(sum(member.level == level for member in members) for level in self.levels)
        self.layout = population.lay_out(
            [column_name(column, level) for level, column in self.keys],
            axes,
            self.shared,
            np.array([levels.index(level) for level, _ in self.keys]),
            fewest,
            description["population"],
        )
        self.model = population.regression_on(self.layout, len(members))

    @property
    def levels(self) -> list[tuple[Any, ...]]:
        return list(dict.fromkeys(member.level for member in self.members))

    def _key(self, member: Member, column: str) -> tuple[tuple[Any, ...], str]:
        return () if parameter_of(column) in self.shared else member.level, column

    def places(self, member: Member, columns: Sequence[str]) -> list[int]:
        return [self._place[self._key(member, column)] for column in columns]

    def for_blocks(self, member: Member, normal: Gaussian) -> list[Gaussian]:
        return [normal.marginal(self.places(member, block.columns)) for block in member.blocks]

    @cached_property
    def cohort(self) -> population.Cohort:
        places = [[self.places(m, block.columns) for block in m.blocks] for m in self.members]
        return population.gather([member.blocks for member in self.members], places, self.layout)

    @cached_property
    def draws(self) -> Draws:
        return population.sample(self.cohort, self.model, self.seed)

    @cached_property
    def evidence(self) -> Evidence:
        return cohort_evidence(self.cohort, self.model, self.draws, self.seed)

    def evidence_of(self, number: int) -> tuple[float, float]:
        """One member's part of the log evidence, and of its Monte Carlo variance."""
        own = sum(block.variance for block in self.members[number].blocks)
        return float(self.evidence.people[number]), own + self.evidence.variance / len(self.members)

    def reference(self) -> Gaussian:
        """From a short run, the prior to weight pools under, which covers every likely population.

        It is never far narrower than a person's own likelihood. The pools would then show only the
        reference, and their noise would pass for information.
        """
        draws = population.sample(self.cohort, self.model, self.seed, 300, 2, enough=0)
        means = merged(draws.coefficients)[:, 0]
        usual = population.predictive(means, merged(draws.covariance))
        widest = np.quantile(merged(draws.sds), 0.9, axis=0) ** 2 + 2 * means.var(axis=0)
        precision, count = np.zeros((2, len(self.keys)))
        for member in self.members:
            for block in member.blocks:
                places = self.places(member, block.columns)
                precision[places] += block.information
                count[places] += 1
        least = 1 / (precision / count + self.model.prior_sd[0] ** -2) / 4
        return usual.at_least(np.maximum(widest, least))

    def population_rows(self) -> list[dict[str, Any]]:
        draws, rows = self.draws, []
        means, sds, people = draws.coefficients[:, :, 0], draws.sds, merged(draws.people)
        watched = np.stack([means, np.where(self.layout.group == SHARED, means, sds)], axis=2)
        watched = watched.reshape(*means.shape[:2], -1)
        ess = effective_draws(watched).reshape(2, -1).min(axis=0)
        disagreement = r_hat(watched).reshape(2, -1).max(axis=0)
        has = np.zeros(people.shape[1:], bool)
        for number, member in enumerate(self.members):
            has[number, self.places(member, member.columns)] = True
        for k, ((level, column), axis) in enumerate(zip(self.keys, self.layout.axes, strict=True)):
            is_shared = self.layout.group[k] == SHARED
            mean, sd = spread_of(means[..., k]), spread_of(sds[..., k] * (not is_shared))
            median = axis.natural(np.array(mean))
            row: dict[str, Any] = {"level": level, "parameter": column, "scale": axis.scale}
            for name, three in {"mean": mean, "sd": sd, "median": median}.items():
                row |= dict(zip((name, f"{name}_low", f"{name}_high"), three, strict=True))
            own = axis.clipped(people[:, has[:, k], k])
            row["reliability"] = np.nan if is_shared else reliability(own)
            row |= {"ess": ess[k], "r_hat": disagreement[k], "n": int(has[:, k].sum())}
            rows.append(row | {"structure": "shared" if is_shared else self.layout.structure})
        return rows


def _rank(column: str, parameters: list[str]) -> tuple[Any, ...]:
    """The parameters' own order, and then their levels' with numbers by size."""
    levels = column.partition("[")[2].removesuffix("]").split(",")
    numbers = [float(text) if text.replace(".", "", 1).isdecimal() else np.inf for text in levels]
    return parameters.index(parameter_of(column)), *zip(numbers, levels, strict=True)


def spread_of(draws: Floats) -> tuple[float, float, float]:
    """The mean, and the ends of the central 95%."""
    low, high = np.quantile(draws, ENDS)
    return float(draws.mean()), float(low), float(high)


def reliability(people: Floats) -> float:
    """The share of the differences between people that is not error. `people` is draws x people."""
    if people.shape[1] < 2:
        return np.nan
    apart = people - people.mean(axis=1, keepdims=True)
    return float((apart.mean(axis=0) ** 2).sum() / max((apart**2).mean(axis=0).sum(), 1e-300))


def summary_of(axis: Axis, draws: Floats) -> list[float]:
    """One person's estimate and interval, in natural units."""
    return list(map(float, axis.summary(axis.clipped(draws).mean(), *np.quantile(draws, ENDS))))
