"""Real worker processes, and real signals sent to them."""

import os
import signal
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

import fitwm
from tests.commands.cheap import Items, Troubled

# No `if __name__ == "__main__"`: as in a notebook, workers cannot import this code.
SCRIPT = """
import sys
from fitwm import cli
from fitwm.models import registry
from tests.commands.cheap import Troubled

registry._BY_NAME["items"] = Troubled(sys.argv[1])
sys.argv[1:] = "fit colour.csv --model items --jobs 2 --out results".split()
cli.main()
"""
NOTEBOOK_CELL = """
def penalty():
    return PENALTY

class Mine(Items):
    def log_p(self, data, values):
        return super().log_p(data, values) - penalty()
"""
FIXED = {"n_items": 2, "kappa": 5}


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_workers_give_the_same_numbers_even_if_one_is_killed(
    colour, tmp_path, undisturbed, assert_same
):
    (tmp_path / "sim002.die").touch()
    assert_same(fitwm.fit(colour, Troubled(tmp_path), jobs=2), undisturbed)
    assert not (tmp_path / "sim002.die").exists()


def test_a_fit_that_always_kills_its_worker_fails_alone(colour, tmp_path):
    (tmp_path / "sim004.crash").touch()
    fits = fitwm.fit(colour, Troubled(tmp_path), jobs=2).fits
    assert fits["flags"].str.contains("worker process died").tolist() == [False] * 3 + [True]


def test_a_notebooks_model_runs_on_workers_and_an_edit_is_refitted(colour, out):
    def fit_cell(penalty):
        namespace = {"__name__": "__main__", "Items": Items}
        exec(NOTEBOOK_CELL.replace("PENALTY", penalty), namespace)
        return fitwm.fit(colour, namespace["Mine"](), params=FIXED, jobs=2, out=out).fits["log_lik"]

    assert (fit_cell("1") - fit_cell("3")).tolist() == pytest.approx([2 * 60] * 4)


def test_a_model_that_cannot_travel_is_refused(colour):
    model = Items()
    model.lock = threading.Lock()
    with pytest.raises(fitwm.InputError, match="jobs=1"):
        fitwm.fit(colour, model, jobs=2)


def test_short_work_starts_no_workers(colour, monkeypatch):
    monkeypatch.delattr("joblib.Parallel")
    assert fitwm.fit(colour, Items()).fits["log_lik"].notna().all()


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize("interruption", ["ctrl-c", "sigkill"])
def test_an_interrupted_run_leaves_no_worker_and_resumes(
    colour, tmp_path, out, fitted, assert_same, interruption
):
    colour.to_csv(tmp_path / "colour.csv", index=False)
    (tmp_path / "sim004.hang").touch()
    with (tmp_path / "log").open("w") as log:
        program = psutil.Popen(
            [sys.executable, "-c", SCRIPT, str(tmp_path)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    workers = []
    try:
        wait_for(lambda: program.poll() or len(list(out.glob(".fitwm/*.zip"))) == 3)
        assert program.poll() is None, (tmp_path / "log").read_text()
        wait_for((tmp_path / "sim004.hanging").exists)
        workers = program.children(recursive=True)
        assert len(workers) >= 2
        if interruption == "ctrl-c":
            os.killpg(program.pid, signal.SIGINT)
            assert program.wait(30) == 130
            assert "Run the same command again" in (tmp_path / "log").read_text()
            assert "Traceback" not in (tmp_path / "log").read_text()
        else:
            program.kill()
        wait_for(lambda: not any(map(is_alive, workers)), seconds=20)
    finally:
        for process in filter(is_alive, [program, *workers]):
            process.kill()
        program.wait()

    (tmp_path / "sim004.hang").unlink()
    resumed = fitwm.fit(tmp_path / "colour.csv", Troubled(tmp_path), out=out, jobs=1)
    assert fitted == [("sim004", "items")]
    assert_same(resumed, fitwm.fit(tmp_path / "colour.csv", Items(), jobs=1))
