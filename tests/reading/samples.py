"""Small simulated tables, and ways to write and refuse them."""

import re
import shlex
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from fitwm.cli import build_app
from fitwm.errors import InputError
from fitwm.tasks.designs import design
from fitwm.tasks.reading.read import read_trials

CASES = Path(__file__).with_name("cases")


def colour_frame(n=120, seed=0):
    """Two people at set sizes 1 to 3, in whole degrees from 0 to 359, with some swaps."""
    rng = np.random.default_rng(seed)
    target = rng.integers(360, size=n)
    lures = (target + rng.integers(20, 340, size=(2, n))) % 360
    size = np.resize([1, 2, 3], n)
    recalled = np.where((size > 1) & (rng.random(n) < 0.2), lures[0], target)
    return pd.DataFrame(
        {
            "participant": np.repeat(["p1", "p2"], n // 2),
            "set_size": size,
            "target": target,
            "response": (recalled + rng.normal(0, 15, n).round().astype(int)) % 360,
            "non_target_1": np.where(size > 1, lures[0], np.nan),
            "non_target_2": np.where(size > 2, lures[1], np.nan),
        }
    )


def category_frame(types=(2,), blocks=2, seed=0):
    """Two people on SHJ problems, right four times in five, with labels A and B."""
    rng = np.random.default_rng(seed)
    people = [design("shj", rng, types=types, blocks=blocks) for _ in range(2)]
    frame = pd.concat(people, keys=["p1", "p2"], names=["participant"]).reset_index(level=0)
    frame = frame.reset_index(drop=True).drop(columns="type")
    category = frame["category"].to_numpy(dtype=int)
    response = category ^ (rng.random(len(frame)) < 0.2)
    labels = np.array(["A", "B"])
    frame = frame.astype({f"feature_{k}": int for k in (1, 2, 3)})
    return frame.assign(category=labels[category], response=labels[response])


def change_frame(people=2, n=48, seed=0):
    """Single probes at set sizes 2, 4 and 6, answered rightly four times in five."""
    rng = np.random.default_rng(seed)
    change = np.resize([0, 1], people * n)
    return pd.DataFrame(
        {
            "participant": np.repeat([f"p{k + 1}" for k in range(people)], n),
            "trial": np.tile(np.arange(1, n + 1), people),
            "set_size": np.resize([2, 2, 4, 4, 6, 6], people * n),
            "change": change,
            "response": change ^ (rng.random(people * n) < 0.2),
            "probe": "single",
        }
    )


def saved(frame, folder, name="trials.csv"):
    frame.to_csv(folder / name, index=False)
    return folder / name


def write(folder, lines, name="trials.csv"):
    """A file whose lines are separated by " / "."""
    path = folder / name
    path.write_text(lines.replace(" / ", "\n") + "\n", encoding="utf-8")
    return path


def refusal(source, read=read_trials, **options):
    with pytest.raises(InputError) as caught:
        read(source, **options)
    return str(caught.value)


def assert_same(found, expected, ignore=()):
    """The same trials, with angles compared round the circle."""
    found, expected = (
        trials.table.drop(columns=["row", *ignore], errors="ignore") for trials in (found, expected)
    )
    for name in expected.filter(regex=r"^(target|error|offset_\d+)$"):
        turns = ((found[name] - expected[name]) / (2 * np.pi)).round().fillna(0)
        found[name] -= 2 * np.pi * turns
    pd.testing.assert_frame_equal(found, expected, check_like=True, rtol=0, atol=1e-8)


def check(source, line=""):
    """Read with options as they are typed on the command line."""
    found = []
    with patch("fitwm.commands.check.summarise", lambda trials: found.append(trials) or ""):
        ending = CliRunner().invoke(build_app(), ["check", str(source), *shlex.split(line)])
    assert ending.exit_code in (0, 2), ending.exception
    return found[0] if found else ending.output


def advice(message, flag):
    """The first options of this kind that a refusal prints, ready to paste."""
    one = rf"""{flag} (?:"[^"]*"|'[^']*'|\S*[^\s.,])"""
    return re.search(rf"{one}(?: {one})*", message)[0]
