"""From support for each label to a response.

With K labels, P(k) = lapse / K + (1 - lapse) s_k^g / sum of s^g, where g is `determinism`. The
particle filter paper's probability matching is g = 1 and no lapse. With probability `repetition`,
the person instead gives the response that they last gave to the same stimulus in this problem.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fitwm.compiled import bare_step, kernel, step
from fitwm.models.category.sequence import ABSENT, Indices, Sequence
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter, Values

DETERMINISM = Parameter(
    "determinism",
    "1 matches the believed probability; larger values maximise",
    1.0,
    (0.1, 2000.0),
    limits=(0.0, 1e4),
    usual=(1.0, 5.0),
    log=True,
    per_trial=True,
    prior=(3.0, 2.0),
)
LAPSE = Parameter(
    "lapse",
    "probability of a random response",
    0.0,
    (0.0, 0.99),
    limits=(0.0, 1.0),
    usual=(0.0, 0.2),
    log=True,
    offset=0.02,
    per_trial=True,
    prior=(0.03, 1.5),
    off=0.0,
)
REPETITION = replace(
    LAPSE,
    name="repetition",
    description="probability of repeating the last response to the same stimulus",
    usual=(0.02, 0.15),
    offset=0.05,
    prior=(0.05, 1.5),
)


@step
def response_probability(
    odds_against: Any, n_labels: int, lapse: Any, repetition: Any, response: int, last: int
) -> Any:
    """`odds_against` sums (s_k / s_response)^g over the other labels."""
    one = np.float32(1)
    fresh = lapse * np.float32(1 / n_labels) + (one - lapse) / (one + odds_against)
    return fresh + repetition * np.float32(last != ABSENT) * (np.float32(response == last) - fresh)


def respond(
    data: Sequence, chances: list[Floats], values: Values, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Responses in the table's codes, and the probability that each had of being code 1.

    `chances` are each problem's trials x labels, before any repetition.
    """
    repetition = np.broadcast_to(values["repetition"], len(data.answered)).astype(float)
    draws = rng.random(len(repetition))
    responses = [
        _draw(chance, coding.previous, repetition[coding.rows], draws[coding.rows])
        for chance, coding in zip(chances, data.codings, strict=True)
    ]
    return in_codes(data, responses, chances)


def in_codes(
    data: Sequence, responses: list[Indices], chances: list[Floats]
) -> tuple[Floats, Floats]:
    """See `respond`."""
    labels = [coding.labels for coding in data.codings]
    return (
        np.concatenate([own[drawn] for own, drawn in zip(labels, responses, strict=True)]),
        np.concatenate([chance @ (own == 1) for own, chance in zip(labels, chances, strict=True)]),
    )


@bare_step
def draw_response(chances: Floats, last: int, repetition: float, left: float) -> int:
    """`left` is a uniform number. Also mixes the repetition into `chances`."""
    response = 0
    for label in range(len(chances)):
        if last != ABSENT:
            chances[label] += repetition * ((label == last) - chances[label])
        response = label if left >= 0 else response
        left -= chances[label]
    return response


@kernel
def _draw(chances: Floats, previous: Indices, repetition: Floats, draws: Floats) -> Indices:
    responses = np.zeros(len(chances), np.int64)
    for trial, earlier in enumerate(previous):
        last = ABSENT if earlier == ABSENT else responses[earlier]
        responses[trial] = draw_response(chances[trial], last, repetition[trial], draws[trial])
    return responses
