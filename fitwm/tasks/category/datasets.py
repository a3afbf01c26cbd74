"""The public category-learning data: who collected them, and their original files' layouts."""

from pathlib import Path

import numpy as np
import pandas as pd

from fitwm.tables.formats import r_table
from fitwm.tasks.contract import GITHUB, Dataset

SIXPROBLEMS = f"{GITHUB}/ajwills72/sixproblems/3b850a8d7989ef6805dcfaf62e15449a1dd4a3ea"
PADDING = "padding after the learning criterion"


def _bits(stimulus: pd.Series) -> dict[str, np.ndarray]:
    """The features of stimuli numbered 1 to 8."""
    return {f"feature_{k}": (stimulus.to_numpy(dtype=int) - 1) >> (3 - k) & 1 for k in (1, 2, 3)}


def lewandowsky_trials(path: Path) -> pd.DataFrame:
    raw = r_table(path)
    return pd.DataFrame(
        {
            "participant": raw["subj"],
            "problem": raw["type"],
            **raw[["type", "session", "block", "trial"]],
            **_bits(raw["trialid"]),
            "category": raw["logcat"],
            "response": raw["resp"],
            "rt": raw["RT"],
            # The padding has responses filled in; only the missing time gives it away.
            "left_out": raw["RT"].isna().map({True: PADDING}),
        }
    )


def lewandowsky_scores(path: Path) -> pd.DataFrame:
    """WMC is the mean z-score of the four storage scores."""
    raw = r_table(path)
    storage = raw[["WMUMean", "OSMean", "SSMean", "SSTMScore"]]
    composite = ((storage - storage.mean()) / storage.std()).mean(axis=1)
    return pd.DataFrame({"participant": raw["subID"], "wmc": composite})


def nosofsky(path: Path) -> pd.DataFrame:
    raw = r_table(path)
    return pd.DataFrame(
        {
            "participant": raw["subj"] // 10,  # the last digit is the type
            "problem": raw["type"],
            "session": raw["prob"],  # the person's first or second problem
            **raw[["type", "block", "trial"]],
            **_bits(raw["logstim"]),
            "category": raw["cat"],
            "response": raw["resp"],
            "left_out": raw["resp"].isna().map({True: PADDING}),
        }
    )


DATASETS = {
    "lewandowsky2011": Dataset(
        "six SHJ problems, with WMC scores", 113, 78_672,
        "Lewandowsky (2011), Journal of Experimental Psychology: Learning, Memory, and "
        "Cognition, 37, 720-738",
        "GPL-2 or later", f"{SIXPROBLEMS}/data", "lewan11tld.rda", lewandowsky_trials,
        scores=("lewan11wm.rda", lewandowsky_scores),
    ),
    "nosofsky1994": Dataset(
        "six SHJ problems, two a person", 120, 28_040,
        "Nosofsky, Gluck, Palmeri, McKinley & Glauthier (1994), Memory & Cognition, 22, 352-369",
        "GPL-2 or later", f"{SIXPROBLEMS}/data", "nosof94tld.rda", nosofsky,
    ),
}  # fmt: skip
