"""Which learner fits people best, how reliable is L, and does it go with WMC? Two SHJ data sets.

python -m analyses.category_studies
"""

import numpy as np

import fitwm
from analyses.publish import RESULTS, copy_of, with_error

PAGE, SPAN_DATA = "category-studies", "lewandowsky2011"
FORGETFUL, PAPERS = FILTERS = "forgetful_filter", "particle_filter"
RIVALS = ["gcm", "alcove", "sustain", "prototype", "ideal_bayes", "guessing"]
QUICK = {"effort": 0.25}  # enough for a cohort's evidence, though not for one person's interval
ONE, FREE_MOVES = {"n_particles": 1}, {"n_moves": (0.02, 4)}
VARIANTS = {
    FORGETFUL: {"models": FORGETFUL},
    PAPERS: {"models": PAPERS},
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
    options = VARIANTS[variant] | (QUICK if variant in FILTERS else {})
    people, out = every(3, "nosofsky1994"), RESULTS / f"nosofsky-{variant}"
    return fitwm.fit("nosofsky1994", participants=people, out=out, **options)


def variation(model: str, name: str, **options) -> fitwm.Results:
    """In a folder of its own, which starts with the main fit's finished work."""
    out = copy_of(RESULTS / f"lewandowsky-{model}", name)
    return fitwm.fit(SPAN_DATA, model, out=out, **options)


def independent(model: str) -> fitwm.Results:
    return variation(model, "independent", population="independent")


def every(step: int, data: str = SPAN_DATA) -> list[str]:
    return list(fitwm.read(data)["participant"].unique()[::step])


def free_moves(label: str) -> fitwm.Results:
    options = {"participants": every(3), "label": label, **MOVES[label], **QUICK}
    return fitwm.fit(SPAN_DATA, FORGETFUL, out=RESULTS / "lewandowsky-moves", **options)


def second_seed() -> fitwm.Results:
    """Both seeds' fits of the same few people."""
    options = {"participants": every(6), "population": False}
    variation(PAPERS, "seeds", seed=1, label="1", **options)
    return variation(PAPERS, "seeds", seed=2, label="2", **options)


def halves(model: str, population: str) -> fitwm.Results:
    trials = fitwm.read(SPAN_DATA)
    trials["half"] = np.where(trials["type"].astype(int) % 2, "I, III, V", "II, IV, VI")
    out = RESULTS / f"lewandowsky-halves-{model}"
    return fitwm.fit(trials, model, by="half", population=population, out=out, **QUICK)


def sampling(run: fitwm.Results) -> dict[str, object]:
    draws, [row] = run.parameters.groupby("participant")["ess"].min(), run.comparison.itertuples()
    return {
        "model": f"`{row.label}`",
        "people with 100 effective draws": f"{(draws >= 100).mean():.0%}",
        "fewest": f"{draws.min():.0f}",
        "summed maximum": with_error(row.log_lik, row.log_lik_se, 0),
        "log evidence": with_error(row.log_evidence, row.log_evidence_se, 1),
    }
