"""General trees and large exemplar sets, beside the same work at the commit of version 0.2.0.

Each side runs `released_work.py` in a process of its own, and the two take turns.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from analyses.benchmarks.timing import row
from analyses.publish import ROOT

COMMIT, BESIDE = "3ba9670", "fitwm 0.2.0"
WORK = Path(__file__).with_name("released_work.py")


def seconds(package: Path, *arguments: str) -> float:
    environment = os.environ | {"PYTHONPATH": str(package), "OMP_NUM_THREADS": "1"}
    words = [sys.executable, str(WORK), *arguments]
    return float(subprocess.check_output(words, env=environment, cwd=ROOT))


def measure() -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", COMMIT, "fitwm"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        turns = [[seconds(side, "trees") for side in (ROOT, Path(folder))] for _ in range(2)]
        ours, theirs = (1e9 * min(times) for times in zip(*turns, strict=True))
        note = f"{ours:.0f} ns against {theirs:.0f} ns per particle and trial"
        rows = [row("the filter on general trees", BESIDE, 2, theirs / ours, note)]
        for model, as_before in {"alcove": {}, "gcm": {"attention": "equal"}}.items():
            theirs = seconds(Path(folder), model, "{}")
            ours = seconds(ROOT, model, json.dumps(as_before | {"repetition": 0}))
            note = (
                f"{ours:.1f} s with the posterior against {theirs:.1f} s without; "
                f"{seconds(ROOT, model, '{}'):.1f} s in today's fuller form"
            )
            rows.append(
                row(f"`{model}` on 1,000 distinct stimuli", BESIDE, 10, theirs / ours, note)
            )
    return rows
