import numpy as np
import pandas as pd
import pytest

from fitwm import limits
from fitwm.tables import formats, sheet
from tests.reading.samples import category_frame, colour_frame, refusal, write


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.json", None])
def test_too_many_rows(tmp_path, monkeypatch, name):
    monkeypatch.setattr(sheet, "MAX_ROWS", 50)
    source = frame = colour_frame()
    if name:
        getattr(frame, f"to_{name[2:]}")(source := tmp_path / name)
    assert "limit of 50 rows" in refusal(source)


def test_too_many_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_FILE_BYTES", 10)
    assert "limit of 10 bytes" in refusal(write(tmp_path, "participant,error / p,10"))


def test_too_many_columns(tmp_path):
    assert "columns" in refusal(write(tmp_path, "participant" + ",x" * limits.MAX_COLUMNS))


def test_too_many_features_or_items():
    features = {f"feature_{k}": 1 for k in range(limits.MAX_FEATURES + 1)}
    assert "limit of 32" in refusal(category_frame().assign(**features))
    assert "limit of 32" in refusal(colour_frame().iloc[:, :4].assign(set_size=33))
    slots = {f"non_target_{k + 1}": 90 for k in range(limits.MAX_SET_SIZE)}
    assert "limit of 32" in refusal(colour_frame().drop(columns="set_size").assign(**slots))


@pytest.mark.parametrize("limit", [limits.MAX_TRIALS_PER_PROBLEM, limits.MAX_TRIALS_PER_PERSON])
def test_too_many_trials_of_one_person(limit):
    coded = dict.fromkeys(["feature_x", "category", "response"], np.arange(limit + 1) % 2)
    assert f"limit of {limit:,} trials" in refusal(pd.DataFrame({"participant": "p", **coded}))
