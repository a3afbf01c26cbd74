"""Are the regressions' intervals honest?

    python -m analyses.regression_calibration null --cohorts 100
    python -m analyses.regression_calibration one-step

`null` counts the cohorts of `null_cohorts` in which an interval excludes 0. Finished cohorts are
kept, so a rerun with more of them does only the rest.

`one-step` gives cohorts stand-in profiles that behave like fitted ones: they flatten towards high
capacities, differ in precision between people, and carry Monte Carlo noise at every rung.
"""

from collections.abc import Callable
from dataclasses import dataclass

import joblib
import numpy as np
import pandas as pd
import typer
from fitwm.inference.profile import rung_edges
from scipy.special import softmax
from scipy.stats import binomtest

from analyses.null_cohorts import SET_UPS
from analyses.publish import RESULTS, put_table, with_error
from fitwm.stats.regression.one_step import one_step_regression
from fitwm.stats.regression.two_step import robust_regression

PARTICLES = (1, 2, 4, 8, 16, 32, 64, 100)
INDUCING_POINTS = (1, 2, 3, 4, 5, 6, 8, 12)
MONTE_CARLO_ERROR = 0.3


@dataclass(frozen=True)
class Scenario:
    """Log capacity is Normal(log `median` + `slope` x score, `tau`), for a z-scored score.

    A person's data measure -2 / sqrt(capacity), with an error of about `noise`. `overconfidence`
    multiplies the profile, as a pseudo-likelihood would, and so calls for the bootstrap.
    """

    name: str
    ladder: tuple[int, ...]
    people: int
    median: float
    slope: float
    tau: float
    noise: float
    cohorts: int = 500
    unlinked_cohorts: int = 2000
    overconfidence: float = 1.0


SCENARIOS = (
    Scenario("L, sharp profiles", PARTICLES, 113, 8, 0.4, 0.8, 0.1),
    Scenario("L, vague profiles", PARTICLES, 113, 8, 0.4, 0.8, 0.35),
    Scenario("L, half at 1", PARTICLES, 113, 1.5, 0.6, 1.8, 0.3),
    Scenario("L, a fifth past the ladder", PARTICLES, 113, 35, 0.4, 1.2, 0.1),
    Scenario("L, the same with rungs to 1,000", (*PARTICLES, 300, 1000), 113, 35, 0.4, 1.2, 0.1),
    Scenario("L, small cohort", PARTICLES, 30, 8, 0.4, 0.8, 0.2),
    Scenario("R, small cohort", INDUCING_POINTS, 20, 4, 0.2, 0.35, 0.15),
    Scenario("L, pseudo-likelihood", PARTICLES, 113, 8, 0.4, 0.8, 0.2, 100, 200, 3.0),
)


def cohort(scenario: Scenario, slope: float, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Each person's profile, and their score."""
    score, residual, jitter, error = rng.standard_normal((4, scenario.people))
    capacity = scenario.median * np.exp(slope * score + scenario.tau * residual)
    noise = scenario.noise * np.exp(0.3 * jitter)
    measured = -2 / np.sqrt(np.maximum(capacity.round(), 1)) + noise * error
    misfit = (measured[:, None] + 2 / np.sqrt(scenario.ladder)) / noise[:, None]
    return rng.normal(-scenario.overconfidence * misfit**2 / 2, MONTE_CARLO_ERROR), score


def calibrate(scenario: Scenario) -> dict[str, object]:
    rng, ladder = np.random.default_rng(1), scenario.ladder
    bootstrap, rows = scenario.overconfidence != 1, []
    for _ in range(scenario.cohorts):
        profiles, score = cohort(scenario, scenario.slope, rng)
        fit = one_step_regression(ladder, profiles, score, bootstrap=bootstrap)
        log_capacity = softmax(profiles + np.log(np.diff(rung_edges(ladder))), 1) @ np.log(ladder)
        two_step = robust_regression(log_capacity, score[:, None])
        rows.append(
            {
                "one-step slope": fit.slope / scenario.slope,
                "two-step slope": two_step["slope"] / scenario.slope,
                "one-step coverage": fit.low <= scenario.slope <= fit.high,
                "two-step coverage": two_step["ci_low"] <= scenario.slope <= two_step["ci_high"],
            }
        )
    unlinked = (
        one_step_regression(ladder, *cohort(scenario, 0, rng), interval=False, bootstrap=bootstrap)
        for _ in range(scenario.unlinked_cohorts)
    )
    measures = {**pd.DataFrame(rows), "false positives": pd.Series(f.p < 0.05 for f in unlinked)}
    figures = {name: with_error(100 * c.mean(), 100 * c.sem(), 1) for name, c in measures.items()}
    return {"cohort": scenario.name, "people": scenario.people, **figures}


def null_row(set_up: Callable[[np.random.Generator], pd.Series], number: int) -> pd.Series:
    return set_up(np.random.default_rng([number, *set_up.__name__.encode()]))


def null_rate(name: str, rows: pd.DataFrame) -> dict[str, object]:
    is_false = (rows["low"] > 0) | (rows["high"] < 0)
    is_announced = rows["note"].str.contains("at chance")
    low, high = binomtest(int(is_false.sum()), len(rows)).proportion_ci()
    return {
        "set-up": name,
        "cohorts": len(rows),
        "exclude 0": is_false.sum(),
        "% [95% CI]": f"{is_false.mean():.0%} [{low:.0%}, {high:.0%}]".replace("%", ""),
        "of these, with a note on guessers": (is_false & is_announced).sum(),
    }


app = typer.Typer()


@app.command()
def null(cohorts: int = 100, jobs: int = -1) -> None:
    kept = joblib.delayed(joblib.Memory(RESULTS / "null-cohorts", verbose=0).cache(null_row))
    rows = joblib.Parallel(jobs)(kept(one, k) for k in range(cohorts) for one in SET_UPS)
    tables = (pd.DataFrame(rows[k :: len(SET_UPS)]) for k in range(len(SET_UPS)))
    names = (str(one.__doc__) for one in SET_UPS)
    put_table("formulas", "null-rates", pd.DataFrame(map(null_rate, names, tables, strict=True)))


@app.command()
def one_step() -> None:
    put_table("recovery", "one-step", pd.DataFrame(map(calibrate, SCENARIOS)))


if __name__ == "__main__":
    app()
