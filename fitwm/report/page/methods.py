"""A methods section, filled in from what a run recorded."""

import re
from typing import Any, NamedTuple

import pandas as pd

from fitwm.report.page.findings import problems
from fitwm.report.provenance import caveats
from fitwm.results.results import Results
from fitwm.tasks.registry import TASKS
from fitwm.wording import in_prose

SOURCES = (
    "Cornuet, Marin, Mira & Robert (2012), Scandinavian Journal of Statistics 39, 798-812",
    "Huang & Wand (2013), Bayesian Analysis 8, 439-452",
    "Meng & Wong (1996), Statistica Sinica 6, 831-860",
    "Rigoux, Stephan, Friston & Daunizeau (2014), NeuroImage 84, 971-985",
    "Stephan, Penny, Daunizeau, Moran & Friston (2009), NeuroImage 46, 1004-1017",
    "Vehtari, Gelman, Simpson, Carpenter & Bürkner (2021), Bayesian Analysis 16, 667-718",
)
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
    criterion = comparison["criterion"].iloc[0] if comparison["aic"].count() > 1 else ""
    paragraphs = [_fitting(results), *(_model(spec, results.population) for spec in specs)]
    paragraphs.append(_statistics(results, criterion, links))
    cited = "\n".join([results.data.reading.citation, *(spec["citation"] for spec in specs)])
    # Where the data and a model cite one paper, the fuller reference stays.
    by_length = sorted(cited.splitlines(), key=len)
    references = set({_short_citation(one) or one: one for one in by_length}.values())
    references |= {one for one in SOURCES if one.split(",")[0].split()[0] in " ".join(paragraphs)}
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
        f"We fitted the trials of {whom}{split}, with fitwm {run['versions']['fitwm']}. Trials "
        "without a response were not scored.",
        *caveats(results.data),
    ]
    if results.population is not None:
        sentences.append(
            "Participants' parameters were modelled as normal on the scales named below. The means "
            "had the stated priors, and the standard deviations had half-t priors with 4 degrees "
            "of freedom and half the stated SD as their scale (Huang & Wand, 2013). We sampled "
            "this population by Markov chain Monte Carlo (largest R-hat "
            f"{results.population['r_hat'].max():.2f}, fewest effective draws "
            f"{results.population['ess'].min():,.0f}), and report posterior means and central 95% "
            "intervals."
        )
    elif results.parameters is not None and len(results.parameters):
        sentences.append(
            "Each participant's posterior was found by adaptive importance sampling (Cornuet et "
            f"al., 2012), with a median of {results.parameters['ess'].median():,.0f} effective "
            "draws."
        )
    if results.samples is not None:
        sentences.append(
            "A difference between two conditions had a normal prior round 0, with the stated SD. "
            "A slope per SD of its predictor had half that SD, or a third if the predictor was "
            "constant within participants. R-hat was rank-normalised (Vehtari et al., 2021)."
        )
        is_emulated = results.samples["name"].str.startswith("emulator")
        if labels := list(results.samples.loc[is_emulated, "label"].unique()):
            sentences.append(
                f"For {in_prose(labels)}, the chains ran on a neural-network emulator of each "
                "participant's log-likelihood, which was checked against fresh evaluations at "
                "draws from the posterior."
            )
    sentences += problems(results)
    if "exact" in kinds:
        sentences.append("Exact likelihoods were maximised with L-BFGS-B.")
    if kinds - {"exact"}:
        sentences.append(
            "Simulated likelihoods were maximised by a search that averages over their noise, and "
            "then scored on fresh simulations."
        )
        if (errors := fitted.loc[fitted["likelihood"] != "exact", "log_lik_se"]).notna().any():
            sentences.append(f"Their median Monte Carlo standard error was {errors.median():.2f}.")
    if len(results.profiles) and results.population is None:
        sentences.append(
            "The other parameters were refitted at each capacity of a ladder. We report the "
            "geometric mean of capacity over this profile, under a log-uniform prior. Its 95% "
            "interval holds the capacities within 1.92 of the best log-likelihood, widened by any "
            "Monte Carlo error."
        )
    if failed := len(results.fits) - len(fitted):
        sentences.append(f"Of {len(results.fits):,} fits, {failed:,} failed and were left out.")
    return " ".join(sentences)


def _model(spec: dict[str, Any], population: pd.DataFrame | None) -> str:
    def free(name: str) -> str:
        if name == spec["capacity"] and spec["ladder"]:
            facts = [", ".join(map(str, spec["ladder"]))]
        else:
            facts = ["{:g} to {:g}".format(*spec["free"][name])]
        if name in spec["formulas"]:
            facts.append(spec["formulas"][name])
        elif spec["vary"].get(name):
            facts.append(f"for each {spec['vary'][name]}")
        facts += ["shared by everyone"] if name in spec["shared"] else []
        if prior := spec.get("priors", {}).get(name):
            facts.append(
                "prior median {median:.3g}, SD {sd:.3g} on the {scale} scale".format(**prior)
            )
        return f"{name} ({'; '.join(facts)})"

    own = (
        population["structure"][population["label"] == spec["label"]]
        if population is not None
        else ()
    )
    kind = next((kind for kind in own if kind != "shared"), "")
    name = spec["label"] if spec["label"] == spec["model"] else f"{spec['label']} ({spec['model']})"
    source = f" ({cited})" if (cited := _short_citation(spec["citation"])) else ""
    fixed = [
        f"{k} = {v:g}" if isinstance(v, float) else f"{k} = {v}"
        for k, v in spec["fixed"].items()
        if v != ""
    ]
    departures = spec.get("departures")
    sentences = [
        f"Model {name}: {spec['summary'].rstrip('.')}{source}.",
        f"It differs from that source as follows. {departures}" if departures else "",
        LIKELIHOODS[spec["likelihood"]],
        f"Free parameters: {in_prose(map(free, spec['free']) if spec['free'] else ['none'])}.",
        f"Over participants they were {kind}." if kind else "",
        f"Fixed: {in_prose(fixed)}." if fixed else "",
        f"The seed was {spec['seed']}, and the effort {spec['effort']:g}." if spec["free"] else "",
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


def _statistics(results: Results, criterion: str, links: pd.DataFrame | None) -> str:
    sentences = []
    if criterion:
        measure = "AIC and BIC summed over participants"
        if criterion == "evidence":
            measure = "their evidence (the marginal likelihood)"
            if results.population is not None:
                measure += ", found by bridge sampling (Meng & Wong, 1996)"
        sentences.append(
            f"We compared the models on the trials that they have in common, by {measure}, and by "
            "random-effects model selection (Stephan et al., 2009) with protected exceedance "
            "probabilities (Rigoux et al., 2014)."
        )
    if folds := {spec["folds"] for spec in results.run["models"].values()} - {0}:
        held_out = TASKS[results.data.task].describe_folds(results.data.table, max(folds))
        how = "refits without" if results.posteriors is None else "the posterior predictive of"
        sentences.append(f"Held-out log-likelihoods came from {how} {held_out}.")
    if links is not None and links["method"].eq("hierarchical").any():
        sentences.append(
            "Each score was entered into the population model as a predictor of all parameters at "
            "once. A slope per SD of the score had a normal prior round 0, with a third of the SD "
            "of its parameter's prior. Bayes factors are Savage-Dickey density ratios."
        )
    elif links is not None and len(links):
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
