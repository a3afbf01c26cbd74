"""Each option of each command changes what comes out, or is refused. None is passed over."""

import inspect
import shlex
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import fitwm
from fitwm.cli import COMMANDS, arguments_of, build_app
from fitwm.commands.options import flag_for
from fitwm.report.page import render

DATA = Path(__file__).parents[2] / "data"
SIMULATED = "--task change --design n_trials=24 --n 2"
LINES = {
    "models": "",
    "datasets": "",
    "check": "{trials}",
    "fit": "{few} --model fixed_capacity --out new",
    "relate": "{fit}",
    "compare": "{fit}",
    "effects": "{fit}",
    "hypothesis": "{fit} 'n_slots[4] > n_slots[6]'",
    "draws": "{fit}",
    "reliability": "{alone}",
    "strategies": "{learners}",
    "predict": "{fit}",
    "report": "{alone}",
    "context_sensitivity": f"{DATA / 'kr.csv'}",
    "design": "--task change --out lists",
    "simulate": f"--model fixed_capacity {SIMULATED} --out new.csv",
    "recover": f"--model fixed_capacity {SIMULATED} --out new",
}
# The last of an option that is given twice counts. These values make sense wherever they can.
VALUES = {
    "accept": "nothing", "by": "block", "calibrate": "0", "columns": "participant=block",
    "condition": "KP-first", "config": "{config}",
    "constant": "participant=1", "context": "height",
    "contrast": "span,updating", "covariates": "updating", "criterion": "2",
    "design": "set_sizes=3", "effect": "n_slots[4]-n_slots[6]=0.3", "effect_sd": "0.3",
    "effort": "0.5", "encoding": "utf-16", "engine": "torch", "export": "table.md",
    "figure": "figure.png", "figures": "png", "file_name": "{participant}_run", "folds": "2",
    "formulas": "n_slots~set_size", "group": "group", "header": "a,b", "ignore": "participant",
    "keep": "delay", "label": "mine", "ladder": "1,2", "levels": "group=z,y", "like": "{few}",
    "likelihood": "marginal", "link": "n_slots=0.5", "links": "0.9", "method": "pearson",
    "missing": "span=19", "model": "signal_detection", "models": "signal_detection", "n": "3",
    "non_target_period": "180", "non_targets": "relative", "other_keys": "none",
    "out": "other.html", "parameter": "attention", "params": "attention=0.5",
    "participants": "sim001", "people": "77", "people_from": "defaults", "period": "180",
    "population": "independent", "priors": "n_slots=1:0.1", "recode": "participant:sim001=sim002",
    "responses": "1=same", "score": "span", "scores_out": "scores.csv", "seed": "2",
    "share": "attention", "sheet": "one", "split": "block", "statistic": "hits", "stimuli": "{few}",
    "studies": "5", "task": "colour", "time_outs": "set_size=4", "trials": "48", "unit": "radians",
    "vary": "n_slots=block", "wheel": "100", "where": "participant!=sim001", "wmc": "{scores}",
}  # fmt: skip
# These say where and how the work is done, and must change no result. Other tests cover them.
HOW = {"jobs", "scheduler", "overwrite"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, quiet = tmp_path_factory.mktemp("files"), {"jobs": 1, "progress": False}
    params = {"n_slots": (1, 4), "attention": 0.9}
    trials = fitwm.simulate(
        "fixed_capacity", task="change", n=6, n_trials=96, set_sizes=(4, 6), params=params
    )
    trials = trials.assign(block=trials.index % 96 // 48, delay=trials.index / 7)
    scores = pd.read_csv(DATA / "scores.csv").head(6).assign(group=list("aaabbb"))
    found = {name: folder / f"{name}.csv" for name in ("trials", "few", "scores")}
    for table, path in zip(
        (trials, trials.head(192), scores.assign(span=scores["span"][::-1].to_numpy())),
        found.values(),
        strict=True,
    ):
        table.to_csv(path, index=False)
    found["config"] = folder / "options.toml"
    found["config"].write_text("seed = 2")
    found |= {name: folder / name for name in ("fit", "alone", "learners")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(render, "render_report", lambda results: "")
        fitwm.fit(
            trials,
            "fixed_capacity",
            vary={"n_slots": "set_size"},
            params={"guess_change": 0.5},
            wmc=scores,
            effort=0.5,
            out=found["fit"],
            **quiet,
        )
        fitwm.fit(trials, "fixed_capacity", population=False, out=found["alone"], **quiet)
        learners = fitwm.simulate("prototype", task="shj", n=2, types=1, blocks=2)
        fitwm.fit(learners, "prototype", out=found["learners"], **quiet)
    return found


def outcome(command, line, folder, files, monkeypatch):
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name, path in files.items():
        line = line.replace(f"{{{name}}}", shlex.quote(str(path)))
    found = CliRunner().invoke(
        build_app(), f"{command.replace('_', '-')} {line}", catch_exceptions=False
    )
    written = {
        p.relative_to(folder): p.read_bytes()
        for p in folder.rglob("*.*")
        if p.is_file() and p.suffix not in (".json", ".toml", ".zip")
    }
    return found.exit_code, found.stdout, written, sorted(files["alone"].iterdir())


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_the_arguments_of_its_function(command):
    parameters = inspect.signature(getattr(fitwm, command)).parameters.values()
    named = {p.name: p.default is p.empty for p in parameters if p.kind != p.VAR_KEYWORD}
    expected = {name: need or name in COMMANDS[command].required for name, need in named.items()}
    expected |= dict.fromkeys(COMMANDS[command].more, False)
    assert arguments_of(command) == {
        k: v for k, v in expected.items() if k not in ("progress", "more")
    }


def test_every_command_is_tried():
    assert {*LINES, "demo"} == set(COMMANDS)
    assert set(arguments_of("demo")) <= {"out", *HOW}


@pytest.mark.slow
@pytest.mark.parametrize("command", LINES)
def test_no_option_is_accepted_and_ignored(command, files, tmp_path, monkeypatch):
    monkeypatch.setattr(render, "render_report", lambda results: "")
    usual, ignored = outcome(command, LINES[command], tmp_path / "usual", files, monkeypatch), []
    assert usual[0] == 0
    for name in arguments_of(command).keys() - HOW:
        if (flag := flag_for(command, name)).name.startswith("--"):
            value = "" if flag.kind is bool else shlex.quote(VALUES[name])
            found = outcome(
                command,
                f"{LINES[command]} {flag.name} {value}",
                tmp_path / name,
                files,
                monkeypatch,
            )
            assert found[0] in (0, 2), name
            ignored += [flag.name] if found == usual else []
    assert not ignored
