"""Remakes the stored populations, from which `simulate` and `recover` draw people like real ones.

Each is a model's default fit to a named data set, reduced to the posterior means of its means and
covariances. Name models to remake only theirs, or give a finished fit of a data set as DATASET=DIR.

python -m analyses.populations [MODEL | DATASET=DIR ...]
"""

import json
import sys

import numpy as np

import fitwm
from analyses.publish import RESULTS
from fitwm.simulation.populations import FILE
from fitwm.stats.variants import split_variants

# A model's first data set is its default.
FITS = {
    "lewandowsky2011": ["forgetful_filter"],
    "oberauer_lin2017": ["mixture2", "mixture3", "slots", "svgp"],
    "bays2009": ["mixture2"],
    "rouder2008": ["fixed_capacity", "signal_detection"],
    "adam2015": ["fixed_capacity"],
}


def as_numbers(dataset: str, variant) -> dict:
    posterior, axes = variant.posterior, variant.design.spec.axes
    quantities = [quantity for quantity, _ in posterior.quantities(variant.design)]
    loadings = [posterior.loadings(quantity) for quantity in quantities]
    covariance = np.array([[posterior.covariance(a, b).mean() for b in loadings] for a in loadings])
    sd = np.sqrt(np.diag(covariance))
    return {
        "dataset": dataset,
        "model": variant.model,
        "source": variant.results.data.reading.citation,
        "n_people": len(posterior.layout.people),
        "effort": variant.specification["effort"],
        "problems": variant.problems,
        "quantities": [
            {
                "parameter": quantity.parameter,
                "scale": axes[quantity.parameter].scale,
                "cell": dict(quantity.cell),
                "mean": round(posterior.mean(quantity).mean(), 3),
                "sd": round(own, 3),
            }
            for quantity, own in zip(quantities, sd, strict=True)
        ],
        "correlations": (covariance / np.outer(sd, sd)).round(3).tolist(),
    }


def store(dataset: str, results) -> None:
    entries = {(e["dataset"], e["model"]): e for e in json.loads(FILE.read_text("utf-8"))}
    for variant in split_variants([results]):
        entries[dataset, variant.model] = as_numbers(dataset, variant)
    keys = sorted(entries, key=lambda key: (list(FITS).index(key[0]), key[1]))
    lines = (json.dumps(entries[key], default=np.generic.item) for key in keys)
    FILE.write_text("[\n" + ",\n".join(lines) + "\n]\n", "utf-8")


if __name__ == "__main__":
    asked = sys.argv[1:]
    for dataset, folder in (one.split("=", 1) for one in asked if "=" in one):
        store(dataset, fitwm.load(folder))
    for dataset, models in FITS.items():
        if chosen := [model for model in models if model in asked or not asked]:
            store(dataset, fitwm.fit(dataset, chosen, out=RESULTS / f"population-{dataset}"))
