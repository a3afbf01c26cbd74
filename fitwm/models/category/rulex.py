"""RULEX (Nosofsky, Palmeri & McKinley, 1994): a search for a rule, and then for its exceptions.

The learner first looks for one feature that is never wrong. Failing that, it tries features that
are usually right, and pairs of features, in either order. A rule that lasts through its window
becomes permanent. From then on, or once no rule is left, it may store a stimulus that it has no
right answer for, as a pattern on some of the features. Stored patterns overrule the rule.
"""

from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from fitwm.models.category.plain.learner import Learner
from fitwm.models.category.plain.loops import Answered, Layout, Shown
from fitwm.models.category.response import LAPSE
from fitwm.models.category.sequence import Indices, values_by_problem
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values

PERFECT, IMPERFECT, PAIR, NO_RULE = range(4)
SPREAD = 0.1  # of people's strict criteria, on either side of the parameter
MOST_FEATURES = 62  # a pattern is the bits of one number


class Mind(NamedTuple):
    search: Indices  # the rules still to try, as (kind, feature, other feature); the first is held
    criterion: float
    window: float  # in trials
    is_settled: bool
    counts: Indices  # pair of values x label, since the rule was taken up
    exceptions: Indices  # for each stimulus that gave one: (features, their values, label)


def _bits(stimulus: Floats) -> int:
    bits = 0
    for feature in range(len(stimulus)):
        bits |= int(stimulus[feature]) << feature
    return bits


def _cell(rule: Indices, bits: int) -> int:
    return 2 * (bits >> rule[1] & 1) + (bits >> rule[2] & 1)


def _lean(rule: Indices, counts: Indices, bits: int) -> int:
    """Above 0 if the rule says label 1, and below if 0. A feature's two values are opposed."""
    if rule[0] == NO_RULE:
        return 0
    cell = _cell(rule, bits)
    lean = counts[cell, 1] - counts[cell, 0]
    return lean if rule[0] == PAIR else lean - counts[3 - cell, 1] + counts[3 - cell, 0]


def _accuracy(rule: Indices, counts: Indices) -> float:
    """Of the rule as it now stands, on the trials since it was taken up."""
    if rule[0] != PAIR:
        return max(counts[0, 0] + counts[3, 1], counts[0, 1] + counts[3, 0]) / counts.sum()
    hits = 0
    for cell in range(4):
        hits += max(counts[cell, 0], counts[cell, 1])
    return hits / counts.sum()


def _matches(exceptions: Indices, k: int, bits: int) -> bool:
    return exceptions[k, 0] != 0 and bits & exceptions[k, 0] == exceptions[k, 1]


def _test_rule(mind: Mind, bits: int, label: int, values: Values) -> Mind:
    search, criterion, window, _, counts, exceptions = mind
    rule = search[0]
    counts[_cell(rule, bits), label] += 1
    n_trials, accuracy = counts.sum(), _accuracy(rule, counts)
    is_due, needed = bool(n_trials >= 2 * window), 0.0
    if rule[0] == PERFECT:
        needed = 1.0
    elif is_due:
        needed = values["pair_criterion"] if rule[0] == PAIR else criterion
    elif n_trials >= window:
        needed = values["lax_criterion"]
    if accuracy >= needed:
        return Mind(search, criterion, window, is_due, counts, exceptions)
    counts[:] = 0
    return Mind(search[1:], criterion, window, search[1, 0] == NO_RULE, counts, exceptions)


def _revise_exceptions(
    mind: Mind, trial: Answered, values: Values, rng: np.random.Generator
) -> None:
    bits, rule, exceptions = _bits(trial.stimulus), mind.search[0], mind.exceptions
    is_known, n_stored = _lean(rule, mind.counts, bits) * (2 * trial.label - 1) > 0, 0
    for k in range(len(exceptions)):
        if _matches(exceptions, k, bits):
            if exceptions[k, 2] == trial.label:
                is_known = True
            else:
                exceptions[k, 0] = 0
        n_stored += exceptions[k, 0] != 0
    if is_known:
        return
    features, chance = 0, values["retention"] ** n_stored
    for feature in range(len(trial.stimulus)):
        if feature == rule[1] or feature == rule[2] or rng.random() < values["storage"]:
            features, chance = features | 1 << feature, chance * values["storage"]
    if rng.random() < chance:
        own = exceptions[trial.item]
        own[0], own[1], own[2] = features, bits & features, trial.label


def _shuffled(n: int, rng: np.random.Generator) -> Indices:
    order = np.arange(n)
    for k in range(1, n):
        other = int(rng.random() * (k + 1))
        order[k], order[other] = order[other], order[k]
    return order


class Rulex(Learner):
    name = "rulex"
    title = "RULEX"
    by_default = False
    summary = "A search through single rules and pairs of features, and then stored exceptions"
    citation = (
        "Nosofsky, R. M., Palmeri, T. J., & McKinley, S. C. (1994). Rule-plus-exception model of "
        "classification learning. Psychological Review, 101, 53-79."
    )
    departures = (
        "Features were equally salient. A rule gave the commoner label since it was taken up, and "
        "was judged by how many of those trials it then fitted. The response error was a lapse, "
        "and we added a tendency to repeat the last response to a stimulus."
    )
    parameters = (
        Parameter(
            "storage", "pstor: probability of noting, and then of storing, each feature of an "
            "exception", 0.8, (0.05, 0.999), usual=(0.6, 0.95), prior=(0.8, 1.2),
        ),
        Parameter(
            "retention", "capac: each stored exception multiplies the chance of another by this",
            0.8, (0.05, 0.999), usual=(0.5, 0.98), prior=(0.8, 1.5),
        ),
        Parameter(
            "criterion", "scrit: the accuracy that makes a rule on one feature permanent", 0.75,
            (0.5, 0.99), limits=(0.0, 1.0), usual=(0.6, 0.85), prior=(0.75, 0.6),
        ),
        Parameter(
            "branching", "probability of trying imperfect single rules before pairs", 0.1,
            (0.01, 0.99), limits=(0.0, 1.0), usual=(0.05, 0.6), prior=(0.3, 1.5),
        ),
        Parameter(
            "window", "the least time that a rule is given, in passes through the stimuli; at "
            "twice this it is kept or dropped", 1.0, (0.1, 8.0), free=False, log=True,
            prior=(1.0, 0.8),
        ),
        Parameter(
            "lax_criterion", "lcrit: the accuracy that keeps a rule under test", 0.55, (0.5, 0.99),
            free=False, limits=(0.0, 1.0),
        ),
        Parameter(
            "pair_criterion", "ccrit: the accuracy that makes a rule on two features permanent",
            1.0, (0.5, 1.0), free=False, limits=(0.0, 1.0),
        ),
        replace(LAPSE, default=0.05, usual=(0.02, 0.2), prior=(0.08, 1.2)),
    )  # fmt: skip
    constants: ClassVar[Values] = {"determinism": 1.0}

    def refusal(self, table: pd.DataFrame) -> str | None:
        n_labels, n_values = values_by_problem(table)
        if n_labels > 2 or (n_values > 2).any(axis=None) or n_values.shape[1] > MOST_FEATURES:
            return "it is published for two categories, and features with two values each"
        return None

    def start(self, problem: Layout, values: Values, rng: np.random.Generator) -> Mind:  # type: ignore[override]
        n, n_taught = len(problem.feature), 0
        for item in range(len(problem.taught)):
            n_taught += problem.taught[item].sum() > 0
        search, place = np.full((2 * n + n * (n - 1) // 2 + 1, 3), -1), 0
        singles_first = rng.random() < values["branching"]
        for kind in (PERFECT, IMPERFECT, PAIR) if singles_first else (PERFECT, PAIR, IMPERFECT):
            for pair in _shuffled(n * n, rng):
                first, second = divmod(pair, n)
                if first < second if kind == PAIR else first == second:
                    search[place, 0], search[place, 1], search[place, 2] = kind, first, second
                    place += 1
        search[place, 0] = NO_RULE
        criterion = min(values["criterion"] + SPREAD * (2 * rng.random() - 1), 1.0)
        counts, exceptions = (
            np.zeros((4, 2), np.int64),
            np.zeros((len(problem.taught), 3), np.int64),
        )
        return Mind(search, criterion, values["window"] * n_taught, n == 0, counts, exceptions)

    def predict(self, mind: Mind, trial: Shown, values: Values) -> tuple[float, float]:
        bits, ones, total = _bits(trial.stimulus), 0, 0
        for k in range(len(mind.exceptions) if mind.is_settled else 0):
            if _matches(mind.exceptions, k, bits):
                ones, total = ones + mind.exceptions[k, 2], total + 1
        if 0 < ones < total:
            return np.log(total - ones), np.log(ones)
        lean = 2 * ones - total if total else _lean(mind.search[0], mind.counts, bits)
        return -np.inf if lean > 0 else 0.0, -np.inf if lean < 0 else 0.0

    def update(self, mind: Mind, trial: Answered, values: Values, rng: np.random.Generator) -> Mind:  # type: ignore[override]
        if not mind.is_settled:
            return _test_rule(mind, _bits(trial.stimulus), trial.label, values)
        _revise_exceptions(mind, trial, values, rng)
        return mind
