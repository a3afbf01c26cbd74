import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "fitwm"
LAYERS = ["errors", "limits", "data", "tasks", "models", "fitting", "stats", "report", "commands"]


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS[2:])
def test_imports_run_one_way(layer):
    later = {f"fitwm.{name}" for name in [*LAYERS[LAYERS.index(layer) + 1 :], "cli"]}
    for path in (PACKAGE / layer).rglob("*.py"):
        used = {".".join(name.split(".")[:2]) for name in imported_modules(path)}
        assert not used & later, path
