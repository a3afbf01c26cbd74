"""Do intervals, reliabilities and links mean what they say, for people like the real ones?

People are simulated from the populations that the category and colour studies fitted, on the real
people's trials, and fitted with everything free. Cohorts are resampled from them, and each gets a
population of its own.

python -m analyses.recovery
"""

import numpy as np
import pandas as pd

import fitwm
from analyses.publish import RESULTS, put_table
from analyses.study_tables import intervals
from fitwm.inference.hierarchy import Hierarchy, reliability, summary_of
from fitwm.inference.population import merged, regression_on, sample
from fitwm.stats.checks.recovery import linked_scores
from fitwm.stats.regression.fit import Design, regress
from fitwm.stats.variants import split_variants

PAGE = "recovery"
STUDIES = {
    "forgetful_filter": {"like": RESULTS / "lewandowsky-forgetful_filter", "n": 80},
    "svgp_joint": {"like": RESULTS / "oberauer_lin2017", "n": 38},
}
LEARNERS = ["forgetful_filter", "rmc", "covis", "gcm"]
EFFORT, LINK, N_COHORTS, COHORT_SIZE = 0.25, 0.7, 60, 40


def recover(model: str):
    out = RESULTS / f"recovery-{model}"
    return fitwm.recover(model, effort=EFFORT, studies=50, out=out, **STUDIES[model])


def confusion():
    design = {"task": "shj", "types": (1, 2, 6), "blocks": 4, "ladder": (1, 2, 4)}
    out = RESULTS / "recovery-learners"
    return fitwm.recover(LEARNERS, n=5, effort=0.1, people=30, studies=1, out=out, **design)


def one_cohort(pool: Hierarchy, truth: np.ndarray, seed: int) -> list[dict]:
    """`truth` is people x parameters, in natural units. The capacity comes first."""
    rng, axes = np.random.default_rng(seed), pool.layout.axes
    people = rng.integers(len(truth), size=COHORT_SIZE)
    model = regression_on(pool.layout, COHORT_SIZE)
    draws = merged(sample(pool.cohort.subset(people), model, [seed], 750, 1, enough=0).people)
    true = np.column_stack([axis.place(own) for axis, own in zip(axes, truth.T, strict=True)])
    rows = []
    for k, axis in enumerate(axes):
        _, low, high = np.transpose([summary_of(axis, own) for own in draws[..., k].T])
        x = axis.clipped(draws[..., k])
        # The score follows this parameter, and is unrelated to true capacity.
        driver = true[:, k] - np.polyval(np.polyfit(true[:, 0], true[:, k], 1), true[:, 0])
        driver = driver[people] / driver.std() if k else rng.standard_normal(COHORT_SIZE)
        design = Design(linked_scores(driver, LINK, rng)[:, None])
        link = regress(pool, people, design, seed).cells(0)
        rows.append(
            {
                "parameter": pool.keys[k][1],
                "covered": ((low <= truth[people, k]) & (truth[people, k] <= high)).mean(),
                "stated": reliability(x),
                "true": np.corrcoef(x.mean(axis=0), true[people, k])[0, 1] ** 2,
                "false link": link["ci_low"] > 0 or link["ci_high"] < 0,
            }
        )
    return rows


def calibration(study) -> pd.DataFrame:
    [variant] = split_variants([study.results])
    [pool] = variant.hierarchies()
    truth = study.estimates.pivot(index="participant", columns="parameter", values="true")
    truth = truth.loc[[m.participant for m in pool.members], [column for _, column in pool.keys]]
    rows = [
        row for seed in range(N_COHORTS) for row in one_cohort(pool, truth.to_numpy(float), seed)
    ]
    means = pd.DataFrame(rows).groupby("parameter", sort=False).mean()
    whole = study.parameters.set_index("parameter").loc[means.index]
    shown = {
        "model": f"`{variant.label}`",
        "parameter": "`" + means.index + "`",
        "r with the truth": intervals(whole, "r", "r_low", "r_high"),
        "95% interval covers": means["covered"].map("{:.0%}".format),
        "reliability stated": means["stated"].map("{:.2f}".format),
        "true": means["true"].map("{:.2f}".format),
        "false links with capacity": means["false link"].map("{:.0%}".format),
    }
    return pd.DataFrame(shown)


def put_calibration() -> None:
    studies = [recover(model) for model in STUDIES]
    put_table(PAGE, "calibration", pd.concat(map(calibration, studies)))
    power = pd.concat(study.power for study in studies)
    power = power.pivot(index=["model", "link"], columns="n_people", values="power")
    put_table(PAGE, "power", power.round(2).add_prefix("N = ").reset_index())


def put_confusion() -> None:
    table = confusion().confusion.query("criterion == 'evidence'")
    put_table(PAGE, "confusion", table[["true_model", "n", *LEARNERS]].round(2))


if __name__ == "__main__":
    put_calibration()
    put_confusion()
