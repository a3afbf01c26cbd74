"""Splits result folders into one entry per fitted model, each with a label of its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from fitwm.design.specification import Specification, respecify, with_shared_values
from fitwm.errors import InputError
from fitwm.inference.hierarchy import Hierarchy, Member, strata
from fitwm.inference.pooling import Pooled
from fitwm.inference.population import FEWEST_PEOPLE
from fitwm.models.registry import get_model
from fitwm.results.posteriors import from_posterior_row
from fitwm.results.results import Results
from fitwm.running.units import split_into_units
from fitwm.wording import listing

NEEDS_REFIT = "it was fitted by fitwm 0.2, which kept no posteriors, so run `fitwm fit` again"


@dataclass(frozen=True, eq=False)
class Variant:
    """One labelled model of one run. `label` is unique; `key` is the label within its run."""

    results: Results
    run_number: int
    key: str
    label: str

    @property
    def specification(self) -> dict[str, Any]:
        return self.results.run["models"][self.key]

    @property
    def model(self) -> str:
        return self.specification["model"]

    @property
    def likelihood(self) -> str:
        return self.specification["likelihood"]

    @property
    def by(self) -> list[str]:
        return list(self.results.run.get("by") or ())

    @property
    def fits(self) -> pd.DataFrame:
        """The fits that succeeded."""
        fits = self._own(self.results.fits)
        return fits[fits["log_lik"].notna()]

    @property
    def n_failed(self) -> int:
        return int(self._own(self.results.fits)["log_lik"].isna().sum())

    @property
    def profiles(self) -> pd.DataFrame:
        return self._own(self.results.profiles)

    @property
    def trials(self) -> pd.DataFrame:
        return self._own(self.results.trials)

    @property
    def capacity(self) -> str | None:
        """The name of the capacity, if it was fitted person by person."""
        name = self.specification.get("capacity")
        own = name not in self.specification["shared"] and self.profiles["capacity"].nunique() > 1
        return name if own else None

    @cached_property
    def pooled(self) -> dict[tuple[str, tuple[Any, ...]], Pooled]:
        """By participant and `by` levels, in that order. A folder in format 1 has none."""
        if self.results.posteriors is None:
            return {}
        own = self._own(self.results.posteriors)
        levels = map(tuple, own[self.by].astype(object).to_numpy().tolist())
        names = zip(own["participant"], levels, strict=True)
        found = dict(zip(names, map(from_posterior_row, own.itertuples()), strict=True))
        return dict(sorted(found.items(), key=lambda item: item[0][::-1]))

    @property
    def members(self) -> list[Member]:
        return [Member(*name, one.blocks) for name, one in self.pooled.items() if one.blocks]

    @property
    def population(self) -> pd.DataFrame:
        table = self.results.population
        return pd.DataFrame(columns=["parameter", *self.by]) if table is None else self._own(table)

    @property
    def lacks_population(self) -> str:
        """Why there is no population to work from, if there is none."""
        if self.results.posteriors is None:
            return NEEDS_REFIT
        if len(self.population):
            return ""
        if not self.specification["free"]:
            return "it has no free parameter"
        if self.specification["population"] == "none":
            return "it was fitted with --no-population"
        return f"a population needs {FEWEST_PEOPLE} people"

    def hierarchies(self, members: Sequence[Member] | None = None) -> list[Hierarchy]:
        """One for each stratum, as in the fit."""
        members = self.members if members is None else members
        found = strata([member.level for member in members], self.specification["shared"])
        return [Hierarchy([members[k] for k in own], self.specification) for own in found]

    def respecified(self) -> Specification:
        """For evaluating the likelihood again, with everyone's own values of shared parameters."""
        if self.results.posteriors is None:
            raise InputError(f"{self.label} cannot be used for this: {NEEDS_REFIT}.")
        model = self.results.models.get(self.key)
        if model is None and self.specification["own_code"]:
            raise InputError(
                f"{self.label} is a model of your own, which a folder cannot hold. In Python, give "
                "what `fit` returned. With the same `out`, it reuses the finished fits."
            )
        spec = respecify(self.specification, model or get_model(self.model))
        if self.lacks_population and spec.shared:
            return with_shared_values(spec, self.fits.max(numeric_only=True).to_dict())
        return replace(spec, shared=())

    def tables(self) -> dict[tuple[str, tuple[Any, ...]], pd.DataFrame]:
        """Each fitted unit's trials, in the order of the data."""
        units = split_into_units(self.results.data, self.by)
        return {name: u.table for u in units if (name := (u.participant, u.level)) in self.pooled}

    def _own(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[table["label"] == self.key]


def split_variants(results: Sequence[Results]) -> list[Variant]:
    """A fit that stands in two folders counts once; other clashing labels are told apart."""
    variants: list[Variant] = []
    for number, run in enumerate(results, start=1):
        for key in run.fits["label"].unique():
            variant = Variant(run, number, key, key)
            if not any(_same_fits(variant, earlier) for earlier in variants):
                variants.append(variant)
    labels = Counter(variant.key for variant in variants)
    kinds = Counter((variant.key, variant.likelihood) for variant in variants)

    def suffix(variant: Variant) -> str:
        alone = kinds[variant.key, variant.likelihood] == 1
        return variant.likelihood if alone else f"folder {variant.run_number}"

    return [
        variant
        if labels[variant.key] == 1
        else replace(variant, label=f"{variant.key} ({suffix(variant)})")
        for variant in variants
    ]


def choose_variants(results: Sequence[Results], names: Sequence[str]) -> list[Variant]:
    """Those with these labels or models, or else all. The best by each run's table come first."""

    def rank(variant: Variant) -> tuple[int, int]:
        table = variant.results.comparison
        order = [] if table is None else list(table["label"])
        return variant.run_number, order.index(variant.key) if variant.key in order else len(order)

    variants = sorted(split_variants(results), key=rank)
    known = [name for variant in variants for name in (variant.label, variant.model)]
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"{unknown[0]!r} was not fitted. Choose from: {listing(dict.fromkeys(known), 20)}."
        )
    return [v for v in variants if not names or {v.label, v.model} & set(names)]


def with_population(variants: Sequence[Variant], purpose: str) -> list[Variant]:
    if found := [variant for variant in variants if not variant.lacks_population]:
        return found
    reasons = (f"{v.label} has none: {v.lacks_population}." for v in variants[:3])
    raise InputError(f"{purpose} a fitted population. {' '.join(reasons)}")


def has_flag(fits: pd.DataFrame, flag: str) -> pd.Series:
    return ("; " + fits["flags"].fillna("").astype(str) + ";").str.contains(
        f"; {flag};", regex=False
    )


def _same_fits(one: Variant, other: Variant) -> bool:
    if one.key != other.key or one.specification != other.specification:
        return False
    columns = ["participant", "log_lik"]
    return one.fits[columns].to_numpy().tolist() == other.fits[columns].to_numpy().tolist()
