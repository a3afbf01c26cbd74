"""From support for each label to a response.

With K labels, P(k) = lapse / K + (1 - lapse) s_k^g / sum of s^g, where g is `determinism`. The
particle filter paper's probability matching is g = 1 and no lapse. With probability `repetition`,
the person instead gives the response that they last gave to the same stimulus in this problem.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fitwm.compiled import kernel, step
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
    responses, second = np.empty((2, len(repetition)))
    for chance, (rows, _, _, labels, previous) in zip(chances, data.codings, strict=True):
        responses[rows] = labels[_draw(chance, previous, repetition[rows], draws[rows])]
        second[rows] = chance @ (labels == 1)
    return responses, second


@kernel
def _draw(chances: Floats, previous: Indices, repetition: Floats, draws: Floats) -> Indices:
    """Also mixes the repetition into `chances`."""
    responses = np.zeros(len(chances), np.int64)
    for trial, earlier in enumerate(previous):
        left = draws[trial]
        for label in range(chances.shape[1]):
            if earlier != ABSENT:
                chances[trial, label] += repetition[trial] * (
                    (label == responses[earlier]) - chances[trial, label]
                )
            responses[trial] = label if left >= 0 else responses[trial]
            left -= chances[trial, label]
    return responses
