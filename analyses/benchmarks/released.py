"""Whole fits, and the filter on general trees, beside the same work at the commit of 0.3.0.

Each side runs `released_work.py` in a process of its own.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from analyses.benchmarks.timing import row
from analyses.publish import ROOT, with_error

COMMIT, BESIDE = "3bf04f5", "fitwm 0.3.0"
WORK = Path(__file__).with_name("released_work.py")
# The data, the step between the people who are fitted, and settings on which the versions differ.
FITS = {
    "forgetful_filter": ("lewandowsky2011", 19, {"params": {"lapse": 0.01, "n_moves": (0.02, 4)}}),
    "svgp": ("oberauer_lin2017", 4, {}),
    "svgp_joint": ("oberauer_lin2017", 4, {"ladder": (2, 3, 4, 5, 6, 8, 10, 13, 17, 22)}),
}
EXACT = "mixture3", "oberauer_lin2017", 1, {}


def done_by(package: Path, *arguments: object):
    environment = os.environ | {"PYTHONPATH": str(package), "OMP_NUM_THREADS": "1"}
    words = [sys.executable, str(WORK), json.dumps(arguments)]
    return json.loads(subprocess.check_output(words, env=environment, cwd=ROOT))


def whole_fit(released: Path, target: float, model: str, data: str, *more: object) -> dict:
    ours, theirs = (done_by(side, "fit", model, data, *more) for side in (ROOT, released))
    leads = np.subtract(ours["maxima"], theirs["maxima"])
    note = (
        f"{ours['seconds']:.0f} s against {theirs['seconds']:.0f} s for {len(leads)} people; log "
        f"evidence {ours['evidence']:,.1f} against {theirs['evidence']:,.1f}; maxima lead by "
        f"{with_error(leads.mean(), leads.std(ddof=1) / len(leads) ** 0.5, 1)} a person"
    )
    ratio = theirs["seconds"] / ours["seconds"]
    return row(f"hierarchical `{model}` on `{data}`", BESIDE, target, ratio, note)


def measure() -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", COMMIT, "fitwm"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        released = Path(folder)
        rows = [whole_fit(released, 8, model, *case) for model, case in FITS.items()]
        rows.append(whole_fit(released, 0.67, *EXACT))
        turns = [[done_by(side, "trees") for side in (ROOT, released)] for _ in range(2)]
    ours, theirs = (1e9 * min(times) for times in zip(*turns, strict=True))
    note = f"{ours:.0f} ns against {theirs:.0f} ns per particle and trial"
    return [*rows, row("the filter on general trees", BESIDE, 2, theirs / ours, note)]
