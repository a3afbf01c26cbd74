"""The `fitwm` program: parses arguments, calls the function of the same name, prints the result."""

import inspect
import sys
from collections.abc import Callable
from io import TextIOWrapper
from types import ModuleType
from typing import Annotated, Any

import typer
from typer import Argument, Option

import fitwm
from fitwm.errors import InputError

FAILED, REFUSED, INTERRUPTED = 1, 2, 130

app = typer.Typer(
    help="Fit resource models of working memory to each participant's trials.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _option(flag: str, value: str | None, text: str) -> Any:
    return Option(flag, metavar=value, help=text)


Text = str | None
Texts = list[str] | None

Data = Annotated[str, Argument(metavar="DATA", help="A file, folder, glob or data set name.")]
Folders = Annotated[list[str], Argument(metavar="DIR...", help="Result folders.")]
Folder = Annotated[str, Argument(metavar="DIR", help="A result folder.")]
Only = Annotated[Texts, _option("--model", "M", "Only this model or label.")]
Drawing = Annotated[Text, _option("--figure", "FILE", "Also draw it: .pdf, .svg or .png.")]
Participants = Annotated[Texts, _option("--participants", "A,B", "Only these people.")]
Population = Annotated[Text, _option("--population", "KIND", "correlated or independent.")]
Out = Annotated[str, _option("--out", "DIR", "The result folder. A rerun resumes it.")]
Wmc = Annotated[Text, _option("--wmc", "FILE", "Each participant's working-memory scores.")]
Export = Annotated[Texts, _option("--export", "FILE", "Write .csv .md .tex .html .docx or .xlsx.")]
PerPerson = Annotated[bool, _option("--per-person", None, "Give each person's rows.")]
Quiet = Annotated[bool, _option("--quiet", None, "Print errors only.")]

Overwrite = Annotated[bool, _option("--overwrite", None, "Replace a file that is not fitwm's.")]

TABLE_OPTIONS: dict[str, Any] = {
    "columns": Annotated[Texts, _option("--column", "OURS=THEIRS", "What a column is called.")],
    "where": Annotated[Texts, _option("--where", "COL=A,B", "Keep these rows; also != > >= < <=.")],
    "sheet": Annotated[Text, _option("--sheet", "NAME|all", "The sheet, struct or data frame.")],
    "header": Annotated[Text, _option("--header", "A,B,C", "Names, if the file has none.")],
    "file_name": Annotated[
        Text, _option("--file-name", "PATTERN", 'Columns from names: "{participant}_run{session}".')
    ],
    "ignore": Annotated[Texts, _option("--ignore", "COL", "It has none of our meanings.")],
    "constant": Annotated[Texts, _option("--constant", "COL=VALUE", "Add this column.")],
    "recode": Annotated[Texts, _option("--recode", "COL:OLD=NEW", "Read one value as another.")],
    "missing": Annotated[Texts, _option("--missing", "[COL=]CODE", "A code for no value.")],
    "levels": Annotated[Texts, _option("--levels", "COL=A,B,C", "The order of its levels.")],
    "accept": Annotated[Texts, _option("--accept", "KIND", "Vouch for what looked wrong.")],
    "encoding": Annotated[Text, _option("--encoding", "NAME", "The text's encoding.")],
}
TASK_OPTIONS: dict[str, Any] = {
    "keep": Annotated[Texts, _option("--keep", "COL", "Store this column with the results.")],
    "time_outs": Annotated[Texts, _option("--time-outs", "COL=A,B", "These were not answered.")],
    "responses": Annotated[Texts, _option("--response", "CODE=LABEL", "What a key means.")],
    "other_keys": Annotated[Text, _option("--other-keys", "missing", "Stray keys are time-outs.")],
    "stimuli": Annotated[Text, _option("--stimuli", "FILE", "Each stimulus's features.")],
    "unit": Annotated[Text, _option("--unit", "degrees|radians", "The unit of the angles.")],
    "wheel": Annotated[float | None, _option("--wheel", "N", "N units make the whole wheel.")],
    "period": Annotated[int | None, _option("--period", "180|360", "180 for orientations.")],
    "wrap": Annotated[bool | None, _option("--wrap", None, "Wrap angles outside the period.")],
    "non_targets": Annotated[
        Text, _option("--non-targets", "KIND", "absolute, relative or from-response.")
    ],
    "non_target_period": Annotated[
        int | None, _option("--non-target-period", "180|360", "If not that of the other angles.")
    ],
}

Likelihood = Annotated[Text, _option("--likelihood", "KIND", "sequential (default) or marginal.")]
Engine = Annotated[Text, _option("--engine", "NAME", "The SVGP's: compiled (default) or torch.")]
Ladder = Annotated[Texts, _option("--ladder", "1,2,4", "The capacities to try.")]
Effort = Annotated[float | None, _option("--effort", "X", "X times as many draws.")]
Seed = Annotated[int | None, _option("--seed", "N", "The random seed; by default 1.")]
Jobs = Annotated[int | None, _option("--jobs", "N", "Worker processes; by default all cores.")]
Scheduler = Annotated[Text, _option("--scheduler", "ADDRESS", "Run on this Dask cluster.")]

Task = Annotated[Text, _option("--task", "NAME", "A built-in design, such as shj or colour.")]
Like = Annotated[Text, _option("--like", "DATA|DIR", "Keep these trials, and a fit's population.")]
People = Annotated[int | None, _option("--n", "N", "How many people to simulate.")]
Drawn = Annotated[Texts, _option("--set", "NAME=X|LOW:HIGH", "A value, or a range to draw from.")]
PeopleFrom = Annotated[
    Text, _option("--people-from", "NAME", "People like this data set's, or defaults.")
]
Design = Annotated[
    Texts, _option("--design", "NAME=VALUE", "A task option: blocks=6, set_sizes=1,2,4.")
]
Condition = Annotated[Text, _option("--condition", "NAME", "For kr: CI-first or KP-first.")]
Criterion = Annotated[
    int | None, _option("--criterion", "N", "Stop a problem after N perfect blocks in a row.")
]


def _reads(options: dict[str, Any]) -> Callable[[Any], Any]:
    """Give a command these options in place of its `**reading`."""

    def with_options(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in options.items()
        ]
        command.__signature__ = inspect.Signature([*own, *added])
        command.__annotations__ |= options
        return command

    return with_options


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fitwm {fitwm.__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(out: Out = "fitwm-demo", jobs: Jobs = None) -> None:
    """Simulate a small cohort, fit it and relate it to its scores."""
    _finish(_call("demo", locals()), out)


@app.command()
def models(names: Annotated[Texts, Argument(metavar="[MODEL]...")] = None) -> None:
    """List the models, with their parameters, bounds and defaults."""
    print(_console().models_text(_call("models", locals())))


@app.command()
def datasets() -> None:
    """List the named public data sets, with citations."""
    print(_console().datasets_text(_call("datasets", {})))


@app.command()
@_reads(TABLE_OPTIONS | TASK_OPTIONS)
def check(
    data: Data,
    **reading: Any,
) -> None:
    """Show how DATA is read: people, trials, units, rows left out."""
    print(_call("check", locals()))


@app.command()
@_reads(TABLE_OPTIONS | TASK_OPTIONS)
def fit(
    data: Data,
    out: Out,
    models: Annotated[Texts, _option("--model", "M", "By default, the task's usual ones.")] = None,
    wmc: Wmc = None,
    params: Annotated[
        Texts, _option("--set", "NAME=X|LOW:HIGH", "Fix or free a parameter.")
    ] = None,
    priors: Annotated[Texts, _option("--prior", "NAME=MEDIAN:SD", "Change a prior.")] = None,
    population: Population = None,
    no_population: Annotated[
        bool, _option("--no-population", None, "Fit each person alone.")
    ] = False,
    by: Annotated[Texts, _option("--by", "COL", "A separate fit for each level.")] = None,
    vary: Annotated[Texts, _option("--vary", "NAME=COL,COL", "One value for each cell.")] = None,
    formulas: Annotated[
        Texts, _option("--formula", "TEXT", 'As in "kappa ~ set_size + delay".')
    ] = None,
    share: Annotated[Texts, _option("--share", "NAME", "One value for everyone.")] = None,
    label: Annotated[Text, _option("--label", "TEXT", "Names this variant of a model.")] = None,
    participants: Participants = None,
    likelihood: Likelihood = None,
    engine: Engine = None,
    cv: Annotated[bool, _option("--cv", None, "Also score held-out trials.")] = False,
    folds: Annotated[int | None, _option("--folds", "N", "Folds for --cv; by default 5.")] = None,
    ladder: Ladder = None,
    effort: Effort = None,
    seed: Seed = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
    **reading: Any,
) -> None:
    """Fit models to each participant and to the population, and write a result folder."""
    _finish(_call("fit", locals()), out, quiet)


@app.command()
@_reads(TABLE_OPTIONS)
def relate(
    results: Folders,
    wmc: Annotated[Text, _option("--wmc", "FILE|DIR", "The scores, or another fit.")] = None,
    score: Annotated[Texts, _option("--score", "COL", "By default, every score.")] = None,
    covariates: Annotated[Texts, _option("--covariate", "COL", "Adjust for this column.")] = None,
    group: Annotated[Text, _option("--group", "COL", "Compare this column's levels.")] = None,
    composite: Annotated[bool, _option("--composite", None, "Average the z-scores.")] = False,
    factor: Annotated[bool, _option("--factor", None, "Use the scores' common factor.")] = False,
    contrast: Annotated[
        Texts, _option("--contrast", "A,B", "Compare two parameters' or scores' links.")
    ] = None,
    models: Only = None,
    parameter: Annotated[Texts, _option("--parameter", "NAME", "Only this parameter.")] = None,
    method: Annotated[
        Texts, _option("--method", "NAME", "hierarchical, one_step, two_step, pearson or spearman.")
    ] = None,
    export: Export = None,
    figure: Drawing = None,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Relate capacity and the other parameters to scores."""
    print(_console().links_text(_call("relate", locals()), method))


@app.command()
def compare(
    results: Folders,
    criterion: Annotated[
        Text, _option("--criterion", "NAME", "evidence (default), aic or bic.")
    ] = None,
    where: Annotated[Texts, _option("--where", "COL=A,B", "Score only these trials.")] = None,
    per_person: PerPerson = False,
    export: Export = None,
    figure: Drawing = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
) -> None:
    """Compare the fitted models."""
    print(_console().table_text(_call("compare", locals())))


Groups = Annotated[Texts, _option("--group", "COL", "A column that groups people.")]
GroupFile = Annotated[Text, _option("--wmc", "FILE", "A table of people with that column.")]
Parameters = Annotated[Texts, _option("--parameter", "NAME", "Only this parameter.")]


@app.command()
@_reads(TABLE_OPTIONS)
def effects(
    results: Folder,
    group: Groups = None,
    wmc: GroupFile = None,
    models: Only = None,
    parameter: Parameters = None,
    export: Export = None,
    figure: Drawing = None,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Give slopes, and compare conditions and groups."""
    print(_console().table_text(_call("effects", locals())))


@app.command()
@_reads(TABLE_OPTIONS)
def hypothesis(
    results: Folder,
    hypotheses: Annotated[
        list[str], Argument(metavar="HYPOTHESIS...", help='Such as "kappa[valid] > kappa[neutral]".')
    ],
    group: Groups = None,
    wmc: GroupFile = None,
    models: Only = None,
    export: Export = None,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Weigh statements about the population's parameters."""
    print(_console().table_text(_call("hypothesis", locals())))


@app.command()
def draws(
    results: Folder,
    models: Only = None,
    parameter: Parameters = None,
    participants: Participants = None,
    export: Export = None,
    overwrite: Overwrite = False,
) -> None:
    """Give the posterior draws of the population and of each person, in long form."""
    print(_console().table_text(_call("draws", locals())))


@app.command()
def reliability(
    results: Folder,
    split: Annotated[
        Text, _option("--split", "COL", "Its levels are the parts; by default halves.")
    ] = None,
    models: Only = None,
    population: Population = None,
    export: Export = None,
    figure: Drawing = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Refit halves or sessions, and correlate the estimates."""
    print(_console().table_text(_call("reliability", locals())))


@app.command()
def strategies(
    results: Folder,
    models: Only = None,
    participants: Participants = None,
    export: Export = None,
    figure: Drawing = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
) -> None:
    """Infer the rule or the attention on each trial."""
    print(_console().strategies_text(_call("strategies", locals())))


@app.command()
def predict(
    results: Folder,
    split: Annotated[Texts, _option("--split", "COL", "Also split the trials by this.")] = None,
    models: Only = None,
    statistic: Annotated[Text, _option("--statistic", "NAME", "Only this statistic.")] = None,
    export: Export = None,
    figure: Drawing = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
) -> None:
    """Show where the data fall outside what the fitted models predict."""
    print(_console().predictions_text(_call("predict", locals())))


@app.command()
def report(
    results: Folder,
    out: Annotated[Text, _option("--out", "FILE", "By default, DIR/report.html.")] = None,
    figures: Annotated[Text, _option("--figures", "pdf|svg|png", "Also save each figure.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one self-contained page of tables and figures."""
    print(f"Wrote {_call('report', locals())}")


@app.command()
@_reads(TABLE_OPTIONS | TASK_OPTIONS)
def context_sensitivity(
    source: Annotated[str, Argument(metavar="DATA|DIR", help="Trials, or a result folder.")],
    context: Annotated[Text, _option("--context", "NAME", "The context feature.")] = None,
    per_person: PerPerson = False,
    probabilities: Annotated[bool, _option("--probabilities", None, "Use p_response.")] = False,
    export: Export = None,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Measure strategy switching in transfer tests."""
    print(_console().table_text(_call("context_sensitivity", locals())))


@app.command()
def design(
    task: Annotated[str, _option("--task", "NAME", "A built-in design, such as rule_probe.")],
    out: Annotated[str, _option("--out", "DIR", "The folder for the lists.")],
    n: Annotated[int | None, _option("--n", "N", "How many participants; by default 24.")] = None,
    design: Design = None,
    condition: Condition = None,
    seed: Seed = None,
    overwrite: Annotated[bool, _option("--overwrite", None, "Replace earlier lists.")] = False,
) -> None:
    """Write a counterbalanced list of trials for each participant."""
    lengths = _call("design", locals()).groupby("participant").size()
    print(f"Wrote {len(lengths):,} lists of {lengths.max():,} trials to {out}.")


@app.command()
@_reads(TABLE_OPTIONS | TASK_OPTIONS)
def simulate(
    out: Annotated[str, _option("--out", "FILE", "The .csv file to write.")],
    model: Annotated[Text, _option("--model", "M", "The model that responds.")] = None,
    task: Task = None,
    like: Like = None,
    n: People = None,
    params: Drawn = None,
    people_from: PeopleFrom = None,
    design: Design = None,
    condition: Condition = None,
    criterion: Criterion = None,
    probabilities: Annotated[bool, _option("--probabilities", None, "Add p_response.")] = False,
    scores_out: Annotated[Text, _option("--scores-out", "FILE", "Also simulate scores.")] = None,
    link: Annotated[Texts, _option("--link", "NAME=R", "Their correlation with NAME.")] = None,
    engine: Engine = None,
    seed: Seed = None,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Simulate people, and write their trials in the standard columns."""
    trials = _call("simulate", locals())
    people, source = trials["participant"].nunique(), trials["source"].iloc[0]
    print(f"Wrote {len(trials):,} trials of {people:,} people to {out} ({source}).")


@app.command()
@_reads(TABLE_OPTIONS | TASK_OPTIONS)
def recover(
    out: Out,
    models: Annotated[Texts, _option("--model", "M", "Simulate and fit this model.")] = None,
    task: Task = None,
    like: Like = None,
    n: People = None,
    trials: Annotated[Texts, _option("--trials", "N,N", "Lengths of the task to try.")] = None,
    params: Drawn = None,
    people_from: PeopleFrom = None,
    known: Annotated[bool, _option("--known", None, "Fit only capacity and --set ranges.")] = False,
    design: Design = None,
    condition: Condition = None,
    criterion: Criterion = None,
    parameter: Annotated[
        Text, _option("--parameter", "NAME", "For power; by default the first.")
    ] = None,
    links: Annotated[Texts, _option("--link", "R,R", "For power: true correlations.")] = None,
    people: Annotated[Texts, _option("--people", "N,N", "For power: sample sizes.")] = None,
    effect: Annotated[
        Text, _option("--effect", "TEXT", 'For power: "kappa[valid]-kappa[neutral]=0.3".')
    ] = None,
    effect_sd: Annotated[
        float | None, _option("--effect-sd", "X", "Its SD over people; by default half its size.")
    ] = None,
    calibrate: Annotated[
        int | None, _option("--calibrate", "N", "Check the fit on N cohorts from its prior.")
    ] = None,
    studies: Annotated[int | None, Option("--studies", hidden=True)] = None,
    likelihood: Likelihood = None,
    engine: Engine = None,
    ladder: Ladder = None,
    effort: Effort = None,
    seed: Seed = None,
    figure: Drawing = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
    **reading: Any,
) -> None:
    """Measure parameter recovery, model confusion and power."""
    recovery = _call("recover", locals())
    tables = [recovery.parameters, recovery.confusion, recovery.power, recovery.calibration]
    _finish(recovery.results, out, quiet, *tables, recovery.answer)


def _console() -> ModuleType:
    from fitwm.commands import console  # brings pandas, which --help can do without

    return console


def _finish(results: Any, out: str, quiet: bool = False, *tables: Any) -> None:
    if not quiet:
        print(_console().run_text(results, tables, out))
    if failures := _console().failures_text(results):
        print(failures, file=sys.stderr)
        raise typer.Exit(FAILED)


def _call(command: str, given: dict[str, Any]) -> Any:
    """Call a public function with the options that were given, and turn errors into statuses."""
    from fitwm.commands.options import parse_options

    given = {**given.pop("reading", {}), **given}
    try:
        arguments = parse_options({k: v for k, v in given.items() if v is not None})
        positional = [arguments.pop("results")] if "results" in arguments else []
        return getattr(fitwm, command)(*positional, **arguments)
    except InputError as error:
        status, message = REFUSED, f"Error: {error}"
    except (OSError, MemoryError) as error:
        status, message = FAILED, f"Error: {str(error) or 'Out of memory.'}"
    except KeyboardInterrupt:
        status, message = INTERRUPTED, "Interrupted."
    print(message, file=sys.stderr)
    if status != REFUSED and command in ("fit", "recover", "demo", "reliability"):
        print("Finished fits are kept. Run the same command again to go on.", file=sys.stderr)
    raise typer.Exit(status)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):  # a console may lack a letter of someone's name
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="fitwm", windows_expand_args=False)  # a glob is DATA, and fitwm expands it
