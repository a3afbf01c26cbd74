import importlib
import pickle
import subprocess
import sys

import pytest

from fitwm.models.registry import all_models
from fitwm.running.own_code import OwnCode
from fitwm.running.workers import LocalWorkers

HELPERS = "def scale(x):\n    return x * 1.5\n"
MODEL = """
import numpy as np
import numba
import fitwm
import my_helpers

FLOOR = 0.25
WEIGHTS = np.array([1.0, 2.0])

@numba.njit
def squash(x):
    return x / 7

def shift(x, by=3):
    return [squash(v) + by + FLOOR for v in x if v not in {"a", "b", "c"}]

class Mine(fitwm.ExactModel):
    name, task, summary = "mine", "colour", "mine"
    parameters = (fitwm.Parameter("width", "width", 11.0, (1.0, 99.0)),)

    @staticmethod
    def bend(x):
        return x - 13

    def log_p(self, data, values):
        return my_helpers.scale(shift(data)) * WEIGHTS + 17

    def simulate(self, data, values, rng):
        return super().simulate(data, values, rng)
"""


@pytest.fixture
def define(tmp_path, monkeypatch):
    """Write the user's two files, and import their model afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("my_model", "my_helpers"):
            sys.modules.pop(name, None)

    def load(old="", new=""):
        forget()
        (tmp_path / "my_model.py").write_text(MODEL.replace(old, new))
        (tmp_path / "my_helpers.py").write_text(HELPERS.replace(old, new))
        importlib.invalidate_caches()
        return importlib.import_module("my_model").Mine()

    yield load
    forget()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("+ 17", "- 17"),
        ("0.25", "0.26"),
        ("2.0]", "2.5]"),
        ("/ 7", "/ 8"),
        ("by=3", "by=4"),
        ("11.0", "12.0"),
        ("- 13", "- 14"),
        ("* 1.5", "* 1.6"),
    ],
)
def test_any_edit_that_the_model_reaches_changes_its_digest(define, old, new):
    assert OwnCode(define()).digest != OwnCode(define(old, new)).digest


def test_the_digest_ignores_comments_other_code_and_the_process(define, tmp_path):
    digest = OwnCode(define()).digest
    assert OwnCode(define("FLOOR =", "# a note\nUNUSED = 1\nFLOOR =")).digest == digest
    script = (
        "import my_model, fitwm.running.own_code as c; print(c.OwnCode(my_model.Mine()).digest)"
    )
    other = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert other.strip() == digest


def test_the_users_code_travels_by_value_and_keeps_its_digest(define, tmp_path):
    model = define()
    code = OwnCode(model)
    packed = LocalWorkers(code.modules, 2).pack(model.bend, (model,))
    assert OwnCode(model).digest == code.digest
    for name in ("my_model", "my_helpers"):
        del sys.modules[name]
        (tmp_path / f"{name}.py").unlink()
    bend, _ = pickle.loads(packed)
    assert bend(20) == 7


def test_built_in_models_are_not_own_code():
    assert not any(OwnCode(model).modules for model in all_models())
