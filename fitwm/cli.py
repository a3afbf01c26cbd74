"""The `fitwm` program: parses arguments, calls the function of the same name, prints the result."""

import ast
import inspect
import sys
from collections.abc import Callable, Collection, Iterable
from importlib.resources import files
from io import TextIOWrapper
from typing import Annotated, Any, NamedTuple

import typer

import fitwm
from fitwm.commands.options import DESIGN_FLAGS, READING_FLAGS, TABLE_FLAGS, flag_for, parse_options
from fitwm.errors import InputError

FAILED, REFUSED, INTERRUPTED = 1, 2, 130


class Command(NamedTuple):
    """Its options are its function's arguments, and `more`. `show` is a function of `console`."""

    summary: str
    show: str = "table_text"
    more: Iterable[str] = ()
    required: Collection[str] = ()


_SIMULATING = (*DESIGN_FLAGS, *READING_FLAGS)
COMMANDS = {
    "demo": Command("Simulate a small cohort, fit it and relate it to its scores.", "fit_text"),
    "models": Command(
        "List the models, with their parameters, bounds and defaults.", "models_text"
    ),
    "datasets": Command("List the named public data sets, with citations.", "datasets_text"),
    "check": Command(
        "Show how DATA is read: people, trials, units, rows left out.", "check_text", READING_FLAGS
    ),
    "fit": Command(
        "Fit models to each participant and to the population, and write a result folder.",
        "fit_text",
        ("no_population", "quiet", *READING_FLAGS),
    ),
    "relate": Command(
        "Relate capacity and the other parameters to scores.", "links_text", TABLE_FLAGS
    ),
    "compare": Command("Compare the fitted models."),
    "effects": Command("Give slopes, and compare conditions and groups.", more=TABLE_FLAGS),
    "hypothesis": Command(
        "Weigh statements about the population's parameters.",
        more=TABLE_FLAGS,
        required=["hypotheses"],
    ),
    "draws": Command(
        "Give the posterior draws of the population and of each person, in long form."
    ),
    "reliability": Command("Refit halves or sessions, and correlate the estimates."),
    "strategies": Command("Infer the rule or the attention on each trial.", "strategies_text"),
    "predict": Command(
        "Show where the data fall outside what the fitted models predict.", "predictions_text"
    ),
    "report": Command("Write one self-contained page of tables and figures.", "report_text"),
    "context_sensitivity": Command(
        "Measure strategy switching in transfer tests.", more=READING_FLAGS
    ),
    "design": Command(
        "Write a counterbalanced list of trials for each participant.",
        "design_text",
        DESIGN_FLAGS,
        ["out"],
    ),
    "simulate": Command(
        "Simulate people, and write their trials in the standard columns.",
        "simulation_text",
        _SIMULATING,
        ["out"],
    ),
    "recover": Command(
        "Measure parameter recovery, model confusion and power.",
        "recovery_text",
        ("quiet", *_SIMULATING),
        ["out"],
    ),
}


def arguments_of(name: str) -> dict[str, bool]:
    """Those that the command line gives, and whether each is required.

    They are read from the function's source, because importing it would slow --help by a second.
    """
    module = ast.parse((files("fitwm.commands") / f"{name}.py").read_text("utf-8"))
    [given] = (n.args for n in module.body if isinstance(n, ast.FunctionDef) and n.name == name)
    leading = given.args or list(filter(None, [given.vararg]))
    required = {
        *(a.arg for a in leading[: len(leading) - len(given.defaults)]),
        *COMMANDS[name].required,
    }
    names = [*(a.arg for a in (*leading, *given.kwonlyargs)), *COMMANDS[name].more]
    return {argument: argument in required for argument in names if argument != "progress"}


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Fit resource models of working memory to each participant's trials.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_program)
    for name, command in COMMANDS.items():
        app.command(name.replace("_", "-"), help=command.summary)(_function_for(name))
    return app


def _function_for(name: str) -> Callable[..., None]:
    def function(**given: Any) -> None:
        _run(
            name,
            {
                key: value
                for key, value in given.items()
                if value is not None and value is not False
            },
        )

    parameters = []
    for argument, is_required in arguments_of(name).items():
        flag = flag_for(name, argument)
        if flag.name.startswith("-"):
            form = typer.Option(flag.name, metavar=flag.value, help=flag.help)
        else:
            form = typer.Argument(metavar=flag.name, help=flag.help)
        default = inspect.Parameter.empty if is_required else None
        kind = Annotated[flag.kind if is_required else flag.kind | None, form]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(
                argument, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind
            )
        )
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fitwm {fitwm.__version__}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _run(name: str, given: dict[str, Any]) -> None:
    from fitwm.commands import console  # brings pandas, which --help can do without

    result = _call(name, given)
    if not given.get("quiet"):
        show = getattr(console, COMMANDS[name].show)
        print(
            show(
                result,
                **{k: v for k, v in given.items() if k in inspect.signature(show).parameters},
            )
        )
    if failures := console.failures_text(getattr(result, "results", result)):
        print(failures, file=sys.stderr)
        raise typer.Exit(FAILED)


def _call(name: str, given: dict[str, Any]) -> Any:
    """Call a public function with the options that were given, and turn errors into statuses."""
    try:
        if name == "fit":
            from fitwm.commands.config import folder_to_write

            given["out"] = folder_to_write(given)
        arguments = parse_options(name, given)
        positional = [arguments.pop("results")] if "results" in arguments else []
        return getattr(fitwm, name)(*positional, **arguments)
    except InputError as error:
        status, message = REFUSED, f"Error: {error}"
    except (OSError, MemoryError) as error:
        status, message = FAILED, f"Error: {str(error) or 'Out of memory.'}"
    except KeyboardInterrupt:
        status, message = INTERRUPTED, "Interrupted."
    print(message, file=sys.stderr)
    if status != REFUSED and name in ("fit", "recover", "demo", "reliability"):
        print("Finished fits are kept. Run the same command again to go on.", file=sys.stderr)
    raise typer.Exit(status)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):  # a console may lack a letter of someone's name
            stream.reconfigure(errors="backslashreplace")
    # A glob is DATA, and fitwm expands it.
    build_app()(prog_name="fitwm", windows_expand_args=False)
