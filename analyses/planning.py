"""Does `rule_probe` measure L, and is the power that `recover` states right?

python -m analyses.planning [probe | power ...]
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

from analyses.design_search import people_of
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
from fitwm.inference.proposal import Proposal
from fitwm.simulation.cohorts import simulate_cohort
from fitwm.simulation.information import inform
from fitwm.simulation.people import Drawn
from fitwm.stats.checks import power

PAGE, MODEL = "planning", "forgetful_filter"
N_PEOPLE, N_DEPARTING, N_SEEDS = 60, 20, (8, 32)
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


TABLES = {"probe": on_rule_probe, "power": power_over_seeds}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        put_table(PAGE, name, TABLES[name]())
