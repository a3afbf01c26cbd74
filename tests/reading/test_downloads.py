"""Fetching a named set, from a server of the test's own."""

import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

from fitwm.tasks.reading import named
from fitwm.tasks.reading.read import read_trials
from tests.reading.samples import assert_same, colour_frame, refusal

FILE = "toy #1.csv"


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The file behind a data set named toy."""
    path = tmp_path / "online" / "toy" / FILE
    path.parent.mkdir(parents=True)
    colour_frame().to_csv(path, index=False)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=path.parent))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    task, real = named.DATASETS["bays2009"]
    toy = replace(real, address=address, layout=pd.read_csv)
    monkeypatch.setitem(named.DATASETS, "toy", (task, toy))
    monkeypatch.setattr(named, "_hashes", lambda *_: {FILE: digest})
    monkeypatch.setattr(named, "_cache_folder", lambda name: tmp_path / "cache" / name)
    monkeypatch.delenv("FITWM_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield path
    server.shutdown()
    server.server_close()


def test_a_download_is_kept(published):
    assert_same(read_trials("toy"), read_trials(colour_frame()))
    published.unlink()
    assert_same(read_trials("toy"), read_trials(colour_frame()))


def test_a_damaged_cache_is_made_again(published, tmp_path):
    read_trials("toy")
    for kept in (tmp_path / "cache" / "toy").iterdir():
        kept.write_bytes(kept.read_bytes()[:100])
    assert_same(read_trials("toy"), read_trials(colour_frame()))


def test_a_changed_or_absent_file_is_refused_and_not_kept(published, tmp_path):
    published.write_text("changed")
    assert "its hash differs" in refusal("toy")
    published.unlink()
    assert "$FITWM_DATA/toy/" in refusal("toy")
    assert not list((tmp_path / "cache" / "toy").iterdir())


def test_a_local_copy_is_used_if_it_is_the_published_file(published, tmp_path, monkeypatch):
    local = published.parent.parent.rename(tmp_path / "local")
    monkeypatch.setenv("FITWM_DATA", str(local))
    assert len(read_trials("toy").table) == 120
    (local / "toy" / FILE).write_text("changed")
    assert "is not the published file" in refusal("toy")
