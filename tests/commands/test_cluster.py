"""A real `dask scheduler` and `dask worker` processes, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time

import pandas as pd
import pytest

import fitwm
from tests.commands.cheap import Items, Troubled

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Two workers that run in a folder of their own, and cannot import the tests' models."""
    home = tmp_path_factory.mktemp("cluster")
    card = home / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--no-nanny", "--nthreads", "1", "--local-directory", str(home)]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *role, *common, "--scheduler-file", str(card)],
            cwd=home,
            env=os.environ | {"PYTHONPATH": ""},
            stderr=subprocess.DEVNULL,
        )
        for role in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        deadline = time.monotonic() + 90
        while not (card.exists() and card.read_text().rstrip().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        yield json.loads(card.read_text())["address"]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_numbers(address, colour, out, assert_same):
    models, options = [Items(), "mixture2"], {"share": "kappa", "vary": {"kappa": None}}
    remote = fitwm.fit(colour, models, scheduler=address, out=out, **options)
    assert remote.fits["log_lik"].notna().all()
    assert_same(remote, fitwm.fit(colour, models, jobs=1, **options))


def test_a_cluster_gives_the_local_population(address, seven, assert_same):
    remote = fitwm.fit(seven, Items(), scheduler=address, progress=False)
    assert remote.population["r_hat"].max() < 1.1
    assert_same(remote, fitwm.fit(seven, Items(), jobs=1, progress=False))


def test_recover_runs_on_a_cluster(address):
    options = {"task": "colour", "n": 4, "n_trials": 40}
    remote = fitwm.recover(Items(), scheduler=address, **options)
    pd.testing.assert_frame_equal(remote.estimates, fitwm.recover(Items(), **options).estimates)


def test_a_killed_worker_loses_nothing(address, colour, tmp_path, undisturbed, assert_same):
    (tmp_path / "sim003.die").touch()
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=90)
        assert_same(fitwm.fit(colour, Troubled(tmp_path), scheduler=client), undisturbed)
        assert len(client.nthreads()) == 1


def test_an_unreachable_scheduler_is_a_clear_error(run, colour, tmp_path, monkeypatch):
    monkeypatch.setattr("fitwm.running.cluster.CONNECT_SECONDS", 0.5)
    colour.to_csv("colour.csv", index=False)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        closed = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        result = run(f"fit colour.csv --model mixture2 --out results --scheduler {closed}")
    assert result.exit_code == 2
    assert f"No Dask scheduler answers at {closed}" in result.stderr
    assert not (tmp_path / "results").exists()
