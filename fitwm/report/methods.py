"""A methods section, filled in from what a run recorded."""

import re
from typing import Any, NamedTuple

import pandas as pd

from fitwm.report.provenance import caveats
from fitwm.results.results import Results
from fitwm.tasks.registry import TASKS
from fitwm.wording import in_prose

STEPHAN = "Stephan, Penny, Daunizeau, Moran & Friston (2009), NeuroImage 46, 1004-1017"
RIGOUX = "Rigoux, Stephan, Friston & Daunizeau (2014), NeuroImage 84, 971-985"
LIKELIHOODS = {
    "exact": "Its likelihood is exact.",
    "simulated": "Its likelihood was estimated by simulation.",
    "sequential": (
        "Its likelihood was estimated by simulation, with each response conditioned on the "
        "person's earlier responses in that problem."
    ),
    "marginal": (
        "It was fitted by a marginal pseudo-likelihood, which averages over simulated learners "
        "and treats trials as independent."
    ),
}


class Methods(NamedTuple):
    paragraphs: list[str]
    references: list[str]


def describe_methods(
    results: Results, comparison: pd.DataFrame, links: pd.DataFrame | None
) -> Methods:
    specs = list(results.run["models"].values())
    several = comparison["aic"].count() > 1
    paragraphs = [_fitting(results), *map(_model, specs), _statistics(results, several, links)]
    references = {results.data.reading.citation, *(spec["citation"] for spec in specs)}
    references |= {STEPHAN, RIGOUX} if several else set()
    return Methods(
        list(filter(None, paragraphs)), sorted(f"{r.rstrip('.')}." for r in references if r)
    )


def _fitting(results: Results) -> str:
    run, fitted = results.run, results.fits.dropna(subset="log_lik")
    people = results.fits["participant"].nunique()
    kinds = {spec["likelihood"] for spec in run["models"].values()}
    whom = f"each of {people:,} participants" if people > 1 else "one participant"
    split = f", separately for each level of {in_prose(run['by'])}" if run["by"] else ""
    sentences = [
        f"We fitted the trials of {whom} by maximum likelihood{split}, with fitwm "
        f"{run['versions']['fitwm']}. Trials without a response were not scored.",
        *caveats(results.data),
    ]
    if "exact" in kinds:
        sentences.append("Exact likelihoods were maximised with L-BFGS-B.")
    if kinds - {"exact"}:
        sentences.append(
            "Simulated likelihoods were maximised by a search that averages over their noise, and "
            "then scored on fresh simulations."
        )
        if (errors := fitted.loc[fitted["likelihood"] != "exact", "log_lik_se"]).notna().any():
            sentences.append(f"Their median Monte Carlo standard error was {errors.median():.2f}.")
    if len(results.profiles):
        sentences.append(
            "The other parameters were refitted at each capacity of a ladder. We report the "
            "geometric mean of capacity over this profile, under a log-uniform prior. Its 95% "
            "interval holds the capacities within 1.92 of the best log-likelihood, widened by any "
            "Monte Carlo error."
        )
    if failed := len(results.fits) - len(fitted):
        sentences.append(f"Of {len(results.fits):,} fits, {failed:,} failed and were left out.")
    return " ".join(sentences)


def _model(spec: dict[str, Any]) -> str:
    def free(name: str) -> str:
        if name == spec["capacity"] and spec["ladder"]:
            facts = [", ".join(map(str, spec["ladder"]))]
        else:
            facts = ["{:g} to {:g}".format(*spec["free"][name])]
        facts += [f"for each {spec['vary'][name]}"] if spec["vary"].get(name) else []
        facts += ["shared by everyone"] if name in spec["shared"] else []
        return f"{name} ({'; '.join(facts)})"

    name = spec["label"] if spec["label"] == spec["model"] else f"{spec['label']} ({spec['model']})"
    source = f" ({cited})" if (cited := _short_citation(spec["citation"])) else ""
    fixed = [
        f"{k} = {v:g}" if isinstance(v, float) else f"{k} = {v}" for k, v in spec["fixed"].items()
    ]
    sentences = [
        f"Model {name}: {spec['summary'].rstrip('.')}{source}.",
        LIKELIHOODS[spec["likelihood"]],
        f"Free parameters: {in_prose(map(free, spec['free']) if spec['free'] else ['none'])}.",
        f"Fixed: {in_prose(fixed)}." if fixed else "",
        f"The seed was {spec['seed']}, and the effort {spec['effort']:g}."
        * (spec["likelihood"] != "exact"),
    ]
    return " ".join(filter(None, sentences))


def _short_citation(citation: str) -> str:
    """The first author and the year, if the citation gives them in the usual way."""
    found = re.match(r"([^(]+?)(?: \((\d{4})\)|, [A-Z]\w+ [a-z])", citation)
    if not found:
        return ""
    authors = [
        name
        for name in re.split(r",? & |, ", found[1])
        if not re.fullmatch(r"([A-Z]\.[ -]?)+", name)
    ]
    names = f"{authors[0]} et al." if len(authors) > 2 else " & ".join(authors)
    return f"{names}, {found[2]}" if found[2] else names


def _statistics(results: Results, several_models: bool, links: pd.DataFrame | None) -> str:
    sentences = []
    if several_models:
        sentences.append(
            "We compared the models on the trials that they have in common, by AIC and BIC summed "
            "over participants, and by random-effects model selection on AIC (Stephan et al., "
            "2009) with protected exceedance probabilities (Rigoux et al., 2014)."
        )
    if folds := {spec["folds"] for spec in results.run["models"].values()} - {0}:
        held_out = TASKS[results.data.task].describe_folds(results.data.table, max(folds))
        sentences.append(f"Held-out log-likelihoods came from refits without {held_out}.")
    if links is not None and len(links):
        one_step = links[links["method"] == "one_step"]
        if len(one_step):
            sentences.append(
                "Log capacity was regressed on each score in one step, through each participant's "
                "whole likelihood profile, with normal residuals and likelihood-ratio intervals."
            )
        if one_step["likelihood"].eq("marginal").any():
            sentences.append(
                "For a pseudo-likelihood, intervals came from a bootstrap over participants."
            )
        sentences.append(
            "Point estimates were regressed on each score with HC3 standard errors. We give "
            "two-sided p values, uncorrected and with Holm's correction within each model "
            "and method."
        )
    return " ".join(sentences)
