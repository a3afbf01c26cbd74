"""Can L and R be recovered from simulated people, and can another parameter pass for them?

python -m analyses.recovery
"""

import numpy as np
import pandas as pd
import statsmodels.api as sm

import fitwm
from analyses.publish import RESULTS, put_table, with_error, with_interval

FILTER = {"models": "particle_filter"}
SHJ = {**FILTER, "task": "shj", "params": {"n_particles": (1, 64)}}
KR = {**FILTER, "task": "kr", "known": True}
COLOUR = {"models": "svgp", "task": "colour"}
STUDIES = {
    "SHJ, others known": {**SHJ, "known": True, "n": 400},
    "SHJ, all free": {**SHJ, "n": 100},
    "SHJ, all free, stopping at a criterion": {**SHJ, "criterion": 2, "n": 60, "seed": 2},
    "KR, others known, literal": {**KR, "n": 40},
    "KR, others known, literal, determinism 4": {
        **KR,
        "params": {"determinism": 4},
        "n": 40,
    },
    "KR, others known, systematic with 5 moves": {
        **KR,
        "params": {"resampling": "systematic", "n_moves": 5},
        "n": 24,
        "effort": 0.25,
    },
    "colour, others known": {**COLOUR, "known": True, "n": 24},
    "colour, all free": {**COLOUR, "n": 60},
}
CONFOUNDS = {
    "SHJ, all free": ["lapse", "determinism", "leaf_prior"],
    "SHJ, all free, stopping at a criterion": ["lapse", "determinism", "leaf_prior"],
    "colour, all free": ["gain", "confusion"],
}
LINK, N_COHORTS = 0.7, 200


def recover(name: str):
    folder = "recovery-" + "-".join(name.lower().replace(",", "").split())
    return fitwm.recover(out=RESULTS / folder, **STUDIES[name])


def capacity_row(name: str, study) -> dict[str, object]:
    row = study.parameters.dropna(subset="coverage").iloc[0]
    return {
        "simulated people": name,
        "n": row["n"],
        "capacity": f"{row['true_low']:.0f}-{row['true_high']:.0f}",
        "r": with_interval(row["r"], row["r_low"], row["r_high"]),
        "bias in log": with_error(row["bias"], row["bias_se"]),
        "95% interval covers": with_error(row["coverage"], row["coverage_se"]),
    }


def false_links(name: str, study, parameter: str) -> dict[str, object]:
    """Scores that follow one other parameter, and are unrelated to true capacity."""
    truth = study.estimates.pivot(index="participant", columns="parameter", values="true")
    capacity = study.parameters.dropna(subset="coverage")["parameter"].iloc[0]
    # A chance correlation with true capacity in this one cohort would be a real link: remove it.
    driver = truth[parameter].rank()
    line = np.polyfit(np.log(truth[capacity]), driver, 1)
    driver -= np.polyval(line, np.log(truth[capacity]))
    noise = np.random.default_rng(1).standard_normal((len(truth), N_COHORTS))
    scores = LINK * (driver / driver.std()).to_numpy()[:, None] + np.sqrt(1 - LINK**2) * noise
    scores = pd.DataFrame(scores, truth.index).add_prefix("wmc_").reset_index()
    links = fitwm.relate(
        study.results, scores, parameter=capacity, method=["one_step", "pearson"], progress=False
    )
    links = links[links["sample"] == links["sample"].iloc[0]]
    claimed = (links["p"] < 0.05).groupby(links["method"]).mean()
    estimate = study.estimates.query("parameter == @capacity").set_index("participant")["estimate"]
    known = sm.add_constant(np.column_stack([driver / driver.std(), np.log(truth[capacity])]))
    leak = sm.OLS(np.log(estimate[truth.index].to_numpy(float)), known).fit()
    return {
        "simulated people": name,
        "WMC drives": f"`{parameter}`",
        "link claimed, one-step": f"{claimed['one_step']:.1%}",
        "link claimed, Pearson": f"{claimed['pearson']:.1%}",
        "leak": with_interval(leak.params[1], *leak.conf_int()[1]),
    }


def main() -> None:
    studies = {name: recover(name) for name in STUDIES}
    put_table("recovery", "capacity", pd.DataFrame(map(capacity_row, studies, studies.values())))
    rows = [
        false_links(name, studies[name], other) for name in CONFOUNDS for other in CONFOUNDS[name]
    ]
    put_table("recovery", "confounds", pd.DataFrame(rows))
    free = [study for name, study in studies.items() if name.endswith("all free")]
    others = pd.concat(study.parameters for study in free).query("coverage.isna()")
    r = [with_interval(*row) for row in others[["r", "r_low", "r_high"]].to_numpy()]
    spans = [f"{low:.2g}-{high:.2g}" for low, high in others[["true_low", "true_high"]].to_numpy()]
    put_table("recovery", "others", others[["model", "parameter"]].assign(range=spans, r=r))
    power = pd.concat(study.power for study in free).pivot(
        index=["model", "link"], columns="n_people", values="power"
    )
    put_table("recovery", "power", power.round(2).add_prefix("N = ").reset_index())


if __name__ == "__main__":
    main()
