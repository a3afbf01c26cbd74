"""The package's two rules of layout, and its list of dependencies."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from fitwm.tasks.registry import TASKS

PACKAGE = Path(__file__).parents[1] / "fitwm"
LAYERS = [
    "tables",
    "tasks",
    "models",
    "design",
    "inference",
    "simulation",
    "results",
    "running",
    "stats",
    "report",
    "commands",
    "cli",
]
SOURCES = {path: ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}


def imported_modules(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_run_one_way(layer):
    later = {f"fitwm.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :]}
    inside = [path for path in SOURCES if path.is_relative_to(PACKAGE / layer)]
    assert inside
    for path in inside:
        assert not {".".join(n.split(".")[:2]) for n in imported_modules(SOURCES[path])} & later, (
            path
        )


def asks_which_task(tree):
    """Comparisons with a task's name, tables keyed by several names, and look-ups of one."""
    for node in ast.walk(tree):
        match node:
            case ast.Compare(ops=[ast.Eq() | ast.NotEq(), *_]) | ast.MatchValue():
                parts = list(ast.iter_child_nodes(node))
            case ast.Compare(comparators=[ast.Tuple() | ast.List() | ast.Set() as group]):
                parts = group.elts
            case ast.Subscript(value=ast.Name(id="TASKS")):
                parts = [node.slice]
            case ast.Dict() if sum(getattr(key, "value", 0) in TASKS for key in node.keys) > 1:
                parts = node.keys
            case _:
                continue
        if any(isinstance(part, ast.Constant) and part.value in TASKS for part in parts):
            yield node.lineno


def test_nothing_outside_a_task_asks_which_task_it_has():
    assert list(asks_which_task(ast.parse("x = trials.task == 'colour'")))
    for path, tree in SOURCES.items():
        if not set(path.relative_to(PACKAGE).parts) & set(TASKS):
            assert not list(asks_which_task(tree)), path


def test_the_dependencies_are_exactly_those_imported():
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    optional = {"torch", "gpytorch", "distributed", "arviz"}
    assert all(
        any(name in line for lines in extras.values() for line in lines) for name in optional
    )
    modules = {name.partition(".")[0] for t in SOURCES.values() for name in imported_modules(t)}
    modules -= {"fitwm", *sys.stdlib_module_names, *optional}
    known = packages_distributions()
    used = {known[module][0].lower().replace("_", "-") for module in modules}
    assert used == {re.match(r"[\w-]+", line)[0] for line in project["dependencies"]}
