"""Does `rule_probe` measure L, and is the power that `recover` states right?

python -m analyses.planning [probe | false-link | power ...]
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

from analyses.design_search import people_of
from analyses.null_in_bulk import LEAST_INFORMATION, sample
from analyses.publish import put_table, with_error, with_interval
from fitwm.commands.cohorts import trials_of_task
from fitwm.commands.studies import POWER_PEOPLE
from fitwm.design.design import Design
from fitwm.design.layout import Layout
from fitwm.design.names import Quantity
from fitwm.design.specification import specify
from fitwm.design.units import split_into_units
from fitwm.inference.gaussian import normalised
from fitwm.inference.importance import Importance
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.posterior import ENDS, Posterior
from fitwm.inference.proposal import Proposal
from fitwm.simulation.cohorts import simulate_cohort
from fitwm.simulation.information import inform
from fitwm.simulation.people import Drawn
from fitwm.stats.checks import power
from fitwm.stats.regression.estimates import Estimates
from fitwm.stats.regression.people import gather, with_columns

PAGE, MODEL = "planning", "forgetful_filter"
N_PEOPLE, N_DEPARTING, N_SEEDS = 60, 20, (8, 32)
N_COHORTS, COHORT, LINK = 400, 40, 0.7
SEED, EFFORT, EFFECTIVE_DRAWS = 2, 0.5, 20  # not the seed of the search
# People who differ from the model. The first two are typical of Lewandowsky's (2011) people.
DEPARTURES = [{"error_moves": 11}, {"exceptions": 0.2}, {"probe_moves": 0.5}]


def log_capacities(departure: dict, n: int) -> np.ndarray:
    """True and estimated, by each person's posterior mean under the default model.

    The prior is the population that they come from, which spares the cost of fitting it.
    """
    template, found = trials_of_task("rule_probe", n, SEED, {}), []
    [spec], [true] = (specify(MODEL, template, params=own, seed=SEED) for own in ({}, departure))
    population = people_of(spec)
    trials = simulate_cohort(Drawn(true, {}, population), template, None)
    design, prior = Design(spec, trials, split_into_units(trials, [])), population.normal
    for unit in design.units:
        likelihood = Likelihood(design.coded(unit))
        rng = likelihood.rng()

        def log_lik(x, likelihood=likelihood, rng=rng):
            return likelihood.log_p(x, rng, EFFORT).sum(axis=1)

        draws = Importance(log_lik, prior, Proposal.of([prior]), EFFECTIVE_DRAWS, rng).fill()
        values = np.log(spec.capacity.axis.value(draws.x[:, 0]))
        truth = likelihood.coded.table["true_n_particles"][0]
        found.append((np.log(truth), normalised(draws.log_weights()) @ values))
    return np.transpose(found)


def row(people: str, true: np.ndarray, estimate: np.ndarray) -> dict:
    r, error = stats.pearsonr(true, estimate), estimate - true
    ends = np.maximum(r.confidence_interval(), 0) ** 2
    return {
        "people": people,
        "n": len(true),
        "true reliability of log L": with_interval(max(r.statistic, 0) ** 2, *ends),
        "bias in log L": with_error(error.mean(), stats.sem(error)),
    }


def on_rule_probe() -> pd.DataFrame:
    """Those who depart from the model are otherwise the first of the same people."""
    usual = log_capacities({}, N_PEOPLE)
    rows = [row("as in the model", *usual), row("the first of those", *usual[:, :N_DEPARTING])]
    for departure in DEPARTURES:
        [(name, value)] = departure.items()
        rows.append(row(f"with `{name}` = {value}", *log_capacities(departure, N_DEPARTING)))
    return pd.DataFrame(rows)


def false_link() -> pd.DataFrame:
    """Independent cohorts whose score goes with `n_moves` alone, under the model of `relate`.

    Each likelihood is a normal curve, as sharp as one simulated person's Fisher information.
    """
    rng, trials = np.random.default_rng(SEED), trials_of_task("rule_probe", COHORT, SEED, {})
    [spec] = specify(MODEL, trials, effort=EFFORT, seed=SEED)
    design, population = Design(spec, trials, split_into_units(trials, [])), people_of(spec)
    known = inform(Drawn(spec, {}, population), Layout([design]), COHORT).information
    errors = np.linalg.inv(known + LEAST_INFORMATION * np.eye(known.shape[1]))
    score = stats.zscore(rng.standard_normal(COHORT))
    people = pd.DataFrame({"participant": trials.table["participant"].unique(), "score": score})
    layout = Layout([design := with_columns(design, gather(trials, people).scores)])
    z, noise = rng.standard_normal((2, N_COHORTS, *known.shape[:2]))
    moves = list(spec.axes).index("n_moves")
    z[..., moves] = LINK * score + np.sqrt(1 - LINK**2) * z[..., moves]
    seen = (
        population.normal.mean
        + population.normal.sd * z
        + np.matvec(np.linalg.cholesky(errors), noise)
    )
    fit = Estimates(design, Posterior(layout, sample(rng, layout.hierarchy, seen, errors)))
    rows = []
    for name in "n_particles", "n_moves":
        low, high = np.quantile(
            fit.posterior.by_chain(fit.slope(Quantity(name), "score")), ENDS, axis=1
        )
        found = stats.binomtest(int(((low > 0) | (high < 0)).sum()), N_COHORTS)
        share = with_interval(*100 * np.r_[found.statistic, found.proportion_ci()], 1)
        rows.append({"link with": f"`{name}`", "% of intervals that exclude 0 [95% CI]": share})
    return pd.DataFrame(rows)


def stated_power(seed: int) -> tuple[float, float]:
    """As `recover` finds it, without the fits that it does not depend on."""
    trials, capacity = trials_of_task("change", 10, seed, {"n_trials": 80}), Quantity("n_slots")
    [spec] = specify("fixed_capacity", trials, seed=seed)
    people = Drawn(spec, {}, people_of(spec))
    layout = Layout([Design(spec, trials, split_into_units(trials, []))])
    error = power.Error.of(inform(people, layout, POWER_PEOPLE), layout, [capacity])
    [found] = power.power_rows(power.link_test(0.3, people.spread(capacity)), error, [60])
    return found["power"], found["power_se"]


def power_over_seeds() -> pd.DataFrame:
    found, errors = np.transpose([stated_power(seed + 1) for seed in range(max(N_SEEDS))])
    rows = [(n, found[:n].mean(), found[:n].std(ddof=1), errors[:n].mean()) for n in N_SEEDS]
    columns = ["seeds", "mean power", "SD over seeds", "mean stated error"]
    return pd.DataFrame(rows, columns=columns).round(3)


TABLES = {"probe": on_rule_probe, "false-link": false_link, "power": power_over_seeds}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        put_table(PAGE, name, TABLES[name]())
