"""The power of a study, from the information in many simulated people's trials.

A link, a group difference and a mean effect are all weighted averages over people. So each has the
variance (spread² + error²) / N, where the spread between people is known and only the error has to
be measured. That error includes what the trials cannot tell from the other parameters (Mentré,
Mallet & Baccar, 1997).
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from fitwm.design.layout import Layout
from fitwm.design.names import Quantity
from fitwm.simulation.information import Informed

ALPHA, AIM = 0.05, 0.8
SMALLEST_STUDY, LARGEST_STUDY = 4, 10_000
LARGE_STUDY = 1000  # people, among whom the prior is shared
N_GROUPS = 20  # of people, which the jackknife leaves out in turn
POWER_COLUMNS = [
    *("model", "n_trials", "parameter", "n_simulated", "test", "link", "effect"),
    *("n_people", "power", "power_se", "n_needed"),
]

Test = Callable[[float, Any], Any]  # an error variance and a number of people -> the power


class Error(NamedTuple):
    """The variance that measurement adds to each person, and its standard error."""

    variance: float
    se: float

    @classmethod
    def of(cls, informed: Informed, layout: Layout, quantities: Sequence[Quantity]) -> Error:
        """In the first quantity, less any second one. Its standard error is by the jackknife."""
        one, hierarchy = layout.find(quantities[0].parameter), layout.hierarchy
        to_terms = layout.to_terms(one, one.between[0])
        first, *second = (one.terms.rows(*one.terms.setting(q))(to_terms)[0] for q in quantities)
        weights, own = first - sum(second), hierarchy.variance_of[: hierarchy.n_own]
        # The prior keeps a parameter that the trials say nothing about from spoiling the others.
        prior = np.r_[hierarchy.scale[hierarchy.term[own]], hierarchy.sd[len(hierarchy.column) :]]

        def variance(kept: Any) -> float:
            between = np.atleast_2d(np.cov(informed.coefficients[kept].T))
            each = informed.information[kept]
            known = np.linalg.solve(np.eye(len(between)) + each @ between, each).mean(axis=0)
            whole = np.linalg.inv(known + np.diag(prior**-2.0) / LARGE_STUDY)
            return max(weights @ (whole - between) @ weights, 1e-12)

        group = np.arange(len(informed.coefficients)) % N_GROUPS
        without = [variance(group != k) for k in np.unique(group)]
        return cls(variance(slice(None)), np.sqrt((len(without) - 1) * np.var(without)))


def link_test(link: float, spread: float) -> Test:
    """A score correlates `link` with the true values. Fisher's z, as in Cohen (1988, ch. 3)."""

    def power(error: float, n: Any) -> Any:
        r = min(abs(link) * spread / np.sqrt(spread**2 + error), 1 - 1e-12)
        t = stats.t.isf(ALPHA / 2, n - 2)
        gap = np.arctanh(r) + r / (2 * (n - 1)) - np.arctanh(t / np.sqrt(t**2 + n - 2))
        return stats.norm.cdf(gap * np.sqrt(n - 3)) if link else ALPHA + 0 * n

    return power


def difference_test(size: float, spread: float, n_groups: int) -> Test:
    """A t test: within people, or between two equal groups that make n together."""

    def power(error: float, n: Any) -> Any:
        freedom, shift = n - n_groups, abs(size) * np.sqrt(n / (spread**2 + error)) / n_groups
        found = stats.nct.sf(stats.t.isf(ALPHA / 2, freedom), freedom, shift)
        return found if size else ALPHA + 0 * n

    return power


def power_rows(test: Test, error: Error, sizes: Sequence[int]) -> list[dict[str, Any]]:
    """`n_needed` is the fewest people that give a power of `AIM`, if any number does."""
    power, every = partial(test, error.variance), np.arange(SMALLEST_STUDY, LARGEST_STUDY + 1)
    needed = next(iter(every[power(every) >= AIM]), np.nan)
    # An error is above 0, so its uncertainty is a factor.
    low, high = error.variance * np.exp(np.array([-1, 1]) * min(error.se / error.variance, 10))
    return [
        {
            "n_people": n,
            "power": float(power(n)),
            "power_se": float(test(low, n) - test(high, n)) / 2,
            "n_needed": needed,
        }
        for n in sizes
    ]
