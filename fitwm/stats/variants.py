"""Splits result folders into one entry per fitted model, each with a label of its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from fitwm.design.design import Design, lay_out
from fitwm.design.layout import FEWEST_PEOPLE, Layout
from fitwm.design.recorded import respecify
from fitwm.design.units import unit_key
from fitwm.errors import InputError
from fitwm.inference.emulator.emulator import Emulator
from fitwm.inference.importance import PersonPosterior
from fitwm.inference.population import Sampled, Source, sample_population
from fitwm.inference.posterior import Posterior
from fitwm.inference.sampler.state import Draws
from fitwm.models.contract import Model
from fitwm.models.registry import built_in
from fitwm.results.posteriors import from_row, from_samples
from fitwm.results.results import Results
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
    def people(self) -> dict[str, PersonPosterior]:
        """By `Unit.key`. A folder in format 1 has none."""
        if self.results.posteriors is None:
            return {}
        own = self._own(self.results.posteriors)
        names = own[["participant", *self.by]].astype(object).to_numpy().tolist()
        return dict(zip(map(unit_key, names), map(from_row, own.itertuples()), strict=True))

    @property
    def population(self) -> pd.DataFrame:
        table = self.results.population
        return pd.DataFrame(columns=["parameter", *self.by]) if table is None else self._own(table)

    @property
    def estimates(self) -> pd.DataFrame:
        """Each person's. A folder in format 1 has only the capacity's, from its profile."""
        if self.results.parameters is not None:
            return self._own(self.results.parameters)
        names = {"capacity_mean": "estimate", "capacity_low": "low", "capacity_high": "high"}
        fits = self.fits[["participant", *self.by, *names]].rename(columns=names)
        return fits.assign(parameter=self.capacity).dropna(subset=["parameter", "estimate"])

    def description_of(self, parameter: str) -> str:
        """Empty if the model is not at hand."""
        known = self._model.parameters if self._model else ()
        return next((one.description for one in known if one.name == parameter), "")

    @property
    def problems(self) -> list[str]:
        """The checks that failed in the fit, in words."""
        return self.results.run["problems"].get(self.key, [])

    @property
    def contents(self) -> list[Any]:
        """Identifies the fit, which gains people or a population when a failure is retried."""
        return [self.results.run["stored"][self.key], list(self.people), self.lacks_population]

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
        return " ".join(self.problems).rstrip(".") or f"a population needs {FEWEST_PEOPLE} people"

    @property
    def lacks_model(self) -> str:
        """Why its likelihood cannot be evaluated again, if it cannot."""
        if self.results.posteriors is None:
            return NEEDS_REFIT
        if (model := self._model) is None:
            return (
                "it is a model of your own, which a folder cannot hold. Name it with --model "
                "FILE.py:NAME, or in Python give what `fit` returned"
            )
        if model.version != self.specification["version"]:
            return f"it was fitted with another version of {model.name}, so run `fitwm fit` again"
        return ""

    @property
    def _model(self) -> Model | None:
        if self.specification["own_code"]:
            return self.results.models.get(self.key)
        return built_in(self.model)

    @cached_property
    def design(self) -> Design:
        """As in the fit, for the units that did not fail."""
        if self.lacks_model or (model := self._model) is None:
            raise InputError(f"{self.label} cannot be used for this: {self.lacks_model}.")
        return lay_out(
            respecify(self.specification, model), self.results.data, self.by, self.people
        )

    @cached_property
    def posterior(self) -> Posterior:
        """The fit's own. A folder that kept no draws of the population is sampled again."""
        if not self._arrays:
            return sample_again([(self, self.design)])
        chains = Draws(*(self._arrays[name] for name in Draws._fields))
        return Posterior(Layout([self.design]), chains, tuple(self.problems))

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        samples = self.results.samples
        return {} if samples is None else from_samples(self._own(samples))

    def source(self, design: Design) -> Source:
        """What a population of these people can start from. `design` is derived from its own."""
        starts = [self.people[unit.key].of(design.coded(unit)) for unit in design.units]
        return Source(design, starts, Emulator.restored(self._arrays))

    def _own(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[table["label"] == self.key]


def sample_again(
    parts: Sequence[tuple[Variant, Design]], indicators: pd.DataFrame | None = None
) -> Posterior:
    """One population for these fits, whose designs may have gained predictors or lost people.

    `indicators` are standardised scores by participant. They measure the predictor that has no
    value for anyone.
    """
    return sampled_again(parts, indicators).posterior


def sampled_again(
    parts: Sequence[tuple[Variant, Design]], indicators: pd.DataFrame | None = None
) -> Sampled:
    layout = Layout([design for _, design in parts], indicators)
    with threadpool_limits(1):
        return sample_population(layout, [variant.source(d) for variant, d in parts])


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


def with_model(variants: Sequence[Variant], purpose: str) -> list[Variant]:
    """Those with a population whose model is at hand, so that its draws can be read."""
    variants = with_population(variants, purpose)
    if found := [variant for variant in variants if not variant.lacks_model]:
        return found
    raise InputError(f"{purpose} the model of {variants[0].label}, but {variants[0].lacks_model}.")


def has_flag(fits: pd.DataFrame, flag: str) -> pd.Series:
    return ("; " + fits["flags"].fillna("").astype(str) + ";").str.contains(
        f"; {flag};", regex=False
    )


def _same_fits(one: Variant, other: Variant) -> bool:
    if one.key != other.key or one.specification != other.specification:
        return False
    columns = ["participant", "log_lik"]
    return one.fits[columns].to_numpy().tolist() == other.fits[columns].to_numpy().tolist()
