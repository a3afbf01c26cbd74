"""Each argument of the public functions, as the command line spells and reads it.

A command has an option because its function has that argument, so the two cannot drift apart.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from fitwm.errors import InputError


class Flag(NamedTuple):
    """One without dashes is positional. `parse` goes on from the `kind` that is typed."""

    name: str
    value: str | None
    help: str
    kind: Any = str
    parse: Callable[[Any], Any] | None = None


def _switch(name: str, text: str) -> Flag:
    return Flag(name, None, text, bool)


def _many(name: str, value: str, text: str, parse: Callable[[Any], Any] | None = None) -> Flag:
    return Flag(name, value, text, list[str], parse)


def _pairs(
    name: str, value: str, text: str, example: str, parse: Callable[[str], Any] = str
) -> Flag:
    def parsed(items: list[str]) -> dict[str, Any]:
        from fitwm.typed import pairs  # brings pandas, which --help can do without

        return {key: parse(typed) for key, typed in pairs(name, example, items).items()}

    return _many(name, value, text, parsed)


def _scalar(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _value_or_range(text: str) -> Any:
    return tuple(map(_scalar, text.split(":"))) if ":" in text else _scalar(text)


def _value_or_list(text: str) -> Any:
    return _values([text]) if "," in text else _scalar(text)


def _names(items: list[str]) -> list[str]:
    from fitwm.typed import split_commas

    return [name for name in split_commas(items) if name]


def _values(items: list[str]) -> list[Any]:
    return [_scalar(name) for name in _names(items)]


TABLE_FLAGS = {
    "columns": _many("--column", "OURS=THEIRS", "What a column is called."),
    "where": _many("--where", "COL=A,B", "Keep these rows; also != > >= < <=."),
    "sheet": Flag("--sheet", "NAME|all", "The sheet, struct or data frame."),
    "header": Flag("--header", "A,B,C", "Names, if the file has none."),
    "file_name": Flag(
        "--file-name", "PATTERN", 'Columns from names: "{participant}_run{session}".'
    ),
    "ignore": _many("--ignore", "COL", "It has none of our meanings."),
    "constant": _many("--constant", "COL=VALUE", "Add this column."),
    "recode": _many("--recode", "COL:OLD=NEW", "Read one value as another."),
    "missing": _many("--missing", "[COL=]CODE", "A code for no value."),
    "levels": _many("--levels", "COL=A,B,C", "The order of its levels."),
    "accept": _many("--accept", "KIND", "Vouch for what looked wrong."),
    "encoding": Flag("--encoding", "NAME", "The text's encoding."),
}
READING_FLAGS = TABLE_FLAGS | {
    "keep": _many("--keep", "COL", "Store this column with the results."),
    "time_outs": _many("--time-outs", "COL=A,B", "These were not answered."),
    "responses": _many("--response", "CODE=LABEL", "What a key means."),
    "other_keys": Flag("--other-keys", "missing", "Stray keys are time-outs."),
    "stimuli": Flag("--stimuli", "FILE", "Each stimulus's features."),
    "unit": Flag("--unit", "degrees|radians", "The unit of the angles."),
    "wheel": Flag("--wheel", "N", "N units make the whole wheel.", float),
    "period": Flag("--period", "180|360", "180 for orientations.", int),
    "wrap": _switch("--wrap", "Wrap angles outside the period."),
    "non_targets": Flag("--non-targets", "KIND", "absolute, relative or from-response."),
    "non_target_period": Flag(
        "--non-target-period", "180|360", "If not that of the other angles.", int
    ),
}
DESIGN_FLAGS = {
    "design": _pairs(
        "--design",
        "NAME=VALUE",
        "A task option: blocks=6, set_sizes=1,2,4.",
        "blocks=6",
        _value_or_list,
    ),
    "condition": Flag("--condition", "NAME", "For kr: CI-first or KP-first."),
}
_SET = "lapse=0.02 or lapse=0:0.2"
_FLAGS = (
    READING_FLAGS
    | DESIGN_FLAGS
    | {
        "data": Flag("DATA", None, "A file, folder, glob or data set name."),
        "source": Flag("DATA|DIR", None, "Trials, or a result folder."),
        "results": Flag("DIR", None, "A result folder."),
        "names": Flag("[MODEL]...", None, "By default, all.", list[str]),
        "hypotheses": Flag(
            "HYPOTHESIS...", None, 'Such as "kappa[valid] > kappa[neutral]".', list[str]
        ),
        "config": Flag("--config", "FILE", "Options in TOML, such as a folder's analysis.toml."),
        # What is written.
        "out": Flag("--out", "DIR", "The result folder. A rerun resumes it."),
        "export": _many("--export", "FILE", "Write .csv .md .tex .html .docx or .xlsx."),
        "figure": Flag("--figure", "FILE", "Also draw it: .pdf, .svg or .png."),
        "figures": Flag("--figures", "pdf|svg|png", "Also save each figure."),
        "overwrite": _switch("--overwrite", "Replace a file that is not fitwm's."),
        "per_person": _switch("--per-person", "Give each person's rows."),
        "quiet": _switch("--quiet", "Print errors only."),
        # What is fitted.
        "models": _many("--model", "M", "Only this model or label; or FILE.py:NAME.", _names),
        "params": _pairs(
            "--set", "NAME=X|LOW:HIGH", "A value, or a range to draw from.", _SET, _value_or_range
        ),
        "priors": _pairs(
            "--prior", "NAME=MEDIAN:SD", "Change a prior.", "lapse=0.02:1", _value_or_range
        ),
        "population": Flag("--population", "KIND", "correlated or independent."),
        "no_population": _switch("--no-population", "Fit each person alone."),
        "by": _many("--by", "COL", "A separate fit for each level."),
        "vary": _pairs("--vary", "NAME=COL,COL", "One value for each cell.", "kappa=set_size"),
        "formulas": _many("--formula", "TEXT", 'As in "kappa ~ set_size + delay".'),
        "share": _many("--share", "NAME", "One value for everyone.", _names),
        "label": Flag("--label", "TEXT", "Names this variant of a model."),
        "participants": _many("--participants", "A,B", "Only these people.", _names),
        "likelihood": Flag("--likelihood", "KIND", "sequential (default) or marginal."),
        "engine": Flag("--engine", "NAME", "The SVGP's: compiled (default) or torch."),
        "cv": _switch("--cv", "Also score held-out trials."),
        "folds": Flag("--folds", "N", "Folds for --cv; by default 5.", int),
        "ladder": _many("--ladder", "1,2,4", "The capacities to try.", _values),
        "effort": Flag("--effort", "X", "X times as many draws.", float),
        "seed": Flag("--seed", "N", "The random seed; by default 1.", int),
        "jobs": Flag("--jobs", "N", "Worker processes; by default all cores.", int),
        "scheduler": Flag("--scheduler", "ADDRESS", "Run on this Dask cluster."),
        # What is asked of a fit.
        "wmc": Flag("--wmc", "FILE", "A table of people, with their scores or groups."),
        "score": _many("--score", "COL", "By default, every score."),
        "covariates": _many("--covariate", "COL", "Adjust for this column."),
        "group": _many("--group", "COL", "A column that groups people."),
        "composite": _switch("--composite", "Average the z-scores."),
        "factor": _switch("--factor", "Use the scores' common factor."),
        "contrast": _many("--contrast", "A,B", "Compare two parameters' or scores' links.", _names),
        "parameter": _many("--parameter", "NAME", "Only this parameter."),
        "method": _many(
            "--method", "NAME", "hierarchical, one_step, two_step, pearson or spearman."
        ),
        "split": _many("--split", "COL", "Also split the trials by this."),
        "statistic": Flag("--statistic", "NAME", "Only this statistic."),
        "context": Flag("--context", "NAME", "The context feature."),
        # What is simulated.
        "model": Flag("--model", "M", "The model that responds."),
        "task": Flag("--task", "NAME", "A built-in design, such as shj, rule_probe or colour."),
        "like": Flag("--like", "DATA|DIR", "Keep these trials, and a fit's population."),
        "n": Flag("--n", "N", "How many people.", int),
        "people_from": Flag("--people-from", "NAME", "People like this data set's, or defaults."),
        "criterion": Flag(
            "--criterion", "N", "Stop a problem after N perfect blocks in a row.", int
        ),
        "probabilities": _switch("--probabilities", "Add p_response."),
        "scores_out": Flag("--scores-out", "FILE", "Also simulate scores."),
        "link": _pairs(
            "--link", "NAME=R", "Their correlation with NAME.", "n_particles=0.5", _scalar
        ),
        "trials": _many("--trials", "N,N", "Lengths of the task to try.", _values),
        "known": _switch("--known", "Fit only capacity and --set ranges."),
        "links": _many("--link", "R,R", "For power: true correlations.", _values),
        "people": _many("--people", "N,N", "For power: sample sizes.", _values),
        "effect": Flag("--effect", "TEXT", 'For power: "kappa[valid]-kappa[neutral]=0.3".'),
        "effect_sd": Flag(
            "--effect-sd", "X", "Its SD over people; by default half its size.", float
        ),
        "calibrate": Flag("--calibrate", "N", "Check the fit on N cohorts from its prior.", int),
        "studies": Flag("--studies", "N", "No longer used.", int),
    }
)
_FOLDERS = Flag("DIR...", None, "Result folders.", list[str])
# Where a command gives an argument a meaning of its own.
_OWN_FLAGS = {
    ("fit", "data"): _FLAGS["data"]._replace(name="[DATA]"),
    ("fit", "models"): _FLAGS["models"]._replace(help="By default, the task's usual ones."),
    ("fit", "params"): _FLAGS["params"]._replace(help="Fix or free a parameter."),
    ("relate", "results"): _FOLDERS,
    ("relate", "wmc"): Flag("--wmc", "FILE|DIR", "The scores, or another fit."),
    ("relate", "group"): Flag("--group", "COL", "Compare this column's levels."),
    ("compare", "results"): _FOLDERS,
    ("compare", "criterion"): Flag("--criterion", "NAME", "evidence (default), aic or bic."),
    ("compare", "where"): _many("--where", "COL=A,B", "Score only these trials."),
    ("reliability", "split"): Flag(
        "--split", "COL", "Its levels are the parts; by default halves."
    ),
    ("report", "out"): Flag("--out", "FILE", "By default, DIR/report.html."),
    ("context_sensitivity", "probabilities"): _switch("--probabilities", "Use p_response."),
    ("design", "out"): Flag("--out", "DIR", "The folder for the lists."),
    ("simulate", "out"): Flag("--out", "FILE", "The .csv file to write."),
    ("recover", "models"): _FLAGS["models"]._replace(help="Simulate and fit this model."),
    ("recover", "parameter"): Flag("--parameter", "NAME", "For power; by default the first."),
}


def flag_for(command: str, argument: str) -> Flag:
    return _OWN_FLAGS.get((command, argument)) or _FLAGS[argument]


def parse_options(command: str, given: dict[str, Any]) -> dict[str, Any]:
    arguments = {
        name: parse(value) if (parse := flag_for(command, name).parse) else value
        for name, value in given.items()
    }
    if arguments.pop("quiet", False):
        arguments["progress"] = False
    if arguments.pop("no_population", False) and arguments.setdefault("population", False):
        raise InputError("Give --population or --no-population, and not both.")
    return arguments
