"""The public colour-recall data: who collected them, and their original files' layouts."""

from pathlib import Path

import pandas as pd

from fitwm.tables.formats import r_table
from fitwm.tasks.contract import GITHUB, Dataset

MIXTUR = f"{GITHUB}/JimGrange/mixtur/299bd2cd548230b43f98d32ed7248b944dbac608"
BMM = f"{GITHUB}/venpopov/bmm/5d1340780b0a2ab400d31ad55c3772f427dcd74d"
TUTORIAL = (
    f"{GITHUB}/GidonFrischkorn/Tutorial-MixtureModel-VWM/2886413a655ef908bf99959b7dc5854e6e0ca112"
)
MEMTOOLBOX = f"{GITHUB}/visionlab/MemToolbox/933b597255be5af40289411e0d6b8fcdbe2d6bfa"
OBERAUER_PLACES = 13


def berry(path: Path) -> pd.DataFrame:
    """The columns needed; the rest is bookkeeping."""
    kept = ["id", "condition", "target_ori", "response_ori", "non_target_1", "non_target_2"]
    return pd.read_csv(path, usecols=kept)


def _numbered(path: Path) -> pd.DataFrame:
    """A file without a header, its columns numbered from 1 as in the authors' notes."""
    return pd.read_csv(path, sep=r"\s+", header=None).rename(columns=lambda k: k + 1)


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


DATASETS = {
    "bays2009": Dataset(
        "set sizes 1, 2, 4, 6", 12, 7_271,
        "Bays, Catalao & Husain (2009), Journal of Vision, 9(10):7",
        "GPL-3", f"{MIXTUR}/data", "bays2009_full.rda", r_table,
    ),
    "zhang_luck2008": Dataset(
        "set sizes 1, 2, 3, 6", 8, 4_000,
        "Zhang & Luck (2008), Nature, 453, 233-235, Experiment 2",
        "GPL-2", f"{BMM}/data", "zhang_luck_2008.rda", r_table,
        options={"non_targets": "from-response"},
    ),
    "oberauer_lin2017": Dataset(
        "set sizes 1-8, with locations", 19, 15_200,
        "Oberauer & Lin (2017), Psychological Review, 124, 21-59, Experiment 1",
        "GPL-3", f"{MIXTUR}/data-raw", "oberauer_2017.dat", oberauer,
    ),
    "oberauer_lin2017_cue": Dataset(
        "retro-cue x set size, with locations", 21, 18_900,
        "Oberauer & Lin (2017), Psychological Review, 124, 21-59, Experiment 3",
        "GPL-3", f"{TUTORIAL}/data/OberauerLin2017_IM", "colorwheel5.dat", oberauer_cue,
    ),
    "loaiza_souza2018": Dataset(
        "retro-cue x age, set size 5", 48, 9_600,
        "Loaiza & Souza (2018), Annals of the New York Academy of Sciences, 1424, 175-189",
        "GPL-3", f"{TUTORIAL}/data/RawData_LS2018", "P*.dat", loaiza,
        notes=("Participant 17, whose program crashed, is not included.",),
    ),
    "berry2019": Dataset(
        "orientations, single or dual task, set size 3", 30, 3_600,
        "Berry, Allen, Waterman & Logie (2019), Experimental Psychology, 66, 77-85",
        "GPL-3", f"{MIXTUR}/data-raw", "berry_2019.csv", berry,
        options={"period": 180},
    ),
    "memtoolbox": Dataset(
        "one person, set size 3, errors only", 1, 3_120,
        "Fougnie, Suchow & Alvarez (2012), Nature Communications, 3:1229; from MemToolbox: "
        "Suchow, Brady, Fougnie & Alvarez (2013), Journal of Vision, 13(10):9",
        "BSD-2-Clause", f"{MEMTOOLBOX}/MemData/DataFiles", "3000*.mat", memtoolbox,
    ),
}  # fmt: skip
