"""One person's fit beside PyBADS and PyVBMC, which drive fitwm's own likelihood.

Both run in their modes for noisy targets, and otherwise with their defaults. PyBADS gives one
optimum, and both optima are then scored on fresh seeds. PyVBMC gets our priors and a measured
noise SD, and both evidences are held to a run of our sampler with more draws and another seed.
"""

import logging

import numpy as np
import pandas as pd
from pybads import BADS
from pyvbmc import VBMC

import fitwm
from analyses.benchmarks.timing import QUIET, row, timed
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.maximum.space import Space
from fitwm.inference.person import fit_person
from fitwm.tasks.reading.read import read_trials
from tests.inference.toy_models import coded_units

# The data, and how many people at even steps through them meet PyBADS and PyVBMC.
CASES = {"particle_filter": ("lewandowsky2011", 3, 1), "svgp": ("bays2009", 1, 1)}
VBMC_RUNS = 4  # at each point, to measure the noise


def bound(name: str, trials: pd.DataFrame, **options) -> Likelihood:
    return Likelihood(*coded_units(name, read_trials(trials), **options))


def with_pybads(likelihood: Likelihood) -> dict[str, float]:
    rng, space = np.random.default_rng(1), Space(likelihood.columns)

    def place(point: np.ndarray) -> np.ndarray:
        return space.x(np.atleast_2d(point), likelihood.prior.mean)

    def natural(point: np.ndarray) -> dict[str, float]:
        return {name: own.item() for name, own in likelihood.naturals(place(point)).items()}

    def loss(point: np.ndarray) -> float:
        return -likelihood.runs(place(point), rng, 1.0, 1).sum()

    ends = (np.full(len(space), u) for u in (0.4, 0.0, 1.0, 0.1, 0.9))
    options = {"uncertainty_handling": True, "display": "off", "random_seed": 1}
    return natural(BADS(loss, *ends, options=options).optimize()["x"])


def fresh_score(name: str, trials: pd.DataFrame, values: dict) -> float:
    return fitwm.fit(trials, name, params=values, seed=2, effort=2, **QUIET).fits["log_lik"].item()


def for_the_maximum(name: str, trials: pd.DataFrame) -> dict:
    likelihood = bound(name, trials)
    fit, ours = timed(fit_person, likelihood.coded, {}, True)
    found, theirs = timed(with_pybads, likelihood)
    own = {column.name: fit.summary[column.name] for column in likelihood.columns}
    lead = fresh_score(name, trials, own) - fresh_score(name, trials, found)
    return {"ours": ours, "theirs": theirs, "lead": lead}


def our_evidence(likelihood: Likelihood) -> float:
    return fit_person(likelihood.coded, {}, True).alone.log_evidence


def with_pyvbmc(likelihood: Likelihood) -> float:
    rng, prior = np.random.default_rng(1), likelihood.prior
    np.random.seed(1)  # noqa: NPY002  (PyVBMC draws from NumPy's global generator)

    def target(x: np.ndarray) -> tuple[float, float]:
        runs = likelihood.runs(np.atleast_2d(x), rng, 1.0, VBMC_RUNS)[0].sum(axis=1)
        mean = np.logaddexp.reduce(runs) - np.log(len(runs))
        noise = max(runs.std(ddof=1) / len(runs) ** 0.5, 0.1)
        return float(mean + prior.log_density(np.atleast_2d(x))[0]), float(noise)

    options = {"specify_target_noise": True, "display": "off"}
    plausible = (prior.mean + side * prior.sd for side in (-1, 1))
    search = VBMC(target, prior.mean, None, None, *plausible, options=options)
    return search.optimize()[1]["elbo"]


def for_the_evidence(name: str, trials: pd.DataFrame) -> dict:
    own, ours = timed(our_evidence, bound(name, trials))
    found, theirs = timed(with_pyvbmc, bound(name, trials))
    truth = our_evidence(bound(name, trials, effort=3, seed=2))
    return {"ours": ours, "theirs": theirs, "our": abs(own - truth), "their": abs(found - truth)}


def measure_model(name: str) -> list[dict]:
    dataset, n_maxima, n_evidences = CASES[name]
    people = [trials for _, trials in fitwm.read(dataset).groupby("participant", sort=False)]
    fitwm.fit(people[-1].head(40), name, effort=0.1, **QUIET)  # loads the kernels

    def races(race, n: int) -> pd.DataFrame:
        step = len(people) // n
        return pd.DataFrame(race(name, trials) for trials in people[step // 2 :: step][:n])

    def times(mean: pd.Series, n: int) -> tuple[float, str]:
        text = f"{mean['ours']:.1f} s against {mean['theirs']:.1f} s (n = {n})"
        return mean["theirs"] / mean["ours"], text

    ratio, text = times(mean := races(for_the_maximum, n_maxima).mean(), n_maxima)
    note = f"{text}; our log-likelihood leads by {mean['lead']:.1f}"
    whole = row(f"one person's whole `{name}` fit", "PyBADS", 2, ratio, note)
    ratio, text = times(mean := races(for_the_evidence, n_evidences).mean(), n_evidences)
    note = f"{text}; log evidence off by {mean['our']:.2f} against {mean['their']:.2f}"
    return [row(f"one person's `{name}` posterior and evidence", "PyVBMC", 20, ratio, note), whole]


def measure() -> list[dict]:
    logging.disable(logging.WARNING)
    return [one for name in CASES for one in measure_model(name)]
