"""The heading, rounding and definition of each column of fitwm's tables. *Stars* mean italics."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd

from fitwm.report.tables.numbers import Style


@dataclass(frozen=True)
class Term:
    """`beside` names a standard error or an interval's two ends, printed in the same cell.

    A `foldable` column that holds one value throughout moves into the table's note.
    """

    name: str
    heading: str
    definition: str = ""
    style: Style = "column"
    beside: tuple[str, ...] = ()
    foldable: bool = False
    beside_names: tuple[str, ...] = ()  # if they are not the ends of an interval


@dataclass(frozen=True)
class Kind:
    """A table of fitwm's, known by its `signature` columns. `hidden` ones stay out of print.

    `rows` gives those of a table that are worth printing.
    """

    title: str
    signature: tuple[str, ...]
    terms: tuple[Term, ...]
    hidden: tuple[str, ...] = ()
    rows: Callable[[pd.DataFrame], pd.DataFrame] = lambda table: table


def _without_repeats(effects: pd.DataFrame) -> pd.DataFrame:
    """With one factor, a main effect is the contrast again. That takes its overall Bayes factor."""
    keys = ["label", "parameter", "term"]
    is_repeat = effects.duplicated(keys) & (effects["kind"] == "main effect")
    if "bf10_overall" in effects:
        same = effects.groupby(keys, dropna=False)["bf10_overall"]
        effects = effects.assign(bf10_overall=same.transform("last"))
    return effects[~is_repeat]


_MODEL = Term("label", "Model")
_LIKELIHOOD = Term("likelihood", "Likelihood", foldable=True)
_TRIALS = Term("n_trials", "Trials", foldable=True)
_K = Term("n_params", "*k*", "free parameters")
_LOG_LIK = Term(
    "log_lik",
    "log *L*",
    "log-likelihood, with its Monte Carlo error if simulated",
    "tenths",
    ("log_lik_se",),
)
_AIC = Term("aic", "AIC", "Akaike information criterion", "tenths")
_BIC = Term("bic", "BIC", "Bayesian information criterion", "tenths")
_HELD_OUT = Term(
    "cv_log_lik",
    "Held-out log *L*",
    "log-likelihood of trials that were not fitted",
    "tenths",
    ("cv_log_lik_se",),
)
_HELD_OUT_TRIALS = Term("cv_n_trials", "Held-out trials", foldable=True)
_PAIRED = "difference from the best, with its paired standard error over people"
_DELTAS = tuple(
    Term(f"delta_{name.lower()}", f"Δ{name}", _PAIRED, "tenths", (f"delta_{name.lower()}_se",))
    for name in ("AIC", "BIC")
)
_EVIDENCE = (
    Term(
        "log_evidence", "Log evidence",
        "log probability of the responses with all parameters averaged over, and its Monte Carlo "
        "error",
        "tenths", ("log_evidence_se",),
    ),
    Term("delta_log_evidence", "ΔEvidence", _PAIRED, "tenths", ("delta_log_evidence_se",)),
)  # fmt: skip
_RELIABILITY = Term(
    "reliability", "Reliability",
    "share of the differences between people's estimates that is not error", "bounded",
)  # fmt: skip
_BAYES_FACTORS = (
    Term(
        "bf10", "BF10",
        "Bayes factor for an effect against none, and in brackets with a prior half and twice as "
        "wide",
        "ratio", ("bf10_narrow", "bf10_wide"), beside_names=("narrow", "wide"),
    ),
    Term("prior_sd", "Prior *SD*", "of the effect, whose prior is normal round 0", "own"),
)  # fmt: skip
_ONE_MODEL = replace(_MODEL, foldable=True)
_LENGTH = Term("n_trials", "Trials a person", foldable=True)
_STRUCTURE = Term(
    "structure", "Population", "whether parameters may correlate over people", foldable=True
)
_WEIGHTS = (
    Term("aic_weight", "*w*(AIC)", "Akaike weight", "bounded"),
    Term("bic_weight", "*w*(BIC)", "Schwarz weight", "bounded"),
)
_SCORES = (_MODEL, _LIKELIHOOD, _TRIALS, _LOG_LIK, _AIC, _BIC, _HELD_OUT, _HELD_OUT_TRIALS)
_PARAMETER = (
    Term("parameter", "Parameter"),
    Term("scale", "Scale", "the scale on which the parameter was analysed"),
)
_CS = (
    "context sensitivity, 1 for ideal knowledge partitioning (KP) and 0 if context is ignored (CI)"
)
_SHIFT = "change in CS since the test before, in the instructed direction"
_SOURCE = Term("source", "Source", "the people, or a model fitted to them")

KINDS = (
    Kind(
        "Model Comparison",
        ("label", "n_people", "delta_aic", "protected_exceedance"),
        (
            *_SCORES,
            *_EVIDENCE,
            *_DELTAS,
            Term("n_best_evidence", "*n*(evidence)", "people fitted best by evidence"),
            *_WEIGHTS,
            Term("n_people", "People", foldable=True),
            replace(_K, definition="free parameters, summed over people, with shared ones once"),
            Term("n_best_aic", "*n*(AIC)", "people fitted best by AIC, with ties split"),
            Term("n_best_bic", "*n*(BIC)", "the same by BIC"),
            Term(
                "protected_exceedance",
                "PXP",
                "protected exceedance probability, that the model is the most frequent in "
                "the population",
                "p",
            ),
            Term("delta_cv_log_lik", "ΔHeld-out", _PAIRED, "tenths", ("delta_cv_log_lik_se",)),
        ),
        ("model", "n_shared", "delta_log_lik", "delta_log_lik_se", "frequency", "exceedance"),
    ),
    Kind(
        "Model Comparison for Each Participant",
        ("participant", "label", "delta_aic", "aic_weight"),
        (
            *_SCORES,
            _K,
            *_WEIGHTS,
            _EVIDENCE[0],
            *(
                replace(t, definition="difference from the person's best")
                for t in (_EVIDENCE[1], *_DELTAS)
            ),
        ),
        ("model",),
    ),
    Kind(
        "Links Between Fitted Parameters and Scores",
        ("label", "parameter", "score", "method", "slope", "p_holm"),
        (
            replace(_MODEL, foldable=True),
            _LIKELIHOOD,
            *_PARAMETER,
            Term("score", "Score", foldable=True),
            Term("covariates", "Covariates", foldable=True),
            Term("group", "Group", foldable=True),
            Term(
                "sample",
                "Sample",
                "everyone, or only those who performed above chance",
                foldable=True,
            ),
            Term("method", "Method"),
            Term("n", "*n*", "people"),
            Term(
                "slope",
                "*b*",
                "change in the parameter, on its scale, per unit of the score",
                "own",
                ("ci_low", "ci_high"),
            ),
            Term(
                "r",
                "*r*",
                "correlation, partial given any covariates (hierarchical and one-step: with the "
                "true parameter)",
                "bounded",
                ("r_low", "r_high"),
            ),
            Term("p", "*p*", "two-sided", "p"),
            Term(
                "p_holm",
                "Holm *p*",
                "corrected over all of a model's parameters and scores, within a method and sample",
                "p",
            ),
            *_BAYES_FACTORS,
            _RELIABILITY,
            Term("tau", "τ", "residual standard deviation of the parameter"),
        ),
        ("model", "intercept"),
    ),
    Kind(
        "The Population",
        ("label", "parameter", "mean", "sd", "r_hat"),
        (
            _ONE_MODEL,
            *_PARAMETER,
            Term("mean", "*M*", "mean on that scale", "own", ("mean_low", "mean_high")),
            Term("sd", "*SD*", "standard deviation between people", "own", ("sd_low", "sd_high")),
            Term(
                "median",
                "*Mdn*",
                "the typical person, in natural units",
                "own",
                ("median_low", "median_high"),
            ),
            _RELIABILITY,
            Term("n", "People", foldable=True),
            _STRUCTURE,
        ),
        ("model", "ess", "r_hat"),
    ),
    Kind(
        "Each Participant's Estimates",
        ("participant", "parameter", "estimate", "own_estimate", "ess"),
        (
            _ONE_MODEL,
            *_PARAMETER,
            Term("estimate", "Estimate", "given any population", "own", ("low", "high")),
            Term("own_estimate", "Alone", "without it", "own", ("own_low", "own_high")),
            _RELIABILITY,
        ),
        ("model", "ess"),
    ),
    Kind(
        "Effects of Conditions and Groups",
        ("label", "parameter", "kind", "term", "bf10"),
        (
            _ONE_MODEL,
            *_PARAMETER,
            Term("kind", "Kind"),
            Term("term", "Term"),
            Term("n", "*n*", "people"),
            Term(
                "estimate",
                "Estimate",
                "the typical person's value, or a slope or a difference on the scale",
                "own",
                ("low", "high"),
            ),
            Term("p", "*p*", "twice the posterior probability of the other sign", "p"),
            *_BAYES_FACTORS,
            Term(
                "bf10_overall",
                "BF10 (overall)",
                "the same for all of the term's levels at once",
                "ratio",
            ),
        ),
        ("model", "difference", "difference_low", "difference_high"),
        _without_repeats,
    ),
    Kind(
        "Hypotheses",
        ("label", "hypothesis", "probability", "bf10"),
        (
            _ONE_MODEL,
            Term("hypothesis", "Hypothesis"),
            Term("scale", "Scale", "that of the estimate"),
            Term("estimate", "Estimate", "the left side less the right", "own", ("low", "high")),
            Term(
                "probability",
                "Probability",
                "that the hypothesis holds, given even prior odds if it is an equality",
                "p",
            ),
            Term(
                "bf10",
                "BF10",
                "Bayes factor for an inequality against its opposite, or for a difference against "
                "an equality",
                "ratio",
            ),
        ),
        ("model",),
    ),
    Kind(
        "Agreement Between Parts of the Trials",
        ("label", "parameter", "parts", "spearman_brown"),
        (
            _ONE_MODEL,
            *_PARAMETER,
            Term("parts", "Parts", foldable=True),
            Term("n", "*n*", "people"),
            Term("r", "*r*", "correlation of the pooled estimates", "bounded", ("r_low", "r_high")),
            Term("own_r", "*r* (alone)", "the same without pooling", "bounded"),
            Term(
                "spearman_brown",
                "Both parts",
                "the Spearman-Brown reliability of the two together",
                "bounded",
            ),
            Term(
                "stated_reliability",
                "Expected *r*",
                "the reliability that the model states for one part",
                "bounded",
            ),
            _STRUCTURE,
        ),
        ("model",),
    ),
    Kind(
        "Observed and Predicted Statistics",
        ("label", "statistic", "observed", "predicted"),
        (
            _ONE_MODEL,
            Term("statistic", "Statistic", foldable=True),
            Term("x", "At", "the block, set size, angle or stimulus"),
            Term("n", "*n*", "people"),
            Term("observed", "Observed", "mean over people", "own", ("observed_se",)),
            Term(
                "predicted",
                "Predicted",
                "mean and range of simulated cohorts' means",
                "own",
                ("low", "high"),
            ),
            Term("p", "*p*", "two-sided posterior predictive", "p"),
            Term("outside", "Outside"),
        ),
        ("model",),
    ),
    Kind(
        "Strategies on Each Trial",
        ("participant", "label", "row", "p_rule"),
        (
            _ONE_MODEL,
            Term("row", "Row"),
            Term("problem", "Problem", foldable=True),
            Term("position", "Trial"),
            Term("rule", "Rule", "the likeliest, given all of the person's responses"),
            Term("p_rule", "*P*(rule)", style="bounded"),
        ),
        ("model",),
    ),
    Kind(
        "Parameter Estimates",
        ("participant", "n_params", "log_lik", "capacity_mean", "flags"),
        (
            *_SCORES,
            _K,
            Term("n_shared", "Shared parameters", foldable=True),
            Term(
                "capacity_mean",
                "Capacity",
                "geometric mean over the likelihood profile",
                "tenths",
                ("capacity_low", "capacity_high"),
            ),
        ),
        ("model",),
    ),
    Kind(
        "Context Sensitivity",
        ("test", "cs", "p_switch"),
        (
            _SOURCE,
            Term("n", "*n*", "people"),
            Term("cs", "CS", f"mean {_CS}", "bounded", ("cs_se",)),
            Term("shift", "Shift", f"mean {_SHIFT}", "bounded", ("shift_se",)),
            Term(
                "p_switch",
                "Switched",
                "share of people whose shift exceeds .5",
                "bounded",
                ("p_switch_se",),
            ),
        ),
    ),
    Kind(
        "Context Sensitivity of Each Participant",
        ("participant", "test", "cs", "switched"),
        (
            _SOURCE,
            Term("problem", "Problem", foldable=True),
            Term("n_positions", "Positions", "stimuli whose ideal answer depends on context"),
            Term("cs", "CS", _CS, "bounded"),
            Term("change", "Change", "CS minus that of the test before", "bounded"),
            Term("shift", "Shift", _SHIFT, "bounded"),
            Term("switched", "Switched", "1 if the shift exceeds .5"),
        ),
    ),
    Kind(
        "Parameter Recovery in Simulated People",
        ("parameter", "true_low", "bias", "rmse"),
        (
            *_PARAMETER,
            Term("n", "*n*", "simulated people"),
            _LENGTH,
            replace(
                _RELIABILITY,
                heading="Stated reliability",
                definition="as the population model gives it",
            ),
            Term("true_reliability", "True reliability", "the square of *r*", "bounded"),
            Term("true_low", "Lowest", "smallest true value", "own"),
            Term("true_high", "Highest", "largest true value", "own"),
            Term("r", "*r*", "correlation of estimate and truth", "bounded", ("r_low", "r_high")),
            Term("bias", "Bias", "mean of estimate minus truth", "own", ("bias_se",)),
            Term("rmse", "RMSE", "root mean squared error", "own"),
            Term(
                "coverage",
                "Coverage",
                "share of 95% intervals that hold the truth",
                "bounded",
                ("coverage_se",),
            ),
        ),
    ),
    Kind(
        "Share of Simulated People Whom Each Model Fits Best",
        ("criterion", "true_model", "n"),
        (
            Term("true_model", "True model", "the model that gave the responses"),
            _LENGTH,
            Term("n", "*n*", "simulated people"),
        ),
    ),
    Kind(
        "Power of a Study",
        ("link", "n_people", "power"),
        (
            Term("n_simulated", "Simulated people", foldable=True),
            _LENGTH,
            Term("link", "Link", "true correlation of the score with the parameter", "bounded"),
            Term("test", "Test", foldable=True),
            Term("effect", "Effect", "true difference, on the parameter's scale"),
            Term("n_people", "*N*", "people in a study"),
            Term("n_needed", "*N* for 80%", "the fewest people that give a power of .8"),
            Term(
                "power",
                "Power",
                "chance that the 95% interval lies on the right side of 0",
                "bounded",
                ("power_se",),
            ),
        ),
    ),
    Kind(
        "Calibration in Cohorts Drawn From the Prior",
        ("n_cohorts", "mean_rank"),
        (
            Term("level", "Of", "the population's mean or SD, or one person's value"),
            Term("n_cohorts", "Cohorts", foldable=True),
            Term(
                "mean_rank", "Mean rank", "share of draws below the truth; .5 is right", "bounded"
            ),
            Term("coverage", "Coverage", "share of 95% intervals that hold the truth", "bounded"),
            Term("p", "*p*", "Kolmogorov-Smirnov test of even ranks", "p"),
        ),
    ),
)

METHODS = {
    "hierarchical": (
        "Hierarchical = regression inside the population model, with posterior means, credible "
        "intervals and tail probabilities. "
    ),
    "loading": "Loading = the score's correlation with the factor. ",
    "one_step": "One-step = regression through each person's whole likelihood profile. ",
    "two_step": "Two-step = regression on point estimates, with robust (HC3) errors. ",
    "pearson": "Pearson = correlation of point estimates, with the ordinary regression slope. ",
    "spearman": "Spearman = correlation of their ranks. ",
}
# Columns that hold fitwm's own codes, and how those read in print.
WORDS = {
    "method": {
        "hierarchical": "Hierarchical",
        "loading": "Loading",
        "one_step": "One-step",
        "two_step": "Two-step",
        "pearson": "Pearson",
        "spearman": "Spearman",
    },
    "criterion": {"evidence": "evidence", "aic": "AIC", "bic": "BIC"},
}
# Other columns of fitwm's tables, whose heading is their name with a capital.
CAPITALISED = (
    "participant",
    "model",
    "parameter",
    "criterion",
    "condition",
    "test",
    "instruction",
    "flags",
)
