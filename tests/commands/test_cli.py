import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer

import fitwm
from fitwm import cli
from fitwm.commands.options import parse_options
from fitwm.models import registry
from fitwm.report.page import render as page
from tests.commands.cheap import Troubled

COMMANDS = typer.main.get_command(cli.build_app()).commands


@pytest.fixture
def files(run, out, colour, scores):
    colour.to_csv("colour.csv", index=False)
    scores.to_csv("scores.csv", index=False)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fitwm", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in done.stdout for name in COMMANDS)
    assert "numpy" not in done.stderr


def test_every_command_is_a_function_and_is_in_the_reference():
    reference = (Path(__file__).parents[2] / "docs" / "reference.md").read_text(encoding="utf-8")
    for name, command in COMMANDS.items():
        assert callable(getattr(fitwm, name.replace("-", "_")))
        assert f"fitwm {name}" in reference
        flags = [flag for option in command.params for flag in option.opts if "--" in flag]
        assert [flag for flag in flags if flag not in reference] == []


@pytest.mark.parametrize(
    "imports",
    ["import fitwm; fitwm.models()", "from fitwm.models.contract import Model; import fitwm"],
)
def test_models_and_report_are_functions_whatever_was_imported(imports):
    script = f"""{imports}
import fitwm.report.tables.layout
from fitwm import models, report
assert "svgp" in set(models()["model"]) and "svgp" in set(fitwm.models()["model"])
assert callable(report) and callable(fitwm.report) and fitwm.plots.plot_errors
import fitwm.models.registry as registry
import fitwm.design.formula
assert fitwm.models.registry is registry and fitwm.design.formula and callable(fitwm.design)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_options_become_arguments():
    given = {
        "params": ["lapse=0:.2", "n_moves = 5", "resampling=systematic"],
        "participants": ['007, NA,"Smith, J"', "12"],
        "design": ["set_sizes=1,2", "cues=true"],
        "quiet": True,
    }
    assert parse_options("fit", given) == {
        "params": {"lapse": (0, 0.2), "n_moves": 5, "resampling": "systematic"},
        "participants": ["007", "NA", "Smith, J", "12"],
        "design": {"set_sizes": [1, 2], "cues": True},
        "progress": False,
    }


def test_from_trials_to_exported_tables(run, files):
    assert "240" in run("check colour.csv").stdout
    fit = run("fit colour.csv --model mixture2 --wmc scores.csv --out results")
    assert fit.exit_code == 0
    assert "degrees" in fit.stdout
    assert "left" in fit.stderr
    assert (
        run("fit colour.csv --model mixture2 --set kappa=9 --label nine --out other").exit_code == 0
    )
    assert "nine" in run("compare results other --export tables/models.csv").stdout
    assert len(pd.read_csv("tables/models.csv")) == 2
    assert run("relate results other --method pearson --export links.md").exit_code == 0
    assert "span" in Path("links.md").read_text(encoding="utf-8")
    assert run("compare results --export results/fits.csv").exit_code == 2
    assert run("relate results --wmc scores.csv --export scores.csv").exit_code == 2


def test_a_failed_fit_exits_with_1(run, files, tmp_path, monkeypatch):
    monkeypatch.setitem(registry._BY_NAME, "items", Troubled(tmp_path))
    (tmp_path / "sim002.raise").touch()
    result = run("fit colour.csv --model items --out results --quiet")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "sim002, items: ArithmeticError" in result.stderr


def test_lists(run):
    assert "n_particles" in run("models").stdout
    assert "n_particles" not in run("models svgp").stdout
    assert "Lewandowsky" in run("datasets").stdout


def test_simulate_and_recover(run):
    task = "--task colour --model mixture2 --n 4 --design n_trials=30 --design set_sizes=2"
    line = f"simulate {task} --set kappa=5:20 --out sim.csv --scores-out s.csv --link kappa=0.5"
    assert "120 trials of 4 people" in run(line).stdout
    assert len(pd.read_csv("s.csv")) == 4
    assert run(f"recover {task} --studies 2 --out recovery").exit_code == 0
    assert set(pd.read_csv("recovery/recovery.csv")["parameter"]) == {"kappa[2]", "guess_rate[2]"}


@pytest.mark.slow
def test_the_demo_runs_and_reruns(run, monkeypatch, fitted):
    monkeypatch.setattr("fitwm.commands.demo.N_PEOPLE", 2)
    assert "n_particles" in run("demo --jobs 1").stdout
    assert len(fitwm.load("fitwm-demo").wmc)
    assert set(fitwm.load("fitwm-demo/colour").fits["model"]) == {"svgp_joint"}
    Path("fitwm-demo/report.html").unlink()
    assert run("report fitwm-demo").exit_code == 0
    assert "simulated" in Path("fitwm-demo/report.html").read_text(encoding="utf-8").lower()
    fitted.clear()
    monkeypatch.setattr(page, "render_report", lambda results: "")
    assert run("demo --jobs 1").exit_code == 0
    assert not fitted


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("check absent.csv", "absent.csv"),
        ("check colour.csv --unit turns", "--unit"),
        ("check colour.csv --column participant", "participant=subject"),
        ("fit colour.csv --out r --model mixtur2", "Did you mean"),
        ("fit colour.csv --out r --model mixture2 --set kappa", "lapse=0.02"),
        ("fit colour.csv --out r --model mixture2 --set kappa=1:2:3", "pair"),
        ("fit colour.csv --out r --model mixture2 --set kappa=1 --set kappa=2", "two values"),
        ("fit colour.csv --out r --model mixture2 --set kappa=nan", "kappa"),
        ("fit colour.csv --out r --model svgp --ladder 1,x", "number"),
        ("fit colour.csv --out colour.csv --model mixture2", "--out"),
        ("compare absent", "not a result folder"),
        ("compare absent --export table.pdf", ".docx"),
        ("relate .", "not a result folder"),
        ("report absent --figures gif", "pdf"),
        ("models svgq", "Did you mean"),
        ("context-sensitivity colour.csv", "transfer trials"),
        ("recover --task colour --model svgp --out r --link 3", "-1 to 1"),
        ("recover --task colour --model svgp --out r --people x", "--people"),
    ],
)
def test_bad_input_exits_with_2(run, files, line, message):
    result = run(line)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not Path("r").exists()
