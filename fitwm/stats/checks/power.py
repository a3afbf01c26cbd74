"""The power of a study, from how closely a fit of simulated people pins down their average.

A link, a group difference and a mean effect are all weighted averages over people. So each has the
variance (spread² + error²) / N, where the spread between people is known and only the error has to
be measured. That error includes what the fit cannot tell from the other parameters.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from fitwm.design.names import Quantity
from fitwm.inference.posterior import Posterior
from fitwm.models.contract import Floats

ALPHA, AIM = 0.05, 0.8
SMALLEST_STUDY, LARGEST_STUDY = 4, 10_000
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
    def of(cls, posterior: Posterior, quantities: Sequence[Quantity]) -> Error:
        """In the first quantity, less any second one."""
        first, *second = map(posterior.people, quantities)
        people: Floats = first - sum(second)
        n, average = people.shape[1], people.mean(axis=1)
        by_chain = n * posterior.by_chain((average - average.mean()) ** 2).mean(axis=1)
        variance = by_chain.mean()
        # Some people are measured better than others, so another cohort would give another answer.
        apart = people - average[:, None]
        known, whole = apart.mean(axis=0).var(), (apart**2).mean()
        from_people = (whole + variance) * stats.sem(apart.var(axis=0)) / known
        return cls(variance, np.hypot(stats.sem(by_chain), from_people))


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
