"""The two SVGPs against their rivals, on three public colour-recall data sets.

python -m analyses.colour_studies
"""

import pandas as pd

import fitwm
from analyses import study_tables
from analyses.publish import RESULTS, copy_of, put_figure, put_table

PAGE = "studies"
AGE_DATA, JOINT = "loaiza_souza2018", "svgp_joint"
QUICK = {"effort": 0.25}
DATA = ["bays2009", "oberauer_lin2017", AGE_DATA]


def fit(name: str) -> fitwm.Results:
    return fitwm.fit(name, out=RESULTS / name, **QUICK)


def put_models() -> None:
    runs = {name: fit(name) for name in DATA}
    put_table(PAGE, "colour-evidence", study_tables.side_by_side(runs, "Δ evidence"))
    put_table(PAGE, "colour-checks", study_tables.side_by_side(runs, "outside the band"))
    people = pd.concat(run.population.assign(data=f"`{name}`") for name, run in runs.items())
    people = people.query("parameter == 'n_inducing'").sort_values("model", kind="stable")
    put_table(PAGE, "colour-capacity", study_tables.population(people, "model", "data"))
    put_figure(fitwm.plots.plot_errors(runs["oberauer_lin2017"]), "oberauer-errors")


def put_halves() -> None:
    table = fitwm.reliability(RESULTS / "oberauer_lin2017", models=JOINT, population="independent")
    table = table.query("parameter in ('n_inducing', 'gain')")
    put_table(PAGE, "colour-halves", study_tables.halves(table, "model", "parameter"))


def put_age() -> None:
    out = copy_of(RESULTS / AGE_DATA, "independent")
    apart = fitwm.fit(AGE_DATA, JOINT, population="independent", out=out, **QUICK)
    parts = []
    for run, models in (fit(AGE_DATA), ["svgp", JOINT]), (apart, JOINT):
        links = fitwm.relate(run, group="age_group", models=models, method="hierarchical")
        structure = run.population.groupby("label")["structure"].first()
        parts.append(links.assign(population=links["label"].map(structure)))
    table = pd.concat(parts).query("sample == 'all' and parameter in ('n_inducing', 'gain')")
    table = table.sort_values(["parameter", "model"], ascending=False, kind="stable")
    table = study_tables.links(table, "parameter", "model", "population").drop(columns="r")
    put_table(PAGE, "age", table.rename(columns={"slope": parts[0]["score"].iloc[0]}))


if __name__ == "__main__":
    for put in (put_models, put_halves, put_age):
        put()
