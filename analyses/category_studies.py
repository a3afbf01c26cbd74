"""Which learner fits people best, how reliable is L, and does it go with WMC? Two SHJ data sets.

python -m analyses.category_studies [links | models | halves | nosofsky ...]
"""

import sys

import pandas as pd

import fitwm
from analyses import study_tables
from analyses.publish import RESULTS, put_figure, put_table

PAGE, SPAN_DATA = "studies", "lewandowsky2011"
FORGETFUL, PAPERS = FILTERS = "forgetful_filter", "particle_filter"
RIVALS = ["gcm", "alcove", "sustain", "prototype", "ideal_bayes", "guessing"]
QUICK = {"effort": 0.25}
ONE = {"n_particles": 1}
VARIANTS = {
    FORGETFUL: {"models": FORGETFUL},
    PAPERS: {"models": PAPERS, **QUICK},
    "rivals": {"models": RIVALS},
    "one": {"models": FORGETFUL, "params": ONE, "label": f"{FORGETFUL}, L = 1", **QUICK},
}


def lewandowsky(variant: str) -> fitwm.Results:
    return fitwm.fit(SPAN_DATA, out=RESULTS / f"lewandowsky-{variant}", **VARIANTS[variant])


def nosofsky(variant: str) -> fitwm.Results:
    options = VARIANTS[variant] | QUICK
    people, out = every(4, "nosofsky1994"), RESULTS / f"nosofsky-{variant}"
    return fitwm.fit("nosofsky1994", participants=people, out=out, **options)


def every(step: int, data: str = SPAN_DATA) -> list[str]:
    return list(fitwm.read(data)["participant"].unique()[::step])


def halves() -> pd.DataFrame:
    """Its halves are alternate problems."""
    options = {"participants": every(2), "out": RESULTS / "lewandowsky-halves", **QUICK}
    fitwm.fit(SPAN_DATA, FORGETFUL, **options)
    kinds = "independent", "correlated"
    return pd.concat(fitwm.reliability(options["out"], population=kind) for kind in kinds)


def put_models() -> None:
    runs = {variant: lewandowsky(variant) for variant in VARIANTS}
    put_table(PAGE, "lewandowsky", study_tables.comparison(*runs.values()))
    checks = pd.concat(runs[name].predictive for name in FILTERS)
    first = checks.query("statistic == 'learning' and x == '1'")
    bands = first.assign(band=study_tables.intervals(first, "predicted", "low", "high"))
    bands = bands.round(2).pivot(index=["condition", "observed"], columns="label", values="band")
    put_table(PAGE, "first-block", bands.reset_index())


def put_links() -> None:
    run = lewandowsky(FORGETFUL)
    put_table(PAGE, "learners", study_tables.population(run.population, "parameter"))
    links = run.wmc.query("method == 'hierarchical' and score == 'wmc'")
    put_table(PAGE, "wmc", study_tables.links(links, "parameter", "sample"))
    put_figure(fitwm.plots.plot_learning_curves(run), "lewandowsky-curves")
    put_figure(fitwm.plots.plot_capacity(run, score="wmc"), "lewandowsky-capacity")


def put_halves() -> None:
    table = halves()
    table = table.query("parameter in ('n_particles', 'leaf_prior', 'forgetting')")
    put_table(PAGE, "category-halves", study_tables.halves(table, "parameter"))


def put_nosofsky() -> None:
    put_table(
        PAGE, "nosofsky", study_tables.comparison(*map(nosofsky, (FORGETFUL, "one", "rivals")))
    )


PARTS = {"links": put_links, "models": put_models, "halves": put_halves, "nosofsky": put_nosofsky}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
