"""`fit --config`: options from a TOML file, which may have come from someone else.

So a file can name no code to run, no cluster to join, and no export outside the result folder.
"""

import inspect
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd

import fitwm
from fitwm.commands.analysis import ABOUT_FITS, OWN, Analysis, Options, only_given, recorded_options
from fitwm.commands.arguments import FilePath
from fitwm.commands.options import READING_FLAGS, TABLE_FLAGS, flag_for, parse_options
from fitwm.design.units import Unit
from fitwm.errors import InputError
from fitwm.models.contract import Model, is_own_code
from fitwm.models.own_files import names_a_file
from fitwm.models.registry import get_model
from fitwm.results.result_files import ANALYSIS, load, read_run
from fitwm.results.results import Results
from fitwm.running.folder import ResultFolder
from fitwm.running.progress import Progress
from fitwm.tasks.reading.named import is_named
from fitwm.typed import as_list
from fitwm.wording import in_prose

LATER_COMMANDS = (
    *("compare", "relate", "effects", "hypothesis"),
    *("draws", "predict", "reliability", "strategies"),
)
_NOT_IN_A_FILE = ("config", "scheduler", "overwrite", "progress", "results")
_FORMS: dict[Any, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (int, "a whole number"),
    float: (int | float, "a number"),
    str: (str, "text in quotes"),
}
# Python takes more for these than the command line's one text.
_FREE_FORM = ("population", "header", "sheet")


@dataclass(frozen=True)
class Config:
    """`options` hold for all of the `fits`. `withheld` names those whose values a folder omits."""

    path: Path
    options: Options
    fits: list[Options]
    commands: dict[str, list[Options]]
    withheld: list[str]

    @classmethod
    def read(cls, file: FilePath) -> Config:
        path = Path(file).expanduser()
        try:
            table = tomllib.loads(path.read_text("utf-8-sig"))
            fits = [_fit(one) for one in _tables(table.pop("fits", {}), "fits")]
            commands = {
                name: [_command(name, one) for one in _tables(table.pop(name), name)]
                for name in list(table)
                if name in LATER_COMMANDS
            }
            withheld = [name for name in as_list(table.pop("withheld", None)) if name != "data"]
            options = _arguments("fit", table, [*_names("fit"), *READING_FLAGS, "no_population"])
        except OSError as error:
            raise InputError(f"Cannot read {file} ({error.strerror}).") from None
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{file} is not a TOML file in UTF-8: {error}.") from None
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        for name in {"data", "wmc", "stimuli", "out"} & set(options):
            if name == "out" or not is_named(options[name]):
                options[name] = path.parent / Path(options[name]).expanduser()
        return cls(path, options, fits, commands, withheld)

    @property
    def folder(self) -> Path | None:
        """The result folder whose file this is, if any."""
        is_folders_own = self.path.name == ANALYSIS and read_run(self.path.parent)
        return self.path.parent if is_folders_own else None

    def out(self, given: Options) -> FilePath | None:
        """A folder's own file updates that folder, unless it is applied to DATA."""
        own_folder = None if "data" in given else self.folder
        return given.get("out") or self.options.get("out") or own_folder

    def analysis(self, given: Options) -> Analysis:
        """An option that is `given` replaces the file's."""
        options = only_given(self.options | given | {"out": self.out(given)})
        if self.commands and "out" not in options:
            raise InputError(f"{self.path} lists exports, so give a result folder for them.")
        fits = self._fits(given)
        if "data" not in options:
            return Analysis(options, fits, self.commands, self._stored(options))
        lacking = [n for n in READING_FLAGS if n in self.withheld and n not in options]
        if lacking:
            raise self._lacks(lacking)
        return Analysis(options, fits, self.commands)

    def scores(self, units: Iterable[Unit]) -> pd.DataFrame | None:
        """In place of a file of scores that is withheld: the folder's, if these are its people."""
        if "wmc" not in self.withheld:
            return None
        folder = self.folder and ResultFolder(self.folder, Progress(False))
        if not folder or (found := folder.earlier_scores(list(units))) is None:
            raise self._lacks(["wmc"])
        return found

    def _lacks(self, names: Iterable[str]) -> InputError:
        flags = in_prose(flag_for("fit", name).name for name in names)
        return InputError(
            f"{self.path} does not name your files or sheets, so give {flags} again. Or leave out "
            "DATA, to use the trials that its folder stores."
        )

    def _fits(self, given: Options) -> list[Options]:
        """The user's own models fill the places that the file has for them. Others replace all."""
        fits = [only_given(self.options | one) for one in self.fits]
        listed = [name for one in fits for name in as_list(one.get("models"))]
        offered = list(map(get_model, as_list(given.get("models"))))
        if all(is_own_code(type(model)) and OWN + model.name in listed for model in offered):
            return [one | given | {"models": self._filled(one, offered)} for one in fits]
        if len(fits) > 1:
            raise InputError(f"{self.path} has several [[fits]], so change its models there.")
        return [fits[0] | given | {"labels": None}]

    def _filled(self, fit: Options, offered: Iterable[Model]) -> list[str | Model]:
        models, unused = as_list(fit.get("models")), list(offered)
        for place, name in enumerate(models):
            if str(name).startswith(OWN):
                if not (found := [model for model in unused if OWN + model.name == name]):
                    raise InputError(
                        f"{self.path} needs {name.removeprefix(OWN)}, a model that is not built "
                        "in. If you trust its code, name it with --model FILE.py:NAME."
                    )
                models[place] = unused.pop(unused.index(found[0]))
        return models

    def _stored(self, options: Options) -> Results:
        if self.folder is None:
            raise InputError(f"Name DATA. {self.path} does not, and is not in a result folder.")
        results = load(self.folder)
        recorded = recorded_options(results.run)["data"]
        for name, flag in READING_FLAGS.items():
            if repr(options.get(name)) != repr(recorded.get(name)):  # NaN is not equal to NaN
                raise InputError(
                    f"The trials in {self.folder} are read already. Name DATA to change "
                    f"{flag.name}."
                )
        return results


def folder_to_write(given: Options) -> FilePath:
    """The command line, unlike Python, has nowhere else to leave the results."""
    out = Config.read(given["config"]).out(given) if "config" in given else given.get("out")
    if out is None:
        raise InputError("Give --out DIR, the folder for the results.")
    return out


def run_commands(commands: Mapping[str, list[Options]], results: Results, out: FilePath) -> None:
    # Given the folder, `reliability` keeps its fits there. But a folder has no model of a user's.
    source = results if results.models else out
    for name, calls in commands.items():
        for options in calls:
            files: Options = {"export": [Path(out, file) for file in options.get("export", ())]}
            if "figure" in options:
                files["figure"] = Path(out, options["figure"])
            getattr(fitwm, name)(source, **options | files, progress=False)


def _tables(value: Any, name: str) -> list[dict[str, Any]]:
    tables = value if isinstance(value, list) else [value]
    if not tables or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"write [[{name}]] on a line of its own, with its options below it.")
    return tables


def _fit(table: dict[str, Any]) -> Options:
    labels = {"labels": as_list(table.pop("labels"))} if "labels" in table else {}
    return _arguments("fit", table, (*ABOUT_FITS, "no_population")) | labels


def _command(name: str, table: Mapping[str, Any]) -> Options:
    """It works on the fit's own scores, and writes into the result folder."""
    names = _names(name)
    allowed = [*names, *TABLE_FLAGS] if "wmc" in names else names
    options = _arguments(name, table, (one for one in allowed if one != "wmc"))
    if not (files := [*as_list(options.get("export")), *as_list(options.get("figure"))]):
        raise InputError(f"[[{name}]] needs an export or a figure to write.")
    for file in files:  # a Windows path knows the separators of every system
        path = PureWindowsPath(str(file))
        if path.anchor or ".." in path.parts:
            raise InputError(f"[[{name}]] writes into the result folder, and {file} is not there.")
    lists = {name: as_list(options[name]) for name in ("export", "models") if name in options}
    return only_given(options | {name: list(map(str, own)) for name, own in lists.items()})


def _names(command: str) -> list[str]:
    parameters = inspect.signature(getattr(fitwm, command)).parameters.values()
    named = (p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
    return [name for name in named if name not in _NOT_IN_A_FILE]


def _arguments(command: str, table: Mapping[str, Any], allowed: Iterable[str]) -> Options:
    """An option may have its name and form in Python, or those on the command line."""
    names = {name: name for name in allowed}
    flags = {flag_for(command, name).name: name for name in names}
    names |= {flag[2:].replace("-", "_"): name for flag, name in flags.items() if "--" in flag}
    options: Options = {}
    for key, value in table.items():
        if (name := names.get(key.replace("-", "_"))) is None:
            hint = "".join(f" Did you mean `{one}`?" for one in get_close_matches(key, names, 1))
            raise InputError(f"`{key}` is not an option that can stand there.{hint}")
        if name in options:
            raise InputError(f"`{name}` is given twice.")
        options[name] = _parsed(command, name, value)
    if options.pop("no_population", False) and options.setdefault("population", False):
        raise InputError("give `population` or `no_population`, and not both.")
    if files := [name for name in as_list(options.get("models")) if names_a_file(str(name))]:
        raise InputError(
            f'a file of options runs no code. In place of {files[0]}, write "{OWN}" and the '
            "model's name. Then, if you trust its code, give --model FILE.py:NAME."
        )
    return options


def _parsed(command: str, name: str, value: Any) -> Any:
    flag = flag_for(command, name)
    if flag.parse:
        takes_pairs = "=" in (flag.value or "")
        if isinstance(value, dict if takes_pairs else list):
            return value
        return parse_options(command, {name: list(map(str, as_list(value)))})[name]
    if flag.kind in _FORMS and name not in _FREE_FORM:
        kind, words = _FORMS[flag.kind]
        if not isinstance(value, kind):
            raise InputError(f"`{name}` takes {words}, not {value!r}.")
    return value
