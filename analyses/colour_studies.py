"""The SVGP against its rivals on five public colour-recall data sets.

python -m analyses.colour_studies
"""

import numpy as np
import pandas as pd

import fitwm
from analyses import study_tables
from analyses.publish import RESULTS, put_figure, put_table, with_error, with_interval

PAGE = "colour-studies"
SET_SIZE_DATA = ["bays2009", "zhang_luck2008", "oberauer_lin2017"]
CUE_DATA = "oberauer_lin2017_cue"
N_USED_FOR_DEFAULTS = 5  # the maintenance defaults were chosen on the cue data's first people


def fit(name: str, models=None, variant: str = "main", **options) -> fitwm.Results:
    return fitwm.fit(name, models, out=RESULTS / f"{name}-{variant}", **options)


def halves(name: str) -> fitwm.Results:
    trials = fitwm.read(name)
    trials["half"] = trials.groupby(["participant", "set_size"]).cumcount() % 2
    return fitwm.fit(trials, "svgp", by="half", out=RESULTS / f"{name}-halves")


def against_slots(name: str, results: fitwm.Results) -> dict[str, object]:
    fits = results.fits.set_index(["model", "participant"])
    log_r = np.log(fits.loc["svgp", "capacity_mean"])
    row: dict[str, object] = {"data": name, "people": len(log_r)}
    for model in ("slots", "slots_averaging"):
        slots = fits.loc[model, "n_slots"]
        row[f"median K, `{model}`"] = f"{slots.median():.1f}"
        row[f"r with log R, `{model}`"] = with_interval(
            *study_tables.correlation(log_r, np.log(slots))
        )
    return row


def cue_errors(*runs: fitwm.Results) -> pd.DataFrame:
    """Mean absolute error in degrees, with set sizes 2-8 weighted equally under every cue."""
    data = runs[0].data.table.query("set_size > 1")[
        ["participant", "row", "set_size", "cue", "error"]
    ]
    sources = {"people": data.assign(expected=data["error"].abs())}
    for run in runs:
        for model, trials in run.trials[run.trials["model"].str.contains("svgp")].groupby("model"):
            sources[f"`{model}`"] = data.merge(trials)
    rows = []
    for source, trials in sources.items():
        cells = trials.groupby(["participant", "cue", "set_size"])["expected"].mean()
        means = np.degrees(cells.groupby(["participant", "cue"]).mean().unstack())
        means = means[["valid", "neutral", "invalid"]].assign(
            benefit=means["neutral"] - means["valid"], cost=means["invalid"] - means["neutral"]
        )
        rows.append({"": source} | {k: with_error(v.mean(), v.sem(), 1) for k, v in means.items()})
    return pd.DataFrame(rows)


def adaptive_lead(adaptive: fitwm.Results, equal: fitwm.Results, skip: int) -> dict:
    fits = pd.concat([adaptive.fits, equal.fits])
    wide = fits.pivot(index="participant", columns="model", values="log_lik")
    lead = (wide["svgp"] - wide["svgp_equal_weights"])[fits["participant"].unique()[skip:]]
    return {
        "people": f"the last {len(lead)}" if skip else f"all {len(lead)}",
        "summed lead of `svgp`": with_error(lead.sum(), lead.sem() * len(lead), 0),
        "people for whom it leads": (lead > 0).sum(),
    }


def main() -> None:
    fits = {name: fit(name) for name in [*SET_SIZE_DATA, CUE_DATA, "loaiza_souza2018"]}
    equal = fit(CUE_DATA, "svgp_equal_weights", "equal")
    for name, results in fits.items():
        put_table(PAGE, name, study_tables.comparison(results, *[equal] * (name == CUE_DATA)))
    estimates = [study_tables.capacities(name, run, "svgp") for name, run in fits.items()]
    put_table(PAGE, "estimates", pd.DataFrame(estimates))
    put_table(PAGE, "slots", pd.DataFrame(against_slots(n, fits[n]) for n in SET_SIZE_DATA))
    reliabilities = [study_tables.reliability(name, halves(name)) for name in SET_SIZE_DATA]
    put_table(PAGE, "reliability", pd.DataFrame(reliabilities))

    put_table(PAGE, "cues", cue_errors(fits[CUE_DATA], equal))
    leads = [adaptive_lead(fits[CUE_DATA], equal, skip) for skip in (0, N_USED_FOR_DEFAULTS)]
    put_table(PAGE, "adaptive", pd.DataFrame(leads))

    ages = fitwm.relate(
        fits["loaiza_souza2018"], group="age_group", method=["one_step", "two_step"]
    )
    ages = study_tables.links(
        ages[ages["model"] == "svgp"], "parameter", "scale", "score", "method"
    )
    put_table(PAGE, "age", ages.drop(columns="r").rename(columns={"slope": "difference"}))
    put_figure(fitwm.plots.plot_errors(fits["oberauer_lin2017"]), "oberauer-errors")


if __name__ == "__main__":
    main()
