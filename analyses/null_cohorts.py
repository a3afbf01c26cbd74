"""Cohorts in which an effect or a link is absent, in ways that have misled analyses.

They are simulated in plain NumPy. `tested` fits one with the default settings.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, i0e

import fitwm

N_TRIALS = 60  # in a condition, or at a set size
ANGLES = np.radians(np.arange(-179.5, 180))
SET_SIZES = np.array([4, 6, 8])
# The typical person's log kappa and logit guess rate; and log K, logit attention and logit guess.
RECALL, DETECTION = np.array([2.3, -2.2]), np.array([1.1, 1.5, 0.0])
QUIET = {"progress": False}


class SetUp(NamedTuple):
    """Each row of `kappa` and `attention` weighs a person's standard normal traits, of which the
    first is their score. `spread` multiplies each person's distance from the typical kappa."""

    name: str
    question: str
    spread: list[float]
    kappa: list[list[float]]
    attention: tuple[float, ...] = ()
    n_guessers: int = 0

    def truth(self, rng: np.random.Generator, score: np.ndarray) -> list[np.ndarray]:
        """For each task, people x parameters on their scales."""
        traits = np.column_stack([score, rng.standard_normal((len(score), len(self.kappa[0]) - 1))])
        kappa = RECALL[0] + np.array(self.spread)[:, None] * traits @ np.transpose(self.kappa)
        guessing = rng.normal(RECALL[1], 0.5, len(score))
        guessing[: self.n_guessers] = np.inf
        tasks = [np.column_stack([kappa, guessing])]
        if self.attention:
            slots, bias = rng.normal(0, [[0.25], [0.3]], (2, len(score)))
            tasks.append(DETECTION + np.column_stack([slots, traits @ self.attention, bias]))
        return tasks

    def people(self, rng: np.random.Generator) -> pd.DataFrame:
        table = pd.DataFrame({"score": rng.standard_normal(len(self.spread))})
        table["score"] -= 2 * (table.index < self.n_guessers)
        table["group"] = np.where(np.array(self.spread) > 1, "patient", "control")
        return table.assign(participant=[f"p{number:02}" for number in table.index])

    @property
    def vary(self) -> dict[str, str]:
        return {"kappa": "none,cond"} if len(self.kappa) > 1 else {}


SET_UPS = (
    SetUp(
        "24 people, two conditions that correlate .96",
        "condition", [1] * 24, [[0, 0.5, 0.1, 0], [0, 0.5, 0, 0.1]],
    ),
    SetUp(
        "24 people, three conditions, of which one varies five times as much",
        "condition", [1] * 24, [[0, 0.4, 0.5, 0, 0], [0, 0.4, 0, 0.1, 0], [0, 0.4, 0, 0, 0.1]],
    ),
    SetUp(
        "12 patients (SD 0.7) against 36 controls (SD 0.3)",
        "group", [1] * 36 + [7 / 3] * 12, [[0, 0.3]],
    ),
    SetUp(
        "40 people: kappa with K, where it goes with attention alone (r = .8)",
        "fit", [1] * 40, [[0, 0.5, 0]], (0, 0.8, 0.6),
    ),
    SetUp("40 people who all have the same kappa, against noise", "score", [1] * 40, [[0, 0]]),
    SetUp(
        "24 people: `--contrast` of two equal links, whose parameters correlate -.7",
        "contrast", [1] * 24, [[0.12, 0.227, 0.542], [0.12, 0.227, -0.542]],
    ),
    SetUp(
        "40 people: kappa with a score, where three guess and score 2 SDs lower",
        "score", [1] * 40, [[0, 0.3]], n_guessers=3,
    ),
)  # fmt: skip


def recall_chances(x: np.ndarray) -> np.ndarray:
    """Conditions x `ANGLES`, for one person."""
    kappa, guess = np.exp(x[:-1, None]), expit(x[-1])
    chances = (1 - guess) * np.exp(kappa * (np.cos(ANGLES) - 1)) / i0e(kappa) + guess
    return chances / chances.sum(axis=1, keepdims=True)


def detection_chances(x: np.ndarray) -> np.ndarray:
    """Each set size without and then with a change, x the two responses, for one person."""
    knows = expit(x[1]) * np.minimum(np.exp(x[0]) / SET_SIZES, 1)
    says_change = (np.outer(knows, [0, 1]) + (1 - knows[:, None]) * expit(x[2])).ravel()
    return np.column_stack([1 - says_change, says_change])


# For each task: its model, its chances, and the trials in each of their rows.
TASKS = (
    ("mixture2", recall_chances, N_TRIALS),
    ("fixed_capacity", detection_chances, N_TRIALS // 2),
)


def trials_of(
    rng: np.random.Generator, truth: list[np.ndarray], names: pd.Series
) -> list[pd.DataFrame]:
    tables = []
    for people, (model, chances, n) in zip(truth, TASKS, strict=False):
        drawn = np.array([[rng.choice(len(p), n, p=p) for p in chances(x)] for x in people])
        (person, cell, _), outcome = np.indices(drawn.shape).reshape(3, -1), drawn.ravel()
        if model == "mixture2":
            own = {
                "error": np.degrees(ANGLES[outcome]),
                "set_size": 4,
                "cond": np.array([*"abc"])[cell],
            }
        else:
            own = {"set_size": SET_SIZES[cell // 2], "change": cell % 2, "response": outcome}
            own["probe"] = "single"
        tables.append(pd.DataFrame({"participant": names.to_numpy()[person], **own}))
    return tables


def tested(set_up: SetUp, seed: list[int]) -> pd.Series:
    """One cohort's `low`, `high` and `note`, for the effect that is absent."""
    rng = np.random.default_rng(seed)
    people = set_up.people(rng)
    colour, *change = trials_of(rng, set_up.truth(rng, people["score"]), people["participant"])
    results = fitwm.fit(colour, "mixture2", vary=set_up.vary, period=360, jobs=1, **QUIET)
    if set_up.question in ("condition", "group"):
        groups = {"group": "group", "wmc": people} if set_up.question == "group" else {}
        table = fitwm.effects(results, parameter="kappa", **groups, **QUIET)
        return table.query("kind == 'contrast'").iloc[0][["low", "high", "note"]]
    scores = fitwm.fit(change[0], "fixed_capacity", jobs=1, **QUIET) if change else people
    pair = ["kappa[a]", "kappa[b]"] if set_up.question == "contrast" else []
    table = fitwm.relate(results, scores, contrast=pair, method="hierarchical", **QUIET)
    row = table.query("sample == 'all'").iloc[-1 if pair else 0]
    ends = ["r_low", "r_high"] if pair else ["ci_low", "ci_high"]
    return row[[*ends, "note"]].set_axis(["low", "high", "note"])
