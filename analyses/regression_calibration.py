"""Are the regressions' intervals honest?

    python -m analyses.regression_calibration in-bulk
    python -m analyses.regression_calibration in-full --cohorts 100
    python -m analyses.regression_calibration one-step

The first two count the cohorts of `null_cohorts` in which an interval excludes 0. `in-full` fits
each one, and keeps it, so a rerun with more cohorts does only the rest.

`one-step` gives cohorts stand-in profiles that behave like fitted ones: they flatten towards high
capacities, differ in precision between people, and carry Monte Carlo noise at every rung.
"""

from dataclasses import dataclass

import joblib
import numpy as np
import pandas as pd
import typer
from scipy.special import softmax
from scipy.stats import binomtest

from analyses.null_cohorts import SET_UPS, tested
from analyses.null_in_bulk import tested_in_bulk
from analyses.publish import RESULTS, put_table, with_error, with_interval
from fitwm.inference.maximum.profile import rung_edges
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


def null_rate(name: str, cohorts: pd.DataFrame) -> dict[str, object]:
    is_false = (cohorts["low"] > 0) | (cohorts["high"] < 0)
    ends = binomtest(int(is_false.sum()), len(cohorts)).proportion_ci()
    share = with_interval(100 * is_false.mean(), 100 * ends.low, 100 * ends.high, 1)
    row = {"set-up": name, "cohorts": len(cohorts), "% that exclude 0 [95% CI]": share}
    if "note" in cohorts:
        row["of these, with a note"] = (is_false & cohorts["note"].ne("")).sum()
    return row


app = typer.Typer()


@app.command()
def in_bulk(cohorts: int = 1000) -> None:
    rows = [
        null_rate(one.name, tested_in_bulk(one, cohorts, [number]))
        for number, one in enumerate(SET_UPS)
        if not one.n_guessers
    ]
    put_table("formulas", "null-rates", pd.DataFrame(rows))


@app.command()
def in_full(cohorts: int = 100, jobs: int = -1) -> None:
    kept = joblib.delayed(joblib.Memory(RESULTS / "null-cohorts", verbose=0).cache(tested))
    rows = []
    for number, one in enumerate(SET_UPS):
        found = joblib.Parallel(jobs)(kept(one, [number, k]) for k in range(cohorts))
        rows.append(null_rate(one.name, pd.DataFrame(found)))
    print(pd.DataFrame(rows).to_string(index=False))


@app.command()
def one_step() -> None:
    put_table("recovery", "one-step", pd.DataFrame(map(calibrate, SCENARIOS)))


if __name__ == "__main__":
    app()
