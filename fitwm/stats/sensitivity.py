"""Whether people who only guessed drive a result: it is estimated again without them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitwm.design.design import Design
from fitwm.design.layout import FEWEST_PEOPLE
from fitwm.design.units import unit_key
from fitwm.errors import InputError
from fitwm.inference.posterior import spread_of
from fitwm.stats.regression.estimates import Estimates
from fitwm.stats.variants import Variant, has_flag, sample_again
from fitwm.wording import counted, in_prose, listing

MOVED = 1 / 4  # of an interval's width, which is about one posterior SD
WIDENED = 1.5
MOST_CHANGES = 6


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        return int(self.low > 0) - int(self.high < 0)

    def has_moved_from(self, other: Interval) -> bool:
        return abs(self.estimate - other.estimate) > MOVED * (self.high - self.low)


def _at_chance(variant: Variant) -> set[str]:
    flagged = variant.fits[has_flag(variant.fits, "at_chance")]
    return set(map(unit_key, flagged[["participant", *variant.by]].astype(object).to_numpy()))


def guessers_in(variant: Variant, design: Design) -> list[str]:
    flagged = _at_chance(variant)
    return list(dict.fromkeys(unit.participant for unit in design.units if unit.key in flagged))


def without_guessers(variant: Variant, design: Design) -> Design:
    """Of someone who was fitted level by level, only the levels at chance go."""
    flagged = _at_chance(variant)
    units = [unit for unit in design.units if unit.key not in flagged]
    fewer = design.among({unit.participant for unit in units})
    if len(fewer.people) < FEWEST_PEOPLE:
        raise InputError(f"{_without(guessers_in(variant, design))}, too few people are left")
    fewer.units = units
    return fewer


def what_changes(guessers: Sequence[str], full: Interval, rest: Interval, is_tested: bool) -> str:
    """A clause for a note, if the `rest` give another result. A tested one is set against 0."""
    if np.isnan(full.estimate):
        return ""
    if np.isnan(rest.estimate):
        change = "this cannot be estimated"
    elif is_tested and rest.sign != full.sign:
        change = ["includes 0", "lies above 0", "lies below 0"][rest.sign]
        change = f"the interval {change}"
    elif rest.has_moved_from(full):
        change = f"the estimate is clearly {'higher' if rest.estimate > full.estimate else 'lower'}"
    elif full.high - full.low > WIDENED * (rest.high - rest.low):
        change = "the interval is much narrower"
    else:
        return ""
    return f"{_without(guessers)}, {change}"


def guessers_note(variant: Variant) -> str:
    """Sentences on what the people at chance do to the fit's means and SDs, if they do anything."""
    if variant.lacks_population or not _at_chance(variant):
        return ""
    start = f"Under {variant.label},"
    if variant.lacks_model:
        return (
            f"{start} people at chance may drive the population. To check, {variant.lacks_model}."
        )
    try:
        fewer = without_guessers(variant, variant.design)
    except InputError as error:
        return f"{start} {error} for a population, so it describes mostly guessing."
    full = Estimates(variant.design, variant.posterior)
    rest = Estimates(fewer, sample_again([(variant, fewer)]))
    changes = []
    for quantity in (one for one in full.fitted if one in rest.fitted):
        name, both = quantity.name(), (full, rest)
        pairs = {
            f"the SD of {name}": [Interval(*spread_of(own.sd(quantity))) for own in both],
            f"the typical {name}": [Interval(*own.typical(quantity)) for own in both],
        }
        changes += [
            f"{what} goes from {before.estimate:.3g} to {after.estimate:.3g}"
            for what, (before, after) in pairs.items()
            if after.has_moved_from(before)
        ]
    if not changes:
        return ""
    shown = changes[:MOST_CHANGES]
    if len(changes) > len(shown):
        shown.append(f"{len(changes) - len(shown)} more figures change")
    sentences = [
        f"{start} {_without(guessers_in(variant, variant.design))}, {in_prose(shown)}.",
        *rest.posterior.problems,
        "To leave them out, fit with --where participant!=A,B.",
    ]
    return " ".join(sentences)


def _without(guessers: Sequence[str]) -> str:
    return f"without the {counted(len(guessers), 'participant')} at chance ({listing(guessers)})"
