"""Short problems that several rules solve, with probes that show which rules a learner holds.

Two stimuli are taught, which differ in several features. One hypothesis then answers the other
stimuli by one feature, and many hypotheses give graded answers. The task is ours. It was chosen in
simulation, by `analyses/design_search.py`, and no real person has done it.
"""

import numpy as np
import pandas as pd

from fitwm.errors import InputError, require_count
from fitwm.limits import MAX_TRIALS_PER_PERSON, MAX_TRIALS_PER_PROBLEM
from fitwm.wording import in_prose

PROBED, SHIFTS = ("new", "all"), ("none", "narrow", "reverse")
MOST_FEATURES = 4


def design(
    rng: np.random.Generator,
    *,
    n_trials: int = 720,
    features: int = 3,
    ambiguous: int | None = None,
    taught: int = 4,
    probes: int = 12,
    rounds: int = 3,
    probed: str = "new",
    shift: str = "none",
) -> pd.DataFrame:
    """As many whole problems as fit into `n_trials`, each with its own pair of stimuli.

    features   How many binary features a stimulus has.
    ambiguous  How many of them predict the label; by default all.
    rounds     In each, `taught` trials with feedback are followed by `probes` without.
    probed     "new" stimuli only, or "all".
    shift      In each round after the first, "narrow" rules one more feature out, and "reverse"
               swaps the labels.
    """
    require_count("features", features, least=2, most=MOST_FEATURES)
    require_count("ambiguous", ambiguous := ambiguous or features, most=features)
    require_count("taught", taught, most=MAX_TRIALS_PER_PROBLEM // 2)
    require_count("probes", probes, most=MAX_TRIALS_PER_PROBLEM // 2)
    require_count("rounds", rounds, most=MAX_TRIALS_PER_PROBLEM // (taught + probes))
    length = rounds * (taught + probes)
    require_count("n_trials", n_trials, least=length, most=MAX_TRIALS_PER_PERSON)
    for name, value, allowed in ("probed", probed, PROBED), ("shift", shift, SHIFTS):
        if value not in allowed:
            raise InputError(f"{name} must be {in_prose(allowed, 'or')}, not {value!r}.")

    corners, stimuli, labels = np.arange(2**features), [], []
    for first in _in_turn(rng, corners, n_trials // length):
        order, shown = rng.permutation(features), []
        sides = _in_turn(rng, np.arange(2), rounds * taught).reshape(rounds, taught)
        for number, side in enumerate(sides):
            n_out = min(number, ambiguous - 1) if shift == "narrow" else 0
            pair = np.array([0, 2**ambiguous - 1]) ^ (2**n_out - 1)
            others = corners if probed == "all" else np.setdiff1d(corners, pair)
            shown += [pair[side], _in_turn(rng, others, probes)]
            labels += [side ^ (shift == "reverse" and number % 2), np.full(probes, np.nan)]
        stimuli.append((np.concatenate(shown)[:, None] >> order ^ first >> np.arange(features)) & 1)
    problem, trial = np.divmod(np.arange(len(category := np.concatenate(labels))), length)
    return pd.DataFrame(
        {
            "problem": (problem + 1).astype(str),
            "phase": np.where(np.isnan(category), "probe", "training"),
            "block": trial // (taught + probes) + 1,
            "trial": trial % (taught + probes) + 1,
            **{f"feature_{k}": own for k, own in enumerate(1.0 * np.vstack(stimuli).T, 1)},
            "category": category,
        }
    )


def _in_turn(rng: np.random.Generator, items: np.ndarray, n: int) -> np.ndarray:
    """n items in random order. All come up before any comes again."""
    return rng.permuted(np.tile(items, (-(-n // len(items)), 1)), axis=1).ravel()[:n]
