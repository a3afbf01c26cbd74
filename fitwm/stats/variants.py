"""Splits result folders into one entry per fitted model, each with a label of its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from fitwm.results.results import Results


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


def has_flag(fits: pd.DataFrame, flag: str) -> pd.Series:
    return ("; " + fits["flags"].fillna("").astype(str) + ";").str.contains(
        f"; {flag};", regex=False
    )


def _same_fits(one: Variant, other: Variant) -> bool:
    if one.key != other.key or one.specification != other.specification:
        return False
    columns = ["participant", "log_lik"]
    return one.fits[columns].to_numpy().tolist() == other.fits[columns].to_numpy().tolist()
