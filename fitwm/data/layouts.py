"""The original files of the public data sets, in the standard columns.

Rows keep their place in the original file. Those to leave out give the reason in `left_out`.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from fitwm.data.formats import r_objects

PADDING = "padding after the learning criterion"
OBERAUER_PLACES = 13


def r_table(path: Path) -> pd.DataFrame:
    (table,) = r_objects(path).values()
    return table.rename(columns=str).reset_index(drop=True)


def berry(path: Path) -> pd.DataFrame:
    """The columns needed; the rest is bookkeeping."""
    kept = ["id", "condition", "target_ori", "response_ori", "non_target_1", "non_target_2"]
    return pd.read_csv(path, usecols=kept)


def _numbered(path: Path) -> pd.DataFrame:
    """A file without a header, its columns numbered from 1 as in the authors' notes."""
    return pd.read_csv(path, sep=r"\s+", header=None).rename(columns=lambda k: k + 1)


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


def _oberauer_display(raw: pd.DataFrame, first: int) -> dict[str, pd.Series]:
    """Eight pairs of colour and place, the target's first, and then the response."""
    columns = {"target": raw[first], "response": raw[first + 16]}
    columns["target_location"] = raw[first + 1] * 360 / OBERAUER_PLACES
    for k in range(1, 8):
        columns[f"non_target_{k}"] = raw[first + 2 * k]
        columns[f"non_target_location_{k}"] = raw[first + 2 * k + 1] * 360 / OBERAUER_PLACES
    return columns


def oberauer(path: Path) -> pd.DataFrame:
    raw = _numbered(path)
    about = {"participant": raw[1], "session": raw[2], "trial": raw[3], "set_size": raw[5]}
    return pd.DataFrame(about | _oberauer_display(raw, 6))


def oberauer_cue(path: Path) -> pd.DataFrame:
    raw = _numbered(path)
    about = {"participant": raw[1], "session": raw[2], "trial": raw[4], "set_size": raw[6]}
    cue = raw[7].map({-1: "neutral", 0: "invalid", 1: "valid"})
    # An invalid cue always points to the first non-target.
    return pd.DataFrame(about | _oberauer_display(raw, 9) | {"cue": cue, "cued_item": 1})


def loaiza(*paths: Path) -> pd.DataFrame:
    """With two cues only the second marks the target: `cue` is valid, and `n_cues` is 2."""
    raw = pd.concat(map(_numbered, paths), ignore_index=True)
    return pd.DataFrame(
        {
            "participant": raw[1],
            "age_group": raw[2].map({1: "young", 2: "old"}),
            "cue": raw[6].map({0: "neutral", 1: "valid"}),
            "n_cues": raw[7].where(raw[6] == 1, 0),
            "retention": raw[9],
            "set_size": 5,
            "target": raw[21],
            "response": raw[20],
            **{f"non_target_{k}": raw[21 + k] for k in range(1, 5)},
            "rt": raw[28],
            "left_out": raw[5].map({0: "practice"}),
        }
    )


def memtoolbox(path: Path) -> pd.DataFrame:
    from scipy.io import loadmat

    raw = loadmat(path, simplify_cells=True)
    return pd.DataFrame({"participant": "1", "set_size": raw["n"], "error": raw["errors"]})
