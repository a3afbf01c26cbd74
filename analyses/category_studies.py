"""Which learner fits people best, how reliable is L, and does it go with WMC? Two SHJ data sets.

python -m analyses.category_studies
"""

import pandas as pd

import fitwm
from analyses import study_tables
from analyses.publish import RESULTS, copy_of, put_figure, put_table

PAGE, SPAN_DATA = "studies", "lewandowsky2011"
FORGETFUL, PAPERS = FILTERS = "forgetful_filter", "particle_filter"
RIVALS = ["gcm", "alcove", "sustain", "prototype", "ideal_bayes", "guessing"]
QUICK = {"effort": 0.25}
ONE, FREE_MOVES = {"n_particles": 1}, {"n_moves": (0.02, 4)}
VARIANTS = {
    FORGETFUL: {"models": FORGETFUL},
    PAPERS: {"models": PAPERS, **QUICK},
    "rivals": {"models": RIVALS},
    "one": {"models": FORGETFUL, "params": ONE, "label": f"{FORGETFUL}, L = 1", **QUICK},
}
MOVES = {
    "free moves": {"params": FREE_MOVES},
    "free moves, L = 1": {"params": FREE_MOVES | ONE},
}


def lewandowsky(variant: str) -> fitwm.Results:
    return fitwm.fit(SPAN_DATA, out=RESULTS / f"lewandowsky-{variant}", **VARIANTS[variant])


def nosofsky(variant: str) -> fitwm.Results:
    options = VARIANTS[variant] | QUICK
    people, out = every(4, "nosofsky1994"), RESULTS / f"nosofsky-{variant}"
    return fitwm.fit("nosofsky1994", participants=people, out=out, **options)


def variation(name: str, **options) -> fitwm.Results:
    """In a folder of its own, which starts with the main fit's finished work."""
    out = copy_of(RESULTS / f"lewandowsky-{FORGETFUL}", name)
    return fitwm.fit(SPAN_DATA, FORGETFUL, out=out, **options)


def every(step: int, data: str = SPAN_DATA) -> list[str]:
    return list(fitwm.read(data)["participant"].unique()[::step])


def free_moves(label: str) -> fitwm.Results:
    options = {"participants": every(4), "label": label, **MOVES[label], **QUICK}
    return fitwm.fit(SPAN_DATA, FORGETFUL, out=RESULTS / "lewandowsky-moves", **options)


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
    put_figure(fitwm.plots.plot_learning_curves(runs[FORGETFUL]), "lewandowsky-curves")
    put_figure(fitwm.plots.plot_capacity(runs[FORGETFUL], score="wmc"), "lewandowsky-capacity")


def put_links() -> None:
    runs = {
        f"`{FORGETFUL}`, correlated": lewandowsky(FORGETFUL),
        f"`{FORGETFUL}`, independent": variation("independent", population="independent"),
        f"`{PAPERS}`, correlated": lewandowsky(PAPERS),
    }
    links = pd.concat(run.wmc.assign(fit=name) for name, run in runs.items())
    links = links.query("method == 'hierarchical' and score == 'wmc'")
    is_capacity = links["parameter"] == "n_particles"
    put_table(PAGE, "wmc", study_tables.links(links[is_capacity], "fit", "sample"))
    others = links[~is_capacity & (links["fit"] == next(iter(runs)))]
    put_table(PAGE, "wmc-others", study_tables.links(others, "parameter", "sample"))


def put_halves() -> None:
    table = halves()
    table = table.query("parameter in ('n_particles', 'leaf_prior', 'forgetting')")
    put_table(PAGE, "category-halves", study_tables.halves(table, "parameter"))


def put_moves() -> None:
    *_, run = map(free_moves, MOVES)
    put_table(PAGE, "moves", study_tables.comparison(run))
    own = run.population.query("label == 'free moves' and parameter.str.startswith('n_')")
    put_table(PAGE, "moves-population", study_tables.population(own, "parameter"))


def put_nosofsky() -> None:
    put_table(
        PAGE, "nosofsky", study_tables.comparison(*map(nosofsky, (FORGETFUL, "one", "rivals")))
    )


if __name__ == "__main__":
    for put in (put_models, put_links, put_halves, put_moves, put_nosofsky):
        put()
