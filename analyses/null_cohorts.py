"""Simulated cohorts in which an effect or a link is absent, in ways that have misled analyses.

Each set-up simulates one cohort in plain NumPy, fits it with the default settings, and returns the
row that tests the absent effect.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

import fitwm

N_TRIALS = 60  # in a cell
QUIET = {"progress": False}


def people(**columns: object) -> pd.DataFrame:
    table = pd.DataFrame(columns)
    return table.assign(participant=[f"p{number:02}" for number in table.index])


def recall(
    rng: np.random.Generator, log_kappa: np.ndarray, guessing: object = None, **options: object
) -> fitwm.Results:
    """`log_kappa` is people, or people x conditions. `guessing` is each one's rate."""
    kappa = np.exp(log_kappa).reshape(len(log_kappa), -1)
    rates = expit(rng.normal(-2.2, 0.5, len(kappa))) if guessing is None else np.array(guessing)
    person, cell, _ = np.indices((*kappa.shape, N_TRIALS)).reshape(3, -1)
    errors = rng.vonmises(0, kappa[person, cell] * (rng.random(len(person)) > rates[person]))
    names = people(kappa=kappa[:, 0])["participant"].to_numpy()
    trials = pd.DataFrame({"participant": names[person], "error": errors, "set_size": 4})
    trials = trials.assign(cond=np.array(list("abc"))[cell])
    return fitwm.fit(trials, "mixture2", unit="radians", period=360, jobs=1, **QUIET, **options)


def detection(rng: np.random.Generator, slots: np.ndarray, attention: np.ndarray) -> fitwm.Results:
    person, size, change, _ = np.indices((len(slots), 3, 2, N_TRIALS // 2)).reshape(4, -1)
    size = 4 + 2 * size
    knows = rng.random(len(person)) < attention[person] * np.minimum(slots[person] / size, 1)
    names = people(slots=slots)["participant"].to_numpy()
    trials = pd.DataFrame({"participant": names[person], "set_size": size, "change": change})
    trials = trials.assign(response=np.where(knows, change, rng.integers(2, size=len(person))))
    return fitwm.fit(trials.assign(probe="single"), "fixed_capacity", jobs=1, **QUIET)


def effect(results: fitwm.Results, term: str, **options: object) -> pd.Series:
    table = fitwm.effects(results, parameter="kappa", **QUIET, **options)
    return table.set_index(["kind", "term"]).loc["contrast", term]


def link(
    results: fitwm.Results, scores: object, name: str = "kappa[4]", **options: object
) -> pd.Series:
    table = fitwm.relate(results, scores, method="hierarchical", **QUIET, **options)
    row = table[table["parameter"] == name].iloc[0]
    ends = ["r_low", "r_high"] if pd.isna(row["slope"]) else ["ci_low", "ci_high"]
    return row.rename(dict(zip(ends, ["low", "high"], strict=True)))


def correlated_conditions(rng: np.random.Generator) -> pd.Series:
    """24 people, two conditions that correlate .96"""
    log_kappa = rng.normal(2.3, 0.5, (24, 1)) + rng.normal(0, 0.1, (24, 2))
    return effect(recall(rng, log_kappa, vary={"kappa": "cond"}), "cond: b - a")


def one_varied_condition(rng: np.random.Generator) -> pd.Series:
    """24 people, three conditions, of which one varies five times as much"""
    log_kappa = rng.normal(2.3, 0.4, (24, 1)) + rng.normal(0, [0.5, 0.1, 0.1], (24, 3))
    return effect(recall(rng, log_kappa, vary={"kappa": "cond"}), "cond: b - a")


def patients(rng: np.random.Generator) -> pd.Series:
    """12 patients (SD 0.7) against 36 controls (SD 0.3)"""
    groups = people(group=["control"] * 36 + ["patient"] * 12)
    results = recall(rng, rng.normal(2.3, np.repeat([0.3, 0.7], [36, 12])))
    return effect(results, "group: patient - control", group="group", wmc=groups)


def attention_and_not_capacity(rng: np.random.Generator) -> pd.Series:
    """40 people: kappa with K, where it goes with attention alone (r = .8)"""
    trait, own, slots = rng.standard_normal((3, 40))
    other = detection(rng, np.exp(1.1 + 0.25 * slots), expit(1.5 + 0.8 * trait + 0.6 * own))
    return link(recall(rng, 2.3 + 0.5 * trait), other)


def guessers(rng: np.random.Generator) -> pd.Series:
    """40 people: kappa with a score, where three guess and score 2 SDs lower"""
    is_guesser = np.arange(40) < 3
    results = recall(
        rng, rng.normal(2.3, 0.3, 40), np.where(is_guesser, 1, rng.uniform(0.05, 0.2, 40))
    )
    return link(results, people(score=rng.normal(-2 * is_guesser)))


def no_differences(rng: np.random.Generator) -> pd.Series:
    """40 people with the same kappa, against noise"""
    return link(recall(rng, np.full(40, 2.3)), people(score=rng.normal(size=40)))


def opposed_parameters(rng: np.random.Generator) -> pd.Series:
    """24 people: the contrast of two equal links, whose parameters correlate -.7"""
    correlations = [[1, -0.7, 0.2], [-0.7, 1, 0.2], [0.2, 0.2, 1]]
    drawn = rng.multivariate_normal(np.zeros(3), correlations, 24)
    results = recall(rng, 2.3 + 0.6 * drawn[:, :2], vary={"kappa": "cond"})
    pair = ["kappa[a]", "kappa[b]"]
    return link(results, people(score=drawn[:, 2]), " - ".join(pair), contrast=pair)


SET_UPS = (
    *(correlated_conditions, one_varied_condition, patients, attention_and_not_capacity),
    *(guessers, no_differences, opposed_parameters),
)
